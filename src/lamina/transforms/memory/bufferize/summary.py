"""Summarizes what a function does with its tensor arguments and results, for use at its calls."""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

from lamina import ir
from lamina.dialects import func
from lamina.transforms.memory.bufferize.places import Place, Root
from lamina.transforms.memory.bufferize.plan import Plan
from lamina.transforms.memory.bufferize.roles import Escape, New, Old, Read, Role, Share, Update


class Group(NamedTuple):
    """Results that may share storage with each other and with some arguments."""

    results: list[int]
    arguments: set[int]
    read_only: str | None = None
    is_dense: bool = False


class Summary(NamedTuple):
    """A function's effects on tensors. Arguments and results are given by position."""

    reads: set[int]
    writes: set[int]
    escapes: set[int]
    #: Maps each result that is always the buffer of one argument to that argument.
    same: dict[int, int]
    groups: list[Group]

    def roles(self, call: ir.Op) -> Iterator[Role]:
        updated = {index: call.results[result] for result, index in self.same.items()}
        for index in sorted(self.reads | self.writes):
            old = Old.READ if index in self.reads else Old.IGNORED
            yield Update(index, updated.get(index), old) if index in self.writes else Read(index)
        for result, index in self.same.items():
            if index not in self.writes or updated[index] is not call.results[result]:
                yield Share([call.results[result]], [index])
        for numbers, arguments, read_only, is_dense in self.groups:
            results = [call.results[number] for number in numbers]
            if len(results) == 1 and not arguments:
                yield New(results[0], read_only=read_only, is_dense=is_dense)
            else:
                yield Share(results, sorted(arguments), False, read_only, is_dense)
        yield from map(Escape, sorted(self.escapes))


def _tensor_positions(types: tuple[ir.Type, ...]) -> list[int]:
    return [index for index, type in enumerate(types) if ir.is_tensor(type)]


def is_writable(function: func.Func, index: int) -> bool:
    return function.argument_attr(index, "bufferization.writable") is not ir.FALSE


def assumed_summary(function: func.Func, has_dense_results: bool) -> Summary:
    """Return a summary for an external function, or a recursive one that is not yet planned."""
    arguments, results = map(
        _tensor_positions, (function.signature.inputs, function.signature.results)
    )
    if not function.is_declaration:
        writes = {index for index in arguments if is_writable(function, index)}
        group = Group(results, set(arguments), "the result of a recursive call", has_dense_results)
        return Summary(set(arguments), writes, set(), {}, [group])

    def may(access: str) -> set[int]:
        stated = {i: function.argument_attr(i, "bufferization.access") for i in arguments}
        return {
            i for i, a in stated.items() if not isinstance(a, ir.StringAttr) or access in a.value
        }

    groups = [Group([result], set(), None, has_dense_results) for result in results]
    return Summary(may("read"), may("write"), set(), {}, groups)


def _origins(places: list[Place]) -> dict[Root, None]:
    found, pending = dict[Root, None](), [place.root for place in places]
    while pending:
        if (root := pending.pop()) not in found:
            found[root] = None
            pending += (source.root for source in root.sources)
    return found


def summarize(
    function: func.Func,
    signature: ir.FunctionType,
    plan: Plan,
    roots: Mapping[ir.Value, Root],
    has_dense_results: bool,
) -> Summary:
    """Derive a function's summary from its plan. `signature` is its original type, on tensors."""
    position = {root: argument.index for argument, root in roots.items()}
    same, groups = {}, list[tuple[dict[Root, None], Group]]()
    for result in _tensor_positions(signature.results):
        values = [exit.operands[result] for exit in function.returns]
        places = [plan.places[value].resolved() for value in values]
        if len(set(places)) == 1 and not places[0].path and places[0].root in position:
            same[result] = position[places[0].root]
            continue
        origins, results = _origins(places), [result]
        is_dense = has_dense_results or all(map(plan.is_dense, values))
        for other in [other for other in groups if other[0].keys() & origins.keys()]:
            groups.remove(other)
            origins, results = origins | other[0], other[1].results + results
            is_dense &= other[1].is_dense
        reasons = (
            root.read_only or "a buffer that others can reach"
            for root in origins
            if root not in position
            and (root.read_only or (not root.sources and (root.escapes or not root.birth)))
        )
        arguments = {position[root] for root in origins if root in position}
        groups.append((origins, Group(results, arguments, next(reasons, None), is_dense)))
    return Summary(
        reads={argument.index for argument in roots if argument in plan.demand.read},
        writes={index for root, index in position.items() if root.is_written},
        escapes={index for root, index in position.items() if root.escapes},
        same=same,
        groups=[group for _, group in groups],
    )
