"""Modules of kernels as PTX. This needs no device and no toolkit."""

import re
from collections import Counter
from collections.abc import Sequence

import llvmlite.binding as binding

from lamina import ir
from lamina.build.assertions import is_check
from lamina.codegen.isolation import isolated
from lamina.codegen.llvm_ir.constants import quoted
from lamina.codegen.llvm_ir.modules import is_definition, translate
from lamina.dialects import cf, gpu, llvm, nvvm
from lamina.lowering.gpu.to_nvvm import (
    BLOCK_LIMIT,
    FAILURE_NUMBER,
    RESIDENT_BLOCKS,
    convert_to_nvvm,
)
from lamina.lowering.llvm.types import layout_of
from lamina.runtime.gpu.cuda.failures import Failure, encode
from lamina.runtime.gpu.cuda.names import entry_name
from lamina.runtime.gpu.interface import position_of
from lamina.spec import OpDef, kinds, symbol_references
from lamina.targets.abi import FAILURE_WORD
from lamina.targets.host import Processor
from lamina.targets.machine_code import optimized

#: The oldest PTX version that supports each chip, or 7.3, which Lamina's stack buffers need.
_CHIPS = {
    **dict.fromkeys(("sm_70", "sm_72", "sm_75", "sm_80", "sm_86"), 73),
    "sm_87": 74,
    "sm_89": 78,
    "sm_90": 78,
    "sm_90a": 80,
    "sm_100": 86,
    "sm_100a": 86,
    "sm_103": 88,
    "sm_120": 87,
    "sm_120a": 87,
    "sm_121": 88,
}
_VERSIONS = (*range(73, 79), *range(80, 89))
_OLDEST, _WITH_CLUSTERS = "sm_70", "sm_90"
#: The limits on the size of a kernel's parameters before and since PTX 8.1, and that version.
_MAX_PARAMETER_BYTES, _WITH_LONG_PARAMETERS = (4096, 32764), 81
#: The functions that the driver links into every module.
_SYSTEM_CALLS = ("vprintf", "__assertfail", "malloc", "free")
_UNSIZED = re.compile(r"dynamic_shared(_\d+)?")


def generation(chip: str) -> int:
    found = re.fullmatch(r"sm_(\d{2,3})[a-z]?", chip)
    return int(found[1]) if found else 1000


def chip_of(module: gpu.Module, target: nvvm.Target) -> str:
    """Return the oldest chip that suits both the target and the module's ops.

    PTX for an older chip runs on every newer one.
    """
    if target.get("triple") != nvvm.TRIPLE:
        raise module.error(f"can only be compiled for {nvvm.TRIPLE}")
    if target.get("link"):
        raise module.error("names libraries to link, which Lamina does not do")
    has_clusters = any(
        op.name.startswith("gpu.cluster_")
        or "sreg.cluster" in getattr(op, "intrin", "")
        or "sreg.ncluster" in getattr(op, "intrin", "")
        for op in module.walk()
    )
    chip = max(target.get("chip"), _WITH_CLUSTERS if has_clusters else _OLDEST, key=generation)
    if chip not in _CHIPS:
        raise module.error(f"is for the chip '{chip}', and Lamina knows {', '.join(_CHIPS)}")
    return str(chip)


def _target_of(module: gpu.Module) -> nvvm.Target:
    return next((t for t in module.targets or () if isinstance(t, nvvm.Target)), nvvm.Target())


def _require_definitions(module: gpu.Module) -> None:
    symbols = module.symbols()
    for op in module.walk():
        for name in (reference.root for reference in symbol_references(op)):
            found = symbols.get(name)
            is_missing = isinstance(found, llvm.Func | llvm.Global) and not is_definition(found)
            is_provided = (
                name in _SYSTEM_CALLS or name.startswith("llvm.") or _UNSIZED.fullmatch(name)
            )
            if is_missing and not is_provided:
                raise ir.Error(
                    f"a CUDA kernel cannot use @{name}, which it does not define", op.loc
                )


def _llvm_text(module: gpu.Module, ambiguous: Sequence[str], flushes: bool) -> str:
    _require_definitions(module)
    exported, notes = [FAILURE_WORD], []
    for function in module.collect(llvm.Func):
        if gpu.KERNEL in function.attrs:
            prefix = f"{module.sym_name}_" * (function.sym_name in ambiguous)
            function.update(sym_name=(name := entry_name(prefix + function.sym_name)))
            exported.append(name)
            if limit := function.attrs.get(BLOCK_LIMIT):
                sizes = zip(gpu.AXES, kinds.I32_ARRAY.decode(limit), strict=True)
                bounds = "".join(f', !"maxntid{axis}", i32 {max(size, 1)}' for axis, size in sizes)
                if blocks := function.attrs.get(RESIDENT_BLOCKS):
                    bounds += f', !"minctasm", i32 {kinds.I32.decode(blocks)}'
                notes.append(f'!{{ptr @{quoted(name)}, !"kernel", i32 1{bounds}}}')
    attributes = "convergent nounwind" + ' "denormal-fp-math-f32"="preserve-sign"' * flushes
    numbered = [f"!{number} = {note}" for number, note in enumerate(notes, 100)]
    listed = ", ".join(line.partition(" ")[0] for line in numbered)
    text = translate(module, exported=exported, attributes=attributes)
    return "\n".join([text, *numbered, f"!nvvm.annotations = !{{{listed}}}"])


def _allow_approximations(module: gpu.Module) -> None:
    """Allow fused multiply-adds and approximate division and roots, like `nvcc --use_fast_math`."""
    for op in module.collect(OpDef):
        if "fastmathFlags" in op.schema.props:
            op.update(fastmath=getattr(op, "fastmath") | {"afn", "arcp", "contract"})  # noqa: B009


def _parameter_bytes(module: gpu.Module) -> int:
    """Return the largest size of any kernel's parameters in a lowered module."""
    sizes = [0]
    for kernel in (op for op in module.collect(llvm.Func) if gpu.KERNEL in op.attrs):
        sizes.append(layout_of(llvm.StructType(tuple(kernel.body.entry.argument_types))).size)
        if sizes[-1] > _MAX_PARAMETER_BYTES[1]:
            limit = f"CUDA allows {_MAX_PARAMETER_BYTES[1]:,}"
            raise ir.Error(f"this kernel has {sizes[-1]:,} bytes of arguments; {limit}", kernel.loc)
    return max(sizes)


def optimize_modules(
    modules: Sequence[gpu.Module],
) -> tuple[binding.ModuleRef, binding.TargetMachine]:
    """Lower, link and optimize the modules.

    Kernels that share a name get their module's name as a prefix.
    """
    targets = [_target_of(module) for module in modules]
    chip = max(map(chip_of, modules, targets), key=generation)
    asked = (int(n) for t in targets for n in re.findall(r"\+ptx(\d{2})\b", t.get("features")))
    version = max([_CHIPS[chip], *(number for number in asked if number in _VERSIONS)])
    names = Counter(kernel.sym_name for module in modules for kernel in module.kernels)
    ambiguous, texts = [name for name, count in names.items() if count > 1], []
    for module, target in zip(modules, targets, strict=True):
        convert_to_nvvm(module)
        if _parameter_bytes(module) > _MAX_PARAMETER_BYTES[0]:
            version = max(version, _WITH_LONG_PARAMETERS)
        flags = target.get("flags")
        if flags and "fast" in flags.mapping:
            _allow_approximations(module)
        texts.append(_llvm_text(module, ambiguous, bool(flags and "ftz" in flags.mapping)))
    level = min(max(0, *(target.get("O") for target in targets)), 3)
    processor = Processor(nvvm.TRIPLE, chip, f"+ptx{version}")
    return optimized(*texts, level=level, vectorize=False, processor=processor)


def compile_modules(modules: Sequence[gpu.Module]) -> str:
    module, machine = optimize_modules(modules)

    def emit() -> bytes:
        binding.set_option("lamina", "-expand-fp-convert-bits=64")  # There is no library to call.
        return str(machine.emit_assembly(module)).encode()

    return isolated(emit, modules[0], "cuda").decode()


def compile_for_device(module: gpu.Module) -> bytes:
    failures = [
        Failure("assertion failed: " * (not is_check(op)) + op.message, position_of(op.loc))
        for op in module.collect(cf.Assert)
        if FAILURE_NUMBER in op.attrs
    ]
    return encode(compile_modules([module]), failures)
