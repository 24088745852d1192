"""Run-time lists of the buffers to free when a function returns."""

from collections.abc import Iterator, Sequence
from functools import partial

from lamina import ir
from lamina.build.loops import Values, for_each_index, when
from lamina.dialects import arith, memref
from lamina.spec import constant
from lamina.transforms.memory.free.flags import free
from lamina.transforms.memory.free.origins import MANUAL
from lamina.transforms.memory.reasons import because


def handle_type(buffer: ir.Value) -> ir.Type:
    """Return the rank-0 memref type under which a pool keeps a buffer of any shape."""
    if not isinstance(buffer.type, ir.MemRefType) or buffer.type.strided is None:
        raise ir.Error(f"a stored buffer of type {buffer.type} cannot be freed", buffer.loc)
    return buffer.type.replace(shape=(), layout=None)


def _array_type(handle: ir.Type) -> ir.MemRefType:
    return ir.MemRefType((ir.DYNAMIC,), handle)


def _new_array(b: ir.Builder, handle: ir.Type, size: ir.Value) -> ir.Value:
    b = because(b, "it lists the buffers that are stored in buffers")
    return b(memref.Alloc([size], memref=_array_type(handle), attrs={MANUAL: ir.UNIT}))


class Pool:
    """A list of buffers for each handle type.

    Each list is two stack cells: one holds a growable array, and the other the number of its
    elements in use.
    """

    def __init__(self, handles: Sequence[ir.Type], cells: Values) -> None:
        self.cells = cells
        self._lists = {handle: cells[2 * i : 2 * i + 2] for i, handle in enumerate(handles)}

    @staticmethod
    def cell_types(handles: Sequence[ir.Type]) -> Iterator[ir.MemRefType]:
        for handle in handles:
            yield from (ir.MemRefType((), _array_type(handle)), ir.MemRefType((), ir.INDEX))

    @classmethod
    def create(cls, b: ir.Builder, handles: Sequence[ir.Type]) -> "Pool":
        pool = cls(handles, [b(memref.Alloca(memref=t)) for t in cls.cell_types(handles)])
        zero = constant(b, 0)
        for handle, (array, count) in pool._lists.items():
            b.insert(memref.Store(_new_array(b, handle, zero), array))
            b.insert(memref.Store(zero, count))
        return pool

    def add(self, b: ir.Builder, buffer: ir.Value) -> None:
        array_cell, count_cell = self._lists[handle := handle_type(buffer)]
        old, count = b(memref.Load(array_cell)), b(memref.Load(count_cell))
        next_count = b(arith.AddI(count, constant(b, 1)))

        def grow(b: ir.Builder) -> None:
            new = _new_array(b, handle, b(arith.AddI(next_count, next_count)))
            b.insert(memref.Copy(old, b(memref.SubView.build(new, [0], [count]))))
            free(b, old, manual=True)
            b.insert(memref.Store(new, array_cell))

        when(b, b(arith.CmpI("eq", count, b(memref.Dim(old, constant(b, 0))))), grow)
        whole = b.insert(memref.ExtractStridedMetadata(buffer)).base_buffer
        b.insert(memref.Store(whole, b(memref.Load(array_cell)), [count]))
        b.insert(memref.Store(next_count, count_cell))

    def close(self, b: ir.Builder, *, frees_contents: bool) -> None:
        for array_cell, count_cell in self._lists.values():
            array = b(memref.Load(array_cell))
            if frees_contents:
                for_each_index(b, [b(memref.Load(count_cell))], partial(_free_element, array))
            free(b, array, manual=True)


def _free_element(array: ir.Value, b: ir.Builder, indices: Values) -> None:
    free(b, b(memref.Load(array, indices)), manual=True)
