"""Lowers a `gpu.module` to llvm ops, with the intrinsics and address spaces of NVIDIA's GPUs."""

from collections.abc import Sequence
from math import prod

from lamina import ir
from lamina.build.terms import Term
from lamina.dialects import cf, func, gpu, llvm, memref
from lamina.lowering.gpu.device_math import expand_math
from lamina.lowering.gpu.printing import c_arguments
from lamina.lowering.gpu.subgroups import expand_subgroup_ops
from lamina.lowering.gpu.warps import Warp, nvvm_intrinsic
from lamina.lowering.llvm import values
from lamina.lowering.llvm.conversion import lower
from lamina.lowering.llvm.func_to_llvm import failure_branch
from lamina.lowering.llvm.symbols import call_external, string_constant
from lamina.lowering.llvm.types import LLVMTypes, layout_of, round_up
from lamina.lowering.loops.scf_to_cf import convert_scf_to_cf
from lamina.rewrite import Converter, Outcome, RuleSet, parse_pipeline, replace, run_pipeline
from lamina.spec import FunctionLike, SymbolResolver, constant
from lamina.targets.abi import FAILURE_WORD, MAX_THREADS_PER_BLOCK
from lamina.transforms.gpu.kernels import origin_of

RULES = RuleSet()
#: On an `llvm.func` that the host may launch: the most threads of its blocks, along each axis.
BLOCK_LIMIT = "nvvm.maxntid"
#: On such a function: how many of its blocks must fit on one multiprocessor.
RESIDENT_BLOCKS = "nvvm.minctasm"
#: On an assertion: what a thread that fails it stores in `FAILURE_WORD`, before it ends.
FAILURE_NUMBER = "nvvm.failure"
_SHARED = ir.IntegerAttr(3, ir.I64)
#: Wide loads need this alignment.
_ALIGNMENT = 16
_MAX_STATIC_SHARED_BYTES, _MAX_PRINTED = 48 * 1024, 32
_REGISTERS: dict[type[ir.Op], str] = {
    gpu.ThreadId: "tid",
    gpu.BlockDim: "ntid",
    gpu.BlockId: "ctaid",
    gpu.GridDim: "nctaid",
    gpu.ClusterId: "clusterid",
    gpu.ClusterDim: "nclusterid",
    gpu.ClusterBlockId: "cluster.ctaid",
    gpu.ClusterDimBlocks: "cluster.nctaid",
}


def _register(b: ir.Builder, name: str) -> ir.Value:
    return Term(b, nvvm_intrinsic(b, f"read.ptx.sreg.{name}")).to(ir.INDEX, unsigned=True).value


@RULES.add(gpu.Barrier)
def _barrier(op: gpu.Barrier, rw: Converter) -> Outcome:
    name = "llvm.nvvm.barrier.cta.sync.aligned.all"
    return llvm.CallIntrinsic(name, [values.constant(rw, 0, ir.I32)], None)


def number_assertions(root: ir.Op) -> None:
    """Number the assertions in kernels, so that a failed one is reported in `FAILURE_WORD`.

    An unnumbered assertion fails through the CUDA driver, which then refuses all further work from
    the process.
    """
    for module in root.collect(gpu.Module):
        found = [op for kernel in module.kernels for op in kernel.collect(cf.Assert)]
        for number, op in enumerate(found, 1):
            ir.set_attr(op, FAILURE_NUMBER, ir.IntegerAttr(number, ir.I32))
        if found:
            zero = ir.IntegerAttr(0, ir.I32)
            word = llvm.Global(sym_name=FAILURE_WORD, global_type=ir.I32, value=zero)
            SymbolResolver().define(module, word)


@RULES.add(cf.Assert)
def _assert(op: cf.Assert, rw: Converter) -> Outcome:
    if isinstance(given := op.attrs.get(FAILURE_NUMBER), ir.IntegerAttr):
        b = failure_branch(op)
        word = b(llvm.AddressOf(FAILURE_WORD, llvm.PTR))
        b.insert(llvm.Store(values.constant(b, given.value, ir.I32), word))
        replace(b.block.terminator, llvm.Return())
        return []
    (file, line, name), b = origin_of(op), failure_branch(op)
    message, file_name, function = (string_constant(b, text) for text in (op.message, file, name))
    number, character_size = values.constant(b, line, ir.I32), values.constant(b, 1)
    call_external(b, "__assertfail", [message, file_name, number, function, character_size])
    return []


def _printf(op: gpu.Printf) -> None:
    b, function = ir.Builder.before(op), op.enclosing(FunctionLike)
    format, arguments = c_arguments(b, op)
    op.require(len(arguments) <= _MAX_PRINTED, f"can print at most {_MAX_PRINTED} values on CUDA")
    if function and arguments:
        packed = values.pack(b, arguments)
        place = values.stack_slot(ir.Builder.at_start(function.body.entry), packed.type)
        b.insert(llvm.Store(packed, place))
    else:
        place = b(llvm.Zero(llvm.PTR))
    call_external(b, "vprintf", [string_constant(b, format), place], ir.I32)
    ir.edit.erase(op)


class _SharedMemory:
    def __init__(self, module: gpu.Module) -> None:
        self._module, self._symbols = module, SymbolResolver()

    def buffer(self, b: ir.Builder, type: ir.MemRefType, *, is_external: bool = False) -> ir.Value:
        name = self._symbols.fresh_name(self._module, "dynamic_shared" if is_external else "shared")
        own = type.replace(memory_space=_SHARED)
        definition = memref.Global(
            sym_name=name,
            sym_visibility="private",
            type=own,
            initial_value=None if is_external else ir.UNIT,
            alignment=max(_ALIGNMENT, layout_of(LLVMTypes()(type.element_type)).alignment),
        )
        self._symbols.define(self._module, definition)
        return b(memref.MemorySpaceCast(b(memref.GetGlobal(name, own)), type))

    def dynamic(self, b: ir.Builder) -> ir.Value:
        start = self.buffer(b, ir.MemRefType((0,), ir.I8, None, gpu.WORKGROUP), is_external=True)
        type = ir.MemRefType((ir.DYNAMIC,), ir.I8, None, gpu.WORKGROUP)
        return b(memref.View(start, constant(b, 0), [_register(b, "dynamic_smem_size")], type))


def _require_room(kernel: gpu.Func, types: Sequence[ir.MemRefType]) -> None:
    sizes = (t.element_count * layout_of(LLVMTypes()(t.element_type)).size for t in types)
    total = sum(round_up(size, _ALIGNMENT) for size in sizes)
    kernel.require(
        total <= _MAX_STATIC_SHARED_BYTES,
        f"has {total} bytes of workgroup buffers, and CUDA allows {_MAX_STATIC_SHARED_BYTES};"
        " gpu.dynamic_shared_memory can be larger",
    )


def _to_function(kernel: gpu.Func, shared: _SharedMemory) -> None:
    expand_subgroup_ops(kernel, Warp(kernel))
    b, workgroup = ir.Builder.at_start(kernel.body.entry, kernel.loc), kernel.workgroup_buffers
    _require_room(kernel, [memref.type_of(buffer) for buffer in workgroup])
    for buffer in workgroup:
        ir.replace_uses(buffer, shared.buffer(b, memref.type_of(buffer)))
    for buffer in kernel.private_buffers:
        ir.replace_uses(buffer, b(memref.Alloca(alignment=_ALIGNMENT, memref=buffer.type)))
    ir.edit.erase_arguments(kernel.body.entry, kernel.arguments[kernel.first_buffer :])
    for op in kernel.walk():
        if isinstance(op, gpu.Coordinate):
            name = f"{_REGISTERS[type(op)]}.{op.dimension}"
            replace(op, _register(ir.Builder.before(op), name))
        elif isinstance(op, gpu.DynamicSharedMemory):
            replace(op, shared.dynamic(ir.Builder.before(op)))
        elif isinstance(op, gpu.Return):
            replace(op, func.Return())
    body = ir.take_region(kernel.body)
    replace(
        kernel, func.Func(sym_name=kernel.sym_name, function_type=kernel.function_type, body=body)
    )


def _marks(kernel: gpu.Func) -> dict[str, ir.Attribute]:
    """Return a kernel's attributes, including the launch bounds that limit its register use.

    ptxas uses as many registers as it likes, unless it is told how many threads must fit.
    """
    size = kernel.known_block_size or (MAX_THREADS_PER_BLOCK, 1, 1)
    marks = {gpu.KERNEL: ir.UNIT, BLOCK_LIMIT: ir.DenseArrayAttr(size, ir.I32)}
    # A block that is alone leaves its multiprocessor idle at each barrier. Two of this size
    # still get 128 registers a thread.
    if prod(size) <= 256 and any(kernel.collect(gpu.Barrier)):
        marks[RESIDENT_BLOCKS] = ir.IntegerAttr(2, ir.I32)
    return marks


def _widen_parameters(kernel: llvm.Func) -> None:
    """Widen integer parameters to their size in memory, as PTX has none of, say, 24 bits."""
    entry = kernel.body.entry
    for old in list(entry.arguments):
        if isinstance(old.type, ir.IntegerType) and old.type is not ir.I1:
            stored = ir.IntegerType(8 * layout_of(old.type).size)
            if stored is not old.type:
                new = ir.edit.insert_argument(entry, old.index, stored)
                ir.replace_uses(old, ir.Builder.at_start(entry)(llvm.Trunc(new, old.type)))
                ir.edit.erase_arguments(entry, [old])
    kernel.update(function_type=llvm.FunctionType(llvm.VOID, tuple(entry.argument_types)))


def convert_to_nvvm(module: gpu.Module) -> None:
    """Lower a module to the llvm dialect. Its kernels must have been through `prepare_kernels`."""
    marks = {kernel.sym_name: _marks(kernel) for kernel in module.kernels}
    shared = _SharedMemory(module)
    for op in module.walk():
        for type in map(ir.element_type, op.result_types):
            if isinstance(type, ir.FloatType) and type.bits > 64:
                raise ir.Error(f"a GPU cannot compute with {type}", op.loc)
    for kernel in module.kernels:
        _to_function(kernel, shared)
    for printf in module.collect(gpu.Printf):
        _printf(printf)
    run_pipeline(module, parse_pipeline("convert-complex-to-standard"), verify_each=False)
    expand_math(module)
    convert_scf_to_cf(module)
    lower(module, RULES)
    for function in module.collect(llvm.Func):
        ir.edit.set_attrs(function, {**function.attrs, **marks.get(function.sym_name, {})})
        if function.sym_name in marks:
            _widen_parameters(function)
