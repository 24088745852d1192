"""Builds compute pipelines: shaders specialized for a workgroup size and checked against limits."""

import math
import re
import struct
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

from lamina import ir
from lamina.runtime.gpu.interface import Dims, Launch, Position, View
from lamina.runtime.gpu.vulkan.shaders import FIRST_BUFFER, LOG_HEADER, Message, Shader, linked
from lamina.runtime.gpu.vulkan.storage import bindings
from lamina.targets.abi import MAX_THREADS_PER_BLOCK

#: The device features that a shader needs if its source matches the pattern, with a description.
FEATURES = {"shader-int64": (r"\b[ui]64\b", "64-bit integers"), "shader-f64": (r"\bf64\b", "f64")}
_BINDING_LIMIT = "max-storage-buffer-binding-size"
#: With x just over 1, this computes the rounding error of x * x. An unfused fma gives zero.
_FMA_PROBE = """
@group(0) @binding(0) var<storage, read_write> x: array<fN, 3>;
@compute @workgroup_size(1) fn main() { x[2] = fma(x[0], x[0], x[1]); }
"""


class Window(NamedTuple):
    """The byte range of a buffer that is bound to a shader."""

    buffer: Any
    offset: int
    size: int


def _fused_widths(device: Any) -> set[str]:
    """Return the float widths whose fma rounds once. Vulkan lets a driver round the product too."""
    found = set()
    for bits, letter, small in (("32", "f", 2.0**-20), ("64", "d", 2.0**-40)):
        if bits == "64" and "shader-f64" not in device.features:
            continue
        numbers = struct.pack(f"3{letter}", 1 + small, -1 - 2 * small, 0)
        buffer = device.create_buffer_with_data(data=numbers, usage="STORAGE|COPY_SRC")
        module = device.create_shader_module(code=_FMA_PROBE.replace("fN", f"f{bits}"))
        pipeline = device.create_compute_pipeline(layout="auto", compute={"module": module})
        entries = [{"binding": 0, "resource": {"buffer": buffer}}]
        group = device.create_bind_group(layout=pipeline.get_bind_group_layout(0), entries=entries)
        dispatch(device, pipeline, group, (1, 1, 1))
        if device.queue.read_buffer(buffer).cast(letter)[2] == small * small:
            found.add(bits)
    return found


def dispatch(device: Any, pipeline: Any, group: Any, counts: Iterable[int]) -> None:
    encoder = device.create_command_encoder()
    commands = encoder.begin_compute_pass()
    commands.set_pipeline(pipeline)
    commands.set_bind_group(0, group)
    commands.dispatch_workgroups(*counts)
    commands.end()
    device.queue.submit([encoder.finish()])


class Pipeline(NamedTuple):
    handle: Any
    layout: Any


def _packed(numbers: Iterable[int]) -> bytes:
    return b"".join(struct.pack("<I", number % 2**32) for number in numbers)


class Pipelines:
    """The cache of one device's compute pipelines."""

    def __init__(self, device: Any) -> None:
        self._device, self._limits = device, device.limits
        self.name = device.adapter.info["device"]
        self._is_lavapipe = "llvmpipe" in self.name
        self._fused_widths = _fused_widths(device)
        self._known: dict[tuple[object, ...], Pipeline] = {}
        #: The messages and kernel positions of all shaders so far. The log refers to them by
        #: 1-based index.
        self.messages: list[Message] = []
        self.kernels: list[Position] = []

    def require(self, amount: int, limit: str, what: str, at_most: float = math.inf) -> None:
        if amount > (most := min(self._limits[limit], at_most)):
            raise ir.Error(f"this needs {amount:,} {what}, but {self.name} allows {most:,}")

    def get(
        self, shader: Shader, block: Dims, dynamic_bytes: int, slots: tuple[int, ...]
    ) -> Pipeline:
        dynamic_bytes *= shader.has_dynamic_memory
        key = shader.source, repr(shader.messages), block, dynamic_bytes, slots
        if key not in self._known:
            self._check(shader, block, dynamic_bytes)
            source = self._source(shader, block, dynamic_bytes, slots)
            self._known[key] = self._create(source, len(set(slots)))
            self.messages += shader.messages
            self.kernels.append(shader.position)
        return self._known[key]

    def forget(self, shaders: Iterable[Shader]) -> None:
        sources = {shader.source for shader in shaders}
        self._known = {key: each for key, each in self._known.items() if key[0] not in sources}

    def _check(self, shader: Shader, block: Dims, dynamic_bytes: int) -> None:
        threads = math.prod(block)
        limit = "max-compute-invocations-per-workgroup"
        self.require(threads, limit, "threads in a block", MAX_THREADS_PER_BLOCK)
        for axis, size in zip("xyz", block, strict=True):
            self.require(size, f"max-compute-workgroup-size-{axis}", f"threads along {axis}")
        shared = shader.shared_bytes + threads * shader.bytes_per_thread + dynamic_bytes
        self.require(shared, "max-compute-workgroup-storage-size", "bytes of workgroup memory")
        limit = "max-storage-buffers-per-shader-stage"
        self.require(len(shader.buffers) + 1, limit, "buffers in a kernel, with its log")
        limit = "max-uniform-buffer-binding-size"
        self.require(4 * shader.argument_words, limit, "bytes of arguments")

    def _source(self, shader: Shader, block: Dims, dynamic_bytes: int, slots: Sequence[int]) -> str:
        constants = {
            "THREADS": math.prod(block),
            "SCRATCH_WORDS": math.prod(block) * shader.bytes_per_thread // 4,
            "DYNAMIC_BYTES": dynamic_bytes,
            "DYNAMIC_WORDS": max(1, -(-dynamic_bytes // 4)),
            "LOG_HEADER": LOG_HEADER,
            "MESSAGES": len(self.messages),
            "KERNEL": len(self.kernels),
        }
        lines = [
            *(f"const {name} = {number}u;" for name, number in constants.items()),
            f"const BLOCK = vec3<u32>{block};",
            f"const LIMITS_TRIPS = {str(self._is_lavapipe).lower()};",
            *bindings(shader.arrays, slots),
            linked(shader.source, fused_widths=self._fused_widths),
        ]
        source = "\n".join(lines)
        for feature, (pattern, what) in FEATURES.items():
            if feature not in self._device.features and re.search(pattern, source):
                raise ir.Error(f"this kernel needs {what}, which {self.name} lacks")
        return source

    def _create(self, source: str, buffers: int) -> Pipeline:
        device, kinds = self._device, ["storage"] * (FIRST_BUFFER - 1 + buffers)
        layout = device.create_bind_group_layout(
            entries=[
                {"binding": number, "visibility": "COMPUTE", "buffer": {"type": kind}}
                for number, kind in enumerate(["uniform", *kinds])
            ]
        )
        handle = device.create_compute_pipeline(
            layout=device.create_pipeline_layout(bind_group_layouts=[layout]),
            compute={"module": device.create_shader_module(code=source), "entry_point": "main"},
        )
        return Pipeline(handle, layout)

    def windows(self, shader: Shader, launch: Launch) -> dict[int, Window]:
        """Return the range to bind for each buffer argument. Overlapping ranges are merged."""
        views = {n: view for n, view in enumerate(launch.arguments) if isinstance(view, View)}
        found = {n: Window(views[n].buffer, *self._window(views[n])) for n in shader.buffers}
        groups: list[tuple[Window, list[int]]] = []
        for n in sorted(found, key=lambda n: (id(found[n].buffer), found[n].offset)):
            own, last = found[n], groups[-1][0] if groups else None
            if last and last.buffer is own.buffer and own.offset < last.offset + last.size:
                size = max(last.size, own.offset + own.size - last.offset)
                self.require(size, _BINDING_LIMIT, "bytes in one buffer of a kernel", 2**32 - 4)
                groups[-1] = last._replace(size=size), [*groups[-1][1], n]
            else:
                groups.append((own, [n]))
        return found | {n: window for window, members in groups for n in members}

    def _window(self, view: View) -> tuple[int, int]:
        """Return the start and size to bind: the whole buffer if it fits, or the view's span."""
        limit = _BINDING_LIMIT
        if view.buffer.size <= min(self._limits[limit], 2**32 - 4):
            return 0, view.buffer.size
        pairs = zip(view.sizes, view.strides, strict=True)
        reaches = [max(0, size - 1) * stride * view.element_size for size, stride in pairs]
        low = view.start + sum(reach for reach in reaches if reach < 0)
        high = view.start + sum(reach for reach in reaches if reach > 0) + view.element_size
        low -= low % self._limits["min-storage-buffer-offset-alignment"]
        size = min(high + -high % 4, view.buffer.size) - low
        self.require(size, limit, "bytes in one buffer of a kernel", 2**32 - 4)
        return low, size

    def words(self, shader: Shader, launch: Launch, first_block: Dims) -> bytes:
        """Pack a launch's arguments into the words of the shader's uniform buffer."""
        windows = self.windows(shader, launch)
        parts = [_packed([0, 0, *first_block, *launch.grid])]
        for position, argument in enumerate(launch.arguments):
            if isinstance(argument, View):
                base = argument.start - argument.offset * argument.element_size
                base -= windows[position].offset if position in windows else 0
                parts.append(_packed([base, argument.offset, *argument.sizes, *argument.strides]))
                continue
            number = int.from_bytes(argument, "little", signed=True)
            if position in shader.short_indices and not -(2**31) <= number < 2**31:
                raise ir.Error(
                    f"on Vulkan, this kernel's indices have 32 bits: {number:,} needs more"
                )
            parts.append(argument + bytes(-len(argument) % 4))
        return b"".join(parts)
