"""Copies that change a layout: transposes in square blocks, and packing an operand into panels."""

import math
from collections.abc import Callable, Mapping, Sequence
from functools import reduce
from operator import and_
from typing import NamedTuple

from lamina import ir
from lamina.build.loops import Values, choose
from lamina.build.terms import Term
from lamina.dialects import affine, memref, vector
from lamina.dialects.vector.base import Dim, vector_of
from lamina.kernels.cpu.iteration import Access, Chunk, Chunks, Point, in_steps
from lamina.spec import Index, as_value, constant

d0, d1, d2 = ir.affine_dims(3)


def each_point(
    b: ir.Builder,
    loops: Sequence[tuple[int, Index, Chunk]],
    at: Point,
    visit: Callable[[ir.Builder, Point], object],
) -> None:
    """Emit a loop nest, given as (loop, step, chunk) from the outermost, that calls `visit`.

    No remainder is peeled, so the last step of a loop may extend past its end.
    """
    if not loops:
        visit(b, at)
        return
    (loop, step, chunk), inner = loops[0], loops[1:]

    def body(b: ir.Builder, start: Index, *_: object) -> Values:
        each_point(b, inner, {**at, loop: start}, visit)
        return ()

    in_steps(b, 0, chunk, step, body)


def _transfer(
    buffer: ir.Value, dims: Sequence[int], shape: Sequence[Dim]
) -> tuple[ir.AffineMap, list[bool]]:
    sizes = memref.type_of(buffer).shape
    fits = [
        sizes[dim] >= 0 and sizes[dim] % count.size == 0 and not count.is_scalable
        for dim, count in zip(dims, shape, strict=True)
    ]
    return ir.AffineMap.selecting(len(sizes), dims), fits


def _read(
    b: ir.Builder, buffer: ir.Value, at: Sequence[Index], dims: Sequence[int], shape: Sequence[Dim]
) -> ir.Value:
    """Read a tile whose start is a multiple of its shape. Out-of-bounds elements read as zero."""
    element, indices = ir.element_type(buffer.type), [as_value(b, index) for index in at]
    type, zero = vector_of(shape, element), constant(b, 0, element)
    return b(
        vector.TransferRead.build(buffer, indices, type, zero, *_transfer(buffer, dims, shape))
    )


def _dim_of(access: Access, loop: int) -> int:
    return access.steps[loop].index(1)


def transpose_block(
    b: ir.Builder,
    source: Access,
    target: Access,
    at: Point,
    extents: Mapping[int, Index],
    side: int,
) -> None:
    """Copy one square tile that spans the two loops in `extents`, transposing it.

    Each of those loops indexes one dimension of both buffers. Masks are slow, so a partial last
    tile is shifted back to overlap the one before it, if there is one.
    """
    long = {n: size for n, size in extents.items() if not isinstance(size, int) or size >= side}

    def move(b: ir.Builder, whole: Mapping[int, Index]) -> Values:
        point, fits = dict(at), [loop in whole for loop in extents]
        for loop, size in whole.items():
            if not isinstance(size, int) or size % side:
                point[loop] = affine.minimum(b, [d0, d1 - side], at[loop], size)

        def place(access: Access) -> tuple[list[ir.Value], ir.AffineMap]:
            indices = [as_value(b, index) for index in access.locate(b, point)]
            dims = [_dim_of(access, loop) for loop in extents]
            return indices, ir.AffineMap.selecting(len(indices), dims)

        element, (indices, map) = ir.element_type(source.buffer.type), place(source)
        type, zero = ir.VectorType((side, side), element), constant(b, 0, element)
        block = b(vector.TransferRead.build(source.buffer, indices, type, zero, map, fits))
        b.insert(vector.TransferWrite.build(block, target.buffer, *place(target), fits))
        return ()

    dynamic = [Term(b, size) >= side for size in long.values() if isinstance(size, ir.Value)]
    if dynamic:
        choose(b, reduce(and_, dynamic).value, lambda b: move(b, long), lambda b: move(b, {}))
    else:
        move(b, long)


class Panels(NamedTuple):
    """A block of an operand as `[panel][depth][width]`, which a register tile reads in order.

    The width runs along `column_loop`, and is padded with zeros. The depth is the operand's
    reduction loops in their own order, of which only the first may be cut into blocks.
    """

    buffer: ir.Value
    #: The leading indices of the buffer, which select the panels of one thread or one batch.
    prefix: Sequence[Index]
    column_loop: int
    #: The number of columns in a panel. It is an SSA value if the vectors are scalable.
    width: Index
    #: Each reduction loop with its size. For the first loop, this is the maximum size of a block.
    depths: Sequence[tuple[int, int]]

    @staticmethod
    def shape(
        count: Index, depths: Sequence[tuple[int, int]], width: Index, lanes: int
    ) -> list[Index]:
        """Return the shape, with spare depth so that the last transposed tile needs no mask."""
        return [count, math.prod(size for _, size in depths) + lanes, width]

    def _depth_steps(self) -> dict[int, int]:
        sizes = [size for _, size in self.depths]
        return {loop: math.prod(sizes[n + 1 :]) for n, (loop, _) in enumerate(self.depths)}

    def access(self, chunks: Chunks) -> Access:
        """Return the `Access` that reads the packed block which `chunks` select."""
        firsts = {loop: chunk.lower for loop, chunk in chunks.items() if chunk}
        steps, still = self._depth_steps(), (0,) * (len(self.prefix) + 1)

        def locate(b: ir.Builder, at: Point) -> list[Index]:
            column = affine.apply(b, d0 - d1, at[self.column_loop], firsts.get(self.column_loop, 0))
            depth: Index = 0
            for loop, step in steps.items():
                depth = affine.apply(
                    b, d0 + (d1 - d2) * step, depth, at.get(loop, 0), firsts.get(loop, 0)
                )
            return [*self.prefix, affine.apply(b, d0 // d1, column, self.width), depth, 0]

        moves = {loop: (*still, step, 0) for loop, step in steps.items()}
        return Access(self.buffer, locate, {**moves, self.column_loop: (*still, 0, 1)})

    def fill(
        self,
        b: ir.Builder,
        source: Access,
        extents: Sequence[Index],
        at: Point,
        chunks: Chunks,
        lanes: int,
    ) -> None:
        """Emit the loops that pack the block of `source` which `chunks` select."""
        loops = self.column_loop, *dict(self.depths)
        whole = {loop: chunks.get(loop) or Chunk(0, extents[loop]) for loop in loops}
        if run := self._run(source):
            self._transpose(b, source, at, whole, run, lanes)
            return
        column, columns = self.column_loop, extents[self.column_loop]
        # A kernel reads only the vectors that hold a column, so no others are written.
        step = Dim(lanes, isinstance(self.width, ir.Value))
        if isinstance(columns, int) and isinstance(self.width, int) and columns % self.width == 0:
            step = Dim(self.width)

        def copy_row(b: ir.Builder, point: Point) -> None:
            row = _read(
                b, source.buffer, source.locate(b, point), [_dim_of(source, column)], [step]
            )
            self._write(b, row, point, whole)

        steps = [
            *((loop, 1, whole[loop]) for loop, _ in self.depths),
            (column, vector.extent(b, step), whole[column]),
        ]
        each_point(b, steps, at, copy_row)

    def _write(self, b: ir.Builder, block: ir.Value, at: Point, whole: Mapping[int, Chunk]) -> None:
        column = self.column_loop
        shift = affine.apply(b, (d0 - d1) % d2, at[column], whole[column].lower, self.width)
        indices = [as_value(b, index) for index in (*self.access(whole).locate(b, at)[:-1], shift)]
        in_bounds = [True] * vector.type_of(block).rank
        b.insert(vector.TransferWrite.build(block, self.buffer, indices, None, in_bounds))

    def _transpose(
        self,
        b: ir.Builder,
        source: Access,
        at: Point,
        whole: Mapping[int, Chunk],
        run: Sequence[tuple[int, int]],
        lanes: int,
    ) -> None:
        """Pack a source that is contiguous along the reduction, by transposing square tiles.

        The loops of `run` are collapsed into one side of the tile. The columns are the other side.
        """
        (first, _), (last, _), column = run[0], run[-1], self.column_loop
        dim, flat = _dim_of(source, first), source.buffer
        if len(run) > 1:
            groups = [*([each] for each in range(dim)), range(dim, dim + len(run))]
            flat = b(memref.CollapseShape.build(flat, groups))
        inner = math.prod(size for _, size in run[1:])
        along = Chunk(*(affine.apply(b, d0 * inner, bound) for bound in whole[first]))

        def copy_square(b: ir.Builder, point: Point) -> None:
            indices = [*source.locate(b, point)[:dim], point[last]]
            square = _read(b, flat, indices, [dim, _dim_of(source, column)], [Dim(lanes)] * 2)
            # In the panel the last loop has a step of 1, so it can stand for the whole run.
            depth = affine.apply(b, d0 - d1 + d2, point[last], along.lower, whole[last].lower)
            self._write(b, square, {**point, first: whole[first].lower, last: depth}, whole)

        outer = ((loop, 1, whole[loop]) for loop, _ in self.depths[: -len(run)])
        each_point(
            b, [(column, lanes, whole[column]), *outer, (last, lanes, along)], at, copy_square
        )

    def _run(self, source: Access) -> Sequence[tuple[int, int]]:
        """Return the trailing reduction loops that together walk contiguous source elements."""
        type, count = memref.type_of(source.buffer), 0
        for loop, _ in reversed(self.depths if type.is_contiguous else ()):
            if _dim_of(source, loop) != type.rank - 1 - count:
                break
            count += 1
        return self.depths[len(self.depths) - (count or source.is_row(self.depths[-1][0])) :]
