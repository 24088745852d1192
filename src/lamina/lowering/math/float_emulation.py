"""Passes that emulate arithmetic on the float types that a machine lacks."""

from lamina import ir
from lamina.dialects import arith, vector
from lamina.lowering.math import small_floats
from lamina.rewrite import RuleSet, convert, define_pass, replace
from lamina.spec import Scalar
from lamina.text import parse_type

_ELEMENTWISE = RuleSet()
_ELEMENTWISE.add(ir.Op)(small_floats.computed_in_f64)
#: These ops only move bits without interpreting them, so they need no emulation.
_BLIND = (arith.Bitcast, arith.Constant, arith.Select)


def _emulate(root: ir.Op, dialect: str) -> None:
    def is_illegal(op: ir.Op) -> bool:
        is_small = any(map(small_floats.is_small, op.operand_types + op.result_types))
        return is_small and op.dialect == dialect and not isinstance(op, _BLIND)

    convert(root, RuleSet(small_floats.RULES, _ELEMENTWISE), is_illegal=is_illegal)


@define_pass("convert-arith-to-apfloat")
def emulate_arith(root: ir.Op) -> None:
    """Rewrite arith ops on the floats that LLVM lacks as software arithmetic.

    MLIR calls its APFloat library, for every float type. Lamina inlines the code, and leaves the
    types that LLVM has. As in APFloat, a conversion to an integer saturates.
    """
    for op in root.walk():
        if isinstance(op, arith.FPToSI | arith.FPToUI):
            replace(op, small_floats.saturated(op, ir.Builder.before(op)))
    _emulate(root, "arith")


@define_pass("convert-math-to-apfloat")
def emulate_math(root: ir.Op) -> None:
    """As convert-arith-to-apfloat, for math ops."""
    _emulate(root, "math")


def _float_type(name: str) -> ir.Type:
    try:
        if isinstance(type := parse_type(name), ir.FloatType):
            return type
    except ir.Error:
        pass
    raise ir.Error(f"arith-emulate-unsupported-floats needs float types, and '{name}' is none")


@define_pass("arith-emulate-unsupported-floats")
def compute_in_wider_floats(
    root: ir.Op, *, source_types: tuple[str, ...] = (), target_type: str = "f32"
) -> None:
    """Do arithmetic on `source-types` in `target-type`, extending and truncating around it."""
    sources, target = set(map(_float_type, source_types)), _float_type(target_type)
    conversions = arith.ExtF, arith.TruncF, arith.ScalingExtF, arith.ScalingTruncF
    reductions = vector.Contract, vector.MultiReduction, vector.Reduction, vector.Scan

    def widened(type: ir.Type) -> ir.Type:
        return ir.with_element_type(type, target) if ir.element_type(type) in sources else type

    for op in root.walk():
        is_arith = op.dialect == "arith" and isinstance(op, Scalar)
        computes = is_arith or isinstance(op, (*reductions, vector.FMA, vector.OuterProduct))
        is_exempt = isinstance(op, (*_BLIND, *conversions))
        if not computes or is_exempt or isinstance(op.parent_op, vector.Mask):
            continue
        if any(widened(type) is not type for type in op.operand_types + op.result_types):
            b = ir.Builder.before(op)
            operands = [arith.convert(b, value, widened(value.type)) for value in op.operands]
            new = b.insert(op.create(operands, list(map(widened, op.result_types)), op.attrs))
            pairs = zip(new.results, op.result_types, strict=True)
            replace(op, [arith.convert(b, *pair) for pair in pairs])
