"""Serves the GPU requests of compiled code. This module imports nothing of the compiler.

The code calls `lamina_gpu_request` with its plan (a JSON table of kernels and requests), the index
of a request in the plan, and a frame. The frame holds the op's source position, a word for the
result, a word for the status, and then the operands.
"""

import base64
import ctypes
import json
import os
import sys
import threading
from collections.abc import Sequence
from contextlib import suppress
from ctypes import c_int64, c_void_p
from functools import cache
from math import prod
from typing import Any

from lamina import ir
from lamina.ir.errors import diagnostic
from lamina.ir.location import file_position
from lamina.runtime import calls, jit
from lamina.runtime.gpu.choice import claim_driver, driver_of
from lamina.runtime.gpu.interface import HOST_ACCESS, Device, KernelAssertionError, Launch
from lamina.runtime.gpu.memory import Memory, Memref
from lamina.targets.abi import MAX_THREADS_PER_BLOCK

#: The length of the hexadecimal digest that a plan starts with.
DIGEST_LENGTH = 64
_lock = threading.RLock()
_memory = Memory()
#: An LRU cache of plans by digest, with the most recently used last. Evicted plans are unloaded.
_plans: dict[bytes, "_Plan"] = {}
_MAX_PLANS = 64
#: For each running call, the number of its current device and its last error message.
_picked: dict[int, int] = {}
_messages: dict[int, Any] = {}


@cache
def device_of(backend: str, number: int) -> Device:
    return driver_of(backend).open_device(number)


def _number(data: bytes) -> int:
    return int.from_bytes(data, "little", signed=True)


def _flush() -> None:
    """Flush the standard output of both Python and C, since a device may print through either."""
    sys.stdout.flush()
    jit.process().fflush(None)


def _operand(frame: int, offset: int, size: int, rank: int | None, is_written: bool) -> Any:
    if rank is None:
        return ctypes.string_at(frame + offset, size)
    _, aligned, first, *rest = (c_int64 * (3 + 2 * rank)).from_address(frame + offset)
    return Memref(aligned, first, tuple(rest[:rank]), tuple(rest[rank:]), size, is_written)


class _Plan:
    """A program's kernels and requests. Each kind of request has a method of the same name."""

    def __init__(self, text: bytes) -> None:
        plan = json.loads(text[DIGEST_LENGTH:])
        self._backend, self._code = plan["backend"], plan["modules"]
        self._requests, self.reports_failures = plan["requests"], plan["reports_failures"]
        self._loaded: dict[tuple[Device, str], Any] = {}
        self._busy: set[Device] = set()
        self._call = 0

    def serve(self, number: int, frame: int, call: int) -> int | None:
        kind, operands, details = self._requests[number]
        claim_driver(self._backend)
        self._call = call
        result: int | None = getattr(self, kind)(
            *(_operand(frame, *o) for o in operands), **details
        )
        return result

    def unload(self) -> None:
        for (device, _), module in self._loaded.items():
            device.synchronize()
            device.unload(module)

    def gives_result(self, number: int) -> bool:
        return bool(self._requests[number][0] == "allocate")

    @property
    def _device(self) -> Device:
        device = device_of(self._backend, _picked[self._call])
        self._busy.add(device)
        return device

    def pick(self, number: bytes) -> None:
        device_of(self._backend, _number(number))
        _picked[self._call] = _number(number)

    def allocate(self, size: bytes, *, is_shared: bool) -> int:
        return _memory.allocate(None if is_shared else self._device, _number(size), self._call)

    def release(self, address: bytes) -> None:
        _memory.release(_number(address))

    def access(self, address: bytes, *, name: str) -> None:
        if _memory.is_on_device(_number(address)):
            raise ir.Error(f"'{name}' op {HOST_ACCESS}")

    def copy(self, target: Memref, source: Memref) -> None:
        _memory.copy(target, source)

    def fill(self, target: Memref, element: bytes) -> None:
        _memory.fill(target, element)

    def wait(self, *returned: bytes) -> None:
        """Wait for the devices, and move the buffers that the program returns to host memory."""
        while self._busy:
            self._busy.pop().synchronize()
        for address in returned:
            _memory.release(_number(address), keeps_elements=True)

    def launch(
        self, *operands: Any, module: str, kernel: str, known: Sequence[int] | None, speaks: bool
    ) -> None:
        sizes, arguments = [_number(size) for size in operands[:10]], operands[10:]
        grid, block, cluster = ((sizes[i], sizes[i + 1], sizes[i + 2]) for i in (0, 3, 6))
        _check_sizes(sizes, known)
        if not prod(grid) * prod(block):
            return
        device = self._device
        if (device, module) not in self._loaded:
            self._loaded[device, module] = device.load(base64.b64decode(self._code[module]))
        if speaks:
            _flush()
        with _memory.on_device(device, [a for a in arguments if isinstance(a, Memref)]) as views:
            given = [views.pop(0) if isinstance(a, Memref) else a for a in arguments]
            clusters = cluster if cluster != (1, 1, 1) else None
            device.launch(
                self._loaded[device, module], Launch(kernel, grid, block, sizes[9], given, clusters)
            )
            if speaks:
                try:
                    device.synchronize()
                finally:
                    _flush()


def _check_sizes(sizes: Sequence[int], known: Sequence[int] | None) -> None:
    grid, block, cluster = sizes[:3], sizes[3:6], sizes[6:9]
    if min(sizes) < 0:
        raise ir.Error("a launch has a negative size")
    if prod(block) > MAX_THREADS_PER_BLOCK:
        raise ir.Error(f"a block may have at most {MAX_THREADS_PER_BLOCK} threads")
    if known and block != known:
        raise ir.Error(f"this kernel must be launched with blocks of {tuple(known)}")
    if any(not size or blocks % size for blocks, size in zip(grid, cluster, strict=True)):
        raise ir.Error("a grid must be a whole number of clusters")


def _serve(text: int, number: int, frame: int, call: int) -> None:
    _picked.setdefault(call, 0)
    key = ctypes.string_at(text, DIGEST_LENGTH)
    plan = _plans[key] = _plans.pop(key) if key in _plans else _Plan(ctypes.string_at(text))
    try:
        c_int64.from_address(frame + 8).value = plan.serve(number, frame, call) or 0
    except KernelAssertionError as error:
        if not plan.reports_failures or plan.gives_result(number):
            raise
        print(diagnostic("error", error.message, ir.UNKNOWN), file=sys.stderr)
    if len(_plans) > _MAX_PLANS:
        with suppress(ir.Error):  # An error from another program's device must not fail this call.
            _plans.pop(next(iter(_plans))).unload()


def _request(text: int, number: int, frame: int, call: int) -> None:
    """Serve a request, and set the frame's status to 0 or to the address of an error message.

    Exceptions are caught here, because they cannot propagate through compiled code.
    """
    status = c_int64.from_address(frame + 16)
    with suppress(KeyboardInterrupt), _lock:
        try:
            _serve(text, number, frame, call)
            status.value = 0
        except (Exception, SystemExit) as error:
            message = error.message if isinstance(error, ir.Error) else repr(error)
            if isinstance(error, ir.Error) and (at := file_position(error.loc)):
                c_int64.from_address(frame).value = at.line << 32 | at.column
            _messages[call] = ctypes.create_string_buffer(message.encode(errors="replace"))
            status.value = ctypes.addressof(_messages[call])


def _end_call(call: int, has_failed: bool) -> None:
    if call not in _picked:  # A call that made no request need not wait for the lock.
        return
    with _lock:
        _picked.pop(call, None)
        _messages.pop(call, None)
        with suppress(ir.Error):  # The device may be why the call failed.
            _memory.end_call(call, has_failed)


_CALLBACK = ctypes.CFUNCTYPE(None, c_void_p, c_int64, c_void_p, c_void_p)(_request)
ADDRESS = ctypes.cast(_CALLBACK, c_void_p).value or 0
calls.AFTER_CALL.append(_end_call)
os.register_at_fork(
    before=_lock.acquire, after_in_parent=_lock.release, after_in_child=_lock.release
)
