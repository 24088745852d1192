"""Estimates a loop's work, in scalar or vector ops, and whether it may run on other threads."""

from collections.abc import Iterator, Sequence
from functools import reduce

from lamina import ir
from lamina.analysis.calls import CallGraph
from lamina.analysis.effects import is_pure
from lamina.dialects import arith, memref, scf
from lamina.spec import (
    CallLike,
    ConstantLike,
    FunctionLike,
    Index,
    Terminator,
    as_value,
    constant,
    constant_int,
    folded,
)

#: The assumed trip count of a loop with unknown bounds, and the assumed cost of a recursive call.
_ASSUMED_TRIPS, _ASSUMED_CALL = 64, 1000
_MATH_COST = 10
#: The longest chain of ops through which a bound is followed.
_MAX_DEPTH = 32
_COUNTED = (scf.For, scf.Parallel, scf.Forall)
Triple = tuple[Index, Index, Index]


def _bounds(op: ir.Op) -> Sequence[Triple]:
    if isinstance(op, scf.For):
        return [(op.lower, op.upper, op.step)]
    return op.bounds if isinstance(op, scf.Parallel | scf.Forall) else ()


def _static_trips(triple: Triple) -> int | None:
    lower, upper, step = map(constant_int, triple)
    if lower is None or upper is None or step is None:
        return None
    return max(0, -((lower - upper) // max(1, step)))


class Survey:
    """The cost of each function of a module, and which ones must stay on the calling thread."""

    def __init__(self, root: ir.Op) -> None:
        self._graph = graph = CallGraph(root)
        self._has_tasks = any(op.dialect == "async" for op in root.walk())
        self._costs: dict[FunctionLike, float] = {}
        self._tied = {f for f in graph.calls_in if f.is_declaration}
        self._tied |= {f for f in graph.calls_in if self.is_tied_to_caller(f)}
        pending = list(self._tied)
        while pending:
            calls = graph.calls_of.get(pending.pop(), ())
            callers = {call.enclosing(FunctionLike) for call in calls}
            pending += (new := [f for f in callers if f is not None and f not in self._tied])
            self._tied.update(new)
        for function in graph.callees_first():
            if function in graph.calls_of:
                self._costs[function] = sum(cost for cost, _ in self.terms(function, None))

    def is_tied_to_caller(self, root: ir.Op) -> bool:
        """Whether `root` must run on the calling thread.

        It must if it prints, calls an external function that might, or deals with async tasks.
        """

        def is_tied(op: ir.Op) -> bool:
            if isinstance(op, CallLike):
                return op not in self._graph.callees or self._graph.callees[op] in self._tied
            is_shared = self._has_tasks and isinstance(op, memref.Dealloc)
            return is_shared or op.dialect == "async" or op.name == "vector.print"

        return any(map(is_tied, root.walk()))

    def _own_cost(self, op: ir.Op) -> float:
        if isinstance(op, CallLike):
            return self._costs.get(self._graph.callees.get(op), _ASSUMED_CALL)  # type: ignore[arg-type]
        if isinstance(op, memref.Copy) and isinstance(type := op.operands[0].type, ir.MemRefType):
            return type.element_count / 8 if type.is_static else _ASSUMED_CALL
        if isinstance(op, ConstantLike | Terminator):
            return 0
        return _MATH_COST if op.dialect == "math" else 1

    def terms(
        self, root: ir.Op, sampler: "_Sampler | None"
    ) -> Iterator[tuple[float, tuple[ir.Value, ...]]]:
        """Yield terms that sum to the work in `root`: each is a cost times run-time trip counts."""
        pending: list[tuple[ir.Op, float, tuple[ir.Value, ...]]] = [(root, 1, ())]
        while pending:
            op, times, counts = pending.pop()
            times *= _ASSUMED_TRIPS if isinstance(op, scf.While) else 1
            for triple in _bounds(op):
                if (known := _static_trips(triple)) is not None:
                    times *= known
                elif sampler and (count := sampler.trips(triple)):
                    counts = (*counts, count)
                else:
                    times *= _ASSUMED_TRIPS
            inner = op.children()
            pending += ((each, times, counts) for each in inner if each.regions)
            yield times * sum(map(self._own_cost, inner)), counts

    def estimate(self, b: ir.Builder, loop: ir.Op) -> float | ir.Value:
        """Return a loop's work, as a number if static, and else as an f64 computed at `b`."""
        sums: dict[tuple[ir.Value, ...], float] = {}
        for cost, counts in self.terms(loop, _Sampler(b, loop)):
            sums[counts] = sums.get(counts, 0) + cost
        if not any(sums):
            return sums[()]
        products = (
            reduce(lambda x, y: b(arith.MulF(x, y)), counts, constant(b, float(cost), ir.F64))
            for counts, cost in sums.items()
        )
        return reduce(lambda x, y: b(arith.AddF(x, y)), products)


class _Sampler:
    """Emits code before a loop that evaluates its inner loops' bounds at the middle iteration."""

    def __init__(self, b: ir.Builder, loop: ir.Op) -> None:
        self._b, self._loop = b, loop
        self._known: dict[ir.Value, ir.Value | None] = {}

    def trips(self, triple: Triple) -> ir.Value | None:
        b, sampled = self._b, [self._sample(index, _MAX_DEPTH) for index in triple]
        bounds = [value for value in sampled if value is not None]
        if len(bounds) < 3:
            return None
        if bounds[0].type is ir.INDEX:
            bounds = [b(arith.IndexCast(value, ir.I64)) for value in bounds]
        lower, upper, step = (b(arith.SIToFP(value, ir.F64)) for value in bounds)
        ratio = b(arith.DivF(b(arith.SubF(upper, lower)), step))
        return b(arith.MaxNumF(ratio, constant(b, 1.0, ir.F64)))

    def _sample(self, value: Index, depth: int) -> ir.Value | None:
        if isinstance(value, int) or not self._loop.defines(value):
            return as_value(self._b, value)
        if value not in self._known:
            self._known[value] = self._compute(value, depth - 1) if depth else None
        return self._known[value]

    def _compute(self, value: ir.Value, depth: int) -> ir.Value | None:
        b, op = self._b, value.op
        if op is None:
            holder = value.block.parent_op
            if not isinstance(holder, _COUNTED) or value.index >= len(_bounds(holder)):
                return None
            lower, upper = (self._sample(i, depth) for i in _bounds(holder)[value.index][:2])
            if lower is None or upper is None:
                return None
            both = folded(b, arith.AddI(lower, upper))
            return folded(b, arith.ShRSI(both, constant(b, 1, value.type)))
        if op.regions or not is_pure(op):
            return None
        mapping = {v: known for v in op.operands if (known := self._sample(v, depth)) is not None}
        if not all(operand in mapping for operand in op.operands):
            return None
        return b.clone(op, mapping).results[value.index]
