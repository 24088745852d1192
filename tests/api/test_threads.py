"""Parallel loops on the pool."""

import os
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

import lamina

CPUS = sorted(os.sched_getaffinity(0))
needs_two_cpus = pytest.mark.skipif(len(CPUS) < 2, reason="the pool would have no worker")

PROGRAM = """
func.func @fold(%a: memref<?x?xi64>, %step: index) -> (i64, i64) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %five = arith.constant 5 : i64
  %n = memref.dim %a, %c0 : memref<?x?xi64>
  %m = memref.dim %a, %c1 : memref<?x?xi64>
  %r:2 = scf.parallel (%i, %j) = (%c1, %c0) to (%n, %m) step (%c1, %step)
      init(%five, %five) -> (i64, i64) {
    %v = memref.load %a[%i, %j] : memref<?x?xi64>
    scf.reduce(%v, %v : i64, i64) {
    ^bb0(%x: i64, %y: i64):
      %s = arith.addi %x, %y : i64
      scf.reduce.return %s : i64
    }, {
    ^bb0(%x: i64, %y: i64):
      scf.reduce.return %y : i64
    }
  }
  return %r#0, %r#1 : i64, i64
}
func.func @bump(%a: memref<7x300x200xf32>, %by: f32) -> f32 {
  %r = affine.parallel (%i, %j, %k) = (0, 0, 0) to (7, 300, 200) reduce ("maximumf") -> f32 {
    %v = affine.load %a[%i, %j, %k] : memref<7x300x200xf32>
    affine.yield %v : f32
  }
  scf.forall (%i, %j, %k) = (1, 0, 0) to (7, 300, 200) step (1, 2, 1) {
    %v = memref.load %a[%i, %j, %k] : memref<7x300x200xf32>
    %w = arith.addf %v, %by : f32
    memref.store %w, %a[%i, %j, %k] : memref<7x300x200xf32>
  }
  return %r : f32
}
// A thread is known by its stack.
func.func @stacks(%out: memref<?xindex>) {
  %c0 = arith.constant 0 : index
  %n = memref.dim %out, %c0 : memref<?xindex>
  scf.forall (%i) in (%n) {
    %slot = memref.alloca() : memref<i8>
    %at = memref.extract_aligned_pointer_as_index %slot : memref<i8> -> index
    memref.store %at, %out[%i] : memref<?xindex>
  }
  return
}
func.func private @row(%a: memref<3x3xindex>, %i: index) attributes {no_inline} {
  scf.forall (%j) in (3) {
    %size = memref.load %a[%i, %j] : memref<3x3xindex>
    %c0 = arith.constant 0 : index
    %fine = arith.cmpi sgt, %size, %c0 : index
    cf.assert %fine, "not positive"
    %room = memref.alloc(%size) : memref<?xi8>
    %at = memref.extract_aligned_pointer_as_index %room : memref<?xi8> -> index
    memref.store %at, %a[%i, %j] : memref<3x3xindex>
  } {lamina.worthwhile}
  return
}
func.func @nested(%a: memref<3x3xindex>) {
  scf.forall (%i) in (3) {
    func.call @row(%a, %i) : (memref<3x3xindex>, index) -> ()
  } {lamina.worthwhile}
  return
}
"""


@pytest.fixture(scope="module")
def program():
    return lamina.compile(PROGRAM, threads=2)


def folds_rightly(program, shape=(701, 333), step=1):
    a = np.random.default_rng(0).integers(0, 1000, shape)
    taken = a[1:, ::step]
    return program.fold(a, step) == (5 + taken.sum(), taken.flat[-1] if taken.size else 5)


def thread_of_each_trip(program, count):
    """Numbered by first appearance."""
    program.stacks(stacks := np.zeros(count, np.int64))
    megabytes = stacks >> 20
    return np.cumsum(abs(np.diff(megabytes, prepend=megabytes[0])) > 1), stacks


@pytest.mark.parametrize("shape", [(0, 4), (4, 0), (2, 1), (2, 400_001), (400_001, 1), (702, 999)])
@pytest.mark.parametrize("step", [1, 3])
def test_reductions_combine_in_order(program, shape, step):
    assert folds_rightly(program, shape, step)


@pytest.mark.parametrize("options", [{"threads": 3}, {"threads": 7}, {"sanitize": True}])
def test_each_trip_runs_once(options):
    a = np.random.default_rng(1).random((7, 300, 200), np.float32)
    expected, greatest = a.copy(), a.max()
    expected[1:, ::2] += 2
    assert lamina.compile(PROGRAM, **options).bump(a, 2) == greatest
    np.testing.assert_array_equal(a, expected)


@needs_two_cpus
def test_only_large_work_is_shared_and_always_alike(program):
    assert not thread_of_each_trip(program, 100)[0].any()
    threads, stacks = thread_of_each_trip(program, 200_000)
    np.testing.assert_array_equal(threads, np.repeat([0, 1], 100_000))
    for _ in range(5):
        assert thread_of_each_trip(program, 200_000)[1][-1] == stacks[-1]


def test_one_thread_is_the_caller():
    assert not thread_of_each_trip(lamina.compile(PROGRAM, threads=1), 200_000)[0].any()


@pytest.mark.parametrize("at", [(0, 0), (1, 2), (2, 1)])
@pytest.mark.parametrize(
    ("size", "message"), [(0, "(?s)assertion failed: not positive.*cf.assert"), (2**62, "allocate")]
)
def test_a_fault_reaches_the_caller_and_leaves_the_pool_usable(program, at, size, message):
    sizes = np.ones((3, 3), np.int64)
    sizes[at] = size
    with pytest.raises(lamina.Error, match=message):
        program.nested(sizes)
    program.nested(sizes := np.ones((3, 3), np.int64))
    assert (sizes > 1).all()


def test_python_threads_call_at_once(program):
    with ThreadPoolExecutor(4) as callers:
        assert all(callers.map(lambda _: folds_rightly(program), range(40)))


def in_child(check):
    if not (child := os.fork()):
        try:
            os._exit(0 if check() else 1)
        finally:
            os._exit(2)
    return os.waitpid(child, 0)[1] == 0


def workers():
    return [int(task.name) for task in Path("/proc/self/task").iterdir()][1:]


def await_sleep():
    for _ in range(1000):
        states = (Path(f"/proc/self/task/{worker}/stat").read_text() for worker in workers())
        if all(state.rpartition(")")[2].split()[0] == "S" for state in states):
            return True
        time.sleep(0.01)
    return False


@needs_two_cpus
@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_the_child_of_a_fork_has_a_pool_that_sleeps_and_follows_its_affinity(program):
    def check():
        os.sched_setaffinity(0, CPUS[:1])
        assert folds_rightly(program)
        assert not workers()
        os.sched_setaffinity(0, CPUS[:2])
        assert folds_rightly(program)
        (worker,) = workers()
        assert await_sleep()
        os.sched_setaffinity(0, CPUS[1:2])
        assert not thread_of_each_trip(program, 200_000)[0].any()
        return os.sched_getaffinity(worker) == {CPUS[1]}

    assert folds_rightly(program)
    assert in_child(check)


def test_printing_stays_in_order(capfd):
    text = """
    func.func private @say(%i: index) attributes {no_inline} {
      vector.print %i : index
      return
    }
    func.func @main() {
      scf.forall (%i) in (2000) {
        func.call @say(%i) : (index) -> ()
      } {lamina.worthwhile}
      return
    }"""
    lamina.compile(text, threads=2).main()
    assert capfd.readouterr().out.split() == [*map(str, range(2000))]
