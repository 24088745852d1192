"""What the loops and conditionals of scf and affine share."""

from collections.abc import Sequence
from typing import ClassVar, Self

from lamina import ir
from lamina.spec import (
    AllocationScope,
    LoopLike,
    OpDef,
    RecursiveEffects,
    RegionBranch,
    Results,
    Terminator,
    registry,
)
from lamina.text import Argument, CustomSyntax, Parser, Printer, Ref


def implicit_terminator(name: str) -> ir.Op:
    cls = registry.op_class(name)
    assert issubclass(cls, Terminator)
    return cls.implicit()


def parse_carried(p: Parser, keyword: str) -> tuple[list[Argument], list[ir.Value]]:
    """`keyword(%a = %x) -> (type)`, or nothing, as the block arguments and their first values."""
    if not p.accept(keyword):
        return [], []
    names, refs = p.assignments()
    types = p.optional_result_types()
    if len(names) != len(types):
        raise p.error(f"{len(names)} values are carried, with {len(types)} types", p.op_offset)
    return list(map(Argument, names, types)), p.resolve_all(refs, types)


def carried_text(p: Printer, keyword: str, loop: LoopLike) -> str:
    if not loop.inits:
        return ""
    return f" {keyword}{p.assignments(loop.iter_args, loop.inits)} -> ({p.types(loop.results)})"


def index_arguments(names: Sequence[Ref]) -> list[Argument]:
    return [Argument(name, ir.INDEX) for name in names]


def print_body(p: Printer, op: OpDef, region: ir.Region) -> None:
    """Writes a region whose arguments the op spells. With no results, its terminator is implied."""
    p.write(" ")
    p.region(region, arguments=False, terminator=bool(op.results))


class Yielding(RegionBranch, RecursiveEffects):
    """Its `outputs`, which are all its results, come from the exits of its regions."""

    def _with_outputs(self, types: Sequence[ir.Type], **changes: object) -> Self:
        new = self.rebuilt(outputs=(*self.result_types, *types), **changes)
        ir.Builder.before(self).insert(new)
        for old, result in zip(self.results, new.results, strict=False):
            ir.replace_uses(old, result)
        ir.edit.erase(self)
        return new

    def with_extra_values(self, types: Sequence[ir.Type], inits: Sequence[ir.Value] = ()) -> Self:
        return self._with_outputs(types)


class Repeating(Yielding, LoopLike):
    """A loop whose `inits` are its last operands, and whose regions all receive values."""

    @property
    def entry_span(self) -> range:
        return range(len(self.operands) - len(self.inits), len(self.operands))

    @property
    def yielded(self) -> Sequence[ir.Value]:
        return self.regions[-1].entry.terminator.operands

    def with_extra_values(self, types: Sequence[ir.Type], inits: Sequence[ir.Value] = ()) -> Self:
        if tuple(types) != tuple(init.type for init in inits):
            raise ir.MisuseError(f"{self!r} needs a first value for each extra value")
        new = self._with_outputs(types, inits=(*self.inits, *inits))
        for region in new.regions:
            for type in types:
                ir.add_argument(region.entry, type)
        return new


class CountedLoop(Repeating, AllocationScope):
    """Its one block takes an induction variable and then the carried values."""

    @property
    def induction_var(self) -> ir.Value:
        return self.regions[0].entry.arguments[0]

    @property
    def induction_vars(self) -> Sequence[ir.Value]:
        return (self.induction_var,)

    @property
    def iter_args(self) -> Sequence[ir.Value]:
        return self.regions[0].entry.arguments[1:]

    def next_regions(self, source: ir.Region | None) -> Sequence[ir.Region | None]:
        return self.regions[0], None

    def inputs(self, target: ir.Region | None) -> Sequence[ir.Value]:
        return self.results if target is None else self.iter_args

    def verify(self) -> None:
        self.require(len(self.inits) == len(self.results), "needs a result for each carried value")
        self.require(self.regions[0].entry.arguments, "needs an induction variable in its body")


class Conditional(CustomSyntax, Yielding):
    """Runs its first region or its second, which may be empty if there are no results."""

    outputs = Results()
    yield_name: ClassVar[str]

    @property
    def then_block(self) -> ir.Block:
        return self.regions[0].entry

    @property
    def else_block(self) -> ir.Block | None:
        return self.regions[1].first

    def next_regions(self, source: ir.Region | None) -> Sequence[ir.Region | None]:
        return (None,) if source else [None if r.is_empty else r for r in self.regions]

    def with_extra_values(self, types: Sequence[ir.Type], inits: Sequence[ir.Value] = ()) -> Self:
        """An absent else region is made, with an exit for the caller to extend."""
        new = self._with_outputs(types)
        if types and new.else_block is None:
            ir.edit.place_block(block := ir.Block(), new.regions[1])
            ir.Builder.at_end(block).insert(implicit_terminator(new.yield_name))
        return new

    def is_speculatable(self) -> bool:
        return True

    def verify(self) -> None:
        self.require(self.else_block or not self.results, "has results, so it needs an else region")
        blocks = filter(None, (self.then_block, self.else_block))
        self.require(not any(b.arguments for b in blocks), "cannot have arguments in its regions")

    @classmethod
    def _parse_branches(cls, p: Parser, **fields: object) -> Self:
        types, then = p.optional_result_types(), p.region(terminator=cls.yield_name)
        otherwise = p.region(terminator=cls.yield_name) if p.accept("else") else ir.Region()
        return cls(
            outputs=types, then_region=then, else_region=otherwise, attrs=p.attr_dict(), **fields
        )

    def _print_branches(self, p: Printer) -> None:
        print_body(p, self, self.regions[0])
        if self.else_block:
            p.write(" else")
            print_body(p, self, self.regions[1])
        p.write(p.attr_dict(self, self.schema.inherent))
