"""Keeps the data of large globals out of LLVM.

JIT-compiled code is given their addresses when it is loaded. For an object file, LLVM lays out a
placeholder of the same size, which is then overwritten.
"""

from lamina import ir
from lamina.dialects import llvm
from lamina.ir.elements import is_bulk_data, storage_bytes
from lamina.lowering.llvm.types import layout_of
from lamina.runtime.blobs import ALIGNMENT, Blob, Weight
from lamina.runtime.weight_objects import MARK_BYTES
from lamina.spec import SymbolTable


class Computed(ir.Resource):
    """A resource whose data is in a blob that nothing else changes, and so needs no copy."""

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
    return is_plain and size == layout_of(op.global_type).size and size >= MARK_BYTES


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
