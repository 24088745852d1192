"""Kernels that are written by hand: control flow, memory, collectives, and the device's limits."""

import os
import signal

import numpy as np
import pytest
from vulkan.devices import require_vulkan

import lamina
from lamina.cli import runner


@pytest.fixture(autouse=True)
def device():
    return require_vulkan()


def program(body, threads=1, blocks=1, type="i32", buffers="", gpu="vulkan"):
    """The body has the buffer %x, and its number in the block as %t and %n (an i32)."""
    text = f"""func.func @f(%x: memref<?x{type}>) {{
      %one = arith.constant 1 : index
      %threads = arith.constant {threads} : index
      %blocks = arith.constant {blocks} : index
      gpu.launch blocks(%b, %by, %bz) in (%gx = %blocks, %gy = %one, %gz = %one)
                 threads(%t, %ty, %tz) in (%sx = %threads, %sy = %one, %sz = %one) {buffers} {{
        %n = arith.index_cast %t : index to i32
        {" ".join(f"%c{n} = arith.constant {n} : i32" for n in (0, 1, 2, 3, 32))}
        %i0 = arith.constant 0 : index
        {body}
        gpu.terminator
      }}
      return
    }}"""
    return lamina.compile(text, gpu=gpu, cache=False).f


def run(body, threads, **options):
    program(body, threads, **options)(x := np.zeros(threads, np.int32))
    return x.tolist()


def test_a_forked_child_is_refused_and_does_not_hang():
    (function := program("memref.store %n, %x[%t] : memref<?xi32>"))(x := np.zeros(1, np.int32))
    if not (child := os.fork()):
        signal.signal(signal.SIGALRM, signal.SIG_DFL)
        signal.alarm(20)
        try:
            function(x)
        except lamina.Error as error:
            os._exit("'spawn'" not in str(error))
        finally:
            os._exit(2)
    assert os.waitpid(child, 0)[1] == 0


def test_threads_meet_at_a_barrier_after_a_loop_of_blocks():
    body = """
      cf.br ^head(%n, %c0 : i32, i32)
    ^done(%sum: i32):
      memref.store %sum, %w[%t] : memref<20xi32, 3>
      gpu.barrier
      %last = arith.subi %threads, %one : index
      %other = arith.subi %last, %t : index
      %seen = memref.load %w[%other] : memref<20xi32, 3>
      memref.store %seen, %x[%t] : memref<?xi32>
      cf.br ^end
    ^head(%left: i32, %total: i32):
      %over = arith.cmpi eq, %left, %c0 : i32
      cf.cond_br %over, ^done(%total : i32), ^trip
    ^trip:
      %less = arith.subi %left, %c1 : i32
      %more = arith.addi %total, %left : i32
      cf.switch %left : i32, [default: ^head(%less, %more : i32, i32), 2: ^head(%less, %total : i32, i32)]
    ^end:"""
    expected = [sum(k for k in range(n + 1) if k != 2) for n in range(20)]
    assert run(body, 20, buffers="workgroup(%w: memref<20xi32, 3>)") == expected[::-1]


def test_a_loop_may_swap_buffers():
    body = """
      %p = memref.alloca() : memref<1xi32>
      %own = memref.cast %p : memref<1xi32> to memref<?xi32>
      memref.store %c3, %own[%i0] : memref<?xi32>
      %r:3 = scf.while (%i = %c0, %from = %own, %to = %x) : (i32, memref<?xi32>, memref<?xi32>) -> (i32, memref<?xi32>, memref<?xi32>) {
        %goes_on = arith.cmpi slt, %i, %c3 : i32
        scf.condition(%goes_on) %i, %from, %to : i32, memref<?xi32>, memref<?xi32>
      } do {
      ^bb0(%i: i32, %from: memref<?xi32>, %to: memref<?xi32>):
        %v = memref.load %from[%i0] : memref<?xi32>
        %twice = arith.muli %v, %c2 : i32
        memref.store %twice, %to[%i0] : memref<?xi32>
        %next = arith.addi %i, %c1 : i32
        scf.yield %next, %to, %from : i32, memref<?xi32>, memref<?xi32>
      }"""
    assert run(body, 1) == [24]


def test_threads_write_bytes_of_one_word_and_add_atomically():
    body = """
      %byte = arith.trunci %n : i32 to i8
      %at = arith.addi %t, %one : index
      memref.store %byte, %x[%at] : memref<?xi8>
      %old = memref.atomic_rmw addi %byte, %x[%i0] : (i8, memref<?xi8>) -> i8"""
    program(body, 13, type="i8")(x := np.full(15, 7, np.int8))
    assert x.tolist() == [7 + sum(range(13)), *range(13), 7]


def test_subgroup_ops_where_threads_differ():
    """Subgroup s makes s + 1 trips, in each of which its lanes with an odd number add up."""
    body = """
      %s = gpu.subgroup_id : index
      %trips = arith.addi %s, %one : index
      %odd = arith.trunci %n : i32 to i1
      %r = scf.for %i = %i0 to %trips step %one iter_args(%total = %c0) -> i32 {
        %v = scf.if %odd -> i32 {
          %sum = gpu.subgroup_reduce add %n : (i32) -> i32
          %first = gpu.subgroup_broadcast %n, first_active_lane : i32
          %both = arith.addi %sum, %first : i32
          scf.yield %both : i32
        } else {
          scf.yield %c1 : i32
        }
        %next = arith.addi %total, %v : i32
        scf.yield %next : i32
      }
      %below, %valid = gpu.shuffle up %r, %c1, %c32 : i32
      %most = gpu.all_reduce maxsi %n {} : (i32) -> i32
      %y = arith.addi %below, %most : i32
      memref.store %y, %x[%t] : memref<?xi32>"""
    sums = [sum(range(1, 32, 2)) + 1, sum(range(33, 45, 2)) + 33]
    totals = [(n // 32 + 1) * (sums[n // 32] if n % 2 else 1) for n in range(45)]
    assert run(body, 45) == [totals[n - bool(n % 32)] + 44 for n in range(45)]


@pytest.mark.parametrize("gpu", ["vulkan", "host"])
def test_subgroup_ops_in_a_while_loop(gpu):
    """Thread n makes n trips, and in each counts the lanes that are still there."""
    body = """
      %r:2 = scf.while (%i = %c0, %total = %c0) : (i32, i32) -> (i32, i32) {
        %more = arith.cmpi ult, %i, %n : i32
        scf.condition(%more) %i, %total : i32, i32
      } do {
      ^bb0(%i: i32, %total: i32):
        %count = gpu.subgroup_reduce add %c1 : (i32) -> i32
        %next = arith.addi %i, %c1 : i32
        %sum = arith.addi %total, %count : i32
        scf.yield %next, %sum : i32, i32
      }
      memref.store %r#1, %x[%t] : memref<?xi32>"""
    assert run(body, 6, gpu=gpu) == [0, 5, 9, 12, 14, 15]


@pytest.mark.parametrize(("type", "dtype"), [("f32", np.float32), ("f64", np.float64)])
def test_the_driver_cannot_simplify_floats(type, dtype):
    """(x + c) - c rounds, x * 0 is not always 0, and a fused product is not rounded."""
    steps = {
        "c": f"arith.constant {2.0 ** np.finfo(dtype).nmant} : T",
        "zero": "arith.constant 0.0 : T",
        "v": "memref.load %x[%t] : memref<?xT>",
        "shifted": "arith.addf %v, %c : T",
        "whole": "arith.subf %shifted, %c : T",
        "nothing": "arith.mulf %v, %zero : T",
        "square": "arith.mulf %v, %v : T",
        "minus": "arith.negf %square : T",
        "lost": "math.fma %v, %v, %minus : T",
        "all": "vector.from_elements %whole, %nothing, %lost : vector<3xT>",
        "at": "affine.apply affine_map<(t) -> (2 + 3 * t)>(%t)",
    }
    body = "".join(f"%{name} = {step}\n" for name, step in steps.items())
    body += "vector.store %all, %x[%at] : memref<?xT>, vector<3xT>"
    ulp = np.finfo(dtype).eps
    program(body.replace("T", type), 2, type=type)(
        x := np.array([1 + ulp, np.inf, *[0] * 6], dtype)
    )
    np.testing.assert_equal(x[2:], [1, 0, ulp * ulp, np.inf, np.nan, np.nan])


def test_a_grid_past_the_limit_of_one_dispatch():
    body = "%v = arith.index_cast %b : index to i32 memref.store %v, %x[%b] : memref<?xi32>"
    program(body, blocks=70_000)(x := np.zeros(70_000, np.int32))
    np.testing.assert_array_equal(x, np.arange(70_000))


def test_a_failed_assertion_is_an_error_at_its_line():
    f = program(
        """%v = memref.load %x[%t] : memref<?xi32>
        %ok = arith.cmpi sge, %v, %c0 : i32
        cf.assert %ok, "100% */ negative" """,
        threads=2,
    )
    with pytest.raises(lamina.Error, match=r":12:9: error: 100% \*/ negative"):
        f(np.array([1, -1], np.int32))
    f(np.array([1, 1], np.int32))


def test_a_loop_that_the_device_cuts_short_is_an_error(device):
    f = program("""%end = memref.load %x[%i0] : memref<?xi32>
      %r = scf.for %i = %c0 to %end step %c1 iter_args(%s = %c0) -> i32 : i32 {
        %next = arith.xori %s, %i : i32
        scf.yield %next : i32
      }
      memref.store %r, %x[%i0] : memref<?xi32>""")
    f(x := np.array([60_001], np.int32))
    assert x[0] == 60_000
    try:
        f(x := np.array([100_001], np.int32))
        assert x[0] == 100_000
    except lamina.Error as error:
        assert "llvmpipe" in device
        assert "65,535 trips" in error.message


@pytest.mark.parametrize(
    ("body", "buffers", "message"),
    [
        (
            "memref.store %n, %w[%t] : memref<999999xi32, 3>",
            "workgroup(%w: memref<999999xi32, 3>)",
            "3,999,996 bytes of workgroup memory",
        ),
        (
            '%v = arith.extsi %n : i32 to i128 %u = arith.muli %v, %v : i128 gpu.printf "%d", %u : i128',
            "",
            ":10:.*no values of type i128",
        ),
        ('gpu.printf "%s", %n : i32', "", "only numbers"),
        (
            """cf.br ^again(%n : i32)
            ^again(%v: i32): %s = gpu.subgroup_reduce add %v : (i32) -> i32
              %c = arith.cmpi slt, %s, %n : i32
              cf.cond_br %c, ^again(%s : i32), ^end
            ^end: memref.store %s, %x[%t] : memref<?xi32>""",
            "",
            ":11:.*where threads may differ",
        ),
    ],
)
def test_what_cannot_run_is_named(body, buffers, message):
    with pytest.raises(lamina.Error, match=message):
        run(body, 2, buffers=buffers)


def test_fill_resource_follows_strides(tmp_path, capfd):
    part = "memref<?x?xi8, strided<[?, ?], offset: ?>>"
    (path := tmp_path / "fill.mlir").write_text(f"""
      func.func private @fillResource2DInt8({part}, i8)
      func.func private @fillResource1DFloat(memref<?xf32>, f32) attributes {{llvm.emit_c_interface}}
      func.func @main() {{
        %i0 = arith.constant 0 : index
        %i2 = arith.constant 2 : index
        %zeros = arith.constant dense<0> : vector<2x4xi8>
        %seven = arith.constant 7 : i8
        %half = arith.constant 0.5 : f32
        %m = memref.alloc() : memref<2x4xi8>
        vector.store %zeros, %m[%i0, %i0] : memref<2x4xi8>, vector<2x4xi8>
        %s = memref.subview %m[0, 1] [2, 2] [1, 2] : memref<2x4xi8> to memref<2x2xi8, strided<[4, 2], offset: 1>>
        %p = memref.cast %s : memref<2x2xi8, strided<[4, 2], offset: 1>> to {part}
        call @fillResource2DInt8(%p, %seven) : ({part}, i8) -> ()
        %v = vector.load %m[%i0, %i0] : memref<2x4xi8>, vector<2x4xi8>
        vector.print %v : vector<2x4xi8>
        %f = memref.alloc(%i2) : memref<?xf32>
        call @fillResource1DFloat(%f, %half) : (memref<?xf32>, f32) -> ()
        %w = vector.load %f[%i0] : memref<?xf32>, vector<2xf32>
        vector.print %w : vector<2xf32>
        return
      }}""")
    assert runner.main([str(path), "-entry-point-result=void", "-O0"]) == 0
    assert capfd.readouterr().out == "( ( 0, 7, 0, 7 ), ( 0, 7, 0, 7 ) )\n( 0.5, 0.5 )\n"
