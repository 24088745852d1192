"""Each expansion of arithmetic, compiled and held against NumPy or exact integers."""

import itertools
import math
import random

import ml_dtypes
import numpy as np
import pytest

import lamina
from lamina.api.module import load
from lamina.driver.catalog import announce_builtin_passes
from lamina.rewrite import parse_pipeline, run_pipeline
from lamina.text import print_op

TYPES = {"float32": "f32", "float64": "f64", "int16": "i16", "int32": "i32", "int8": "i8"}


def elementwise(passes, body, result, *arrays, gone):
    """Maps the ops of `body`, which turn %a and %b into %r, over the arrays after the passes."""
    types = [TYPES[array.dtype.name] for array in arrays]
    names = "ab"[: len(arrays)]
    loads = "".join(
        f"%{n} = memref.load %m{n}[%i] : memref<?x{t}>\n" for n, t in zip(names, types, strict=True)
    )
    arguments = "".join(f"%m{n}: memref<?x{t}>, " for n, t in zip(names, types, strict=True))
    out = np.zeros(len(arrays[0]), result)
    buffer = f"memref<?x{TYPES[out.dtype.name]}>"
    module = load(f"""func.func @f({arguments}%out: {buffer}) {{
      %c0 = arith.constant 0 : index
      %n = memref.dim %out, %c0 : {buffer}
      affine.for %i = 0 to %n {{
        {loads} {body}
        memref.store %r, %out[%i] : {buffer}
      }}
      return
    }}""")
    announce_builtin_passes()
    run_pipeline(module, parse_pipeline(passes))
    text = print_op(module)
    assert not any(all(word in line for word in gone.split()) for line in text.splitlines())
    lamina.compile(text, cache=False).f(*arrays, out)
    return out


def integer_pairs():
    rng = random.Random(0)
    edges = [0, 1, -1, 7, 8, 127, 128, 255, 256, -256, 32767, -32768]
    pairs = [
        *itertools.product(edges, edges),
        *([rng.randrange(-32768, 32768) for _ in "ab"] for _ in range(300)),
    ]
    return np.array(pairs, np.int16).T.copy()


def unsigned(x):
    return x.view(np.uint16)


A, B = integer_pairs()
SHIFTS = B & 15
WIDE = "arith-emulate-wide-int{widest-int-supported=8}"


@pytest.mark.parametrize(
    ("op", "b", "expected"),
    [
        ("addi", B, A + B),
        ("subi", B, A - B),
        ("muli", B, A * B),
        ("xori", B, A ^ B),
        ("maxsi", B, np.maximum(A, B)),
        ("minui", B, np.minimum(unsigned(A), unsigned(B))),
        ("shli", SHIFTS, A << SHIFTS),
        ("shrsi", SHIFTS, A >> SHIFTS),
        ("shrui", SHIFTS, unsigned(A) >> unsigned(SHIFTS)),
    ],
)
def test_wide_arithmetic(op, b, expected):
    found = elementwise(WIDE, f"%r = arith.{op} %a, %b : i16", np.int16, A, b, gone="arith. i16")
    assert (found == expected.view(np.int16)).all()


@pytest.mark.parametrize(
    ("predicate", "expected"),
    [("eq", A == B), ("ne", A != B), ("sle", A <= B), ("ugt", unsigned(A) > unsigned(B))],
)
def test_wide_comparisons(predicate, expected):
    body = f"%c = arith.cmpi {predicate}, %a, %b : i16 %r = arith.extsi %c : i1 to i16"
    assert (elementwise(WIDE, body, np.int16, A, B, gone="arith. i16") == -1 * expected).all()


def test_wide_vectors():
    body = """%v = vector.from_elements %a, %b, %b, %a : vector<2x2xi16>
      %k = arith.constant dense<[[300, -2], [5, 1000]]> : vector<2x2xi16>
      %p = arith.muli %v, %k : vector<2x2xi16>
      %r = vector.extract %p[1, 1] : i16 from vector<2x2xi16>"""
    assert (elementwise(WIDE, body, np.int16, A, B, gone="arith. i16") == A * 1000).all()


@pytest.mark.parametrize(("sign", "numbers"), [("s", A), ("u", unsigned(A))])
def test_wide_conversions(sign, numbers):
    floats = elementwise(
        WIDE, f"%r = arith.{sign}itofp %a : i16 to f32", np.float32, A, gone="arith. i16"
    )
    assert (floats == numbers).all()
    body, beyond = f"%r = arith.fpto{sign}i %a : f32 to i16", floats + np.sign(floats) / 2
    assert (elementwise(WIDE, body, np.int16, beyond, gone="arith. i16") == A).all()


DIVISORS = np.where((B == 0) | (B == -1), 3, B).astype(np.int16)


@pytest.mark.parametrize(
    ("op", "expected"),
    [
        ("floordivsi", A // DIVISORS),
        ("ceildivsi", -(-A.astype(int) // DIVISORS)),
        ("ceildivui", -(-unsigned(A).astype(int) // unsigned(DIVISORS))),
        ("maxui", np.maximum(unsigned(A), unsigned(DIVISORS))),
    ],
)
def test_expanded_integer_ops(op, expected):
    found = elementwise(
        "arith-expand", f"%r = arith.{op} %a, %b : i16", np.int16, A, DIVISORS, gone=op
    )
    assert (found == expected.astype(np.int16)).all()


def floats(low=-20, high=20):
    edges = [0, -0.0, 1, -1, 0.5, -0.5, 1.5, 2.5, 0.49999997, 1e-30, np.inf, -np.inf, np.nan]
    rng = np.random.default_rng(0)
    spread = [rng.uniform(low, high, 1000), rng.uniform(-1, 1, 500), np.arange(-28, 28) / 4]
    return np.concatenate([edges, *spread]).astype(np.float32)


def test_expanded_float_extremes():
    a = np.array([0, -0.0, np.nan, 1, 2], np.float32)
    b = np.array([-0.0, 0, 1, np.nan, 3], np.float32)
    for op, expected in ("minimumf", "-0.0 -0.0 nan nan 2.0"), ("maxnumf", "-0.0 0.0 1.0 1.0 3.0"):
        found = elementwise(
            "arith-expand", f"%r = arith.{op} %a, %b : f32", np.float32, a, b, gone=op
        )
        assert " ".join(map(str, found)) == expected


@pytest.mark.parametrize(
    ("passes", "type", "dtype"),
    [
        ("arith-expand{include-bf16}", "bf16", ml_dtypes.bfloat16),
        ("arith-expand{include-f4e2m1}", "f4E2M1FN", ml_dtypes.float4_e2m1fn),
        ("convert-arith-to-apfloat", "f8E5M2", ml_dtypes.float8_e5m2),
    ],
)
def test_narrow_floats(passes, type, dtype):
    x = floats()[~np.isnan(floats())]
    body = f"%t = arith.truncf %a : f32 to {type} %r = arith.extf %t : {type} to f32"
    found = elementwise(passes, body, np.float32, x, gone=f"truncf {type}")
    assert found.tobytes() == x.astype(dtype).astype(np.float32).tobytes()


def test_scales_keep_the_exponent():
    x = np.array([1, 3, 0.3, 2.0**-127, 2.0**127, np.inf], np.float32)
    body = "%t = arith.truncf %a : f32 to f8E8M0FNU %r = arith.extf %t : f8E8M0FNU to f32"
    found = elementwise("arith-expand{include-f8e8m0}", body, np.float32, x, gone="truncf")
    np.testing.assert_array_equal(found, [1, 2, 0.25, 2.0**-127, 2.0**127, np.nan])


def test_apfloat_saturates():
    x = np.array([1.5, -300, 300, np.nan, -128], np.float32)
    body = "%r = arith.fptosi %a : f32 to i8"
    found = elementwise("convert-arith-to-apfloat", body, np.int8, x, gone="fptosi f32")
    assert list(found) == [1, -128, 127, 0, -128]


EXACT = {
    **{name: getattr(np, name) for name in ("ceil", "sinh", "cosh", "tanh", "tan", "exp2", "cbrt")},
    **{name: getattr(np, name) for name in ("exp", "expm1", "log", "log2", "log1p", "sin", "cos")},
    **{f"a{name}": getattr(np, f"arc{name}") for name in ("sin", "cos", "tan", "sinh", "tanh")},
    "erf": np.vectorize(math.erf),
    "erfc": np.vectorize(math.erfc),
    "round": lambda x: np.copysign(np.floor(abs(x) + 0.5), x),
    "roundeven": np.rint,
    "rsqrt": lambda x: 1 / np.sqrt(x),
}


def check_function(passes, name, x, **tolerance):
    found = elementwise(passes, f"%r = math.{name} %a : f32", np.float32, x, gone=f"math.{name} ")
    with np.errstate(all="ignore"):
        expected = EXACT[name](x.astype(np.float64)).astype(np.float32)
    np.testing.assert_allclose(found, expected, **tolerance)


@pytest.mark.parametrize("name", ["ceil", "round", "roundeven"])
def test_expanded_roundings(name):
    check_function(
        "math-expand-ops", name, np.append(floats(), np.float32([2**23 - 0.5, 2**23 + 1])), rtol=0
    )


@pytest.mark.parametrize("name", ["sinh", "cosh", "tanh", "exp2", "asinh", "atanh", "rsqrt"])
def test_expanded_functions(name):
    check_function("math-expand-ops", name, floats(), rtol=1e-5, atol=1e-6)


@pytest.mark.parametrize(
    "name",
    [
        "exp",
        "expm1",
        "log",
        "log2",
        "log1p",
        "sin",
        "cos",
        "asin",
        "acos",
        "atan",
        "tanh",
        "erf",
        "erfc",
        "cbrt",
    ],
)
def test_approximations(name):
    x = np.concatenate([floats(-110, 110), floats(-10, 10), np.float32([1e-40])])
    check_function("test-math-polynomial-approximation", name, x, rtol=6e-7, atol=1e-44)


@pytest.mark.parametrize("passes", ["math-expand-ops", "convert-math-to-funcs{convert-ctlz}"])
def test_leading_zeros(passes):
    found = elementwise(passes, "%r = math.ctlz %a : i16", np.int16, A, gone="math.ctlz")
    assert list(found) == [16 - int(x).bit_length() for x in unsigned(A)]


@pytest.mark.parametrize("passes", ["math-expand-ops", "convert-math-to-funcs"])
def test_whole_powers(passes):
    x, n = np.float32([2, -2, -2, 0, 1.5, -3]), np.int32([10, 3, -2, 0, 1, 2])
    found = elementwise(
        passes, "%r = math.fpowi %a, %b : f32, i32", np.float32, x, n, gone="math.fpowi"
    )
    np.testing.assert_allclose(found, [1024, -8, 0.25, 1, 1.5, 9], rtol=1e-5)


def test_integer_powers():
    x, n = np.int32([3, -2, 5, -1, 1, 7]), np.int32([4, 5, -1, -3, -2, 0])
    body = "%r = math.ipowi %a, %b : i32"
    found = elementwise("convert-math-to-funcs", body, np.int32, x, n, gone="math.ipowi")
    assert list(found) == [81, -32, 0, -1, 1, 1]
