"""The loops around a contraction's register tile, which keep its packed input in the L2 cache.

    for each batch, block of columns and block of the reduction:
        pack that block of one input into panels
        for each group of rows, and each panel: run the register tile

An input that an enclosing loop does not change is packed whole, once, before that loop. Weights
are packed whole by a region that `precompute-weights` replaces with its result.
"""

from collections.abc import Sequence

from lamina import ir
from lamina.dialects import affine, memref, scf, vector
from lamina.kernels.cpu.iteration import Chunk, Chunks, Point, in_blocks
from lamina.kernels.cpu.panels import Panels, each_point
from lamina.kernels.cpu.register_tiles import RegisterNest
from lamina.kernels.cpu.threads import on_threads
from lamina.kernels.plans import Packing, Partition
from lamina.spec import Index, unmixed
from lamina.transforms.memory import buffers
from lamina.transforms.weights.constants import PRECOMPUTED

d0, d1 = ir.affine_dims(2)


class Contraction:
    def __init__(self, nest: RegisterNest, packing: Packing) -> None:
        source = nest.accesses[packing.operand]
        assert source is not None
        self._nest, self._packing, self._source = nest, packing, source
        self._column, self._sizes = nest.tile.lane_loop, nest.op.static_loop_sizes

    def emit(self, b: ir.Builder, partition: Partition | None, loop: ir.Op | None) -> None:
        """`loop` is the enclosing loop that does not change the packed input, if there is one."""
        if self._packing.when == "blocks":
            self._pack_in_blocks(b, partition)
            return
        if self._packing.when == "load":
            panels = self._pack_at_load(b)
        else:
            assert loop is not None
            panels = self._pack_whole(ir.Builder(loop.block, loop, b.loc))
            ir.Builder.after(loop).insert(memref.Dealloc(panels.buffer))
        nest = self._nest.reading(self._packing.operand, panels.access({}))
        on_threads(
            b, partition, nest.extents, lambda b, chunks, _: self._blocks(b, nest, None, {}, chunks)
        )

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
        type = ir.MemRefType(unmixed(sizes)[0], ir.element_type(self._source.buffer.type))
        reason = f"it holds input {self._packing.operand} of a contraction, packed into panels"
        return Panels(buffers.allocate(b, type, sizes, reason, 64), (), self._column, width, depths)

    def _pack_whole(self, b: ir.Builder) -> Panels:
        panels = self._allocate(b, (), None, None)
        panels.fill(b, self._source, self._sizes, {}, {}, self._nest.tile.lanes)
        return panels

    def _pack_at_load(self, b: ir.Builder) -> Panels:
        body = ir.new_body()
        panels = self._pack_whole(inside := ir.Builder.at_end(body.entry, b.loc))
        inside.insert(scf.Yield([panels.buffer]))
        region = b.insert(scf.ExecuteRegion([panels.buffer.type], body))
        ir.set_attr(region, PRECOMPUTED, ir.UNIT)
        return panels._replace(buffer=region.results[0])

    def _pack_in_blocks(self, b: ir.Builder, partition: Partition | None) -> None:
        nest, packing, threads = self._nest, self._packing, partition.threads if partition else 1
        all_panels = self._allocate(b, [threads], packing.depth_block, packing.column_block)

        def run(b: ir.Builder, chunks: Chunks, thread: Index) -> None:
            panels = all_panels._replace(prefix=[thread])
            loops = [(n, 1, chunks.get(n) or Chunk(0, nest.extents[n])) for n in packing.batches]
            each_point(b, loops, {}, lambda b, at: self._blocks(b, nest, panels, at, chunks))

        on_threads(b, partition, nest.extents, run)
        b.insert(memref.Dealloc(all_panels.buffer))

    def _blocks(
        self, b: ir.Builder, nest: RegisterNest, panels: Panels | None, at: Point, chunks: Chunks
    ) -> None:
        """Without `panels` to fill, the nest reads an input that is packed already."""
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
            # Each block adds to the last, so the first value and the epilogue go around them all.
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
