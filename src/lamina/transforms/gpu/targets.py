"""Attaching compilation targets to each `gpu.module`."""

import re

from lamina import ir
from lamina.dialects import gpu, nvvm, spirv
from lamina.rewrite import define_pass


def attach(root: ir.Op, pattern: str, target: ir.Attribute) -> None:
    try:
        name = re.compile(pattern)
    except re.error as error:
        raise ir.Error(f"'{pattern}' is not a regular expression: {error}") from None
    for module in root.collect(gpu.Module):
        if name.search(module.sym_name):
            module.update(targets=dict.fromkeys([*(module.targets or ()), target]))


@define_pass("nvvm-attach-target")
def attach_nvvm_target(
    root: ir.Op,
    *,
    module: str = "",
    triple: str = nvvm.TRIPLE,
    chip: str = "sm_50",
    features: str = "+ptx60",
    O: int = 2,  # noqa: E741, N803  (MLIR's name)
    fast: bool = False,
    ftz: bool = False,
) -> None:
    """Add an NVIDIA target to each gpu.module whose name matches the regex `module`."""
    if not 0 <= O <= 3:
        raise ir.Error(f"the level of optimization must be from 0 to 3, not {O}")
    given = {name: ir.UNIT for name, is_set in (("fast", fast), ("ftz", ftz)) if is_set}
    flags = ir.DictAttr.of(given) if given else None
    attach(
        root, module, nvvm.Target.of(O=O, triple=triple, chip=chip, features=features, flags=flags)
    )


@define_pass("spirv-attach-target")
def attach_spirv_target(
    root: ir.Op,
    *,
    module: str = "",
    ver: str = "v1.0",
    caps: tuple[str, ...] = (),
    exts: tuple[str, ...] = (),
) -> None:
    """Add a SPIR-V target to each gpu.module whose name matches the regex `module`."""
    if ver not in spirv.VERSIONS:
        raise ir.Error(f"the version must be one of {', '.join(spirv.VERSIONS)}, not '{ver}'")
    attach(
        root, module, spirv.TargetEnv(spirv.Requirements(ver, caps, exts), spirv.ResourceLimits())
    )
