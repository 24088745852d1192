"""The ops that compute an index from a map."""

from collections.abc import Callable, Iterable, Sequence
from typing import ClassVar, Self

from lamina import ir
from lamina.dialects.affine.base import (
    Application,
    PreservesDims,
    UsesMaps,
    is_only_a_dim,
    parse_operands,
)
from lamina.dialects.ub import POISON
from lamina.spec import Folded, Operands, Prop, Pure, Result, constant_int, kinds
from lamina.text import Parser, Printer


def divides_badly(expr: ir.AffineExpr) -> bool:
    """Whether it divides by zero, or has a modulus that is not positive."""
    return any(
        isinstance(part, ir.AffineBinary)
        and isinstance(part.rhs, ir.AffineConstant)
        and part.operator not in ("+", "*")
        and (part.rhs.value <= 0 if part.operator == "mod" else part.rhs.value == 0)
        for part in expr.walk()
    )


class MapValue(UsesMaps, Pure):
    """Gives one of the results of `map`."""

    map = Prop(kinds.AFFINE_MAP)
    inputs = Operands(ir.INDEX)
    result = Result(ir.INDEX)
    choose: ClassVar[Callable[[Iterable[int]], int]] = min

    @property
    def application(self) -> Application:
        return Application(self.map, self.operands)

    @property
    def applications(self) -> Sequence[Application]:
        return (self.application,)

    def set_applications(self, applications: Sequence[Application]) -> None:
        self.update(map=applications[0].map, inputs=applications[0].operands)

    def verify(self) -> None:
        self.require(self.map.results, "needs a map with at least one result")

    def fold(self) -> Folded:
        map = self.map
        variables = ir.affine_dims(len(self.operands))
        pairs = zip(variables, (constant_int(value) for value in self.operands), strict=True)
        known = [variable if number is None else number for variable, number in pairs]
        results = {result.substitute(known, known[map.dim_count :]) for result in map.results}
        numbers = [result.value for result in results if isinstance(result, ir.AffineConstant)]
        if len(numbers) == len(results):
            return ir.IntegerAttr(type(self).choose(numbers), ir.INDEX)
        if any(not result.dims and divides_badly(result) for result in results):
            return POISON
        only = results.pop()
        return (
            self.operands[only.position] if isinstance(only, ir.AffineDim) and not results else None
        )

    @classmethod
    def parse(cls, p: Parser) -> Self:
        map = p.attribute_of(ir.AffineMap)
        return cls(map, parse_operands(p, map), attrs=p.attr_dict())

    def print(self, p: Printer) -> None:
        p.write(f" {p.show(self.map)}{self.application.operands_text(p)}")
        p.write(p.attr_dict(self, ("map",)))


class Apply(MapValue, PreservesDims, name="affine.apply"):
    """The one result of a map."""

    def verify(self) -> None:
        self.require(len(self.map.results) == 1, "needs a map with exactly one result")
        self.require(
            not any(map(is_only_a_dim, self.application.symbols)),
            "uses as a symbol a value that varies with an affine loop",
        )


class Min(MapValue, name="affine.min"):
    """The least result of a map."""


class Max(MapValue, name="affine.max"):
    """The greatest result of a map."""

    choose: ClassVar[Callable[[Iterable[int]], int]] = max
