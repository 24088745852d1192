"""Ordinary JAX programs. Each function gives one, and arguments for it, at a size from 1 up."""

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

PROGRAMS = {}


def program(make):
    PROGRAMS[make.__name__] = make
    return make


def normal(*shape, scale=1.0):
    return jnp.asarray(np.random.default_rng(shape).normal(0, scale, shape), jnp.float32)


def integers(high, *shape):
    return jnp.asarray(np.random.default_rng(shape).integers(0, high, shape), jnp.int32)


def weights(*shape):
    return normal(*shape, scale=np.prod(shape[:-1]) ** -0.5)


def training_step(logits_of):
    def loss(params, x, labels):
        chosen = jnp.take_along_axis(
            jax.nn.log_softmax(logits_of(params, x)), labels[..., None], -1
        )
        return -chosen.mean()

    def step(params, x, labels):
        value, gradients = jax.value_and_grad(loss)(params, x, labels)
        return jax.tree.map(lambda p, g: p - 0.1 * g, params, gradients), value

    return step


@program
def mlp_step(n):
    def logits(params, x):
        for layer in params[:-1]:
            x = jax.nn.relu(x @ layer["w"] + layer["b"])
        return x @ params[-1]["w"] + params[-1]["b"]

    sizes = [98 * n, 64 * n, 32 * n, 10]
    params = [{"w": weights(*sizes[i : i + 2]), "b": normal(sizes[i + 1])} for i in range(3)]
    return training_step(logits), (params, normal(16 * n, sizes[0]), integers(10, 16 * n))


@program
def cnn_step(n):
    def logits(params, x):
        for filters in params[:2]:
            layout = "NHWC", "HWIO", "NHWC"
            x = jax.nn.relu(
                lax.conv_general_dilated(x, filters, (1, 1), "SAME", None, None, layout)
            )
            x = lax.reduce_window(x, -jnp.inf, lax.max, (1, 2, 2, 1), (1, 2, 2, 1), "VALID")
        return x.reshape(len(x), -1) @ params[2]

    params = weights(3, 3, 3, 4 * n), weights(3, 3, 4 * n, 8 * n), weights(49 * 8 * n, 10)
    return training_step(logits), (params, normal(2 * n, 28, 28, 3), integers(10, 2 * n))


def layer_norm(x):
    return (x - x.mean(-1, keepdims=True)) * lax.rsqrt(x.var(-1, keepdims=True) + 1e-5)


@program
def transformer_step(n):
    def logits(p, tokens):
        x = p["embedding"][tokens]
        q, k, v = jnp.split((layer_norm(x) @ p["qkv"]).reshape(*tokens.shape, 4, -1), 3, -1)
        mixed = jax.nn.dot_product_attention(q, k, v, is_causal=True)
        x += mixed.reshape(x.shape) @ p["out"]
        x += jax.nn.gelu(layer_norm(x) @ p["up"]) @ p["down"]
        return layer_norm(x) @ p["embedding"].T

    width, words = 32 * n, 125 * n
    params = {
        "embedding": normal(words, width, scale=0.1),
        "qkv": weights(width, 3 * width),
        "out": weights(width, width),
        "up": weights(width, 4 * width),
        "down": weights(4 * width, width),
    }
    tokens = integers(words, 4, 8 * n + 1)
    return training_step(logits), (params, tokens[:, :-1], tokens[:, 1:])


@program
def decode_step(n):
    def step(cache, w, x, position):
        q, k, v = (x @ w).reshape(3, 8, 1, -1)
        keys = lax.dynamic_update_slice(cache["keys"], k, (0, position, 0))
        values = lax.dynamic_update_slice(cache["values"], v, (0, position, 0))
        scores = jnp.einsum("hqd,htd->hqt", q, keys) / 8
        scores = jnp.where(jnp.arange(keys.shape[1]) <= position, scores, -jnp.inf)
        return {"keys": keys, "values": values}, (jax.nn.softmax(scores) @ values).reshape(-1)

    cache = {"keys": normal(8, 128 * n, 8 * n), "values": normal(8, 128 * n, 8 * n) / 2}
    return step, (cache, weights(64 * n, 192 * n), normal(64 * n), jnp.int32(100))


@program
def stencil(n):
    def relax(_, u):
        mean = (u[:-2, 1:-1] + u[2:, 1:-1] + u[1:-1, :-2] + u[1:-1, 2:]) / 4
        return u.at[1:-1, 1:-1].set(mean)

    return lambda u: lax.fori_loop(0, 20, relax, u), (normal(64 * n, 64 * n),)


@program
def scan(n):
    def recurrent(w, u, inputs):
        def cell(h, x):
            h = jnp.tanh(h @ w + x @ u)
            return h, h.sum(-1)

        return lax.scan(cell, jnp.zeros((inputs.shape[1], len(w))), inputs)

    return recurrent, (weights(16 * n, 16 * n), weights(8 * n, 16 * n), normal(100, 16, 8 * n))


@program
def segment_sum(n):
    arguments = normal(10_000 * n, 32), integers(1100, 10_000 * n)
    return lambda x, ids: jax.ops.segment_sum(x, ids, 1000), arguments


@program
def argsort(n):
    return jnp.argsort, (normal(4 * n, 1000),)


@program
def median(n):
    return jnp.median, (normal(10_000 * n),)


@program
def cumsum(n):
    return lambda x: jnp.cumsum(x, 1), (abs(normal(8 * n, 10_000)),)


@program
def random(n):
    def draw(key):
        key, first, second = jax.random.split(key, 3)
        return key, jax.random.bits(first, (10_000 * n,)), jax.random.normal(second, (n, 10_000))

    return draw, (jax.random.key(7),)


@program
def rfft(n):
    return jnp.fft.rfft, (normal(8 * n, 1000),)


@program
def conjugate_gradients(n):
    a = weights(64 * n, 64 * n)

    def solve(a, b):
        return jax.scipy.sparse.linalg.cg(a, b, maxiter=30, tol=0)[0]

    return solve, (a @ a.T + jnp.eye(len(a)), normal(len(a)))


@program
def solve(n):
    return jnp.linalg.solve, (weights(32 * n, 32 * n) + 3 * jnp.eye(32 * n), normal(32 * n, 4))


def difference(got, wanted):
    """The largest error relative to each result's largest element. Integers must be equal."""
    assert jax.tree.structure(got) == jax.tree.structure(wanted)
    worst = 0.0
    for x, y in zip(jax.tree.leaves(got), jax.tree.leaves(wanted), strict=True):
        assert jax.typeof(x) == jax.typeof(y)
        if jnp.issubdtype(x.dtype, jnp.inexact):
            worst = np.maximum(worst, float(abs(x - y).max() / abs(y).max()))
        elif not (x == y).all():
            return np.inf
    return worst
