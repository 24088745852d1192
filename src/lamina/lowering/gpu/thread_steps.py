"""Turns a kernel into a host function that runs one thread for one step, up to its next wait."""

from collections.abc import Sequence
from typing import NamedTuple

from lamina import ir
from lamina.build.terms import Term
from lamina.dialects import arith, cf, func, gpu, llvm, memref
from lamina.lowering.gpu.printing import c_arguments
from lamina.lowering.gpu.subgroups import LANES, expand_subgroup_ops
from lamina.lowering.gpu.suspension import make_resumable
from lamina.lowering.llvm.func_to_llvm import failure_branch
from lamina.lowering.llvm.symbols import call_variadic, string_constant
from lamina.lowering.loops.scf_to_cf import convert_scf_to_cf
from lamina.rewrite import replace
from lamina.spec import constant
from lamina.transforms.gpu.kernels import origin_of

#: The numbers that a step returns. Subgroup exchanges are numbered first, in program order, and
#: then the barriers.
FIRST_BARRIER, FAILED, FINISHED = 2**20, 2**30, 2**30 + 1
#: The buffer for subgroup exchanges: the word that each lane writes, then the copies to read.
WORDS = ir.MemRefType((2 * LANES,), ir.I32)
SHARED_BYTES = ir.MemRefType((ir.DYNAMIC,), ir.I8, None, gpu.WORKGROUP)
_IN_SUBGROUP = "gpu.subgroup"
_FAILURE = "%s:%d: %s: block: [%d,%d,%d], thread: [%d,%d,%d] Assertion `%s` failed.\n"


class Context(NamedTuple):
    """The arguments that a step takes after the kernel's parameters and buffers."""

    #: Three values each: the sizes of the grid, the block and the cluster, then the block's ids.
    grid: Sequence[ir.Value]
    block: Sequence[ir.Value]
    cluster: Sequence[ir.Value]
    block_id: Sequence[ir.Value]
    shared_bytes: ir.Value
    words: ir.Value
    frame: ir.Value
    thread: ir.Value
    start: ir.Value
    active: ir.Value

    def flat(self) -> list[ir.Value]:
        return [v for field in self for v in ([field] if isinstance(field, ir.Value) else field)]


class Step(NamedTuple):
    function: func.Func
    workgroup: Sequence[ir.MemRefType]
    #: The buffers of each thread, which follow those of the workgroup.
    private: Sequence[ir.MemRefType]
    frame_bytes: int
    #: The location of each barrier, from FIRST_BARRIER on.
    barriers: Sequence[ir.Location]
    has_exchanges: bool


class _Lanes(NamedTuple):
    context: Context

    def active(self, b: ir.Builder) -> ir.Value:
        b.insert(gpu.Barrier(attrs={_IN_SUBGROUP: ir.UNIT}))
        # The argument changes at each step, so make a copy, which is saved across stops.
        return b(llvm.Freeze(self.context.active))

    def read(self, b: ir.Builder, members: ir.Value, word: ir.Value, lane: ir.Value) -> ir.Value:
        words, own = self.context.words, Term(b, self.context.thread) & LANES - 1
        b.insert(memref.Store(word, words, [own.value]))
        b.insert(gpu.Barrier(attrs={_IN_SUBGROUP: ir.UNIT}))
        return b(memref.Load(words, [((Term(b, lane) & LANES - 1).to(ir.INDEX) + LANES).value]))


def _thread_id(b: ir.Builder, axis: int, context: Context, known: Sequence[int] | None) -> ir.Value:
    sizes = [constant(b, size) for size in known] if known else context.block
    number = context.thread
    for size in sizes[:axis]:
        number = b(arith.DivUI(number, size))
    return b(arith.RemUI(number, sizes[axis]))


def _coordinates(kernel: gpu.Func, context: Context) -> dict[tuple[type, int], ir.Value]:
    """Map each id or size op and axis to its value. Unused ones are later removed as dead code."""
    b, found = ir.Builder.at_start(kernel.body.entry), dict[tuple[type, int], ir.Value]()
    for axis, (block, blocks) in enumerate(zip(context.block_id, context.grid, strict=True)):
        cluster = context.cluster[axis]
        found |= {
            (gpu.ThreadId, axis): _thread_id(b, axis, context, kernel.known_block_size),
            (gpu.BlockDim, axis): context.block[axis],
            (gpu.BlockId, axis): block,
            (gpu.GridDim, axis): blocks,
            (gpu.ClusterId, axis): b(arith.DivUI(block, cluster)),
            (gpu.ClusterDim, axis): b(arith.DivUI(blocks, cluster)),
            (gpu.ClusterBlockId, axis): b(arith.RemUI(block, cluster)),
            (gpu.ClusterDimBlocks, axis): cluster,
        }
    return found


def lower_printf(op: gpu.Printf) -> None:
    b = ir.Builder.before(op)
    format, arguments = c_arguments(b, op)
    call_variadic(b, "printf", [string_constant(b, format)], arguments)
    ir.edit.erase(op)


def _report_failure(op: cf.Assert, ids: Sequence[ir.Value]) -> None:
    """Lower an assertion as CUDA does: each thread that fails prints a message and ends."""
    (file, line, name), message, b = origin_of(op), op.message, failure_branch(op)
    ir.edit.erase(op)
    numbers = [arith.convert(b, value, ir.I32) for value in ids]
    place = string_constant(b, file), constant(b, line, ir.I32), string_constant(b, name)
    fixed = constant(b, 2, ir.I32), string_constant(b, _FAILURE)
    call_variadic(b, "dprintf", fixed, [*place, *numbers, string_constant(b, message)])
    replace(b.block.terminator, func.Return([constant(b, FAILED, ir.I32)]))


def _join_at_back_edges(body: ir.Region) -> None:
    """Make a subgroup's lanes reconverge at the back edge of each loop that has an exchange.

    Otherwise a lane that starts the next iteration would seem to be behind those that have not.
    """
    seen: dict[ir.Block, int] = {}
    last_stop = -1
    for number, block in enumerate(body.blocks):
        seen[block] = number
        if any(_IN_SUBGROUP in op.attrs for op in block.ops):
            last_stop = number
        if any(seen.get(target, number + 1) <= last_stop for target in block.successors):
            ir.Builder.before(block.terminator).insert(gpu.Barrier(attrs={_IN_SUBGROUP: ir.UNIT}))


def _keep_stack_buffers(kernel: gpu.Func) -> None:
    """Turn allocas into private buffers of the thread, since a step's stack is lost at a stop."""
    for op in kernel.collect(memref.Alloca):
        op.require(not op.operands, "needs a static size in a kernel whose threads cooperate")
        replace(op, ir.add_argument(kernel.body.entry, op.type))


def _add_context(entry: ir.Block) -> Context:
    def add(*types: ir.Type) -> list[ir.Value]:
        return [ir.add_argument(entry, type) for type in types]

    grid, block, cluster, block_id = (add(*[ir.INDEX] * 3) for _ in range(4))
    rest = add(SHARED_BYTES, WORDS, llvm.PTR, ir.INDEX, ir.I32, ir.I32)
    return Context(grid, block, cluster, block_id, *rest)


def _as_function(kernel: gpu.Func, name: str, b: ir.Builder) -> func.Func:
    signature = ir.FunctionType(kernel.body.entry.argument_types, (ir.I32,))
    body = ir.take_region(kernel.body)
    return b.insert(
        func.Func(sym_name=name, sym_visibility="private", function_type=signature, body=body)
    )


def step_of(kernel: gpu.Func, name: str, b: ir.Builder, reports_failures: bool) -> Step:
    """Insert a kernel's step function with `b`. This consumes the kernel's body."""
    if any(kernel.collect(gpu.Collective)):
        _keep_stack_buffers(kernel)
    private = [memref.type_of(buffer) for buffer in kernel.private_buffers]
    context = _add_context(kernel.body.entry)
    expand_subgroup_ops(kernel, _Lanes(context))
    workgroup = [memref.type_of(buffer) for buffer in kernel.workgroup_buffers]
    coordinates, function = _coordinates(kernel, context), _as_function(kernel, name, b)
    for op in function.walk():
        if isinstance(op, gpu.Coordinate):
            replace(op, coordinates[type(op), op.axis])
        elif isinstance(op, gpu.Return):
            replace(op, func.Return([constant(ir.Builder.before(op), FINISHED, ir.I32)]))
        elif isinstance(op, gpu.DynamicSharedMemory):
            replace(op, context.shared_bytes)
        elif isinstance(op, gpu.Printf):
            lower_printf(op)
    convert_scf_to_cf(function)
    ids = [coordinates[cls, axis] for cls in (gpu.BlockId, gpu.ThreadId) for axis in range(3)]
    for assertion in reversed(list(function.collect(cf.Assert))) if reports_failures else ():
        _report_failure(assertion, ids)
    _join_at_back_edges(function.body)
    waits = list[ir.Op](function.collect(gpu.Barrier))
    exchanges = {op: n for n, op in enumerate((op for op in waits if _IN_SUBGROUP in op.attrs), 1)}
    barriers = [op for op in waits if op not in exchanges]
    places = [op.loc for op in barriers]
    stops = exchanges | {op: number for number, op in enumerate(barriers, FIRST_BARRIER)}
    size = make_resumable(function, stops, context.start, context.frame) if stops else 0
    return Step(function, workgroup, private, size, places, bool(exchanges))
