"""One CUDA device. All work goes to the default stream of its primary context."""

import ctypes
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

from lamina import ir
from lamina.runtime.gpu.cuda.driver import DriverError, bindings, call, device_handle
from lamina.runtime.gpu.cuda.failures import Failure, failures_in
from lamina.runtime.gpu.cuda.names import entry_name
from lamina.runtime.gpu.interface import Device, Launch, View
from lamina.targets.abi import FAILURE_WORD

#: Freeing synchronizes the device, so up to this many buffers are cached for reuse at the same
#: size.
_MAX_SPARE_BUFFERS = 64
_MAX_BLOCKS = 2**31 - 1, 65535, 65535
_MAX_THREADS = 1024, 1024, 64
_LOG_BYTES = 8192
_DEFAULT_STREAM = 0


class _Buffer(NamedTuple):
    address: int
    size: int


class _Module:
    def __init__(self, handle: Any, failures: list[Failure]) -> None:
        self.handle, self.failures = handle, failures
        #: Maps a name to its kernel, and to the limit of dynamic shared memory that is set for it.
        self.kernels: dict[str, tuple[Any, int]] = {}


def _parameters(argument: View | bytes) -> list[bytes]:
    """Return the kernel parameters for an argument. As in MLIR, a descriptor is flattened."""
    if not isinstance(argument, View):
        return [argument]
    aligned = argument.buffer.address + argument.start - argument.offset * argument.element_size
    words = aligned, aligned, argument.offset, *argument.sizes, *argument.strides
    return [(word % 2**64).to_bytes(8, "little") for word in words]


class CudaDevice(Device):
    def __init__(self, index: int) -> None:
        self._context = call("cuDevicePrimaryCtxRetain", device_handle(index))
        self._spare: list[_Buffer] = []
        #: The modules with assertions whose kernels have been launched since the last wait.
        self._watched: set[_Module] = set()

    @contextmanager
    def _current(self) -> Iterator[None]:
        """Make this device's context current, since another library may have set its own."""
        call("cuCtxPushCurrent", self._context)
        try:
            yield
        finally:
            call("cuCtxPopCurrent")

    def _call(self, name: str, *arguments: object) -> Any:
        with self._current():
            return call(name, *arguments)

    def load(self, code: bytes) -> _Module:
        names, log = bindings().CUjit_option, bytearray(_LOG_BYTES)
        options = [names.CU_JIT_ERROR_LOG_BUFFER, names.CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES]
        try:
            handle = self._call("cuModuleLoadDataEx", code, 2, options, [log, len(log)])
        except DriverError as error:
            details = log.partition(b"\0")[0].decode(errors="replace")
            raise ir.Error(f"{error.message}\n{details}".strip()) from None
        return _Module(handle, failures_in(code))

    def unload(self, module: _Module) -> None:
        self._call("cuModuleUnload", module.handle)

    def allocate(self, size: int) -> _Buffer:
        if found := next((buffer for buffer in self._spare if buffer.size == size), None):
            self._spare.remove(found)
            return found
        try:
            return _Buffer(int(self._call("cuMemAlloc", size)), size)
        except DriverError as error:
            if error.status != "CUDA_ERROR_OUT_OF_MEMORY":
                raise
            if not self._spare:
                raise ir.Error(f"cannot allocate {size} bytes on the device") from None
        self._trim(0)
        return self.allocate(size)

    def free(self, buffer: _Buffer) -> None:
        self._spare.append(buffer)
        self._trim(_MAX_SPARE_BUFFERS)

    def _trim(self, count: int) -> None:
        if len(self._spare) > count:
            self.synchronize()
        while len(self._spare) > count:
            self._call("cuMemFree", self._spare.pop(0).address)

    def upload(self, buffer: _Buffer, start: int, address: int, size: int) -> None:
        self._call("cuMemcpyHtoD", buffer.address + start, address, size)

    def download(self, buffer: _Buffer, start: int, address: int, size: int) -> None:
        self._call("cuMemcpyDtoH", address, buffer.address + start, size)

    def copy(
        self, target: _Buffer, target_start: int, source: _Buffer, start: int, size: int
    ) -> None:
        self._call("cuMemcpyDtoD", target.address + target_start, source.address + start, size)

    def fill(self, buffer: _Buffer, start: int, element: bytes, count: int) -> None:
        first, size = buffer.address + start, len(element)
        if size in (1, 2, 4) and first % size == 0:
            self._call(f"cuMemsetD{8 * size}", first, int.from_bytes(element, "little"), count)
            return
        self._call("cuMemcpyHtoD", first, element, size)
        while size < (total := len(element) * count):  # Each copy doubles what is filled.
            self._call("cuMemcpyDtoD", first + size, first, min(size, total - size))
            size *= 2

    def _kernel(self, module: _Module, name: str, shared_bytes: int) -> Any:
        if name not in module.kernels:
            module.kernels[name] = (
                call("cuModuleGetFunction", module.handle, entry_name(name).encode()),
                0,
            )
        kernel, allowed = module.kernels[name]
        if shared_bytes > allowed:  # By default, a block's shared memory is limited to 48 KiB.
            limit = bindings().CUfunction_attribute.CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES
            call("cuFuncSetAttribute", kernel, limit, shared_bytes)
            module.kernels[name] = kernel, shared_bytes
        return kernel

    def launch(self, module: _Module, launch: Launch) -> None:
        for what, sizes, most in (
            ("grid", launch.grid, _MAX_BLOCKS),
            ("block", launch.block, _MAX_THREADS),
        ):
            if any(size > limit for size, limit in zip(sizes, most, strict=True)):
                raise ir.Error(f"a {what} of {sizes} is past CUDA's limit of {most}")
        values = [ctypes.create_string_buffer(p) for a in launch.arguments for p in _parameters(a)]
        pointers = (ctypes.c_void_p * len(values))(*map(ctypes.addressof, values))
        parameters = ctypes.addressof(pointers) if values else 0
        if module.failures:
            self._watched.add(module)
        with self._current():
            kernel = self._kernel(module, launch.kernel, launch.shared_bytes)
            if launch.cluster:
                call(
                    "cuLaunchKernelEx",
                    _with_clusters(launch, launch.cluster),
                    kernel,
                    parameters,
                    0,
                )
            else:
                sizes_ = *launch.grid, *launch.block, launch.shared_bytes
                call("cuLaunchKernel", kernel, *sizes_, _DEFAULT_STREAM, parameters, 0)

    def synchronize(self) -> None:
        self._call("cuCtxSynchronize")
        while self._watched:
            module, number = self._watched.pop(), ctypes.c_uint32()
            word = self._call("cuModuleGetGlobal", module.handle, FAILURE_WORD.encode())
            self._call("cuMemcpyDtoH", ctypes.addressof(number), word, 4)
            if number.value:
                self._call("cuMemsetD32", word, 0, 1)
                raise module.failures[number.value - 1].error()


def _with_clusters(launch: Launch, cluster: tuple[int, int, int]) -> Any:
    driver = bindings()
    attribute, settings = driver.CUlaunchAttribute(), driver.CUlaunchConfig()
    attribute.id = driver.CUlaunchAttributeID.CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION
    sizes = attribute.value.clusterDim
    sizes.x, sizes.y, sizes.z = cluster
    settings.gridDimX, settings.gridDimY, settings.gridDimZ = launch.grid
    settings.blockDimX, settings.blockDimY, settings.blockDimZ = launch.block
    settings.sharedMemBytes, settings.hStream = launch.shared_bytes, _DEFAULT_STREAM
    settings.attrs, settings.numAttrs = [attribute], 1
    return settings
