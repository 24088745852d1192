"""Lowers the math dialect to LLVM's intrinsics, or to C library calls where there is none."""

from collections.abc import Sequence
from functools import partial

from lamina import ir
from lamina.dialects import arith, llvm, math, vector
from lamina.lowering.llvm import values
from lamina.lowering.llvm.row_rules import add_by_rows, flags
from lamina.lowering.llvm.symbols import call_external
from lamina.lowering.llvm.values import call_intrinsic, resize
from lamina.rewrite import RuleSet

RULES = RuleSet()
by_rows = partial(add_by_rows, RULES)
_INTRINSICS: dict[type[ir.Op], str] = {
    math.AbsF: "fabs",
    math.PowF: "pow",
    math.CopySign: "copysign",
    math.CtPop: "ctpop",
    math.Sqrt: "sqrt",
    math.Exp: "exp",
    math.Exp2: "exp2",
    math.Fma: "fma",
    math.Log: "log",
    math.Log2: "log2",
    math.Log10: "log10",
    math.Sin: "sin",
    math.Cos: "cos",
    math.Tan: "tan",
    math.Atan2: "atan2",
    math.Asin: "asin",
    math.Acos: "acos",
    math.Atan: "atan",
    math.Sinh: "sinh",
    math.Cosh: "cosh",
    math.Tanh: "tanh",
    math.Ceil: "ceil",
    math.Floor: "floor",
    math.Trunc: "trunc",
    math.Round: "round",
    math.RoundEven: "roundeven",
}
#: The intrinsics that become instructions. LLVM calls the C library for the others, which it cannot
#: do for each lane of a scalable vector.
_INSTRUCTIONS = (
    "fabs",
    "copysign",
    "ctpop",
    "sqrt",
    "fma",
    "ceil",
    "floor",
    "trunc",
    "round",
    "roundeven",
)
_LIBRARY_SUFFIXES = {"f32": "f", "f64": "", "f80": "l", "f128": "f128"}
#: The bits of `llvm.is.fpclass`, from the lowest: two kinds of NaN, then from -inf up to +inf.
_CLASSES: dict[type[ir.Op], int] = {
    math.IsNaN: 0b0000000011,
    math.IsInf: 0b1000000100,
    math.IsFinite: 0b0111111000,
    math.IsNormal: 0b0100001000,
}


def _call(b: ir.Builder, name: str, *rows: ir.Value, **props: object) -> ir.Value:
    call = partial(call_intrinsic, b, name, **props)
    needs_loop = vector.is_scalable(rows[0].type) and name not in _INSTRUCTIONS
    return values.map_lanes(b, call, *rows) if needs_loop else call(*rows)


@by_rows(*_INTRINSICS)
def _intrinsic(op: ir.Op, b: ir.Builder, *rows: ir.Value) -> ir.Value:
    name = _INTRINSICS[type(op)]
    return _call(b, name, *rows, **flags(op, llvm.intrinsic(name)))


@by_rows(math.Acosh, math.Asinh, math.Atanh, math.Cbrt, math.Erf, math.Erfc, math.ExpM1, math.Log1p)
def _library(op: ir.Op, b: ir.Builder, row: ir.Value) -> ir.Value:
    def call(x: ir.Value) -> ir.Value:
        if ir.bit_width(x.type) < 32:
            return b(llvm.FPTrunc(call(b(llvm.FPExt(x, ir.F32))), x.type))
        name = op.name.removeprefix("math.") + _LIBRARY_SUFFIXES[str(x.type)]
        return call_external(b, name, [x], x.type, overridable=False).results[0]

    return values.map_lanes(b, call, row)


@by_rows(math.Rsqrt)
def _rsqrt(op: ir.Op, b: ir.Builder, x: ir.Value) -> ir.Value:
    return b(llvm.FDiv(values.constant(b, 1, x.type), call_intrinsic(b, "sqrt", x)))


@by_rows(math.Sincos)
def _sincos(op: ir.Op, b: ir.Builder, x: ir.Value) -> Sequence[ir.Value]:
    return [_call(b, name, x) for name in ("sin", "cos")]


@by_rows(math.ClampF)
def _clamp(op: ir.Op, b: ir.Builder, x: ir.Value, low: ir.Value, high: ir.Value) -> ir.Value:
    return b(arith.MaximumF(b(arith.MinimumF(x, high)), low))


@by_rows(*_CLASSES)
def _classify(op: ir.Op, b: ir.Builder, x: ir.Value) -> ir.Value:
    return call_intrinsic(b, "is.fpclass", x, bit=_CLASSES[type(op)])


@by_rows(math.AbsI)
def _absolute(op: ir.Op, b: ir.Builder, x: ir.Value) -> ir.Value:
    return call_intrinsic(b, "abs", x, is_int_min_poison=False)


@by_rows(math.Ctlz, math.Cttz)
def _count_zeros(op: ir.Op, b: ir.Builder, x: ir.Value) -> ir.Value:
    return call_intrinsic(b, op.name.removeprefix("math."), x, is_zero_poison=False)


def _power(
    b: ir.Builder, base: ir.Value, exponent: ir.Value, multiply: type[llvm.Binary]
) -> ir.Value:
    """Compute base^|exponent| by squaring, unrolled over the exponent's bits to avoid branches."""
    magnitude = call_intrinsic(b, "abs", exponent, is_int_min_poison=False)
    result, zero = values.constant(b, 1, base.type), values.constant(b, 0, exponent.type)
    for bit in range(ir.bit_width(ir.element_type(exponent.type))):
        part = b(llvm.And(magnitude, values.constant(b, 1 << bit, exponent.type)))
        result = b(llvm.Select(b(llvm.ICmp("ne", part, zero)), b(multiply(result, base)), result))
        base = b(multiply(base, base))
    return result


def _is_negative(b: ir.Builder, value: ir.Value) -> ir.Value:
    return b(llvm.ICmp("slt", value, values.constant(b, 0, value.type)))


@by_rows(math.FPowI)
def _float_power(op: ir.Op, b: ir.Builder, x: ir.Value, n: ir.Value) -> ir.Value:
    if ir.bit_width(ir.element_type(n.type)) <= 32:
        narrow = resize(b, n, 32, signed=True)
        return values.map_lanes(b, lambda *lane: call_intrinsic(b, "powi", *lane), x, narrow)
    power = _power(b, x, n, llvm.FMul)
    reciprocal = b(llvm.FDiv(values.constant(b, 1, x.type), power))
    return b(llvm.Select(_is_negative(b, n), reciprocal, power))


@by_rows(math.IPowI)
def _integer_power(op: ir.Op, b: ir.Builder, x: ir.Value, n: ir.Value) -> ir.Value:
    # With a negative exponent, the result truncates to 0 unless the base is 1 or -1.
    magnitude = call_intrinsic(b, "abs", x, is_int_min_poison=False)
    is_large = b(llvm.ICmp("ne", magnitude, values.constant(b, 1, x.type)))
    vanishes = b(llvm.And(is_large, _is_negative(b, n)))
    return b(llvm.Select(vanishes, values.constant(b, 0, x.type), _power(b, x, n, llvm.Mul)))
