"""Sequences, calls and loops."""

from lamina import ir
from lamina.dialects.transform import control as ops
from lamina.schedule.scripts.runner import Payloads, Script, step
from lamina.schedule.scripts.state import Item


def _operands(op: ir.Op, script: Script) -> Payloads:
    return [script.handles[handle] for handle in op.operands]


def _extend(totals: list[list[Item]], parts: Payloads) -> None:
    for total, part in zip(totals, parts, strict=True):
        total += part


@step(ops.Include)
def _include(op: ops.Include, script: Script) -> Payloads:
    ignores = op.failure_propagation_mode == "suppress"
    return script.call(op.target, _operands(op, script), ignores_failures=ignores)


@step(ops.SequenceOp)
def _sequence(op: ops.SequenceOp, script: Script) -> Payloads:
    arguments = _operands(op, script) or [[script.root]]
    if len(arguments) != len(op.body.entry.arguments):
        raise ir.Error("has arguments that nothing is bound to")
    ignores = op.failure_propagation_mode == "suppress"
    return script.run(op.body.entry, arguments, ignores_failures=ignores)


@step(ops.Alternatives)
def _alternatives(op: ops.Alternatives, script: Script) -> Payloads:
    scope = _operands(op, script) or [[script.root]]
    for region in op.regions:
        with ir.Attempt():
            return script.run(region.entry, scope)
    raise ir.Refusal("has no alternative that succeeds")


@step(ops.Foreach)
def _foreach(op: ops.Foreach, script: Script) -> Payloads:
    lists, results = _operands(op, script), [list[Item]() for _ in op.results]
    if len(set(map(len, lists))) > 1 and not op.with_zip_shortest:
        raise ir.Refusal("needs handles of one length")
    for items in zip(*lists, strict=False):
        _extend(results, script.run(op.body.entry, [[item] for item in items]))
    return results


def _matched(script: Script, matcher: ir.SymbolRefAttr, arguments: Payloads) -> Payloads | None:
    with ir.Attempt():
        return script.call(matcher, arguments)
    return None


@step(ops.CollectMatching)
def _collect_matching(op: ops.CollectMatching, script: Script) -> Payloads:
    results = [list[Item]() for _ in op.results]
    for root in script.handles[op.root]:
        for candidate in root.walk_inner_first():
            if (found := _matched(script, op.matcher, [[candidate]])) is not None:
                _extend(results, found)
    return results


@step(ops.ForeachMatch)
def _foreach_match(op: ops.ForeachMatch, script: Script) -> Payloads:
    roots, *forwarded = _operands(op, script)
    results = [list[Item]() for _ in op.forwarded_outputs]
    for root in script.handles[op.root]:
        for candidate in root.walk_inner_first():
            if candidate.is_erased or (candidate is root and not op.restrict_root):
                continue
            for matcher, action in zip(op.matchers, op.actions, strict=True):
                if (found := _matched(script, matcher, [[candidate], *forwarded])) is not None:
                    made = script.call(action, found)
                    if not op.flatten_results and any(len(part) != 1 for part in made):
                        raise ir.Error(
                            "needs one item in each result of an action, or flatten_results"
                        )
                    _extend(results, made)
                    break
    return [roots, *results]
