"""Transfers on buffers, as loads and stores of rows."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from lamina import ir
from lamina.dialects import arith, memref, ub, vector
from lamina.dialects.vector.base import Position, positions, shape_of
from lamina.lowering.vector_printing import print_in_loops
from lamina.rewrite import Outcome, Rewriter, RuleSet, convert, define_pass, replace
from lamina.spec import as_value, constant, folded
from lamina.transforms.loops.building import Values, choose, when
from lamina.transforms.vector.masks import unwrap_masked_transfers

_RULES = RuleSet()


class _Piece(NamedTuple):
    """A row or an element that lies in one stretch of memory."""

    position: Position
    indices: Values
    #: An i1 for an element and a mask for a row, or None where all of it is moved.
    condition: ir.Value | None


def _both(b: ir.Builder, left: ir.Value | None, right: ir.Value) -> ir.Value:
    return right if left is None else b(arith.AndI(left, right))


class _Layout:
    """A transfer's vector with no broadcasts, and its dimensions in the order of the buffer's."""

    def __init__(self, op: vector.Transfer, b: ir.Builder) -> None:
        self.op, self.b = op, b
        type, along, base = op.vector_type, op.permutation_map.positions, memref.type_of(op.base)
        if type.is_scalable or ir.element_type(base.element_type) is not type.element_type:
            raise ir.Refusal(f"{type} cannot be moved to or from {base}")
        self.base_dims = sorted(dim for dim in along if dim is not None)
        self.vector_dims = [along.index(dim) for dim in self.base_dims]
        self.shape = tuple(type.shape[dim] for dim in self.vector_dims)
        #: The dimensions that belong to the buffer's elements come last in any order.
        self.inner_dims = list(range(len(along), type.rank))
        self.type = type.select_dims(self.vector_dims + self.inner_dims)
        self.moves_rows = (
            self.base_dims[-1:] == [base.rank - 1]
            and not shape_of(base.element_type)
            and base.strided is not None
            and base.strided.strides[-1] == 1
            # In a register, numbers of odd widths are packed more tightly than in memory.
            and ir.bit_width(type.element_type) in (8, 16, 32, 64, 128)
        )

    def pieces(self) -> Iterator[_Piece]:
        op, b = self.op, self.b
        outer = len(self.shape) - self.moves_rows
        steps = [list(self._steps(at)) for at in range(outer)]
        lanes = self._lanes_in_bounds() if self.moves_rows else None
        for position in positions(self.shape[:outer]):
            indices, condition = list(op.indices), None
            for dim, choices, at in zip(self.base_dims, steps, position, strict=False):
                indices[dim], fits = choices[at]
                condition = _both(b, condition, fits) if fits else condition
            if condition and self.moves_rows:
                condition = b(vector.Broadcast(condition, ir.VectorType(self.shape[-1:], ir.I1)))
            if lanes:
                condition = _both(b, condition, lanes)
            if op.mask:
                part = vector.Extract.build(op.mask, position if self.shape else [0])
                condition = _both(b, condition, folded(b, part))
            yield _Piece(position, indices, condition)

    def _end(self, at: int) -> ir.Value | None:
        """The buffer's size along a dimension, if the transfer may pass it."""
        op, dim = self.op, self.base_dims[at]
        if op.in_bounds[self.vector_dims[at]] or op.fits(dim):
            return None
        return as_value(self.b, memref.size(self.b, op.base, dim))

    def _steps(self, at: int) -> Iterator[tuple[ir.Value, ir.Value | None]]:
        b, start, end = self.b, self.op.indices[self.base_dims[at]], self._end(at)
        for step in range(self.shape[at]):
            index = folded(b, arith.AddI(start, constant(b, step))) if step else start
            yield index, end and folded(b, arith.CmpI("slt", index, end))

    def _lanes_in_bounds(self) -> ir.Value | None:
        b, end = self.b, self._end(-1)
        room = end and folded(b, arith.SubI(end, self.op.indices[-1]))
        return room and b(vector.CreateMask([room], ir.VectorType(self.shape[-1:], ir.I1)))


def _transposed(b: ir.Builder, value: ir.Value, order: Sequence[int]) -> ir.Value:
    return value if list(order) == sorted(order) else b(vector.Transpose(value, order))


@_RULES.add(vector.TransferRead)
def _read(op: vector.TransferRead, rw: Rewriter) -> Outcome:
    layout, type = _Layout(op, rw), op.vector_type
    row = ir.VectorType(layout.shape[-1:], type.element_type)

    def load(indices: Values, condition: ir.Value | None) -> ir.Value:
        def element(b: ir.Builder) -> Values:
            return [b(memref.Load(op.base, indices))]

        if not layout.moves_rows:
            return (
                choose(rw, condition, element, lambda _: [op.padding]) if condition else element(rw)
            )[0]
        if condition is None:
            return rw(vector.Load(op.base, indices, row))
        padding = rw(vector.Broadcast(op.padding, row))
        return rw(vector.MaskedLoad(op.base, indices, condition, padding))

    value = None
    for position, indices, condition in layout.pieces():
        piece = load(indices, condition)
        if position:
            piece = rw(vector.Insert.build(piece, value or rw(ub.Poison(layout.type)), position))
        value = piece
    stacked = layout.vector_dims + layout.inner_dims
    stacked[:0] = (dim for dim in range(type.rank) if dim not in stacked)
    value = folded(rw, vector.Broadcast(value, type.select_dims(stacked)))
    return _transposed(rw, value, [stacked.index(dim) for dim in range(type.rank)])


@_RULES.add(vector.TransferWrite)
def _write(op: vector.TransferWrite, rw: Rewriter) -> Outcome:
    layout = _Layout(op, rw)
    value = _transposed(rw, op.value, layout.vector_dims + layout.inner_dims)

    def store(piece: ir.Value, indices: Values, condition: ir.Value | None) -> None:
        if layout.moves_rows and condition:
            rw.insert(vector.MaskedStore(op.base, indices, condition, piece))
        elif layout.moves_rows:
            rw.insert(vector.Store(piece, op.base, indices))
        elif condition:
            when(rw, condition, lambda b: b.insert(memref.Store(piece, op.base, indices)))
        else:
            rw.insert(memref.Store(piece, op.base, indices))

    for position, indices, condition in layout.pieces():
        store(folded(rw, vector.Extract.build(value, position)), indices, condition)
    return []


def _bypass_padded_casts(root: ir.Op) -> None:
    """LLVM pads a row to a power of two, so scalars cannot be viewed as such rows."""
    for op in root.collect(vector.TypeCast):
        scalars, type = memref.type_of(op.source), ir.element_type(op.result.type)
        if shape_of(scalars.element_type) or not isinstance(type, ir.VectorType) or not type.rank:
            continue
        if type.shape[-1].bit_count() == 1 and ir.bit_width(type.element_type) % 8 == 0:
            continue
        for user in [use.op for use in op.result.uses]:
            if isinstance(user, memref.Load | memref.Store) and user.memref is op.result:
                b = ir.Builder.before(user)
                at = [*user.indices, *[constant(b, 0)] * type.rank]
                if isinstance(user, memref.Load):
                    replace(user, vector.Load(op.source, at, type))
                else:
                    replace(user, vector.Store(user.value, op.source, at))
        if not op.is_used:
            ir.edit.erase(op)


def _moves_a_buffer(op: ir.Op) -> bool:
    return isinstance(op, vector.Transfer) and ir.is_memref(op.base.type)


@define_pass("convert-vector-to-scf")
def convert_transfers(root: ir.Op, *, full_unroll: bool = False) -> None:
    """Rewrite vector transfers on buffers as loads and stores, masked or guarded at the edges.

    `full-unroll` asks for a load or store for each row, with no loop, which is what Lamina makes.
    """
    unwrap_masked_transfers(root)
    print_in_loops(root)
    _bypass_padded_casts(root)
    convert(root, _RULES, is_illegal=_moves_a_buffer)
