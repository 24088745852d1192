"""Lowers contractions, and the ops of the arm_sve and arm_neon dialects, to Arm's intrinsics."""

from collections.abc import Callable

from lamina import ir
from lamina.dialects import arith, arm_neon, arm_sve, llvm, ub, vector
from lamina.dialects.llvm.attributes import may_stream
from lamina.dialects.vector.base import positions
from lamina.lowering.llvm import values
from lamina.rewrite import Outcome, Rewriter, RuleSet, convert, define_pass
from lamina.spec import FunctionLike, folded
from lamina.transforms.vector.matrix_instructions import matrix_rules

_SVE, _NEON = RuleSet(), RuleSet()


def _namesake(op: ir.Op) -> Callable[..., ir.Op]:
    cls: Callable[..., ir.Op] = arm_sve.intrinsic(op.name.removeprefix("arm_sve."))
    return cls


@_SVE.add(arm_sve.Product, arm_sve.Masked)
def _arithmetic(op: ir.Op, rw: Rewriter) -> Outcome:
    cls = arm_sve.intrinsic(op.instruction) if isinstance(op, arm_sve.Masked) else _namesake(op)
    types = op.operand_types[isinstance(op, arm_sve.Masked) :]
    if not all(map(arm_sve.REGISTER.accepts, types)):
        raise ir.Refusal("SVE has it only for vectors that fill one register")
    return cls(*op.operands, *op.result_types)


@_SVE.add(arm_sve.DupQLane)
def _repeat_segment(op: arm_sve.DupQLane, rw: Rewriter) -> Outcome:
    return _namesake(op)(op.source, op.result.type, op.lane)


@_SVE.add(arm_sve.Zip)
def _zip(op: arm_sve.Zip, rw: Rewriter) -> Outcome:
    return values.unpack(rw, rw(_namesake(op)(*op.operands, llvm.StructType(op.result_types))))


def _converted(b: ir.Builder, row: ir.Value, type: ir.Type) -> ir.Value:
    if row.type is type:
        return row
    direction = "to" if type is arm_sve.SVBOOL else "from"
    return b(arm_sve.intrinsic(f"convert.{direction}.svbool")(row, type))


@_SVE.add(arm_sve.ConvertToSvbool, arm_sve.ConvertFromSvbool)
def _convert_rows(op: ir.Op, rw: Rewriter) -> Outcome:
    source, type = op.operands[0], vector.type_of(op.results[0])
    if type.rank == 1:
        return _converted(rw, source, type)
    whole, row_type = rw(ub.Poison(type)), type.select_dims([type.rank - 1])
    for at in positions(type.shape[:-1]):
        row = _converted(rw, rw(vector.Extract.build(source, at)), row_type)
        whole = rw(vector.Insert.build(row, whole, at))
    return whole


@_SVE.add(arm_sve.PSel)
def _select_predicate(op: arm_sve.PSel, rw: Rewriter) -> Outcome:
    mask, lane = _converted(rw, op.mask, arm_sve.SVBOOL), rw(arith.IndexCast(op.lane, ir.I32))
    chosen = rw(_namesake(op)(mask, op.selector, lane, arm_sve.SVBOOL))
    return _converted(rw, chosen, op.result.type)


@_NEON.add(arm_neon.SDot2D)
def _flatten_dot(op: arm_neon.SDot2D, rw: Rewriter) -> Outcome:
    flat = ir.VectorType((vector.type_of(op.lhs).element_count,), ir.I8)
    lhs, rhs = (folded(rw, vector.ShapeCast(factor, flat)) for factor in (op.lhs, op.rhs))
    return arm_neon.SDot(op.acc, lhs, rhs)


@define_pass("arm-neon-2d-to-intr")
def flatten_dots(root: ir.Op) -> None:
    """Rewrite each arm_neon.2d.sdot as the intrinsic on flat vectors."""
    convert(root, _NEON)


@define_pass("convert-to-arm-intrinsics")
def convert_to_intrinsics(
    root: ir.Op, *, neon: bool = False, sve: bool = False, i8mm: bool = False, bf16: bool = False
) -> None:
    """Rewrite arm_neon and arm_sve ops as intrinsics, with `neon` and with `sve`.

    `i8mm` and `bf16` add the contractions that those extensions have matrix instructions for.
    """
    rules = [
        rule
        for narrow, has_extension in ((ir.I8, i8mm), (ir.BF16, bf16))
        for is_scalable, has_unit in ((False, neon), (True, sve))
        if has_extension and has_unit
        for rule in matrix_rules(narrow, is_scalable=is_scalable).for_class(vector.Contract)
    ]
    for op in root.collect(vector.Contract):
        if may_stream(op.enclosing(FunctionLike)):
            continue  # Streaming mode has none of these instructions.
        with ir.Attempt():
            any(rule.apply(op, Rewriter.before(op)) for rule in rules)
    convert(root, RuleSet(*[_NEON] * neon, *[_SVE] * sve))
