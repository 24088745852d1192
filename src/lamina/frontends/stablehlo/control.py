"""Rules for loops, branches, composites, tuples and tokens."""

from collections.abc import Iterator, Sequence
from typing import Any

from lamina import ir
from lamina.build.control import cond, for_range, while_loop
from lamina.build.functions import maximum
from lamina.build.tensors import Scalar, Tensor, as_tensor, equal
from lamina.frontends.stablehlo.translator import Item, Translator, lowers, result_type


def _leaves(items: Sequence[Item]) -> list[Tensor]:
    return [x for item in items for x in ([item] if isinstance(item, Tensor) else _leaves(item))]


def _nested(types: Sequence[ir.Type], leaves: Iterator[Tensor]) -> list[Item]:
    return [
        next(leaves) if ir.is_tensor(type) else tuple(_nested(getattr(type, "types", ()), leaves))
        for type in types
    ]


def _counter(op: Any) -> tuple[int, ir.Value] | None:
    """Return the operand index and the bound of a while loop's counter, or None if it has none.

    A counter is a signed integer that the body increments by 1, up to a loop-invariant bound.
    """
    test, arguments = op.condition.entry.terminator.operands[0].op, op.condition.entry.arguments
    if getattr(test, "comparison_direction", None) != "LT" or test.operands[0] not in arguments:
        return None
    (counter, bound), body = test.operands, op.body.entry
    type, step = ir.element_type(counter.type), body.terminator.operands[counter.index].op
    if type not in (ir.I32, ir.I64) or getattr(step, "name", "") != "stablehlo.add":
        return None
    one = getattr(step.operands[1].op, "value", None)
    if step.operands[0] is not body.arguments[counter.index] or getattr(
        one, "splat_value", None
    ) is not ir.IntegerAttr(1, type):
        return None
    others = [x for x in op.condition.entry.ops[:-1] if x is not test]
    is_fixed = (
        bound not in arguments
        or body.terminator.operands[bound.index] is body.arguments[bound.index]
    )
    return (
        (counter.index, bound)
        if is_fixed and all(x.name == "stablehlo.constant" for x in others)
        else None
    )


@lowers("while")
def _while(t: Translator, op: Any, *operands: Item) -> list[Item]:
    """Lower a while loop, as an `scf.for` if it has a counter.

    Values that the body yields unchanged are not loop-carried, so that a weight is still recognised
    as one inside the loop.
    """
    body, counted = op.body.entry, _counter(op)
    pairs = enumerate(zip(body.arguments, body.terminator.operands, strict=True))
    carried = [n for n, (old, new) in pairs if old is not new and (not counted or n != counted[0])]

    def arguments(state: Sequence[Tensor]) -> list[Item]:
        items = _nested([op.operand_types[n] for n in carried], iter(state))
        changed = dict(zip(carried, items, strict=True))
        return [changed.get(n, item) for n, item in enumerate(operands)]

    def trip(given: Sequence[Item]) -> list[Tensor]:
        results = t.run(op.body, *given)
        return _leaves([results[n] for n in carried])

    start = _leaves([operands[n] for n in carried])
    if counted is None:
        return arguments(
            while_loop(
                lambda *x: t.run(op.condition, *arguments(x))[0],
                lambda *x: trip(arguments(x)),
                start,
            )
        )
    place, bound = counted
    first: Any = operands[place]
    end: Any = operands[bound.index] if bound.block is op.condition.entry and not bound.op else None
    if end is None:
        end = (
            t.translate(bound.op)[0]
            if bound.op and bound.block is op.condition.entry
            else t.item(bound)
        )

    def with_counter(index: Scalar, state: Sequence[Tensor]) -> list[Item]:
        items = arguments(state)
        return [*items[:place], index.to(first.dtype), *items[place + 1 :]]

    (low,), (high,) = t.sizes(first), t.sizes(end)
    state = for_range(low, high, lambda index, *x: trip(with_counter(index, x)), start)
    return with_counter(maximum(first, end), state)


@lowers("if", "case")
def _branch(t: Translator, op: Any, selector: Scalar) -> list[Item]:
    def taken(number: int) -> list[Tensor]:
        if number == len(op.branches) - 1:
            return _leaves(t.run(op.branches[number]))
        holds = selector if selector.kind == "bool" else equal(selector, number)
        return cond(holds, lambda: _leaves(t.run(op.branches[number])), lambda: taken(number + 1))

    return _nested(op.result_types, iter(taken(0)))


@lowers("composite")
def _composite(t: Translator, op: Any, *operands: Item) -> list[Item]:
    return t.call(op, op.decomposition, *operands)


@lowers("optimization_barrier")
def _barrier(t: Translator, op: ir.Op, *operands: Item) -> list[Item]:
    return [*operands]


@lowers("tuple")
def _tuple(t: Translator, op: ir.Op, *operands: Item) -> Item:
    return operands


@lowers("get_tuple_element")
def _element(t: Translator, op: Any, items: Sequence[Item]) -> Any:
    return items[op.index]


@lowers("after_all", "create_token")
def _token(t: Translator, op: ir.Op, *_: Item) -> Item:
    return ()


@lowers("replica_id", "partition_id")
def _device(t: Translator, op: ir.Op) -> Tensor:
    return as_tensor(0, result_type(op).element_type)
