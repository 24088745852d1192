"""The passes that MLIR runs before its runner, and that leave the choice of a back end open."""

from lamina import ir
from lamina.dialects import gpu
from lamina.lowering.gpu.program import outline
from lamina.lowering.partial_conversions import lower_chosen
from lamina.rewrite import define_pass
from lamina.transforms.gpu.kernels import keep_origins


def prepare_for_runner(root: ir.Op) -> None:
    outline(root)
    for module in root.collect(gpu.Module):
        keep_origins(module)


@define_pass("test-vulkan-runner-pipeline")
def vulkan_pipeline(root: ir.Op, *, spirv_webgpu_prepare: bool = False) -> None:
    """Outline the kernels of a module, ready for lamina-runner.

    The runner compiles them for WebGPU's shading language in any case, so the option is implied.
    """
    prepare_for_runner(root)


@define_pass("gpu-to-llvm")
def convert_host_code(root: ir.Op) -> None:
    """Rewrite the host's arith, cf, memref and vector ops as llvm ops.

    Its gpu ops stay, since the runner picks the back end that they call.
    """
    dialects = ("arith", "cf", "complex", "index", "math", "memref", "ub", "vector")
    on_device = gpu.Module, gpu.Launch
    kernels = {
        op for holder in root.walk() if isinstance(holder, on_device) for op in holder.walk()
    }
    lower_chosen(root, lambda op: op.dialect in dialects and op not in kernels)
