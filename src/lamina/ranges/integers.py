"""The range of an integer op's result, read both as signed and as unsigned."""

import operator
from collections.abc import Callable, Sequence
from functools import reduce
from itertools import product
from typing import NamedTuple

from lamina import ir
from lamina.dialects import affine
from lamina.ranges.intervals import Interval, binary_interval
from lamina.spec import constant_of


class Range(NamedTuple):
    """The signed and unsigned bounds of an integer, or of all elements of a vector or a tensor."""

    bits: int
    signed: Interval
    unsigned: Interval

    @staticmethod
    def of(bits: int, *intervals: Interval | None) -> "Range":
        """Intersect intervals, each of which contains the value modulo `2**bits`."""
        views = []
        for whole in Interval.signed(bits), Interval(0, (1 << bits) - 1):
            low, high = whole
            for given in filter(None, intervals):
                shift = (given.low - whole.low) >> bits << bits
                if given.high - shift <= whole.high:
                    low, high = max(low, given.low - shift), min(high, given.high - shift)
            views.append(Interval(low, high) if low <= high else whole)
        return Range(bits, *views)

    def joined(self, other: "Range") -> "Range":
        pairs = (self.signed, other.signed), (self.unsigned, other.unsigned)
        return Range(self.bits, *(Interval.of([*x, *y]) for x, y in pairs))

    @property
    def number(self) -> int | None:
        """The signed value, if the range holds only one."""
        return self.signed.low if self.signed.low == self.signed.high else None


def bits_of(type: ir.Type) -> int | None:
    element = ir.element_type(type)
    return element.bits if isinstance(element, ir.IntegralType) and not ir.is_memref(type) else None


_ORDERS: dict[str, Callable[[int, int], bool]] = {
    name: getattr(operator, name) for name in ("lt", "le", "gt", "ge")
}


def _decided(predicate: str, x: Range, y: Range) -> bool | None:
    if predicate in ("eq", "ne"):
        if any(_decided(order, x, y) for order in ("slt", "sgt", "ult", "ugt")):
            return predicate == "ne"
        return predicate == "eq" if x.number is not None and x.number == y.number else None
    sides = (x.signed, y.signed) if predicate[0] == "s" else (x.unsigned, y.unsigned)
    outcomes = {_ORDERS[predicate[1:]](*corner) for corner in product(*sides)}
    return outcomes.pop() if len(outcomes) == 1 else None


def _expr(expr: ir.AffineExpr, dims: int, inputs: Sequence[Interval]) -> Interval | None:
    if isinstance(expr, ir.AffineConstant):
        return Interval(expr.value, expr.value)
    if isinstance(expr, ir.AffineDim | ir.AffineSymbol):
        return inputs[expr.position + dims * isinstance(expr, ir.AffineSymbol)]
    assert isinstance(expr, ir.AffineBinary)
    x, y = (_expr(side, dims, inputs) for side in (expr.lhs, expr.rhs))
    if x is None or y is None or (expr.operator not in "+*" and y.low < 1):
        return None
    if expr.operator == "mod":
        is_short = y.low == y.high and x.low // y.low == x.high // y.low
        return Interval(x.low % y.low, x.high % y.low) if is_short else Interval(0, y.high - 1)
    names = {"+": "addi", "*": "muli", "floordiv": "floordivsi", "ceildiv": "ceildivsi"}
    found = binary_interval(names[expr.operator], x, y, 64)
    return found if found and found.within(Interval.signed(64)) else None


#: The name in arith of each binary op of the index dialect.
_INDEX_OPS = {name: f"{name}i" for name in ("add", "sub", "mul", "and", "or", "xor", "shl")} | {
    f"{name}{sign}": f"{name}{sign}i"
    for name in ("div", "ceildiv", "floordiv", "rem", "min", "max", "shr")
    for sign in "su"
}
_SIGN_EXTENDING = "arith.extsi", "arith.index_cast", "index.casts"
_ZERO_EXTENDING = "arith.extui", "arith.index_castui", "index.castu"
_MOVING = (
    "broadcast",
    "extract",
    "shape_cast",
    "transpose",
    "extract_strided_slice",
    "from_elements",
)


def _binary(name: str, x: Range, y: Range, flags: frozenset[str]) -> Range:
    bits, views = x.bits, []
    if not name.endswith("ui"):
        views.append(signed := binary_interval(name, x.signed, y.signed, bits))
        whole = Interval.signed(bits)
        if signed and "nsw" in flags:
            views.append(Interval(max(signed.low, whole.low), min(signed.high, whole.high)))
    if not name.endswith("si"):
        views.append(unsigned := binary_interval(name, x.unsigned, y.unsigned, bits))
        if unsigned and "nuw" in flags:
            views.append(Interval(max(unsigned.low, 0), min(unsigned.high, (1 << bits) - 1)))
    return Range.of(bits, *(view for view in views if view and view.low <= view.high))


def result_range(op: ir.Op, operands: Sequence[Range | None]) -> Range | None:
    """Infer the range of an op's only result, or return None if that is not an integer.

    `operands` has the range of each operand, or None for one that is not an integer.
    """
    if (bits := bits_of(op.results[0].type)) is None:
        return None
    known, short = [x for x in operands if x], op.name.partition(".")[2]
    if isinstance(value := constant_of(op.results[0]), ir.IntegerAttr | ir.DenseAttr):
        splat = value if isinstance(value, ir.IntegerAttr) else value.splat_value
        numbers = [splat.value] if isinstance(splat, ir.IntegerAttr) else value.values()  # type: ignore[union-attr]
        return Range.of(bits, Interval.of(numbers), Interval.of(n % (1 << bits) for n in numbers))
    if op.name in ("memref.dim", "tensor.dim"):
        shape = getattr(op.operands[0].type, "shape", ()) or [ir.DYNAMIC]
        return Range.of(bits, Interval(0, 2**63 - 1) if min(shape) < 0 else Interval.of(shape))
    if op.name == "vector.step" and not getattr(op.results[0].type, "is_scalable", True):
        return Range.of(bits, Interval(0, getattr(op.results[0].type, "element_count", 1) - 1))
    if op.dialect == "gpu" and short.endswith(("_id", "_dim", "_size")):
        least = int(not short.endswith("_id"))
        most = getattr(
            op.attrs.get("upper_bound"), "value", 2**63 - 1 if "global" in short else 2**32 - 1
        )
        return Range.of(bits, Interval(least, most - 1 + least))
    if not known or len(known) < len(operands):
        return Range.of(bits)
    if op.name in ("arith.cmpi", "index.cmp"):
        outcome = _decided(getattr(op, "predicate"), *known)  # noqa: B009
        return Range.of(1, None if outcome is None else Interval(int(outcome), int(outcome)))
    if op.name == "arith.select":
        choice = known[0].number
        return known[1].joined(known[2]) if choice is None else known[1 if choice else 2]
    if op.name in (*_SIGN_EXTENDING, *_ZERO_EXTENDING, "arith.trunci"):
        own = known[0].unsigned if op.name in _ZERO_EXTENDING else known[0].signed
        return Range.of(bits, own, *(known[0][1:] if bits <= known[0].bits else ()))
    if op.dialect == "vector" and short in (*_MOVING, "insert"):
        sources = known if short == "from_elements" else known[: 1 + (short == "insert")]
        return reduce(Range.joined, sources)
    if isinstance(op, affine.Apply | affine.Min | affine.Max):
        map = op.application.map
        found = [_expr(expr, map.dim_count, [x.signed for x in known]) for expr in map.results]
        ends = zip(*(each or Interval.signed(64) for each in found), strict=True)
        return Range.of(
            bits, Interval(*(min(x) if isinstance(op, affine.Min) else max(x) for x in ends))
        )
    if op.dialect in ("arith", "index") and len(known) == 2:
        name = _INDEX_OPS.get(short, "") if op.dialect == "index" else short
        return _binary(name, known[0], known[1], getattr(op, "overflow", frozenset()))
    return Range.of(bits)
