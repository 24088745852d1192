"""Moving casts of tensors and memrefs towards the ops that need the vaguer type."""

from collections.abc import Sequence

from lamina import ir
from lamina.dialects._rewriting import require_valid
from lamina.dialects._shaped.extents import shapes_agree
from lamina.dialects.memref.casts import Cast as MemRefCast
from lamina.dialects.tensor.shapes import Cast as TensorCast
from lamina.rewrite import Outcome, Rewriter
from lamina.spec import DestinationStyle, OpDef

CASTS = TensorCast, MemRefCast


def uncast(value: ir.Value) -> ir.Value:
    """The source of a cast that only forgets, or else the value itself."""
    op = value.owner
    if isinstance(op, CASTS) and op.only_forgets(op.source.type, value.type):
        return op.source
    return value


def cast_to(b: ir.Builder, value: ir.Value, type: ir.Type) -> ir.Value:
    """Raises `ir.Refusal` if the value cannot have that type."""
    if value.type is type:
        return value
    if MemRefCast.is_valid(value.type, type):
        return b(MemRefCast(value, type))
    encodings = {getattr(t, "encoding", None) for t in (value.type, type)}
    is_tensor = ir.is_tensor(type) and ir.is_tensor(value.type)
    same_elements = ir.element_type(type) is ir.element_type(value.type)
    if not (is_tensor and same_elements and shapes_agree(value.type, type) and len(encodings) == 1):
        raise ir.Refusal(f"cannot cast {value.type} to {type}")
    return b(TensorCast(value, type))


def replacing(rw: Rewriter, op: ir.Op, new: OpDef) -> list[ir.Value]:
    """Inserts an op whose types may say more than those of `op`, and casts its results back."""
    require_valid(rw.insert(new))
    return [cast_to(rw, v, old.type) for v, old in zip(new.results, op.results, strict=True)]


def with_operands(rw: Rewriter, op: OpDef, operands: Sequence[ir.Value]) -> Outcome:
    """Gives an op operands of sharper types. Results that are tied to them follow."""
    types = op.result_types
    if isinstance(op, DestinationStyle):
        types = tuple(operands[op.tied_operand(result)].type for result in op.results)
    if types != op.result_types:
        regions = list(map(ir.take_region, op.regions))
        return replacing(rw, op, op.create(operands, types, op.attrs, regions))
    ir.edit.set_operands(op, operands)
    require_valid(op)
    return True


def absorb_casts(op: OpDef, rw: Rewriter) -> Outcome:
    if tuple(map(uncast, op.operands)) == op.operands:
        return None
    # A memref that is stored in another must keep its type.
    elements = set(map(ir.element_type, op.operand_types))
    operands = tuple(value if value.type in elements else uncast(value) for value in op.operands)
    return None if operands == op.operands else with_operands(rw, op, operands)


def join_casts(op: TensorCast | MemRefCast, rw: Rewriter) -> Outcome:
    inner = op.source.op
    return (
        cast_to(rw, inner.operands[0], op.result.type)
        if type(inner) is type(op) and inner
        else None
    )


def sharpened_type(result: ir.Value) -> ir.TensorType | None:
    """What a cast, which is the only use and is sure to run, adds to the type of a result."""
    use = result.first_use
    cast = use.op if use is not None and use.next is None else None
    if not isinstance(cast, TensorCast) or cast.block is not result.block:
        return None
    type = cast.result.type
    says_more = type is not result.type and TensorCast.only_forgets(type, result.type)
    return type if says_more and isinstance(type, ir.TensorType) else None
