"""LLVM's optimizer and code generator."""

from collections.abc import Collection
from functools import cache

import llvmlite.binding as llvm

from lamina import ir
from lamina.targets.host import Processor, host_processor
from lamina.targets.machine import Machine


def function_attributes(machine: Machine) -> str:
    """Return the LLVM attributes for generated functions.

    Without a preferred width, LLVM splits 512-bit vectors. Stack probes keep a large frame from
    skipping the guard page.
    """
    bits = machine.vector_bits
    return f'nounwind "prefer-vector-width"="{bits}" "probe-stack"="inline-asm"'


def set_matrix_layout(layout: str) -> None:
    """Make LLVM lower its matrix intrinsics with this layout from now on, process-wide."""
    for option in ("-enable-matrix", f"-matrix-default-layout={layout}"):
        llvm.set_option("lamina", option)


@cache
def _keep_streaming_frames_whole() -> None:
    """Work around LLVM 22 spilling ordinary vectors to slots sized for streaming ones."""
    llvm.set_option("lamina", "-aarch64-split-sve-objects=false")


def _module_in(context: llvm.ContextRef, text: str) -> llvm.ModuleRef:
    """Parse a module, and leave it to its context to free.

    Otherwise the module would be freed twice if both were garbage-collected together.
    """
    module = llvm.parse_assembly(text, context)
    module._owned = True
    return module


def _parsed(*texts: str) -> llvm.ModuleRef:
    context = llvm.create_context()
    try:
        module, *others = (_module_in(context, text) for text in texts)
        for other in others:
            module.link_in(other)
        module.verify()
    except RuntimeError as error:
        raise ir.Error(f"LLVM refuses the program: {error}") from None
    return module


def normalized(text: str) -> str:
    """Return LLVM IR as LLVM prints it, with the intrinsics declared under their full names."""
    return str(_parsed(text))


def optimized(
    *texts: str,
    level: int = 3,
    vectorize: bool = True,
    processor: Processor | None = None,
    visible: Collection[str] | None = None,
) -> tuple[llvm.ModuleRef, llvm.TargetMachine]:
    """Link and optimize modules of LLVM IR, for the host unless a processor is given.

    If `visible` is given, the definitions that it does not name get internal linkage.
    """
    host = host_processor()  # This also starts LLVM.
    triple, cpu, features = processor or host
    if triple != host.triple:
        llvm.initialize_all_targets()
        llvm.initialize_all_asmprinters()
    if "+sme" in features:
        _keep_streaming_frames_whole()
    machine = llvm.Target.from_triple(triple).create_target_machine(
        cpu=cpu, features=features, opt=level, reloc="pic", codemodel="small"
    )
    head = f'target triple = "{machine.triple}"\ntarget datalayout = "{machine.target_data}"\n'
    module = _parsed(*(head + text for text in texts))
    for symbol in () if visible is None else (*module.functions, *module.global_variables):
        is_own = not symbol.is_declaration and symbol.linkage.name not in ("appending", "private")
        if is_own and symbol.name not in (visible or ()):
            symbol.linkage = "internal"
    options = llvm.create_pipeline_tuning_options(speed_level=level)
    options.loop_vectorization = options.slp_vectorization = vectorize
    builder = llvm.create_pass_builder(machine, options)
    passes = builder.getModulePassManager()
    passes.run(module, builder)
    # llvmlite never frees this itself, as its class inherits the wrong `_dispose`.
    llvm.NewPassManager._dispose(passes)
    passes.detach()
    return module, machine


def compile_object(
    *texts: str, level: int = 3, vectorize: bool = True, processor: Processor | None = None
) -> bytes:
    module, machine = optimized(*texts, level=level, vectorize=vectorize, processor=processor)
    return bytes(machine.emit_object(module))
