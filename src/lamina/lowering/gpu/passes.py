"""MLIR's passes that precede its GPU runner, written to leave the choice of a back end open."""

from typing import Annotated

from lamina import ir
from lamina.dialects import gpu, spirv
from lamina.lowering.gpu.program import outline
from lamina.lowering.llvm.partial_conversions import lower_chosen
from lamina.rewrite import Inert, define_pass
from lamina.spec import SymbolResolver, constant, constant_int
from lamina.transforms.gpu.kernels import keep_origins


def prepare_for_runner(root: ir.Op) -> None:
    outline(root)
    for module in root.collect(gpu.Module):
        keep_origins(module)


@define_pass("test-vulkan-runner-pipeline")
def vulkan_pipeline(
    root: ir.Op,
    *,
    spirv_webgpu_prepare: Annotated[bool, Inert("kernels always compile to WGSL")] = False,
) -> None:
    """Outline the kernels of a module, ready for lamina-runner.

    As in Vulkan, a kernel's `spirv.entry_point_abi` sets the size of its blocks.
    """
    prepare_for_runner(root)
    symbols = SymbolResolver()
    for launch in root.collect(gpu.LaunchFunc):
        kernel = symbols.lookup(launch, launch.kernel)
        abi = kernel.attrs.get("spirv.entry_point_abi") if kernel else None
        stated = abi.get("workgroup_size") if isinstance(abi, spirv.EntryPointABI) else None
        for axis, old, size in zip(gpu.AXES, launch.block_size, stated or (), strict=False):
            if constant_int(old) != size:
                new = constant(ir.Builder.before(launch), size, old.type)
                launch.update(**{f"block_{axis}": new})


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
