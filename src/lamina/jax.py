"""`lamina.jax.jit`, which is used as `jax.jit` is."""

import functools
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import jax
from jax.extend.core import jaxpr_as_fun

from lamina.api.jax.staging import IS_TRACING, stage
from lamina.driver.requests import checked_options

__all__ = ["jit"]


def _is_traced(value: Any) -> bool:
    return isinstance(value, jax.core.Tracer)


def _substituted(items: Sequence[Any], values: Sequence[Any]) -> list[Any]:
    rest = iter(values)
    return [next(rest) if _is_traced(item) else item for item in items]


def jit(
    fun: Callable[..., Any] | None = None,
    /,
    *,
    static_argnums: int | Sequence[int] | None = None,
    static_argnames: str | Iterable[str] | None = None,
    donate_argnums: int | Sequence[int] | None = None,
    donate_argnames: str | Iterable[str] | None = None,
    **options: Any,
) -> Callable[..., Any]:
    """Compile a JAX function with Lamina, once for each signature that it is called with.

    The named keywords are those of `jax.jit`, and the others those of `lamina.compile`.
    """
    settings: dict[str, Any] = {"static_argnums": static_argnums, "donate_argnums": donate_argnums}
    settings |= {"static_argnames": static_argnames, "donate_argnames": donate_argnames}
    checked_options(options)
    if fun is None:
        return functools.partial(jit, **settings, **options)
    plain = jax.jit(fun, **settings)
    # It has the same signature, and so tells which arguments are donated.
    probe = jax.jit(functools.wraps(fun, updated=())(lambda *_, **__: None), **settings)

    @functools.wraps(fun, updated=())
    def staged(*args: Any, **kwargs: Any) -> Any:
        leaves, tree = jax.tree.flatten((args, kwargs))
        given = [x for x in leaves if _is_traced(x)]  # The others are static.

        def flat(*values: Any) -> Any:
            args, kwargs = jax.tree.unflatten(tree, _substituted(leaves, values))
            return fun(*args, **kwargs)

        with IS_TRACING(True):
            closed, shapes = jax.make_jaxpr(flat, return_shape=True)(*given)

        def closed_call(*values: Any) -> Sequence[Any]:
            consts = _substituted(closed.consts, values[len(given) :])
            return jaxpr_as_fun(closed.replace(consts=consts))(*values[: len(given)])

        infos = jax.tree.leaves(probe.trace(*args, **kwargs).args_info)
        donated = [number for number, info in enumerate(infos) if info.donated]
        # The values of an enclosing trace that the function refers to become arguments.
        results = stage(closed_call, [*given, *filter(_is_traced, closed.consts)], options, donated)
        return jax.tree.unflatten(jax.tree.structure(shapes), results)

    compiled = jax.jit(staged, **settings)

    @functools.wraps(fun, updated=())
    def call(*args: Any, **kwargs: Any) -> Any:
        is_inline = IS_TRACING.value or jax.config.jax_disable_jit
        return (plain if is_inline else compiled)(*args, **kwargs)

    return call
