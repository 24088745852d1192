"""The loops around a contraction's register tile, which keep its packed input in the L2 cache.

    for each batch, block of columns and block of the reduction:
        pack that block of one input into panels
        for each group of rows, and each panel: run the register tile

An input that an enclosing loop does not change is packed whole, once, before that loop. Weights
are packed whole by a region that `precompute-weights` replaces with its result.
"""

import math
from collections.abc import Sequence

from lamina import ir
from lamina.dialects import affine, memref, scf, vector
from lamina.schedule.geometry import footprint
from lamina.schedule.machine import TYPICAL_SCALE, Machine
from lamina.schedule.sharing import Share, share_out, thread_count
from lamina.spec import Index, unmixed
from lamina.transforms.linalg.iteration import Access, Point, Span, in_blocks
from lamina.transforms.linalg.panels import Panels, each_point
from lamina.transforms.linalg.register_tiling import RegisterNest, Spans
from lamina.transforms.memory import buffers
from lamina.transforms.weights.constants import PRECOMPUTED

d0, d1 = ir.affine_dims(2)
#: The share of the L2 cache that panels may fill. The rest is for the rows that stream by.
_L2_SHARE = 0.55
#: The deepest that a block of a dynamic reduction is.
_DYNAMIC_DEPTH = 1024
#: A wider block would save few reads of the other input, and push its own source out of the cache.
_ENOUGH_COLUMNS = 256
#: In elements.
_SMALL_INPUT = 8192


def _even_block(size: int, most: int, multiple: int) -> int | None:
    """A multiple, near `most`, that cuts `size` into nearly equal blocks. None if one will do."""
    most = max(multiple, most // multiple * multiple)
    if size == ir.DYNAMIC:
        return most
    return None if size <= most else math.ceil(size / math.ceil(size / most) / multiple) * multiple


class Contraction:
    def __init__(
        self, nest: RegisterNest, packed: int, machine: Machine, strict_order: bool
    ) -> None:
        op, tile, source = nest.op, nest.tile, nest.accesses[packed]
        assert source is not None
        self._nest, self._packed, self._source = nest, packed, source
        self._column = tile.lane_loop
        #: Of a panel. If that is scalable, blocks are sized for this and rounded up at run time.
        self._width = tile.step(tile.lane_loop) * (TYPICAL_SCALE if tile.scalable else 1)
        self._sizes = sizes = op.static_loop_sizes
        by_dim = sorted(source.steps, key=lambda loop: source.steps[loop].index(1))
        self._batches = [loop for loop in by_dim if loop not in (self._column, *nest.reductions)]
        self._depths = [loop for loop in by_dim if loop in nest.reductions]
        inner = ir.multiply_sizes(*(sizes[loop] for loop in self._depths[1:]))
        if not self._depths or inner <= 0:
            raise ir.Refusal("the depth of a panel has no static bound", op.loc)
        if not strict_order:
            nest.reductions.sort(key=[*self._depths, *nest.reductions].index)
        elif nest.reductions[0] != self._depths[0]:
            raise ir.Refusal("blocks would change the order of the sum", op.loc)
        self._element = ir.element_type(source.buffer.type)
        element_bytes = max(1, ir.bit_width(self._element) // 8)
        columns = int(machine.l2_bytes * _L2_SHARE) // element_bytes // inner
        outer, most_depth = sizes[self._depths[0]], columns // self._width
        if outer < 0:
            most_depth = min(most_depth, _DYNAMIC_DEPTH // inner)
        self._depth_block = _even_block(outer, most_depth, tile.lanes)
        most_columns = min(columns // (self._depth_block or outer), _ENOUGH_COLUMNS)
        self._column_block = _even_block(sizes[self._column], most_columns, self._width)

    def _panel_width(self, b: ir.Builder) -> Index:
        return vector.extent(b, self._nest.tile.span(self._column))

    def _whole_panels(self, b: ir.Builder, columns: int | None) -> Index | None:
        return columns and affine.apply(b, d0.ceildiv(d1) * d1, columns, self._panel_width(b))

    def _allocate(
        self,
        b: ir.Builder,
        prefix: Sequence[int],
        depth_block: int | None,
        column_block: int | None,
    ) -> Panels:
        depths = [(loop, self._sizes[loop]) for loop in self._depths]
        depths[0] = self._depths[0], depth_block or depths[0][1]
        width, columns = self._panel_width(b), column_block or self._sizes[self._column]
        count = affine.apply(b, d0.ceildiv(d1), columns, width)
        sizes = [*prefix, *Panels.shape(count, depths, width, self._nest.tile.lanes)]
        type = ir.MemRefType(unmixed(sizes)[0], self._element)
        reason = f"it holds input {self._packed} of a contraction, packed into panels"
        return Panels(buffers.allocate(b, type, sizes, reason, 64), (), self._column, width, depths)

    def _shares(self) -> list[Share]:
        """Threads that divide the rows each pack all columns, so the larger input is divided."""
        nest, op = self._nest, self._nest.op
        loops = [
            loop
            for loop in nest.tile.order
            if loop not in (*nest.reductions, *self._batches, self._column)
        ]
        is_larger = footprint(op, self._packed) * 4 >= footprint(op, 1 - self._packed)
        loops = [self._column, *loops] if is_larger else [*loops, self._column]
        return [Share(loop, *nest.tile.span(loop)) for loop in (*self._batches, *loops)]

    @property
    def packs_whole(self) -> bool:
        """Whether one set of panels, of a static size, can hold all of the input."""
        return (
            all(self._sizes[loop] >= 0 for loop in self._source.steps)
            and self._source.buffer in self._nest.op.inputs
            and all(self._sizes[loop] == 1 for loop in self._batches)
        )

    def _pack_whole(self, b: ir.Builder) -> Panels:
        panels = self._allocate(b, (), None, None)
        panels.fill(b, self._source, self._sizes, {}, {}, self._nest.tile.lanes)
        return panels

    def emit_prepacked(self, b: ir.Builder, threads: int) -> str:
        """Return a clause for `lamina explain` that describes the packing."""
        nest, body = self._nest, ir.new_body()
        panels = self._pack_whole(inside := ir.Builder.at_end(body.entry, b.loc))
        inside.insert(scf.Yield([panels.buffer]))
        region = b.insert(scf.ExecuteRegion([panels.buffer.type], body))
        ir.set_attr(region, PRECOMPUTED, ir.UNIT)
        self._read_from(panels._replace(buffer=region.results[0]).access({}))

        def run(b: ir.Builder, spans: Spans, _: Index) -> None:
            self._blocks(b, None, {}, spans)

        used = share_out(b, nest.op, nest.extents, self._shares(), threads, run)
        return f"; input {self._packed} is a weight, packed once at load{used}"

    def emit(self, b: ir.Builder, invariant_in: ir.Op | None, threads: int) -> str:
        """Return a clause for `lamina explain` that describes the packing."""
        nest, shares = self._nest, self._shares()
        if invariant_in and self.packs_whole:
            return self._emit_hoisted(b, invariant_in, threads)
        all_panels = self._allocate(
            b, [thread_count(nest.op, shares, threads)], self._depth_block, self._column_block
        )

        def run(b: ir.Builder, spans: Spans, thread: Index) -> None:
            panels = all_panels._replace(prefix=[thread])
            loops = [
                (loop, 1, spans.get(loop) or Span(0, nest.extents[loop])) for loop in self._batches
            ]
            each_point(b, loops, {}, lambda b, at: self._blocks(b, panels, at, spans))

        used = share_out(b, nest.op, nest.extents, shares, threads, run)
        b.insert(memref.Dealloc(all_panels.buffer))
        columns = self._column_block or self._sizes[self._column]
        depth = math.prod(size for _, size in all_panels.depths)
        return f"; input {self._packed} packed in blocks of {depth} x {columns}{used}"

    def _emit_hoisted(self, b: ir.Builder, loop: ir.Op, threads: int) -> str:
        nest, column = self._nest, self._column
        # If the other input fits in the L1 cache, each panel is finished before the next is read.
        is_small = footprint(nest.op, 1 - self._packed) <= _SMALL_INPUT
        block = nest.tile.step(column) if is_small else self._column_block
        panels = self._pack_whole(ir.Builder(loop.block, loop, b.loc))
        self._read_from(panels.access({}))

        def run(b: ir.Builder, spans: Spans, _: Index) -> None:
            def visit(b: ir.Builder, part: Span | None) -> None:
                nest.emit(b, {}, {**spans, column: part})

            size = self._whole_panels(b, block)
            in_blocks(b, nest.extents[column], spans.get(column), size, visit)

        used = share_out(b, nest.op, nest.extents, self._shares(), threads, run)
        ir.Builder.after(loop).insert(memref.Dealloc(panels.buffer))
        return f"; input {self._packed} packed once, outside the loop{used}"

    def _read_from(self, access: Access) -> None:
        self._nest.accesses = [
            access if n == self._packed else old for n, old in enumerate(self._nest.accesses)
        ]

    def _blocks(self, b: ir.Builder, panels: Panels | None, at: Point, spans: Spans) -> None:
        """Without `panels` to fill, the input is packed already."""
        nest, depth = self._nest, self._depths[0]

        def block(b: ir.Builder, spans: Spans) -> None:
            if panels:
                panels.fill(b, self._source, nest.extents, at, spans, nest.tile.lanes)
                self._read_from(panels.access(spans))
            nest.emit(b, at, spans)

        def columns(b: ir.Builder, span: Span | None) -> None:
            outer = {**spans, self._column: span}
            if self._depth_block is None:
                block(b, outer)
                return
            # Each block adds to the last, so the first value and the epilogue go around them all.
            starts, after = nest.starts, nest.after_rows
            nest.store_starts(b, at, outer)
            nest.starts, nest.after_rows = [None], None
            in_blocks(
                b,
                nest.extents[depth],
                None,
                self._depth_block,
                lambda b, part: block(b, {**outer, depth: part}),
            )
            nest.starts, nest.after_rows = starts, after
            if after:
                after(b, at, outer)

        size = self._whole_panels(b, self._column_block)
        in_blocks(b, nest.extents[self._column], spans.get(self._column), size, columns)
