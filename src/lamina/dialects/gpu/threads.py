"""What one thread of a kernel can ask and do: its ids, dynamic shared memory and printing."""

from collections.abc import Iterable, Sequence

from lamina import ir
from lamina.dialects.gpu.attributes import AXES, WORKGROUP, Dimension
from lamina.spec import (
    ANY_INTEGER,
    FLOAT,
    RANKED_MEMREF,
    WRITE,
    Effect,
    OpDef,
    Operands,
    OptionalProp,
    Prop,
    Pure,
    Result,
    kinds,
)
from lamina.text import Parser, Printer

_BOUND = "(`upper_bound` $upper_bound^)? attr-dict"


class Coordinate(Pure):
    """An id or a size along one axis."""

    dimension = Prop(Dimension.kind())
    upper_bound = OptionalProp(kinds.INDEX)
    result = Result(ir.INDEX)
    syntax = f"custom<axis>($dimension) {_BOUND}"

    @property
    def axis(self) -> int:
        return AXES.index(self.dimension)

    @classmethod
    def parse_axis(cls, p: Parser) -> ir.Attribute:
        return p.attribute_of_kind(Dimension.kind())

    def print_axis(self, p: Printer) -> None:
        p.write(f" {self.dimension}")

    def result_names(self) -> Sequence[str | None]:
        return [f"{self.name.removeprefix('gpu.')}_{self.dimension}"]


class ThreadId(Coordinate, name="gpu.thread_id"):
    """The thread's place in its block."""


class BlockId(Coordinate, name="gpu.block_id"):
    """The block's place in the grid."""


class GlobalId(Coordinate, name="gpu.global_id"):
    """The thread's place in the grid."""


class BlockDim(Coordinate, name="gpu.block_dim"):
    """The threads of a block."""


class GridDim(Coordinate, name="gpu.grid_dim"):
    """The blocks of the grid."""


class ClusterId(Coordinate, name="gpu.cluster_id"):
    """The cluster's place in the grid."""


class ClusterDim(Coordinate, name="gpu.cluster_dim"):
    """The clusters of the grid."""


class ClusterBlockId(Coordinate, name="gpu.cluster_block_id"):
    """The block's place in its cluster."""


class ClusterDimBlocks(Coordinate, name="gpu.cluster_dim_blocks"):
    """The blocks of a cluster."""


class SubgroupQuery(Pure):
    upper_bound = OptionalProp(kinds.INDEX)
    result = Result(ir.INDEX)
    syntax = f"{_BOUND} `:` type($result)"


class LaneId(SubgroupQuery, name="gpu.lane_id"):
    """The thread's place in its subgroup."""

    syntax = _BOUND


class SubgroupId(SubgroupQuery, name="gpu.subgroup_id"):
    """The subgroup's place in its block."""


class NumSubgroups(SubgroupQuery, name="gpu.num_subgroups"):
    """The subgroups of a block."""


class SubgroupSize(SubgroupQuery, name="gpu.subgroup_size"):
    """The lanes of a subgroup."""


class DynamicSharedMemory(Pure, name="gpu.dynamic_shared_memory"):
    """The block's bytes of workgroup memory whose number the launch gives."""

    result = Result(RANKED_MEMREF.of(ir.I8).of_rank(1))
    syntax = "attr-dict `:` type($result)"

    def verify(self) -> None:
        type = self.result.type
        assert isinstance(type, ir.MemRefType)
        self.require(type.memory_space is WORKGROUP, f"needs the memory space {WORKGROUP}")
        self.require(not type.is_static, "needs a dynamic size")


class Printf(OpDef, name="gpu.printf"):
    """Prints numbers as C's `printf` does."""

    format = Prop(kinds.STRING)
    arguments = Operands(ANY_INTEGER | ir.INDEX | FLOAT)
    syntax = "$format attr-dict (`,` $arguments^ `:` type($arguments))?"

    def effects(self) -> Iterable[Effect] | None:
        return [Effect(WRITE)]
