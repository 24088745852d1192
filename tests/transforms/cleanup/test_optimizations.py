"""Each pass does what it is named for. `test_on_random_programs.py` holds that it does no harm."""

import json
import re

import pytest
from schedule.harness import check, transformed
from schedule.programs import MATMUL, structured

from lamina.text import print_op


def after(passes, program):
    return print_op(transformed(program, passes=passes))


def test_constants_pass_around_loops_and_through_calls():
    program = """
    func.func private @same(%x: i32) -> i32 { return %x : i32 }
    func.func @f(%n: index) -> i32 {
      %c0 = arith.constant 0 : index
      %c1 = arith.constant 1 : index
      %one = arith.constant 1 : i32
      %r = scf.for %i = %c0 to %n step %c1 iter_args(%x = %one) -> i32 {
        %y = func.call @same(%x) : (i32) -> i32
        %z = arith.muli %y, %x : i32
        scf.yield %z : i32
      }
      return %r : i32
    }"""
    assert "arith.muli" not in check(program, None, [3], passes="sccp")


RANGES = """func.func @f(%x: i8) -> (i1, i32) {
  %y = arith.extui %x : i8 to i32
  %limit = arith.constant 256 : i32
  %three = arith.constant 3 : i32
  %less = arith.cmpi slt, %y, %limit : i32
  %q = arith.divsi %y, %three : i32
  return %less, %q : i1, i32
}"""


def test_ranges():
    assert "cmpi" not in check(RANGES, None, [-1], passes="int-range-optimizations")
    assert "divui" in check(RANGES, None, [-1], passes="arith-unsigned-when-equivalent")
    assert "divsi" in after("arith-unsigned-when-equivalent", RANGES.replace("extui", "extsi"))


def test_slots_become_values():
    program = """func.func @f(%c: i1, %x: i32) -> i32 {
      %c1 = arith.constant 1 : index
      %zero = arith.constant 0 : i32
      %slot = memref.alloca() : memref<2xi32>
      memref.store %zero, %slot[%c1] : memref<2xi32>
      cf.cond_br %c, ^set, ^end
    ^set:
      memref.store %x, %slot[%c1] : memref<2xi32>
      cf.br ^end
    ^end:
      %r = memref.load %slot[%c1] : memref<2xi32>
      return %r : i32
    }"""
    assert "memref" not in check(program, None, [0, 5], [1, 5], passes="sroa, mem2reg")


def test_an_op_sinks_into_the_arm_that_uses_it():
    program = """func.func @f(%c: i1, %x: i32) -> i32 {
      %y = arith.muli %x, %x : i32
      %r = scf.if %c -> i32 { scf.yield %y : i32 } else { scf.yield %x : i32 }
      return %r : i32
    }"""
    text = check(program, None, [1, 5], passes="control-flow-sink")
    assert text.index("scf.if") < text.index("muli") < text.index("else")


CALLS = """
func.func @g(%x: i32, %unused: i32) -> (i32, i32) { return %x, %x : i32, i32 }
func.func @h(%x: i32, %unused: i32) -> (i32, i32) { return %x, %x : i32, i32 }
func.func @f(%x: i32) -> i32 {
  %a:2 = call @g(%x, %x) : (i32, i32) -> (i32, i32)
  %b:2 = call @h(%a#0, %x) : (i32, i32) -> (i32, i32)
  return %b#0 : i32
}"""


def test_private_functions_merge_and_lose_dead_values():
    passes = "symbol-privatize{exclude=f}, duplicate-function-elimination, remove-dead-values"
    text = check(CALLS, None, [4], passes=passes)
    assert text.count("func.func") == 2 and re.search(r"private @\w\(%\w+: i32\) -> i32", text)


def test_public_functions_stay():
    assert (
        after("duplicate-function-elimination, remove-dead-values", CALLS).count("-> (i32, i32) {")
        == 2
    )


def test_an_irreducible_loop_is_lifted():
    program = """func.func @f(%c: i1, %x: i32) -> i32 {
      %limit = arith.constant 100 : i32
      cf.cond_br %c, ^a(%x : i32), ^b(%x : i32)
    ^a(%p: i32):
      %q = arith.addi %p, %x : i32
      cf.br ^b(%q : i32)
    ^b(%r: i32):
      %s = arith.addi %r, %r : i32
      %more = arith.cmpi slt, %s, %limit : i32
      cf.cond_br %more, ^a(%s : i32), ^end
    ^end:
      return %s : i32
    }"""
    text = check(program, None, [0, 3], [1, 3], passes="lift-cf-to-scf")
    assert "scf.while" in text and not re.search(r"\bcf\.|memref", text)


@pytest.mark.parametrize("flags", ["", "fastmath<contract>", "fastmath<fast>"])
def test_fma_needs_the_contract_flag(flags):
    program = f"""func.func @f(%x: f32) -> f32 {{
      %p = arith.mulf %x, %x {flags} : f32
      %s = arith.addf %x, %p {flags} : f32
      return %s : f32
    }}"""
    assert ("math.fma" in check(program, None, [3.0], passes="math-uplift-to-fma")) == bool(flags)


def test_reports(capfd):
    after("print-op-stats{json}", CALLS)
    assert json.loads(capfd.readouterr().err)["func.call"] == 2
    after("print-op-stats", CALLS)
    assert re.search(r"func\.return +, 3", capfd.readouterr().err)
    after("print-ir{label=now}", CALLS)
    assert re.search(r"(?s)IR Dump now.*call @h", capfd.readouterr().err)
    after("view-op-graph", CALLS)
    graph = capfd.readouterr().err
    assert graph.startswith("digraph") and graph.count(" -> v") == 9


def test_linalg_passes():
    text = check(MATMUL, passes="linalg-block-pack-matmul{block-factors=2,4,3}")
    assert text.count("linalg.pack") == 3 and "tensor<2x2x4x3xi32>" in text
    again = "linalg-generalize-named-ops, linalg-specialize-generic-ops"
    assert "linalg.matmul" in check(MATMUL, passes=again)
    thin = structured("matmul", ["1 1", "1 7", "1 7"])
    passes = (
        "linalg-generalize-named-ops, linalg-fold-unit-extent-dims, linalg-inline-scalar-operands"
    )
    text = check(thin, passes=passes)
    assert "tensor.extract " in text and 'iterator_types = ["parallel"]' in text


def test_buffer_passes():
    program = """
    func.func private @same(%m: memref<4xi32>) -> memref<4xi32> { return %m : memref<4xi32> }
    func.func @f(%m: memref<4xi32>) {
      %a = memref.alloc() : memref<4xi32>
      memref.copy %m, %a : memref<4xi32> to memref<4xi32>
      %b = call @same(%m) : (memref<4xi32>) -> memref<4xi32>
      memref.dealloc %a : memref<4xi32>
      return
    }"""
    text = check(program, passes="drop-equivalent-buffer-results, optimize-allocation-liveness")
    assert "-> memref" not in text and text.index("dealloc") < text.index("call @")


def test_preparing_for_export():
    program = """func.func @f(%c: i1, %x: i32, %y: i32) -> i32 {
      cf.cond_br %c, ^end(%x : i32), ^end(%y : i32)
    ^end(%r: i32):
      return %r : i32
    }"""
    text = after("llvm-request-c-wrappers, convert-to-llvm, llvm-legalize-for-export", program)
    assert "@_mlir_ciface_f" in text and re.search(r"cond_br .*\^bb1.*\^bb2", text)
