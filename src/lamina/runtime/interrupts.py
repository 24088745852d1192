"""What library/interrupts.ll needs to know to end a call at Ctrl-C."""

import os
import struct
from _signal import SIGINT, default_int_handler, getsignal  # type: ignore[import-not-found]
from ctypes import Array, c_int64
from threading import get_ident, main_thread

#: The byte offset of the program counter in glibc's ucontext_t.
_COUNTER_OFFSETS = {"x86_64": 168, "aarch64": 440}
#: Elf64_Shdr and Elf64_Sym.
_SECTION, _SYMBOL = struct.Struct("<IIQQQQIIQQ"), struct.Struct("<IBBHQQ")
_SYMBOL_TABLE = 2


def is_awaited() -> bool:
    """Return whether Ctrl-C would raise KeyboardInterrupt in this thread.

    This uses `_signal`, because `signal.getsignal` is ten times slower.
    """
    return getsignal(SIGINT) is default_int_handler and get_ident() == main_thread().ident


def code_bounds(code: bytes, symbol: str, address: int) -> "Array[c_int64] | None":
    """Return the start and size of the loaded section that holds `symbol`, given its address.

    A third word is the offset of the program counter in a signal's context. Return None if the
    architecture or the symbol is unknown.
    """
    if (counter := _COUNTER_OFFSETS.get(os.uname().machine)) is None:
        return None
    first, count = struct.unpack_from("<40xQ12xH", code)
    sections = [*_SECTION.iter_unpack(code[first : first + count * _SECTION.size])]
    _, _, _, _, start, size, link, *_ = next(s for s in sections if s[1] == _SYMBOL_TABLE)
    wanted, names = symbol.encode() + b"\0", sections[link][4]
    for name, _, _, section, offset, _ in _SYMBOL.iter_unpack(code[start : start + size]):
        if code.startswith(wanted, names + name):
            return (c_int64 * 3)(address - offset, sections[section][5], counter)
    return None
