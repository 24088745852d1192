"""From a `gpu.func` to a compute shader in WGSL."""

import importlib

from lamina import ir
from lamina.analysis.aliasing import buffers
from lamina.codegen.vulkan import control, memory
from lamina.codegen.vulkan.index_width import index_bits
from lamina.codegen.vulkan.preparation import prepare
from lamina.codegen.vulkan.threads import REPORTED
from lamina.codegen.vulkan.writer import Writer, literal
from lamina.dialects import cf, gpu, memref
from lamina.lowering.llvm.types import lowered_size
from lamina.runtime.gpu.interface import position_of
from lamina.runtime.gpu.vulkan.shaders import ARGUMENTS, Shader, encode

for _module in "threads", "vectors":  # They register translations.
    importlib.import_module(f"{__package__}.{_module}")

_ENTRY = """
@group(0) @binding(0) var<uniform> arguments: array<vec4<u32>, {quads}>;
@group(0) @binding(1) var<storage, read_write> log_words: array<atomic<u32>>;
@compute @workgroup_size(BLOCK.x, BLOCK.y, BLOCK.z)
fn main(
  @builtin(workgroup_id) group: vec3<u32>,
  @builtin(local_invocation_id) thread: vec3<u32>,
  @builtin(local_invocation_index) thread_number: u32,
) {{"""


def _bind_parameters(w: Writer, kernel: gpu.Func) -> int:
    """Load a kernel's parameters from the uniform buffer, and return its size in words.

    `Pipelines.words` writes that buffer.
    """
    word = ARGUMENTS
    for value in kernel.parameters:
        if ir.is_memref(type := value.type):
            count = len(w.parts(type)) - 1
            numbers = (memory.load(w, "", literal(4 * (word + n)), ir.I32)[0] for n in range(count))
            w.lanes[value] = [w.storages.add("storage"), *numbers]
        else:
            count = -(-lowered_size(type) // 4)
            w.lanes[value] = memory.load(w, "", literal(4 * word), type)
        word += count
    return word


def translate(kernel: gpu.Func) -> Shader:
    prepare(kernel)
    w = Writer(index_bits(kernel))
    try:
        words = _bind_parameters(w, kernel)
        for value in kernel.arguments[len(kernel.parameters) :]:
            space = "workgroup" if value in kernel.workgroup_buffers else "private"
            w.lanes[value] = memory.allocate(w, memref.type_of(value), space)
    except ir.Refusal as refusal:
        raise ir.Error(f"Vulkan cannot run this kernel: {refusal.message}", kernel.loc) from None
    control.run(w, kernel.body, w.all(kernel.arguments), ())
    if w.has_loops:
        w.line("check_trips();")
    lines = [*w.storages.definitions(), _ENTRY.format(quads=-(-words // 4)), *w.lines, "}"]
    return Shader(
        kernel.sym_name,
        "\n".join(lines),
        [v.index for v in buffers(kernel.parameters) if w.storages.is_used(w[v][0])],
        [v.index for v in kernel.parameters if v.type is ir.INDEX and w.index_bits == 32],
        w.storages.bound(),
        words,
        w.storages.shared_bytes,
        w.storages.bytes_per_thread,
        any(kernel.collect(gpu.DynamicSharedMemory)),
        w.messages,
        position_of(kernel.loc),
    )


def compile_module(module: gpu.Module) -> bytes:
    return encode(map(translate, module.kernels))


def report_assertions(root: ir.Op) -> None:
    """Have each thread that fails an assertion print a line."""
    for module in root.collect(gpu.Module):
        for op in module.collect(cf.Assert):
            ir.set_attr(op, REPORTED, ir.UNIT)
