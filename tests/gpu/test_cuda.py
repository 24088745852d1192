"""PTX, and the driver's failures."""

import importlib.util
import shutil
import signal
import subprocess
from pathlib import Path

import numpy as np
import pytest
from gpu.mock_driver import CAPACITY
from gpu.test_faults import launching

import lamina
from lamina.cli import main, opt
from lamina.runtime.gpu import requests as runtime
from lamina.runtime.gpu.cuda.device import CudaDevice
from lamina.runtime.gpu.cuda.names import entry_name
from lamina.runtime.gpu.requests import device_of

HERE = Path(__file__).parent
MLP = HERE.parents[1] / "examples/models/mlp.mlir"
INCREMENT = """func.func @f(%m: memref<?xi32>) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %n = memref.dim %m, %c0 : memref<?xi32>
  gpu.launch blocks(%bx, %b, %bz) in (%gx = %c1, %g = %n, %gz = %c1)
             threads(%t, %y, %z) in (%s = %c1, %sy = %c1, %sz = %c1) {
    %one = arith.constant 1 : i32
    %old = memref.atomic_rmw addi %one, %m[%b] : (i32, memref<?xi32>) -> i32
    gpu.terminator
  }
  return
}"""


@pytest.fixture(scope="module")
def ptxas():
    wheel = importlib.util.find_spec("nvidia")
    folders = (
        [f"{place}/cuda_nvcc/bin" for place in wheel.submodule_search_locations] if wheel else []
    )
    found = shutil.which("ptxas", path=":".join(folders)) or shutil.which("ptxas")
    return found or pytest.skip("there is no ptxas")


def test_ptxas_accepts_each_kind_of_kernel(ptxas, tmp_path):
    out = tmp_path / "x.ptx"
    assert main.main(["build", str(HERE / "kernels.mlir"), "-o", str(out)]) == 0
    for wanted in ".entry scan_kernel(", "bar.sync", "shfl.sync", "ld.shared", "%cluster_ctaid.y":
        assert wanted in out.read_text()
    subprocess.run([ptxas, "-arch=sm_90", "-O0", out, "-o", tmp_path / "x.cubin"], check=True)


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("vector.print %t : index", "cannot use @print"),
        ("%x = arith.constant 1.0 : f128 %r = math.sqrt %x : f128", None),
        ("%m = memref.alloc() : memref<20000xf32, 3> %x = arith.constant 1.0 : f32"
         " memref.store %x, %m[%t] : memref<20000xf32, 3>", "bytes of workgroup buffers"),
    ],
)  # fmt: skip
def test_what_cuda_lacks(body, message, tmp_path, capsys):
    (source := tmp_path / "k.mlir").write_text(launching(body))
    assert opt.main([str(source), "-gpu-lower-to-nvvm-pipeline"]) == 1
    assert (message or "cannot compute with f128") in capsys.readouterr().err


def test_a_model_as_ptx(ptxas, tmp_path):
    assert main.main(["build", str(MLP), "-o", str(tmp_path / "x.ptx")]) == 0
    command = [ptxas, "-v", "-arch=sm_90", tmp_path / "x.ptx", "-o", tmp_path / "x.cubin"]
    report = subprocess.run(command, check=True, capture_output=True, text=True).stderr
    assert report.count(" 0 bytes spill stores") == report.count("Compiling entry") >= 3


def test_the_pipeline_shows_ptx_and_runs_ptxas(ptxas, tmp_path, monkeypatch, capsys):
    monkeypatch.setenv("PATH", str(Path(ptxas).parent))
    (source := tmp_path / "k.mlir").write_text(INCREMENT)
    flag = "-gpu-lower-to-nvvm-pipeline=cubin-chip=sm_80 ptxas-cmd-options='-v -O1'"
    assert opt.main([str(source), flag, "-debug-only=serialize-to-isa,serialize-to-binary"]) == 0
    shown = capsys.readouterr().err
    for wanted in ".target sm_80", "ptxas -arch sm_80", " -v -O1", " registers":
        assert wanted in shown


def test_entry_names():
    names = ["add", "a.b", "a$2eb", "malloc", "0", "é", "_", ""]
    assert entry_name("add") == "add"
    assert len({entry_name(name) for name in names}) == len(names)


def test_each_status_is_checked(mock, monkeypatch):
    monkeypatch.setattr(runtime, "_plans", {})
    program, data = lamina.compile(INCREMENT, gpu="cuda", cache=False), np.zeros(3, np.int32)
    for name in (
        *("cuModuleLoadDataEx", "cuMemAlloc", "cuMemcpyHtoD", "cuModuleGetFunction"),
        *("cuLaunchKernel", "cuMemcpyDtoH", "cuCtxPushCurrent", "cuCtxSynchronize"),
    ):
        mock.failures[name] = 999
        with pytest.raises(lamina.Error, match=rf":\d+:\d+: error: {name} failed .*: status 999"):
            program.f(np.zeros(1 + len(name), np.int32))
    program.f(data)
    assert data.tolist() == [1, 1, 1]
    with pytest.raises(lamina.Error, match="past CUDA's limit"):
        program.f(np.zeros(2**16, np.int32))


GATHER = """func.func @f(%t: tensor<4xf32>, %ids: tensor<3xi64>) -> tensor<3xf32> {
  %e = tensor.empty() : tensor<3xf32>
  %r = linalg.map ins(%ids : tensor<3xi64>) outs(%e : tensor<3xf32>) (%id: i64, %o: f32) {
    %i = arith.index_cast %id : i64 to index
    %x = tensor.extract %t[%i] : tensor<4xf32>
    linalg.yield %x : f32
  }
  return %r : tensor<3xf32>
}"""


def test_an_index_out_of_range_leaves_the_device_usable(compile):
    program, table = compile(GATHER), np.arange(4, dtype=np.float32)
    with pytest.raises(lamina.Error, match=r":5:\d+: error: out-of-bounds"):
        program.f(table, np.array([0, 2**40, 1]))
    assert program.f(table, np.array([3, 0, 1])).tolist() == [3, 0, 1]


def test_ptxas_accepts_a_kernel_that_notes_its_failure(mock, ptxas, tmp_path):
    lamina.compile(GATHER, gpu="cuda", cache=False)
    (source := tmp_path / "x.ptx").write_text(text := list(mock.sources)[-1])
    assert ".visible .global .align 4 .u32 lamina_failure" in text
    subprocess.run([ptxas, "-arch=sm_90", source, "-o", tmp_path / "x.cubin"], check=True)


def test_the_kernels_of_old_programs_are_unloaded(mock, monkeypatch):
    monkeypatch.setattr(runtime, "_MAX_PLANS", 1)
    monkeypatch.setattr(runtime, "_plans", {})
    texts = INCREMENT, INCREMENT.replace("1 : i32", "2 : i32")
    first, second = (lamina.compile(text, gpu="cuda", cache=False) for text in texts)
    for program in (first, second, first):
        program.f(data := np.zeros(1, np.int32))
    assert (mock.calls.count("cuModuleUnload"), data[0]) == (2, 1)


def test_ctrl_c_during_a_request(mock, monkeypatch):
    program, data = lamina.compile(INCREMENT, gpu="cuda", cache=False), np.zeros(3, np.int32)
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(CudaDevice, "launch", lambda *_: signal.default_int_handler(2, None))
        program.f(data)
    program.f(data)
    assert data.tolist() == [1, 1, 1]


def test_the_assemblers_log_is_shown(mock):
    with pytest.raises(lamina.Error, match=r"CUDA_ERROR_INVALID_PTX.*\nptxas: bad syntax"):
        device_of("cuda", 0).load(b"not PTX\0[]")


def test_spare_buffers_give_way(mock):
    device = device_of("cuda", 0)
    for size in CAPACITY // 2 + 1, CAPACITY // 2 + 2:
        device.free(device.allocate(size))
    with pytest.raises(lamina.Error, match="cannot allocate"):
        device.allocate(CAPACITY + 1)
    assert not device._spare


def test_the_host_may_not_touch_device_memory(mock):
    source = """func.func @f() -> f32 {
      %m = gpu.alloc () : memref<f32>
      %x = memref.load %m[] : memref<f32>
      return %x : f32
    }"""
    with pytest.raises(lamina.Error, match=r":3:\d+: error: .*device memory on the host"):
        lamina.compile(source, gpu="cuda")
    printing = """func.func private @printMemrefF32(memref<*xf32>)
    func.func @f() {
      %m = gpu.alloc () : memref<f32>
      %any = memref.cast %m : memref<f32> to memref<*xf32>
      call @printMemrefF32(%any) : (memref<*xf32>) -> ()
      return
    }"""
    with pytest.raises(lamina.Error, match=r":5:\d+: error: .*device memory on the host"):
        lamina.compile(printing, gpu="cuda")
    with pytest.raises(lamina.Error, match="use --gpu host"):
        lamina.compile(source, gpu="cuda", sanitize=True)


def test_picking_a_device(mock):
    program = lamina.compile(
        "func.func @f(%n: i32) { gpu.set_default_device %n return }", gpu="cuda"
    )
    program.f(1)
    with pytest.raises(lamina.Error, match="no CUDA device 2: the driver finds 2"):
        program.f(2)


@pytest.mark.parametrize("shape", [(256, 256, 256), (130, 67, 301)])
def test_matmul_on_a_device(hardware, shape):
    m, k, n = shape
    a, b, c = (f"tensor<{rows}x{columns}xf32>" for rows, columns in ((m, k), (k, n), (m, n)))
    source = f"""func.func @f(%a: {a}, %b: {b}, %c: {c}) -> {c} {{
      %d = linalg.matmul ins(%a, %b : {a}, {b}) outs(%c : {c}) -> {c}
      return %d : {c}
    }}"""
    rng = np.random.default_rng(0)
    x, y, z = (rng.standard_normal(size, np.float32) for size in ((m, k), (k, n), (m, n)))
    np.testing.assert_allclose(lamina.compile(source, gpu="cuda").f(x, y, z), x @ y + z, atol=1e-3)
