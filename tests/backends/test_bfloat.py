"""bf16 is rounded in the same way on every processor, subnormal numbers included."""

import numpy as np
import pytest
from ml_dtypes import bfloat16

import lamina
from lamina.api.module import load
from lamina.driver.building import KINDS
from lamina.driver.options import Options
from lamina.targets.named import machine_of

EVERY = np.arange(2**16, dtype=np.uint16).view(bfloat16)


def assert_same(found, expected):
    is_nan = np.isnan(expected.astype(np.float32))
    assert np.isnan(found[is_nan].astype(np.float32)).all()
    np.testing.assert_array_equal(found[~is_nan].view(np.uint16), expected[~is_nan].view(np.uint16))


@pytest.mark.parametrize("sanitize", [False, True], ids=["vectors", "scalars"])
@np.errstate(all="ignore")
def test_rounding(sanitize):
    program = lamina.compile(
        """func.func @f(%x: tensor<?xf32>) -> tensor<?xbf16> {
          %y = arith.truncf %x : tensor<?xf32> to tensor<?xbf16>
          return %y : tensor<?xbf16>
        }""",
        sanitize=sanitize,
    )
    around_ties = np.array([0, 1, 0x7FFF, 0x8000, 0x8001, 0xFFFF], np.uint32)
    x = (np.arange(2**16, dtype=np.uint32)[:, None] << 16 | around_ties).ravel().view(np.float32)
    assert_same(program.f(x), x.astype(bfloat16))


@pytest.mark.parametrize(
    ("op", "function"),
    [("addf", np.add), ("subf", np.subtract), ("mulf", np.multiply), ("divf", np.divide)],
)
@np.errstate(all="ignore")
def test_arithmetic(op, function):
    program = lamina.compile(
        f"""func.func @f(%x: tensor<?xbf16>, %y: tensor<?xbf16>) -> tensor<?xbf16> {{
          %z = arith.{op} %x, %y : tensor<?xbf16>
          return %z : tensor<?xbf16>
        }}"""
    )
    others = np.random.default_rng(0).permutation(EVERY)
    assert_same(program.f(EVERY, others), function(EVERY, others))


@np.errstate(all="ignore")
def test_signs_comparisons_conversions_and_moves():
    square = "tensor<256x256xbf16>"
    results = f"{square}, {square}, {square}, tensor<256x256xi1>, tensor<256x256xf64>"
    program = lamina.compile(
        f"""func.func @f(%x: {square}, %n: tensor<256x256xi16>) -> ({results}) {{
          %negated = arith.negf %x : {square}
          %converted = arith.sitofp %n : tensor<256x256xi16> to {square}
          %empty = tensor.empty() : {square}
          %turned = linalg.transpose ins(%x : {square}) outs(%empty : {square}) permutation = [1, 0]
          %is_less = arith.cmpf olt, %x, %turned : {square}
          %wide = arith.extf %x : {square} to tensor<256x256xf64>
          return %negated, %converted, %turned, %is_less, %wide : {results}
        }}"""
    )
    x = EVERY.reshape(256, 256)
    bits = x.view(np.int16)
    negated, converted, turned, is_less, wide = program.f(x, bits)
    np.testing.assert_array_equal(negated.view(np.int16), bits ^ np.int16(-(2**15)))
    assert_same(converted, bits.astype(np.float32).astype(bfloat16))
    np.testing.assert_array_equal(turned.view(np.int16), bits.T)
    np.testing.assert_array_equal(is_less, x < x.T)
    np.testing.assert_array_equal(wide, x.astype(np.float64))


def test_a_product_calls_no_function_to_round():
    type = "tensor<64x64xbf16>"
    text = f"""func.func @f(%a: {type}, %b: {type}, %c: {type}) -> {type} {{
      %d = linalg.matmul ins(%a, %b : {type}, {type}) outs(%c : {type}) -> {type}
      return %d : {type}
    }}"""
    options = Options(machine_of("avx2"), target="avx2")
    lines = KINDS[".s"](load(text), options).data.decode().splitlines()
    assert any("vfmadd" in line for line in lines)
    assert not any("call" in line and "bf2" in line for line in lines)
