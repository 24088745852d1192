"""A kernel as a function of this processor that runs one step of one thread."""

from collections.abc import Sequence
from typing import NamedTuple

from lamina import ir
from lamina.dialects import arith, cf, func, gpu, llvm, memref
from lamina.lowering.formulas import Term
from lamina.lowering.func_to_llvm import failure_branch
from lamina.lowering.gpu.printing import c_arguments
from lamina.lowering.gpu.subgroups import LANES, expand_subgroup_ops
from lamina.lowering.gpu.suspension import make_resumable
from lamina.lowering.llvm_symbols import call_variadic, string_constant
from lamina.lowering.scf_to_cf import convert_scf_to_cf
from lamina.rewrite import replace
from lamina.spec import constant
from lamina.transforms.gpu.kernels import origin_of

#: The stops within subgroups come first, in the order of the program, and then the barriers.
FIRST_BARRIER, FAILED, FINISHED = 2**20, 2**30, 2**30 + 1
#: The word that each lane offers, and then the copies that are read.
WORDS = ir.MemRefType((2 * LANES,), ir.I32)
SHARED_BYTES = ir.MemRefType((ir.DYNAMIC,), ir.I8, None, gpu.WORKGROUP)
_IN_SUBGROUP = "gpu.subgroup"
_FAILURE = "%s:%d: %s: block: [%d,%d,%d], thread: [%d,%d,%d] Assertion `%s` failed.\n"


class Context(NamedTuple):
    """What a step takes after the kernel's parameters and buffers."""

    #: Three sizes or ids each: of the grid, the block and the cluster, then the block's place.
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
    workgroup: Sequence[ir.Type]
    #: The buffers of each thread, which follow those of the workgroup.
    private: Sequence[ir.Type]
    frame_bytes: int
    #: The location of each barrier, from FIRST_BARRIER on.
    barriers: Sequence[ir.Location]
    has_exchanges: bool


class _Lanes(NamedTuple):
    context: Context

    def active(self, b: ir.Builder) -> ir.Value:
        b.insert(gpu.Barrier(attrs={_IN_SUBGROUP: ir.UNIT}))
        # Later steps have other lanes, so the value goes through memory to be kept as any other.
        return b(llvm.Freeze(self.context.active))

    def read(self, b: ir.Builder, members: ir.Value, word: ir.Value, lane: ir.Value) -> ir.Value:
        words, own = self.context.words, Term(b, self.context.thread) & LANES - 1
        b.insert(memref.Store(word, words, [own.value]))
        b.insert(gpu.Barrier(attrs={_IN_SUBGROUP: ir.UNIT}))
        return b(memref.Load(words, [((Term(b, lane) & LANES - 1).to(ir.INDEX) + LANES).value]))


def _coordinate(b: ir.Builder, op: gpu.Coordinate, context: Context) -> ir.Value:
    axis = op.axis
    if isinstance(op, gpu.ThreadId):
        known, number = op.enclosing(gpu.Func), Term(b, context.thread)
        sizes = known and known.known_block_size
        steps = (
            [number.like(size) for size in sizes] if sizes else [Term(b, v) for v in context.block]
        )
        for size in steps[:axis]:
            number = number.apply(arith.DivUI, size)
        return number.apply(arith.RemUI, steps[axis]).value
    block, blocks, size = context.block_id[axis], context.grid[axis], context.cluster[axis]
    match op:
        case gpu.ClusterId() | gpu.ClusterDim():
            return b(arith.DivUI(block if isinstance(op, gpu.ClusterId) else blocks, size))
        case gpu.ClusterBlockId():
            return b(arith.RemUI(block, size))
    plain = {gpu.BlockId: block, gpu.GridDim: blocks, gpu.ClusterDimBlocks: size}
    return plain.get(type(op), context.block[axis])  # type: ignore[call-overload,no-any-return]


def lower_printf(op: gpu.Printf) -> None:
    b = ir.Builder.before(op)
    format, arguments = c_arguments(b, op)
    call_variadic(b, "printf", [string_constant(b, format)], arguments)
    ir.edit.erase(op)


def _report_failure(op: cf.Assert, ids: Sequence[ir.Value]) -> None:
    """As CUDA does: each thread that fails says so, and ends."""
    (file, line, name), message, b = origin_of(op), op.message, failure_branch(op)
    ir.edit.erase(op)
    numbers = [arith.convert(b, value, ir.I32) for value in ids]
    place = string_constant(b, file), constant(b, line, ir.I32), string_constant(b, name)
    fixed = constant(b, 2, ir.I32), string_constant(b, _FAILURE)
    call_variadic(b, "dprintf", fixed, [*place, *numbers, string_constant(b, message)])
    replace(b.block.terminator, func.Return([constant(b, FAILED, ir.I32)]))


def _join_at_back_edges(body: ir.Region) -> None:
    """A lane that starts the next trip of a loop would seem to be behind those that have not."""
    seen: dict[ir.Block, int] = {}
    last_stop = -1
    for number, block in enumerate(body.blocks):
        seen[block] = number
        if any(_IN_SUBGROUP in op.attrs for op in block.ops):
            last_stop = number
        if any(seen.get(target, number + 1) <= last_stop for target in block.successors):
            ir.Builder.before(block.terminator).insert(gpu.Barrier(attrs={_IN_SUBGROUP: ir.UNIT}))


def _keep_stack_buffers(kernel: gpu.Func) -> None:
    """A step's stack is gone when it stops, so these become buffers of the thread."""
    for op in kernel.collect(memref.Alloca):
        op.require(not op.operands, "needs a static size in a kernel whose threads cooperate")
        replace(op, ir.add_argument(kernel.body.entry, op.type))


def _add_context(entry: ir.Block) -> Context:
    triples = [[ir.add_argument(entry, ir.INDEX) for _ in gpu.AXES] for _ in range(4)]
    types = SHARED_BYTES, WORDS, llvm.PTR, ir.INDEX, ir.I32, ir.I32
    return Context(*triples, *(ir.add_argument(entry, type) for type in types))  # type: ignore[arg-type]


def step_of(kernel: gpu.Func, name: str, b: ir.Builder, reports_failures: bool) -> Step:
    """Uses the kernel's body up, and inserts the function with `b`."""
    if any(kernel.collect(gpu.Collective)):
        _keep_stack_buffers(kernel)
    private = [buffer.type for buffer in kernel.private_buffers]
    context = _add_context(kernel.body.entry)
    expand_subgroup_ops(kernel, _Lanes(context))
    at_start = ir.Builder.at_start(kernel.body.entry)
    classes = (gpu.BlockId, gpu.ThreadId) if reports_failures else ()
    ids = [at_start.insert(cls(axis)) for cls in classes for axis in gpu.AXES]
    known: dict[tuple[type, int], ir.Value] = {}
    for op in kernel.collect(gpu.Coordinate):
        if (key := (type(op), op.axis)) not in known:
            known[key] = _coordinate(ir.Builder.at_start(kernel.body.entry), op, context)
        replace(op, known[key])
    workgroup = [buffer.type for buffer in kernel.workgroup_buffers]
    type_ = ir.FunctionType(kernel.body.entry.argument_types, (ir.I32,))
    body = ir.take_region(kernel.body)
    function = func.Func(sym_name=name, sym_visibility="private", function_type=type_, body=body)
    for inner in b.insert(function).walk():
        if isinstance(inner, gpu.Return):
            replace(inner, func.Return([constant(ir.Builder.before(inner), FINISHED, ir.I32)]))
        elif isinstance(inner, gpu.DynamicSharedMemory):
            replace(inner, context.shared_bytes)
        elif isinstance(inner, gpu.Printf):
            lower_printf(inner)
    convert_scf_to_cf(function)
    for assertion in reversed(list(function.collect(cf.Assert))) if ids else ():
        _report_failure(assertion, [known[cls, axis] for cls in classes for axis in range(3)])
    _join_at_back_edges(body)
    exchanges = [op for op in function.collect(gpu.Barrier) if _IN_SUBGROUP in op.attrs]
    barriers = [op for op in function.collect(gpu.Barrier) if _IN_SUBGROUP not in op.attrs]
    stops = {
        op: n
        for first, ops in ((1, exchanges), (FIRST_BARRIER, barriers))
        for n, op in enumerate(ops, first)
    }
    places = [op.loc for op in barriers]
    size = make_resumable(function, stops, context.start, context.frame) if stops else 0
    return Step(function, workgroup, private, size, places, bool(exchanges))
