"""Buffers in any layout, other libraries' tensors, and who owns a result."""

import ctypes
import gc
import re
from pathlib import Path

import ml_dtypes
import numpy as np
import pytest

import lamina

SOURCE = """
func.func @add(%a: memref<?xi32>, %b: memref<?xi32>, %c: memref<?xi32>) {
  linalg.add ins(%a, %b : memref<?xi32>, memref<?xi32>) outs(%c : memref<?xi32>)
  return
}
func.func @reverse(%t: tensor<4xi32>, %m: memref<4xi32>) {
  affine.for %i = 0 to 4 {
    %x = tensor.extract %t[%i] : tensor<4xi32>
    affine.store %x, %m[3 - %i] : memref<4xi32>
  }
  return
}
func.func @scale(%t: tensor<?x?xbf16>, %by: f32) -> tensor<?x?xf32> {
  %wide = arith.extf %t : tensor<?x?xbf16> to tensor<?x?xf32>
  %r = linalg.map ins(%wide : tensor<?x?xf32>) outs(%wide : tensor<?x?xf32>) (%x: f32, %o: f32) {
    %y = arith.mulf %x, %by : f32
    linalg.yield %y : f32
  }
  return %r : tensor<?x?xf32>
}
func.func @filled(%n: index, %x: f64) -> (tensor<?xf64>, index) {
  %t = tensor.splat %x[%n] : tensor<?xf64>
  %m = bufferization.to_buffer %t read_only : tensor<?xf64> to memref<?xf64>
  %p = memref.extract_aligned_pointer_as_index %m : memref<?xf64> -> index
  return %t, %p : tensor<?xf64>, index
}
func.func @head(%room: index, %n: index, %x: f64) -> memref<?xf64> {
  %m = memref.alloc(%room) : memref<?xf64>
  %head = memref.reinterpret_cast %m to offset: [0], sizes: [%n], strides: [1] : memref<?xf64> to memref<?xf64>
  linalg.fill ins(%x : f64) outs(%head : memref<?xf64>)
  return %head : memref<?xf64>
}
"""
V = np.arange(4, dtype=np.int32)


@pytest.fixture(scope="module")
def program():
    return lamina.compile(SOURCE)


@pytest.mark.parametrize(
    "target",
    [
        np.zeros(4, ">i4"),
        np.zeros(4, ">u4"),
        np.zeros(8, np.int32)[::-2],
        np.frombuffer(bytearray(17), np.int32, offset=1),
    ],
)
def test_writes_reach_an_array_that_goes_in_as_a_copy(program, target):
    program.add(V, np.broadcast_to(np.int32(10), 4), target)
    assert target.tolist() == [10, 11, 12, 13]


def test_a_write_to_a_read_only_array_raises(program):
    with pytest.raises(ValueError, match="argument 2 of @add is read-only"):
        program.add(V, V, target := np.frombuffer(bytes(16), np.int32))
    assert not target.any()


def test_buffers_may_overlap_only_if_they_are_just_read(program):
    program.add(V, V[::-1], target := np.zeros(4, np.int32))
    assert target.tolist() == [3] * 4
    with pytest.raises(
        ValueError, match="arguments 1 and 2 of @add must not overlap: 2 is written"
    ):
        program.add(V, target, target)


def test_a_tensor_keeps_its_value_while_its_memory_is_written(program):
    program.reverse(both := V.copy(), both)
    assert both.tolist() == [3, 2, 1, 0]


class Foreign:
    """Has only DLPack. `code` replaces the DLDataTypeCode, as NumPy exports no bfloat16."""

    def __init__(self, array, code=None):
        self.array, self.code = array, code

    def __dlpack__(self, **options):
        capsule = self.array.__dlpack__(**options)
        if self.code:
            get = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)
            managed = get(("PyCapsule_GetPointer", ctypes.pythonapi))(
                capsule, b"dltensor_versioned"
            )
            ctypes.c_uint8.from_address(managed + 52).value = self.code
        return capsule


class WithGradient:
    """As a tensor of PyTorch that requires one."""

    def __init__(self, detached):
        self.detached = detached

    def __dlpack__(self, **options):
        raise BufferError("Can't export tensors that require gradient")

    def detach(self):
        self.__dlpack__ = self.detached.__dlpack__
        return self

    def resolve_conj(self):
        return self

    resolve_neg = resolve_conj
    is_conj = is_neg = bool


def test_dlpack_gives_bfloat16_strides_and_scalars(program):
    matrix = np.arange(6).reshape(2, 3).astype(ml_dtypes.bfloat16)
    given, factor = Foreign(matrix.view(np.uint16).T, 4), Foreign(np.array(2, np.float32))
    for tensor in given, WithGradient(given):
        assert program.scale(tensor, factor).tolist() == [[0, 6], [2, 8], [4, 10]]


def test_writes_reach_a_dlpack_tensor(program):
    program.add(Foreign(V), V, Foreign(target := np.zeros(4, np.int32)))
    assert target.tolist() == [0, 2, 4, 6]


def test_a_tensor_that_cannot_be_exported_is_a_type_error(program):
    with pytest.raises(TypeError, match="argument 0 of @add cannot be read as an array"):
        program.add(Foreign(np.zeros(4, object)), V, V.copy())


def test_a_large_result_is_not_copied_and_owns_its_memory():
    result, address = lamina.compile(SOURCE).filled(100_000, 2.0)
    gc.collect()
    assert result.ctypes.data == address
    assert result.flags.owndata and result.flags.writeable and result.base is None
    assert result.sum() == 200_000


def test_a_result_gives_back_the_room_that_it_does_not_use(program):
    result = program.head(10_000_000, 100_000, 1.0)
    usable = ctypes.CDLL(None).malloc_usable_size(ctypes.c_void_p(result.ctypes.data))
    assert result.sum() == 100_000
    assert result.nbytes <= usable < 2 * result.nbytes


@pytest.mark.skipif(
    not Path("/sys/kernel/mm/transparent_hugepage").exists(), reason="no huge pages"
)
def test_a_large_block_asks_for_huge_pages(program):
    result, address = program.filled(5_000_000, 1.0)
    pattern = r"^([0-9a-f]+)-([0-9a-f]+) .*?^VmFlags:(.*?)$"
    mappings = re.findall(pattern, Path("/proc/self/smaps").read_text(), re.S | re.M)
    middle = address + result.nbytes // 2
    (flags,) = (flags for low, high, flags in mappings if int(low, 16) <= middle < int(high, 16))
    assert "hg" in flags.split()


def test_a_result_that_is_empty_by_its_type():
    program = lamina.compile("""
    func.func @same(%t: tensor<0x4xf32>, %unused: f32) -> tensor<0x4xf32> {
      return %t : tensor<0x4xf32>
    }""")
    result = program.same(np.zeros((0, 4), np.float32), 1.0)
    assert (result.shape, result.dtype) == ((0, 4), np.float32)
