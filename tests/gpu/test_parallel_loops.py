import numpy as np
import pytest
from schedule.harness import transformed

from lamina.text import print_op

PROGRAM = """func.func @f(%m: memref<?x?xi32>) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %rows = memref.dim %m, %c0 : memref<?x?xi32>
  %columns = memref.dim %m, %c1 : memref<?x?xi32>
  scf.parallel (%i, %j) = (%c0, %c1) to (%rows, %columns) step (%c1, %c1) {
    %k = arith.muli %i, %j : index
    %x = arith.index_cast %k : index to i32
    memref.store %x, %m[%i, %j] : memref<?x?xi32>
  }
  return
}"""


@pytest.mark.parametrize("tiling", ["", "scf-parallel-loop-tiling{parallel-loop-tile-sizes=4,2},"])
def test_mapped_loops_are_launched(compile, tiling):
    passes = f"{tiling} gpu-map-parallel-loops, convert-parallel-loops-to-gpu"
    text = print_op(transformed(PROGRAM, passes=passes))
    assert "gpu.launch" in text and "scf.parallel" not in text
    for shape in (7, 6), (0, 3):
        compile(text).f(m := np.zeros(shape, np.int32))
        np.testing.assert_array_equal(m, np.outer(*map(np.arange, shape)))
