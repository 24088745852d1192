"""The arith, math and complex ops that `preparation` leaves, lane by lane."""

from collections.abc import Callable
from typing import Any

from lamina import ir
from lamina.codegen.vulkan.writer import Lanes, Writer, literal, translates
from lamina.dialects import arith, complex, math, ub, vector
from lamina.spec import ConstantLike

_RELATIONS = {"eq": "==", "ne": "!=", "lt": "<", "le": "<=", "gt": ">", "ge": ">="}
#: Returns the expression for one lane of the result, given one lane of each operand.
Formula = Callable[..., str]


def _width(bits: int) -> int:
    return 32 if bits <= 32 else 64


def wrapped(expression: str, bits: int) -> str:
    """Mask an expression to its low `bits` bits."""
    return expression if bits in (32, 64) else f"(({expression}) & {literal(-1, bits)})"


def signed(lane: str, bits: int) -> str:
    width = _width(bits)
    if bits == width:
        return f"bitcast<i{width}>({lane})"
    return f"(bitcast<i{width}>({lane} << {width - bits}u) >> {width - bits}u)"


def resized(lane: str, old: int, new: int, *, is_signed: bool) -> str:
    width = _width(new)
    if is_signed and new > old:
        return wrapped(f"bitcast<u{width}>(i{width}({signed(lane, old)}))", new)
    return wrapped(f"u{width}({lane})", new) if new < old else f"u{width}({lane})"


def to_bits(lane: str, type: ir.Type) -> str:
    return f"bitcast<u{ir.bit_width(type)}>({lane})" if type in (ir.F32, ir.F64) else lane


def from_bits(lane: str, type: ir.Type) -> str:
    return f"bitcast<{type}>({lane})" if type in (ir.F32, ir.F64) else lane


def compared(predicate: str, x: str, y: str, bits: int) -> str:
    if predicate[0] == "s":
        x, y = signed(x, bits), signed(y, bits)
    return f"({x} {_RELATIONS[predicate[-2:]]} {y})"


def _constant_lanes(w: Writer, value: ir.Attribute) -> list[str]:
    if isinstance(value, ir.ElementsAttr | ir.ArrayAttr):
        parts = value.elements if isinstance(value, ir.ArrayAttr) else value.dense().elements()
        known = {part: _constant_lanes(w, part) for part in dict.fromkeys(parts)}
        return [lane for part in parts for lane in known[part]]
    assert isinstance(value, ir.IntegerAttr | ir.FloatAttr)
    bits = w.bits(value.type)
    number = literal(value.value if isinstance(value, ir.IntegerAttr) else value.bits, bits)
    kind = "float" if value.type in (ir.F32, ir.F64) else "integer"
    return [w.let(f"{kind}{_width(bits)}({number})")]


@translates(ConstantLike)
def _constant(op: ConstantLike, w: Writer) -> Lanes:
    parts = w.parts(op.results[0].type)
    if isinstance(op, ub.Poison):
        return w.lets(f"{w.spell(part)}()" for part in parts)
    return _constant_lanes(w, op.constant)


@translates(complex.Create)
def _create(op: ir.Op, w: Writer) -> Lanes:
    return w.all(op.operands)


@translates(complex.Re, complex.Im)
def _half(op: ir.Op, w: Writer) -> Lanes:
    return [w[op.operands[0]][isinstance(op, complex.Im)]]


@translates(arith.Select)
def _select(op: arith.Select, w: Writer) -> Lanes:
    conditions, yes, no = (w[operand] for operand in op.operands)
    triples = zip([*conditions] * (len(yes) // len(conditions)), yes, no, strict=True)
    return [x if x == y else w.let(f"select({y}, {x}, {c} != 0u)") for c, x, y in triples]


def _lanewise(*classes: type) -> Callable[[Formula], Formula]:
    """Register a formula that translates these ops lane by lane.

    The formula takes the op, the widths of its first operand and its result, and the lanes.
    """

    def register(formula: Formula) -> Formula:
        @translates(*classes)
        def translate(op: ir.Op, w: Writer) -> Lanes:
            if ir.is_memref(op.results[0].type):
                raise ir.Refusal("a buffer's elements cannot change their type in place")
            old, new = w.bits(op.operands[0].type), w.bits(op.results[0].type)
            rows = zip(*(w[operand] for operand in op.operands), strict=True)
            return w.lets(formula(op, old, new, *row) for row in rows)

        return formula

    return register


#: N is the width of the WGSL type. {0} is an operand, and {s0} is the same as a signed number.
_INTEGERS: dict[type, str] = {
    arith.AddI: "{0} + {1}",
    arith.SubI: "{0} - {1}",
    arith.MulI: "{0} * {1}",
    arith.AndI: "{0} & {1}",
    arith.OrI: "{0} | {1}",
    arith.XOrI: "{0} ^ {1}",
    arith.DivUI: "{0} / {1}",
    arith.RemUI: "{0} % {1}",
    arith.DivSI: "bitcast<uN>({s0} / {s1})",
    # Vulkan leaves the remainder of a negative number undefined.
    arith.RemSI: "bitcast<uN>({s0} - {s0} / {s1} * {s1})",
    arith.ShLI: "{0} << u32({1})",
    arith.ShRUI: "{0} >> u32({1})",
    arith.ShRSI: "bitcast<uN>({s0} >> u32({1}))",
    math.AbsI: "bitcast<uN>(abs({s0}))",
    math.CtPop: "onesN({0})",
    math.Cttz: "min(onesN(~{0} & ({0} - 1)), {bits})",
    math.Ctlz: "leading_zerosN({0}) - (N - {bits})",
}


@_lanewise(*_INTEGERS)
def _integer(op: ir.Op, bits: int, _: int, *lanes: str) -> str:
    as_signed = {f"s{number}": signed(lane, bits) for number, lane in enumerate(lanes)}
    template = _INTEGERS[type(op)].replace("N", str(_width(bits)))
    return wrapped(template.format(*lanes, bits=bits, **as_signed), bits)


@_lanewise(arith.CmpI)
def _compare_integers(op: arith.CmpI, bits: int, _: int, x: str, y: str) -> str:
    return f"u32{compared(op.predicate, x, y, bits)}"


#: {h0} is an operand that is hidden from the driver's optimizer.
_FLOATS: dict[type, str] = {
    arith.AddF: "{h0} + {h1}",
    arith.SubF: "{h0} - {h1}",
    arith.MulF: "{h0} * {h1}",
    arith.DivF: "{h0} / {h1}",
    arith.NegF: "bitcast<fN>(bitcast<uN>({0}) ^ SIGNN)",
    math.AbsF: "bitcast<fN>(bitcast<uN>({0}) & ~SIGNN)",
    math.CopySign: "with_signN({0}, {1})",
    math.Sqrt: "sqrt({h0})",
    math.Floor: "with_signN(floor({0}), {0})",
    math.Ceil: "with_signN(ceil({0}), {0})",
    math.Trunc: "with_signN(trunc({0}), {0})",
    math.RoundEven: "with_signN(round({0}), {0})",
    math.Fma: "fusedN({h0}, {h1}, {h2})",
    vector.FMA: "fma({0}, {1}, {2})",
}


@_lanewise(*_FLOATS)
def _float(op: ir.Op, bits: int, _: int, *lanes: str) -> str:
    hidden = {f"h{n}": f"hidden{bits}({lane}, {n % 2}u)" for n, lane in enumerate(lanes)}
    template = _FLOATS[type(op)].replace("SIGNN", f"SIGN{bits}")
    return template.replace("N(", f"{bits}(").replace("N>", f"{bits}>").format(*lanes, **hidden)


@_lanewise(arith.CmpF)
def _compare_floats(op: arith.CmpF, bits: int, _: int, x: str, y: str) -> str:
    predicate, has_nan = op.predicate, f"(is_nan{bits}({x}) | is_nan{bits}({y}))"
    plain = {"true": "true", "false": "false", "uno": has_nan, "ord": f"!{has_nan}"}
    if predicate in plain:
        return f"u32({plain[predicate]})"
    holds = f"({x} {_RELATIONS[predicate[1:]]} {y})"
    return f"u32({holds} | {has_nan})" if predicate[0] == "u" else f"u32({holds} & !{has_nan})"


@_lanewise(arith.ExtSI, arith.ExtUI, arith.TruncI, arith.IndexCast, arith.IndexCastUI)
def _resize(op: ir.Op, old: int, new: int, x: str) -> str:
    return resized(x, old, new, is_signed=isinstance(op, arith.ExtSI | arith.IndexCast))


@_lanewise(arith.SIToFP, arith.UIToFP)
def _to_float(op: Any, old: int, new: int, x: str) -> str:
    return f"f{new}({x if op.reads_unsigned else signed(x, old)})"


@_lanewise(arith.FPToSI, arith.FPToUI)
def _to_integer(op: ir.Op, _: int, new: int, x: str) -> str:
    width, kind = _width(new), "i" if isinstance(op, arith.FPToSI) else "u"
    return wrapped(f"bitcast<u{width}>({kind}{width}({x}))", new)


@_lanewise(arith.ExtF, arith.TruncF)
def _convert_float(op: ir.Op, old: int, new: int, x: str) -> str:
    """Convert between f32 and either f16 or f64."""
    if getattr(op, "rounding_mode", None) not in (None, "to_nearest_even"):
        raise ir.Refusal("it rounds only to the nearest even number")
    if old == 16:
        return f"unpack2x16float({x}).x"
    return f"to_half({x})" if new == 16 else f"f{new}(hidden{old}({x}, 0u))"


@_lanewise(arith.Bitcast)
def _bitcast(op: ir.Op, _: int, __: int, x: str) -> str:
    source, target = (ir.element_type(value.type) for value in (*op.operands, *op.results))
    return from_bits(to_bits(x, source), target)
