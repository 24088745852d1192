"""Any structured op on buffers as loops over a tile of vectors that stays in registers.

    for each step of the parallel loops:
        load the outputs' tile
        for each step of the reduction loops: run the body on the whole tile
        store the tile

One loop runs along the lanes of several vectors, and another may be unrolled into rows. A value of
the body is computed once for each row and vector that it varies with, so in a contraction a row's
factor is a scalar, and the other factor is loaded once for all rows.
"""

from collections.abc import Callable, Mapping, Sequence
from copy import copy
from typing import NamedTuple

from lamina import ir
from lamina.analysis.effects import is_pure
from lamina.build.loops import Values
from lamina.dialects import affine, arith, linalg, vector
from lamina.dialects.vector.base import Dim
from lamina.spec import Elementwise, Index
from lamina.transforms.linalg.iteration import Access, Point, Span, in_steps
from lamina.transforms.linalg.tile_steps import TileStep
from lamina.transforms.linalg.vectorization import accumulation
from lamina.transforms.vector.neutral import neutral

d0, d1 = ir.affine_dims(2)
Spans = Mapping[int, Span | None]


class Tile(NamedTuple):
    #: All loops, outermost first. The parallel ones come before the others.
    order: Sequence[int]
    lane_loop: int
    lanes: int
    vectors: int = 1
    row_loop: int | None = None
    rows: int = 1
    #: Whether a product may be added without being rounded first.
    fuses_products: bool = True
    #: Whether each vector has `vscale` times the lanes. All its steps then go under masks.
    scalable: bool = False

    def vector_type(self, element: ir.Type) -> ir.VectorType:
        return ir.VectorType((self.lanes,), element, (self.scalable,))

    def span(self, loop: int) -> Dim:
        """How much of a loop the tile covers."""
        return Dim(self.step(loop), self.scalable and loop == self.lane_loop)

    def step(self, loop: int) -> int:
        """The least that `span` can be."""
        if loop == self.lane_loop:
            return self.lanes * self.vectors
        return self.rows if loop == self.row_loop else 1


def has_vector_body(op: linalg.Structured) -> bool:
    """Whether the body can run on all lanes at once, idle ones included."""
    block = op.body.entry
    values = (
        *block.arguments,
        *(v for inner in block.ops for v in (*inner.operands, *inner.results)),
    )
    are_numbers = (
        isinstance(v.type, ir.IntegralType | ir.FloatType) and v.type.bits for v in values
    )
    return all(are_numbers) and all(
        is_pure(inner) and (isinstance(inner, Elementwise) or not inner.operands)
        for inner in block.ops[:-1]
    )


def has_scalable_body(op: linalg.Structured) -> bool:
    """Whether SVE has lanes of each width. LLVM cannot split a scalable vector into scalars."""
    block = op.body.entry
    is_widening = (arith.MulSIExtended, arith.MulUIExtended)
    widths = [ir.bit_width(argument.type) for argument in block.arguments] + [
        ir.bit_width(value.type) * (2 if isinstance(inner, is_widening) else 1)
        for inner in block.ops
        for value in (*inner.operands, *inner.results)
    ]
    return {*widths} <= {1, 8, 16, 32, 64}


class RegisterNest:
    """`accesses` has None for an operand that is a scalar or is not read."""

    def __init__(
        self,
        op: linalg.Structured,
        tile: Tile,
        accesses: Sequence[Access | None],
        extents: Sequence[Index],
    ) -> None:
        self.op, self.tile, self.accesses, self.extents = op, tile, accesses, extents
        #: For each output, the scalar that it starts from, where its buffer need not be read.
        self.starts: Sequence[ir.Value | None] = [None] * len(op.outputs)
        #: Runs after the lane loop, on the rows that are then finished.
        self.after_rows: Callable[[ir.Builder, Point, Spans], None] | None = None
        self.reductions = [loop for loop in tile.order if op.iterator_types[loop] == "reduction"]
        self.reduces_lanes = tile.lane_loop in self.reductions
        self.on_lanes, self.on_rows = map(self._varying, (tile.lane_loop, tile.row_loop))

    def _varying(self, loop: int | None) -> set[ir.Value]:
        block = self.op.body.entry
        pairs = zip(block.arguments, self.accesses, strict=True)
        found = {argument for argument, access in pairs if access and loop in access.steps}
        found.update(block.arguments[len(self.op.inputs) :])
        for op in block.ops:
            if found.intersection(op.operands) or (isinstance(op, linalg.Index) and op.dim == loop):
                found.update(op.results)
        return found

    def emit(self, b: ir.Builder, at: Point, spans: Spans) -> None:
        """Runs the loops that `at` does not fix, over their spans or else in full."""
        loops = [loop for loop in self.tile.order if loop not in at and loop not in self.reductions]
        self._parallel(b, loops, at, spans, {})

    def store_starts(self, b: ir.Builder, at: Point, spans: Spans) -> None:
        """Writes the outputs' first values, as a reduction with no steps would."""
        if any(self.starts):
            bare = copy(self)
            bare.tile, bare.after_rows = self.tile._replace(rows=1, vectors=1), None
            bare.emit(b, at, {**spans, self.reductions[0]: Span(0, 0)})

    def _parallel(
        self, b: ir.Builder, loops: Sequence[int], at: Point, spans: Spans, counts: Point
    ) -> None:
        if not loops:
            self._accumulate(b, at, spans, counts)
            return
        loop, tile = loops[0], self.tile

        def step(b: ir.Builder, start: Index, count: Index, _: Values) -> Values:
            self._parallel(b, loops[1:], {**at, loop: start}, spans, {**counts, loop: count})
            return ()

        in_steps(
            b,
            self.extents[loop],
            spans.get(loop),
            vector.extent(b, tile.span(loop)),
            step,
            has_masks=loop == tile.lane_loop,
        )
        if self.after_rows and loop == tile.lane_loop:
            point, finished = dict(at), dict(spans)
            if tile.row_loop is not None:
                first = point.pop(tile.row_loop)
                finished[tile.row_loop] = Span(
                    first, affine.apply(b, d0 + d1, first, counts[tile.row_loop])
                )
            self.after_rows(b, point, finished)

    def _accumulate(self, b: ir.Builder, at: Point, spans: Spans, counts: Point) -> None:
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
                return TileStep(self, b, at, counts).add_to(cells, totals)
            loop = self.reductions[depth]

            def step(b: ir.Builder, start: Index, count: Index, totals: Values) -> Values:
                return reduce(b, depth + 1, {**at, loop: start}, {**counts, loop: count}, totals)

            length = vector.extent(b, self.tile.span(loop))
            return in_steps(b, self.extents[loop], spans.get(loop), length, step, totals)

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
