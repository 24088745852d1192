"""Keeps large globals out of LLVM's hands.

Code in this process is given their addresses. For an object file, LLVM lays out a placeholder of
the same size, which is then overwritten.
"""

import hashlib
from collections.abc import Sequence

from lamina import ir
from lamina.backends.blobs import ALIGNMENT, Blob, Weight
from lamina.backends.codegen import compile_object
from lamina.backends.host import Processor
from lamina.dialects import llvm
from lamina.ir.elements import is_bulk_data, storage_bytes
from lamina.lowering.llvm_types import layout_of
from lamina.spec import SymbolTable

#: An object file reaches its globals by offsets of 32 bits.
_MAX_LINKED_BYTES = 2**31 - 2**26
_MARK_BYTES = 16


class Computed(ir.Resource):
    """One whose data is in a blob that nothing else will change, and so needs no copy."""

    def blob(self) -> Blob:
        raise NotImplementedError

    def read(self) -> memoryview:
        return self.blob().array.data


def _is_movable(op: llvm.Global) -> bool:
    value = op.value
    if not isinstance(value, ir.ElementsAttr) or not is_bulk_data(value):
        return False
    size = value.type.element_count * storage_bytes(value.type.element_type)
    is_plain = not op.thread_local and not op.addr_space and (op.alignment or 1) <= ALIGNMENT
    return is_plain and size == layout_of(op.global_type).size and size >= _MARK_BYTES


def take_weights(module: SymbolTable) -> list[Weight]:
    """Turn the large globals into declarations, and erase those that are not used."""
    movable = [
        op for op in module.regions[0].entry.ops if isinstance(op, llvm.Global) and _is_movable(op)
    ]
    users: dict[str, list[llvm.AddressOf]] = {}
    for user in module.collect(llvm.AddressOf) if movable else ():
        users.setdefault(user.global_name, []).append(user)
    weights: dict[object, Weight] = {}
    for op in movable:
        elements = op.value
        assert isinstance(elements, ir.ElementsAttr)
        source = getattr(elements, "resource", elements)
        key = source if op.constant else op
        is_new = key not in weights and op.sym_name in users
        if is_new:
            try:
                blob = (
                    source.blob()
                    if isinstance(source, Computed)
                    else Blob(elements.stored()).copy()
                )
            except ir.Error as error:
                raise ir.Error(error.message, op.loc) from None
            weights[key] = Weight(f"lamina.weight.{len(weights)}", blob, op.constant)
        for user in users.get(op.sym_name, ()):
            user.update(global_name=weights[key].symbol)
        if is_new:
            op.update(sym_name=weights[key].symbol, value=None, linkage="external")
        else:
            ir.edit.erase(op)
    return [*weights.values()]


def _mark(weight: Weight) -> bytes:
    return hashlib.sha256(weight.symbol.encode()).digest()[:_MARK_BYTES]


def placeholders(weights: Sequence[Weight]) -> str:
    """LLVM IR that defines each weight as a mark and zeros, which no optimization may read."""
    if (total := sum(weight.blob.array.size for weight in weights)) > _MAX_LINKED_BYTES:
        raise ir.Error(
            f"{total >> 20} MiB of weights are past the limit of 2 GiB for an object file"
        )
    lines = []
    for weight in weights:
        head, rest = f"[{_MARK_BYTES} x i8]", f"[{weight.blob.array.size - _MARK_BYTES} x i8]"
        mark, kind = _mark(weight).hex("\\"), "constant" if weight.is_constant else "global"
        value = f'<{{{head}, {rest}}}> <{{{head} c"\\{mark}", {rest} zeroinitializer}}>'
        lines.append(f"@{weight.symbol} = externally_initialized {kind} {value}, align {ALIGNMENT}")
    return "\n".join(lines)


def filled_in(code: bytes, weights: Sequence[Weight]) -> bytes:
    """An object file with the weights over their placeholders."""
    places, last = [], 0
    for weight in weights:  # They mostly lie in order. One that turned out unused is missing.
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
