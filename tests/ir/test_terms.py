import gc
import math
import pickle
import random
import weakref

import ml_dtypes
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from lamina import ir
from lamina.ir.affine_expr import combine
from lamina.ir.affine_linear import simplify
from lamina.ir.floats import FORMATS
from lamina.text import parse_attribute, parse_type

NUMPY_FORMATS = {
    "f16": np.float16,
    "bf16": ml_dtypes.bfloat16,
    "f8E5M2": ml_dtypes.float8_e5m2,
    "f8E4M3": ml_dtypes.float8_e4m3,
    "f8E3M4": ml_dtypes.float8_e3m4,
    "f8E4M3FN": ml_dtypes.float8_e4m3fn,
    "f8E5M2FNUZ": ml_dtypes.float8_e5m2fnuz,
    "f8E4M3FNUZ": ml_dtypes.float8_e4m3fnuz,
    "f8E4M3B11FNUZ": ml_dtypes.float8_e4m3b11fnuz,
    "f6E2M3FN": ml_dtypes.float6_e2m3fn,
    "f4E2M1FN": ml_dtypes.float4_e2m1fn,
}


def test_equal_terms_are_one_object():
    assert parse_type("tensor<4x?xf32>") is ir.TensorType((4, ir.DYNAMIC), ir.F32)
    assert parse_type("memref<4xf32, affine_map<(i) -> (i)>, 0>") is parse_type("memref<4xf32>")
    assert ir.IntegerAttr(255, ir.I8) is ir.IntegerAttr(-1, ir.I8)
    assert parse_attribute("dense<[7, 7]> : vector<2xi8>") is parse_attribute(
        "dense<7> : vector<2xi8>"
    )
    assert pickle.loads(pickle.dumps(ir.VectorType((4,), ir.F32))) is parse_type("vector<4xf32>")


def test_floats_are_told_apart_by_their_bits():
    assert ir.FloatAttr.of(0.0) is not ir.FloatAttr.of(-0.0)
    assert ir.FloatAttr.of(math.nan) is ir.FloatAttr.of(math.nan)


def test_bulk_data_is_not_kept_alive_by_interning():
    dense = weakref.ref(ir.DenseAttr.of(ir.TensorType((3,), ir.I32), [11, 22, 33]))
    gc.collect()
    assert dense() is None


@pytest.mark.filterwarnings("ignore:overflow")
@pytest.mark.parametrize("name", NUMPY_FORMATS)
def test_rounding_agrees_with_numpy(name):
    rng = random.Random(0)
    values = np.float32([rng.uniform(-1, 1) * 2 ** rng.randint(-28, 18) for _ in range(500)])
    rounded = [FORMATS[name].round(float(value)) for value in values]
    np.testing.assert_array_equal(rounded, values.astype(NUMPY_FORMATS[name]).astype(float))


@pytest.mark.parametrize("name", [name for name, format in FORMATS.items() if format.width <= 64])
def test_every_float_reads_back_from_its_text(name):
    rng, type = random.Random(0), ir.FloatType(name)
    for _ in range(200):
        attribute = ir.FloatAttr(rng.getrandbits(type.bits), type)
        assert parse_attribute(str(attribute)) is attribute


LEAVES = st.sampled_from([*ir.affine_dims(2), ir.AffineSymbol(0)]) | st.integers(-9, 9)
TREES = st.recursive(
    LEAVES,
    lambda inner: (
        st.tuples(st.just("+"), inner, inner)
        | st.tuples(st.just("*"), inner, st.integers(-4, 4))
        | st.tuples(st.sampled_from(["floordiv", "ceildiv", "mod"]), inner, st.integers(1, 8))
    ),
    max_leaves=8,
)


def build(tree):
    return combine(tree[0], *map(build, tree[1:])) if isinstance(tree, tuple) else ir.as_expr(tree)


def build_unsimplified(tree):
    if isinstance(tree, tuple):
        return ir.AffineBinary(tree[0], *map(build_unsimplified, tree[1:]))
    return ir.as_expr(tree)


@settings(derandomize=True, max_examples=300, deadline=None)
@given(TREES, st.tuples(*[st.integers(-30, 30)] * 3))
def test_simplifying_keeps_an_affine_expression_s_value(tree, point):
    expected = build_unsimplified(tree).evaluate(point[:2], point[2:])
    printed = parse_attribute(str(ir.AffineMap.of(2, [build(tree)], 1)))
    for expr in (build(tree), simplify(build(tree)), printed.results[0]):
        assert expr.evaluate(point[:2], point[2:]) == expected
