"""The same kernels on the host back end, with the sanitizer, on the mock driver and on a device."""

from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import lamina

KERNELS = Path(__file__).with_name("kernels.mlir")
SPREAD = 2**32 + 1


@pytest.fixture
def program(compile):
    return compile(KERNELS)


def test_functions_and_globals_of_a_module(program):
    program.symbols(out := np.zeros(4, np.int32))
    assert_array_equal(out, [46, 32, 21, 11])


def test_views_of_host_memory(program):
    data = np.arange(48, dtype=np.int32).reshape(6, 8)
    expected = data.copy()
    expected[3:, 1::2] = data[2::-1, ::2] * 3
    program.scale(data[2::-1, ::2], data[3:, 1::2], -3, True)
    assert_array_equal(data, expected)


def test_an_empty_grid_does_nothing(program):
    data = np.ones((2, 2), np.int32)
    program.scale(data[:0], data[:0], 3, False)
    assert (data == 1).all()


def test_a_block_of_too_many_threads(program):
    data = np.ones((1, 1025), np.int32)
    with pytest.raises(lamina.Error, match=r"(?s)at most 1024 threads.*gpu.launch_func"):
        program.scale(data, data.copy(), 3, False)


def test_views_of_device_memory(program):
    data, out = np.arange(12, dtype=np.int32).reshape(3, 4).T, np.zeros((4, 6), np.int32)
    whole, halves = program.device_views(data, out[:, ::2])
    expected = data * [[1], [2], [2], [1]]
    expected[:, 1] = 7
    assert_array_equal(whole, expected)
    assert_array_equal(out[:, ::2], expected)
    assert not out[:, 1::2].any()
    assert_array_equal(halves, [0.5] * 5)


def test_a_failed_call_frees_its_device_buffers(program):
    with pytest.raises(lamina.Error, match=r"one shape|cannot copy"):
        program.device_views(np.zeros((4, 2), np.int32), np.zeros((4, 3), np.int32))


@pytest.mark.parametrize("trips", [0, 4, 5])
def test_the_deallocator_frees_device_buffers(program, trips):
    program.count_up(trips, out := np.zeros(1, np.int32))
    assert out[0] == trips + 1


def test_ids(program):
    program.ids(out := np.zeros((4, 40, 13), np.int64))
    expected = [
        [
            (t % 5, t // 5 % 4, t // 20, 4, t % 32, t // 32, 2, 32, 4 * b + t // 5 % 4, b // 2, b % 2, 2, 2)
            for t in range(40)
        ]
        for b in range(4)
    ]  # fmt: skip
    assert_array_equal(out, expected)


def test_barriers_and_workgroup_memory(program):
    data = np.random.default_rng(0).integers(-9, 9, (3, 64)).astype(np.float32)
    expected = data.cumsum(1)[:, ::-1] + data**2
    program.scan(data)
    assert_array_equal(data, expected)


@pytest.mark.parametrize("width", [4, 8])
def test_shuffles(program, width):
    program.shuffles(width, out := np.zeros((40, 12), np.int64))
    for thread, row in enumerate(out.tolist()):
        base, lane = thread // 32 * 32, thread % 32
        sources = [lane ^ 3, lane - 3, lane + 3, 3]
        valid = [lane < width and 0 <= source < width for source in sources]
        shuffled = [s if is_valid else lane for s, is_valid in zip(sources, valid, strict=True)]
        lanes = [*shuffled, lane // 8 * 8 + (lane + 3) % 8, 3]
        assert row == [*((base + each) * SPREAD for each in lanes), base, *valid, lane < 8]


@pytest.mark.parametrize("count", [1, 32, 45])
def test_reductions(program, count):
    data = np.random.default_rng(count).integers(-99, 99, count, np.int32)
    program.reductions(data, out := np.zeros((count, 6), np.int32))
    for thread, row in enumerate(out.tolist()):
        subgroup = data[thread // 32 * 32 :][:32]
        cluster = data[thread // 8 * 8 :][thread % 2 : 8 : 2]
        positive = subgroup[subgroup > 0].sum() * (data[thread] > 0)
        whole = [data.sum(), data.min(), data.max()]
        assert row == [*whole, np.bitwise_xor.reduce(subgroup), cluster.sum(), positive]


def test_printf(program, capfd, request):
    program.speak(2**40)
    is_mocked = request.node.callspec.id == "mock"
    text = "".join(request.getfixturevalue("mock").printed) if is_mocked else capfd.readouterr().out
    assert sorted(text.splitlines()) == [f"{t}: -2 0.50 {2**40}%" for t in range(2)]


# A failed assertion ends a process's use of a real device.
@pytest.mark.parametrize("compile", ["host", "sanitized", "mock"], indirect=True)
def test_a_failed_assertion_is_an_error(program):
    with pytest.raises(lamina.Error, match=r"kernels.mlir:.*100% too far"):
        program.speak(0)


def test_a_launch_shares_the_hosts_globals(compile):
    program = compile("""memref.global "private" @g : memref<i32> = dense<0>
    func.func @add(%x: i32) {
      %c1 = arith.constant 1 : index
      gpu.launch blocks(%b, %by, %bz) in (%g = %c1, %gy = %c1, %gz = %c1)
                 threads(%t, %y, %z) in (%s = %c1, %sy = %c1, %sz = %c1) {
        %m = memref.get_global @g : memref<i32>
        %old = memref.atomic_rmw addi %x, %m[] : (i32, memref<i32>) -> i32
        gpu.terminator
      }
      return
    }
    func.func @total() -> i32 {
      %m = memref.get_global @g : memref<i32>
      %x = memref.load %m[] : memref<i32>
      return %x : i32
    }""")
    program.add(3)
    assert program.total() == 3
