"""TOSA's values, against NumPy and the formulas of the specification."""

import numpy as np
import pytest

import lamina
from lamina.api.module import load, read
from lamina.driver.catalog import announce_builtin_passes
from lamina.interpreter import interpret
from lamina.rewrite import parse_pipeline, run_pipeline
from lamina.text import print_op

RNG = np.random.default_rng(0)
ELEMENTS = {"float32": "f32", "int8": "i8", "int16": "i16", "int32": "i32", "bool": "i1"}


def type_of(x):
    return f"tensor<{''.join(f'{n}x' for n in x.shape)}{ELEMENTS[x.dtype.name]}>"


def program(name, inputs, constants, result, attributes=""):
    types = [*map(type_of, (*inputs, *constants))]
    names = [f"%a{n}" for n in range(len(types))]
    made = (
        f'{at} = "tosa.const"() <{{values = dense<{x.tolist()}> : {type}}}> : () -> {type}'
        for at, type, x in zip(names[len(inputs) :], types[len(inputs) :], constants, strict=True)
    )
    return f"""func.func @f({", ".join(f"{at}: {type_of(x)}" for at, x in zip(names, inputs, strict=False))}) -> {type_of(result)} {{
      {" ".join(made)}
      %r = tosa.{name} {", ".join(names)} {{{attributes}}} : ({", ".join(types)}) -> {type_of(result)}
      return %r : {type_of(result)}
    }}"""


def check(name, inputs, constants, expected, attributes=""):
    text = program(name, inputs, constants, expected, attributes)
    (interpreted,) = interpret(load(text), "f", inputs, write=print)
    for found in interpreted, lamina.compile(text).f(*inputs):
        np.testing.assert_array_equal(found, expected, strict=True)
    return text


def integers(shape, dtype, limit=None):
    limit = limit or np.iinfo(dtype).max
    return RNG.integers(-limit - 1, limit, shape, endpoint=True).astype(dtype)


@pytest.mark.parametrize("mode", ["SINGLE_ROUND", "DOUBLE_ROUND"])
def test_rescale_is_exact(mode):
    x, scale, shift = (
        integers((50, 3), np.int32, 2**20),
        np.int32([2**30, 1234567891, 7**11]),
        np.int8([44, 43, 30]),
    )
    half = (1 << (shift.astype(np.int64) - 1)) + (mode == "DOUBLE_ROUND") * (shift > 31) * np.where(
        x < 0, -(2**30), 2**30
    )
    expected = np.clip(((x.astype(np.int64) * scale + half) >> shift) - 5, -128, 127).astype(
        np.int8
    )
    attributes = f"scale32 = true, per_channel = true, rounding_mode = {mode}, input_unsigned = false, output_unsigned = false"
    check("rescale", [x], [scale, shift, np.int32([0]), np.int8([-5])], expected, attributes)


def test_tables():
    x, table = np.arange(-128, 128, dtype=np.int8), integers(256, np.int8)
    check("table", [x, table], [], table)
    x, table = np.int16([-32768, -1, 0, 129, 32767]), integers(513, np.int16, 2**13)
    at, wide = (x.astype(np.int32) + 32768) >> 7, table.astype(np.int32)
    check("table", [x, table], [], (wide[at] << 7) + (wide[at + 1] - wide[at]) * (x & 127))


def test_a_quantized_convolution_pads_with_its_zero_point():
    x, weights, bias = (
        integers((1, 5, 6, 3), np.int8),
        integers((4, 3, 3, 3), np.int8),
        integers(4, np.int32, 99),
    )
    padded = np.pad(x.astype(np.int32) - 7, [(0, 0), (1, 1), (1, 1), (0, 0)])
    windows = np.lib.stride_tricks.sliding_window_view(padded, (3, 3), (1, 2))[:, ::2]
    expected = np.einsum("nhwcyx,fyxc->nhwf", windows, weights.astype(np.int32) + 2) + bias
    attributes = "pad = array<i64: 1, 1, 1, 1>, stride = array<i64: 2, 1>, dilation = array<i64: 1, 1>, acc_type = i32"
    check("conv2d", [x, weights, bias], [np.int8([7]), np.int8([-2])], expected, attributes)


def test_the_passes_leave_named_ops():
    x, y = (integers(shape, np.int8).astype(np.float32) for shape in ((2, 3, 4), (2, 4, 5)))
    module = read(check("matmul", [x, y], [np.float32([0])] * 2, x @ y))
    announce_builtin_passes()
    run_pipeline(module, parse_pipeline("tosa-to-linalg-pipeline, tosa-to-arith, tosa-to-tensor"))
    assert "linalg.batch_matmul" in (text := print_op(module)) and "tosa." not in text


def test_dynamic_sizes_of_one_broadcast():
    add = lamina.compile("""func.func @f(%a: tensor<?x?xf32>, %b: tensor<?x?xf32>) -> tensor<?x?xf32> {
      %r = tosa.add %a, %b : (tensor<?x?xf32>, tensor<?x?xf32>) -> tensor<?x?xf32>
      return %r : tensor<?x?xf32>
    }""").f
    assert add(np.ones((0, 1), np.float32), np.ones((1, 3), np.float32)).shape == (0, 3)
    for shapes in [(3, 1), (1, 4)], [(3, 4), (3, 4)], [(1, 1), (2, 2)]:
        x, y = (RNG.random(shape, np.float32) for shape in shapes)
        np.testing.assert_array_equal(add(x, y), x + y)
    with pytest.raises(lamina.Error):
        add(np.ones((2, 2), np.float32), np.ones((3, 2), np.float32))


def test_loops_and_variables():
    step = lamina.compile("""
    tosa.variable @total = dense<1> : tensor<i32>
    func.func @f(%limit: tensor<i32>) -> tensor<i32> {
      %start = tosa.variable_read @total : tensor<i32>
      %r = tosa.while_loop (%x = %start) : (tensor<i32>) -> tensor<i32> {
        %more = tosa.greater %limit, %x : (tensor<i32>, tensor<i32>) -> tensor<i1>
        tosa.yield %more : tensor<i1>
      } do {
      ^bb0(%x: tensor<i32>):
        %y = tosa.add %x, %x : (tensor<i32>, tensor<i32>) -> tensor<i32>
        tosa.yield %y : tensor<i32>
      }
      tosa.variable_write @total, %r : tensor<i32>
      return %r : tensor<i32>
    }""").f
    assert [step(np.array(limit, np.int32)) for limit in (5, 0, 9)] == [8, 8, 16]


def test_quantized_types_are_their_storage():
    type = "tensor<3x!quant.uniform<i8:f32, 0.5:-3>>"
    flip = lamina.compile(f"""func.func @f(%x: {type}) -> {type} {{
      %r = tosa.reverse %x {{axis = 0 : i32}} : ({type}) -> {type}
      return %r : {type}
    }}""").f
    assert flip(np.int8([1, 2, -3])).tolist() == [-3, 2, 1]


def test_an_invalid_op_is_refused_with_its_place():
    x = np.ones((2, 3), np.float32)
    with pytest.raises(lamina.Error, match=r"<string>:3:\d+: error: 'tosa.add'"):
        lamina.compile(program("add", [x, x.T], [], x))
