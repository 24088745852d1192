"""`affine-data-copy-generate`: makes loop nests work on copies of their data in fast memory."""

from collections.abc import Sequence
from math import prod

from lamina import ir
from lamina.dialects import affine, memref
from lamina.dialects.affine.memory import Access
from lamina.ir.types import bytes_in_memory
from lamina.ranges.accesses import Subscripts, references
from lamina.ranges.dependences import MayAlias, aliasing_in
from lamina.rewrite import define_pass
from lamina.spec import FunctionLike, constant
from lamina.transforms.affine.nests import application, inner_loops, new_loop

#: For each dimension of a buffer, where a region starts and how long it is.
Region = list[tuple[ir.AffineExpr, int]]


def _span(
    indices: Subscripts, loop: affine.For, exprs: Sequence[ir.AffineExpr], size: int
) -> tuple[ir.AffineExpr, int]:
    """Return a range that holds all values of some subscripts during one run of a loop."""
    firsts = [indices.results(x.applications[0])[0] for x in loop.collect(affine.For)]
    inner = {n for n, value in enumerate(indices.values) if loop.defines(value)}
    outer = exprs[0].substitute(
        [0 if n in inner else ir.AffineDim(n) for n in range(len(indices.values))]
    )
    for base in (outer, *(outer + first for first in firsts if not first.dims & inner)):
        lows, highs = ([end(x - base) for x in exprs] for end in (indices.least, indices.greatest))
        ends = [n for n in (*lows, *highs) if n is not None]
        if len(ends) == 2 * len(exprs) and (size < 0 or max(ends) - min(ends) < size):
            return base + min(ends), max(ends) - min(ends) + 1
    if size < 0:
        raise ir.Refusal("the region has no constant size", loop.loc)
    return ir.as_expr(0), size


def regions_of(
    loop: affine.For, indices: Subscripts, may_alias: MayAlias
) -> dict[ir.Value, tuple[Region, bool]]:
    """Return, for each buffer that can be copied, its region and whether that is written."""
    found, regions = [*references(loop, indices)], {}
    for buffer in dict.fromkeys(x.buffer for x in found if x.buffer and not loop.defines(x.buffer)):
        own = [x for x in found if x.buffer is None or may_alias(buffer, x.buffer)]
        is_written = any(x.is_write for x in own)
        own = own if is_written else [x for x in own if x.buffer is buffer]
        if all(x.buffer is buffer and isinstance(x.op, affine.Load | affine.Store) for x in own):
            columns = zip(*([expr for expr, _ in x.box or ()] for x in own), strict=True)
            with ir.Attempt():
                pairs = zip(columns, memref.type_of(buffer).shape, strict=True)
                regions[buffer] = [_span(indices, loop, *pair) for pair in pairs], is_written
    return regions


def footprint_bytes(regions: dict[ir.Value, tuple[Region, bool]]) -> int:
    sizes = ((ir.element_type(x.type), region) for x, (region, _) in regions.items())
    return sum(bytes_in_memory(type) * prod(n for _, n in region) for type, region in sizes)


class _Copier:
    def __init__(self, space: int, tag_space: int | None, min_dma: int) -> None:
        self._space, self._tag_space, self._min_dma = space, tag_space, min_dma

    def _allocate(
        self, b: ir.Builder, shape: Sequence[int], element: ir.Type, space: int
    ) -> ir.Value:
        where = ir.IntegerAttr(space, ir.I64) if space else None
        return b(memref.Alloc(memref=ir.MemRefType(tuple(shape), element, None, where)))

    def _move(
        self,
        b: ir.Builder,
        indices: Subscripts,
        slow: ir.Value,
        fast: ir.Value,
        region: Region,
        is_back: bool,
    ) -> None:
        """Copy a region into fast memory, or back. Only the part within the buffer is copied."""
        type, at = memref.type_of(slow), list[ir.AffineExpr]()
        row_bytes = region[-1][1] * bytes_in_memory(type.element_type) if region else 0
        uses_dma = (
            self._tag_space is not None and not type.layout and row_bytes >= max(1, self._min_dma)
        )
        sizes = [indices.expr(size) for size in memref.sizes(b, slow)]
        for (start, length), size in zip(region, sizes, strict=True):
            starts, stops = [start, ir.as_expr(0)], [start + length, size]
            if (
                uses_dma
                and len(at) == len(region) - 1
                and indices.is_at_most(starts[1], start)
                and indices.is_at_most(*stops)
            ):
                at.append(start)
                break
            loop = new_loop(b, indices, starts, stops)
            at.append(indices.expr(loop.induction_var))
            b = ir.Builder.before(loop.body.entry.terminator)
        else:
            uses_dma = False
        within = [x - start for x, (start, _) in zip(at, region, strict=True)]
        source, target = [(slow, application(indices, at)), (fast, application(indices, within))][
            :: -1 if is_back else 1
        ]
        if uses_dma:
            tag = (
                self._allocate(b, [1], ir.I32, self._tag_space or 0),
                affine.Application.of_constant(0),
            )
            count = [constant(b, region[-1][1])]
            b.insert(affine.DmaStart.build([source, target, tag], count))
            b.insert(affine.DmaWait.build([tag], count))
            b.insert(memref.Dealloc(tag[0]))
        else:
            element = b(affine.Load(source[0], source[1].operands, source[1].map))
            b.insert(affine.Store(element, target[0], target[1].operands, target[1].map))

    def copy(
        self,
        loop: affine.For,
        indices: Subscripts,
        slow: ir.Value,
        region: Region,
        is_written: bool,
    ) -> None:
        b, after = ir.Builder.before(loop), ir.Builder.after(loop)
        fast = self._allocate(
            b, [length for _, length in region], ir.element_type(slow.type), self._space
        )
        for op in [op for op in loop.collect(Access) if op.memref is slow]:
            pairs = zip(indices.results(op.subscripts), region, strict=True)
            op.update(memref=fast)
            op.set_applications([application(indices, (x - start for x, (start, _) in pairs))])
        self._move(b, indices, slow, fast, region, is_back=False)
        if is_written:
            self._move(after, indices, slow, fast, region, is_back=True)
        after.insert(memref.Dealloc(fast))


@define_pass("affine-data-copy-generate", on=FunctionLike)
def generate_copies(
    function: FunctionLike,
    *,
    fast_mem_capacity: int | None = None,
    fast_mem_space: int = 1,
    generate_dma: bool = True,
    min_dma_transfer: int = 1024,
    skip_non_unit_stride_loops: bool = False,
    slow_mem_space: int = 0,
    tag_mem_space: int = 0,
) -> None:
    """Make each loop nest work on copies in fast memory, at the outermost depth where they fit.

    The capacity is in KiB. With `generate-dma`, rows of at least `min-dma-transfer` bytes move by
    DMA.
    """
    may_alias = aliasing_in(function)
    copier = _Copier(fast_mem_space, tag_mem_space if generate_dma else None, min_dma_transfer)
    pending = [loop for block in function.body.blocks for loop in inner_loops(block)]
    while pending:
        loop, indices = pending.pop(), Subscripts()
        regions = {
            buffer: region
            for buffer, region in regions_of(loop, indices, may_alias).items()
            if getattr(memref.type_of(buffer).memory_space, "value", 0) == slow_mem_space
        }
        fits = fast_mem_capacity is None or footprint_bytes(regions) <= 1024 * fast_mem_capacity
        if not fits or (skip_non_unit_stride_loops and loop.step != 1):
            pending += inner_loops(loop.body.entry)
            continue
        for buffer, (region, is_written) in regions.items():
            with ir.Attempt():
                copier.copy(loop, indices, buffer, region, is_written)
