"""Control flow, calls, tuples and tokens, and the ops that need more than one device."""

from collections.abc import Iterable
from types import new_class
from typing import ClassVar, Self

from lamina import ir
from lamina.dialects.stablehlo.base import Operation, Worded
from lamina.spec import Bodies, Body, Operands, Prop, Pure, RecursiveEffects, Terminator, kinds
from lamina.text import Argument, CustomSyntax, Parser, Printer, Ref

RETURN = "stablehlo.return"


class Return(Terminator, Pure, name=RETURN):
    values = Operands()
    syntax = "$values attr-dict (`:` type($values)^)?"


class _Variadic(Operation):
    arity: ClassVar[tuple[int | None, int | None]] = None, None
    takes_only_tensors = False

    def require_gives(self, region: ir.Region) -> None:
        given = region.entry.terminator.operands
        self.require(len(given) == len(self.results), "needs regions that give each result")


class While(_Variadic, CustomSyntax, name="stablehlo.while"):
    condition, body = Body("one", RETURN), Body("one", RETURN)

    @classmethod
    def parse(cls, p: Parser) -> Self:
        names, refs = p.assignments()
        types = p.types() if p.accept(":") else []
        operands, attrs = p.resolve_all(refs, types), p.attr_dict("attributes")
        regions = []
        for word in "cond", "do":
            p.expect(word)
            regions.append(p.region(list(map(Argument, names, types))))
        return cls.create(operands, types, attrs, regions)

    def print(self, p: Printer) -> None:
        # Both regions must use the same names for their arguments, which Lamina's printer does not.
        p.write(p.assignments(self.body.entry.arguments, self.operands))
        p.write(f" : {p.types(self.operands)}" * bool(self.operands))
        p.write(p.attr_dict(self, keyword="attributes"))
        for word, region in ("cond", self.condition), ("do", self.body):
            p.write(f" {word} ")
            p.region(region, arguments=False)

    def verify(self) -> None:
        for region in self.regions:
            self.require(
                region.entry.argument_types == self.operand_types,
                "needs regions that take its operands",
            )
        self.require(self.result_types == self.operand_types, "needs results like its operands")
        self.require_gives(self.body)
        test = self.condition.entry.terminator.operand_types
        self.require(test == (ir.TensorType((), ir.I1),), "needs a condition of type tensor<i1>")


class _Choice(_Variadic, RecursiveEffects):
    arity = 1, None
    branches = Bodies("one", RETURN)

    def verify(self) -> None:
        self.require(self.branches and self.shapes == [()], "needs a scalar, and a branch")
        for region in self.branches:
            self.require(not region.entry.arguments, "needs branches without arguments")
            self.require_gives(region)


class If(_Choice, name="stablehlo.if"):
    def verify(self) -> None:
        self.require(len(self.branches) == 2, "needs two branches")


class Case(_Choice, name="stablehlo.case"):
    """An index that is out of range takes the last branch."""


class Composite(_Variadic, Worded, name="stablehlo.composite"):
    """A named op, which means what the function `decomposition` does."""

    composite_name = Prop(kinds.STRING, key="name")
    decomposition = Prop(kinds.FLAT_SYMBOL_REF)

    @classmethod
    def parse_head(cls, p: Parser) -> tuple[list[Ref], dict[str, ir.Attribute]]:
        attrs: dict[str, ir.Attribute] = {"name": ir.StringAttr(p.string())}
        return p.operands(), attrs

    def head(self, p: Printer) -> tuple[str, Iterable[str]]:
        return f" {self.attrs['name']} {p.values(self.operands)}", ["name"]


class CustomCall(_Variadic, Worded, name="stablehlo.custom_call"):
    call_target_name = Prop(kinds.STRING)

    @classmethod
    def parse_head(cls, p: Parser) -> tuple[list[Ref], dict[str, ir.Attribute]]:
        attrs: dict[str, ir.Attribute] = {"call_target_name": ir.StringAttr(p.symbol_name())}
        return p.operands("("), attrs

    def head(self, p: Printer) -> tuple[str, Iterable[str]]:
        symbol = kinds.FLAT_SYMBOL_REF.encode(self.call_target_name)
        return f" {symbol}({p.values(self.operands)})", ["call_target_name"]


class OptimizationBarrier(_Variadic, Worded, name="stablehlo.optimization_barrier"):
    def types_text(self, p: Printer) -> str:
        return p.types(self.operands) or "() -> ()"

    def verify(self) -> None:
        self.require(self.result_types == self.operand_types, "needs results like its operands")


class Tuple(_Variadic, Worded, Pure, name="stablehlo.tuple"):
    arity = None, 1

    @classmethod
    def spread(cls, types: list[ir.Type], count: int) -> tuple[list[ir.Type], list[ir.Type]]:
        return [*getattr(types[0], "types", ())], types

    def types_text(self, p: Printer) -> str:
        return p.types(self.results)

    def verify(self) -> None:
        self.require(
            self.results[0].type is ir.TupleType(self.operand_types),
            "needs a tuple of its operands",
        )


class GetTupleElement(_Variadic, Worded, Pure, name="stablehlo.get_tuple_element"):
    arity = 1, 1
    index = Prop(kinds.I32)

    @classmethod
    def parse_head(cls, p: Parser) -> tuple[list[Ref], dict[str, ir.Attribute]]:
        ref = p.operand()
        p.expect("[")
        index = p.integer()
        p.expect("]")
        return [ref], {"index": kinds.I32.encode(index)}

    def head(self, p: Printer) -> tuple[str, Iterable[str]]:
        return f" {p.values(self.operands)}[{self.index}]", ["index"]

    def verify(self) -> None:
        types = getattr(self.operands[0].type, "types", ())
        self.require(
            self.index >= 0 and types[self.index :][:1] == self.result_types, "has no such element"
        )


class AfterAll(_Variadic, Worded, Pure, name="stablehlo.after_all"):
    arity = None, 1


class CreateToken(_Variadic, Worded, Pure, name="stablehlo.create_token"):
    arity = 0, 1


class ReplicaId(Worded, Pure, name="stablehlo.replica_id"):
    arity = 0, 1


class PartitionId(Worded, Pure, name="stablehlo.partition_id"):
    arity = 0, 1


class Communication(_Variadic):
    """A collective, or a transfer to or from the host. These are read, and never run."""

    computations = Bodies("one", RETURN)


for _name in (
    *("all_gather", "all_reduce", "all_to_all", "collective_broadcast", "collective_permute"),
    *("reduce_scatter", "infeed", "outfeed", "send", "recv"),
):
    new_class(_name, (Communication,), {"name": f"stablehlo.{_name}"})
