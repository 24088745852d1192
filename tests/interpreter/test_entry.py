import ml_dtypes
import numpy as np
import pytest

from lamina import ir
from lamina.interpreter import MemoryFault, interpret
from lamina.runtime.dtypes import dtype_of
from lamina.text import parse_module, parse_type

DTYPES = {
    "index": np.int64,
    "i1": np.bool_,
    "ui8": np.uint8,
    "si16": np.int16,
    "bf16": ml_dtypes.bfloat16,
    "f8E4M3FN": ml_dtypes.float8_e4m3fn,
    "f64": np.float64,
    "complex<f32>": np.complex64,
}


def call(text, *arguments, name="f"):
    return interpret(parse_module(text), name, arguments, write=print, check_leaks=True)


def identity(type):
    return f"func.func @f(%x: {type}) -> {type} {{ return %x : {type} }}"


@pytest.mark.parametrize("element", DTYPES)
@pytest.mark.parametrize("container", ["tensor<?x3x{}>", "memref<*x{}>"])
def test_arrays_keep_their_type(container, element):
    array = np.arange(6).reshape(3, 2).T.astype(DTYPES[element])
    (result,) = call(identity(container.format(element)), array)
    assert result.dtype == dtype_of(parse_type(element)) == array.dtype
    assert np.array_equal(result, array)


@pytest.mark.parametrize(
    ("type", "shape"),
    [
        ("vector<2x2xf32>", (2, 2)),
        ("tensor<f32>", ()),
        ("memref<?xf32>", (0,)),
        ("memref<2xvector<3xf32>>", (2, 3)),
        ("memref<2x2xf32, strided<[1, 5], offset: 3>>", (2, 2)),
    ],
)
def test_arrays_keep_their_shape(type, shape):
    array = np.random.default_rng(0).random(shape, np.float32)
    assert np.array_equal(call(identity(type), array)[0], array)


def test_numbers_are_fitted_to_their_types():
    assert call(identity("i8"), 200) == [-56]
    assert call(identity("f32"), 0.1) == [float(np.float32(0.1))]
    assert call(identity("i1"), np.True_)[0] is True


def test_an_array_passed_twice_is_one_buffer_and_is_written_back():
    text = """func.func @f(%a: memref<i32>, %b: memref<i32>, %x: i32) -> i32 {
      memref.store %x, %a[] : memref<i32>
      %y = memref.load %b[] : memref<i32>
      return %y : i32 }"""
    array = np.zeros((), np.int32)
    assert call(text, array, array, 5) == [5]
    assert array == 5


def test_the_caller_frees_each_returned_allocation_once():
    text = """func.func @f() -> (memref<2xi8>, memref<2xi8>) {
      %m = memref.alloc() : memref<2xi8> FREE
      return %m, %m : memref<2xi8>, memref<2xi8> }"""
    assert [each.tolist() for each in call(text.replace("FREE", ""))] == [[0, 0], [0, 0]]
    with pytest.raises(MemoryFault, match="use after free"):
        call(text.replace("FREE", "memref.dealloc %m : memref<2xi8>"))


@pytest.mark.parametrize(
    ("type", "arguments", "message"),
    [
        ("i32", [], "takes 1 arguments"),
        ("i32", [1.5], "cannot be 1.5"),
        ("tensor<2xf32>", [np.zeros(2)], "array of float32"),
        ("tensor<2xf64>", [np.zeros(3)], "cannot have the shape"),
        ("tensor<2xi5>", [np.zeros(2)], "NumPy has no type for 'i5'"),
    ],
)
def test_bad_arguments(type, arguments, message):
    with pytest.raises(ir.Error, match=message):
        call(identity(type), *arguments)


def test_unknown_function():
    with pytest.raises(ir.Error, match="no function '@g'"):
        call(identity("i32"), 1, name="g")
