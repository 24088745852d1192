"""One call of compiled code: the state that the runtime keeps for it, and what went wrong."""

import ctypes
from collections.abc import Callable, Collection, Iterator
from ctypes import c_int64, c_void_p
from enum import IntEnum, auto
from functools import cache
from typing import Any

from lamina import ir
from lamina.runtime.jit import runtime_symbols
from lamina.targets.abi import INTERRUPT_FAULT, MESSAGE_FAULT, STORAGE

#: Maps a line and a column that compiled code reports to a source location.
Locate = Callable[[int, int], ir.Location]
_LIVE = -1
#: Hooks that run after each call. They take the address of the `Call` and whether it failed.
AFTER_CALL: list[Callable[[int, bool], None]] = []


class SizeError(ir.Error, ValueError):
    """A run-time size mismatch. It has a source location, and is also a `ValueError`."""


class _Fault(IntEnum):
    ASSERTION = auto()
    ALLOCATION = auto()
    INDEX = auto()
    READ = auto()
    WRITE = auto()
    UNINITIALISED = auto()
    FREE = auto()
    COPY = auto()
    CHECK = auto()
    STACK = auto()
    INTERRUPT = INTERRUPT_FAULT
    #: Async tasks cannot make progress, or a file cannot be used. `Call.detail` points to the
    #: message.
    STUCK = MESSAGE_FAULT


class Record(ctypes.Structure):
    """The sanitizer's record of one buffer. It mirrors `%record` in library/types.ll."""

    _fields_ = [
        (name, c_int64)
        for name in (
            "first",
            "readable",
            "writable",
            "marks",
            "size",
            "storage",
            "site",
            "released",
            "next",
            "previous",
        )
    ]


@cache
def _runtime(name: str, count: int) -> Any:
    """Wrap a runtime function of `count` integers or pointers. Calling it releases the GIL."""
    return ctypes.CFUNCTYPE(c_int64, *[c_void_p] * count)(runtime_symbols([name])[name])


class Call(ctypes.Structure):
    """The runtime's state for one call. It mirrors `%call` in library/types.ll."""

    _fields_ = [
        ("jump", c_int64 * 64),
        *((name, c_int64) for name in ("kind", "site", "detail")),
        ("numbers", c_int64 * 3),
        *((name, c_int64) for name in ("heap", "stack", "borrowed", "oldest", "newest", "count")),
        ("tasks", c_int64 * 2),
        ("ledgers", c_int64 * 6),
    ]

    def invoke(self, name: str, *words: int) -> int:
        """Call a runtime function, passing the address of this `Call` as its first argument."""
        return int(_runtime(name, 1 + len(words))(ctypes.addressof(self), *words))

    def read(self, address: int, size: int) -> bytes:
        """Read memory of the process that runs the code, which under emulation is not this one."""
        return ctypes.string_at(address, size)

    def text(self, address: int) -> str:
        return ctypes.string_at(address).decode(errors="replace")

    def record(self, address: int) -> Record:
        return Record.from_buffer_copy(self.read(address, ctypes.sizeof(Record)))

    def run(self, function: int, frame: int, locate: Locate, code_bounds: Any = None) -> None:
        """Call the entry point at address `function` with a frame, and raise any fault.

        If `code_bounds` is given (see `interrupts.code_bounds`), Ctrl-C interrupts the call.
        """
        try:
            if code_bounds is None:
                self.invoke("lamina_call", function, frame)
            else:
                self.invoke("lamina_interruptible_call", function, frame, code_bounds)
            if self.kind == _Fault.INTERRUPT:
                raise KeyboardInterrupt
            if self.kind:
                raise self._error(locate)
        finally:
            for hook in AFTER_CALL:
                hook(ctypes.addressof(self), bool(self.kind))

    def borrow(self, first: int, size: int) -> int:
        """Register an argument's memory with the sanitizer, and return its record's address."""
        return self.invoke("lamina_checked_borrow", first, size, STORAGE.index("argument"), 0)

    def finish(self) -> None:
        """Free all the memory that the sanitizer holds for this call."""
        self.invoke("lamina_checked_finish")

    def check_for_leaks(self, results: Collection[int], locate: Locate) -> None:
        """Raise an error if the call leaked a heap buffer.

        `results` are the addresses of the records of the buffers that are returned to the caller.
        """
        leaks = dict(self._records(self.heap))
        taken = [leaks.pop(address) for address in results if address in leaks]
        if leaks:
            # A buffer that is reachable from a global, an argument or a result is not a leak.
            holders = [*taken, *dict(self._records(self.borrowed)).values()]
            for holder in holders:  # The loop appends to this worklist.
                words = memoryview(self.read(holder.first, holder.size // 8 * 8)).cast("q")
                holders += (leaks.pop(word) for word in leaks.keys() & words)
        if leaks:
            *others, first = leaks.values()
            message = f"memory leak: {first.size} bytes allocated here are never freed"
            error = ir.Error(
                message + f", and {len(others)} more buffers" * bool(others),
                _place(first.site, locate),
            )
            for site in dict.fromkeys(
                other.site for other in reversed(others) if other.site != first.site
            ):
                error.note("a buffer that is allocated here leaks too", _place(site, locate))
            raise error

    def _records(self, address: int) -> Iterator[tuple[int, Record]]:
        while address:
            yield address, (record := self.record(address))
            address = record.next

    def _error(self, locate: Locate) -> ir.Error:
        loc = _place(self.site, locate)
        if self.kind == _Fault.ASSERTION:
            return ir.Error(f"assertion failed: {self.text(self.detail)}", loc)
        if self.kind == _Fault.STUCK:
            return ir.Error(self.text(self.detail), loc)
        if self.kind == _Fault.ALLOCATION:
            return ir.Error(f"cannot allocate {self.numbers[0]} bytes", loc)
        if self.kind == _Fault.CHECK:
            message = self.text(self.detail)
            for number in self.numbers[:2]:
                message = message.replace("%lld", str(number), 1)
            return (SizeError if self.numbers[2] else ir.Error)(message.replace("%%", "%"), loc)
        if self.kind == _Fault.STACK:
            size, room, _ = self.numbers
            needs = f"{size} bytes are needed, and {room} are left"
            return ir.Error(f"stack overflow: {needs if size else 'calls nest too deeply'}", loc)
        record = self.record(self.detail)
        return explain(ir.Error(self._memory_fault(record), loc), record, locate)

    def _memory_fault(self, record: Record) -> str:
        (a, b, c), storage = self.numbers, STORAGE[record.storage]
        access = "write" if self.kind == _Fault.WRITE else "read"
        match self.kind:
            case _Fault.FREE:
                return (
                    "double free"
                    if storage == "heap"
                    else f"invalid free: this is {storage} memory, not heap memory"
                )
            case _Fault.INDEX:
                return f"out-of-bounds access at index {a} of dimension {c}, whose size is {b}"
            case _Fault.COPY:
                sizes = f"the size {a} in the source and {b} in the target"
                return f"out-of-bounds copy: dimension {c} has {sizes}"
            case _Fault.UNINITIALISED:
                return "read of uninitialised memory"
        if record.released != _LIVE:
            gone = "freed memory" if storage == "heap" else "stack memory whose scope has ended"
            return f"use after free: this {access} is of {gone}"
        if storage == "constant" and access == "write":
            return "write to a constant"
        return f"out-of-bounds {access} of {b} bytes at byte {a} of an allocation of {record.size}"


def explain(error: ir.Error, record: Record, locate: Locate) -> ir.Error:
    """Add notes to a memory error that say where the buffer was allocated and freed."""
    if record.site:
        error.note("the buffer was allocated here", _place(record.site, locate))
    if record.released != _LIVE:
        error.note("it was freed here", _place(record.released, locate))
    return error


def _place(site: int, locate: Locate) -> ir.Location:
    return locate(*divmod(site, 2**32)) if site else ir.UNKNOWN
