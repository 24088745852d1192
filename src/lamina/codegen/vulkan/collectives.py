"""Shuffles and reductions among threads, as barriers and an array with a slot for each thread."""

from collections.abc import Callable

from lamina import ir
from lamina.build.loops import Values, loop_nest, when
from lamina.build.neutral import neutral
from lamina.build.terms import Term
from lamina.codegen.vulkan.divergence import make_uniform
from lamina.codegen.vulkan.memory import SCRATCH
from lamina.codegen.vulkan.threads import SUBGROUP_SIZE
from lamina.codegen.vulkan.writer import unsupported
from lamina.dialects import arith, gpu, memref, vector
from lamina.rewrite import replace
from lamina.rewrite.rewriter import Replacement
from lamina.spec import constant

Combine = Callable[[ir.Builder, ir.Value, ir.Value], ir.Value]
#: The number of steps in a tree reduction over the largest workgroup, of 1,024 threads.
_MAX_HALVINGS = 10


class _Slots:
    """A workgroup array with a slot for each thread's value, which is valid until `read`."""

    def __init__(self, b: ir.Builder, value: ir.Value) -> None:
        self.b, self.lane = b, Term(b, b(gpu.LaneId()))
        self.first = Term(b, b(gpu.SubgroupId())) * SUBGROUP_SIZE
        self.own = self.first + self.lane
        x, y, z = (Term(b, b(gpu.BlockDim(axis))) for axis in "xyz")
        self.count = x * y * z
        array = b.insert(memref.Alloca.build([self.count.value], value.type, gpu.WORKGROUP))
        ir.set_attr(array, SCRATCH, ir.UNIT)
        self._array = array.memref
        b.insert(memref.Store(value, self._array, [self.own.value]))
        b.insert(gpu.Barrier())

    def read(self, thread: Term) -> ir.Value:
        """Return another thread's value, or this thread's own if that thread does not exist."""
        slot = thread.compare("ult", self.count).choose(thread, self.own)
        value = self.b(memref.Load(self._array, [slot.value]))
        self.b.insert(gpu.Barrier())
        return value

    def reduce(self, rank: Term, halvings: int, stride: int, combine: Combine) -> ir.Value:
        """Emit a tree reduction over groups of threads that are `stride` apart.

        `rank` is this thread's position in its group.
        """

        def halve(b: ir.Builder, counters: Values, _: Values) -> Values:
            distance = Term(b, constant(b, 1)) << Term(b, counters[0])
            other = distance * stride + self.own

            def absorb(b: ir.Builder) -> None:
                pair = (b(memref.Load(self._array, [at.value])) for at in (self.own, other))
                b.insert(memref.Store(combine(b, *pair), self._array, [self.own.value]))

            is_left = (distance * 2 - 1 & rank).equals(0)
            when(b, (is_left & (other < self.count)).value, absorb)
            b.insert(gpu.Barrier())
            return ()

        loop_nest(self.b, [(0, halvings, 1)], halve)
        return self.read(self.own - rank * stride)


def _all_reduce(b: ir.Builder, op: gpu.AllReduce, _: ir.Value) -> Replacement:
    slots = _Slots(b, op.value)
    return slots.reduce(slots.own, _MAX_HALVINGS, 1, op.combine)


def _reduce_lanes(
    b: ir.Builder, kind: str, value: ir.Value, active: ir.Value, size: int, stride: int
) -> ir.Value:
    combiner = vector.combining_op(kind, value.type)
    assert combiner is not None
    slots = _Slots(b, b(arith.Select(active, value, neutral(b, combiner, value.type))))
    rank = slots.lane.apply(arith.DivUI, stride) & size - 1
    return slots.reduce(rank, size.bit_length() - 1, stride, lambda b, x, y: b(combiner(x, y)))


def _subgroup_reduce(b: ir.Builder, op: gpu.SubgroupReduce, active: ir.Value) -> Replacement:
    size, stride = op.cluster_size or SUBGROUP_SIZE, op.cluster_stride
    if size * stride > SUBGROUP_SIZE:
        raise unsupported(op, f"its clusters do not fit a subgroup of {SUBGROUP_SIZE}")
    return _reduce_lanes(b, op.kind, op.value, active, size, stride)


def _shuffle(b: ir.Builder, op: gpu.Shuffle, _: ir.Value) -> Replacement:
    slots = _Slots(b, op.value)
    own, (offset, width) = slots.lane, (Term(b, x).to(ir.INDEX) for x in (op.offset, op.width))
    lane = {"xor": own ^ offset, "up": own - offset, "down": own + offset, "idx": offset}[op.mode]
    is_valid = lane.compare("ult", width.apply(arith.MinSI, SUBGROUP_SIZE)) & (own < width)
    return [slots.read(slots.first + is_valid.choose(lane, own)), is_valid.value]


def _rotate(b: ir.Builder, op: gpu.Rotate, _: ir.Value) -> Replacement:
    if op.width > SUBGROUP_SIZE:
        raise unsupported(op, f"it is wider than a subgroup of {SUBGROUP_SIZE}")
    slots = _Slots(b, op.value)
    lane = (slots.lane & -op.width) + (slots.lane + op.offset & op.width - 1)
    return [slots.read(slots.first + lane), (slots.lane < op.width).value]


def _broadcast(b: ir.Builder, op: gpu.SubgroupBroadcast, active: ir.Value) -> Replacement:
    lane = op.lane or _reduce_lanes(b, "minui", b(gpu.LaneId()), active, SUBGROUP_SIZE, 1)
    slots = _Slots(b, op.value)
    return slots.read(slots.first + Term(b, lane).to(ir.INDEX))


#: Each expansion also takes an i1 that says whether the thread is active.
_EXPANSIONS: dict[type, Callable[..., Replacement]] = {
    gpu.AllReduce: _all_reduce,
    gpu.SubgroupReduce: _subgroup_reduce,
    gpu.Shuffle: _shuffle,
    gpu.Rotate: _rotate,
    gpu.SubgroupBroadcast: _broadcast,
}


def expand_collectives(kernel: gpu.Func) -> None:
    active = make_uniform(kernel)
    # An op's predicate may be the result of an earlier collective, so expand in reverse order.
    for op in reversed(kernel.walk()):
        if expand := _EXPANSIONS.get(type(op)):
            b = ir.Builder.before(op)
            replace(op, expand(b, op, active.get(op) or constant(b, 1, ir.I1)))
