"""The sequential loops."""

from collections.abc import Sequence
from typing import Self

from lamina import ir
from lamina.dialects._structured import (
    CountedLoop,
    Repeating,
    carried_text,
    parse_carried,
    print_body,
)
from lamina.dialects.scf.branches import Yield
from lamina.spec import (
    INTEGER_OR_INDEX,
    Body,
    Flag,
    Index,
    Operand,
    Operands,
    Pure,
    RegionExit,
    Results,
    Same,
    constant_int,
)
from lamina.text import Argument, CustomSyntax, Parser, Printer

_COUNTER = Same(INTEGER_OR_INDEX)


class For(CustomSyntax, CountedLoop, name="scf.for"):
    """Counts from `lower` up to but not including `upper`, by a positive `step`."""

    lower, upper, step = Operand(_COUNTER), Operand(_COUNTER), Operand(_COUNTER)
    inits = Operands()
    outputs = Results()
    body = Body("one", Yield.name)
    is_unsigned = Flag(key="unsignedCmp")

    @classmethod
    def build(
        cls, lower: ir.Value, upper: ir.Value, step: ir.Value, inits: Sequence[ir.Value] = ()
    ) -> Self:
        """With a block that has its arguments and no ops."""
        types = [init.type for init in inits]
        return cls(lower, upper, step, inits, types, ir.new_body([lower.type, *types]))

    @property
    def bounds(self) -> Sequence[tuple[Index, Index, Index]] | None:
        return None if self.is_unsigned else [(self.lower, self.upper, self.step)]

    def _number(self, bound: ir.Value) -> int | None:
        number, type = constant_int(bound), bound.type
        if number is None or not isinstance(type, ir.IntegralType):
            return None
        return type.unsigned(number) if self.is_unsigned else type.signed(number)

    @property
    def trip_count(self) -> int | None:
        lower, upper, step = map(self._number, self.operands[:3])
        if self.lower is self.upper:
            return 0
        if lower is None or upper is None:
            return None
        if upper <= lower:
            return 0
        return -((lower - upper) // step) if step and step > 0 else None

    def is_speculatable(self) -> bool:
        """With another step than 1, the counter might wrap round and never stop."""
        return self._number(self.step) == 1 or self.trip_count is not None

    def verify(self) -> None:
        self.require(
            self.induction_var.type is self.lower.type,
            "needs an induction variable of the type of its bounds",
        )

    @classmethod
    def parse(cls, p: Parser) -> Self:
        is_unsigned, name, refs = p.accept("unsigned"), p.argument_name(), []
        for word in ("=", "to", "step"):
            p.expect(word)
            refs.append(p.operand())
        arguments, inits = parse_carried(p, "iter_args")
        type = p.type() if p.accept(":") else ir.INDEX
        bounds = p.resolve_all(refs, type)
        body = p.region([Argument(name, type), *arguments], Yield.name)
        return cls(*bounds, inits, [v.type for v in inits], body, is_unsigned, attrs=p.attr_dict())

    def print(self, p: Printer) -> None:
        lower, upper, step = map(p.value, self.operands[:3])
        p.write(f"{' unsigned' * self.is_unsigned} {p.value(self.induction_var)}")
        p.write(f" = {lower} to {upper} step {step}{carried_text(p, 'iter_args', self)}")
        p.write("" if self.lower.type is ir.INDEX else f"  : {p.show(self.lower.type)}")
        print_body(p, self, self.body)
        p.write(p.attr_dict(self, self.schema.inherent))


class Condition(RegionExit, Pure, name="scf.condition"):
    """Passes values on to the while loop's second region if it holds, else to the results."""

    condition = Operand(ir.I1)
    values = Operands()
    syntax = "`(` $condition `)` attr-dict ($values^ `:` type($values))?"
    parents = ("scf.while",)

    @property
    def forwarded_span(self) -> range:
        return range(1, len(self.operands))


class While(CustomSyntax, Repeating, name="scf.while"):
    """Runs `before` and `after` in turn, until the condition that ends `before` is false."""

    inits = Operands()
    outputs = Results()
    before = Body("one", Condition.name)
    after = Body("one", Yield.name)

    @classmethod
    def build(cls, inits: Sequence[ir.Value], result_types: Sequence[ir.Type]) -> Self:
        """With blocks that have their arguments and no ops."""
        before = ir.new_body([init.type for init in inits])
        return cls(inits, result_types, before, ir.new_body(result_types))

    @property
    def test(self) -> Condition:
        test = self.before.entry.terminator
        assert isinstance(test, Condition)
        return test

    @property
    def loop_regions(self) -> Sequence[ir.Region]:
        return self.regions

    @property
    def iter_args(self) -> Sequence[ir.Value]:
        return self.before.entry.arguments

    def next_regions(self, source: ir.Region | None) -> Sequence[ir.Region | None]:
        return (self.after, None) if source is self.before else (self.before,)

    @classmethod
    def parse(cls, p: Parser) -> Self:
        names, refs = p.assignments() if p.token == "(" else ([], [])
        p.expect(":")
        offset, type = p.offset, p.type_of(ir.FunctionType)
        if len(refs) != len(type.inputs):
            raise p.error(f"{len(refs)} values are given with {len(type.inputs)} types", offset)
        inits = p.resolve_all(refs, type.inputs)
        before = p.region(list(map(Argument, names, type.inputs)))
        p.expect("do")
        return cls(inits, type.results, before, p.region(), attrs=p.attr_dict("attributes"))

    def print(self, p: Printer) -> None:
        p.write(f" {p.assignments(self.iter_args, self.inits)}" if self.inits else "")
        p.write(f" : {p.function_type(self.operand_types, self.result_types)} ")
        p.region(self.before, arguments=False)
        p.write(" do ")
        p.region(self.after)
        p.write(p.attr_dict(self, keyword="attributes"))
