"""The passes that use the ranges of integers."""

from collections.abc import Sequence

from lamina import ir
from lamina.dialects import arith
from lamina.ranges.integers import Range, bits_of, result_range
from lamina.ranges.intervals import Interval
from lamina.rewrite import define_pass, replace
from lamina.spec import Index, LoopLike
from lamina.transforms.cleanup.constants import use_constants
from lamina.transforms.cleanup.dataflow import Propagation


class _Ranges(Propagation[Range | None]):
    def unknown(self, value: ir.Value) -> Range | None:
        bits = bits_of(value.type)
        return Range.of(bits) if bits else None

    def join(self, value: ir.Value, first: Range | None, second: Range | None) -> Range | None:
        return first and second and first.joined(second)

    def number(self, fact: Range | None) -> int | None:
        if fact is None or fact.number is None:
            return None
        return fact.unsigned.low if fact.bits == 1 else fact.number

    def transfer(self, op: ir.Op, operands: Sequence[Range | None]) -> Sequence[Range | None]:
        if len(op.results) == 1 and self.unknown(op.results[0]):
            return [result_range(op, operands)]
        return [*map(self.unknown, op.results)]

    def _interval(self, index: Index) -> Interval:
        if isinstance(index, int):
            return Interval(index, index)
        fact = self.facts[index]
        return fact.signed if fact else Interval.signed(64)

    def argument(self, value: ir.Value) -> Range | None:
        loop, whole = value.block.parent_op, self.unknown(value)
        if whole and isinstance(loop, LoopLike) and value in loop.induction_vars and loop.bounds:
            start, stop, step = map(self._interval, loop.bounds[loop.induction_vars.index(value)])
            last = stop.high - 1
            if start.low == start.high and 0 < step.low == step.high:
                last -= (last - start.low) % step.low
            return Range.of(whole.bits, Interval(start.low, max(start.low, last)))
        return whole

    def is_natural(self, value: ir.Value) -> bool:
        return bool((fact := self.facts.get(value)) and fact.signed.low >= 0)


@define_pass("int-range-optimizations")
def use_ranges(root: ir.Op) -> None:
    """Replace each integer whose range holds one number, and each needless remainder."""
    (found := _Ranges()).run(root)
    known: dict[ir.Value, ir.Attribute] = {}
    for value, fact in found.facts.items():
        type = value.type
        if fact and fact.number is not None and root.defines(value):
            number = ir.number_attr(fact.number, ir.element_type(type))
            if isinstance(type, ir.ShapedType) and type.is_static:
                known[value] = ir.DenseAttr.splat(type, number)
            elif isinstance(type, ir.IntegralType):
                known[value] = number
    for op in root.walk():
        if isinstance(op, arith.RemSI | arith.RemUI) and op.results[0] not in known:
            x, y = map(found.facts.get, op.operands)
            if x and y and 0 <= x.signed.low <= x.signed.high < y.signed.low:
                replace(op, op.operands[0])
    use_constants(known)


_UNSIGNED: dict[type[ir.Op], type[ir.Op]] = {
    arith.DivSI: arith.DivUI,
    arith.CeilDivSI: arith.CeilDivUI,
    arith.FloorDivSI: arith.DivUI,
    arith.RemSI: arith.RemUI,
    arith.MinSI: arith.MinUI,
    arith.MaxSI: arith.MaxUI,
    arith.ExtSI: arith.ExtUI,
}


@define_pass("arith-unsigned-when-equivalent")
def prefer_unsigned(root: ir.Op) -> None:
    """Rewrite each signed op whose operands cannot be negative as the unsigned one."""
    (found := _Ranges()).run(root)
    for op in [op for op in root.walk() if all(map(found.is_natural, op.operands))]:
        if type(op) in _UNSIGNED:
            replace(op, _UNSIGNED[type(op)].create(op.operands, op.result_types, op.attrs))
        elif isinstance(op, arith.CmpI) and op.predicate[0] == "s":
            op.update(predicate=f"u{op.predicate[1:]}")
