"""`lamina.jax.jit`, which is used as `jax.jit` is."""

import functools
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import jax
from jax.extend.core import jaxpr_as_fun

from lamina.api.jax.staging import IS_TRACING, stage
from lamina.driver.requests import checked_options

__all__ = ["jit"]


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

    @functools.wraps(fun, updated=())
    def staged(*args: Any, **kwargs: Any) -> Any:
        with IS_TRACING(True):
            traced = plain.trace(*args, **kwargs)
        closed, infos = traced.jaxpr, jax.tree.leaves(traced.args_info)
        # The values of an enclosing trace that the function refers to become arguments.
        free = [x for x in closed.consts if isinstance(x, jax.core.Tracer)]
        leaves = [x for x in jax.tree.leaves((args, kwargs)) if isinstance(x, jax.core.Tracer)]

        def flat(*values: Any) -> Sequence[Any]:
            given = iter(values[len(leaves) :])
            consts = [next(given) if isinstance(x, jax.core.Tracer) else x for x in closed.consts]
            return jaxpr_as_fun(closed.replace(consts=consts))(*values[: len(leaves)])

        donated = [number for number, info in enumerate(infos) if info.donated]
        results = stage(flat, [*leaves, *free], options, donated)
        return jax.tree.unflatten(traced.out_tree, results)

    compiled = jax.jit(staged, **settings)

    @functools.wraps(fun, updated=())
    def call(*args: Any, **kwargs: Any) -> Any:
        is_inline = IS_TRACING.value or jax.config.jax_disable_jit
        return (plain if is_inline else compiled)(*args, **kwargs)

    return call
