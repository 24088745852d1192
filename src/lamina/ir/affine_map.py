"""Affine maps and integer sets."""

from collections.abc import Iterable, Sequence
from functools import cached_property

from lamina.ir.affine_expr import (
    AffineConstant,
    AffineDim,
    AffineExpr,
    affine_dims,
    affine_symbols,
    as_expr,
)
from lamina.ir.affine_linear import simplify
from lamina.ir.base import Attribute, Show


def _inputs_text(dim_count: int, symbol_count: int) -> str:
    symbols = f"[{', '.join(map(str, affine_symbols(symbol_count)))}]" if symbol_count else ""
    return f"({', '.join(map(str, affine_dims(dim_count)))}){symbols}"


class AffineMap(Attribute):
    dim_count: int
    symbol_count: int
    results: tuple[AffineExpr, ...]

    @staticmethod
    def of(
        dim_count: int, results: Iterable[AffineExpr | int], symbol_count: int = 0
    ) -> "AffineMap":
        return AffineMap(dim_count, symbol_count, tuple(map(as_expr, results)))

    @staticmethod
    def identity(rank: int) -> "AffineMap":
        return AffineMap(rank, 0, affine_dims(rank))

    @staticmethod
    def minor_identity(dim_count: int, rank: int) -> "AffineMap":
        """Keeps the last `rank` dimensions."""
        return AffineMap(dim_count, 0, affine_dims(rank, dim_count - rank))

    @staticmethod
    def selecting(dim_count: int, positions: Iterable[int]) -> "AffineMap":
        """The map whose results are the dimensions at `positions`."""
        return AffineMap(dim_count, 0, tuple(map(AffineDim, positions)))

    @property
    def input_count(self) -> int:
        return self.dim_count + self.symbol_count

    @cached_property
    def dims(self) -> frozenset[int]:
        """The dimensions that some result mentions."""
        return frozenset().union(*(result.dims for result in self.results))

    @cached_property
    def positions(self) -> tuple[int | None, ...]:
        """For each result, the dimension that it is, or None for any other expression."""
        return tuple(r.position if isinstance(r, AffineDim) else None for r in self.results)

    @property
    def is_identity(self) -> bool:
        return self.results == affine_dims(self.dim_count)

    @property
    def is_minor_identity(self) -> bool:
        rank = len(self.results)
        return rank <= self.dim_count and self is AffineMap.minor_identity(self.dim_count, rank)

    @property
    def is_permutation(self) -> bool:
        return len(self.results) == self.dim_count and self.is_projected_permutation()

    def is_projected_permutation(self, allow_zeros: bool = False) -> bool:
        """Whether the results are distinct dimensions (or, if allowed, the constant 0)."""
        results = [r for r in self.results if not (allow_zeros and r is AffineConstant(0))]
        dims = {r for r in results if isinstance(r, AffineDim)}
        return not self.symbol_count and len(dims) == len(results)

    def inverse(self) -> "AffineMap | None":
        """Recovers each dimension from the first result that is it, if every one has one."""
        if not set(range(self.dim_count)) <= set(self.positions):
            return None
        return AffineMap.selecting(
            len(self.results), map(self.positions.index, range(self.dim_count))
        )

    def compose(self, inner: "AffineMap") -> "AffineMap":
        """This map applied to the results of `inner`, whose symbols come after this map's."""
        shifted = affine_symbols(inner.symbol_count, self.symbol_count)
        dims = [result.substitute((), shifted) for result in inner.results]
        return self.substitute(dims, (), inner.dim_count, self.symbol_count + inner.symbol_count)

    def substitute(
        self,
        dims: Sequence[AffineExpr | int],
        symbols: Sequence[AffineExpr | int],
        dim_count: int,
        symbol_count: int = 0,
    ) -> "AffineMap":
        return AffineMap.of(
            dim_count, (r.substitute(dims, symbols) for r in self.results), symbol_count
        )

    def with_results(self, results: Iterable[AffineExpr | int]) -> "AffineMap":
        return AffineMap.of(self.dim_count, results, self.symbol_count)

    def simplified(self) -> "AffineMap":
        return self.with_results(map(simplify, self.results))

    def evaluate(self, inputs: Sequence[int]) -> tuple[int, ...]:
        """The results at a point, given as dimensions and then symbols."""
        symbols = inputs[self.dim_count :]
        return tuple(result.evaluate(inputs, symbols) for result in self.results)

    def bare_text(self) -> str:
        results = ", ".join(map(str, self.results))
        return f"{_inputs_text(self.dim_count, self.symbol_count)} -> ({results})"

    def text(self, show: Show) -> str:
        return f"affine_map<{self.bare_text()}>"

    def alias(self) -> str:
        return "map"


class IntegerSet(Attribute):
    """The points at which each constraint is 0 (where `equalities` says so) or at least 0."""

    dim_count: int
    symbol_count: int
    constraints: tuple[AffineExpr, ...]
    equalities: tuple[bool, ...]

    @property
    def as_map(self) -> AffineMap:
        """The map whose results are the constraints' left-hand sides."""
        return AffineMap(self.dim_count, self.symbol_count, self.constraints)

    def contains(self, inputs: Sequence[int]) -> bool:
        pairs = zip(self.as_map.evaluate(inputs), self.equalities, strict=True)
        return all(value == 0 if equality else value >= 0 for value, equality in pairs)

    def text(self, show: Show) -> str:
        pairs = zip(self.constraints, self.equalities, strict=True)
        body = ", ".join(f"{expr} {'==' if equality else '>='} 0" for expr, equality in pairs)
        return f"affine_set<{_inputs_text(self.dim_count, self.symbol_count)} : ({body})>"

    def alias(self) -> str:
        return "set"
