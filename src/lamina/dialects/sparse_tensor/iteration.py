"""Loops over the stored entries of levels.

A loop's block takes the carried values, then the coordinates that it names, then its iterators.
"""

from collections.abc import Sequence
from typing import Self

from lamina import ir
from lamina.dialects._structured import print_body
from lamina.dialects.sparse_tensor.encoding import SPARSE_TENSOR, sparse_type
from lamina.dialects.sparse_tensor.iterator_types import (
    ITER_SPACE,
    ITERATOR,
    MAX_MEMBERS,
    IteratorType,
    IterSpaceType,
    level_range_text,
    parse_level_range,
)
from lamina.dialects.sparse_tensor.regions import Yield
from lamina.spec import (
    Bodies,
    Body,
    Derived,
    Operand,
    Operands,
    OptionalOperand,
    Prop,
    Pure,
    RecursiveEffects,
    Result,
    Results,
    kinds,
)
from lamina.text import Argument, CustomSyntax, Parser, Printer, Ref


class ExtractIterSpace(Pure, name="sparse_tensor.extract_iteration_space"):
    """The entries of some levels that lie below a place in the level before them."""

    tensor = Operand(SPARSE_TENSOR)
    parent_iter = OptionalOperand(ITERATOR)
    lo_lvl, hi_lvl = Prop(kinds.INDEX, key="loLvl"), Prop(kinds.INDEX, key="hiLvl")
    extracted_space = Result(ITER_SPACE)
    syntax = (
        "$tensor (`at` $parent_iter^)? `lvls` `=` custom<levels>($lo_lvl, $hi_lvl) attr-dict "
        "`:` type($tensor) (`,` type($parent_iter)^)? `->` type($extracted_space)"
    )

    @classmethod
    def parse_levels(cls, p: Parser) -> tuple[int, int]:
        return parse_level_range(p)

    def print_levels(self, p: Printer) -> None:
        p.write(level_range_text(self.lo_lvl, self.hi_lvl))

    def infer_result_types(self) -> Sequence[ir.Type]:
        return [IterSpaceType(sparse_type(self.tensor)[1], self.lo_lvl, self.hi_lvl)]

    def verify(self) -> None:
        encoding, (expected,) = sparse_type(self.tensor)[1], self.infer_result_types()
        self.require(0 <= self.lo_lvl < self.hi_lvl, "needs a range of one level or more")
        self.require(
            (self.parent_iter is None) == (self.lo_lvl == 0),
            "needs a parent iterator exactly if it starts below level 0",
        )
        if self.parent_iter and isinstance(parent := self.parent_iter.type, IteratorType):
            self.require(parent.encoding is encoding, "needs an iterator of the tensor's encoding")
            self.require(parent.hi_lvl == self.lo_lvl, "needs an iterator of the level before")
        self.require(self.extracted_space.type is expected, f"needs a result of type {expected}")


class ExtractVal(Pure, name="sparse_tensor.extract_value"):
    """The value at a place in the last level."""

    tensor = Operand(SPARSE_TENSOR)
    iterator = Operand(ITERATOR)
    result = Result(Derived(ir.element_type, "tensor"))
    syntax = "$tensor `at` $iterator attr-dict `:` type($tensor) `,` type($iterator)"

    def verify(self) -> None:
        encoding, place = sparse_type(self.tensor)[1], self.iterator.type
        assert isinstance(place, IteratorType)
        self.require(place.encoding is encoding, "needs an iterator of the tensor's encoding")
        self.require(place.hi_lvl == encoding.lvl_rank, "needs an iterator of the last level")


def members(bits: int) -> list[int]:
    """The numbers in a set that has a bit for each."""
    return [number for number in range(64) if bits >> number & 1]


def _parse_members(p: Parser) -> tuple[int, list[Ref]]:
    """`%a, _, %b`, as the set of the places that have a name, and those names."""
    offset, names = p.offset, p.separated(lambda: None if p.accept("_") else p.argument_name())
    if len(names) > MAX_MEMBERS:
        raise p.error(f"this list may have at most {MAX_MEMBERS} entries", offset)
    return sum(1 << place for place, name in enumerate(names) if name), list(filter(None, names))


def _members_text(p: Printer, bits: int, count: int, values: Sequence[ir.Value]) -> str:
    names = dict(zip(members(bits), map(p.value, values), strict=True))
    return ", ".join(names.get(place, "_") for place in range(count))


def _parse_header(p: Parser) -> tuple[int, list[Argument], list[Ref], list[Ref]]:
    """`at(...) iter_args(...) :`, as the named levels, their coordinates, and the assignments."""
    used, coordinates = 0, list[Ref]()
    if p.accept("at"):
        p.expect("(")
        used, coordinates = _parse_members(p) if p.token != ")" else (0, [])
        p.expect(")")
    names, refs = p.assignments() if p.accept("iter_args") else ([], [])
    p.expect(":")
    return used, [Argument(name, ir.INDEX) for name in coordinates], names, refs


def space_type(space: ir.Value) -> IterSpaceType:
    assert isinstance(space.type, IterSpaceType)
    return space.type


class SpaceLoop(CustomSyntax, RecursiveEffects):
    init_args: Operands
    crd_used_lvls = Prop(kinds.I64, key="crdUsedLvls")
    outputs = Results()

    @property
    def spaces(self) -> Sequence[ir.Value]:
        return self.operands[: len(self.operands) - len(self.init_args)]

    @property
    def case_spaces(self) -> list[list[int]]:
        """For each region, the spaces that all have an entry when it runs."""
        raise NotImplementedError

    def split_arguments(self, region: ir.Region) -> list[Sequence[ir.Value]]:
        """The carried values, the coordinates and the iterators."""
        arguments, carried = region.entry.arguments, len(self.init_args)
        named = carried + len(members(self.crd_used_lvls))
        return [arguments[:carried], arguments[carried:named], arguments[named:]]

    def _header_text(self, p: Printer) -> str:
        carried, coordinates, _ = self.split_arguments(self.regions[0])
        named = _members_text(p, self.crd_used_lvls, space_type(self.spaces[0]).rank, coordinates)
        text = f" at({named})" if coordinates else ""
        return text + (f" iter_args{p.assignments(carried, self.init_args)}" if carried else "")

    def verify(self) -> None:
        spaces, types = list(map(space_type, self.spaces)), self.result_types
        self.require(spaces and self.regions, "needs an iteration space and a region")
        self.require(len(self.case_spaces) == len(self.regions), "needs a case for each region")
        self.require(
            tuple([init.type for init in self.init_args]) == types,
            "needs a result like each carried value",
        )
        self.require(
            0 <= self.crd_used_lvls < 1 << min(spaces[0].rank, 64),
            "names more coordinates than its space has levels",
        )
        coordinates = [ir.INDEX] * len(members(self.crd_used_lvls))
        for region, case in zip(self.regions, self.case_spaces, strict=True):
            self.require(all(place < len(spaces) for place in case), "has a case of unknown spaces")
            expected = [*types, *coordinates, *(spaces[place].iterator for place in case)]
            self.require(
                [argument.type for argument in region.entry.arguments] == expected,
                f"needs a region that takes ({ir.Show().list(expected)})",
            )
            self.require(
                region.entry.terminator.operand_types == types,
                "must yield a value like each result",
            )


class Iterate(SpaceLoop, name="sparse_tensor.iterate"):
    """Runs its block for each entry of a space."""

    iter_space = Operand(ITER_SPACE)
    init_args = Operands()
    region = Body("one", Yield.name)

    @property
    def case_spaces(self) -> list[list[int]]:
        return [[0]]

    @classmethod
    def parse(cls, p: Parser) -> Self:
        iterator = p.argument_name()
        p.expect("in")
        ref = p.operand()
        used, coordinates, names, refs = _parse_header(p)
        space = p.type_of(IterSpaceType)
        types = p.optional_result_types()
        operands = p.resolve_all([ref, *refs], [space, *types])
        arguments = [*map(Argument, names, types), *coordinates, Argument(iterator, space.iterator)]
        region = p.region(arguments, Yield.name)
        return cls(used, types, operands[0], operands[1:], region, attrs=p.attr_dict())

    def print(self, p: Printer) -> None:
        p.write(f" {p.value(self.region.entry.arguments[-1])} in {p.value(self.iter_space)}")
        p.write(f"{self._header_text(p)} : {p.types(self.spaces)}")
        p.write(f" {p.optional_result_types(self.result_types)}")
        print_body(p, self, self.region)
        p.write(p.attr_dict(self, self.schema.inherent))


class CoIterate(SpaceLoop, name="sparse_tensor.coiterate"):
    """For each coordinate, runs the largest case whose spaces all have an entry there."""

    iter_spaces = Operands(ITER_SPACE)
    init_args = Operands()
    cases = Prop(kinds.array_of(kinds.I64))
    case_regions = Bodies("one", Yield.name)

    @property
    def case_spaces(self) -> list[list[int]]:
        return list(map(members, self.cases))

    def verify(self) -> None:
        self.require(len(set(self.cases)) == len(self.cases), "has the same case twice")

    @classmethod
    def parse(cls, p: Parser) -> Self:
        space_refs = p.operands("(")
        used, coordinates, names, refs = _parse_header(p)
        spaces = p.delimited("(", lambda: p.type_of(IterSpaceType))
        types = p.optional_result_types()
        operands = p.resolve_all(space_refs, spaces), p.resolve_all(refs, types)
        cases, regions = [], []
        while p.accept("case"):
            offset, (case, iterators) = p.offset, _parse_members(p)
            if case >> len(spaces):
                raise p.error(f"a case has an entry for each of the {len(spaces)} spaces", offset)
            places = map(Argument, iterators, [spaces[place].iterator for place in members(case)])
            regions.append(
                p.region([*map(Argument, names, types), *coordinates, *places], Yield.name)
            )
            cases.append(case)
        return cls(used, types, *operands, cases, regions, attrs=p.attr_dict())

    def print(self, p: Printer) -> None:
        p.write(f" ({p.values(self.spaces)}){self._header_text(p)} : ({p.types(self.spaces)})")
        p.write(p.optional_result_types(self.result_types))
        for case, region in zip(self.cases, self.regions, strict=True):
            iterators = self.split_arguments(region)[2]
            p.write(f"{p.newline}case {_members_text(p, case, len(self.spaces), iterators)}")
            print_body(p, self, region)
        p.write(p.attr_dict(self, self.schema.inherent))
