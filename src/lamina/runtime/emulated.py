"""Calling a function that runs under the emulator.

Arguments are checked and laid out as for a native call. The frame and its buffers then go to the
other process, and the results come back as if native code had allocated them.
"""

import ctypes
import struct
from collections.abc import Sequence
from contextlib import ExitStack

import numpy as np

from lamina import ir
from lamina.runtime import calls
from lamina.runtime.arguments import Array
from lamina.runtime.descriptors import descriptor_of, read_descriptor
from lamina.runtime.dtypes import dtype_of
from lamina.runtime.emulation import Guest, GuestCall
from lamina.runtime.function import Code, Entry, Function, check_not_freed, entry_symbol
from lamina.runtime.jit import process
from lamina.targets.abi import GLOBAL_POINTER

#: A copy in the guest keeps its address modulo this, since a program may assume an alignment.
_ALIGNMENT = 256


def _span(shape: Sequence[int], strides: Sequence[int], itemsize: int) -> tuple[int, int]:
    """Return how many bytes a view spans before its first element, and in total.

    The strides are in bytes.
    """
    if 0 in shape:
        return 0, 0
    reaches = [(size - 1) * stride for size, stride in zip(shape, strides, strict=True)]
    return -sum(min(0, reach) for reach in reaches), sum(map(abs, reaches)) + itemsize


class _Crossing:
    """Moves the buffers of one call between this process and the guest."""

    def __init__(self, call: GuestCall, code: Code, cleanup: ExitStack) -> None:
        self._call, self._code, self._cleanup = call, code, cleanup
        #: The allocated pointers of the results, or under the sanitizer their records.
        self.allocations = set[int]()

    def free_later(self, address: int) -> int:
        self._cleanup.callback(self._call.free, address)
        return address

    def send(self, type: ir.Type, slot: int) -> tuple[bytes, Array, int]:
        """Copy the memref argument at address `slot` to the guest.

        Return the bytes of its slot in the guest's frame, a view of the local buffer, and the
        guest's address of its first element.
        """
        remote, is_ranked = self._call.process, isinstance(type, ir.MemRefType)
        rank, address = (
            (type.rank, slot)
            if isinstance(type, ir.MemRefType)
            else struct.unpack("2q", ctypes.string_at(slot, 16))
        )
        _, view = read_descriptor(address, rank, ir.element_type(type))
        _, aligned, *rest = memoryview(ctypes.string_at(address, 8 * (3 + 2 * rank))).cast("q")
        before, size = _span(view.shape, view.strides, view.itemsize)
        here = aligned + rest[0] * view.itemsize - before
        there = self.free_later(remote.allocate(size + _ALIGNMENT))
        there += (here - there) % _ALIGNMENT
        if size:
            remote.write(there, memoryview((ctypes.c_char * size).from_address(here)))
        record = self._call.borrow(there, size) if self._code.sanitize else 0
        data = struct.pack(f"{3 + 2 * rank}q", record, aligned + there - here, *rest)
        if not is_ranked:
            data = struct.pack("2q", rank, self.free_later(remote.store(data)))
        return data, view, there + before

    def fetch(
        self, first: int, shape: Sequence[int], strides: Sequence[int], dtype: np.dtype[np.generic]
    ) -> Array:
        before, size = _span(shape, strides, dtype.itemsize)
        if not size:
            return np.empty(shape, dtype)
        return np.ndarray(shape, dtype, self._call.read(first - before, size), before, strides)

    def receive(self, type: ir.Type, data: bytes, loc: ir.Location) -> Array:
        """Copy a memref result from the guest, given the bytes of its slot in the guest's frame."""
        if isinstance(type, ir.UnrankedMemRefType):
            rank, address = struct.unpack("2q", data)
            data = self._call.read(self.free_later(address), 8 * (3 + 2 * rank))
        allocated, aligned, offset, *extents = memoryview(data).cast("q")
        if self._code.sanitize:
            check_not_freed(self._call.record(allocated), self._code, loc)
        self.allocations.add(allocated)
        dtype, rank = dtype_of(ir.element_type(type)), len(extents) // 2
        strides = [stride * dtype.itemsize for stride in extents[rank:]]
        return self.fetch(aligned + offset * dtype.itemsize, extents[:rank], strides, dtype)


def _allocated(data: bytes) -> int:
    malloc = ctypes.CFUNCTYPE(ctypes.c_void_p, ctypes.c_size_t)(("malloc", process()))
    if not (address := malloc(len(data) or 1)):
        raise ir.Error(f"cannot allocate {len(data)} bytes")
    return int(ctypes.memmove(address, data, len(data)))


def _as_returned(type: ir.Type, array: Array) -> bytes:
    """Copy a result to this process's heap, and return the bytes of its frame slot."""
    address = _allocated(array.tobytes())
    layout = ir.StridedLayout(ir.row_major_strides(array.shape))
    data = struct.pack("2q", address, address) + descriptor_of(array, layout, 0)[16:]
    is_ranked = isinstance(type, ir.MemRefType)
    return data if is_ranked else struct.pack("2q", array.ndim, _allocated(data))


class EmulatedFunction(Function):
    """A function that runs under the emulator. Its `code.library` is a `Guest`."""

    def __init__(self, entry: Entry, code: Code) -> None:
        # The guest does the sanitizing, so `Function` sees plain code whose results it owns.
        super().__init__(entry, code._replace(sanitize=False, as_written=False))
        self._remote = code

    def _run(self, call: calls.Call, frame: int) -> None:
        guest: Guest = self._remote.library
        with guest.call() as remote_call, ExitStack() as cleanup:
            if self._remote.sanitize:
                cleanup.callback(remote_call.finish)
            self._cross(remote_call, _Crossing(remote_call, self._remote, cleanup), frame)

    def _cross(self, call: GuestCall, crossing: _Crossing, frame: int) -> None:
        entry, code, offsets = self._entry, self._remote, self._offsets
        data, stated = bytearray(ctypes.string_at(frame, offsets[-1])), entry.signature.inputs
        written: list[tuple[Array, int]] = []
        for index, type in enumerate(entry.lowered.inputs):
            if ir.is_memref(type):
                slot, view, first = crossing.send(type, frame + offsets[index])
                data[offsets[index] : offsets[index + 1]] = slot
                is_tensor = index < len(stated) and ir.is_tensor(stated[index])
                if index in entry.donated or not (is_tensor or index in entry.unwritten):
                    written.append((view, first))
        address = crossing.free_later(call.process.store(bytes(data)))
        try:
            call.run(call.process.address(entry_symbol(entry.name)), address, code.locate)
        finally:  # Writes that came before a fault are copied back too.
            for view, first in written if call.process.is_usable else ():
                view[...] = crossing.fetch(first, view.shape, view.strides, view.dtype)
        data[:], buffers = call.read(address, len(data)), []
        for index, type in enumerate(entry.lowered.results, len(entry.lowered.inputs)):
            slot, at = bytes(data[offsets[index] : offsets[index + 1]]), frame + offsets[index]
            if ir.is_memref(type):
                buffers.append((at, type, crossing.receive(type, slot, entry.loc)))
            else:
                ctypes.memmove(at, slot, len(slot))
        if code.sanitize:
            call.check_for_leaks(crossing.allocations, code.locate)
        elif not code.as_written:
            for allocated in crossing.allocations - {GLOBAL_POINTER}:
                crossing.free_later(allocated)
        for at, type, array in buffers:
            slot = _as_returned(type, array)
            ctypes.memmove(at, slot, len(slot))
