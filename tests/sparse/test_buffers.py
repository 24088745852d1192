"""`sparse_tensor.sort` and `push_back`."""

import numpy as np
import pytest

import lamina

ALGORITHMS = ["quick_sort", "heap_sort", "insertion_sort_stable", "hybrid_quick_sort"]
SORT = """
func.func @NAME(%n: index, %xy: memref<?xi32>, %y: memref<?xf32>) {
  sparse_tensor.sort NAME %n, %xy jointly %y {perm_map = affine_map<(i, j) -> (j, i)>, ny = 1 : index}
    : memref<?xi32> jointly memref<?xf32>
  return
}"""
PUSH_BACK = """
func.func @push(%capacity: index, %n: index) -> (memref<?xi32>, index) {
  %c0 = arith.constant 0 : index
  %one = arith.constant 1 : i32
  %two = arith.constant 2 : i32
  %empty = memref.alloc(%capacity) : memref<?xi32>
  %a:2 = sparse_tensor.push_back %c0, %empty, %one : index, memref<?xi32>, i32
  %b:2 = sparse_tensor.push_back %a#1, %a#0, %two, %n : index, memref<?xi32>, i32, index
  return %b#0, %b#1 : memref<?xi32>, index
}"""


@pytest.fixture(scope="module")
def program():
    return lamina.compile("".join(SORT.replace("NAME", name) for name in ALGORITHMS) + PUSH_BACK)


@pytest.mark.parametrize("algorithm", ALGORITHMS)
def test_sort_moves_whole_rows(program, algorithm):
    rng = np.random.default_rng(0)
    for count in [*range(6), 50, 1000]:
        given = rng.integers(-1, 9, (count + 2, 3), np.int32)
        rows, numbers = given.copy(), np.arange(count + 2, dtype=np.float32)
        program[algorithm](count, rows.reshape(-1), numbers)
        stable = [*np.lexsort(given[:count, :2].T.astype(np.uint32)), count, count + 1]
        assert (rows[:, :2] == given[stable, :2]).all()
        assert (rows == given[numbers.astype(int)]).all() and len(set(numbers)) == count + 2
        assert "stable" not in algorithm or numbers.tolist() == stable


def test_sort_checks_the_lengths(program):
    with pytest.raises(lamina.Error, match="too short to sort"):
        program.quick_sort(3, np.zeros(8, np.int32), np.zeros(3, np.float32))


@pytest.mark.parametrize(("capacity", "grown"), [(0, 16), (3, 12), (11, 11)])
def test_push_back_doubles_a_full_buffer(program, capacity, grown):
    buffer, size = program.push(capacity, 10)
    assert (len(buffer), buffer[:size].tolist()) == (grown, [1] + [2] * 10)
