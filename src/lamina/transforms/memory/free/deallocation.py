"""The pass that frees buffers: it analyses all functions together, and then edits each."""

from collections.abc import Iterator, Sequence
from typing import Annotated

from lamina import ir
from lamina.analysis.aliasing import holds_buffers
from lamina.analysis.calls import CallGraph
from lamina.analysis.effects import is_dead
from lamina.analysis.flow_graph import FlowGraph
from lamina.analysis.liveness import union
from lamina.dialects import func, memref, scf
from lamina.rewrite import Inert, define_pass
from lamina.spec import CallLike, FunctionLike, Pure
from lamina.transforms.cleanup.canonicalize import canonicalize
from lamina.transforms.cleanup.cse import cse
from lamina.transforms.cleanup.regions import erase_all_unreachable_blocks
from lamina.transforms.memory.conditional_frees import lower_deallocations, simplify_deallocations
from lamina.transforms.memory.expansion import expand_realloc
from lamina.transforms.memory.free.emitter import Emitter
from lamina.transforms.memory.free.origins import STORED, Origins, Returned, Summary
from lamina.transforms.memory.free.ownership import OWNED, Ownership
from lamina.transforms.memory.free.pool import Pool, handle_type
from lamina.transforms.memory.free.schedule import Schedule

_AS_NEEDED = Inert("private functions pass ownership wherever they need to")


def _types_of(function: FunctionLike) -> tuple[ir.Type, ...]:
    return function.signature.inputs + function.signature.results


class _Analysis:
    """Each function's ownership, and the summaries that its calls rely on."""

    def __init__(self, root: ir.Op) -> None:
        self.calls = CallGraph(root)
        ordered = self.calls.callees_first()
        self.functions = [f for f in ordered if isinstance(f, func.Func) and not f.is_declaration]
        self.summaries = {
            f: Summary((Returned(),) * len(f.signature.results)) for f in self.functions
        }
        self.ownerships: dict[func.Func, Ownership] = {}
        #: Whether the program frees the buffers that it stores by itself, or may keep them in a
        #: global.
        self._keeps_stored = any(holds_buffers(op.type) for op in root.collect(memref.Global))
        self._graphs = {function: FlowGraph(function) for function in self.functions}
        pending: set[ir.Op | None] = set(self.functions)
        while pending & self.summaries.keys():
            for function in self.functions:
                if function in pending:
                    pending.remove(function)
                    pending.update(self._analyse(function))

    def summary_of(self, call: CallLike) -> Summary:
        callee = self.calls.callees.get(call)
        known = self.summaries.get(callee) if isinstance(callee, func.Func) else None
        if known and callee and self.calls.has_known_callers(callee):
            return known
        owned = (Returned(OWNED),) * len(call.results)
        return known._replace(results=owned) if known else Summary(owned)

    def _analyse(self, function: func.Func) -> Sequence[ir.Op | None]:
        """Update a function's ownership and summary, and return the functions to analyse again."""
        origins = Origins(function, self.summary_of)
        freed = origins.of_all(value for _, value in origins.frees)
        if freed & STORED and not self._keeps_stored:
            self._keeps_stored = True
            return self.functions
        pooled = origins.stored & origins.all_sites
        unmanaged = pooled if self._keeps_stored else 0
        while True:
            unmanaged |= pooled & freed
            ownership = Ownership(function, self._graphs[function], origins, unmanaged, pooled)
            if unclear := ownership.unclear_frees():
                unmanaged |= unclear
            elif incomparable := ownership.incomparable():
                pooled |= incomparable
            else:
                break
        self.ownerships[function], old = ownership, self.summaries[function]
        self.summaries[function] = Summary(
            tuple(map(Returned.joined, old.results, ownership.returned())),
            old.frees | freed & origins.arguments,
            old.stores | origins.stored & origins.arguments,
        )
        calls = self.calls.calls_of.get(function, ()) if self.summaries[function] != old else ()
        return [call.enclosing(FunctionLike) for call in calls]


class _Deallocator:
    def __init__(self, root: ir.Op) -> None:
        self._analysis = analysis = _Analysis(root)
        self._calls = analysis.calls
        self._schedules = {
            function: Schedule(
                analysis.ownerships[function], not self._calls.has_known_callers(function)
            )
            for function in analysis.functions
        }
        self._flagged: set[ir.Value] = set()
        #: For each function, the positions of the results whose flags it returns as extra results.
        self._returned: dict[ir.Op, list[int]] = {function: [] for function in analysis.functions}
        self._find_flags()
        pooled = [value for schedule in self._schedules.values() for value in schedule.pooled]
        self._handles = list(dict.fromkeys(map(handle_type, pooled)))
        self._needs_pool, self._borrows_pool = set[ir.Op](), set[ir.Op]()
        self._find_pools()

    def _find_flags(self) -> None:
        """Find the flags to materialize: the non-constant ones that a free or a copy depends on."""
        pending = [(s, token) for s in self._schedules.values() for token in s.asked_flags()]
        while pending:
            schedule, token = pending.pop()
            if (
                token in self._flagged
                or len(schedule.states.get(token) or schedule.pooled.get(token, ())) < 2
            ):
                continue
            self._flagged.add(token)
            pending += ((schedule, other) for other in schedule.flags_behind(token))
            callee = self._calls.callees.get(token.op) if isinstance(token.op, CallLike) else None
            if isinstance(callee, func.Func) and token.index not in self._returned[callee]:
                self._returned[callee].append(token.index)
                inner = self._schedules[callee]
                pending += ((inner, other) for other in inner.flags_returned(token.index))

    def _find_pools(self) -> None:
        """Find the functions that need a pool, and those that borrow their caller's.

        A function borrows the pool if a buffer that it adds might outlive the call.
        """
        pending: list[ir.Op | None] = [
            f for f, schedule in self._schedules.items() if schedule.pooled
        ]
        while pending:
            function = pending.pop()
            if not isinstance(function, func.Func) or function in self._needs_pool:
                continue
            self._needs_pool.add(function)
            results = self._analysis.summaries[function].results
            gives_away = union(result.origins for result in results) & STORED
            if self._calls.has_known_callers(function) and (
                gives_away or any(map(holds_buffers, _types_of(function)))
            ):
                self._borrows_pool.add(function)
                pending += (
                    call.enclosing(FunctionLike) for call in self._calls.calls_of.get(function, ())
                )

    def edit(self) -> None:
        for function, schedule in self._schedules.items():
            emitter = Emitter(schedule, self._flagged, self._returned[function])
            emitter.add_flag_values()
            pool = self._open_pool(function)
            for call in self._calls.calls_in[function]:
                self._extend_call(call, emitter, pool)
            emitter.emit(pool)
            if pool and function not in self._borrows_pool:
                # What a public function stores in its caller's buffers is its caller's to free.
                is_shared = any(map(holds_buffers, _types_of(function)))
                for exit in function.returns:
                    pool.close(ir.Builder.before(exit), frees_contents=not is_shared)
            self._extend_signature(function)

    def _open_pool(self, function: func.Func) -> Pool | None:
        entry = function.body.entry
        if function in self._borrows_pool:
            return Pool(
                self._handles, [ir.add_argument(entry, t) for t in Pool.cell_types(self._handles)]
            )
        return (
            Pool.create(ir.Builder.at_start(entry), self._handles)
            if function in self._needs_pool
            else None
        )

    def _extend_call(self, call: CallLike, emitter: Emitter, pool: Pool | None) -> None:
        callee = self._calls.callees[call]
        positions = self._returned.get(callee, [])
        cells = pool.cells if pool and callee in self._borrows_pool else ()
        if not positions and not cells:
            return
        results, types = call.results, [*call.result_types, *[ir.I1] * len(positions)]
        new = ir.Builder.before(call).insert(
            func.Call(callee.sym_name, [*call.operands, *cells], types)
        )
        for old, result in zip(results, new.results, strict=False):
            ir.replace_uses(old, result)
        ir.edit.erase(call)
        emitter.note_replacement(
            call, results, new, dict(zip(positions, new.results[len(results) :], strict=True))
        )

    def _extend_signature(self, function: func.Func) -> None:
        old, inputs = function.signature, function.body.entry.argument_types
        results = old.results + (ir.I1,) * len(self._returned[function])

        def padded(attrs: Sequence[ir.DictAttr] | None, count: int) -> Sequence[ir.DictAttr] | None:
            return attrs and [*attrs, *[ir.DictAttr(())] * (count - len(attrs))]

        function.update(
            function_type=ir.FunctionType(inputs, results),
            arg_attrs=padded(function.arg_attrs, len(inputs)),
            res_attrs=padded(function.res_attrs, len(results)),
        )


def _add_else_blocks(root: ir.Op) -> Iterator[ir.Block]:
    """Add an else block to each `scf.if` that lacks one and contains a free.

    Yield the new blocks. If the program frees a buffer in one branch only, the other branch needs a
    place for its free.
    """
    for op in root.collect(memref.Dealloc):
        for holder in op.ancestors():
            if isinstance(holder, scf.If) and holder.else_block is None:
                ir.edit.place_block(block := ir.Block(), holder.else_region)
                ir.Builder.at_end(block).insert(scf.Yield())
                yield block


@define_pass("ownership-based-buffer-deallocation")
def deallocate(
    root: ir.Op, *, private_function_dynamic_ownership: Annotated[bool, _AS_NEEDED] = True
) -> None:
    """Free each heap buffer exactly once, right after its last use."""
    if any(op.dialect == "async" for op in root.walk()):
        from lamina.transforms.memory.free.tasks import share_buffers

        share_buffers(root)
    expand_realloc(root, emit_deallocs=False)
    lower_deallocations(root)
    erase_all_unreachable_blocks(root)
    added = list(_add_else_blocks(root))
    deallocator = _Deallocator(root)
    with ir.Transaction() as transaction:
        deallocator.edit()
    # Flags are computed before it is known whether anything reads them.
    for op in reversed(transaction.changes().inserted):
        if isinstance(op, Pure) and not op.regions and is_dead(op):
            ir.edit.erase(op)
    for block in added:
        if block.first is block.last and not block.terminator.operands:
            ir.edit.erase_blocks([block])


@define_pass("buffer-deallocation")
def deallocate_by_older_name(root: ir.Op) -> None:
    """The same as ownership-based-buffer-deallocation."""
    deallocate(root)


@define_pass("buffer-deallocation-pipeline")
def deallocation_pipeline(
    root: ir.Op, *, private_function_dynamic_ownership: Annotated[bool, _AS_NEEDED] = True
) -> None:
    """Free each heap buffer exactly once, with clean-ups before and after."""
    simplify_deallocations(root)
    canonicalize(root)
    deallocate(root)
    cse(root)
    canonicalize(root)
