"""A Vulkan device, through the wgpu package."""

import ctypes
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache
from itertools import product
from typing import Any

from lamina import ir
from lamina.ir.errors import diagnostic
from lamina.runtime.gpu.interface import Device, KernelAssertionError, Launch, location_of
from lamina.runtime.gpu.vulkan import log
from lamina.runtime.gpu.vulkan.pipelines import FEATURES, Pipelines, dispatch
from lamina.runtime.gpu.vulkan.shaders import LOG_HEADER, Shader, decode

_LOG_BYTES = 8 << 20
#: The host synchronizes once this much work is queued, or the buffers that it has freed would pile
#: up.
_MAX_QUEUED_LAUNCHES, _MAX_QUEUED_BYTES = 256, 256 << 20
_RANKS = {"DiscreteGPU": -2, "IntegratedGPU": -1, "CPU": 1}
_NO_LAYER = "NODEVICE_SELECT"


@contextmanager
def _without_display() -> Iterator[None]:
    """Disable Mesa's device selection layer if there is no desktop, where it prints errors."""
    is_noisy = not os.environ.keys() & {"XDG_RUNTIME_DIR", "MESA_VK_DEVICE_SELECT", _NO_LAYER}
    if is_noisy:
        os.environ[_NO_LAYER] = "1"
    try:
        yield
    finally:
        if is_noisy:
            del os.environ[_NO_LAYER]


@cache
def adapters() -> list[Any]:
    """Return the Vulkan adapters, with the fastest kinds of device first."""
    try:
        import wgpu
        from wgpu.backends.wgpu_native.extras import set_instance_extras
    except ImportError:
        raise ir.Error("the vulkan back end needs wgpu: pip install 'lamina[vulkan]'") from None
    with _without_display():
        with suppress(RuntimeError):  # The program may have started wgpu itself.
            set_instance_extras(backends=["Vulkan"])
        listed = wgpu.gpu.enumerate_adapters_sync()
    found = [adapter for adapter in listed if adapter.info["backend_type"] == "Vulkan"]
    if not found:
        raise ir.Error(
            "no Vulkan device was found: install your GPU's Vulkan driver, or for a device on the"
            " CPU, Mesa's (apt-get install mesa-vulkan-drivers)"
        )
    return sorted(found, key=lambda adapter: _RANKS.get(adapter.info["adapter_type"], 0))


@contextmanager
def _checked() -> Iterator[None]:
    import wgpu

    try:
        yield
    except wgpu.GPUError as error:
        raise ir.Error(f"Vulkan failed: {error}") from None


def _host_memory(address: int, size: int) -> memoryview:
    return memoryview((ctypes.c_ubyte * size).from_address(address)).cast("B")


class VulkanDevice(Device):
    """A Vulkan device. Buffers are padded to 32-bit words, since wgpu copies only whole words."""

    @_checked()
    def __init__(self, adapter: Any) -> None:
        features = [name for name in FEATURES if name in adapter.features]
        self._device = adapter.request_device_sync(required_features=features)
        self._queue, self._pipelines = self._device.queue, Pipelines(self._device)
        self._log = self.allocate(_LOG_BYTES)
        self._arguments = self._device.create_buffer(
            size=min(1 << 16, self._device.limits["max-uniform-buffer-binding-size"]),
            usage="UNIFORM|COPY_DST",
        )
        self._queued_launches = self._queued_bytes = 0

    def load(self, code: bytes) -> dict[str, Shader]:
        return decode(code)

    def unload(self, module: dict[str, Shader]) -> None:
        self._pipelines.forget(module.values())

    @_checked()
    def allocate(self, size: int) -> Any:
        size += -size % 4
        self._pipelines.require(size, "max-buffer-size", "bytes in one buffer")
        return self._device.create_buffer(size=size, usage="STORAGE|COPY_SRC|COPY_DST")

    @_checked()
    def free(self, buffer: Any) -> None:
        self._queued_bytes += buffer.size
        buffer.destroy()

    @contextmanager
    def _commands(self) -> Iterator[Any]:
        encoder = self._device.create_command_encoder()
        yield encoder
        self._queue.submit([encoder.finish()])

    def _read(self, buffer: Any, start: int, size: int) -> memoryview:
        skipped = start % 4
        words = self._queue.read_buffer(buffer, start - skipped, -(-(skipped + size) // 4) * 4)
        return memoryview(words)[skipped : skipped + size]

    def _write(self, buffer: Any, start: int, data: memoryview | bytes) -> None:
        end = start + len(data)
        if before := start % 4:
            data = bytes(self._read(buffer, start - before, before)) + data
        if after := -end % 4:
            data = bytes(data) + self._read(buffer, end, after)
        self._queue.write_buffer(buffer, start - before, data)
        self._queued_bytes += len(data)
        self._queue.submit([])

    @_checked()
    def upload(self, buffer: Any, start: int, address: int, size: int) -> None:
        self._write(buffer, start, _host_memory(address, size))

    @_checked()
    def download(self, buffer: Any, start: int, address: int, size: int) -> None:
        _host_memory(address, size)[:] = self._read(buffer, start, size)

    @_checked()
    def copy(self, target: Any, target_start: int, source: Any, start: int, size: int) -> None:
        if (target_start | start | size) % 4:
            self._write(target, target_start, self._read(source, start, size))
        elif target is source:  # wgpu cannot copy within one buffer.
            self.copy(between := self.allocate(size), 0, source, start, size)
            self.copy(target, target_start, between, 0, size)
            self.free(between)
        else:
            with self._commands() as encoder:
                encoder.copy_buffer_to_buffer(source, start, target, target_start, size)

    @_checked()
    def fill(self, buffer: Any, start: int, element: bytes, count: int) -> None:
        if any(element) or (start | len(element) * count) % 4:
            self._write(buffer, start, element * count)
        else:
            with self._commands() as encoder:
                encoder.clear_buffer(buffer, start, len(element) * count)

    @_checked()
    def launch(self, module: dict[str, Shader], launch: Launch) -> None:
        """Queue a kernel, as several dispatches if its grid is too large for one."""
        if launch.cluster not in (None, (1, 1, 1)):
            raise ir.Error("Vulkan has no clusters of blocks")
        if max(launch.grid) >= 2**31:
            raise ir.Error(f"a grid may have {2**31 - 1:,} blocks along an axis, at most")
        shader = module[launch.kernel]
        windows = list(self._pipelines.windows(shader, launch).values())
        bound = list(dict.fromkeys(windows))
        slots = tuple(map(bound.index, windows))
        pipeline = self._pipelines.get(shader, launch.block, launch.shared_bytes, slots)
        resources = [
            {"buffer": self._arguments},
            {"buffer": self._log},
            *(w._asdict() for w in bound),
        ]
        entries = [{"binding": n, "resource": resource} for n, resource in enumerate(resources)]
        group = self._device.create_bind_group(layout=pipeline.layout, entries=entries)
        most = self._device.limits["max-compute-workgroups-per-dimension"]
        for x, y, z in product(*(range(0, size, most) for size in launch.grid)):
            words = self._pipelines.words(shader, launch, (x, y, z))
            self._queue.write_buffer(self._arguments, 0, words)
            counts = (min(most, size - at) for size, at in zip(launch.grid, (x, y, z), strict=True))
            dispatch(self._device, pipeline.handle, group, counts)
            self._queued_launches += 1
        if self._queued_launches > _MAX_QUEUED_LAUNCHES or self._queued_bytes > _MAX_QUEUED_BYTES:
            self.synchronize()

    @_checked()
    def synchronize(self) -> None:
        self._queued_launches = self._queued_bytes = 0
        header = self._read(self._log, 0, 4 * LOG_HEADER).cast("I")
        if not any(header):
            return
        count, has_lost, failed, cut_short = header
        size = min(4 * (LOG_HEADER + count), _LOG_BYTES)
        records = bytes(self._read(self._log, 0, size)[4 * LOG_HEADER :])
        self.fill(self._log, 0, bytes(1), size)
        log.write_out(records, self._pipelines.messages)
        if failed:
            message = self._pipelines.messages[failed - 1]
            raise KernelAssertionError(str(message.failure), location_of(message.position))
        if cut_short:
            raise ir.Error(
                f"{self._pipelines.name} has cut this kernel's loops short:"
                " it allows a thread 65,535 trips in all",
                location_of(self._pipelines.kernels[cut_short - 1]),
            )
        if has_lost:
            lost = f"kernels printed more than {_LOG_BYTES >> 20} MiB at once, and the rest is lost"
            print(diagnostic("warning", lost, ir.UNKNOWN), file=sys.stderr)
