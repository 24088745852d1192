"""The removed passes of MLIR 14 to 21. Each runs the passes that do its job today."""

import warnings
from typing import Annotated

from lamina import ir
from lamina.dialects import bufferization, func
from lamina.ir.errors import diagnostic
from lamina.rewrite import Inert, Step, define_pass

_AS_SPARSIFIER = Inert("it has no effect in `sparsifier` either")
_ONE_SHOT = "one-shot-bufferize unknown-type-conversion=identity-layout-map"
_ACROSS_CALLS = "bufferize-function-boundaries function-boundary-type-conversion"
_SUCCESSORS = {
    "convert-linalg-to-llvm": ["convert-linalg-to-loops"],
    "convert-scf-to-std": ["convert-scf-to-cf"],
    "fold-memref-subview-ops": ["fold-memref-alias-ops"],
    "func-bufferize": [f"{_ONE_SHOT} allow-unknown-ops {_ACROSS_CALLS}=identity-layout-map"],
    "linalg-eliminate-init-tensors": ["eliminate-empty-tensors"],
    "linalg-init-tensor-to-alloc-tensor": ["empty-tensor-to-alloc-tensor"],
    "eliminate-alloc-tensors": ["eliminate-empty-tensors"],
}
#: The dialects that each partial bufferization pass handled.
_PARTIAL = {
    "bufferization-bufferize": "bufferization",
    "linalg-bufferize": "linalg",
    "scf-bufferize": "scf",
    "std-bufferize": "arith,cf",
    "tensor-bufferize": "tensor",
    "vector-bufferize": "vector",
}


def _run(old: str, root: ir.Op, *passes: str) -> None:
    steps = [Step.named(*text.split(" ", 1)) for text in passes]
    new = " ".join(dict.fromkeys(f"-{step.definition.name}" for step in steps))
    message = f"the pass -{old} is old MLIR; MLIR 22 has {new}"
    warnings.warn(diagnostic("warning", message, ir.UNKNOWN), FutureWarning, stacklevel=2)
    for step in steps:
        step.definition.run(root, step.options)


def _partial(dialects: str) -> str:
    return f"{_ONE_SHOT} allow-unknown-ops copy-before-write dialect-filter={dialects}"


def _given(**options: object) -> str:
    """Format the pass options that are set. Every default is false, 0 or empty, and is omitted."""
    return "".join(f" {key.replace('_', '-')}={value}" for key, value in options.items() if value)


def _define(old: str, passes: list[str]) -> None:
    def run(root: ir.Op) -> None:
        _run(old, root, *passes)

    run.__doc__ = f"An old name for {passes[0].partition(' ')[0]}."
    define_pass(old)(run)


def _define_for_constants(old: str) -> None:
    @define_pass(old)
    def run(root: ir.Op, *, alignment: int = 0) -> None:
        """An old name for one-shot-bufferize on the arith dialect."""
        _run(old, root, f"{_partial('arith')} buffer-alignment={alignment}")


for _old, _passes in _SUCCESSORS.items():
    _define(_old, _passes)
for _old, _dialects in _PARTIAL.items():
    _define(_old, [_partial(_dialects)])
_define_for_constants("arith-bufferize")
_define_for_constants("tensor-constant-bufferize")


@define_pass("convert-memref-to-llvm")
def convert_memref(
    root: ir.Op, *, index_bitwidth: int = 0, use_aligned_alloc: bool = False
) -> None:
    """An old name for finalize-memref-to-llvm."""
    options = _given(index_bitwidth=index_bitwidth, use_aligned_alloc=use_aligned_alloc)
    _run("convert-memref-to-llvm", root, f"finalize-memref-to-llvm{options}")


@define_pass("convert-std-to-llvm")
def convert_standard(
    root: ir.Op,
    *,
    emit_c_wrappers: bool = False,
    index_bitwidth: int = 0,
    use_bare_ptr_memref_call_conv: bool = False,
) -> None:
    """An old name for the conversions of arith, func and cf to llvm."""
    for function in root.collect(func.Func) if emit_c_wrappers else ():
        ir.set_attr(function, "llvm.emit_c_interface", ir.UNIT)
    width = _given(index_bitwidth=index_bitwidth)
    convention = _given(use_bare_ptr_memref_call_conv=use_bare_ptr_memref_call_conv)
    _run(
        "convert-std-to-llvm",
        root,
        f"convert-arith-to-llvm{width}",
        f"convert-func-to-llvm{width}{convention}",
        f"convert-cf-to-llvm{width}",
    )


@define_pass("finalizing-bufferize")
def finalize(root: ir.Op) -> None:
    """An old name for one-shot-bufferize, after which no tensor may be left."""
    _run("finalizing-bufferize", root, _ONE_SHOT)
    for op in root.collect(bufferization.ToBuffer):
        raise op.error("is left after bufferization; -func-bufferize must come before")


@define_pass("linalg-comprehensive-module-bufferize")
def bufferize_module(
    root: ir.Op,
    *,
    allow_return_memref: Annotated[bool, Inert("functions may always return buffers")] = True,
    allow_unknown_ops: bool = False,
    create_deallocs: bool = True,
    fully_dynamic_layout_maps: bool = True,
    init_tensor_elimination: bool = False,
) -> None:
    """An old name for one-shot-bufferize across functions, with deallocation."""
    layout = "infer-layout-map" if fully_dynamic_layout_maps else "identity-layout-map"
    _run(
        "linalg-comprehensive-module-bufferize",
        root,
        *["eliminate-empty-tensors"] * init_tensor_elimination,
        f"one-shot-bufferize {_ACROSS_CALLS}={layout}{_given(allow_unknown_ops=allow_unknown_ops)}",
        *["ownership-based-buffer-deallocation"] * create_deallocs,
    )


@define_pass("sparse-compiler")
def compile_sparse(
    root: ir.Op,
    *,
    vl: int = 0,
    reassociate_fp_reductions: bool = False,
    parallelization_strategy: str = "",
    enable_arm_sve: bool = False,
    enable_runtime_library: Annotated[bool, _AS_SPARSIFIER] = True,
    enable_buffer_initialization: Annotated[bool, _AS_SPARSIFIER] = False,
    enable_index_optimizations: Annotated[bool, _AS_SPARSIFIER] = False,
) -> None:
    """An old name for sparsifier."""
    options = _given(
        vl=vl,
        reassociate_fp_reductions=reassociate_fp_reductions,
        parallelization_strategy=parallelization_strategy,
        enable_arm_sve=enable_arm_sve,
    )
    _run("sparse-compiler", root, f"sparsifier{options}")
