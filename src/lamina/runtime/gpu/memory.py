"""Tracks where a program's buffers live, and moves their elements between host and device.

Every buffer has a range of host addresses. For a `gpu.alloc`, the range is only reserved, and
stands for a device buffer. Views, comparisons and ownership thus work alike for all buffers.
"""

import ctypes
from bisect import bisect_right, insort
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from math import prod
from operator import attrgetter
from typing import Any, NamedTuple

import numpy as np

from lamina import ir
from lamina.runtime.gpu.interface import Device, View

#: Devices hand out memory in units of at least this size.
_GRAIN = 64
#: A device copy of a host buffer keeps the buffer's alignment, up to this many bytes.
_ALIGNMENT = 256
_libc = ctypes.CDLL(None)
_libc.malloc.restype, _libc.malloc.argtypes = ctypes.c_void_p, [ctypes.c_size_t]
_libc.free.argtypes = [ctypes.c_void_p]
_start = attrgetter("start")


class Memref(NamedTuple):
    aligned: int
    offset: int
    sizes: tuple[int, ...]
    strides: tuple[int, ...]
    element_size: int
    is_written: bool = False

    @property
    def first(self) -> int:
        return self.aligned + self.offset * self.element_size

    @property
    def total(self) -> int:
        """The number of elements."""
        return prod(max(size, 0) for size in self.sizes)

    @property
    def extent(self) -> range:
        """The range of addresses from the view's lowest byte to its highest."""
        reaches = [(n - 1) * step for n, step in zip(self.sizes, self.strides, strict=True)]
        low, high = sum(min(r, 0) for r in reaches), sum(max(r, 0) for r in reaches) + 1
        return range(self.first + low * self.element_size, self.first + high * self.element_size)

    @property
    def is_dense(self) -> bool:
        pairs = zip(self.sizes, self.strides, ir.row_major_strides(self.sizes), strict=True)
        return all(size == 1 or stride == dense for size, stride, dense in pairs)

    def elements(self, memory: Any = None) -> Any:
        """Return a byte array of the elements, with a last axis for the bytes of each.

        It views `memory`, which is a copy of the extent, or by default the host's own memory.
        """
        extent, size = self.extent, self.element_size
        if memory is None:
            memory = (ctypes.c_char * len(extent)).from_address(extent.start)
        steps = [stride * size for stride in self.strides]
        start = self.first - extent.start
        return np.ndarray((*self.sizes, size), np.uint8, memory, start, (*steps, 1))


class Allocation(NamedTuple):
    start: int
    size: int
    #: None for `host_shared` memory, whose elements are on the host between launches.
    device: Device | None
    buffer: Any
    #: The address of the `Call` that made the allocation, or 0 once that call has ended.
    owner: int


class Memory:
    """The table of live `gpu.alloc` allocations, sorted by host address."""

    def __init__(self) -> None:
        self._allocations: list[Allocation] = []

    def allocate(self, device: Device | None, size: int, owner: int) -> int:
        """Allocate a buffer, and return the host address that stands for it.

        The program calls `release`, and then frees that address like any other.
        """
        size = (max(size, 1) + _GRAIN - 1) // _GRAIN * _GRAIN if size >= 0 else size
        if size < 0 or not (start := _libc.malloc(size)):
            raise ir.Error(f"cannot allocate {size} bytes")
        try:
            buffer = device.allocate(size) if device else None
        except BaseException:
            _libc.free(start)
            raise
        insort(self._allocations, Allocation(start, size, device, buffer, owner), key=_start)
        return int(start)

    def _find(self, address: int) -> Allocation | None:
        index = bisect_right(self._allocations, address, key=_start) - 1
        found = self._allocations[index] if index >= 0 else None
        return found if found and address < found.start + found.size else None

    def is_on_device(self, address: int) -> bool:
        return bool((found := self._find(address)) and found.device)

    def release(self, address: int, *, keeps_elements: bool = False) -> None:
        """Free the device buffer behind an address, if any, which leaves plain host memory."""
        if found := self._find(address):
            del self._allocations[bisect_right(self._allocations, address, key=_start) - 1]
            if found.device:
                try:
                    if keeps_elements:
                        found.device.download(found.buffer, 0, found.start, found.size)
                finally:
                    found.device.free(found.buffer)

    def end_call(self, owner: int, has_failed: bool) -> None:
        """Free the allocations of a failed call.

        Those of a successful call are kept, since it may have stored them in globals.
        """
        for found in [each for each in self._allocations if each.owner == owner]:
            if has_failed:
                self.release(found.start)
                _libc.free(found.start)
            else:
                self._allocations[self._allocations.index(found)] = found._replace(owner=0)

    def _on_device(self, view: Memref) -> Allocation | None:
        found, extent = self._find(view.aligned), view.extent
        if found is None or found.device is None:
            return None
        if view.total and not found.start <= extent.start < extent.stop <= found.start + found.size:
            raise ir.Error("this view reaches outside its buffer on the device")
        return found

    def _fetch(self, view: Memref, place: Allocation) -> Any:
        assert place.device
        return _download(place.device, place.buffer, place.start, view.extent)

    def _assign(self, target: Memref, elements: Any) -> None:
        if (place := self._on_device(target)) is None:
            target.elements()[...] = elements
            return
        assert place.device
        copy, extent = self._fetch(target, place), target.extent
        target.elements(copy)[...] = elements
        place.device.upload(place.buffer, extent.start - place.start, copy.ctypes.data, len(extent))

    def copy(self, target: Memref, source: Memref) -> None:
        if target.sizes != source.sizes:
            raise ir.Error(f"cannot copy a buffer of {source.sizes} to one of {target.sizes}")
        if not (size := source.total * source.element_size):
            return
        to, at, is_dense = (
            self._on_device(target),
            self._on_device(source),
            target.is_dense and source.is_dense,
        )
        if is_dense and to and at and to.device and to.device is at.device and to is not at:
            to.device.copy(
                to.buffer, target.first - to.start, at.buffer, source.first - at.start, size
            )
        elif is_dense and to and to.device and not at:
            to.device.upload(to.buffer, target.first - to.start, source.first, size)
        elif is_dense and at and at.device and not to:
            at.device.download(at.buffer, source.first - at.start, target.first, size)
        else:
            self._assign(target, source.elements(self._fetch(source, at) if at else None))

    def fill(self, target: Memref, element: bytes) -> None:
        if not target.total:
            return
        if target.is_dense and (place := self._on_device(target)) and place.device:
            place.device.fill(place.buffer, target.first - place.start, element, target.total)
        else:
            self._assign(target, np.frombuffer(element, np.uint8))

    def _staged_extent(self, view: Memref) -> range:
        """Return the addresses to upload for a view, in whole `_GRAIN`s if it is `host_shared`."""
        extent, found = view.extent, self._find(view.aligned)
        if found is None or extent.stop > found.start + found.size:
            return extent
        return range(extent.start, extent.stop + (found.start - extent.stop) % _GRAIN)

    @contextmanager
    def on_device(self, device: Device, views: Sequence[Memref]) -> Iterator[list[View]]:
        """Yield the views as kernel arguments, copying host buffers to the device and back."""
        places = [self._on_device(view) for view in views]
        if any(place and place.device is not device for place in places):
            raise ir.Error("a buffer of this launch is on another device")
        hosted = [v for v, place in zip(views, places, strict=True) if v.total and not place]
        with ExitStack() as cleanup:

            def temporary(start: int, size: int) -> Allocation:
                cleanup.callback(device.free, buffer := device.allocate(size))
                return Allocation(start, size, device, buffer, 0)

            copies = []
            for extent in _merged(map(self._staged_extent, hosted)):
                gap = extent.start % _ALIGNMENT
                copies.append(copy := temporary(extent.start - gap, gap + len(extent)))
                device.upload(copy.buffer, gap, extent.start, len(extent))

            def copy_of(view: Memref) -> Allocation:
                return next(c for c in copies if view.extent.stop <= c.start + c.size)

            def placed(view: Memref, place: Allocation | None) -> View:
                place = (place or copy_of(view)) if view.total else temporary(view.first, _GRAIN)
                return View(place.buffer, view.first - place.start, *view[1:])

            yield [placed(*pair) for pair in zip(views, places, strict=True)]
            for view in (view for view in hosted if view.is_written):
                _write_back(view, self._staged_extent(view), copy_of(view))


def _merged(extents: Iterator[range]) -> list[range]:
    merged: list[range] = []
    for extent in sorted(extents, key=_start):
        if merged and extent.start < merged[-1].stop:
            merged[-1] = range(merged[-1].start, max(merged[-1].stop, extent.stop))
        else:
            merged.append(extent)
    return merged


def _download(device: Device, buffer: Any, start: int, extent: range) -> Any:
    copy = np.empty(len(extent), np.uint8)
    device.download(buffer, extent.start - start, copy.ctypes.data, len(extent))
    return copy


def _write_back(view: Memref, extent: range, place: Allocation) -> None:
    """Copy a view's elements back to the host, but only if they changed: it may be read-only."""
    assert place.device
    if view.is_dense:
        view = Memref(extent.start, 0, (), (), len(extent))
    old, new = (
        view.elements(),
        view.elements(_download(place.device, place.buffer, place.start, extent)),
    )
    if not np.array_equal(old, new):
        old[...] = new
