"""Emits any structured op on buffers as loops over a tile of vectors that stays in registers.

    for each step of the parallel loops:
        load the outputs' tile
        for each step of the reduction loops: run the body on the whole tile
        store the tile

One loop runs along the lanes of several vectors, and another may be unrolled into rows. A value of
the body is computed once for each row and vector that it varies with, so in a contraction a row's
factor is a scalar, and the other factor is loaded once for all rows.
"""

from collections.abc import Callable, Sequence

from lamina import ir
from lamina.build.loops import Values
from lamina.build.neutral import neutral
from lamina.dialects import affine, arith, linalg, vector
from lamina.kernels.cpu.iteration import Access, Chunk, Chunks, Point, in_steps
from lamina.kernels.cpu.lookups import varying
from lamina.kernels.cpu.tile_steps import TileStep
from lamina.kernels.plans import Tile
from lamina.spec import Index
from lamina.transforms.linalg.vectorization import accumulation

d0, d1 = ir.affine_dims(2)
#: Emits the epilogue for the rows of the output that are finished.
AfterRows = Callable[[ir.Builder, Point, Chunks], None]


class RegisterNest:
    """Emits the loop nest of a structured op around its register tile.

    `accesses` has None for an operand that is a scalar or is not read.
    """

    def __init__(
        self,
        op: linalg.Structured,
        tile: Tile,
        accesses: Sequence[Access | None],
        extents: Sequence[Index],
        starts: Sequence[ir.Value | None] = (),
        after_rows: AfterRows | None = None,
    ) -> None:
        self.op, self.tile, self.accesses, self.extents = op, tile, accesses, extents
        #: For each output, a scalar initial value, or None if its buffer must be read for that.
        self.starts = starts or [None] * len(op.outputs)
        self.after_rows = after_rows
        self.reductions = [loop for loop in tile.order if op.iterator_types[loop] == "reduction"]
        self.reduces_lanes = tile.lane_loop in self.reductions
        self.on_lanes, self.on_rows = (
            varying(op, accesses, x) for x in (tile.lane_loop, tile.row_loop)
        )
        #: Emits a prefetch in each step of the reduction.
        self.prefetch: Callable[[ir.Builder, Point], None] | None = None

    def reading(self, operand: int, access: Access) -> "RegisterNest":
        """Return a copy of the nest that reads one operand through another access."""
        accesses = [access if n == operand else old for n, old in enumerate(self.accesses)]
        return RegisterNest(
            self.op, self.tile, accesses, self.extents, self.starts, self.after_rows
        )

    def only_adding(self) -> "RegisterNest":
        """Return a copy that only accumulates, with no initial values and no epilogue."""
        adding = RegisterNest(self.op, self.tile, self.accesses, self.extents)
        adding.prefetch = self.prefetch
        return adding

    def emit(self, b: ir.Builder, at: Point, chunks: Chunks) -> None:
        """Emit the loops that `at` does not fix, each over its chunk or else in full."""
        loops = [loop for loop in self.tile.order if loop not in at and loop not in self.reductions]
        self._parallel(b, loops, at, chunks, {})

    def store_starts(self, b: ir.Builder, at: Point, chunks: Chunks) -> None:
        """Store the outputs' initial values, by emitting the nest with an empty reduction."""
        if any(self.starts):
            tile = self.tile._replace(rows=1, vectors=1)
            bare = RegisterNest(self.op, tile, self.accesses, self.extents, self.starts)
            bare.emit(b, at, {**chunks, self.reductions[0]: Chunk(0, 0)})

    def _parallel(
        self, b: ir.Builder, loops: Sequence[int], at: Point, chunks: Chunks, counts: Point
    ) -> None:
        if not loops:
            self._accumulate(b, at, chunks, counts)
            return
        loop, tile = loops[0], self.tile

        def step(b: ir.Builder, start: Index, count: Index, _: Values) -> Values:
            self._parallel(b, loops[1:], {**at, loop: start}, chunks, {**counts, loop: count})
            return ()

        in_steps(
            b,
            self.extents[loop],
            chunks.get(loop),
            vector.extent(b, tile.span(loop)),
            step,
            has_masks=loop == tile.lane_loop,
        )
        if self.after_rows and loop == tile.lane_loop:
            point, finished = dict(at), dict(chunks)
            if tile.row_loop is not None:
                first = point.pop(tile.row_loop)
                finished[tile.row_loop] = Chunk(
                    first, affine.apply(b, d0 + d1, first, counts[tile.row_loop])
                )
            self.after_rows(b, point, finished)

    def _accumulate(self, b: ir.Builder, at: Point, chunks: Chunks, counts: Point) -> None:
        outside, outputs = TileStep(self, b, at, counts), self.op.destination_span
        cells = outside.cells
        if not self.reductions:
            outside.store(outside.run_body(None))
            return
        if self.reduces_lanes:
            totals = [self._neutral(b, output) for output in range(len(outputs)) for _ in cells]
        else:
            totals = [
                outside.spread(outside.first_value(index, cell))
                for index in outputs
                for cell in cells
            ]

        def reduce(b: ir.Builder, depth: int, at: Point, counts: Point, totals: Values) -> Values:
            if depth == len(self.reductions):
                if self.prefetch:
                    self.prefetch(b, at)
                return TileStep(self, b, at, counts).add_to(cells, totals)
            loop = self.reductions[depth]

            def step(b: ir.Builder, start: Index, count: Index, totals: Values) -> Values:
                return reduce(b, depth + 1, {**at, loop: start}, {**counts, loop: count}, totals)

            length = vector.extent(b, self.tile.span(loop))
            return in_steps(b, self.extents[loop], chunks.get(loop), length, step, totals)

        results = reduce(b, 0, at, counts, totals)
        (outside.store_across_lanes if self.reduces_lanes else outside.store)(results)

    def combiner(self, output: int) -> ir.Op:
        if (found := accumulation(self.op, output)) is None:
            raise ir.Refusal("the body is not a plain reduction", self.op.loc)
        return found[0]

    def _neutral(self, b: ir.Builder, output: int) -> ir.Value:
        combiner = self.combiner(output)
        assert isinstance(combiner, arith.Binary)
        return neutral(b, type(combiner), self.tile.vector_type(combiner.results[0].type))
