"""Loops and conditionals whose bounds and conditions are affine."""

from collections.abc import Sequence
from itertools import accumulate, pairwise
from typing import Self

from lamina import ir
from lamina.dialects._structured import (
    Conditional,
    CountedLoop,
    carried_text,
    index_arguments,
    parse_carried,
    print_body,
)
from lamina.dialects.affine.algebra import Indices
from lamina.dialects.affine.base import (
    AffineLoop,
    Application,
    InlineMap,
    StrictlyAffine,
    parse_operands,
)
from lamina.dialects.arith import ATOMIC_KIND
from lamina.spec import (
    AllocationScope,
    Body,
    Index,
    Operands,
    Prop,
    Pure,
    RecursiveEffects,
    RegionExit,
    Results,
    kinds,
)
from lamina.text import Argument, Parser, Printer

_GROUP_SIZES = kinds.Kind[list[int]](
    "dense i32 elements",
    ir.DenseAttr,
    lambda dense: dense.type.element_type is ir.I32 and dense.type.element_count < 2**16,
    lambda dense: dense.values(),
    lambda sizes: ir.DenseAttr.of_bits(ir.TensorType((len(sizes),), ir.I32), sizes),
)


class Yield(RegionExit, Pure, name="affine.yield"):
    """Leaves the region of an affine op, passing values to it."""

    values = Operands()
    syntax = "attr-dict ($values^ `:` type($values))?"
    parents = ("affine.for", "affine.if", "affine.parallel")

    def verify(self) -> None:
        self.require(
            self.parent_op and self.operand_types == self.parent_op.result_types,
            "must give one value of the same type for each result of the enclosing op",
        )


def _plain_index(bound: Application) -> Index | None:
    results = bound.map.results
    if len(results) == 1 and isinstance(variable := results[0], ir.AffineDim | ir.AffineSymbol):
        return (bound.dims if variable.dims else bound.symbols)[variable.position]
    return bound.constant


class _Loop(AffineLoop):
    @property
    def bounds(self) -> Sequence[tuple[Index, Index, Index]] | None:
        found: list[tuple[Index, Index, Index]] = []
        for lower, upper, step in self.ranges:
            start, stop = _plain_index(lower), _plain_index(upper)
            if start is None or stop is None:
                return None
            found.append((start, stop, step))
        return found

    @property
    def trip_count(self) -> int | None:
        count = 1
        for lower, upper, step in self.ranges:
            indices = Indices()
            starts, stops = indices.results(lower), indices.results(upper)
            lengths = [indices.simplified(stop - start) for start in starts for stop in stops]
            known = [length.value for length in lengths if isinstance(length, ir.AffineConstant)]
            if min(known, default=1) <= 0:
                return 0
            if len(known) < len(lengths) or step <= 0:
                return None
            count *= -(-min(known) // step)
        return count


class For(CountedLoop, _Loop, name="affine.for"):
    """Counts by a constant step from the greatest lower bound to the least upper bound."""

    lower_operands, upper_operands = Operands(ir.INDEX), Operands(ir.INDEX)
    inits = Operands()
    lower_map = Prop(kinds.AFFINE_MAP, key="lowerBoundMap")
    upper_map = Prop(kinds.AFFINE_MAP, key="upperBoundMap")
    step = Prop(kinds.INDEX.where("a positive index", lambda step: step > 0))
    outputs = Results()
    body = Body("one", Yield.name)

    @classmethod
    def build(
        cls, lower: Application, upper: Application, step: int = 1, inits: Sequence[ir.Value] = ()
    ) -> Self:
        """With a block that has its arguments and no ops."""
        types = [init.type for init in inits]
        body = ir.new_body([ir.INDEX, *types])
        return cls(lower.operands, upper.operands, inits, lower.map, upper.map, step, types, body)

    @property
    def applications(self) -> Sequence[Application]:
        return (
            Application(self.lower_map, self.lower_operands),
            Application(self.upper_map, self.upper_operands),
        )

    def set_applications(self, applications: Sequence[Application]) -> None:
        """Here the number of results may change."""
        lower, upper = applications
        self.update(
            lower_map=lower.map,
            lower_operands=lower.operands,
            upper_map=upper.map,
            upper_operands=upper.operands,
        )

    @property
    def ranges(self) -> Sequence[tuple[Application, Application, int]]:
        lower, upper = self.applications
        return [(lower, upper, self.step)]

    def is_speculatable(self) -> bool:
        return self.step == 1

    def verify(self) -> None:
        self.require(self.induction_var.type is ir.INDEX, "needs an index as induction variable")
        self.require(
            self.lower_map.results and self.upper_map.results,
            "needs at least one result in the map of each bound",
        )

    @staticmethod
    def _parse_bound(p: Parser, extreme: str) -> Application:
        has_extreme = p.accept(extreme)
        if p.at_operand:
            return Application(ir.AffineMap.of(0, ir.affine_symbols(1), 1), (p.value(),))
        if p.at_number:
            return Application.of_constant(p.integer())
        offset, map = p.offset, p.attribute_of(ir.AffineMap)
        if len(map.results) > 1 and not has_extreme:
            raise p.error(f"this bound has several results, so it needs '{extreme}' first", offset)
        return Application(map, parse_operands(p, map))

    @staticmethod
    def _bound_text(p: Printer, bound: Application, extreme: str) -> str:
        map = bound.map
        if bound.constant is not None and not bound.operands:
            return str(bound.constant)
        if map is ir.AffineMap.of(0, ir.affine_symbols(1), 1):
            return p.value(bound.operands[0])
        return f"{extreme} " * (len(map.results) != 1) + p.show(map) + bound.operands_text(p)

    @classmethod
    def parse(cls, p: Parser) -> Self:
        counter = Argument(p.argument_name(), ir.INDEX, p.written_loc())
        p.expect("=")
        lower = cls._parse_bound(p, "max")
        p.expect("to")
        upper = cls._parse_bound(p, "min")
        step = p.integer() if p.accept("step") else 1
        arguments, inits = parse_carried(p, "iter_args")
        types, body = [init.type for init in inits], p.region([counter, *arguments], Yield.name)
        fields = lower.operands, upper.operands, inits, lower.map, upper.map, step, types, body
        return cls(*fields, attrs=p.attr_dict())

    def print(self, p: Printer) -> None:
        lower, upper = self.applications
        p.write(f" {p.value(self.induction_var)} = {self._bound_text(p, lower, 'max')}")
        p.write(f" to {self._bound_text(p, upper, 'min')}")
        p.write(f" step {self.step}" * (self.step != 1) + carried_text(p, "iter_args", self))
        print_body(p, self, self.body)
        p.write(p.attr_dict(self, self.schema.inherent))


class If(Conditional, StrictlyAffine, name="affine.if"):
    """Runs the then region if its operands are a point of a set, and otherwise the else region."""

    condition = Prop(kinds.INTEGER_SET)
    point = Operands(ir.INDEX)
    then_region = Body("one", Yield.name)
    else_region = Body("at most one", Yield.name)
    yield_name = Yield.name

    @property
    def applications(self) -> Sequence[Application]:
        return (Application(self.condition.as_map, self.operands),)

    def set_applications(self, applications: Sequence[Application]) -> None:
        self.set_condition(applications[0], self.condition.equalities)

    def set_condition(self, constraints: Application, equalities: Sequence[bool]) -> None:
        map = constraints.map
        condition = ir.IntegerSet(map.dim_count, map.symbol_count, map.results, tuple(equalities))
        self.update(condition=condition, point=constraints.operands)

    @classmethod
    def parse(cls, p: Parser) -> Self:
        condition = p.attribute_of(ir.IntegerSet)
        return cls._parse_branches(p, condition=condition, point=parse_operands(p, condition))

    def print(self, p: Printer) -> None:
        p.write(f" {p.show(self.condition)}{self.applications[0].operands_text(p)}")
        p.write(p.optional_result_types(self.result_types))
        self._print_branches(p)


def _reduces(kind: str, type: ir.Type) -> bool:
    if kind == "assign":
        return True
    if kind.endswith("f"):
        return isinstance(type, ir.FloatType)
    sign = kind[-1] if kind[:3] in ("min", "max") else None
    return isinstance(type, ir.IntegerType) and sign in (None, type.sign)


class Parallel(_Loop, RecursiveEffects, AllocationScope, name="affine.parallel"):
    """A loop nest of independent trips. Its results reduce what each trip yields."""

    reductions = Prop(kinds.array_of(ATOMIC_KIND))
    lower_map = Prop(kinds.AFFINE_MAP, key="lowerBoundsMap")
    #: How many of the map's results belong to each dimension.
    lower_groups = Prop(_GROUP_SIZES, key="lowerBoundsGroups")
    upper_map = Prop(kinds.AFFINE_MAP, key="upperBoundsMap")
    upper_groups = Prop(_GROUP_SIZES, key="upperBoundsGroups")
    steps = Prop(kinds.array_of(kinds.I64))
    bound_operands = Operands(ir.INDEX)
    outputs = Results()
    body = Body("one", Yield.name)

    @property
    def induction_vars(self) -> Sequence[ir.Value]:
        return self.body.entry.arguments

    @property
    def applications(self) -> Sequence[Application]:
        count = self.lower_map.input_count
        return (
            Application(self.lower_map, self.operands[:count]),
            Application(self.upper_map, self.operands[count:]),
        )

    def set_applications(self, applications: Sequence[Application]) -> None:
        lower, upper = applications
        operands = lower.operands + upper.operands
        self.update(lower_map=lower.map, upper_map=upper.map, bound_operands=operands)

    @property
    def ranges(self) -> Sequence[tuple[Application, Application, int]]:
        def split(whole: Application, sizes: list[int]) -> list[Application]:
            spans = pairwise([0, *accumulate(sizes)])
            return [whole.with_results(whole.map.results[start:stop]) for start, stop in spans]

        lower, upper = map(split, self.applications, (self.lower_groups, self.upper_groups))
        return list(zip(lower, upper, self.steps, strict=True))

    def is_speculatable(self) -> bool:
        return True

    def verify(self) -> None:
        rank = len(self.steps)
        self.require(
            self.body.entry.argument_types == (ir.INDEX,) * rank
            and rank == len(self.lower_groups) == len(self.upper_groups),
            "needs an index argument, a lower bound and an upper bound for each step",
        )
        for map, sizes in (self.lower_map, self.lower_groups), (self.upper_map, self.upper_groups):
            self.require(
                min(sizes, default=1) > 0 and sum(sizes) == len(map.results),
                "needs each result of a bound's map to be in one group, and no empty group",
            )
        self.require(min(self.steps, default=1) > 0, "needs positive steps")
        self.require(len(self.reductions) == len(self.results), "needs a reduction for each result")
        for kind, type in zip(self.reductions, self.result_types, strict=True):
            self.require(_reduces(kind, type), f"cannot reduce {type} with '{kind}'")

    @staticmethod
    def _parse_bounds(p: Parser, extreme: str) -> tuple[Application, list[int]]:
        inline = InlineMap(p)
        groups = p.delimited(
            "(", lambda: p.delimited("(", inline.expr) if p.accept(extreme) else [inline.expr()]
        )
        return inline.application([e for group in groups for e in group]), list(map(len, groups))

    @classmethod
    def parse(cls, p: Parser) -> Self:
        names = p.delimited("(", p.argument_name)
        p.expect("=")
        lower, lower_groups = cls._parse_bounds(p, "max")
        p.expect("to")
        upper, upper_groups = cls._parse_bounds(p, "min")
        steps = p.delimited("(", p.integer) if p.accept("step") else [1] * len(names)
        reductions = (
            p.delimited("(", lambda: p.one_of(ATOMIC_KIND.numbers)) if p.accept("reduce") else []
        )
        return cls(
            *(reductions, lower.map, lower_groups, upper.map, upper_groups, steps),
            lower.operands + upper.operands,
            p.optional_result_types(),
            p.region(index_arguments(names), Yield.name),
            attrs=p.attr_dict(),
        )

    def print(self, p: Printer) -> None:
        def text(bound: Application, extreme: str) -> str:
            inline = bound.inline_text(p)
            return inline if len(bound.map.results) == 1 else f"{extreme}({inline})"

        lower = ", ".join(text(bound, "max") for bound, _, _ in self.ranges)
        upper = ", ".join(text(bound, "min") for _, bound, _ in self.ranges)
        p.write(f" ({p.values(self.induction_vars)}) = ({lower}) to ({upper})")
        if set(self.steps) - {1}:
            p.write(f" step {p.mixed_indices(self.steps, '()')}")
        if self.results:
            reductions = ", ".join(map(ir.quote, self.reductions))
            p.write(f" reduce ({reductions}) -> ({p.types(self.results)})")
        print_body(p, self, self.body)
        p.write(p.attr_dict(self, self.schema.inherent))
