"""One call of compiled code: the state that the runtime keeps for it, and what went wrong."""

import ctypes
from collections.abc import Callable, Collection, Iterator
from ctypes import c_int64, c_void_p
from enum import IntEnum, auto
from functools import cache
from typing import Any

from lamina import ir
from lamina.runtime.jit import runtime_symbols
from lamina.targets.abi import STORAGE

#: Gives the location that a line and a column stand for.
Locate = Callable[[int, int], ir.Location]
_LIVE = -1
#: Each is told the address of a call that has ended, and whether it failed.
AFTER_CALL: list[Callable[[int, bool], None]] = []


class SizeError(ir.Error, ValueError):
    """Sizes that must agree do not: a fault at a line of the program, and a wrong shape."""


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
    INTERRUPT = auto()
    #: Tasks cannot go on, or a file cannot be used. The detail says why.
    STUCK = -1


class Record(ctypes.Structure):
    """`%record` of library/types.ll."""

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
    """A function of integers and pointers. Calling it releases the GIL."""
    return ctypes.CFUNCTYPE(c_int64, *[c_void_p] * count)(runtime_symbols([name])[name])


class Call(ctypes.Structure):
    """`%call` of library/types.ll."""

    _fields_ = [
        ("jump", c_int64 * 64),
        *((name, c_int64) for name in ("kind", "site", "detail")),
        ("numbers", c_int64 * 3),
        *((name, c_int64) for name in ("heap", "stack", "borrowed", "oldest", "newest", "count")),
        ("tasks", c_int64 * 2),
        ("ledgers", c_int64 * 6),
    ]

    def invoke(self, name: str, *words: int) -> int:
        """Calls a function of the runtime that takes this call first."""
        return int(_runtime(name, 1 + len(words))(ctypes.addressof(self), *words))

    def read(self, address: int, size: int) -> bytes:
        """Memory of the process that the code runs in, which under emulation is another."""
        return ctypes.string_at(address, size)

    def text(self, address: int) -> str:
        return ctypes.string_at(address).decode(errors="replace")

    def record(self, address: int) -> Record:
        return Record.from_buffer_copy(self.read(address, ctypes.sizeof(Record)))

    def run(self, function: int, frame: int, locate: Locate, code_bounds: Any = None) -> None:
        """With `interrupts.code_bounds`, Ctrl-C ends the call."""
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
        """The sanitizer's record of an argument."""
        return self.invoke("lamina_checked_borrow", first, size, STORAGE.index("argument"), 0)

    def finish(self) -> None:
        """Frees all that the sanitizer holds."""
        self.invoke("lamina_checked_finish")

    def check_for_leaks(self, results: Collection[int], locate: Locate) -> None:
        """`results` are the records of the buffers that the caller takes."""
        leaks = dict(self._records(self.heap))
        taken = [leaks.pop(address) for address in results if address in leaks]
        if leaks:
            # What is stored in a global, an argument or a result can still be freed.
            holders = [*taken, *dict(self._records(self.borrowed)).values()]
            for holder in holders:  # Grows as it goes.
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
    if record.site:
        error.note("the buffer was allocated here", _place(record.site, locate))
    if record.released != _LIVE:
        error.note("it was freed here", _place(record.released, locate))
    return error


def _place(site: int, locate: Locate) -> ir.Location:
    return locate(*divmod(site, 2**32)) if site else ir.UNKNOWN
