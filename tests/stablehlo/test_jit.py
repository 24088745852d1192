"""`lamina.jax.jit` and exported functions, against `jax.jit`."""

import pickle

import numpy as np
import pytest
from jax_support import assert_same, check, jax, jit, jnp, lax

import lamina

programs = pytest.importorskip("jax_programs")
normal = programs.normal


@pytest.mark.parametrize("name", programs.PROGRAMS)
def test_program(name):
    function, arguments = programs.PROGRAMS[name](1)
    assert programs.difference(jit(function)(*arguments), jax.jit(function)(*arguments)) < 2e-5


def test_pytrees_static_arguments_and_one_trace_for_each_signature():
    traces = []

    @jit(static_argnums=1, static_argnames="scale")
    def step(tree, power, *, scale=1, unused=None):
        traces.append(power)
        return {"sum": tree["x"] ** power * scale + tree["y"][0], "none": None}

    tree = {"x": jnp.arange(3.0), "y": (2,)}
    for _ in range(3):
        assert step(tree, 2, scale=3, unused=np.ones(2))["sum"].tolist() == [2, 5, 14]
    assert step(tree, 3)["sum"].tolist() == [2, 3, 10]
    assert traces == [2, 3]


def test_types_at_the_call():
    key = jax.random.key(1, impl="rbg")
    check(lambda x, n: (x - 1, n + 1, x > 1, 2.0), jnp.arange(3, dtype=jnp.uint8), 3)
    check(lambda x: (x + x, x.astype(jnp.float8_e4m3fn)), jnp.arange(5).astype(jnp.int4))
    check(lambda key: (jax.random.split(key), jax.random.bits(key, (5, 3))), key)
    check(lambda x: (x, x[:0]), jnp.ones(3, jnp.bfloat16))
    assert jit(lambda x: None)(1) is None


@pytest.mark.parametrize("algorithm", ["RNG_THREE_FRY", "RNG_PHILOX", "RNG_DEFAULT"])
@pytest.mark.parametrize("shape", [(), (7,), (3, 4), (3, 5)])
def test_random_bits_are_those_of_xla(algorithm, shape):
    chosen, key = getattr(lax.RandomAlgorithm, algorithm), jnp.uint32([1, 2, 3, 4])
    check(lambda key: lax.rng_bit_generator(key, shape, algorithm=chosen), key)


def test_meanings_that_differ_from_mlir():
    x, y = jnp.int32([7, -(2**31), 5, -9]), jnp.int32([0, -1, 40, 2])
    check(lambda x, y: (lax.div(x, y), lax.rem(x, y), x << y, x >> y), x, y)
    check(lambda x: (x.astype(jnp.int8), x.astype(jnp.uint32)), jnp.array([1e20, -1e20, np.nan]))
    check(jnp.sort, jnp.array([np.nan, -0.0, 0.0, -np.inf, 1]))
    table, ids = normal(5, 3), jnp.int32([-9, 2, 17])
    check(lambda t, i: (t[i], t.at[i].add(1), lax.dynamic_slice(t, (i[2], 0), (2, 3))), table, ids)


def test_linear_algebra_and_special_functions():
    a = normal(2, 6, 6)
    check(lambda a: jnp.linalg.cholesky(a @ a.mT + jnp.eye(6)), a)
    check(lambda a: (jnp.linalg.inv(a), jnp.linalg.slogdet(a)), a + 3 * jnp.eye(6), tolerance=1e-4)
    special, x = jax.scipy.special, abs(normal(40)) + 0.1
    check(lambda x: (special.gammaln(x), special.digamma(x), special.i1e(x), lax.top_k(x, 3)), x)


@pytest.mark.parametrize("size", [1, 2, 12, 37, 74, 360])
def test_fourier_transforms(size):
    x = normal(3, size)
    check(lambda x: (jnp.fft.rfft(x), jnp.fft.ifft2(x + 1j * x[::-1])), x, tolerance=1e-4)
    check(lambda x: jnp.fft.irfft(jnp.fft.rfft(x), size), x, tolerance=1e-4)


def test_constants_become_weights():
    w = normal(64, 48)
    check(lambda x: jnp.tanh(x @ w * 2) @ w.T, normal(8, 64), tolerance=1e-4)


def test_a_donated_cache_is_updated_in_place():
    function, (cache, *rest) = programs.PROGRAMS["decode_step"](1)
    wanted, step = jax.jit(function)(cache, *rest), jit(function, donate_argnums=0)
    kept = jax.tree.map(np.array, cache)
    jit(function)(cache, *rest)
    assert all((cache[name] == kept[name]).all() for name in kept)
    cache = jax.tree.map(jnp.copy, cache)
    places = jax.tree.map(lambda x: x.unsafe_buffer_pointer(), cache)
    got = step(cache, *rest)
    assert jax.tree.map(lambda x: x.unsafe_buffer_pointer(), got[0]) == places
    assert cache["keys"].is_deleted()
    assert_same(got, wanted)


def test_transformations_of_a_compiled_function():
    def function(w, x, n):
        return (jnp.tanh(x @ w) * n).sum()

    ours, arguments = jit(function), (normal(4, 3), normal(5, 4), 2)
    for transform in (
        jax.jit,
        jit,
        lambda f: jax.grad(f, (0, 1)),
        lambda f: jax.vmap(f, (None, 0, None)),
        lambda f: jax.vmap(jax.grad(f), (None, 0, None)),
        lambda f: jax.jit(lambda w, x, n: jit(lambda x: f(w, x, n))(x)),
    ):
        assert_same(transform(ours)(*arguments), transform(function)(*arguments))


def test_an_unknown_custom_call_names_the_line_of_python():
    with pytest.raises(lamina.Error, match=r"test_jit\.py:\d+:\d+: error: .*@lapack_ssyevd"):
        jit(lambda x: jnp.linalg.eigh(x))(jnp.eye(3))
    with pytest.raises(TypeError, match="no option 'thread'"):
        jit(jnp.sin, thread=1)


def test_an_exported_function_with_symbolic_shapes():
    def function(tree, unused, key):
        x = tree["x"]
        ranks = jnp.argsort(x, 0).astype(jnp.uint16)
        return {"y": jnp.cumsum(x @ tree["w"], 0) / x.shape[0], "ranks": ranks}, jax.random.split(
            key
        )

    (rows,), w, key = jax.export.symbolic_shape("rows"), normal(4, 3), jax.random.key(0)
    tree = {"x": jax.ShapeDtypeStruct((2 * rows, 4), np.float32), "w": w}
    export = jax.export.export(jax.jit(function), platforms=["cuda", "cpu"])
    main = pickle.loads(pickle.dumps(lamina.compile(export(tree, 1.0, key)).main))
    for count in 2, 10:
        arguments = {"x": normal(count, 4), "w": w}, 1.0, key
        assert_same(main(*arguments), jax.jit(function)(*arguments))
    with pytest.raises(ValueError, match="polymorphic shapes"):
        main({"x": normal(3, 4), "w": w}, 1.0, key)
    with pytest.raises(TypeError, match="was exported for"):
        main(w)
