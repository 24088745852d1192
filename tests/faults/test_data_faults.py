"""What goes into a program and comes out of it arrives whole, on any host."""

import ctypes
import gzip
import signal
from pathlib import Path

import ml_dtypes
import numpy as np
import pytest

import lamina
from lamina.cli.main import main
from lamina.targets import host

FILL = """func.func @f(%m: memref<?xf32>) {
  %c = arith.constant 7.0 : f32
  linalg.fill ins(%c : f32) outs(%m : memref<?xf32>)
  return
}"""
CSR = "#sparse_tensor.encoding<{map = (i, j) -> (i : dense, j : compressed)}>"


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_a_write_arrives_through_an_unversioned_capsule():
    class Old:
        def __dlpack__(self, stream=None):
            return array.__dlpack__()

    array = np.zeros(3, np.float32)
    lamina.compile(FILL).f(Old())
    assert array.tolist() == [7, 7, 7]


def test_a_write_arrives_in_a_torch_tensor():
    torch = pytest.importorskip("torch")
    for tensor in torch.zeros(3), torch.zeros(3, dtype=torch.complex64).conj().imag:
        lamina.compile(FILL).f(tensor)
        assert tensor.tolist() == [7, 7, 7]


@pytest.mark.parametrize(
    ("kind", "value", "mirrored"),
    [
        ("real symmetric", "3", 3),
        ("real skew-symmetric", "3", -3),
        ("complex hermitian", "3 1", 3 - 1j),
    ],
)
def test_a_symmetric_file_gives_the_whole_matrix(kind, value, mirrored, monkeypatch):
    text = f"%%MatrixMarket matrix coordinate {kind}\n2 2 1\n2 1 {value}\n"
    Path("a.mtx").write_text(text)
    Path("a.mtx.gz").write_bytes(gzip.compress(text.encode()))
    monkeypatch.setenv("TENSOR0", "a.mtx")
    type = f"tensor<?x?x{'complex<f64>' if ' ' in value else 'f64'}"
    Path("f.mlir").write_text(f"""func.func private @getTensorFilename(index) -> !llvm.ptr
    func.func @f(%given: {type}, {CSR}>) -> ({type}>, {type}>) {{
      %c0 = arith.constant 0 : index
      %name = call @getTensorFilename(%c0) : (index) -> !llvm.ptr
      %read = sparse_tensor.new %name : !llvm.ptr to {type}, {CSR}>
      %a = sparse_tensor.convert %read : {type}, {CSR}> to {type}>
      %b = sparse_tensor.convert %given : {type}, {CSR}> to {type}>
      return %a, %b : {type}>, {type}>
    }}""")
    assert (
        main(["run", "f.mlir", "--input", "a.mtx.gz", "--output", "a.npy", "--output", "b.npy"])
        == 0
    )
    assert np.load("a.npy")[0, 1] == np.load("b.npy")[0, 1] == mirrored


@pytest.mark.parametrize("name", ["d.npy", "d.npz"])
def test_a_saved_bf16_result_can_be_read_again(name):
    Path("f.mlir").write_text("""func.func @f(%x: tensor<2xbf16>) -> tensor<2xbf16> {
      %y = arith.addf %x, %x : tensor<2xbf16>
      return %y : tensor<2xbf16>
    }""")
    np.save("x.npy", np.array([1.5, -2], ml_dtypes.bfloat16))
    assert main(["run", "f.mlir", "--input", "x.npy", "--output", name]) == 0
    assert Path(name).read_bytes().startswith(b"PK" if name == "d.npz" else b"\x93NUMPY")
    assert main(["run", "f.mlir", "--input", name, "--output", "y.npy"]) == 0
    assert np.load("y.npy").view(ml_dtypes.bfloat16).tolist() == [6, -8]


def test_a_header_from_elsewhere_is_kept(capsys):
    Path("model.mlir").write_text(FILL)
    Path("model.h").write_text("// Mine")
    assert main(["build", "model.mlir", "-o", "model.o"]) == 1
    assert "'model.h' would be overwritten" in capsys.readouterr().err
    assert Path("model.h").read_text() == "// Mine"


def test_a_built_function_clears_its_result_at_a_fault():
    Path("f.mlir").write_text("""func.func @f(%ok: i1) -> tensor<2xi64> {
      cf.assert %ok, "no"
      %e = tensor.empty() : tensor<2xi64>
      return %e : tensor<2xi64>
    }""")
    if main(["build", "f.mlir", "-o", "f.so"]):
        pytest.skip("there is no linker")
    library, result = ctypes.CDLL("./f.so"), (ctypes.c_int64 * 5)(*[1] * 5)
    handler = ctypes.CFUNCTYPE(None, ctypes.c_char_p)(lambda _: None)
    address = ctypes.cast(handler, ctypes.c_void_p).value
    ctypes.c_void_p.in_dll(library, "lamina_fault_handler").value = address
    library._mlir_ciface_f(result, False)
    assert not any(result)


def test_subnormal_constants_survive_a_flushing_mode():
    torch = pytest.importorskip("torch")
    torch.set_flush_denormal(True)
    try:
        program = lamina.compile(
            "func.func @f() -> f64 { %x = arith.constant 1.0e-310 : f64 return %x : f64 }"
        )
    finally:
        torch.set_flush_denormal(False)
    assert program.f() == 1e-310


def test_narrowing_to_f16_needs_no_recent_libgcc():
    Path("f.mlir").write_text(
        "func.func @f(%x: f64) -> f16 { %y = arith.truncf %x : f64 to f16 return %y : f16 }"
    )
    assert main(["build", "f.mlir", "--target", "x86-64", "-o", "f.s"]) == 0
    assert (
        "__truncdfhf2:" in Path("f.s").read_text() or "__truncdfhf2" not in Path("f.s").read_text()
    )
    near_a_tie = 1 + 2.0**-11 + 2.0**-40
    assert lamina.compile(Path("f.mlir")).f(near_a_tie) == np.float16(near_a_tie) > 1


def test_threads_follow_a_quota_of_processor_time(tmp_path, monkeypatch):
    (tmp_path / "job").mkdir()
    (tmp_path / "job/cpu.max").write_text("50000 100000\n")
    (tmp_path / "own").write_text("0::/job/step\n")
    monkeypatch.setattr(host, "_GROUPS", tmp_path)
    monkeypatch.setattr(host, "_OWN_GROUPS", tmp_path / "own")
    monkeypatch.setattr(host, "_quotas", host._quotas.__wrapped__)
    assert host.processor_count() == 1


def test_compiling_in_a_child_needs_no_exit_status():
    Path("f.mlir").write_text(FILL)
    previous = signal.signal(signal.SIGCHLD, signal.SIG_IGN)
    try:
        assert main(["build", "f.mlir", "--target", "aarch64", "-o", "f.s"]) == 0
    finally:
        signal.signal(signal.SIGCHLD, previous)
    assert "_mlir_ciface_f:" in Path("f.s").read_text()
