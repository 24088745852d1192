"""Slices of tensors and memrefs: their fields, rank reduction, bounds and composition."""

from collections.abc import Sequence
from typing import NamedTuple, TypeVar

from lamina import ir
from lamina.dialects._shaped.extents import compute, is_size, ranked
from lamina.spec import Index, Operands, Prop, Slice, kinds, same_index

T = TypeVar("T")
BOX_SYNTAX = (
    "`` mixed($dynamic_offsets, $static_offsets) mixed($dynamic_sizes, $static_sizes) "
    "mixed($dynamic_strides, $static_strides) attr-dict"
)


class Box(NamedTuple):
    offsets: Sequence[Index]
    sizes: Sequence[Index]
    strides: Sequence[Index]


def find_dropped(
    shape: Sequence[int], full: Sequence[object], reduced: Sequence[object]
) -> frozenset[int] | None:
    """The unit dimensions of `shape` without which `full` is `reduced`, or None if there are none.

    Where there is a choice the outer ones go, so that the innermost dimension stays innermost.
    """
    dropped, unmatched = [], list(reduced)
    for dim in reversed(range(len(shape))):
        if unmatched and unmatched[-1] == full[dim]:
            unmatched.pop()
        elif shape[dim] == 1:
            dropped.append(dim)
        else:
            return None
    return None if unmatched else frozenset(dropped)


def without(items: Sequence[T], dropped: frozenset[int]) -> tuple[T, ...]:
    return tuple([item for dim, item in enumerate(items) if dim not in dropped])


def overrun_dim(shape: Sequence[int], box: Box) -> int | None:
    """A dimension in which the numbers of a box lie outside a shape."""
    for dim, (extent, offset, size, stride) in enumerate(zip(shape, *box, strict=True)):
        if extent == ir.DYNAMIC or not isinstance(offset, int):
            continue
        last = offset
        if isinstance(size, int) and isinstance(stride, int):
            last += (size - 1) * stride
        if max(offset, last) >= extent:
            return dim
    return None


class HasBox(Slice):
    """The fields of a `Slice`. As a first base, it puts them after those of the other bases."""

    dynamic_offsets = Operands(ir.INDEX)
    dynamic_sizes = Operands(ir.INDEX)
    dynamic_strides = Operands(ir.INDEX)
    static_offsets = Prop(kinds.I64_ARRAY)
    static_sizes = Prop(kinds.I64_ARRAY)
    static_strides = Prop(kinds.I64_ARRAY)

    @property
    def box(self) -> Box:
        return Box(self.offsets, self.sizes, self.strides)


class Subset(HasBox):
    """Relates a `part` to a box of a `whole`. The part may lack dimensions of size 1."""

    @property
    def whole(self) -> ir.Value:
        return self.operands[0]

    @property
    def part(self) -> ir.Value:
        return self.results[0]

    def _find_dropped(self) -> frozenset[int] | None:
        return find_dropped(self.static_sizes, self.static_sizes, ranked(self.part).shape)

    @property
    def dropped_dims(self) -> frozenset[int]:
        """The dimensions of the whole that the part lacks."""
        dropped = self._find_dropped()
        assert dropped is not None
        return dropped

    @property
    def kept_dims(self) -> tuple[int, ...]:
        """For each dimension of the part, that of the whole."""
        return without(range(len(self.static_sizes)), self.dropped_dims)

    @property
    def part_sizes(self) -> Sequence[Index]:
        return without(self.sizes, self.dropped_dims)

    @property
    def has_unit_strides(self) -> bool:
        return all(same_index(stride, 1) for stride in self.strides)

    @property
    def covers_whole(self) -> bool:
        return (
            all(same_index(offset, 0) for offset in self.offsets)
            and self.has_unit_strides
            and all(is_size(size, self.whole, dim) for dim, size in enumerate(self.sizes))
        )

    def has_box_of(self, other: "Subset") -> bool:
        """Whether two slices are known to select the same positions."""
        return len(self.static_sizes) == len(other.static_sizes) and all(
            all(map(same_index, mine, theirs))
            for mine, theirs in zip(self.box, other.box, strict=True)
        )

    def whole_indices(self, b: ir.Builder, indices: Sequence[Index]) -> list[Index]:
        """Where an element of the part lies in the whole."""
        offset, index, stride = ir.affine_dims(3)
        found, strides = self.offsets, self.strides
        for dim, given in zip(self.kept_dims, indices, strict=True):
            found[dim] = compute(b, offset + index * stride, found[dim], given, strides[dim])
        return found

    def whole_box(self, b: ir.Builder, inner: Box) -> Box:
        """Where a box of the part lies in the whole."""
        d0, d1 = ir.affine_dims(2)
        sizes, strides = self.sizes, self.strides
        for dim, size, stride in zip(self.kept_dims, inner.sizes, inner.strides, strict=True):
            sizes[dim], strides[dim] = size, compute(b, d0 * d1, strides[dim], stride)
        return Box(self.whole_indices(b, inner.offsets), sizes, strides)

    def verify(self) -> None:
        whole, part = ranked(self.whole), ranked(self.part)
        counts = {len(self.static_offsets), len(self.static_sizes), whole.rank}
        self.require(len(counts) == 1, f"needs {whole.rank} offsets, sizes and strides")
        self.require(whole.element_type is part.element_type, "cannot change the element type")
        if self._find_dropped() is None:
            raise self.error(f"selects a part of {whole} that does not have the type {part}")
        overrun = overrun_dim(whole.shape, self.box)
        self.require(overrun is None, f"goes out of bounds in dimension {overrun}")
