"""Reading and replacing elements of a tensor by their indices."""

from collections.abc import Sequence
from itertools import pairwise

from lamina import ir
from lamina.dialects._shaped.extents import constant_position, ranked, require_indices
from lamina.dialects._shaped.slices import without
from lamina.dialects.tensor.creation import FromElements, Splat
from lamina.dialects.tensor.slices import LIKE_DEST, Updates, resized_splat
from lamina.spec import (
    INTEGER_OR_INDEX,
    RANKED_TENSOR,
    Derived,
    Flag,
    Folded,
    NoEffects,
    OpDef,
    Operand,
    Operands,
    Prop,
    Pure,
    Result,
    constant_of,
    kinds,
    same_index,
    scalar_constant_of,
)


class Extract(NoEffects, name="tensor.extract"):
    """One element of a tensor."""

    tensor = Operand(RANKED_TENSOR)
    indices = Operands(ir.INDEX)
    result = Result(Derived(ir.element_type, "tensor"), hint="extracted")
    syntax = "$tensor `[` $indices `]` attr-dict `:` type($tensor)"

    def verify(self) -> None:
        require_indices(self, self.tensor, self.indices)

    def is_speculatable(self) -> bool:
        # Once bufferized this is a load, which faults if it is out of bounds.
        return constant_position(self.tensor, self.indices) is not None

    def fold(self) -> Folded:
        producer, elements = self.tensor.op, constant_of(self.tensor)
        if isinstance(producer, Splat):
            return producer.input
        if isinstance(producer, Insert) and all(map(same_index, self.indices, producer.indices)):
            return producer.scalar
        if isinstance(elements, ir.DenseAttr) and elements.is_splat:
            return elements.splat_value
        position = constant_position(self.tensor, self.indices)
        if position is None:
            return None
        if isinstance(producer, FromElements):
            return producer.elements[position]
        if isinstance(elements, ir.DenseAttr):
            return elements.element(position)
        return None


class Insert(Updates, name="tensor.insert"):
    """A tensor with one element replaced."""

    scalar = Operand(Derived(ir.element_type, "dest"))
    dest = Operand(RANKED_TENSOR)
    indices = Operands(ir.INDEX)
    result = Result(LIKE_DEST, hint="inserted")
    syntax = "$scalar `into` $dest `[` $indices `]` attr-dict `:` type($dest)"

    def verify(self) -> None:
        require_indices(self, self.dest, self.indices)

    def is_speculatable(self) -> bool:
        return constant_position(self.dest, self.indices) is not None

    def fold(self) -> Folded:
        scalar, reader = constant_of(self.scalar), self.scalar.op
        if isinstance(reader, Extract) and reader.tensor is self.dest:
            return self.dest if all(map(same_index, self.indices, reader.indices)) else None
        return self.dest if scalar and scalar is scalar_constant_of(self.dest) else None


def _require_pieces(
    op: OpDef, whole: ir.Value, indices: ir.Value, dims: Sequence[int], pieces: ir.Value
) -> None:
    """Checks that `pieces` holds a slice of `whole` for each row of coordinates along `dims`."""
    type, rows = ranked(whole), ranked(indices).shape
    increasing = all(a < b for a, b in pairwise([-1, *dims, type.rank]))
    op.require(dims and increasing, f"needs some dimensions of {type}, in increasing order")
    op.require(rows[-1:] == (len(dims),), f"needs indices whose last size is {len(dims)}")
    piece = [1 if dim in dims else size for dim, size in enumerate(type.shape)]
    full = type.with_shape([*rows[:-1], *piece])
    reduced = type.with_shape([*rows[:-1], *without(piece, frozenset(dims))])
    op.require(pieces.type in (full, reduced), f"needs {full} or {reduced}, not {pieces.type}")


class Gather(Pure, name="tensor.gather"):
    """The slices of a tensor at a list of coordinates."""

    source = Operand(RANKED_TENSOR)
    indices = Operand(RANKED_TENSOR.of(INTEGER_OR_INDEX))
    gather_dims = Prop(kinds.I64_ARRAY)
    unique = Flag()
    result = Result(RANKED_TENSOR, hint="gather")
    syntax = (
        "$source `[` $indices `]` `gather_dims` `(` $gather_dims `)` (`unique` $unique^)? "
        "attr-dict `:` functional-type(operands, results)"
    )

    def verify(self) -> None:
        _require_pieces(self, self.source, self.indices, self.gather_dims, self.result)

    def fold(self) -> Folded:
        return resized_splat(self.source, self.result)


class Scatter(Updates, name="tensor.scatter"):
    """A tensor with the slices at a list of distinct coordinates replaced."""

    source = Operand(RANKED_TENSOR)
    dest = Operand(RANKED_TENSOR)
    indices = Operand(RANKED_TENSOR.of(INTEGER_OR_INDEX))
    scatter_dims = Prop(kinds.I64_ARRAY)
    unique = Flag()
    result = Result(RANKED_TENSOR, hint="scatter")
    syntax = (
        "$source `into` $dest `[` $indices `]` `scatter_dims` `(` $scatter_dims `)` "
        "(`unique` $unique^)? attr-dict `:` functional-type(operands, results)"
    )

    def verify(self) -> None:
        _require_pieces(self, self.dest, self.indices, self.scatter_dims, self.source)
        self.require(self.unique, "needs 'unique', the promise that no coordinates repeat")
