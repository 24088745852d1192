"""Building blocks of all GPU kernels: the launch, and a structured op's work at one point."""

from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

from lamina import ir
from lamina.build.assertions import IN_BOUNDS
from lamina.build.loops import Values, when
from lamina.build.terms import Term
from lamina.dialects import affine, arith, gpu, linalg, memref
from lamina.dialects._shaped.extents import product
from lamina.kernels.kernel import Kernel
from lamina.rewrite import replace
from lamina.spec import Index, as_value, constant, folded
from lamina.transforms.memory.reasons import KERNEL_NOTE, because

#: The number of threads in a block.
THREADS = 256
#: The most loop iterations that a thread may run in one launch. Drivers kill kernels that run long;
#: lavapipe does so after 65,535.
MAX_TRIPS = 16384
#: The index along each loop of an op. A loop that is left out is at 0.
Point = Mapping[int, Index]
(_d0,) = ir.affine_dims(1)


def alone(op: linalg.Structured) -> Kernel:
    """Return a kernel of just this op, with nothing fused into it."""
    return Kernel(op, [None] * len(op.outputs))


def term(b: ir.Builder, index: Index) -> Term:
    return Term(b, as_value(b, index))


def ceil_divide(b: ir.Builder, size: Index, part: int) -> Index:
    return affine.apply(b, (_d0 + (part - 1)) // part, size)


def launch(
    b: ir.Builder,
    blocks: Index,
    note: str,
    body: Callable[[ir.Builder, Term, Term, Values], object],
    buffers: Sequence[ir.MemRefType] = (),
    threads: int = THREADS,
) -> None:
    """Emit a `gpu.launch` with a one-dimensional grid, unless the grid is empty.

    `body` takes the block id, the thread id and the buffers. In `buffers`, the types in workgroup
    memory must come before the private ones.
    """

    def emit(b: ir.Builder) -> None:
        one = constant(b, 1)
        grid, block = ([as_value(b, count), one, one] for count in (blocks, threads))
        shared = [type for type in buffers if type.memory_space is gpu.WORKGROUP]
        noted = because(b, f"{KERNEL_NOTE}on the GPU, {note}")
        op = noted.insert(gpu.Launch.build(grid, block, shared, buffers[len(shared) :]))
        inside = ir.Builder.at_end(op.body.entry, b.loc)
        ids = (Term(inside, triple[0]) for triple in (op.block_ids, op.thread_ids))
        body(inside, next(ids), next(ids), [*op.workgroup_buffers, *op.private_buffers])
        inside.insert(gpu.Terminator())

    if isinstance(blocks, ir.Value):
        when(b, (Term(b, blocks) > 0).value, emit)
    elif blocks:
        emit(b)


def digits(b: ir.Builder, number: ir.Value, sizes: Sequence[Index]) -> list[Index]:
    """Delinearize a row-major element number into one index for each of `sizes`."""
    found: list[Index] = [0] * len(sizes)
    places = [place for place, size in enumerate(sizes) if size != 1]
    for place in reversed(places[1:]):
        size = as_value(b, sizes[place])
        found[place], number = (folded(b, cls(number, size)) for cls in (arith.RemUI, arith.DivUI))
        for part in found[place], number:
            if isinstance(op := getattr(part, "op", None), arith.RemUI | arith.DivUI):
                ir.set_attr(op, IN_BOUNDS, ir.UNIT)  # The element exists, so no size is 0.
    for place in places[:1]:
        found[place] = number
    return found


class Loops(NamedTuple):
    """Some loops of an op, collapsed into one loop of `total` iterations."""

    loops: Sequence[int]
    sizes: Sequence[Index]
    total: Index

    @staticmethod
    def of(b: ir.Builder, loops: Sequence[int], all_sizes: Sequence[Index]) -> "Loops":
        sizes = [all_sizes[loop] for loop in loops]
        return Loops(loops, sizes, product(b, sizes))

    def point(self, b: ir.Builder, number: ir.Value) -> dict[int, Index]:
        return dict(zip(self.loops, digits(b, number, self.sizes), strict=True))


def output_loops(op: linalg.Structured) -> list[int]:
    """Return the loops that directly index every output, in the order of the first output.

    Different iterations of these loops never write the same element.
    """
    first, *others = op.indexing_maps[len(op.inputs) :]
    loops = (loop for loop in dict.fromkeys(first.positions) if loop is not None)
    return [loop for loop in loops if all(loop in map.positions for map in others)]


def subscripts(b: ir.Builder, map: ir.AffineMap, point: Point) -> list[ir.Value]:
    indices = [point.get(loop, 0) for loop in range(map.dim_count)]
    return [as_value(b, index) for index in affine.apply_map(b, map, indices)]


def element(b: ir.Builder, op: linalg.Structured, operand: int, point: Point) -> ir.Value:
    value = op.operands[operand]
    if not ir.is_memref(value.type):
        return value
    return b(memref.Load(value, subscripts(b, op.indexing_maps[operand], point)))


def evaluate(
    b: ir.Builder, op: linalg.Structured, point: Point, known: Mapping[int, ir.Value]
) -> Values:
    """Emit the body at a point, and return what it yields. Operands not in `known` are loaded."""
    body = op.body.entry
    mapping = {
        argument: known.get(argument.index) or element(b, op, argument.index, point)
        for argument in body.arguments
        if argument.is_used
    }
    for inner in body.ops[:-1]:
        if isinstance(inner, linalg.Index):
            mapping[inner.result] = as_value(b, point.get(inner.dim, 0))
            continue
        for query in b.clone(inner, mapping).collect(linalg.Index):
            replace(query, as_value(ir.Builder.before(query), point.get(query.dim, 0)))
    return [mapping.get(value, value) for value in body.terminator.operands]


def first_value(b: ir.Builder, kernel: Kernel, output: int, point: Point) -> ir.Value:
    op = kernel.op
    return kernel.starts[output] or element(b, op, len(op.inputs) + output, point)


class Write(NamedTuple):
    value: ir.Value
    buffer: ir.Value
    indices: Values


def _is_seen(kernel: Kernel) -> bool:
    """Whether anything but the epilogue could read the op's result."""
    result, parts = kernel.op.outputs[0], (kernel.op, kernel.epilogue, kernel.fills[0])
    is_own = isinstance(result.op, gpu.Alloc | memref.Alloc) and kernel.fills[0] is not None
    return not is_own or any(user not in parts for user in result.users)


def writes(b: ir.Builder, kernel: Kernel, point: Point, totals: Values) -> list[Write]:
    """Emit the epilogue on the op's results at a point, and return the stores that remain to do."""
    op, later = kernel.op, kernel.epilogue
    parts = zip(totals, op.outputs, op.indexing_maps[len(op.inputs) :], strict=True)
    own = [Write(total, output, subscripts(b, map, point)) for total, output, map in parts]
    if later is None:
        return own
    ((total, result, at),) = own
    places = zip(later.indexing_maps[-1].positions, at, strict=True)
    later_point = {loop: index for loop, index in places if loop is not None}
    known = {number: total for number, value in enumerate(later.operands) if value is result}
    last = Write(evaluate(b, later, later_point, known)[0], later.outputs[0], at)
    return [*own, last] if _is_seen(kernel) and last.buffer is not result else [last]


def store(b: ir.Builder, pending: Sequence[Write]) -> None:
    for write in pending:
        b.insert(memref.Store(*write))
