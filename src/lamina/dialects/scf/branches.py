"""Ops that run one of their regions once, and the yield that leaves a region."""

from collections.abc import Sequence
from typing import Self

from lamina import ir
from lamina.dialects._structured import Conditional, Yielding
from lamina.spec import (
    Bodies,
    Body,
    Flag,
    Operand,
    Operands,
    Prop,
    Pure,
    RegionExit,
    Results,
    kinds,
)
from lamina.text import CustomSyntax, Parser, Printer


class Yield(RegionExit, Pure, name="scf.yield"):
    """Leaves a region, passing values to the enclosing op."""

    values = Operands()
    syntax = "attr-dict ($values^ `:` type($values))?"
    parents = ("scf.execute_region", "scf.for", "scf.if", "scf.index_switch", "scf.while")


class If(Conditional, name="scf.if"):
    """Runs the then region if the condition holds, and otherwise the else region."""

    condition = Operand(ir.I1)
    then_region = Body("one", Yield.name)
    else_region = Body("at most one", Yield.name)
    yield_name = Yield.name

    @classmethod
    def build(
        cls, condition: ir.Value, result_types: Sequence[ir.Type] = (), with_else: bool = False
    ) -> Self:
        """With empty blocks. Results imply an else block."""
        otherwise = ir.new_body() if with_else or result_types else ir.Region()
        return cls(result_types, condition, ir.new_body(), otherwise)

    @classmethod
    def parse(cls, p: Parser) -> Self:
        return cls._parse_branches(p, condition=p.value(ir.I1))

    def print(self, p: Printer) -> None:
        p.write(f" {p.value(self.condition)}")
        p.write(f" -> ({p.types(self.results)})" if self.results else "")
        self._print_branches(p)


class IndexSwitch(Yielding, name="scf.index_switch"):
    """Runs the region of the case that equals an index, or else the default region."""

    index = Operand(ir.INDEX)
    cases = Prop(kinds.I64_ARRAY)
    outputs = Results()
    default_region = Body("one", Yield.name, implicit=True)
    case_regions = Bodies("one")
    syntax = """$index attr-dict (`->` type($outputs)^)?
        custom<cases>($cases, $case_regions) `\\n` `` `default` $default_region"""

    @classmethod
    def build(
        cls, index: ir.Value, cases: Sequence[int], result_types: Sequence[ir.Type] = ()
    ) -> Self:
        """With empty blocks."""
        return cls(index, cases, result_types, ir.new_body(), [ir.new_body() for _ in cases])

    def region_for(self, index: int) -> ir.Region:
        return dict(zip(self.cases, self.case_regions, strict=True)).get(index, self.default_region)

    def next_regions(self, source: ir.Region | None) -> Sequence[ir.Region | None]:
        return (None,) if source else self.regions

    def verify(self) -> None:
        ends = all(isinstance(region.entry.last, Yield) for region in self.case_regions)
        self.require(ends, "needs each case to end with scf.yield")
        self.require(len(self.cases) == len(self.case_regions), "needs one region for each case")
        self.require(len(set(self.cases)) == len(self.cases), "has the same case twice")

    @classmethod
    def parse_cases(cls, p: Parser) -> tuple[list[int], list[ir.Region]]:
        cases, regions = [], []
        while p.accept("case"):
            cases.append(p.integer())
            regions.append(p.region())
        return cases, regions

    def print_cases(self, p: Printer) -> None:
        for case, region in zip(self.cases, self.case_regions, strict=True):
            p.write(f"{p.newline}case {case} ")
            p.region(region)


class ExecuteRegion(CustomSyntax, Yielding, name="scf.execute_region"):
    """Runs its region once. The region may have many blocks."""

    outputs = Results()
    body = Body("any")
    no_inline = Flag()

    def next_regions(self, source: ir.Region | None) -> Sequence[ir.Region | None]:
        return (None,) if source else self.regions

    def verify(self) -> None:
        self.require(not self.body.is_empty, "needs at least one block")
        self.require(not self.body.entry.arguments, "cannot have arguments in its region")

    @classmethod
    def parse(cls, p: Parser) -> Self:
        types, no_inline = p.optional_result_types(), p.accept("no_inline")
        return cls(types, p.region(), no_inline, attrs=p.attr_dict())

    def print(self, p: Printer) -> None:
        p.write(f"{p.optional_result_types(self.result_types)} {'no_inline ' * self.no_inline}")
        p.region(self.body)
        p.write(p.attr_dict(self, self.schema.inherent))
