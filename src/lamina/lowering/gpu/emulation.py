"""Emulates GPU kernels on the host. Blocks run in parallel, and a block's threads take turns."""

from collections.abc import Callable, Sequence
from functools import reduce
from importlib.resources import files

from lamina import ir
from lamina.build.loops import WORTHWHILE, Values, for_each_index, when
from lamina.build.terms import Term
from lamina.dialects import arith, cf, func, gpu, llvm, memref, scf
from lamina.lowering.gpu import thread_steps as steps
from lamina.lowering.gpu.subgroups import LANES
from lamina.lowering.llvm.types import LLVMTypes, layout_of, round_up
from lamina.rewrite import replace
from lamina.spec import SymbolResolver, SymbolTable, as_value, constant, symbol_name
from lamina.targets.abi import MAX_THREADS_PER_BLOCK
from lamina.text import parse_module

_ALIGNMENT = 64


class _BlockMemory:
    """The buffers of a block, which are on the heap since the stack may be too small."""

    def __init__(self, b: ir.Builder, threads: ir.Value) -> None:
        self._b, self._threads, self._made = b, Term(b, threads), list[ir.Value]()

    def shared(self, type: ir.Type, *sizes: ir.Value) -> ir.Value:
        self._made.append(self._b(memref.Alloc(sizes, alignment=_ALIGNMENT, memref=type)))
        return self._made[-1]

    def for_each_thread(self, size: int, space: ir.Attribute | None = None) -> ir.Value:
        type = ir.MemRefType((ir.DYNAMIC,), ir.I8, None, space)
        return self.shared(type, (self._threads * size).value)

    def free(self) -> None:
        for buffer in self._made:
            self._b.insert(memref.Dealloc(buffer))


def _bytes_of(type: ir.MemRefType, loc: ir.Location) -> int:
    if type.layout is not None:
        raise ir.Error(f"a thread's own buffer must be row-major, which {type} is not", loc)
    return round_up(type.element_count * layout_of(LLVMTypes()(type.element_type)).size, _ALIGNMENT)


def _run_block(
    b: ir.Builder, step: steps.Step, parameters: Values, sizes: Values, place: Values
) -> None:
    """Emit the code that runs all threads of the block whose ids are `place`.

    `sizes` has three each for the grid, the block and the cluster, then the bytes of dynamic shared
    memory.
    """
    threads = reduce(Term.__mul__, (Term(b, size) for size in sizes[3:6])).value
    memory, takes_turns = _BlockMemory(b, threads), bool(step.barriers or step.has_exchanges)
    workgroup = [memory.shared(type) for type in step.workgroup]
    shared, words = memory.shared(steps.SHARED_BYTES, sizes[9]), memory.shared(steps.WORDS)
    private = [
        (type, size := _bytes_of(type, b.loc), memory.for_each_thread(size, type.memory_space))
        for type in step.private
    ]
    address = b(memref.ExtractAlignedPointerAsIndex(memory.for_each_thread(step.frame_bytes)))

    def call(b: ir.Builder, thread: ir.Value, start: ir.Value, active: ir.Value) -> ir.Value:
        number = Term(b, thread)
        own = [b(memref.View(all, (number * size).value, [], type)) for type, size, all in private]
        frame = (number * step.frame_bytes + Term(b, address)).to(ir.I64).value
        levels = sizes[:3], sizes[3:6], sizes[6:9], place
        frame = b(llvm.IntToPtr(frame, llvm.PTR))
        context = steps.Context(*levels, shared, words, frame, thread, start, active)
        arguments = [*parameters, *workgroup, *own, *context.flat()]
        return b(func.Call(step.function.sym_name, arguments, [ir.I32]))

    zero = constant(b, 0, ir.I32)
    if takes_turns:
        for_each_index(b, [2 * LANES], lambda b, at: b.insert(memref.Store(zero, words, at)))
        stuck = Term(b, _schedule(b, step, threads, words, call))
        for number, loc in enumerate(step.barriers, steps.FIRST_BARRIER):
            message = "some threads of a block wait at this barrier, which the others do not reach"
            is_fine = stuck.differs(number).value
            ir.Builder(b.block, b.anchor, loc).insert(cf.Assert(is_fine, message))
    else:
        for_each_index(b, [threads], lambda b, thread: call(b, thread[0], zero, zero))
    memory.free()


def _schedule(
    b: ir.Builder,
    step: steps.Step,
    threads: ir.Value,
    words: ir.Value,
    call: Callable[..., ir.Value],
) -> ir.Value:
    text = (files("lamina.lowering.gpu") / "scheduler.mlir").read_text()
    scheduler = next(parse_module(text).collect(func.Func))
    for op in scheduler.walk():
        op.loc = b.loc
        if isinstance(op, func.Call):
            replace(op, call(ir.Builder.before(op), *op.operands))
    numbers = [constant(b, n, ir.I32) for n in (steps.FIRST_BARRIER, steps.FAILED, steps.FINISHED)]
    arguments = [threads, *numbers, words, constant(b, step.has_exchanges, ir.I1)]
    (stuck,) = b.clone_body(scheduler.body.entry, arguments)
    ir.edit.erase(scheduler)
    return stuck


def _launcher(step: steps.Step, kernel: gpu.Func, at: ir.Builder, names: Sequence[str]) -> None:
    """Inserts a function that runs a block, and one that runs the grid."""
    inputs, count = [*kernel.function_type.inputs, *[ir.INDEX] * 10], kernel.first_buffer
    block = at.insert(func.Func.build(names[0], inputs + [ir.INDEX] * 3, [], "private"))
    b, given = ir.Builder.at_end(block.body.entry, kernel.loc), block.arguments
    sizes = list(given[count:-3])
    sizes[3:6] = [constant(b, size) for size in kernel.known_block_size or ()] or sizes[3:6]
    _run_block(b, step, given[:count], sizes, given[-3:])
    b.insert(func.Return())
    grid = at.insert(func.Func.build(names[1], inputs, [], "private"))
    b = ir.Builder.at_end(grid.body.entry, kernel.loc)
    zero, one, blocks = constant(b, 0), constant(b, 1), grid.arguments[count : count + 3]
    loop = b.insert(scf.Parallel.build([zero] * 3, blocks[::-1], [one] * 3))
    # The scheduler's loops hide the amount of work from the cost estimate.
    if step.barriers or step.has_exchanges:
        ir.set_attr(loop, WORTHWHILE, ir.UNIT)
    inside = ir.Builder.at_end(loop.body.entry, kernel.loc)
    inside.insert(func.Call(block.sym_name, [*grid.arguments, *loop.induction_vars[::-1]], []))
    inside.insert(scf.Reduce())
    b.insert(func.Return())


def _move_symbols(module: gpu.Module, container: SymbolTable, symbols: SymbolResolver) -> None:
    """Copy the symbols that kernels use to the host's module, renaming all but external ones."""
    others = [op for op in module.body.entry.ops if not isinstance(op, gpu.Func)]
    names: dict[str, str] = {}
    for op in others:
        if (old := symbol_name(op)) is None:
            raise op.error("cannot be directly in a gpu.module")
        is_external = getattr(op, "is_declaration", False)
        names[old] = (
            old if is_external else symbols.fresh_name(container, f"{module.sym_name}.{old}")
        )
    for op in module.body.walk():
        for key, value in op.attrs.items():
            if isinstance(value, ir.SymbolRefAttr) and value.root in names:
                ir.set_attr(op, key, ir.SymbolRefAttr(names[value.root]))
    for op in others:
        if (name := names[symbol_name(op) or ""]) not in symbols.table(container):
            copy = ir.clone(op)
            ir.set_attr(copy, "sym_name", ir.StringAttr(name))
            ir.set_attr(copy, "sym_visibility", ir.StringAttr("private"))
            for printf in symbols.define(container, copy).collect(gpu.Printf):
                steps.lower_printf(printf)


def _require(b: ir.Builder, conditions: Sequence[Term], message: str) -> None:
    b.insert(cf.Assert(reduce(Term.__and__, conditions).value, message))


def _call_launcher(launch: gpu.LaunchFunc, name: str, known: Sequence[int] | None) -> None:
    b = ir.Builder.before(launch)
    one = constant(b, 1)
    levels = launch.grid_size, launch.block_size, launch.cluster_size or [one] * 3
    grid, block, cluster = ([Term(b, size).to(ir.INDEX) for size in level] for level in levels)
    shared = Term(b, launch.shared_bytes or constant(b, 0)).to(ir.INDEX)
    _require(b, [size > -1 for size in (*grid, *block, shared)], "a launch has a negative size")
    threads = reduce(Term.__mul__, block)
    fits = [size < MAX_THREADS_PER_BLOCK + 1 for size in (*block, threads)]
    _require(b, fits, f"a block may have at most {MAX_THREADS_PER_BLOCK} threads")
    if known:
        agree = [size.equals(stated) for size, stated in zip(block, known, strict=True)]
        _require(b, agree, f"this kernel must be launched with blocks of {tuple(known)}")
    if launch.cluster_size:
        _require(b, [size > 0 for size in cluster], "a cluster needs at least one block")
        rests = [
            n.apply(arith.RemUI, size).equals(0) for n, size in zip(grid, cluster, strict=True)
        ]
        _require(b, rests, "a grid must be a whole number of clusters")
    arguments = [*launch.arguments, *(size.value for size in (*grid, *block, *cluster, shared))]
    when(b, (threads > 0).value, lambda b: b.insert(func.Call(name, arguments, [])))
    ir.edit.erase(launch)


def emulate_kernels(container: SymbolTable, reports_failures: bool) -> None:
    """Replace gpu modules by host functions, and launches by calls.

    With `reports_failures`, a failed assertion only prints a message and ends its thread.
    """
    symbols, at = SymbolResolver(), ir.Builder.at_end(container.regions[0].entry)
    launchers: dict[ir.SymbolRefAttr, tuple[str, Sequence[int] | None]] = {}
    for module in container.collect(gpu.Module):
        _move_symbols(module, container, symbols)
        for kernel in module.kernels:
            stem, at.loc = f"{module.sym_name}::{kernel.sym_name}", kernel.loc
            names = [symbols.fresh_name(container, f"{stem}{part}") for part in (".block", ".grid")]
            step = steps.step_of(kernel, symbols.fresh_name(container, stem), at, reports_failures)
            _launcher(step, kernel, at, names)
            reference = ir.SymbolRefAttr(module.sym_name, (kernel.sym_name,))
            launchers[reference] = names[1], kernel.known_block_size
        ir.edit.erase(module)
    for launch in container.collect(gpu.LaunchFunc):
        _call_launcher(launch, *launchers[launch.kernel])


def emulate_memory(root: ir.Op) -> None:
    """Lower the gpu ops on device memory to memref ops, since that memory is the host's."""
    for op in (op for op in root.walk() if op.dialect == "gpu"):
        b = ir.Builder.before(op)
        if isinstance(op, gpu.Alloc):
            replace(op, memref.Alloc(op.dynamic_sizes, op.symbols, memref=op.type))
        elif isinstance(op, gpu.Memcpy):
            _require_same_sizes(b, op)
            replace(op, memref.Copy(op.source, op.target))
        elif isinstance(op, gpu.Memset):
            _fill(b, op.target, op.value)
            ir.edit.erase(op)
        elif isinstance(op, gpu.SetDefaultDevice):
            _require(b, [Term(b, op.number).equals(0)], "the host back end has only device 0")
            ir.edit.erase(op)
        elif isinstance(op, gpu.Wait):
            ir.edit.erase(op)


def _require_same_sizes(b: ir.Builder, op: gpu.Memcpy) -> None:
    pairs = zip(memref.sizes(b, op.target), memref.sizes(b, op.source), strict=True)
    dynamic = [pair for pair in pairs if pair[0] != pair[1]]
    if agree := [Term(b, as_value(b, x)).equals(Term(b, as_value(b, y))) for x, y in dynamic]:
        _require(b, agree, "gpu.memcpy needs buffers of one shape")


def _fill(b: ir.Builder, target: ir.Value, value: ir.Value) -> None:
    for_each_index(
        b, memref.sizes(b, target), lambda b, at: b.insert(memref.Store(value, target, at))
    )
