"""Compiles a function of flat arrays while JAX traces, and stages a call of the compiled code.

JAX then does all that it does for any jitted function: it keeps one program for each signature,
converts the arguments, allocates the results, and takes over the buffers that are donated.
"""

from collections.abc import Callable, Collection, Mapping, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.experimental.buffer_callback import buffer_callback
from jax.extend.core import jaxpr_as_fun

from lamina.api.jax.exported import is_key
from lamina.api.jax.models import ENTRY, LoweredModel
from lamina.driver.requests import image_of
from lamina.runtime.function import Entry, Function

#: Whether JAX is tracing a function for Lamina, in which case nested jitted functions are inlined.
#: JAX caches traces separately for each value.
IS_TRACING = jax.make_user_context(False)
#: A constant of up to this many elements stays in the IR, where it can fold.
_MAX_INLINE_ELEMENTS = 8
Arrays = Sequence[Any]


def _is_packed(dtype: Any) -> bool:
    """Return whether XLA packs several elements of a dtype into a byte. Lamina stores one."""
    return dtype.kind != "b" and jax.dtypes.itemsize_bits(dtype) < 8


def _plain(x: Any) -> Any:
    """Convert a PRNG key or a packed array to an ordinary array that can be passed to Lamina."""
    if is_key(x):
        return jax.random.key_data(x)
    return x.astype(np.float32) if _is_packed(x.dtype) else x


def _typed(x: Any, aval: Any) -> Any:
    """Undo `_plain`."""
    if is_key(aval):
        return jax.random.wrap_key_data(x, dtype=aval.dtype)
    if aval.weak_type:  # The only public way to a weak type is through Python's numbers.
        return jax.lax.convert_element_type_p.bind(
            x, new_dtype=aval.dtype, weak_type=True, sharding=None
        )
    return x.astype(aval.dtype)


def _callback(function: Function, entry: Entry) -> Callable[..., None]:
    count = len(entry.signature.results)
    others = [number for number in range(count) if number not in entry.outputs]

    def run(_: object, outputs: Arrays, *inputs: Any) -> None:
        buffers = [*map(np.asarray, outputs)]
        given = [buffers[number] for number in entry.outputs]
        returned = function.call_into([*map(np.asarray, inputs)], given)
        for number in others:
            result = returned if count == 1 else returned[number]
            if not np.may_share_memory(result, buffers[number]):
                buffers[number][...] = result

    return run


def _compiled_call(
    function: Callable[..., Arrays], arguments: Arrays, donated: Collection[int], options: Any
) -> Arrays:
    with IS_TRACING(True):
        closed = jax.make_jaxpr(function)(*arguments)
    large = [n for n, x in enumerate(closed.consts) if _is_weight(x)]

    def pure(weights: Arrays, given: Arrays) -> Arrays:
        bound = dict(zip(large, weights, strict=True))
        consts = [bound.get(n, x) for n, x in enumerate(closed.consts)]
        typed = map(_typed, given, closed.in_avals)
        return [_plain(jnp.asarray(x)) for x in jaxpr_as_fun(closed.replace(consts=consts))(*typed)]

    weights, plain = [np.asarray(closed.consts[n]) for n in large], [*map(_plain, arguments)]
    shapes = [jax.ShapeDtypeStruct(x.shape, x.dtype) for x in plain]
    traced = jax.jit(pure, keep_unused=True).trace(weights, shapes)
    text = traced.lower(lowering_platforms=("cpu",)).as_text(debug_info=True)
    image, bits = image_of(LoweredModel(text, weights, donated), options)
    compiled, (entry,) = image.load(bits)[ENTRY], image.entries
    assert isinstance(compiled, Function)
    results, aliases = [*traced.out_info], {x: result for result, x in entry.aliases.items()}
    # XLA lets a callback write only those arguments that are also results.
    for argument in entry.donated - aliases.keys():
        aliases[argument] = len(results)
        results.append(shapes[argument])
    call = buffer_callback(_callback(compiled, entry), results, input_output_aliases=aliases)
    return [*map(_typed, call(*plain), closed.out_avals)]


def _is_weight(x: Any) -> bool:
    is_large = np.size(x) > _MAX_INLINE_ELEMENTS
    return is_large and not is_key(x) and not _is_packed(x.dtype)


def _is_float(x: Any) -> bool:
    return jnp.issubdtype(x.dtype, jnp.inexact)


def stage(
    function: Callable[..., Arrays],
    arguments: Arrays,
    options: Mapping[str, Any],
    donated: Collection[int] = (),
) -> Arrays:
    """Compile a function, and stage a call of it in the current JAX trace.

    Under `jax.vmap` and `jax.grad`, the transformed function is compiled in the same way.
    """

    @jax.custom_batching.custom_vmap
    def batchable(*arguments: Any) -> Arrays:
        return _compiled_call(function, arguments, donated, options)

    @batchable.def_vmap
    def _(size: int, is_batched: Sequence[bool], *arguments: Any) -> tuple[Arrays, list[bool]]:
        axes = tuple(0 if flag else None for flag in is_batched)
        results = stage(jax.vmap(function, axes, axis_size=size), arguments, options)
        return results, [True] * len(results)

    def backward(arguments: Arrays, cotangents: Arrays) -> tuple[Any, ...]:
        def pull_back(*flat: Any) -> Arrays:
            primals, given = flat[: len(arguments)], flat[len(arguments) :]
            _, pull = jax.vjp(lambda *x: [*filter(_is_float, function(*x))], *primals)
            return [*filter(_is_float, pull([*given]))]

        gradients = iter(stage(pull_back, [*arguments, *filter(_is_float, cotangents)], options))
        return tuple(next(gradients) if _is_float(x) else None for x in arguments)

    differentiable = jax.custom_vjp(lambda *arguments: batchable(*arguments))
    differentiable.defvjp(lambda *arguments: (differentiable(*arguments), arguments), backward)
    return differentiable(*arguments)
