"""The loops around a contraction's register tile, which keep its packed input in the L2 cache.

    for each batch, block of columns and block of the reduction:
        pack that block of one input into panels
        for each group of rows, and each panel: run the register tile

An input that an enclosing loop does not change is packed whole, once, before that loop. Weights
are packed whole by a region that `precompute-weights` replaces with its result.
"""

from collections.abc import Callable, Sequence

from lamina import ir
from lamina.dialects import affine, memref, scf, vector
from lamina.kernels.cpu.iteration import Access, Chunk, Chunks, Point, in_blocks
from lamina.kernels.cpu.panels import Panels, each_point
from lamina.kernels.cpu.register_tiles import RegisterNest
from lamina.kernels.cpu.threads import on_threads
from lamina.kernels.plans import Packing, Partition
from lamina.spec import Index, as_value, unmixed
from lamina.transforms.memory import buffers
from lamina.transforms.weights.constants import PRECOMPUTED

d0, d1, d2 = ir.affine_dims(3)


class Contraction:
    """Emits a contraction: the cache blocking, the packing and the register tile."""

    def __init__(self, nest: RegisterNest, packing: Packing) -> None:
        source = nest.accesses[packing.operand]
        assert source is not None
        self._nest, self._packing, self._source = nest, packing, source
        self._element = ir.element_type(source.buffer.type)
        self._column, self._sizes = nest.tile.lane_loop, nest.op.static_loop_sizes

    def emit(self, b: ir.Builder, partition: Partition | None, loop: ir.Op | None) -> None:
        """Emit the whole kernel, divided among threads if there is a partition.

        `loop` is the enclosing loop in which the packed input is invariant, if there is one.
        """
        packing, threads = self._packing, partition.threads if partition else 1
        panels = None
        if packing.when == "blocks":
            panels = self._allocate(b, [threads], packing.depth_block, packing.column_block)
        elif packing.when == "load":
            panels = self._pack_at_load(b)
            if self._source.drops_dims and (view := self._source.buffer.op):
                ir.edit.erase(view)  # The view would keep the unpacked weight alive.
        elif packing.when == "loop":
            assert loop is not None
            panels = self._pack_whole(ir.Builder(loop.block, loop, b.loc))

        def batch(b: ir.Builder, at: Point, chunks: Chunks, thread: Index) -> None:
            if panels is None or packing.when == "blocks":
                self._blocks(b, self._nest, panels and panels._replace(prefix=[thread]), at, chunks)
                return
            own = panels._replace(prefix=[at[n] for n in packing.batches])
            nest = self._nest.reading(packing.operand, own.access({}))
            nest.prefetch = self._prefetcher(b, own) if packing.prefetches else None
            self._blocks(b, nest, None, at, chunks)

        def run(b: ir.Builder, chunks: Chunks, thread: Index) -> None:
            self._each_batch(b, chunks, lambda b, at: batch(b, at, chunks, thread))

        on_threads(b, partition, self._nest.extents, run)
        if panels and packing.when != "load":
            after = ir.Builder.after(loop) if loop and packing.when == "loop" else b
            after.insert(memref.Dealloc(panels.buffer))

    def _each_batch(
        self, b: ir.Builder, chunks: Chunks, visit: Callable[[ir.Builder, Point], object]
    ) -> None:
        extents, batches = self._nest.extents, self._packing.batches
        each_point(b, [(n, 1, chunks.get(n) or Chunk(0, extents[n])) for n in batches], {}, visit)

    def _prefetcher(self, b: ir.Builder, panels: Panels) -> Callable[[ir.Builder, Point], None]:
        """Return a hook by which each tile of rows prefetches its share of the next block."""
        nest, tile, access = self._nest, self._nest.tile, panels.access({})
        fixed = self._column, *nest.reductions, *self._packing.batches
        rows = [loop for loop in tile.order if loop not in fixed]
        *outer, depth, width = memref.type_of(panels.buffer).shape
        line = b(memref.CollapseShape.build(panels.buffer, [range(len(outer) + 2)]))
        ahead = -(-(self._packing.column_block or outer[-1] * width) // width)
        tiles: Index = 1
        counts = {n: affine.apply(b, d0.ceildiv(tile.step(n)), nest.extents[n]) for n in rows}
        for count in counts.values():
            tiles = affine.apply(b, d0 * d1, tiles, count)
        share = affine.apply(b, d0.ceildiv(d1), width, affine.maximum(b, [d0, 1], tiles))

        def prefetch(b: ir.Builder, at: Point) -> None:
            number: Index = 0
            for loop, count in counts.items():
                number = affine.apply(b, d0 * d1 + d2 // tile.step(loop), number, count, at[loop])
            (*place, step, _), panel = access.locate(b, at), as_value(b, 0)
            for index, size in zip(place, outer, strict=True):
                panel = as_value(b, affine.apply(b, d0 * size + d1, panel, index))
            first = affine.apply(b, (d0 + ahead) * depth * width, panel)
            done = affine.apply(b, d0 * depth + d1, number, step)
            offset = as_value(b, affine.apply(b, d0 + d1 * d2, first, done, share))
            b.insert(memref.Prefetch(line, [offset], False, 2, True))

        return prefetch

    def _panel_width(self, b: ir.Builder) -> Index:
        return vector.extent(b, self._nest.tile.span(self._column))

    def _allocate(
        self, b: ir.Builder, prefix: Sequence[int], depth: int | None, columns: int | None
    ) -> Panels:
        depths = [(loop, self._sizes[loop]) for loop in self._packing.depths]
        depths[0] = depths[0][0], depth or depths[0][1]
        width = self._panel_width(b)
        count = affine.apply(b, d0.ceildiv(d1), columns or self._sizes[self._column], width)
        sizes = [*prefix, *Panels.shape(count, depths, width, self._nest.tile.lanes)]
        type = ir.MemRefType(unmixed(sizes)[0], self._element)
        reason = f"it holds input {self._packing.operand} of a contraction, packed into panels"
        return Panels(buffers.allocate(b, type, sizes, reason, 64), (), self._column, width, depths)

    def _pack_whole(self, b: ir.Builder) -> Panels:
        op, operand = self._nest.op, self._packing.operand
        source = Access.of(b, op.operands[operand], op.indexing_maps[operand])
        batches, lanes = self._packing.batches, self._nest.tile.lanes
        panels = self._allocate(b, [self._sizes[loop] for loop in batches], None, None)

        def fill(b: ir.Builder, at: Point) -> None:
            own = panels._replace(prefix=[at[loop] for loop in batches])
            own.fill(b, source, self._sizes, at, {}, lanes)

        self._each_batch(b, {}, fill)
        return panels

    def _pack_at_load(self, b: ir.Builder) -> Panels:
        body = ir.new_body()
        panels = self._pack_whole(inside := ir.Builder.at_end(body.entry, b.loc))
        inside.insert(scf.Yield([panels.buffer]))
        region = b.insert(scf.ExecuteRegion([panels.buffer.type], body))
        ir.set_attr(region, PRECOMPUTED, ir.UNIT)
        return panels._replace(buffer=region.results[0])

    def _blocks(
        self, b: ir.Builder, nest: RegisterNest, panels: Panels | None, at: Point, chunks: Chunks
    ) -> None:
        """Emit the loops over cache blocks, packing each block into `panels`.

        If `panels` is None, the nest reads its input as it is, or from panels that are already
        filled.
        """
        packing, depth = self._packing, self._packing.depths[0]

        def block(b: ir.Builder, nest: RegisterNest, chunks: Chunks) -> None:
            if panels:
                panels.fill(b, self._source, nest.extents, at, chunks, nest.tile.lanes)
                nest = nest.reading(packing.operand, panels.access(chunks))
            nest.emit(b, at, chunks)

        def columns(b: ir.Builder, chunk: Chunk | None) -> None:
            outer = {**chunks, self._column: chunk}
            if packing.depth_block is None:
                block(b, nest, outer)
                return
            # The blocks accumulate in the output, so initialize it before them and run the epilogue
            # after them.
            nest.store_starts(b, at, outer)
            adding = nest.only_adding()
            in_blocks(
                b,
                nest.extents[depth],
                None,
                packing.depth_block,
                lambda b, part: block(b, adding, {**outer, depth: part}),
            )
            if nest.after_rows:
                nest.after_rows(b, at, outer)

        size: Index | None = packing.column_block
        if size:  # A scalable panel may be wider than the plan assumed.
            size = affine.apply(b, d0.ceildiv(d1) * d1, size, self._panel_width(b))
        in_blocks(b, nest.extents[self._column], chunks.get(self._column), size, columns)
