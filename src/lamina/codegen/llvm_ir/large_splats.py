"""Large constants of one repeated number, which are filled in when the program is loaded."""

from lamina import ir
from lamina.dialects import llvm
from lamina.ir.elements import storage_bytes
from lamina.lowering.llvm import values
from lamina.lowering.llvm.types import layout_of

#: Code addresses its globals with 32-bit offsets.
_MAX_BYTES = 2**31
_MAX_STORED_BYTES = 2**20
_FIRST = 0


def fill_on_load(module: ir.Op) -> None:
    """Leave each large splat out of the object file, and add a constructor that writes it."""
    for op in [op for op in module.regions[0].entry.ops if isinstance(op, llvm.Global)]:
        dense = op.value
        if not isinstance(dense, ir.DenseAttr) or not dense.data.strip(b"\0"):
            continue
        count, step = dense.type.element_count, storage_bytes(dense.type.element_type)
        if (size := count * step) > _MAX_BYTES:
            raise ir.Error(f"a constant of {dense.type} is past the limit of 2 GiB", op.loc)
        is_large = dense.is_splat and size > _MAX_STORED_BYTES and not op.thread_local
        if is_large and step.bit_count() == 1 and size == layout_of(op.global_type).size:
            _fill(op, int.from_bytes(dense.data, "little"), ir.IntegerType(8 * step), count)
            op.update(value=ir.DenseAttr(dense.type, bytes(step)), constant=False)


def _fill(op: llvm.Global, bits: int, type: ir.IntegerType, count: int) -> None:
    name, b = f"lamina.fill.{op.sym_name}", ir.Builder.after(op)
    signature = llvm.FunctionType(llvm.VOID, ())
    function = b.insert(
        llvm.Func(sym_name=name, function_type=signature, linkage="private", body=ir.new_body())
    )
    b.insert(llvm.GlobalCtors([name], [_FIRST], ir.ArrayAttr((ir.UNIT,))))
    b = ir.Builder.before(ir.Builder.at_end(function.body.entry).insert(llvm.Return()))
    start = b(llvm.AddressOf(op.sym_name, llvm.PointerType(op.addr_space)))
    element = values.constant(b, ir.IntegerAttr(bits, type), type)

    def store(index: ir.Value, _: object) -> list[ir.Value]:
        b.insert(llvm.Store(element, values.offset_by(b, start, index, type), alignment=1))
        return []

    values.loop(b, values.constant(b, count), store)
