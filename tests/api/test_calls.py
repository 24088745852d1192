import gc
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import ml_dtypes
import numpy as np
import pytest

import lamina

SOURCE = """
func.func @double(%t: tensor<?x3xf32>) -> tensor<?x3xf32> {
  %r = linalg.add ins(%t, %t : tensor<?x3xf32>, tensor<?x3xf32>) outs(%t : tensor<?x3xf32>) -> tensor<?x3xf32>
  return %r : tensor<?x3xf32>
}
func.func @same(%t: tensor<2xi32>) -> (tensor<2xi32>, tensor<2xi32>, tensor<2xi32>) {
  %c = arith.constant dense<[5, 6]> : tensor<2xi32>
  return %t, %t, %c : tensor<2xi32>, tensor<2xi32>, tensor<2xi32>
}
func.func @address(%t: tensor<4xf64>) -> index {
  %m = bufferization.to_buffer %t read_only : tensor<4xf64> to memref<4xf64>
  %p = memref.extract_aligned_pointer_as_index %m : memref<4xf64> -> index
  return %p : index
}
func.func @fill(%m: memref<?x2xi16>, %x: i16) {
  linalg.fill ins(%x : i16) outs(%m : memref<?x2xi16>)
  return
}
func.func @scalars(%a: i1, %b: i8, %c: bf16, %d: f64) -> (f64, bf16, i8, i1) {
  return %d, %c, %b, %a : f64, bf16, i8, i1
}
func.func @rank(%t: tensor<*xf32>) -> index {
  %r = tensor.rank %t : tensor<*xf32>
  return %r : index
}
func.func @"odd \\22name"(%ok: i1) {
  cf.assert %ok, "100% \\22wrong\\22"
  return
}
func.func @huge(%n: index) -> tensor<?xi8> {
  %r = tensor.empty(%n) : tensor<?xi8>
  return %r : tensor<?xi8>
}
func.func @exp(%x: f64) -> f64 {
  %r = math.exp %x : f64
  return %r : f64
}
func.func private @hidden() {
  return
}
"""
MATRIX = np.arange(12, dtype=np.float32).reshape(4, 3)


@pytest.fixture(scope="module")
def program():
    return lamina.compile(SOURCE)


def test_a_tensor_argument_is_never_overwritten(program):
    given = MATRIX.copy()
    np.testing.assert_array_equal(program.double(given), 2 * MATRIX)
    np.testing.assert_array_equal(given, MATRIX)


def test_a_contiguous_array_goes_in_without_a_copy(program):
    array = np.zeros(4)
    assert program.address(array) == array.ctypes.data


def misaligned(array):
    copy = np.frombuffer(bytearray(array.nbytes + 1), array.dtype, offset=1).reshape(array.shape)
    copy[...] = array
    return copy


@pytest.mark.parametrize(
    "array",
    [
        np.asfortranarray(MATRIX),
        MATRIX[::-2],
        MATRIX[:0],
        np.broadcast_to(MATRIX[0], (2, 3)),
        misaligned(MATRIX),
        MATRIX.astype(">f4"),
        np.frombuffer(MATRIX.tobytes(), np.float32).reshape(4, 3),
        np.lib.stride_tricks.sliding_window_view(MATRIX[:, 0], 3),
    ],
)
def test_any_layout_gives_the_right_result(program, array):
    np.testing.assert_array_equal(program.double(array), 2 * array)


def test_results_own_their_memory_and_outlive_the_program():
    program, given = lamina.compile(SOURCE), np.array([1, 2], np.int32)
    results = [*program["same"](given), program.double(MATRIX)]
    del program
    gc.collect()
    assert all(result.flags.owndata and result.flags.writeable for result in results)
    assert [result.tolist() for result in results[:3]] == [[1, 2], [1, 2], [5, 6]]


def test_a_memref_argument_is_updated_whatever_its_strides(program):
    whole = np.zeros((2, 4), np.int16)
    assert program.fill(whole[:, ::2], 7) is None
    assert whole.tolist() == [[7, 0, 7, 0]] * 2


def test_scalars_keep_their_types(program):
    results = program.scalars(True, 200, 1.5, 3)
    assert results == (3, 1.5, -56, True)
    assert [result.dtype for result in results] == [
        np.float64,
        ml_dtypes.bfloat16,
        np.int8,
        np.bool_,
    ]


def test_an_unranked_argument_takes_any_rank(program):
    assert program.rank(np.zeros((1, 2, 3), np.float32)) == 3


def test_a_function_may_have_the_name_of_one_of_the_c_library(program):
    assert program.exp(1.0) == pytest.approx(np.e)


@pytest.mark.parametrize(
    ("arguments", "error", "words"),
    [
        ([], TypeError, "takes 1 arguments, but was given 0"),
        ([MATRIX.astype(np.float64)], TypeError, "dtype float32 .* not float64"),
        ([[[1.0, 2.0, 3.0]]], TypeError, "must be an array"),
        ([MATRIX[0]], ValueError, r"shape of tensor<\?x3xf32>, not \(3,\)"),
        ([MATRIX.T], ValueError, r"not \(3, 4\)"),
    ],
)
def test_a_wrong_argument_is_named(program, arguments, error, words):
    with pytest.raises(error, match=words):
        program.double(*arguments)


def test_a_wrong_scalar_is_named(program):
    with pytest.raises(ValueError, match="300, which i8 cannot hold"):
        program.scalars(True, 300, 0, 0)
    with pytest.raises(TypeError, match=r"argument 1 .* not a float"):
        program.scalars(True, 1.5, 0, 0)


def test_a_failed_assertion_raises_with_its_line_and_the_program_lives_on(program):
    function = program['odd "name']
    with pytest.raises(lamina.Error, match='<string>:27:3: error: assertion failed: 100% "wrong"'):
        function(False)
    assert function(True) is None


def test_a_failed_allocation_raises(program):
    with pytest.raises(lamina.Error, match=r"<string>:31:.* cannot allocate"):
        program.huge(2**60)


def test_a_missing_function_is_named(program):
    with pytest.raises(AttributeError, match="did you mean 'double'"):
        _ = program.doubel
    with pytest.raises(KeyError, match="no public function @hidden"):
        program["hidden"]


def test_threads_may_share_a_program(program):
    with ThreadPoolExecutor(4) as pool:
        results = list(pool.map(lambda n: program.double(MATRIX + n), range(200)))
    assert all((result == 2 * (MATRIX + n)).all() for n, result in enumerate(results))


def test_a_source_is_text_a_path_or_a_module_that_is_left_as_it_was(tmp_path):
    (path := tmp_path / "p.mlir").write_text(SOURCE)
    module = lamina.parse(SOURCE)
    text = str(module)
    assert [lamina.compile(source).exp(0.0) for source in (path, module)] == [1, 1]
    assert str(module) == text
    with pytest.raises(lamina.Error, match="cannot read"):
        lamina.compile(tmp_path / "missing.mlir")


def test_an_unknown_target_and_an_undefined_function_are_errors():
    with pytest.raises(lamina.Error, match="no target 'pdp11'"):
        lamina.compile(SOURCE, target="pdp11")
    with pytest.raises(lamina.Error, match=r"<string>:3:.*@nowhere is declared, but no library"):
        lamina.compile(
            "func.func private @nowhere()\nfunc.func @f() {\ncall @nowhere() : () -> ()\nreturn }"
        )


def test_parsing_loads_neither_numpy_nor_llvm():
    code = "import sys, lamina; lamina.parse('module {}'); print({'numpy', 'llvmlite'} & {*sys.modules})"
    assert (
        subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout
        == "set()\n"
    )
