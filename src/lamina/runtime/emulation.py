"""Running a binary for another processor: it is linked with the runtime, and emulated."""

import ctypes
import sys
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from typing import TYPE_CHECKING, Self

from lamina import ir
from lamina.runtime import parts
from lamina.runtime.binaries import Binary
from lamina.runtime.calls import Call, Locate
from lamina.runtime.guest_process import Process
from lamina.targets import arm, toolchain
from lamina.targets.named import target_named

if TYPE_CHECKING:
    from ctypes import _CData


def _launch(objects: Sequence[bytes], libraries: Sequence[str] = ()) -> Process:
    target = target_named("aarch64")
    options = ["-rdynamic", "-Wl,--wrap=main", *libraries, *toolchain.loader_options(target)]
    with toolchain.linked(target, objects, options) as executable:
        return Process(executable)


def _features_of(process: Process) -> set[str]:
    return arm.reported(partial(process.call, "getauxval"))


def emulated_features() -> set[str]:
    """Return the features of the emulated processor. This links and emulates as a real run does."""
    process = _launch([parts.foreign_object("guest", target_named("aarch64").processor)])
    try:
        return _features_of(process)
    finally:
        process.end()


class GuestCall(Call):
    """A local copy of the guest's `Call` state, which is refreshed after each `invoke`."""

    process: Process
    address: int

    def invoke(self, name: str, *words: int) -> int:
        result = self.process.call(name, self.address, *words)
        size = ctypes.sizeof(self)
        ctypes.memmove(ctypes.addressof(self), self.read(self.address, size), size)
        return result

    def read(self, address: int, size: int) -> bytes:
        return self.process.read(address, size)

    def text(self, address: int) -> str:
        return self.read(address, self.process.call("strlen", address)).decode(errors="replace")

    def finish(self) -> None:
        if self.process.is_usable:
            super().finish()

    def free(self, address: int) -> None:
        if self.process.is_usable:
            self.process.call("free", address)


class Guest:
    """A binary that is loaded under the emulator.

    If a crash or Ctrl-C ends its process, the next call starts a new one.
    """

    def __init__(
        self,
        binary: Binary,
        locate: Locate,
        vector_bits: int | None = None,
        libraries: Sequence[str] = (),
    ) -> None:
        self._binary, self._locate, self._bits = binary, locate, vector_bits
        self._target, self._libraries = target_named(binary.target), libraries
        self._lock = threading.RLock()
        self._start()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._process.end()

    def _start(self) -> None:
        binary, target = self._binary, self._target
        objects = [binary.code, *binary.runtime.values()]
        if binary.weights:
            from lamina.runtime.weight_objects import weights_object

            objects.append(weights_object(binary.weights, target.processor))
        process = self._process = _launch(objects, self._libraries)
        try:
            if lacking := sorted(set(target.needs) - _features_of(process)):
                message = f"the emulator's processor lacks {', '.join(lacking)}"
                raise ir.Error(f"cannot run code for '{target.name}': {message}")
            arm.set_vector_bits(target.machine, self._bits, partial(process.call, "prctl"))
            process.call("lamina_start")
            for name in binary.constructors:
                self.run(name, ctypes.c_int64())
        except BaseException:
            process.end()
            raise

    @contextmanager
    def call(self) -> Iterator[GuestCall]:
        """Set up the state of one call in the guest. A lock serializes the calls."""
        with self._lock:
            if not self._process.is_usable:
                self._start()
            process, call = self._process, GuestCall()
            process.follow_parent()
            call.process, call.address = process, process.store(bytes(call))
            sys.stdout.flush()
            try:
                yield call
            finally:
                if process.is_usable:
                    process.call("fflush", 0)
                    process.call("free", call.address)

    def run(self, name: str, frame: "_CData") -> None:
        """Call an entry point whose frame holds no pointers, and copy the frame back."""
        with self.call() as call:
            address, size = call.process.store(bytes(frame)), ctypes.sizeof(frame)
            call.run(call.process.address(name), address, self._locate)
            call.check_for_leaks((), self._locate)
            ctypes.memmove(ctypes.addressof(frame), call.read(address, size), size)
            call.process.call("free", address)
