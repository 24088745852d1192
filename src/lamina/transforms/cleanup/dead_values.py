"""`remove-dead-values`: erases what no effect or result of the program depends on."""

from collections.abc import Iterator, Sequence
from typing import TypeVar

from lamina import ir
from lamina.analysis.calls import CallGraph
from lamina.analysis.effects import has_no_effects, is_needed_only_for_results
from lamina.dialects import func, scf
from lamina.dialects._structured import Conditional, CountedLoop, Repeating, Yielding
from lamina.dialects._structured_rules import drop_needless_carried_values, drop_needless_results
from lamina.rewrite import RuleSet, apply_greedily, define_pass
from lamina.spec import Branch, Flow, Terminator
from lamina.transforms.cleanup.regions import erase_all_unreachable_blocks

T = TypeVar("T")
Item = ir.Op | ir.Value


def _open_functions(root: ir.Op) -> dict[func.Func, Sequence[ir.Op]]:
    """Return the functions whose signatures may change, with their calls."""
    graph = CallGraph(root)
    return {
        function: calls
        for function in root.collect(func.Func)
        for calls in [graph.calls_of.get(function, [])]
        if function is not root and graph.has_known_callers(function)
        if all(isinstance(call, func.Call) for call in calls)
    }


def _flows(ops: Sequence[ir.Op], functions: dict[func.Func, Sequence[ir.Op]]) -> Iterator[Flow]:
    """Yield the control-flow and call edges from which forwarded values may be dropped."""
    for op in ops:
        if isinstance(op, Yielding):
            yield from op.flows()
        elif isinstance(op, Branch):
            for number, block in enumerate(op.successors):
                if all(isinstance(user, Branch) for user in block.users):
                    yield op.flow(number)
    for function, calls in functions.items():
        for call in calls:
            yield Flow(call, range(len(call.operands)), function.arguments)
            for end in function.returns:
                yield Flow(end, range(len(end.operands)), call.results)


class _Liveness:
    """Finds the live ops and values. All values that one operand is forwarded to share liveness."""

    def __init__(self, root: ir.Op, functions: dict[func.Func, Sequence[ir.Op]]) -> None:
        self.ops = root.walk()[1:]
        #: For each operand that is passed on, the first value that receives it.
        self.receivers: dict[ir.Op, dict[int, ir.Value]] = {}
        needs: dict[Item, list[Item]] = {}
        for flow in _flows(self.ops, functions):
            own = self.receivers.setdefault(flow.op, {})
            for index, target in zip(flow.span, flow.targets, strict=True):
                first = own.setdefault(index, target)
                needs.setdefault(target, []).extend([flow.op.operands[index], first])
                needs.setdefault(first, []).append(target)
        pending: list[Item] = []
        for op in self.ops:
            passed = self.receivers.get(op, {})
            used = [value for index, value in enumerate(op.operands) if index not in passed]
            holder = op.parent_op
            needs[op] = [*used, *filter(None, [holder])]
            needs[op] += self._needed_inside(op)
            if not isinstance(op, Yielding) and not is_needed_only_for_results(op):
                is_structural = isinstance(op, Terminator) and holder is not root
                pending += [] if is_structural and has_no_effects(op) else [op]
        self.live = set(pending)
        while pending:
            item = pending.pop()
            owner = (item.op or item.block.parent_op) if isinstance(item, ir.Value) else None
            for needed in (*needs.get(item, ()), *filter(None, [owner])):
                if needed not in self.live:
                    self.live.add(needed)
                    pending.append(needed)

    @staticmethod
    def _needed_inside(op: ir.Op) -> list[ir.Op]:
        return [block.last for region in op.regions for block in region.blocks if block.last]


def _kept(items: Sequence[T], values: Sequence[ir.Value], dead: set[ir.Value]) -> list[T]:
    return [item for item, value in zip(items, values, strict=True) if value not in dead]


def _stop_passing(op: ir.Op, dropped: set[int]) -> None:
    def kept(span: range) -> list[ir.Value]:
        return [op.operands[index] for index in span if index not in dropped]

    if isinstance(op, Branch):
        for number, values in enumerate([kept(op.flow(n).span) for n in range(len(op.successors))]):
            op.set_successor_operands(number, values)
    elif isinstance(op, Repeating):
        op.update(inits=kept(op.entry_span))
    else:
        ir.edit.set_operands(op, kept(range(len(op.operands))))


def _drop_results(op: Yielding | func.Call, dead: set[ir.Value]) -> None:
    kept = _kept(op.results, op.results, dead)
    new = ir.Builder.before(op).insert(op.rebuilt(outputs=[value.type for value in kept]))
    for old, result in zip(kept, new.results, strict=True):
        ir.replace_uses(old, result)
    ir.edit.erase(op)


def _narrow(function: func.Func, calls: Sequence[ir.Op], dead: set[ir.Value]) -> None:
    inputs, results = function.arguments, function.signature.results
    returned = calls[0].results if calls and function.returns else ()
    for op in (function, *calls):
        for name, values in ("arg_attrs", inputs), ("res_attrs", returned):
            if values and isinstance(attrs := op.attrs.get(name), ir.ArrayAttr):
                kept = _kept(attrs.elements, values, dead)
                ir.set_attr(op, name, ir.ArrayAttr(tuple(kept)) if kept else None)
    types = _kept(function.signature.inputs, inputs, dead)
    outputs = _kept(results, returned, dead) if returned else results
    function.update(function_type=ir.FunctionType(tuple(types), tuple(outputs)))


def _empty(function: func.Func) -> None:
    """Reduce a function that is never called to an empty body, with no arguments or results."""
    ir.edit.erase_blocks(function.body.blocks)
    ir.edit.place_block(block := ir.Block(), function.body)
    ir.Builder.at_end(block, function.loc).insert(func.Return())
    function.update(function_type=ir.FunctionType((), ()), arg_attrs=None, res_attrs=None)


@define_pass("remove-dead-values")
def remove_dead_values(root: ir.Op, *, canonicalize: bool = True) -> None:
    """Erase the ops, carried values, arguments and results that nothing depends on.

    Only a private function whose callers are all known changes its signature. With
    `canonicalize`, loops and branches also stop passing on values that never change.
    """
    erase_all_unreachable_blocks(root)
    for function in [function for function, calls in _open_functions(root).items() if not calls]:
        _empty(function)
    functions = _open_functions(root)
    found = _Liveness(root, functions)
    receivers = [value for function in functions for value in function.arguments]
    for flow in _flows(found.ops, functions):
        receivers += flow.targets
    dead = {value for value in receivers if value not in found.live}
    for function, calls in functions.items():
        _narrow(function, calls, dead)
    unneeded = [op for op in found.ops if op not in found.live]
    for op, own in found.receivers.items():
        if op in found.live and (dropped := {n for n, value in own.items() if value in dead}):
            _stop_passing(op, dropped)
    for op in unneeded:
        ir.edit.set_operands(op, [])
    for op in unneeded:
        if not op.is_erased:
            ir.edit.erase(op)
    for owner in dict.fromkeys(x.owner for x in receivers if x in dead and not x.is_erased):
        if isinstance(owner, ir.Block):
            ir.edit.erase_arguments(owner, [x for x in owner.arguments if x in dead])
        elif isinstance(owner, Yielding | func.Call):
            _drop_results(owner, dead)
    if canonicalize:
        rules = RuleSet()
        rules.add(Conditional, scf.IndexSwitch, scf.ExecuteRegion)(drop_needless_results)
        rules.add(CountedLoop)(drop_needless_carried_values)
        apply_greedily(root, rules, fold=False)
