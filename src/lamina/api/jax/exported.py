"""Wraps a compiled JAX export, so that `program.main` is called like the original function."""

from collections.abc import Callable, Mapping
from typing import Any

import jax
import numpy as np

from lamina import ir
from lamina.api.jax.models import LoweredModel
from lamina.runtime.function import Entry
from lamina.runtime.pickling import Picklable


def is_key(value: Any) -> bool:
    return hasattr(value, "dtype") and jax.dtypes.issubdtype(value.dtype, jax.dtypes.prng_key)


def _generator(aval: Any) -> str | None:
    """Return the name of a typed key's PRNG, which an abstract key reveals only under tracing."""
    names: list[str] = []
    if is_key(aval):
        key = jax.ShapeDtypeStruct((), aval.dtype)
        jax.eval_shape(lambda key: names.append(str(jax.random.key_impl(key))), key)
    return names[0] if names else None


def exported_model(exported: Any) -> LoweredModel:
    """Return the model for an exported function.

    Pickles store its `interface`, so the keys of that dictionary must not change.
    """
    if "cpu" not in exported.platforms:
        listed = ", ".join(exported.platforms)
        raise ir.Error(f"the function was exported for {listed}; export it with platforms=['cpu']")
    model = LoweredModel(exported.mlir_module())
    model.interface = {
        "framework": "jax",
        "in_tree": exported.in_tree,
        "out_tree": exported.out_tree,
        # A module for several platforms takes the platform's index as its first argument.
        "platform": exported.platforms.index("cpu") if exported.platforms[1:] else None,
        "kept": [*exported.module_kept_var_idx],
        "generators": [*map(_generator, exported.out_avals)],
    }
    return model


def _as_array(value: Any) -> Any:
    if isinstance(value, jax.Array):
        return np.asarray(jax.random.key_data(value) if is_key(value) else value)
    if not isinstance(value, np.ndarray | np.generic | int | float | complex):
        raise TypeError(f"an argument must be an array or a number, not a {type(value).__name__}")
    array = np.asarray(value)
    return array.astype(jax.dtypes.canonicalize_dtype(array.dtype), copy=False)


class Main(Picklable):
    """A compiled function that takes and returns the pytrees that it was exported with."""

    def __init__(
        self, function: Callable[..., Any], entry: Entry, interface: Mapping[str, Any]
    ) -> None:
        self.__name__, self._function, self._interface = entry.name, function, interface

    def __repr__(self) -> str:
        return repr(self._function)

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        interface, (leaves, tree) = self._interface, jax.tree.flatten((args, kwargs))
        if tree != interface["in_tree"]:
            raise TypeError(f"the function was exported for {interface['in_tree']}, not {tree}")
        arrays = [_as_array(leaves[number]) for number in interface["kept"]]
        if interface["platform"] is not None:
            arrays.insert(0, _as_array(interface["platform"]))
        returned, generators = self._function(*arrays), interface["generators"]
        results = jax.device_put([returned] if len(generators) == 1 else returned or ())
        pairs = zip(results, generators, strict=True)
        typed = [jax.random.wrap_key_data(x, impl=name) if name else x for x, name in pairs]
        return jax.tree.unflatten(interface["out_tree"], typed)
