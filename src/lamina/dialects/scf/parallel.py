"""The loops whose trips may run in any order, or all at once.

They are not `RegionBranch`: no value passes from one trip to the next, and none can be added.
"""

from collections.abc import Sequence
from typing import Self

from lamina import ir
from lamina.dialects._structured import carried_text, index_arguments, parse_carried, print_body
from lamina.spec import (
    RANKED_TENSOR,
    AllocationScope,
    Bodies,
    Body,
    DestinationStyle,
    GraphRegions,
    Index,
    LoopLike,
    Operand,
    Operands,
    OptionalProp,
    Prop,
    Pure,
    RecursiveEffects,
    RegionExit,
    Results,
    Terminator,
    constant_int,
    kinds,
    mixed,
    unmixed,
)
from lamina.text import CustomSyntax, Parser, Printer

Bounds = Sequence[tuple[Index, Index, Index]]
_BOUND_NAMES = ("lower", "upper", "step")


def _columns(bounds: Bounds) -> list[list[Index]]:
    return [[triple[column] for triple in bounds] for column in range(3)]


def _parse_ranges(p: Parser, count: int) -> Bounds:
    """`= (...) to (...) step (...)`."""
    columns = []
    for word in ("=", "to", "step"):
        p.expect(word)
        offset = p.offset
        columns.append(p.mixed_indices("("))
        if len(columns[-1]) != count:
            raise p.error(f"expected {count} values, one for each induction variable", offset)
    return list(zip(*columns, strict=True))


def _ranges_text(p: Printer, bounds: Bounds) -> str:
    return "= {} to {} step {}".format(*(p.mixed_indices(c, "()") for c in _columns(bounds)))


class ReduceReturn(RegionExit, Pure, name="scf.reduce.return"):
    """Gives the combination of a reduction's two values."""

    value = Operand()
    syntax = "$value attr-dict `:` type($value)"
    parents = ("scf.reduce",)

    def verify(self) -> None:
        types = self.block.argument_types[:1]
        self.require(types == self.operand_types, "must give the type that its reduction combines")


class Reduce(Terminator, RecursiveEffects, name="scf.reduce"):
    """Ends a trip of `scf.parallel`. Each region combines one value into the matching result."""

    values = Operands()
    reductions = Bodies("one", ReduceReturn.name)
    syntax = "(`(` $values^ `:` type($values) `)`)? $reductions attr-dict"
    parents = ("scf.parallel",)

    def verify_regions(self) -> None:
        self.require(len(self.values) == len(self.reductions), "needs one region for each value")
        for value, region in zip(self.values, self.reductions, strict=True):
            self.require(
                region.entry.argument_types == (value.type,) * 2,
                f"needs two arguments of type {value.type} in the region that reduces that value",
            )


class Parallel(CustomSyntax, LoopLike, RecursiveEffects, AllocationScope, name="scf.parallel"):
    """A loop nest of independent trips. Its results reduce what each trip gives."""

    lower, upper, step = Operands(ir.INDEX), Operands(ir.INDEX), Operands(ir.INDEX)
    seeds = Operands()
    outputs = Results()
    body = Body("one", Reduce.name)

    @classmethod
    def build(
        cls,
        lower: Sequence[ir.Value],
        upper: Sequence[ir.Value],
        step: Sequence[ir.Value],
        seeds: Sequence[ir.Value] = (),
    ) -> Self:
        """With a block that has its arguments and no ops. `seeds` start the reductions."""
        body = ir.new_body([ir.INDEX] * len(step))
        return cls(lower, upper, step, seeds, [seed.type for seed in seeds], body)

    @property
    def induction_vars(self) -> Sequence[ir.Value]:
        return self.body.entry.arguments

    @property
    def bounds(self) -> Sequence[tuple[ir.Value, ir.Value, ir.Value]]:
        return list(zip(self.lower, self.upper, self.step, strict=True))

    @property
    def reduce(self) -> Reduce:
        reduce = self.body.entry.terminator
        assert isinstance(reduce, Reduce)
        return reduce

    def verify(self) -> None:
        rank = len(self.step)
        self.require(
            0 < rank == len(self.lower) == len(self.upper),
            "needs as many lower bounds as upper bounds and steps, and at least one",
        )
        known = [step for step in map(constant_int, self.step) if step is not None]
        self.require(min(known, default=1) > 0, "needs positive steps")
        self.require(
            self.body.entry.argument_types == (ir.INDEX,) * rank,
            "needs one induction variable of type index for each step",
        )
        self.require(
            len(self.results) == len(self.seeds) == len(self.reduce.regions),
            "needs as many results as initial values and reductions",
        )
        self.reduce.require(
            self.reduce.operand_types == self.result_types,
            "must reduce values of the types of the loop's results",
        )
        types = tuple(seed.type for seed in self.seeds)
        self.require(types == self.result_types, "needs initial values of its results' types")

    @classmethod
    def parse(cls, p: Parser) -> Self:
        names = p.delimited("(", p.argument_name)
        columns = _columns(_parse_ranges(p, len(names)))
        if any(isinstance(bound, int) for column in columns for bound in column):
            raise ir.Error("the bounds and steps of scf.parallel must be values")
        refs = p.operands("(") if p.accept("init") else []
        types = p.optional_result_types()
        seeds, body = p.resolve_all(refs, types), p.region(index_arguments(names), Reduce.name)
        return cls(*columns, seeds, types, body, attrs=p.attr_dict())

    def print(self, p: Printer) -> None:
        p.write(f" ({p.values(self.induction_vars)}) {_ranges_text(p, self.bounds)}")
        p.write(f" init ({p.values(self.seeds)})" if self.seeds else "")
        p.write(f"{p.optional_result_types(self.result_types)} ")
        p.region(self.body, arguments=False)
        p.write(p.attr_dict(self))


class InParallel(CustomSyntax, Terminator, GraphRegions, Pure, name="scf.forall.in_parallel"):
    """Ends a trip of `scf.forall`. Its ops write the trip's parts of the shared outputs."""

    body = Body("one")
    parents = ("scf.forall",)

    @classmethod
    def implicit(cls) -> Self:
        return cls(ir.new_body())

    @property
    def updates(self) -> list[ir.Op]:
        """Ops such as `tensor.parallel_insert_slice`, each with a shared output as operand 1."""
        return self.body.entry.ops

    def verify(self) -> None:
        loop = self.parent_op
        assert isinstance(loop, Forall)
        self.require(not self.body.entry.arguments, "cannot have arguments in its region")
        for op in self.updates:
            self.require(
                self.name in getattr(op, "parents", ())
                or op.name == "tensor.parallel_insert_slice",
                f"cannot hold {op.name}, which does not update a shared output",
            )
            if len(op.operands) > 1 and op.operands[1] not in loop.iter_args:
                raise op.error("may write only to a shared output of the enclosing scf.forall")

    @classmethod
    def parse(cls, p: Parser) -> Self:
        body = p.region()
        return cls(ir.new_body() if body.is_empty else body, attrs=p.attr_dict())

    def print(self, p: Printer) -> None:
        p.write(" ")
        p.region(self.body)
        p.write(p.attr_dict(self))


class Forall(
    CustomSyntax, DestinationStyle, LoopLike, RecursiveEffects, AllocationScope, name="scf.forall"
):
    """A loop nest of independent trips, each of which writes its own part of shared tensors."""

    dynamic_lower, dynamic_upper = Operands(ir.INDEX), Operands(ir.INDEX)
    dynamic_step = Operands(ir.INDEX)
    static_lower = Prop(kinds.I64_ARRAY, key="staticLowerBound")
    static_upper = Prop(kinds.I64_ARRAY, key="staticUpperBound")
    static_step = Prop(kinds.I64_ARRAY, key="staticStep")
    inits = Operands(RANKED_TENSOR)
    outputs = Results()
    body = Body("one", InParallel.name)
    mapping = OptionalProp(kinds.array_of(kinds.ANY))

    @staticmethod
    def bound_fields(bounds: Bounds) -> dict[str, object]:
        """The six fields of the bounds, for the constructor, `update` or `rebuilt`."""
        fields: dict[str, object] = {}
        for name, column in zip(_BOUND_NAMES, _columns(bounds), strict=True):
            fields[f"static_{name}"], fields[f"dynamic_{name}"] = unmixed(column)
        return fields

    @classmethod
    def build(cls, bounds: Bounds, inits: Sequence[ir.Value] = ()) -> Self:
        """From (lower, upper, step) triples, with a block that has its arguments and no ops."""
        types = [init.type for init in inits]
        body = ir.new_body([ir.INDEX] * len(bounds) + types)
        return cls(attrs=None, inits=inits, outputs=types, body=body, **cls.bound_fields(bounds))

    def _bound_parts(self) -> list[tuple[Sequence[int], Sequence[ir.Value]]]:
        return [(getattr(self, f"static_{n}"), getattr(self, f"dynamic_{n}")) for n in _BOUND_NAMES]

    @property
    def bounds(self) -> Bounds:
        return list(zip(*(mixed(*parts) for parts in self._bound_parts()), strict=True))

    @property
    def induction_vars(self) -> Sequence[ir.Value]:
        return self.body.entry.arguments[: len(self.static_step)]

    @property
    def iter_args(self) -> Sequence[ir.Value]:
        """The shared outputs, as the body sees them."""
        return self.body.entry.arguments[len(self.static_step) :]

    @property
    def destination_span(self) -> range:
        return self.span("inits")

    @property
    def in_parallel(self) -> InParallel:
        terminator = self.body.entry.terminator
        assert isinstance(terminator, InParallel)
        return terminator

    def verify(self) -> None:
        rank, types = len(self.static_step), tuple(init.type for init in self.inits)
        for static, dynamic in self._bound_parts():
            self.require(
                len(static) == rank and static.count(ir.DYNAMIC) == len(dynamic),
                "needs a lower bound, an upper bound and a step for each dimension",
            )
        self.require(len(self.results) == len(types), "needs one result for each shared output")
        self.require(
            self.body.entry.argument_types == (ir.INDEX,) * rank + types,
            "needs an index argument for each dimension, and then one for each shared output",
        )
        self.require(
            not self.mapping or len(self.mapping) == rank, "needs one mapping for each dimension"
        )

    @classmethod
    def parse(cls, p: Parser) -> Self:
        names = p.delimited("(", p.argument_name)
        bounds: Bounds
        if p.accept("in"):
            bounds = [(0, upper, 1) for upper in p.mixed_indices("(")]
        else:
            bounds = _parse_ranges(p, len(names))
        arguments, inits = parse_carried(p, "shared_outs")
        body = p.region([*index_arguments(names), *arguments], InParallel.name)
        types, fields = [init.type for init in inits], cls.bound_fields(bounds)
        return cls(inits=inits, outputs=types, body=body, attrs=p.attr_dict(), **fields)

    def print(self, p: Printer) -> None:
        p.write(f" ({p.values(self.induction_vars)}) ")
        if all((constant_int(low), constant_int(step)) == (0, 1) for low, _, step in self.bounds):
            p.write(f"in {p.mixed_indices(_columns(self.bounds)[1], '()')}")
        else:
            p.write(_ranges_text(p, self.bounds))
        p.write(carried_text(p, "shared_outs", self))
        print_body(p, self, self.body)
        p.write(p.attr_dict(self, self.schema.inherent - {"mapping"}))
