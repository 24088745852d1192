"""Outlines a parallel loop into a function that runs a part of it, which the thread pool calls.

The function takes a frame and the number of its part. The frame holds the number of parts, a
pointer to space for each part's results, and the values that the loop captures.
"""

from collections.abc import Sequence

from lamina import ir
from lamina.build.loops import MAX_PARTS, WORTHWHILE, Values, loop_nest
from lamina.dialects import arith, func, llvm, scf, vector
from lamina.lowering.llvm import values
from lamina.lowering.llvm.symbols import call_external
from lamina.lowering.llvm.types import LLVMTypes
from lamina.lowering.threads.chunks import Trips
from lamina.lowering.threads.work import Survey
from lamina.rewrite.casts import cast
from lamina.spec import FunctionLike, SymbolResolver, SymbolTable, constant, constant_int, folded
from lamina.transforms.loops.outlining import Captures, nest_key

Loop = scf.Forall | scf.Parallel
#: How many ops a thread must run to be worth waking.
_MIN_WORK = 50_000
#: With this many trips for each thread, an uneven division costs little.
_AMPLE_TRIPS = 16
_TYPES = LLVMTypes()


def _packed(b: ir.Builder, given: Values) -> ir.Value:
    return values.pack(b, [cast(b, [value], [_TYPES(value.type)])[0] for value in given])


def _struct(types: Sequence[ir.Type]) -> llvm.StructType:
    return llvm.StructType(tuple(map(_TYPES, types)))


def _loaded(b: ir.Builder, address: ir.Value, types: Sequence[ir.Type]) -> list[ir.Value]:
    fields = values.unpack(b, b(llvm.Load(address, _struct(types))))
    return [cast(b, [field], [type])[0] for field, type in zip(fields, types, strict=True)]


def _results_of(b: ir.Builder, loop: Loop, results: ir.Value, part: ir.Value) -> ir.Value:
    return values.offset_by(b, results, cast(b, [part], [ir.I64])[0], _struct(loop.result_types))


def _combined(b: ir.Builder, loop: Loop, left: Values, right: Values) -> Values:
    regions = loop.body.entry.terminator.regions if loop.results else ()
    parts = zip(regions, left, right, strict=True)
    return [b.clone_body(region.entry, pair)[0] for region, *pair in parts]


def _divided_rank(loop: Loop, threads: int) -> int:
    """Return how many outer loops to divide among the threads.

    The inner loops keep their original bounds, which helps LLVM to optimize them.
    """
    total = 1
    for rank, triple in enumerate(() if loop.results else loop.bounds, 1):
        lower, upper, step = map(constant_int, triple)
        if lower is None or upper is None or not step:
            break
        total *= -((lower - upper) // step)
        if total % threads == 0 or total >= _AMPLE_TRIPS * threads:
            return rank
    return len(loop.bounds)


def _run_part(b: ir.Builder, loop: Loop, rank: int, part: ir.Value, parts: ir.Value) -> Values:
    """Emit the iterations of one part of a loop, and return the results of its reductions.

    No part is empty, so its first iteration starts the reductions, which need no neutral element.
    """
    trips = Trips(b, loop.bounds[:rank])
    length, rest = b(arith.DivUI(trips.total, parts)), b(arith.RemUI(trips.total, parts))
    first, end = (
        b(arith.AddI(b(arith.MulI(number, length)), b(arith.MinUI(number, rest))))
        for number in (part, b(arith.AddI(part, constant(b, 1))))
    )
    body = loop.body.entry

    def move_trip(b: ir.Builder, outer: Values, _: Values) -> Values:
        def visit(b: ir.Builder, inner: Values, _: Values) -> Values:
            ir.edit.erase(body.terminator)
            ir.inline_block(body, b.block, b.anchor, [*outer, *inner])
            return ()

        return loop_nest(b, loop.bounds[rank:], visit)

    def reduce_trip(b: ir.Builder, indices: Values, totals: Values) -> Values:
        return _combined(b, loop, totals, b.clone_body(body, indices))

    if not loop.results:
        return trips.run(b, first, end, move_trip)
    seeds = b.clone_body(body, trips.indices(b, first))
    return trips.run(b, b(arith.AddI(first, constant(b, 1))), end, reduce_trip, seeds)


class _Sharing:
    def __init__(self, root: ir.Op, threads: int) -> None:
        self._threads, self._survey, self._symbols = threads, Survey(root), SymbolResolver()
        self._functions: dict[object, func.Func] = {}

    def _parts(self, b: ir.Builder, loop: Loop, trips: ir.Value) -> ir.Value:
        if (known := constant_int(trips)) is not None and known < 2:
            raise ir.Refusal("it has too few trips")
        asked = getattr(loop.attrs.get(MAX_PARTS), "value", self._threads)
        most = constant(b, limit := max(1, min(asked, self._threads)))
        if WORTHWHILE not in loop.attrs:
            work = self._survey.estimate(b, loop)
            if isinstance(work, ir.Value):
                shares = b(arith.DivF(work, constant(b, float(_MIN_WORK), ir.F64)))
                shares = b(arith.MaxNumF(shares, constant(b, 1.0, ir.F64)))
                shares = b(arith.MinNumF(shares, constant(b, float(limit), ir.F64)))
                most = b(arith.IndexCast(b(arith.FPToSI(shares, ir.I64)), ir.INDEX))
            elif work >= 2 * _MIN_WORK:
                most = constant(b, int(min(limit, work / _MIN_WORK)))
            else:
                raise ir.Refusal("it does too little")
        return folded(b, arith.MinSI(trips, most))

    def _fill(self, function: func.Func, loop: Loop, captures: Captures) -> None:
        """Emit the body of the outlined function, which consumes the body of `loop`."""
        b, (frame, part) = ir.Builder.at_end(function.body.entry, loop.loc), function.arguments
        types = [ir.INDEX, llvm.PTR, *(value.type for value in captures.passed)]
        parts, results, *passed = _loaded(b, frame, types)
        captures.move(b, passed)
        if totals := _run_part(b, loop, _divided_rank(loop, self._threads), part, parts):
            b.insert(llvm.Store(_packed(b, totals), _results_of(b, loop, results, part)))
        b.insert(func.Return())

    def share(self, loop: Loop) -> None:
        caller, module = loop.enclosing(FunctionLike), loop.enclosing(SymbolTable)
        if caller is None or module is None or not loop.bounds:
            raise ir.Refusal("it is not a loop of a function")
        if any(ir.is_memref(type) or ir.is_tensor(type) for type in loop.result_types):
            raise ir.Refusal("it gives more than numbers")
        if self._survey.is_tied_to_caller(loop):
            raise ir.Refusal("its trips must stay in order")
        b, captures = ir.Builder.before(loop), Captures(loop)
        if any(vector.is_scalable(value.type) for value in (*captures.passed, *loop.results)):
            raise ir.Refusal("a frame has no place for a scalable vector")
        trips = Trips(b, loop.bounds[: _divided_rank(loop, self._threads)])
        parts = self._parts(b, loop, trips.total)
        # Allocate the slots in the entry block, so that an enclosing loop does not repeat that.
        entry = ir.Builder.at_start(caller.regions[0].entry, loop.loc)
        results = (
            values.stack_slot(entry, llvm.ArrayType(self._threads, _struct(loop.result_types)))
            if loop.results
            else b(llvm.Zero(llvm.PTR))
        )
        fields = _packed(b, [parts, results, *captures.passed])
        entry = ir.Builder.at_start(caller.regions[0].entry, loop.loc)
        b.insert(llvm.Store(fields, frame := values.stack_slot(entry, fields.type)))
        if is_new := (key := (module, nest_key(loop))) not in self._functions:
            name = self._symbols.fresh_name(module, "parallel_part")
            function = func.Func.build(name, [llvm.PTR, ir.INDEX], [], "private")
            function.loc = loop.loc
            self._functions[key] = self._symbols.define(module, function)
        function = self._functions[key]
        (address,) = cast(b, [b(func.Constant(function.sym_name, function.signature))], [llvm.PTR])
        arguments = [address, frame, *cast(b, [parts], [ir.I64])]
        call_external(b, "lamina_parallel", arguments, overridable=False)

        def gather(b: ir.Builder, part: Values, totals: Values) -> Values:
            address = _results_of(b, loop, results, part[0])
            return _combined(b, loop, totals, _loaded(b, address, loop.result_types))

        if isinstance(loop, scf.Parallel) and loop.results:
            totals = loop_nest(b, [(0, parts, 1)], gather, loop.seeds)
            for result, total in zip(loop.results, totals, strict=True):
                ir.replace_uses(result, total)
        if is_new:
            self._fill(function, loop, captures)
        ir.edit.erase(loop)


def share_loops(root: ir.Op, loops: Sequence[Loop], threads: int) -> None:
    """Move loops to the thread pool where that is legal and worthwhile.

    `loops` must list outer loops first. A loop inside one that is moved stays sequential.
    """
    sharing, taken = _Sharing(root, threads), set[ir.Op]()
    for loop in loops:
        if loop not in taken:
            with ir.Attempt():
                inner = loop.walk()
                sharing.share(loop)
                taken.update(inner)
