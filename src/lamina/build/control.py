"""Loops, branches and assertions over tensors and scalars."""

from collections.abc import Callable, Sequence

from lamina import ir
from lamina.build.assertions import Subject, insert_check
from lamina.build.scope import here, inside
from lamina.build.tensors import (
    Operand,
    Scalar,
    Shape,
    Size,
    Tensor,
    as_tensor,
    index_values,
    is_shaped,
    with_shape,
)
from lamina.dialects import scf, tensor

State = Sequence[Tensor]


def _like(models: State, values: Sequence[ir.Value]) -> list[Tensor]:
    return [model.like(value) for model, value in zip(models, values, strict=True)]


def _fitted(results: Sequence[Operand], models: State) -> list[ir.Value]:
    pairs = zip(results, models, strict=True)
    converted = ((as_tensor(result, model.dtype), model) for result, model in pairs)
    return [(with_shape(x, model.shape) if is_shaped(x) else x).value for x, model in converted]


def for_range(
    start: Size, stop: Size, trip: Callable[..., Sequence[Operand]], state: State, step: Size = 1
) -> list[Tensor]:
    """Emit an `scf.for` that carries `state`, and return the final state.

    `trip` takes the index and the state. It returns the next state, which has the same shapes.
    """
    lower, upper, stride = index_values([start, stop, step])
    loop = here().insert(scf.For.build(lower, upper, stride, [x.value for x in state]))
    with inside(loop.body.entry):
        results = trip(Tensor(loop.induction_var), *_like(state, loop.iter_args))
        here().insert(scf.Yield(_fitted(results, state)))
    return _like(state, loop.results)


def for_each(shape: Shape, trip: Callable[..., Sequence[Operand]], state: State) -> list[Tensor]:
    """Loop over a shape in row-major order. `trip` maps a position and the state to the next."""

    def nest(position: Shape, state: State) -> list[Tensor]:
        if len(position) == len(shape):
            return _like(state, _fitted(trip(position, *state), state))
        if (size := shape[len(position)]) == 1:
            return nest([*position, 0], state)
        return for_range(0, size, lambda i, *state: nest([*position, i], state), state)

    return nest([], state)


def while_loop(
    holds: Callable[..., Scalar], trip: Callable[..., Sequence[Operand]], state: State
) -> list[Tensor]:
    values = [x.value for x in state]
    loop = here().insert(scf.While.build(values, [value.type for value in values]))
    with inside(before := loop.before.entry):
        condition = holds(*_like(state, before.arguments))
        here().insert(scf.Condition(condition.value, before.arguments))
    with inside(after := loop.after.entry):
        here().insert(scf.Yield(_fitted(trip(*_like(state, after.arguments)), state)))
    return _like(state, loop.results)


def _joined(first: ir.Type, second: ir.Type) -> ir.Type:
    if not isinstance(first, ir.TensorType) or not isinstance(second, ir.TensorType):
        return first
    sizes = zip(first.shape, second.shape, strict=True)
    return first.with_shape(tuple(m if m == n else ir.DYNAMIC for m, n in sizes))


def cond(
    condition: Scalar, then: Callable[[], State], otherwise: Callable[[], State]
) -> list[Tensor]:
    """Emit an `scf.if`. The branches must agree in dtypes and ranks, but sizes may differ."""
    regions, arms = [ir.new_body(), ir.new_body()], list[State]()
    for region, arm in zip(regions, (then, otherwise), strict=True):
        with inside(region.entry):
            arms.append(arm())
    types = [_joined(x.value.type, y.value.type) for x, y in zip(*arms, strict=True)]
    for region, results in zip(regions, arms, strict=True):
        b = ir.Builder(region.entry, None, here().loc)
        typed = zip((x.value for x in results), types, strict=True)
        b.insert(scf.Yield([v if v.type is t else b(tensor.Cast(v, t)) for v, t in typed]))
    op = here().insert(scf.If(types, condition.value, *regions))
    return [Tensor(value, x.dtype) for value, x in zip(op.results, arms[0], strict=True)]


def check(holds: Operand, fault: str, subject: Subject = "values") -> None:
    """End the call with an error unless the condition holds."""
    if holds is not True:
        insert_check(here(), as_tensor(holds, ir.I1).value, fault, subject)
