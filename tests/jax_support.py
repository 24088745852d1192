"""What the tests of the JAX front end share. Importing this skips a test without JAX."""

import sys
from pathlib import Path

import numpy as np
import pytest

jax = pytest.importorskip("jax", reason="JAX is not installed")
jnp, lax = jax.numpy, jax.lax
sys.path.append(str(Path(__file__).parents[1] / "benchmarks"))


def jit(*args, **kwargs):
    import lamina.jax

    return lamina.jax.jit(*args, **kwargs)


def assert_same(got, wanted, tolerance=1e-5):
    assert jax.tree.structure(got) == jax.tree.structure(wanted)
    for x, y in zip(jax.tree.leaves(got), jax.tree.leaves(wanted), strict=True):
        assert jax.typeof(x) == jax.typeof(y)
        if jnp.issubdtype(x.dtype, jnp.inexact):
            wide = (np.asarray(each).astype(complex) for each in (x, y))
            np.testing.assert_allclose(*wide, rtol=tolerance, atol=tolerance)
        else:
            assert (x == y).all(), f"{x} != {y}"


def check(function, *arguments, tolerance=1e-5):
    assert_same(jit(function)(*arguments), jax.jit(function)(*arguments), tolerance)
