"""Lowers vector transfers on buffers to loads and stores of rows."""

from collections.abc import Callable, Iterator
from typing import Annotated, NamedTuple

from lamina import ir
from lamina.build.loops import Values, choose, loop_nest, when
from lamina.dialects import arith, memref, ub, vector
from lamina.dialects.vector.base import Position, dims_of, positions, shape_of
from lamina.lowering.llvm.types import require_compilable_vectors
from lamina.lowering.vector.printing import print_in_loops
from lamina.lowering.vector.scalable_scans import scan_in_loops
from lamina.rewrite import Inert, Outcome, Rewriter, RuleSet, convert, define_pass, replace
from lamina.spec import as_value, constant, folded
from lamina.transforms.vector.accesses import BLOCK_ACCESSES, as_transfer, has_adjacent_lanes
from lamina.transforms.vector.flattening import FLATTENING
from lamina.transforms.vector.masks import unwrap_masked_transfers

RULES = RuleSet()
RULES.add(*BLOCK_ACCESSES)(as_transfer)
#: Takes a lane, the indices of its element and the loop-carried values. Returns their next values.
_LaneVisitor = Callable[[ir.Builder, Values, Values, Values], Values]


class _Piece(NamedTuple):
    """A row or an element of a transfer, with the buffer indices where it starts."""

    position: Position
    indices: Values
    #: An i1 for an element and a mask for a row, or None where all of it is moved.
    condition: ir.Value | None


def _both(b: ir.Builder, left: ir.Value | None, right: ir.Value) -> ir.Value:
    return right if left is None else b(arith.AndI(left, right))


class _Layout:
    """How a transfer's vector maps onto its buffer, and so which pieces it moves.

    Broadcast dimensions are dropped, and the others are put in the buffer's order. A scalable
    dimension comes last: it cannot be unrolled, so the pieces are always rows along it.
    """

    def __init__(self, op: vector.Transfer, b: ir.Builder) -> None:
        self.op, self.b = op, b
        type, along, base = op.vector_type, op.permutation_map.positions, memref.type_of(op.base)
        if ir.element_type(base.element_type) is not type.element_type:
            raise ir.Refusal(f"{type} cannot be moved to or from {base}")
        spanned = sorted(dim for dim in along if dim is not None)
        order = vector.lanes_last(type.select_dims(map(along.index, spanned)))
        self.base_dims = [spanned[at] for at in order]
        self.mask = op.mask and vector.transposed(b, op.mask, order)
        self.vector_dims = [along.index(dim) for dim in self.base_dims]
        self.shape = tuple(type.shape[dim] for dim in self.vector_dims)
        #: The dimensions that belong to the buffer's elements come last in any order.
        self.inner_dims = list(range(len(along), type.rank))
        self.type = type.select_dims(self.vector_dims + self.inner_dims)
        self.row_type = type.select_dims(self.vector_dims[-1:])
        if self.row_type.is_scalable and self.inner_dims:
            raise ir.Refusal(f"{type} cannot be moved to or from {base}")
        self.is_contiguous = (
            self.base_dims[-1:] == [base.rank - 1]
            and not shape_of(base.element_type)
            and base.strided is not None
            and base.strided.strides[-1] == 1
            # In a register, numbers of odd widths are packed more tightly than in memory.
            and ir.bit_width(type.element_type) in (8, 16, 32, 64, 128)
        )
        self.moves_rows = self.is_contiguous or self.row_type.is_scalable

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
                condition = b(vector.Broadcast(condition, self._mask_type))
            if lanes:
                condition = _both(b, condition, lanes)
            if self.mask:
                part = vector.Extract.build(self.mask, position if self.shape else [0])
                condition = _both(b, condition, folded(b, part))
            yield _Piece(position, indices, condition)

    def _end(self, at: int) -> ir.Value | None:
        """Return the buffer's size along a dimension, or None if the transfer stays in bounds."""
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
        room = end and folded(b, arith.SubI(end, self.op.indices[self.base_dims[-1]]))
        return room and b(vector.CreateMask([room], self._mask_type))

    @property
    def _mask_type(self) -> ir.Type:
        return ir.with_element_type(self.row_type, ir.I1)

    def each_lane(self, piece: _Piece, visit: _LaneVisitor, carried: Values = ()) -> Values:
        """Loops over the active lanes of a scalable row whose elements are not adjacent."""

        def trip(b: ir.Builder, lane: Values, carried: Values) -> Values:
            indices, dim = list(piece.indices), self.base_dims[-1]
            indices[dim] = b(arith.AddI(indices[dim], lane[0]))
            if piece.condition is None:
                return visit(b, lane, indices, carried)
            is_active = b(vector.Extract.build(piece.condition, lane))
            return choose(
                b, is_active, lambda b: visit(b, lane, indices, carried), lambda _: carried
            )

        count = vector.extent(self.b, *dims_of(self.row_type))
        return loop_nest(self.b, [(0, count, 1)], trip, carried)


@RULES.add(vector.TransferRead)
def _read(op: vector.TransferRead, rw: Rewriter) -> Outcome:
    layout, type = _Layout(op, rw), op.vector_type
    row = layout.row_type

    def load_lane(b: ir.Builder, lane: Values, indices: Values, so_far: Values) -> Values:
        return [b(vector.Insert.build(b(memref.Load(op.base, indices)), so_far[0], lane))]

    def load(piece: _Piece) -> ir.Value:
        _, indices, condition = piece

        def element(b: ir.Builder) -> Values:
            return [b(memref.Load(op.base, indices))]

        if not layout.moves_rows:
            return (
                choose(rw, condition, element, lambda _: [op.padding]) if condition else element(rw)
            )[0]
        if condition is None and layout.is_contiguous:
            return rw(vector.Load(op.base, indices, row))
        padding = rw(vector.Broadcast(op.padding, row))
        if not layout.is_contiguous:
            return layout.each_lane(piece, load_lane, [padding])[0]
        return rw(vector.MaskedLoad(op.base, indices, condition, padding))

    value = None
    for piece in layout.pieces():
        part = load(piece)
        if at := piece.position:
            part = rw(vector.Insert.build(part, value or rw(ub.Poison(layout.type)), at))
        value = part
    stacked = layout.vector_dims + layout.inner_dims
    stacked[:0] = (dim for dim in range(type.rank) if dim not in stacked)
    value = folded(rw, vector.Broadcast(value, type.select_dims(stacked)))
    return vector.untransposed(rw, value, stacked)


@RULES.add(vector.TransferWrite)
def _write(op: vector.TransferWrite, rw: Rewriter) -> Outcome:
    layout = _Layout(op, rw)
    value = vector.transposed(rw, op.value, layout.vector_dims + layout.inner_dims)

    def store(part: ir.Value, piece: _Piece) -> None:
        _, indices, condition = piece

        def store_lane(b: ir.Builder, lane: Values, indices: Values, _: Values) -> Values:
            return b.insert(
                memref.Store(b(vector.Extract.build(part, lane)), op.base, indices)
            ).results

        if layout.is_contiguous and condition:
            rw.insert(vector.MaskedStore(op.base, indices, condition, part))
        elif layout.is_contiguous:
            rw.insert(vector.Store(part, op.base, indices))
        elif layout.moves_rows:
            layout.each_lane(piece, store_lane)
        elif condition:
            when(rw, condition, lambda b: b.insert(memref.Store(part, op.base, indices)))
        else:
            rw.insert(memref.Store(part, op.base, indices))

    for piece in layout.pieces():
        store(folded(rw, vector.Extract.build(value, piece.position)), piece)
    return []


def _bypass_padded_casts(root: ir.Op) -> None:
    """Bypass each vector.type_cast to padded rows, by accessing its source buffer directly.

    LLVM pads a row in memory to a power of two, so a buffer of scalars cannot be viewed as such
    rows.
    """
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
    if isinstance(op, BLOCK_ACCESSES):
        is_of_lanes = op.base_type.element_type is op.vector_type.element_type
        return is_of_lanes and not has_adjacent_lanes(op)
    return isinstance(op, vector.Transfer) and ir.is_memref(op.base.type)


@define_pass("convert-vector-to-scf")
def convert_transfers(
    root: ir.Op,
    *,
    full_unroll: Annotated[bool, Inert("each row always gets its own load or store")] = False,
    lower_scalable: Annotated[bool, Inert("scalable dimensions get loops where needed")] = False,
    target_rank: Annotated[int, Inert("transfers of every rank are lowered")] = 1,
) -> None:
    """Rewrite vector transfers on buffers as loads and stores, masked or guarded at the edges."""
    require_compilable_vectors(root)
    unwrap_masked_transfers(root)
    print_in_loops(root)
    scan_in_loops(root)
    _bypass_padded_casts(root)
    convert(root, RuleSet(FLATTENING, RULES), is_illegal=_moves_a_buffer)
