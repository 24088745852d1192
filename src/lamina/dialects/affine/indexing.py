"""Converting between an index into a flat array and indices into a row-major shape."""

from collections.abc import Mapping, Sequence
from typing import Self

from lamina import ir
from lamina.dialects.affine.base import PreservesDims
from lamina.dialects.ub import POISON, is_poison
from lamina.spec import (
    Flag,
    Folded,
    Index,
    Operand,
    Operands,
    Prop,
    Pure,
    Result,
    Results,
    constant_int,
    kinds,
    mixed,
    unmixed,
)


class OverBasis(PreservesDims, Pure):
    """Its basis has a size for each of `multi_index`, but may leave out the outermost one."""

    dynamic_basis: Operands
    static_basis: Prop[tuple[int, ...]]
    multi_index: Operands | Results

    @property
    def basis(self) -> list[Index]:
        return mixed(self.static_basis, self.dynamic_basis)

    @property
    def padded_basis(self) -> list[Index | None]:
        """A size for each index, with None for an outermost one that is left out."""
        return [*[None] * (len(self.multi_index) - len(self.static_basis)), *self.basis]

    @property
    def inner_basis(self) -> list[Index]:
        """The sizes that the result depends on, which are all but the outermost."""
        return self.basis[len(self.static_basis) - len(self.multi_index) + 1 :]

    def _known_inner_basis(self) -> list[int] | None:
        sizes = [size for size in map(constant_int, self.inner_basis) if size and size > 0]
        return sizes if len(sizes) == len(self.multi_index) - 1 else None

    def verify(self) -> None:
        self.require(
            self.multi_index and len(self.multi_index) - len(self.static_basis) in (0, 1),
            "needs one index for each size of its basis, or one more",
        )
        self.require(
            self.static_basis.count(ir.DYNAMIC) == len(self.dynamic_basis),
            "needs one operand for each dynamic size of its basis",
        )


def _basis_fields(basis: Sequence[Index | None]) -> tuple[list[ir.Value], tuple[int, ...]]:
    return unmixed([size for size in basis if size is not None])[::-1]


class DelinearizeIndex(OverBasis, name="affine.delinearize_index"):
    """The indices of the element at a row-major position."""

    linear_index = Operand(ir.INDEX)
    dynamic_basis, static_basis = Operands(ir.INDEX), Prop(kinds.I64_ARRAY)
    multi_index = Results(ir.INDEX)
    syntax = """$linear_index `into` mixed-parens($dynamic_basis, $static_basis)
        attr-dict `:` type($multi_index)"""

    @classmethod
    def build(cls, linear_index: ir.Value, basis: Sequence[Index | None]) -> Self:
        """With a result for each size. The first may be None, for no bound."""
        return cls(linear_index, *_basis_fields(basis), [ir.INDEX] * len(basis))

    def verify(self) -> None:
        positive = all(size > 0 or size == ir.DYNAMIC for size in self.static_basis)
        self.require(positive, "needs positive sizes in its basis")

    def fold(self) -> Folded:
        if len(self.results) == 1:
            return self.linear_index
        rest, sizes = constant_int(self.linear_index), self._known_inner_basis()
        if rest is None or sizes is None:
            return None
        digits = []
        for size in reversed(sizes):
            rest, digit = divmod(rest, size)
            digits.append(digit)
        return [ir.IntegerAttr(digit, ir.INDEX) for digit in (rest, *reversed(digits))]


class LinearizeIndex(OverBasis, name="affine.linearize_index"):
    """The row-major position of some indices. `disjoint` promises that each is within its size."""

    multi_index = Operands(ir.INDEX)
    dynamic_basis, static_basis = Operands(ir.INDEX), Prop(kinds.I64_ARRAY)
    disjoint = Flag()
    linear_index = Result(ir.INDEX)
    syntax = """(`disjoint` $disjoint^)? ` ` `[` $multi_index `]` `by`
        mixed-parens($dynamic_basis, $static_basis) attr-dict `:` type($linear_index)"""

    @classmethod
    def build(
        cls, indices: Sequence[ir.Value], basis: Sequence[Index | None], disjoint: bool = False
    ) -> Self:
        """The first size may be None, for no bound."""
        return cls(indices, *_basis_fields(basis), disjoint)

    def implied_attrs(self) -> Mapping[str, ir.Attribute]:
        return {} if self.disjoint else {"disjoint": ir.FALSE}

    def fold(self) -> Folded:
        if len(self.multi_index) == 1:
            return self.multi_index[0]
        if any(map(is_poison, self.multi_index)):
            return POISON
        total, sizes = 0, self._known_inner_basis()
        if sizes is None:
            return None
        for index, size in zip(map(constant_int, self.multi_index), [1, *sizes], strict=True):
            if index is None:
                return None
            total = total * size + index
        return ir.IntegerAttr(total, ir.INDEX)
