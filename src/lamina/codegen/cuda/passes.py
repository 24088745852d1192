"""MLIR's passes for CUDA. Their output keeps the kernels' source, so any back end can run it."""

import sys
from typing import Annotated, Literal

from lamina import ir
from lamina.codegen.cuda.assembler import run_ptxas
from lamina.codegen.cuda.ptx import chip_of, compile_modules, generation
from lamina.dialects import gpu, nvvm
from lamina.lowering.gpu.passes import prepare_for_runner
from lamina.lowering.gpu.program import prepare_kernels, source_of
from lamina.lowering.gpu.to_nvvm import convert_to_nvvm
from lamina.lowering.options import IndexBits, Rollback
from lamina.rewrite import Inert, define_pass, replace
from lamina.rewrite.passes import DEBUG_TOPICS
from lamina.transforms.gpu.targets import attach_nvvm_target

#: The driver assembles PTX when it loads it, so Lamina has no use for a machine-code format.
Format = Annotated[
    Literal["fatbin", "fatbinary", "bin", "binary", "isa", "assembly"],
    Inert("each format gives PTX, which the driver assembles for its device"),
]
#: The oldest chip that the ptxas of CUDA 13 supports.
_OLDEST_ASSEMBLED = "sm_75"


@define_pass("convert-gpu-to-nvvm", on=gpu.Module)
def convert_module(
    module: gpu.Module,
    *,
    index_bitwidth: IndexBits = "0",
    allow_pattern_rollback: Rollback = True,
) -> None:
    """Rewrite the functions of a gpu.module as llvm ops that call NVIDIA's intrinsics."""
    source = source_of(module)
    prepare_kernels(module)
    convert_to_nvvm(module)
    ir.edit.set_attrs(module, {**module.attrs, **source})


def _ptx(module: gpu.Module, target: nvvm.Target) -> str:
    copy = ir.Builder.after(module).clone(module)
    copy.update(targets=[target])
    prepare_kernels(copy)
    text = compile_modules([copy])
    ir.edit.erase(copy)
    if "serialize-to-isa" in DEBUG_TOPICS.get():
        print(f"PTX for @{module.sym_name}:\n{text}", file=sys.stderr)
    return text


@define_pass("gpu-module-to-binary")
def serialize(root: ir.Op, *, format: Format = "isa") -> None:
    """Compile each gpu.module to a gpu.binary, which has PTX for each of its targets."""
    for module in root.collect(gpu.Module):
        module.require(module.targets, "needs a target, which -nvvm-attach-target gives")
        source, objects = source_of(module), []
        for target in module.targets or ():
            if not isinstance(target, nvvm.Target):
                raise module.error(f"cannot be compiled ahead of time for {target}")
            objects.append(gpu.Object(target, "assembly", _ptx(module, target), None))
        handler = module.handler
        replace(
            module,
            gpu.Binary(sym_name=module.sym_name, objects=objects, handler=handler, attrs=source),
        )


@define_pass("gpu-lower-to-nvvm-pipeline")
def nvvm_pipeline(
    root: ir.Op,
    *,
    cubin_format: Format = "isa",
    cubin_triple: str = nvvm.TRIPLE,
    cubin_chip: str = "sm_50",
    cubin_features: str = "+ptx60",
    opt_level: int = 2,
    ptxas_cmd_options: str = "",
    index_bitwidth: IndexBits = "64",
    allow_pattern_rollback: Rollback = True,
) -> None:
    """Outline the kernels, give them a CUDA target and check that they compile, for lamina-runner.

    They stay in the gpu dialect, since the runner picks the back end. With
    `ptxas-cmd-options`, ptxas also assembles them, with those options.
    """
    prepare_for_runner(root)
    attach_nvvm_target(
        root, triple=cubin_triple, chip=cubin_chip, features=cubin_features, O=opt_level
    )
    for module in root.collect(gpu.Module):
        for target in module.targets or ():
            if isinstance(target, nvvm.Target):
                text = _ptx(module, target)
                if ptxas_cmd_options:
                    chip = max(chip_of(module, target), _OLDEST_ASSEMBLED, key=generation)
                    run_ptxas(text, chip, ptxas_cmd_options, module.loc)
