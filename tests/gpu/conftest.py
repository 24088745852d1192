import ctypes.util
import shutil

import pytest
from gpu.mock_driver import Driver

import lamina
from lamina.codegen.cuda import ptx
from lamina.runtime.gpu import requests as runtime
from lamina.runtime.gpu.choice import describe
from lamina.runtime.gpu.cuda import driver

HAS_DRIVER = bool(ctypes.util.find_library("cuda"))
_mock = []


@pytest.fixture(autouse=True)
def no_default_backend(monkeypatch):
    monkeypatch.delenv("LAMINA_GPU", raising=False)


@pytest.fixture
def mock(tmp_path, monkeypatch):
    """A library stays loaded, so between tests the mock only says that there is no device."""
    pytest.importorskip("cuda.bindings")
    if HAS_DRIVER or not shutil.which("cc"):
        pytest.skip("the mock needs a C compiler, and no real driver")
    _mock.append(mock := _mock.pop() if _mock else Driver(tmp_path))

    def compile_modules(modules):
        module, machine = ptx.optimize_modules(modules)
        source, text = str(module), machine.emit_assembly(module)
        mock.sources[text] = source
        return text

    monkeypatch.setattr(ptx, "compile_modules", compile_modules)
    mock.is_on, mock.sticky, mock.calls, mock.printed = True, 0, [], []
    yield mock
    assert mock.depth == 0
    mock.is_on = False
    driver.bindings.cache_clear()


@pytest.fixture
def hardware():
    try:
        describe("cuda")
    except lamina.Error:
        pytest.skip("there is no NVIDIA device")


@pytest.fixture(params=["host", "sanitized", "mock", "hardware"])
def compile(request):
    """Compiles for each way that kernels can run. Afterwards no buffer may be left on a device."""
    if is_cuda := request.param in ("mock", "hardware"):
        request.getfixturevalue(request.param)

    def compile(source):
        if (key := (request.param, source)) not in _programs:
            options = {
                "gpu": "cuda" if is_cuda else "host",
                "sanitize": request.param == "sanitized",
            }
            _programs[key] = lamina.compile(source, threads=2, cache=False, **options)
        return _programs[key]

    yield compile
    assert not runtime._memory._allocations


_programs = {}
