"""Many calls, many compiles and many threads. benchmarks/endurance.py is the long version."""

import contextlib
import gc
import os
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from api.heap import bytes_in_use

import lamina

SOURCE = """
func.func @f(%x: tensor<?x64xf32>, %i: index) -> (tensor<?x64xf32>, f32) {
  %c0 = arith.constant 0 : index
  %y = arith.addf %x, %x : tensor<?x64xf32>
  %e = tensor.extract %y[%i, %c0] : tensor<?x64xf32>
  return %y, %e : tensor<?x64xf32>, f32
}
"""
MATRIX = np.arange(2048 * 64, dtype=np.float32).reshape(-1, 64)


@pytest.fixture(scope="module")
def program():
    return lamina.compile(SOURCE, threads=2)


def growth(step, count):
    """The bytes that each step leaves allocated, once a few have warmed things up."""
    sizes = []
    for steps in 3, count:
        for number in range(steps):
            step(number)
        gc.collect()
        sizes.append(bytes_in_use())
    return (sizes[1] - sizes[0]) / count


def test_calls_leave_nothing_behind(program):
    def call(number):
        with contextlib.suppress(lamina.Error):
            program.f(MATRIX[: 600 if number % 3 else 4], 5000 * (number % 3 == 2))

    assert growth(call, 2000) < 8


def test_compiles_leave_next_to_nothing_behind():
    source = "func.func @f(%x: i32) -> i32 { return %x : i32 }"
    assert growth(lambda _: lamina.compile(source, cache=False).f(1), 20) < 8000


def each_thread_gets_its_own_outcome(program):
    def call(row):
        try:
            doubled, element = program.f(MATRIX, row)
        except lamina.Error as error:
            return f"{row} is out of range" in error.message and row >= len(MATRIX)
        return element == doubled[row, 0] == 2 * MATRIX[row, 0]

    with ThreadPoolExecutor(6) as callers:
        return all(callers.map(call, range(0, 4000, 20)))


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_threads_share_a_program_on_both_sides_of_a_fork(program):
    with ThreadPoolExecutor(1) as background:
        during = background.submit(each_thread_gets_its_own_outcome, program)
        program.f(MATRIX, 0)
        if not (child := os.fork()):
            try:
                os._exit(not each_thread_gets_its_own_outcome(program))
            finally:
                os._exit(2)
        assert during.result()
    assert os.waitpid(child, 0)[1] == 0
