"""The automatic schedule for GPUs: right on each back end, and with no needless copies."""

from collections import Counter
from pathlib import Path

import numpy as np
import pytest
from schedule import harness, programs
from vulkan.devices import require_vulkan

import lamina
from lamina.cli.main import main
from lamina.interpreter import interpret
from lamina.runtime.gpu.requests import device_of
from lamina.runtime.gpu.vulkan.device import VulkanDevice
from lamina.text import print_op

MLP = Path(__file__).parents[2] / "examples" / "models" / "mlp.mlir"


@pytest.fixture
def requests(monkeypatch):
    """Counts what the device is asked to do."""
    require_vulkan()
    counts = Counter()

    def count(name, method):
        def counted(*arguments):
            counts[name] += 1
            return method(*arguments)

        monkeypatch.setattr(VulkanDevice, name, counted)

    device_of("vulkan", 0)
    for name in ("allocate", "free", "upload", "download", "launch"):
        count(name, getattr(VulkanDevice, name))
    return counts


def check(text, *cases, gpu="vulkan", **options):
    if gpu == "vulkan":
        require_vulkan()
    f, module = lamina.compile(text, gpu=gpu, cache=False, **options).f, harness.load(text)
    for given in cases or [None]:
        found, expected = (harness.arguments(module, given) for _ in range(2))
        results = f(*found)
        results = [] if results is None else results if isinstance(results, tuple) else [results]
        np.testing.assert_equal(
            [*results, *found], [*interpret(module, "f", expected, write=print), *expected]
        )


def mapped(text):
    passes = "auto-schedule-gpu, one-shot-bufferize{bufferize-function-boundaries function-boundary-type-conversion=identity-layout-map}, cse, canonicalize, auto-map-to-gpu"
    return print_op(harness.load(print_op(harness.transformed(text, passes=passes))))


def test_mlp_runs_on_the_device(requests):
    f, rng = lamina.compile(MLP, gpu="vulkan", cache=False).forward, np.random.default_rng(0)
    shapes = [(128, 784), (1024, 784), (1024,), (1024, 1024), (1024,), (10, 1024), (10,)]
    x, *weights = (rng.uniform(-0.1, 0.1, shape).astype(np.float32) for shape in shapes)
    found = f(x, *weights)
    for layer in range(3):
        x = (np.maximum(x, 0) if layer else x) @ weights[2 * layer].T + weights[2 * layer + 1]
    np.testing.assert_allclose(found, x, atol=1e-5)
    # A kernel for each layer, with its bias and activation. Only arguments and the result move.
    assert requests == {"launch": 3, "upload": 7, "download": 1, "allocate": 10, "free": 10}


@pytest.mark.parametrize("gpu", ["vulkan", "host"])
def test_a_dynamic_matmul_at_the_edges_of_its_tiles(gpu):
    text = programs.DYNAMIC_MATMUL
    sizes = [(5, 3, 130), (0, 4, 4), (3, 0, 2), (3, 19, 2)]
    check(text, *([(m, k), (k, n), (m, n)] for m, k, n in sizes), gpu=gpu)


def test_the_largest_tiles_with_wide_loads_and_an_epilogue():
    require_vulkan()
    a, b, c = "tensor<128x72x12xf32>", "tensor<128x12x68xf32>", "tensor<128x72x68xf32>"
    text = f"""func.func @f(%a: {a}, %b: {b}, %c: {c}) -> ({c}, {c}) {{
      %m = linalg.batch_matmul ins(%a, %b : {a}, {b}) outs(%c : {c}) -> {c}
      %e = tensor.empty() : {c}
      %r = linalg.mul ins(%m, %c : {c}, {c}) outs(%e : {c}) -> {c}
      return %m, %r : {c}, {c}
    }}"""
    assert "memref<2x8x132xf32, #gpu.address_space<workgroup>>" in mapped(text)
    x, y, z = harness.arguments(harness.load(text), None)
    found = lamina.compile(text, gpu="vulkan", cache=False).f(x, y, z)
    np.testing.assert_equal(found, (x @ y + z, (x @ y + z) * z))


@pytest.mark.parametrize("name", ["LAYER", "LOOKUP", "PACK"])
def test_small_programs(name):
    check(getattr(programs, name))


def test_a_convolution_is_tiled():
    strides = "{dilations = dense<1> : tensor<2xi64>, strides = dense<2> : tensor<2xi64>}"
    text = programs.structured("conv_2d_nchw_fchw", ["2 2 5 7", "5 2 3 3", "2 5 2 3"], strides)
    assert "gpu.barrier" in mapped(text)
    check(text)


@pytest.mark.parametrize("gpu", ["vulkan", "host"])
def test_reductions_are_shared_between_threads(gpu):
    assert "gpu.barrier" in mapped(programs.ROW_MINIMA)
    check(programs.ROW_MINIMA, [(11, 300), (11,)], [(2, 0), (2,)], gpu=gpu)


def test_a_long_reduction_takes_two_kernels(requests):
    text = """func.func @f(%a: tensor<?x3xi32>, %o: tensor<3xi32>) -> tensor<3xi32> {
      %r = linalg.reduce { arith.addi } ins(%a : tensor<?x3xi32>) outs(%o : tensor<3xi32>) dimensions = [0]
      return %r : tensor<3xi32>
    }"""
    x, start = harness.arguments(harness.load(text), [(100_000, 3), None])
    found = lamina.compile(text, gpu="vulkan", cache=False).f(x, start)
    np.testing.assert_array_equal(found, x.sum(0) + start)
    assert requests["allocate"] == requests["free"]
    assert requests["launch"] == 3  # The first copies %o, which is the caller's.


def test_a_search_in_order_takes_a_launch_for_each_stretch(requests):
    text = """func.func @f(%a: tensor<?xi32>) -> tensor<i32> {
      %none = arith.constant -1 : i32
      %e = tensor.empty() : tensor<i32>
      %start = linalg.fill ins(%none : i32) outs(%e : tensor<i32>) -> tensor<i32>
      %r = linalg.reduce ins(%a : tensor<?xi32>) outs(%start : tensor<i32>) dimensions = [0] (%x: i32, %total: i32) {
        %next = arith.subi %x, %total : i32
        linalg.yield %next : i32
      }
      return %r : tensor<i32>
    }"""
    (x,) = harness.arguments(harness.load(text), [(70_000,)])
    assert lamina.compile(text, gpu="vulkan", cache=False).f(x) == x[1::2].sum() - x[::2].sum() - 1
    assert requests["launch"] == 6


def test_explain_names_the_kernels_and_copies(capsys):
    assert main(["explain", str(MLP), "--gpu", "vulkan"]) == 0
    report = capsys.readouterr().out
    assert report.count("kernel: on the GPU, in ") == 3
    assert report.count("because a kernel needs what the host holds") == 7


_V, _M = "tensor<4xi32>", "memref<4xi32>"
_COUNTS = "%i0 = arith.constant 0 : index %i1 = arith.constant 1 : index"


def test_values_that_a_loop_carries_stay_on_the_device(requests):
    text = f"""func.func @f(%a: {_V}, %b: {_V}, %n: index) -> ({_V}, i32) {{
      {_COUNTS}
      %k = arith.constant dense<[1, 2, 3, 4]> : {_V}
      %r:2 = scf.for %i = %i0 to %n step %i1 iter_args(%x = %a, %y = %b) -> ({_V}, {_V}) {{
        %s = arith.addi %x, %y : {_V}
        %t = arith.xori %s, %k : {_V}
        scf.yield %y, %t : {_V}, {_V}
      }}
      %e = tensor.extract %r#0[%i1] : {_V}
      return %r#1, %e : {_V}, i32
    }}"""
    check(text, [None, None, 0], [None, None, 9])
    assert (requests["upload"], requests["download"], requests["launch"]) == (6, 4, 9)
    assert requests["allocate"] == requests["free"]


def test_the_host_and_the_device_see_each_others_writes(requests):
    text = f"""func.func private @bump(%m: {_M}, %n: index) {{
      {_COUNTS}
      %v = memref.load %m[%i0] : {_M}
      memref.store %v, %m[%n] : {_M}
      %more = arith.cmpi sgt, %n, %i1 : index
      scf.if %more {{ func.call @bump(%m, %i1) : ({_M}, index) -> () }}
      return
    }}
    func.func @f(%a: {_M}, %b: {_M}, %n: index) -> i32 {{
      {_COUNTS}
      %t = memref.alloc() : {_M}
      memref.copy %a, %t : {_M} to {_M}
      scf.for %i = %i0 to %n step %i1 {{
        linalg.add ins(%t, %b : {_M}, {_M}) outs(%t : {_M})
        %v = memref.load %t[%i] : {_M}
        memref.store %v, %b[%i0] : {_M}
        %odd = arith.trunci %v : i32 to i1
        %either = arith.select %odd, %a, %t : {_M}
        linalg.mul ins(%either, %b : {_M}, {_M}) outs(%either : {_M})
      }}
      call @bump(%t, %n) : ({_M}, index) -> ()
      linalg.sub ins(%a, %t : {_M}, {_M}) outs(%a : {_M})
      %r = memref.load %t[%i1] : {_M}
      memref.dealloc %t : {_M}
      return %r : i32
    }}"""
    check(text, [None, None, 0], [None, None, 3])
    assert requests["allocate"] == requests["free"]


def test_an_op_whose_buffers_overlap_keeps_its_order():
    low, high = "memref<3xi32, strided<[1]>>", "memref<3xi32, strided<[1], offset: 1>>"
    check(f"""func.func @f(%a: {_M}) {{
      %low = memref.subview %a[0] [3] [1] : {_M} to {low}
      %high = memref.subview %a[1] [3] [1] : {_M} to {high}
      linalg.add ins(%low, %high : {low}, {high}) outs(%high : {high})
      return
    }}""")


def test_the_host_may_copy_buffers_of_buffers():
    table = f"memref<1x{_M}>"
    check(f"""func.func @f(%a: {_M}, %b: {_M}) {{
      {_COUNTS}
      %first = memref.alloca() : {table}
      %second = memref.alloca() : {table}
      memref.store %a, %first[%i0] : {table}
      %from = func.call @same(%first) : ({table}) -> {table}
      memref.copy %from, %second : {table} to {table}
      %again = memref.load %second[%i0] : {table}
      linalg.add ins(%b, %b : {_M}, {_M}) outs(%again : {_M})
      linalg.add ins(%a, %b : {_M}, {_M}) outs(%b : {_M})
      return
    }}
    func.func private @same(%t: {table}) -> {table} attributes {{no_inline}} {{ return %t : {table} }}""")


def test_the_sanitizer_finds_no_fault_in_the_kernels():
    check(programs.LAYER, gpu="host", sanitize=True)


def script(steps):
    return f"""module attributes {{transform.with_named_sequence}} {{
      transform.named_sequence @__transform_main(%root: !transform.any_op) {{
        %op = transform.structured.match ops{{["linalg.matmul"]}} in %root : (!transform.any_op) -> !transform.any_op
        {steps}
        transform.yield
      }}
    }}"""


TILED = "%t, %l = transform.structured.{} %op tile_sizes [8] : (!transform.any_op) -> (!transform.any_op, !transform.any_op)"


@pytest.mark.parametrize(
    ("steps", "launches"),
    [("", 1), (TILED.format("tile_using_for"), 3), (TILED.format("tile_using_forall"), 3)],
)
def test_the_ops_that_a_script_leaves_run_on_the_device(requests, steps, launches):
    check(programs.DYNAMIC_MATMUL, [(20, 9), (9, 7), (20, 7)], schedule=script(steps))
    assert requests["launch"] >= launches


def test_a_register_tile_is_refused_on_a_gpu():
    steps = "transform.lamina.register_tile %op rows 4 vectors 2 : !transform.any_op"
    with pytest.raises(lamina.Error, match="only a CPU kernel"):
        lamina.compile(programs.DYNAMIC_MATMUL, gpu="host", schedule=script(steps), cache=False)
