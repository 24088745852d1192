"""The inline math functions of vectors, held to the bounds in docs/reference/math.md."""

import functools
import itertools
import math

import ml_dtypes
import numpy as np
import pytest

import lamina

DTYPES = {"f32": np.float32, "f64": np.float64, "f16": np.float16, "bf16": ml_dtypes.bfloat16}
EXACT = {
    **{name: getattr(np, name) for name in ("exp", "exp2", "expm1", "log", "log1p", "log2")},
    **{name + h: getattr(np, name + h) for name in ("sin", "cos", "tan") for h in ("", "h")},
    **{f"a{n}{h}": getattr(np, f"arc{n}{h}") for n in ("sin", "cos", "tan") for h in ("", "h")},
    "atan2": np.arctan2,
    "erf": np.vectorize(math.erf),
    "erfc": np.vectorize(math.erfc),
    "rsqrt": lambda x: 1 / np.sqrt(x),
    "powf": np.power,
}
OF_BOTH_WIDTHS = {
    "exp2": 1.5,
    "expm1": 3,
    "log1p": 3,
    "log2": 2,
    **dict.fromkeys(("sinh", "cosh", "asinh", "acosh", "atanh"), 4),
}
EDGES = [0, 1e-45, 1e-39, 0.5, 1, 2, 3, 2.5, 88.72, 88.73, 103.9, 709.7, 745, 2**24, 3e38, np.inf]
EDGES = [*EDGES, *(-float(x) for x in EDGES), np.nan]


@functools.cache
def compiled(op, type, shape="16"):
    row, buffer = f"vector<16x{type}>", f"memref<?x{type}>"
    shaped = f"vector<{shape}x{type}>"
    return lamina.compile(
        f"""func.func @f(%xs: {buffer}, %ys: {buffer}, %out: {buffer}) {{
      %c0 = arith.constant 0 : index
      %n = memref.dim %out, %c0 : {buffer}
      %three = arith.constant dense<3.0> : {shaped}
      affine.for %i = 0 to %n step 16 {{
        %xr = vector.load %xs[%i] : {buffer}, {row}
        %yr = vector.load %ys[%i] : {buffer}, {row}
        %x = vector.shape_cast %xr : {row} to {shaped}
        %y = vector.shape_cast %yr : {row} to {shaped}
        %r = math.{op} : {shaped}
        %rr = vector.shape_cast %r : {shaped} to {row}
        vector.store %rr, %out[%i] : {buffer}, {row}
      }}
      return
    }}""",
        cache=False,
    ).f


@np.errstate(all="ignore")
def worst_error(name, type, *columns, function=None):
    """In ulps. NaNs, infinities and the signs of zeros must be right."""
    dtype, count = DTYPES[type], -(-len(columns[0]) // 16) * 16
    columns = [np.resize(column, count).astype(dtype) for column in columns]
    function = function or compiled(f"{name} {', '.join(['%x', '%y'][: len(columns)])}", type)
    found = np.empty(count, dtype)
    function(columns[0], columns[-1].copy(), found)
    wide = np.longdouble if type == "f64" else float
    expected = EXACT[name](*(column.astype(wide) for column in columns))
    found, rounded = found.astype(wide), expected.astype(dtype).astype(wide)
    is_finite = np.isfinite(rounded)
    np.testing.assert_array_equal(found[~is_finite], rounded[~is_finite])
    assert (np.signbit(found) == np.signbit(rounded))[is_finite].all()
    assert (found[expected == 0] == 0).all()
    info = ml_dtypes.finfo(dtype)
    exponents = np.frexp(np.maximum(abs(expected), float(info.smallest_normal)))[1]
    return np.ldexp(abs(found - expected), info.nmant + 1 - exponents)[is_finite].max(initial=0)


def samples(type, seed=0, count=10_000):
    rng, dtype = np.random.default_rng(seed), np.dtype(DTYPES[type])
    with np.errstate(invalid="ignore"):
        any_bits = np.frombuffer(rng.bytes(count * dtype.itemsize), dtype).astype(float) + 0
    spans = (rng.uniform(-limit, limit, count) for limit in (1, 4, 110, 750, 2**17))
    return np.concatenate([EDGES, any_bits, *spans, np.arange(count) * (np.pi / 2)])


@pytest.mark.parametrize(
    ("name", "type", "bound"),
    [
        *[(name, type, 1.5) for name in ("exp", "log") for type in ("f32", "f64")],
        *[("tanh", "f32", 3), ("tanh", "f64", 3), ("erf", "f32", 3), ("rsqrt", "f32", 1.5)],
        *[("sin", "f32", 2.5), ("cos", "f32", 2.5), ("tan", "f32", 4.5), ("erfc", "f32", 7)],
        *[(name, "f32", 3) for name in ("asin", "acos", "atan")],
        *[(name, type, bound) for name, bound in OF_BOTH_WIDTHS.items() for type in ("f32", "f64")],
        *[("exp", "f16", 0.51), ("sin", "f16", 0.51), ("log", "bf16", 0.51), ("erf", "bf16", 0.51)],
    ],
)
def test_error_bound(name, type, bound):
    # Where long double is double, the reference has an error of its own.
    slack = type == "f64" and np.finfo(np.longdouble).nmant == 52
    assert worst_error(name, type, samples(type)) <= bound + slack


def test_powers():
    x, rng = samples("f32"), np.random.default_rng(1)
    with np.errstate(all="ignore"):
        across_the_range = rng.uniform(-105, 89, len(x)) / np.log(abs(x))
    assert worst_error("powf", "f32", abs(x), across_the_range) <= 1
    assert worst_error("powf", "f32", x, rng.integers(-9, 9, len(x))) <= 1
    assert worst_error("powf", "f32", *np.transpose(list(itertools.product(EDGES, EDGES)))) <= 1
    cube = compiled("powf %x, %three", "f32")
    assert worst_error("powf", "f32", x, np.full(len(x), 3), function=cube) <= 1.5


def test_angles_of_points():
    x = samples("f32")
    assert worst_error("atan2", "f32", x, np.random.default_rng(1).permutation(x)) <= 3
    assert worst_error("atan2", "f32", *np.transpose(list(itertools.product(EDGES, EDGES)))) <= 3


@pytest.mark.parametrize("type", ["f32", "f64"])
def test_whole_powers_of_two_are_exact(type):
    assert worst_error("exp2", type, np.arange(-149, 128)) == 0
    assert worst_error("log2", type, 2.0 ** np.arange(-149, 128)) == 0


@pytest.mark.parametrize("name", ["tanh", "erf"])
def test_limits_are_exact(name):
    assert worst_error(name, "f32", [np.inf, -np.inf, 50, -1e30, 0]) == 0


def test_huge_angles_in_two_dimensions():
    function = compiled("cos %x", "f32", "2x8")
    assert worst_error("cos", "f32", samples("f32"), function=function) <= 2.5
