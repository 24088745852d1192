"""Weights in an object file: LLVM lays out a placeholder for each, which is then overwritten."""

import hashlib
from collections.abc import Sequence

from lamina import ir
from lamina.runtime.blobs import ALIGNMENT, Weight
from lamina.targets.host import Processor
from lamina.targets.machine_code import compile_object

#: Code addresses its globals with 32-bit offsets.
_MAX_LINKED_BYTES = 2**31 - 2**26
MARK_BYTES = 16


def _mark(weight: Weight) -> bytes:
    return hashlib.sha256(weight.symbol.encode()).digest()[:MARK_BYTES]


def placeholders(weights: Sequence[Weight]) -> str:
    """Return LLVM IR that defines each weight as a unique marker followed by zeros.

    The globals are `externally_initialized`, so that no optimization reads their contents.
    """
    if (total := sum(weight.blob.array.size for weight in weights)) > _MAX_LINKED_BYTES:
        raise ir.Error(
            f"{total >> 20} MiB of weights are past the limit of 2 GiB for an object file"
        )
    lines = []
    for weight in weights:
        head, rest = f"[{MARK_BYTES} x i8]", f"[{weight.blob.array.size - MARK_BYTES} x i8]"
        mark, kind = _mark(weight).hex("\\"), "constant" if weight.is_constant else "global"
        value = f'<{{{head}, {rest}}}> <{{{head} c"\\{mark}", {rest} zeroinitializer}}>'
        lines.append(f"@{weight.symbol} = externally_initialized {kind} {value}, align {ALIGNMENT}")
    return "\n".join(lines)


def filled_in(code: bytes, weights: Sequence[Weight]) -> bytes:
    """Return the object file with each placeholder overwritten by its weight."""
    places, last = [], 0
    for weight in weights:  # They are mostly in order, and LLVM drops an unused one.
        found = code.find(_mark(weight), last)
        if (found := code.find(_mark(weight), 0, last) if found < 0 else found) >= 0:
            places.append((found, weight.blob.array.data))
            last = found + weight.blob.array.size
    parts, end, view = list[memoryview](), 0, memoryview(code)
    for start, data in sorted(places, key=lambda place: place[0]):
        parts += view[end:start], data
        end = start + len(data)
    return b"".join([*parts, view[end:]])


def weights_object(weights: Sequence[Weight], processor: Processor) -> bytes:
    return filled_in(compile_object(placeholders(weights), level=0, processor=processor), weights)
