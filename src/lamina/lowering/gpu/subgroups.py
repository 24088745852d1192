"""Expands subgroup and block reductions, shuffles and ids into a target's `Lanes` primitives."""

from collections.abc import Callable, Sequence
from typing import Protocol

from lamina import ir
from lamina.build.loops import Values, choose, loop_nest, when
from lamina.build.terms import Term
from lamina.dialects import arith, gpu, math, memref, vector
from lamina.dialects.vector.attributes import combine
from lamina.rewrite import replace
from lamina.spec import constant
from lamina.targets.abi import MAX_THREADS_PER_BLOCK
from lamina.transforms.gpu.kernels import add_workgroup_buffer

LANES = 32
Combine = Callable[[ir.Builder, ir.Value, ir.Value], ir.Value]


class Lanes(Protocol):
    """The subgroup primitives that a target provides. A set of lanes is an i32 bit mask."""

    def active(self, b: ir.Builder) -> ir.Value:
        """Return the lanes that reach this point together."""

    def read(self, b: ir.Builder, members: ir.Value, word: ir.Value, lane: ir.Value) -> ir.Value:
        """Return the i32 `word` of another lane. All of `members` must do this together."""


def _along(b: ir.Builder, cls: type[gpu.Coordinate]) -> list[Term]:
    return [Term(b, b(cls(axis))) for axis in gpu.AXES]


def _thread(b: ir.Builder) -> Term:
    """Return the thread's linear index in its block, where x varies fastest."""
    (x, y, z), (width, height, _) = _along(b, gpu.ThreadId), _along(b, gpu.BlockDim)
    return (z * height + y) * width + x


def _threads(b: ir.Builder) -> Term:
    width, height, depth = _along(b, gpu.BlockDim)
    return width * height * depth


def _lane(b: ir.Builder) -> Term:
    return (_thread(b) & LANES - 1).to(ir.I32)


def _subgroups(threads: Term) -> Term:
    return (threads + (LANES - 1)).apply(arith.DivUI, LANES)


def _first(count: Term) -> Term:
    """Return the mask of the first `count` lanes. The count must be at least 1."""
    return count.like(-1) >> (LANES - count.apply(arith.MinSI, LANES))


def existing_lanes(b: ir.Builder) -> Term:
    """Return the mask of this subgroup's lanes. The last subgroup of a block may lack some."""
    return _first((_threads(b) - (_thread(b) & -LANES)).to(ir.I32))


def _by_words(b: ir.Builder, value: ir.Value, move: Callable[[ir.Value], ir.Value]) -> ir.Value:
    type = value.type
    if isinstance(type, ir.VectorType) and not type.is_scalable:
        elements = b.insert(vector.ToElements(value)).results
        return b(vector.FromElements([_by_words(b, each, move) for each in elements], type))
    if isinstance(type, ir.FloatType):
        bits = b(arith.Bitcast(value, ir.IntegerType(type.bits)))
        return b(arith.Bitcast(_by_words(b, bits, move), type))
    if not isinstance(type, ir.IntegralType):
        raise ir.Error(f"a {type} cannot pass between lanes", b.loc)
    whole = Term(b, value)
    result = whole.like(0)
    for shift in range(0, whole.bits, 32):
        word = move((whole >> shift).to(ir.I32, unsigned=True).value)
        result |= Term(b, word).to(type, unsigned=True) << shift
    return result.value


class _Expansion:
    def __init__(self, kernel: gpu.Func, lanes: Lanes) -> None:
        self._kernel, self._lanes = kernel, lanes
        self._totals: dict[ir.Type, ir.Value] = {}

    def _members(self, b: ir.Builder, op: ir.Op) -> Term:
        """Return the mask of the lanes that take part in `op`.

        All lanes reach an op in the entry block, even if a device does not run them in lockstep.
        """
        is_common = op.block is self._kernel.body.entry
        return existing_lanes(b) if is_common else Term(b, self._lanes.active(b))

    def _read(self, members: Term, value: ir.Value, lane: Term) -> ir.Value:
        b = lane.b
        return _by_words(
            b, value, lambda word: self._lanes.read(b, members.value, word, lane.value)
        )

    def _permute(self, value: ir.Value, source: Term, width: Term) -> Values:
        """Return the `value` of lane `source`, and whether that is valid.

        A lane that has no valid source keeps its own value.
        """
        b, lane = source.b, _lane(source.b)
        members = _first(width.apply(arith.MaxSI, 1)) & existing_lanes(b)
        is_member = ((members >> lane) & 1).differs(0)
        has_source = source.compare("ult", width.apply(arith.MinSI, LANES))
        valid = is_member & has_source & (width > 0)
        chosen = valid.choose(source, lane).value
        (result,) = choose(
            b,
            is_member.value,
            lambda b: [self._read(members, value, Term(b, chosen))],
            lambda _: [value],
        )
        return result, valid.value

    def shuffle(self, b: ir.Builder, op: gpu.Shuffle) -> Values:
        lane, offset = _lane(b), Term(b, op.offset)
        moves = {"xor": Term.__xor__, "up": Term.__sub__, "down": Term.__add__}
        source = moves[op.mode](lane, offset) if op.mode in moves else offset
        return self._permute(op.value, source, Term(b, op.width))

    def rotate(self, b: ir.Builder, op: gpu.Rotate) -> Values:
        op.require(op.width <= LANES, f"is wider than a subgroup, which has {LANES} lanes")
        lane = _lane(b)
        source = (lane & -op.width) | ((lane + op.offset) & op.width - 1)
        if op.block is not self._kernel.body.entry:  # Only the first lanes need be here.
            return self._permute(op.value, source, lane.like(op.width))
        return self._read(existing_lanes(b), op.value, source), (lane < op.width).value

    def broadcast(self, b: ir.Builder, op: gpu.SubgroupBroadcast) -> Values:
        members = self._members(b, op)
        lane = Term(b, op.lane) if op.lane else members.apply(math.Cttz)
        return [self._read(members, op.value, lane)]

    def _reduce(
        self, members: Term, value: ir.Value, both: Combine, size: int, stride: int
    ) -> Values:
        """Reduce over the members of each cluster, giving all of them bit-identical results."""
        lane = _lane(members.b).value

        def butterfly(b: ir.Builder) -> Values:
            total, own = value, Term(b, lane)
            for distance in (stride << level for level in range(size.bit_length() - 1)):
                other, is_low = (
                    self._read(members, total, own ^ distance),
                    (own & distance).equals(0),
                )
                low, high = (
                    b(arith.Select(is_low.value, *p)) for p in ((total, other), (other, total))
                )
                total = both(b, low, high)
            return [total]

        def visit(b: ir.Builder, indices: Values, carried: Values) -> Values:
            (total, has_total), source = carried, Term(b, indices[0]).to(ir.I32)
            is_member = ((Term(b, members.value) >> source) & 1).differs(0)
            other = self._read(members, value, is_member.choose(source, Term(b, lane)))
            counts = is_member & ((source ^ Term(b, lane)) & ~((size - 1) * stride)).equals(0)

            def added(b: ir.Builder) -> Values:
                return choose(b, has_total, lambda b: [both(b, total, other)], lambda _: [other])

            (new,) = choose(b, counts.value, added, lambda _: [total])
            return new, (counts | Term(b, has_total)).value

        def one_by_one(b: ir.Builder) -> Values:
            end = (LANES - Term(b, members.value).apply(math.Ctlz)).to(ir.INDEX).value
            return loop_nest(b, [(0, end, 1)], visit, [value, constant(b, 0, ir.I1)])[:1]

        return choose(members.b, members.equals(-1).value, butterfly, one_by_one)

    def subgroup_reduce(self, b: ir.Builder, op: gpu.SubgroupReduce) -> Values:
        size, stride = op.cluster_size or LANES, op.cluster_stride
        op.require(size * stride <= LANES, f"has clusters wider than a subgroup of {LANES} lanes")
        members = existing_lanes(b) if op.uniform else self._members(b, op)
        return self._reduce(
            members, op.value, lambda b, *xy: combine(b, op.kind, *xy), size, stride
        )

    def all_reduce(self, b: ir.Builder, op: gpu.AllReduce) -> Values:
        """Each subgroup leaves its total in workgroup memory, and each thread combines those."""
        if (type := op.value.type) not in self._totals:
            count = MAX_THREADS_PER_BLOCK // LANES
            buffer_type = ir.MemRefType((count,), type, None, gpu.WORKGROUP)
            self._totals[type] = add_workgroup_buffer(self._kernel, buffer_type)
        totals, subgroup = self._totals[type], _thread(b).apply(arith.DivUI, LANES).value
        b.insert(gpu.Barrier())  # Wait until all threads have read the previous reduction's totals.
        (own,) = self._reduce(existing_lanes(b), op.value, op.combine, LANES, 1)
        when(b, _lane(b).equals(0).value, lambda b: b.insert(memref.Store(own, totals, [subgroup])))
        b.insert(gpu.Barrier())

        def add(b: ir.Builder, index: Values, total: Values) -> Values:
            return [op.combine(b, total[0], b(memref.Load(totals, index)))]

        first = b(memref.Load(totals, [constant(b, 0)]))
        return loop_nest(b, [(1, _subgroups(_threads(b)).value, 1)], add, [first])


def _query(b: ir.Builder, op: ir.Op) -> Term | None:
    match op:
        case gpu.LaneId():
            return _thread(b) & LANES - 1
        case gpu.SubgroupId():
            return _thread(b).apply(arith.DivUI, LANES)
        case gpu.NumSubgroups():
            return _subgroups(_threads(b))
        case gpu.SubgroupSize():
            return Term(b, constant(b, LANES))
        case gpu.GlobalId():
            classes: Sequence[type[gpu.Coordinate]] = gpu.BlockId, gpu.BlockDim, gpu.ThreadId
            block, size, thread = (Term(b, b(cls(op.dimension))) for cls in classes)
            return block * size + thread
    return None


def expand_subgroup_ops(kernel: gpu.Func, lanes: Lanes) -> None:
    """Expand a kernel's subgroup ops, leaving only barriers, printing and the basic id queries."""
    expansion = _Expansion(kernel, lanes)
    methods: dict[type, Callable[..., Values]] = {
        gpu.Shuffle: expansion.shuffle,
        gpu.Rotate: expansion.rotate,
        gpu.SubgroupBroadcast: expansion.broadcast,
        gpu.SubgroupReduce: expansion.subgroup_reduce,
        gpu.AllReduce: expansion.all_reduce,
    }
    for op in kernel.walk_inner_first():
        if type(op) in methods:
            replace(op, methods[type(op)](ir.Builder.before(op), op))
        elif op.dialect == "gpu" and (answer := _query(ir.Builder.before(op), op)):
            replace(op, answer.value)
    for op in kernel.collect(gpu.BlockDim) if kernel.known_block_size else ():
        assert kernel.known_block_size
        replace(op, constant(ir.Builder.before(op), kernel.known_block_size[op.axis]))
