"""Calls of NVIDIA's driver, through cuda-bindings. Each status is checked."""

from functools import cache
from typing import Any

from lamina import ir
from lamina.runtime.gpu.interface import KernelAssertionError

_OTHERWISE = "--gpu host runs kernels without a device"
#: After these, the driver refuses all further work of the process.
_FATAL = ("ASSERT", "ILLEGAL", "LAUNCH_FAILED", "MISALIGNED", "HARDWARE_STACK", "INVALID_PC")


class DriverError(ir.Error):
    status = ""


@cache
def bindings() -> Any:
    """Import `cuda.bindings.driver`, initialize the driver, and return the module."""
    try:
        from cuda.bindings import driver
    except ImportError:
        message = "the cuda back end needs cuda-bindings: pip install 'lamina[cuda]'"
        raise ir.Error(f"{message} ({_OTHERWISE})") from None
    try:
        (status,) = driver.cuInit(0)
    except RuntimeError:  # How the bindings say that libcuda.so.1 is missing.
        message = "the cuda back end needs an NVIDIA device; install its driver, with libcuda.so.1"
        raise ir.Error(f"{message} ({_OTHERWISE})") from None
    if status != driver.CUresult.CUDA_SUCCESS:
        message = f"the cuda back end needs an NVIDIA device and driver; cuInit gives {status.name}"
        raise ir.Error(f"{message} ({_OTHERWISE})")
    return driver


def call(name: str, *arguments: object) -> Any:
    """Call a driver function, check its status, and return its first other result, if any."""
    driver = bindings()
    status, *results = getattr(driver, name)(*arguments)
    if status == driver.CUresult.CUDA_SUCCESS:
        return results[0] if results else None
    found, text = driver.cuGetErrorString(status)
    meaning = f": {text.decode()}" if found == driver.CUresult.CUDA_SUCCESS else ""
    message = f"{name} failed with {status.name}{meaning}"
    if any(word in status.name for word in _FATAL):
        message += "; a kernel launched up to here caused it, and this process can use CUDA no more"
    if status == driver.CUresult.CUDA_ERROR_ASSERT:
        raise KernelAssertionError(message)
    error = DriverError(message)
    error.status = status.name
    raise error


def device_handle(index: int) -> Any:
    if not 0 <= index < (count := call("cuDeviceGetCount")):
        raise ir.Error(f"there is no CUDA device {index}: the driver finds {count}")
    return call("cuDeviceGet", index)


def device_name(index: int) -> str:
    return str(call("cuDeviceGetName", 256, device_handle(index)).partition(b"\0")[0].decode())
