"""Choosing a back end, in Python and in the commands."""

import sys

import pytest
from gpu.conftest import HAS_DRIVER
from gpu.test_faults import launching

import lamina
from lamina.cli import main, runner
from lamina.runtime.gpu.choice import choose_backend
from lamina.runtime.gpu.cuda import driver

SPEAKER = launching('gpu.printf "%d", %b : index', threads=1)
CUDA_RUNTIME = "lib/libmlir_cuda_runtime.so.22.1"


@pytest.fixture
def file(tmp_path):
    (path := tmp_path / "kernel.mlir").write_text(SPEAKER)
    return str(path)


def test_the_flag_goes_before_the_environment_and_that_before_a_library(mock, monkeypatch):
    assert choose_backend(None, "host", ["libmlir_runner_utils.so"]) is None
    assert choose_backend(None, "host", [CUDA_RUNTIME]) == "cuda"
    with pytest.raises(lamina.Error, match="cuda and vulkan; choose"):
        choose_backend(None, "host", [CUDA_RUNTIME, "libmlir_vulkan_runtime.so"])
    monkeypatch.setenv("LAMINA_GPU", "host")
    assert choose_backend(None, "host", [CUDA_RUNTIME]) == "host"
    assert choose_backend("cuda", "host") == "cuda"


def test_the_back_end_is_part_of_the_cache_key(mock, capfd):
    for name in "host", "cuda", "host":
        lamina.compile(SPEAKER, gpu=name).main()
    assert (capfd.readouterr().out, "".join(mock.printed)) == ("01230123", "0123")
    with pytest.raises(lamina.Error, match=r":6:\d+: error: .*needs a GPU back end"):
        lamina.compile(SPEAKER)


def test_a_misspelt_back_end():
    with pytest.raises(lamina.Error, match="did you mean 'vulkan'"):
        lamina.compile(SPEAKER, gpu="vulcan")


def test_missing_bindings(file, monkeypatch, capsys):
    driver.bindings.cache_clear()
    monkeypatch.setitem(sys.modules, "cuda.bindings", None)
    assert runner.main([file, "-entry-point-result=void", f"-shared-libs={CUDA_RUNTIME}"]) == 1
    assert "pip install 'lamina[cuda]'" in capsys.readouterr().err


@pytest.mark.skipif(HAS_DRIVER, reason="there is a driver")
def test_a_missing_driver(file, capsys):
    pytest.importorskip("cuda.bindings")
    assert main.main(["run", file, "--gpu", "cuda"]) == 1
    assert "needs an NVIDIA device" in capsys.readouterr().err


def test_a_failed_assertion_only_prints_under_the_cuda_runtime(tmp_path, capfd):
    body = """%first = arith.cmpi ult, %b, %c1 : index %ok = arith.cmpi ne, %t, %b : index
      %either = arith.ori %ok, %first : i1
      cf.assert %either, "100%s" loc(callsite("inner"("a.cc":7:9) at "b.cc":1:1))
      gpu.barrier
      gpu.printf "%d", %b : index"""
    (path := tmp_path / "k.mlir").write_text(launching(body, threads=3))
    arguments = [str(path), "-entry-point-result=void", "--gpu", "host"]
    assert runner.main(arguments) == 1
    assert "error: assertion failed: 100%s" in capfd.readouterr().err
    assert runner.main([*arguments, f"-shared-libs={CUDA_RUNTIME}"]) == 0
    out, err = capfd.readouterr()
    assert out == "000333"
    assert sorted(err.splitlines()) == [
        f"a.cc:7: inner: block: [{n},0,0], thread: [{n},0,0] Assertion `100%s` failed."
        for n in (1, 2)
    ]


def test_a_library_cannot_drive_a_device(file, tmp_path, capsys):
    assert main.main(["build", file, "-o", str(tmp_path / "x.o"), "--gpu", "cuda"]) == 1
    assert "build a .ptx file" in capsys.readouterr().err
    assert main.main(["build", file, "-o", str(tmp_path / "x.o"), "--gpu", "host"]) == 0
