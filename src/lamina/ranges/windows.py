"""The part of a tensor or a buffer that a slice selects, and whether two such parts overlap."""

from typing import NamedTuple, Self

from lamina import ir
from lamina.ranges.intervals import Interval
from lamina.spec import Index, Slice, static_if_known


class SliceDim(NamedTuple):
    """The offset, size and stride of a slice in one dimension."""

    offset: Index
    size: Index
    stride: Index

    @property
    def hull(self) -> Interval | None:
        """The interval from the first index to the last, if static with a positive stride."""
        offset, size, stride = self
        if isinstance(offset, int) and isinstance(size, int) and isinstance(stride, int):
            return Interval(offset, offset + (size - 1) * stride) if stride > 0 else None
        return None

    def misses(self, other: "SliceDim") -> bool:
        a, b = self.hull, other.hull
        return a is not None and b is not None and (a.high < b.low or b.high < a.low)

    def covers(self, other: "SliceDim") -> bool:
        a, b = self.hull, other.hull
        if a is None or b is None or self.stride != 1:
            return self == other
        return b.within(a)


class Window(NamedTuple):
    """The elements that a slice selects, in a form that can be compared.

    For a rank-reducing slice, `units` marks the remaining dimensions of size 1. That distinguishes
    slices that select the same elements but drop different unit dimensions.
    """

    spans: tuple[SliceDim, ...]
    units: tuple[bool, ...] | None
    is_whole: bool

    @classmethod
    def of(cls, op: Slice, whole: ir.Type, part: ir.Type) -> Self:
        assert isinstance(whole, ir.ShapedType)
        assert isinstance(part, ir.ShapedType)
        spans, is_whole = [], True
        for extent, *indices in zip(whole.shape, op.offsets, op.sizes, op.strides, strict=True):
            span = SliceDim(*map(static_if_known, indices))
            # A slice that is as long as its dimension is in bounds only if it starts at 0.
            is_full = span.size == extent and span.stride == 1
            spans.append(SliceDim(0, extent, 1) if is_full else span)
            is_whole &= is_full
        units = None if part.rank == whole.rank else tuple(size == 1 for size in part.shape)
        return cls(tuple(spans), units, is_whole)

    def misses(self, other: "Window") -> bool:
        return any(map(SliceDim.misses, self.spans, other.spans))

    def covers(self, other: "Window") -> bool:
        return all(map(SliceDim.covers, self.spans, other.spans))
