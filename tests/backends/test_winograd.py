"""The three transforms, around a product, make a convolution."""

import numpy as np
import pytest

import lamina
from lamina.api.module import load
from lamina.interpreter import interpret


def applied(name, fmr, source, output):
    """The result, once the compiler and the interpreter agree on it."""
    given, made = (f"tensor<{'x'.join(map(str, a.shape))}xf64>" for a in (source, output))
    text = f"""func.func @f(%x: {given}, %y: {made}) -> {made} {{
      %r = linalg.winograd_{name}_transform fmr({fmr}) ins(%x : {given}) outs(%y : {made}) -> {made}
      return %r : {made}
    }}"""
    result = lamina.compile(text).f(source, output)
    np.testing.assert_allclose(
        interpret(load(text), "f", [source, output], write=print)[0], result, atol=1e-12
    )
    return result


@pytest.mark.parametrize(("m", "r", "width"), [(2, 3, 3), (4, 3, 3), (2, 5, 1)])
def test_convolves(m, r, width):
    rng, fmr = np.random.default_rng(0), f"F_{m}_{r}"
    across = m if width > 1 else 1
    tile = m + r - 1, across + width - 1
    image = rng.normal(size=(1, 2 * m + r - 1, tile[1], 2))
    filters, start = rng.normal(size=(3, r, width, 2)), rng.normal(size=(1, 2 * m, across, 3))
    weights = applied("filter", fmr, filters, np.ones((*tile, 2, 3)))
    tiles = applied("input", fmr, image, np.ones((*tile, 2, 1, 1, 2)))
    result = applied("output", fmr, np.einsum("abyxnc,abcf->abyxnf", tiles, weights), start)
    windows = np.lib.stride_tricks.sliding_window_view(image, (r, width), axis=(1, 2))
    np.testing.assert_allclose(result, start + np.einsum("nyxcij,fijc->nyxf", windows, filters))
