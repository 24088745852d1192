"""Lowers a storage specifier to an index tensor, with a row per kind and a column per level."""

from lamina import ir
from lamina.build.code import Code
from lamina.dialects import sparse_tensor, tensor
from lamina.dialects.sparse_tensor import GetStorageSpecifier, SetStorageSpecifier
from lamina.dialects.sparse_tensor.attributes import SpecifierKind
from lamina.rewrite.casts import cast
from lamina.spec import constant


def _record_type(type: ir.Type) -> ir.Type:
    assert isinstance(type, sparse_tensor.StorageSpecifierType)
    return ir.TensorType((len(SpecifierKind.cases), type.encoding.lvl_rank), ir.INDEX)


def record_types(type: ir.Type) -> list[ir.Type] | None:
    """Return the types that replace a storage specifier's type, or None for any other type."""
    return [_record_type(type)] if isinstance(type, sparse_tensor.StorageSpecifierType) else None


def _record(code: Code, specifier: ir.Value) -> ir.Value:
    return cast(code.b, [specifier], [_record_type(specifier.type)])[0]


def _place(code: Code, op: GetStorageSpecifier | SetStorageSpecifier) -> list[ir.Value]:
    return [
        code.term(n).value for n in (SpecifierKind.cases.index(op.specifier_kind), op.level or 0)
    ]


def initial(code: Code, op: sparse_tensor.StorageSpecifierInit) -> list[ir.Value]:
    type = _record_type(op.result.type)
    record = _record(code, op.source) if op.source else constant(code.b, 0, type)
    if record.type is not type:
        raise ir.Refusal("its source has another number of levels")
    return list(cast(code.b, [record], op.result_types))


def read(code: Code, op: GetStorageSpecifier) -> list[ir.Value]:
    return [code.b(tensor.Extract(_record(code, op.specifier), _place(code, op)))]


def write(code: Code, op: SetStorageSpecifier) -> list[ir.Value]:
    record = code.b(tensor.Insert(op.value, _record(code, op.specifier), _place(code, op)))
    return list(cast(code.b, [record], op.result_types))
