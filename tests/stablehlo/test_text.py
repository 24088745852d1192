"""StableHLO as text, with no JAX."""

import numpy as np
import pytest

import lamina
from lamina.api.module import load
from lamina.interpreter import interpret

UNSIGNED = """func.func @main(%x: tensor<?xui8>, %unused: tensor<f32>) -> tensor<?xui8> {
  %y = stablehlo.divide %x, %x : tensor<?xui8>
  return %y : tensor<?xui8>
}"""
UPDATE = """func.func @main(%cache: tensor<8x4xf32> MARK, %row: tensor<1x4xf32>, %at: tensor<i32>) -> (tensor<8x4xf32>, tensor<8x4xf32>) {
  %new = stablehlo.dynamic_update_slice %cache, %row, %at, %at : (tensor<8x4xf32>, tensor<1x4xf32>, tensor<i32>, tensor<i32>) -> tensor<8x4xf32>
  return %new, %new : tensor<8x4xf32>, tensor<8x4xf32>
}"""
DONATING = UPDATE.replace("MARK", "{bufferization.writable = true}")
ROW, AT = np.ones((1, 4), np.float32), np.array(20, np.int32)


def test_unsigned_types_and_unused_arguments_stay():
    arguments = np.uint8([0, 200]), np.zeros((), np.float32)
    (interpreted,) = interpret(load(UNSIGNED), "main", arguments, write=print)
    for result in lamina.compile(UNSIGNED).main(*arguments), interpreted:
        assert result.dtype == np.uint8 and result.tolist() == [255, 1]


def test_a_writable_argument_is_updated_in_place():
    cache = np.zeros((8, 4), np.float32)
    first, second = lamina.compile(DONATING).main(cache, ROW, AT)
    assert first is cache and cache[7].all() and not cache[:7].any()
    assert (second == cache).all() and not np.shares_memory(second, cache)


@pytest.mark.parametrize("sanitize", [False, True])
def test_what_cannot_be_donated_is_copied(sanitize):
    main, cache = lamina.compile(DONATING, sanitize=sanitize).main, np.zeros((8, 4), np.float32)
    cache[0] = 3
    assert main(cache, cache[:1], AT)[0][7].tolist() == [3] * 4 and not cache[7].any()
    cache.flags.writeable = False
    assert main(cache, ROW, AT)[0][7].all() and not cache[7].any()


def test_any_other_argument_is_never_written():
    cache = np.zeros((8, 4), np.float32)
    assert lamina.compile(UPDATE.replace("MARK", "")).main(cache, ROW, AT)[0][7].all()
    assert not cache.any()


def test_a_collective_is_named_with_its_source_line():
    source = """func.func @main(%x: tensor<2xf32>) -> tensor<4xf32> {
      %y = "stablehlo.all_gather"(%x) {all_gather_dim = 0 : i64} : (tensor<2xf32>) -> tensor<4xf32> loc("train.py":12:3)
      return %y : tensor<4xf32>
    }"""
    with pytest.raises(lamina.Error, match=r"(?s)'stablehlo.all_gather'.*one device.*train.py:12"):
        lamina.compile(source)
