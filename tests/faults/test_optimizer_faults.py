"""Programs on which an optimization once changed the result, or refused valid input."""

import resource
import subprocess
import sys

import ml_dtypes
import numpy as np
import pytest
from fuzz.schedule_campaign import LEVELS, before_unreadable_page

import lamina


@pytest.mark.parametrize(("type", "dtype"), [("bf16", ml_dtypes.bfloat16), ("f16", np.float16)])
@pytest.mark.parametrize("options", [{}, {"sanitize": True}, {"gpu": "host"}], ids=str)
def test_narrow_sums_round_once(type, dtype, options):
    text = f"""!v = tensor<4096x{type}>  !s = tensor<{type}>
    func.func @f(%x: !v, %z: !s) -> (!s, !s) {{
      %dot = linalg.dot ins(%x, %x : !v, !v) outs(%z : !s) -> !s
      %sum = linalg.reduce {{arith.addf}} ins(%x : !v) outs(%z : !s) dimensions = [0]
      return %dot, %sum : !s, !s
    }}"""
    found = lamina.compile(text, **options).f(np.ones(4096, dtype), np.zeros((), dtype))
    assert list(map(float, found)) == [4096, 4096]
    literal = lamina.compile(text, strict_order=True).f(np.ones(4096, dtype), np.zeros((), dtype))
    assert float(literal[1]) == (256 if type == "bf16" else 2048)


@pytest.mark.parametrize("target", [level.name for level in LEVELS])
@pytest.mark.parametrize(("type", "lanes"), [("i32", 16), ("i32", 19), ("f64", 16)])
def test_a_masked_transposing_read_stays_in_its_buffer(target, type, lanes):
    block, out = f"vector<{lanes}x16x{type}>", f"memref<{lanes}x16x{type}>"
    text = f"""func.func @f(%a: memref<17x2x{type}>, %o: {out}, %i: index, %z: {type}) {{
      %c0 = arith.constant 0 : index
      %v = vector.transfer_read %a[%i, %c0], %z {{permutation_map = affine_map<(i, j) -> (j, i)>}}
          : memref<17x2x{type}>, {block}
      vector.transfer_write %v, %o[%c0, %c0] : {block}, {out}
      return
    }}"""
    dtype = np.int32 if type == "i32" else np.float64
    a, o = (
        before_unreadable_page(np.arange(34, dtype=dtype).reshape(17, 2)),
        np.ones((lanes, 16), dtype),
    )
    lamina.compile(text, target=target).f(a, o, 16, 0)
    assert o[:2, 0].tolist() == [32, 33] and o.sum() == 65


@pytest.mark.parametrize(("lower", "upper", "step"), [(100, 127, 20), (-128, 127, 100), (5, 5, 9)])
def test_a_loop_ends_where_its_counter_would_wrap(lower, upper, step):
    text = """func.func @f(%l: i8, %u: i8, %s: i8) -> i32 {
      %zero = arith.constant 0 : i32
      %one = arith.constant 1 : i32
      %n = scf.for %i = %l to %u step %s iter_args(%k = %zero) -> i32 : i8 {
        %next = arith.addi %k, %one : i32
        scf.yield %next : i32
      }
      return %n : i32
    }"""
    assert lamina.compile(text).f(lower, upper, step) == len(range(lower, upper, step))


def test_a_branch_that_is_not_taken_allocates_nothing():
    text = """func.func @f(%c: i1, %i: index, %a: tensor<400000xf32>) -> f32 {
      %z = arith.constant 2.0 : f32
      %r = scf.if %c -> f32 {
        %e = tensor.empty() : tensor<400000x400000xf32>
        %b = linalg.broadcast ins(%a : tensor<400000xf32>) outs(%e : tensor<400000x400000xf32>) dimensions = [0]
        %x = tensor.extract %b[%i, %i] : tensor<400000x400000xf32>
        scf.yield %x : f32
      } else {
        scf.yield %z : f32
      }
      return %r : f32
    }"""
    script = f"import lamina, numpy; print(lamina.compile({text!r}).f(False, 0, numpy.ones(400000, 'f')))"

    def limit():
        resource.setrlimit(resource.RLIMIT_AS, (2**34, 2**34))

    found = subprocess.run(
        [sys.executable, "-c", script], preexec_fn=limit, capture_output=True, check=True
    )
    assert found.stdout == b"2.0\n"


def test_a_nest_of_short_loops_is_not_unrolled_whole(tmp_path):
    a, b = "tensor<16x3x14x30xf32>", "tensor<16x14x30x3xf32>"
    (source := tmp_path / "t.mlir").write_text(f"""func.func @f(%a: {a}, %o: {b}) -> {b} {{
      %r = linalg.transpose ins(%a : {a}) outs(%o : {b}) permutation = [0, 2, 3, 1]
      return %r : {b}
    }}""")
    output = tmp_path / "t.ll"
    subprocess.run([sys.executable, "-m", "lamina", "build", source, "-o", output], check=True)
    assert output.read_text().count("load float") < 300
