"""The math that CUDA kernels get in place of a library, run on this processor."""

import math

import numpy as np
import pytest
from scipy import special

import lamina
from lamina.lowering.gpu.device_math import expand_math
from lamina.text import parse_module, print_op

UNARY = {
    **{name: getattr(np, name) for name in ("cbrt", "cos", "cosh", "exp", "exp2", "expm1", "log")},
    **{
        name: getattr(np, name) for name in ("log10", "log1p", "log2", "sin", "sinh", "tan", "tanh")
    },
    **{
        f"a{name}": getattr(np, f"arc{name}")
        for name in ("cos", "cosh", "sin", "sinh", "tan", "tanh")
    },
    "erf": special.erf,
    "erfc": np.vectorize(math.erfc),
}
BINARY = {"atan2": np.arctan2, "powf": np.power, "remf": np.fmod}
SPECIAL = [0.0, -0.0, 1, -1, 2, -2, 0.5, 3, -3, np.inf, -np.inf, np.nan, 1e-40, 1e-310, 1e38, 1e308]
#: The bounds of docs/targets/gpu.md, in ulps.
BOUNDS = {"erfc": 8, "powf": 16, "remf": 0}


@pytest.fixture(scope="module", params=["f32", "f64"])
def results(request):
    type, dtype = request.param, np.dtype(f"float{request.param[1:]}")
    lines = [
        f"%{name} = {'arith' if name == 'remf' else 'math'}.{name} %x{', %y' * (name in BINARY)} : {type}\n"
        f"affine.store %{name}, %out[{row}, %i] : memref<?x?x{type}>"
        for row, name in enumerate(UNARY | BINARY)
    ]
    module = parse_module(f"""
        func.func @f(%n: index, %xs: memref<?x{type}>, %ys: memref<?x{type}>, %out: memref<?x?x{type}>) {{
          affine.for %i = 0 to %n {{
            %x = affine.load %xs[%i] : memref<?x{type}>
            %y = affine.load %ys[%i] : memref<?x{type}>
            {" ".join(lines)}
          }}
          return
        }}""")
    expand_math(module)
    assert {op.name[5:] for op in module.walk() if op.dialect == "math"} <= {
        *("absf", "copysign", "floor", "fma", "roundeven", "sqrt")
    }
    rng, most = np.random.default_rng(0), np.log10(np.finfo(dtype).max)
    ranges = [rng.uniform(-limit, limit, 4000) for limit in (1, 6, 30, 720)]
    drawn = np.concatenate(
        [*ranges, 10 ** rng.uniform(-most, most, 4000) * rng.choice([-1, 1], 4000)]
    )
    with np.errstate(all="ignore"):
        x = np.concatenate([np.repeat(SPECIAL, len(SPECIAL)), drawn]).astype(dtype)
        y = np.concatenate([np.tile(SPECIAL, len(SPECIAL)), rng.permutation(drawn)]).astype(dtype)
    out = np.zeros((len(lines), len(x)), dtype)
    lamina.compile(print_op(module), threads=1, cache=False).f(len(x), x, y, out)
    return x, y, dict(zip(UNARY | BINARY, out, strict=True))


@pytest.mark.parametrize("name", UNARY | BINARY)
def test_accuracy(results, name):
    x, y, found = results[0], results[1], results[2][name]
    with np.errstate(all="ignore"):
        operands = [each.astype(np.float64) for each in (x, y)[: 1 + (name in BINARY)]]
        wanted = (UNARY | BINARY)[name](*operands).astype(x.dtype)
        ulps = np.abs(found - wanted) / np.spacing(np.abs(wanted))
    is_same = (found == wanted) & (np.signbit(found) == np.signbit(wanted))
    ulps[is_same | (np.isnan(found) & np.isnan(wanted))] = 0
    ulps[(found == wanted) & ~is_same] = np.inf
    worst = np.argmax(np.nan_to_num(ulps, nan=np.inf))
    assert ulps[worst] <= BOUNDS.get(name, 5), (x[worst], y[worst], found[worst], wanted[worst])
