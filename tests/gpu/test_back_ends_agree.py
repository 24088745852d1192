"""Choosing a back end does not change a result."""

import shutil
import subprocess
import sys

import numpy as np
import pytest
from gpu.test_faults import launching
from vulkan.devices import require_vulkan

import lamina
from lamina.codegen.cuda.assembler import run_ptxas
from lamina.runtime.gpu import requests as runtime


@pytest.fixture(params=["host", "mock", "hardware", "vulkan"])
def gpu(request):
    if request.param in ("mock", "hardware"):
        request.getfixturevalue(request.param)
        return "cuda"
    if request.param == "vulkan":
        require_vulkan()
    return request.param


def test_index_arithmetic_has_64_bits(gpu):
    text = """func.func @f(%e: tensor<3xi32>) -> tensor<3xi32> {
      %r = linalg.map outs(%e : tensor<3xi32>) (%o: i32) {
        %i = linalg.index 0 : index
        %p = arith.constant 1000003 : index
        %s = arith.muli %i, %p : index
        %t = arith.muli %s, %s : index
        %q = arith.constant 1009 : index
        %m = arith.remui %t, %q : index
        %c = arith.index_cast %m : index to i32
        linalg.yield %c : i32
      }
      return %r : tensor<3xi32>
    }"""
    found = lamina.compile(text, gpu=gpu, cache=False).f(np.zeros(3, np.int32))
    assert found.tolist() == [(i * 1000003) ** 2 % 1009 for i in range(3)]


def test_a_division_by_zero_is_an_error(gpu):
    text = """func.func @f(%a: tensor<?xi32>, %b: tensor<?xi32>) -> tensor<?xi32> {
      %r = arith.divsi %a, %b : tensor<?xi32>
      return %r : tensor<?xi32>
    }"""
    f = lamina.compile(text, gpu=gpu, cache=False).f
    with pytest.raises(lamina.Error, match=r":2:.*division by zero"):
        f(np.int32([8, 8]), np.int32([2, 0]))
    assert f(np.int32([8, 8]), np.int32([2, -4])).tolist() == [4, -2]


def test_the_host_reads_only_its_own_memory(gpu):
    text = """func.func @read(%m: memref<i32>) -> i32 {
      %x = memref.load %m[] : memref<i32>
      return %x : i32
    }
    func.func @f(%c: i1, %own: memref<i32>) -> i32 {
      %v = arith.constant 7 : i32
      %a = gpu.alloc() : memref<i32>
      gpu.memset %a, %v : memref<i32>, i32
      %m = arith.select %c, %a, %own : memref<i32>
      %x = call @read(%m) : (memref<i32>) -> i32
      return %x : i32
    }"""
    f, own = lamina.compile(text, gpu=gpu, cache=False).f, np.array(5, np.int32)
    assert f(False, own) == 5
    if gpu == "host":
        assert f(True, own) == 7
    else:
        with pytest.raises(lamina.Error, match=r":2:.*device memory on the host"):
            f(True, own)


def on_lanes(body, gpu):
    """The body gives `%r` from `%v`, the lane's number."""
    text = (
        launching(
            f"%v = arith.index_cast %t : index to i32 %c0 = arith.constant 0 : index {body} gpu.barrier",
            32,
        )
        .replace("@main()", "@main(%m: memref<32xi32>)")
        .replace("%g = %c4", "%g = %c1")
    )
    lamina.compile(text, gpu=gpu, cache=False).main(found := np.full(32, -1, np.int32))
    return found.tolist()


def test_half_a_subgroup_rotates(gpu):
    body = """%c16 = arith.constant 16 : index
      %low = arith.cmpi ult, %t, %c16 : index
      scf.if %low {
        %r, %ok = gpu.rotate %v, 1, 16 : i32
        memref.store %r, %m[%t] : memref<32xi32>
      }"""
    assert on_lanes(body, gpu) == [*range(1, 16), 0, *[-1] * 16]


def test_a_reduction_takes_the_lanes_that_are_still_in_a_loop(gpu):
    body = """scf.for %i = %c0 to %t step %c4 {
        %r = gpu.subgroup_reduce minui %v : (i32) -> i32
        memref.store %r, %m[%t] : memref<32xi32>
      }"""
    assert on_lanes(body, gpu) == [-1, *((t - 1) // 4 * 4 + 1 for t in range(1, 32))]


COUNTER = """module attributes {gpu.container_module} {
  gpu.module @k {
    memref.global "private" @count : memref<i32> = dense<10>
    gpu.func @next(%o: memref<i32>, %by: i24) kernel {
      %g = memref.get_global @count : memref<i32>
      %x = memref.load %g[] : memref<i32>
      %wide = arith.extsi %by : i24 to i32
      %y = arith.addi %x, %wide : i32
      memref.store %y, %g[] : memref<i32>
      memref.store %y, %o[] : memref<i32>
      gpu.return
    }
  }
  func.func @f(%o: memref<i32>) -> i32 {
    %c = arith.constant 1 : index
    %by = arith.constant -1 : i24
    gpu.launch_func @k::@next blocks in (%c, %c, %c) threads in (%c, %c, %c) args(%o : memref<i32>, %by : i24)
    %y = memref.load %o[] : memref<i32>
    return %y : i32
  }
}"""


def test_each_program_keeps_its_own_module_globals(gpu):
    first, second = (lamina.compile(COUNTER, gpu=gpu, cache=False).f for _ in range(2))
    out = np.array(0, np.int32)
    assert [first(out), first(out), second(out)] == [9, 8, 9]
    runtime._plans.clear()
    assert first(out) == 7


def test_views_that_overlap_share_one_binding(gpu):
    view = "memref<4xi8, strided<[1], offset: 2>>"
    before = f"%a = memref.subview %m[2] [4] [1] : memref<8xi8> to {view}"
    body = f"%x = memref.load %m[%c1] : memref<8xi8> memref.store %x, %a[%t] : {view}"
    text = launching(body, 4, before).replace("@main()", "@main(%m: memref<8xi8>)")
    lamina.compile(text, gpu=gpu, cache=False).main(found := np.arange(8, dtype=np.int8))
    assert found.tolist() == [0, 1, 1, 1, 1, 1, 6, 7]


def many_inputs():
    type, names = "tensor<?x?x?x?xf32>", [f"%a{n}" for n in range(60)]
    sums = "".join(f"%s{n + 1} = arith.addf %s{n}, %x{n + 1} : f32\n" for n in range(59))
    return f"""func.func @f({", ".join(f"{name}: {type}" for name in names)}) -> {type} {{
      %r = linalg.map ins({", ".join(names)} : {", ".join([type] * 60)}) outs(%a0 : {type})
          (%s0: f32, {", ".join(f"%x{n}: f32" for n in range(1, 61))}) {{
        {sums} linalg.yield %s59 : f32
      }}
      return %r : {type}
    }}"""


@pytest.mark.parametrize("text", [COUNTER, many_inputs()], ids=["i24", "60 inputs"])
def test_ptxas_accepts_unusual_parameters(text, tmp_path):
    pytest.importorskip("nvidia") if not shutil.which("ptxas") else None
    (source := tmp_path / "k.mlir").write_text(text)
    subprocess.run(
        [sys.executable, "-m", "lamina", "build", source, "-o", tmp_path / "k.ptx"], check=True
    )
    ptx = (tmp_path / "k.ptx").read_text()
    assert ".entry" in ptx
    run_ptxas(ptx, "sm_90", "", lamina.ir.UNKNOWN)
