"""Sparse tensors as SciPy arrays. Only a program that has one loads the modules here."""

from lamina import ir


def is_sparse(type: ir.Type) -> bool:
    encoding = getattr(type, "encoding", None)
    return getattr(encoding, "full_name", None) == "sparse_tensor.encoding"


def has_sparse(signature: ir.FunctionType) -> bool:
    return any(map(is_sparse, signature.inputs + signature.results))


def mentions_sparse(op: ir.Op) -> bool:
    signature = getattr(op, "signature", None)
    if isinstance(signature, ir.FunctionType) and has_sparse(signature):
        return True
    return op.dialect == "sparse_tensor" or any(map(is_sparse, op.result_types))


def flattened(signature: ir.FunctionType) -> ir.FunctionType:
    """Return a signature with each sparse tensor replaced by its fields, as the sparsifier does."""
    if not has_sparse(signature):
        return signature
    from lamina.dialects.sparse_tensor import fields

    def expand(types: tuple[ir.Type, ...]) -> tuple[ir.Type, ...]:
        groups = ([f.type for f in fields(t)] if is_sparse(t) else [t] for t in types)
        return tuple([type for group in groups for type in group])

    return ir.FunctionType(expand(signature.inputs), expand(signature.results))
