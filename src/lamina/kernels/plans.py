"""Plans: how the schedule wants a kernel to be emitted, as plain values.

Loops are numbered as the op numbers them. `describe` returns what `lamina explain` prints.
"""

from collections.abc import Sequence
from typing import Literal, NamedTuple

from lamina import ir
from lamina.dialects.vector.base import Dim


class Tile(NamedTuple):
    """A block of the output that stays in vector registers while the reduction loops run."""

    #: All loops, outermost first. The parallel ones come before the others.
    order: Sequence[int]
    lane_loop: int
    lanes: int
    vectors: int = 1
    row_loop: int | None = None
    rows: int = 1
    #: Whether a product may be added without being rounded first.
    fuses_products: bool = True
    #: Whether each vector has `vscale` times `lanes` lanes. Every step is then masked.
    scalable: bool = False
    #: The distance between the tile's rows. If it is above 1, the row loop runs only from 0 to
    #: `row_gap`, and the tile's rows together cover the rest.
    row_gap: int = 1

    def vector_type(self, element: ir.Type) -> ir.VectorType:
        return ir.VectorType((self.lanes,), element, (self.scalable,))

    def span(self, loop: int) -> Dim:
        """Return how many iterations of a loop the tile covers, which may be scalable."""
        return Dim(self.step(loop), self.scalable and loop == self.lane_loop)

    def step(self, loop: int) -> int:
        """Return how many iterations of a loop the tile covers if `vscale` is 1."""
        if loop == self.lane_loop:
            return self.lanes * self.vectors
        return self.rows if loop == self.row_loop and self.row_gap == 1 else 1

    def describe(self) -> str:
        size = ("[{}]" if self.scalable else "{}").format
        shape = f"{self.rows} x {size(self.vectors * self.lanes)}"
        return f"{shape} tile of {size(self.lanes)}-lane vectors along loop {self.lane_loop}"


class Partition(NamedTuple):
    """Each thread gets one chunk of a parallel loop, whose length is a multiple of `step`."""

    loop: int
    step: Dim
    threads: int


def _threads(partition: Partition | None) -> str:
    return f"; loop {partition.loop} on {partition.threads} threads" if partition else ""


class Packing(NamedTuple):
    """One input of a contraction is copied into panels, which the tile reads in order."""

    operand: int
    #: When to pack: by cache block in each call, whole before an enclosing loop, or whole at load.
    #: An input that is read only once, or is already laid out like a panel, is never packed.
    when: Literal["blocks", "loop", "load", "never"]
    #: The input's other parallel loops, and its reduction loops, in the order of its dimensions.
    batches: Sequence[int]
    depths: Sequence[int]
    #: The cache block sizes of `depths[0]` and of the lane loop. None leaves a loop untiled.
    depth_block: int | None
    column_block: int | None
    #: Whether each block of columns fetches the next from memory while it computes.
    prefetches: bool = False

    def describe(self) -> str:
        if self.when == "never":
            return f"; {self.depth_block} steps at a time" if self.depth_block else ""
        if self.when == "load":
            return f"; input {self.operand} is a weight, packed once at load"
        if self.when == "loop":
            return f"; input {self.operand} packed once, outside the loop"
        depth, columns = (size or "all" for size in (self.depth_block, self.column_block))
        return f"; input {self.operand} packed in blocks of {depth} steps and {columns} columns"


class TilePlan(NamedTuple):
    tile: Tile
    packing: Packing | None = None
    partition: Partition | None = None
    #: An input that comes from memory row by row, and that each step prefetches.
    streamed: int | None = None

    def describe(self) -> str:
        packing = self.packing.describe() if self.packing else ""
        return self.tile.describe() + packing + _threads(self.partition)


class TransposePlan(NamedTuple):
    """A transpose in square tiles, which span the input's and the output's contiguous loops."""

    order: Sequence[int]
    read_loop: int
    write_loop: int
    side: int
    partition: Partition | None = None

    def describe(self) -> str:
        return f"transposed in squares of {self.side}{_threads(self.partition)}"


class FourierPlan(NamedTuple):
    """A Fourier transform of rows of `size` elements, which keeps the first `frequencies`."""

    size: int
    frequencies: int
    #: The sign of the exponent, which is negative in a forward transform.
    sign: int
    radices: Sequence[int]
    #: Whether each two real samples are taken as one complex number, which halves the work.
    pairs_samples: bool
    lanes: int
    threads: int
    #: The minimum number of blocks of `lanes` rows for each thread.
    min_blocks: int

    def describe(self) -> str:
        radices = ", ".join(map(str, self.radices))
        return (
            f"Fourier transform of {self.size}: radices {radices}, on {self.lanes} rows at a time"
        )


class ChainPlan(NamedTuple):
    """Several kernels run together on a few rows at a time, which stay in the cache."""

    tiles: Sequence[Tile]
    #: The loop of each kernel that walks the rows.
    row_loops: Sequence[int]
    rows: int
    #: The index of the kernel with the most work. `partition` divides its row loop.
    largest: int
    partition: Partition | None = None

    def describe(self) -> str:
        return f"run together in {self.rows}-row blocks{_threads(self.partition)}"


class OuterProductPlan(NamedTuple):
    """A product of matrices that accumulates in a square of SME's tiles."""

    row_loop: int
    column_loop: int
    depth_loop: int
    #: The inputs that vary along the rows and along the columns.
    sides: tuple[int, int]
    tiles: int
    partition: Partition | None = None

    def describe(self) -> str:
        return f"outer products in {self.tiles} x {self.tiles} SME tiles{_threads(self.partition)}"
