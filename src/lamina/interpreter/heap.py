"""The checked heap: allocations that know their state, and buffers that view them."""

from collections import Counter
from collections.abc import Callable, Sequence
from typing import Any, Literal, NamedTuple

import numpy as np

from lamina import ir
from lamina.interpreter.values import (
    MAX_ELEMENTS,
    Array,
    Undefined,
    array_of,
    from_bytes,
    positions,
    require_no_negative,
    size_in_bytes,
    tabulate,
    to_bytes,
)

#: A "tensor" buffer is one that bufferization has yet to place, so freeing it is optional.
Storage = Literal["heap", "stack", "global", "constant", "argument", "tensor"]
_UNWRITTEN, _WRITTEN, _POISONED = b"\0", b"\1", b"\2"


class MemoryFault(ir.Error):
    """A misuse of memory. If it has no location, it gets that of the op that was running."""


def require_copyable(
    source: Sequence[int], target: Sequence[int], fault: Callable[[str], ir.Error] = MemoryFault
) -> None:
    if tuple(source) != tuple(target):
        raise fault(f"out-of-bounds copy: from a shape of {list(source)} to one of {list(target)}")


class Allocation:
    def __init__(
        self, heap: "Heap", size: int, storage: Storage, loc: ir.Location, address: int
    ) -> None:
        self.heap = heap
        self.data = bytearray(size)
        #: For each byte, whether it is unwritten, written or poisoned.
        self.states = bytearray(size)
        self.storage = storage
        self.loc = loc
        self.address = address
        self.freed_at: ir.Location | None = None

    def fault(self, message: str) -> ir.Error:
        error = MemoryFault(message).note("the buffer was allocated here", self.loc)
        if self.freed_at is None:
            return error
        end = "its scope ended with this op" if self.storage == "stack" else "it was freed here"
        return error.note(end, self.freed_at)

    def release(self, loc: ir.Location) -> None:
        self.freed_at = loc
        self.data = self.states = bytearray()

    def read(self, first: int, type: ir.Type) -> Any:
        if isinstance(type, ir.VectorType):
            lane = type.element_type
            starts = range(first, first + size_in_bytes(type), size_in_bytes(lane))
            return array_of(type.shape, (self.read(start, lane) for start in starts))
        place = slice(first, first + size_in_bytes(type))
        states = self.states[place]
        if _UNWRITTEN in states:
            return None
        if _POISONED in states:
            return Undefined()
        if ir.is_memref(type):
            return self.heap.stored[from_bytes(self.data[place], ir.I64)]
        return from_bytes(self.data[place], type)

    def write(self, first: int, type: ir.Type, value: Any) -> None:
        size = size_in_bytes(type)
        place = slice(first, first + size)
        if value is None or isinstance(value, Undefined):
            self.states[place] = (_UNWRITTEN if value is None or value.fault else _POISONED) * size
        elif isinstance(type, ir.VectorType):
            starts = range(first, first + size, size_in_bytes(type.element_type))
            for start, lane in zip(starts, value.flat, strict=True):
                self.write(start, type.element_type, lane)
        elif isinstance(value, Buffer):
            self.write(first, ir.I64, len(self.heap.stored))
            self.heap.stored.append(value)
        else:
            self.states[place], self.data[place] = _WRITTEN * size, to_bytes(value, type)


class Heap:
    def __init__(self) -> None:
        self.live: dict[Allocation, None] = {}
        #: The buffers that have been stored in buffers, by handle.
        self.stored: list[Buffer] = []
        #: The number of extra owners of each buffer that async tasks share.
        self.other_owners: Counter[Allocation] = Counter()
        self._next_address = 4096

    def allocate(
        self,
        shape: Sequence[int],
        element: ir.Type,
        storage: Storage,
        loc: ir.Location,
        layout: ir.StridedLayout | None = None,
    ) -> "Buffer":
        """Allocate a buffer. Any stride or offset that the layout leaves dynamic is row-major."""
        require_no_negative(shape)
        strides, offset = list(ir.row_major_strides(shape)), 0
        if layout:
            pairs = zip(layout.strides, strides, strict=True)
            strides = [dense if stride == ir.DYNAMIC else stride for stride, dense in pairs]
            offset = max(0, layout.offset)
        last = offset + sum(
            (size - 1) * stride for size, stride in zip(shape, strides, strict=True)
        )
        if any(stride < 0 for stride in strides):
            raise ir.Error("the interpreter cannot allocate a buffer with negative strides")
        count = 0 if 0 in shape else last + 1
        if count > MAX_ELEMENTS * 8:
            raise ir.Error(
                f"this buffer is past the interpreter's limit of {MAX_ELEMENTS * 8} elements"
            )
        allocation = Allocation(
            self, count * size_in_bytes(element), storage, loc, self._next_address
        )
        self._next_address += (len(allocation.data) // 4096 + 1) * 4096
        if storage == "heap":
            self.live[allocation] = None
        return Buffer(allocation, element, tuple(shape), tuple(strides), offset)

    def allocate_as(
        self, type: ir.Type, shape: Sequence[int], storage: Storage, loc: ir.Location
    ) -> "Buffer":
        """Allocate a buffer with the element type and the layout of a memref type."""
        layout = type.strided if isinstance(type, ir.MemRefType) else None
        return self.allocate(shape, ir.element_type(type), storage, loc, layout)

    def free(self, allocation: Allocation, loc: ir.Location) -> None:
        if self.other_owners[allocation]:
            self.other_owners[allocation] -= 1
            return
        if allocation.storage not in ("heap", "tensor"):
            raise allocation.fault(
                f"invalid free: this is {allocation.storage} memory, not heap memory"
            )
        if allocation.freed_at:
            raise allocation.fault("double free")
        allocation.release(loc)
        self.live.pop(allocation, None)

    def leak(self) -> MemoryFault | None:
        for allocation in self.live:
            others = f", and {len(self.live) - 1} more buffers" * (len(self.live) > 1)
            message = (
                f"memory leak: {len(allocation.data)} bytes allocated here are never freed{others}"
            )
            return MemoryFault(message, allocation.loc)
        return None


class Buffer(NamedTuple):
    """A memref. `start` is in bytes; the strides and the offset from there are in elements."""

    allocation: Allocation
    element: ir.Type
    shape: tuple[int, ...]
    strides: tuple[int, ...]
    offset: int = 0
    start: int = 0

    @property
    def address(self) -> int:
        return self.allocation.address + self.start

    @property
    def is_dense(self) -> bool:
        dims = zip(self.shape, self.strides, ir.row_major_strides(self.shape), strict=True)
        return 0 in self.shape or all(size == 1 or stride == dense for size, stride, dense in dims)

    def require_live(self, access: str) -> None:
        if self.allocation.freed_at:
            raise self.allocation.fault(f"use after free: this {access} is of freed memory")

    def _first_byte(self, indices: Sequence[int], access: str) -> int:
        self.require_live(access)
        allocation, position = self.allocation, self.offset
        for dim, index in enumerate(indices):
            if not 0 <= index < self.shape[dim]:
                where = f"index {index} of dimension {dim}, whose size is {self.shape[dim]}"
                raise allocation.fault(f"out-of-bounds {access} at {where}")
            position += index * self.strides[dim]
        size = size_in_bytes(self.element)
        first = self.start + position * size
        if not 0 <= first <= len(allocation.data) - size:
            where = f"byte {first} of an allocation of {len(allocation.data)}"
            raise allocation.fault(f"out-of-bounds {access} at {where}")
        return first

    def peek(self, indices: Sequence[int]) -> Any:
        """The element, or None if it has not been written."""
        return self.allocation.read(self._first_byte(indices, "read"), self.element)

    def store(self, indices: Sequence[int], value: Any) -> None:
        first = self._first_byte(indices, "write")
        if self.allocation.storage == "constant":
            raise self.allocation.fault("write to a constant")
        self.allocation.write(first, self.element, value)

    def contents(self) -> Array:
        self.require_live("read")
        return tabulate(self.shape, self.peek)

    def fill_from(self, array: Array) -> "Buffer":
        require_copyable(array.shape, self.shape, self.allocation.fault)
        for indices, element in zip(positions(self.shape), array.flat, strict=True):
            self.store(indices, element)
        return self


Container = Buffer | Array


def element_of(container: Container, indices: Sequence[int], loc: ir.Location) -> Any:
    """Read an element of a buffer or a tensor for the op at `loc`, checking the bounds.

    An element that was never written gives an `Undefined`.
    """
    if isinstance(container, Buffer):
        element, fault = container.peek(indices), container.allocation.fault
    else:
        element, fault = container[checked(container, indices)], MemoryFault
    if isinstance(element, np.ndarray):
        lanes = (Undefined(loc, fault) if lane is None else lane for lane in element.flat)
        return array_of(element.shape, lanes)
    return Undefined(loc, fault) if element is None else element


def elements_of(container: Container, loc: ir.Location) -> Array:
    return tabulate(container.shape, lambda position: element_of(container, position, loc))


def set_element(container: Container, indices: Sequence[int], element: Any) -> None:
    if isinstance(container, Buffer):
        container.store(indices, element)
    else:
        container[checked(container, indices)] = element


def writable(container: Container) -> Container:
    """Return what a destination-style op writes to: a buffer itself, or a copy of a tensor."""
    return container if isinstance(container, Buffer) else container.copy()


def tensors_among(*containers: Container) -> list[Array]:
    """Return the tensors among a destination-style op's outputs, which are its results."""
    return [container for container in containers if not isinstance(container, Buffer)]


def checked(array: Array, indices: Sequence[int]) -> tuple[int, ...]:
    """Bounds-check the indices of an element, or the leading indices of a subarray."""
    for index, size in zip(indices, array.shape, strict=False):
        if not 0 <= index < size:
            where = f"{list(indices)}, in a shape of {list(array.shape)}"
            raise MemoryFault(f"out-of-bounds access at {where}")
    return tuple(indices)
