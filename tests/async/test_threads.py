"""Tasks in compiled code: that they overlap, scale, and end cleanly whatever goes wrong."""

import numpy as np
import pytest

import lamina
from lamina.api.module import load
from lamina.interpreter import interpret

PROGRAM = """
func.func private @require(%holds: i1) attributes {no_inline} {
  cf.assert %holds, "required"
  return
}

// Each task spins until the other has started.
func.func @meet(%count: memref<i32>) {
  %c0, %c1, %c2 = CONSTANTS
  %group = async.create_group %c2 : !async.group
  scf.for %i = %c0 to %c2 step %c1 {
    %t = async.execute {
      %zero = arith.constant 0 : i32
      %one = arith.constant 1 : i32
      memref.atomic_rmw addi %one, %count[] : (i32, memref<i32>) -> i32
      scf.while : () -> () {
        %seen = memref.atomic_rmw addi %zero, %count[] : (i32, memref<i32>) -> i32
        %is_alone = arith.cmpi eq, %seen, %one : i32
        scf.condition(%is_alone)
      } do {
        scf.yield
      }
      async.yield
    }
    async.add_to_group %t, %group : !async.token
  }
  async.await_all %group
  return
}

// Nothing awaits these.
func.func @chain(%n: index, %count: memref<index>) {
  %c0, %c1, %c2 = CONSTANTS
  %first = async.execute { async.yield }
  scf.for %i = %c0 to %n step %c1 iter_args(%before = %first) -> !async.token {
    %t = async.execute {
      async.await %before : !async.token
      %old = memref.load %count[] : memref<index>
      %new = arith.addi %old, %c1 : index
      memref.store %new, %count[] : memref<index>
      async.yield
    }
    scf.yield %t : !async.token
  }
  return
}

func.func @leaves(%depth: index) -> index {
  %c0, %c1, %c2 = CONSTANTS
  %is_leaf = arith.cmpi eq, %depth, %c0 : index
  cf.cond_br %is_leaf, ^done(%c1 : index), ^split
^split:
  %less = arith.subi %depth, %c1 : index
  %t, %v = async.execute -> !async.value<index> {
    %left = func.call @leaves(%less) : (index) -> index
    async.yield %left : index
  }
  %right = call @leaves(%less) : (index) -> index
  %left = async.await %v : !async.value<index>
  %sum = arith.addi %left, %right : index
  cf.br ^done(%sum : index)
^done(%count: index):
  return %count : index
}

func.func @fail(%in_callee: i1, %in_task: i1, %in_caller: i1) {
  %t = async.execute {
    %inner = async.execute {
      func.call @require(%in_callee) : (i1) -> ()
      cf.assert %in_task, "soft"
      async.yield
    }
    async.await %inner : !async.token
    async.yield
  }
  cf.assert %in_caller, "in the caller"
  async.await %t : !async.token
  return
}

func.func @stuck() {
  %never = async.runtime.create : !async.token
  %t = async.execute [%never] { async.yield }
  async.await %t : !async.token
  return
}

func.func @through(%a: memref<?xf32>) -> memref<?xf32> {
  %t, %v = async.execute -> !async.value<memref<?xf32>> { async.yield %a : memref<?xf32> }
  %same = async.await %v : !async.value<memref<?xf32>>
  return %same : memref<?xf32>
}

func.func @read(%a: memref<?xf32>, %i: index) -> f32 {
  %t, %v = async.execute -> !async.value<f32> {
    %x = memref.load %a[%i] : memref<?xf32>
    async.yield %x : f32
  }
  %x = async.await %v : !async.value<f32>
  return %x : f32
}

async.func @public() -> !async.token { return }
""".replace(
    "%c0, %c1, %c2 = CONSTANTS", " ".join(f"%c{n} = arith.constant {n} : index" for n in range(3))
)
FAILURES = [
    ("fail", (False, True, True), r":3:3: error: .*required"),
    ("fail", (True, False, True), "in the error state"),
    ("fail", (True, True, False), "in the caller"),
    ("stuck", (), r":\d+:3: error: deadlock"),
]


@pytest.fixture(scope="module")
def plain():
    return lamina.compile(PROGRAM)


@pytest.fixture(scope="module")
def checked():
    return lamina.compile(PROGRAM, sanitize=True)


@pytest.fixture(params=["plain", "checked"])
def program(request):
    return request.getfixturevalue(request.param)


def test_two_tasks_run_at_once(plain):
    plain.meet(count := np.zeros((), np.int32))
    assert count == 2


def test_a_call_returns_only_once_its_tasks_have_ended(program):
    program.chain(5000, count := np.zeros((), np.int64))
    assert count == 5000


def test_recursion_does_not_run_out_of_threads(program):
    assert program.leaves(11) == 2**11


@pytest.mark.parametrize(("name", "arguments", "message"), FAILURES)
def test_a_fault_ends_only_that_call(program, name, arguments, message):
    for _ in range(20):
        with pytest.raises(lamina.Error, match=message):
            program[name](*arguments)
    assert program.leaves(2) == 4


@pytest.mark.parametrize(("name", "arguments", "message"), FAILURES)
def test_the_interpreter_reports_the_same_faults(name, arguments, message):
    with pytest.raises(lamina.Error, match=message):
        interpret(load(PROGRAM), name, arguments, write=print)


def test_a_result_that_a_task_shared_owns_its_memory(program):
    given = np.arange(3, dtype=np.float32)
    result = program.through(given)
    assert result.tolist() == [0, 1, 2] and not np.shares_memory(given, result)


def test_the_sanitizer_checks_inside_tasks(checked):
    assert checked.read(np.ones(3, np.float32), 2) == 1
    with pytest.raises(lamina.Error, match="out-of-bounds access at index 3"):
        checked.read(np.ones(3, np.float32), 3)


def test_a_handle_cannot_reach_python(plain):
    with pytest.raises(lamina.Error, match=r"cannot be called with a !async\.token"):
        plain.public()
