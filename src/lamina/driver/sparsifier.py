"""MLIR's `-sparsifier`, which is the default pipeline under another name."""

from typing import Annotated, Literal

from lamina import ir
from lamina.driver.options import Options
from lamina.driver.pipeline import Stage, advance
from lamina.driver.requests import thread_count
from lamina.rewrite import Inert, define_pass
from lamina.targets.machine import Machine

_LLVM_PICKS = Inert("LLVM picks the instructions that the processor has")
Strategy = Literal[
    "none", "dense-outer-loop", "any-storage-outer-loop", "dense-any-loop", "any-storage-any-loop"
]
_L2_BYTES, _VECTOR_REGISTERS, _LANE_BITS, _MIN_BITS, _MAX_BITS = 1 << 20, 16, 64, 128, 1024


@define_pass("sparsifier")
def sparsifier(
    root: ir.Op,
    *,
    vl: int = 0,
    reassociate_fp_reductions: bool = False,
    parallelization_strategy: Strategy = "none",
    create_sparse_deallocs: bool = True,
    test_bufferization_analysis_only: bool = False,
    enable_arm_sve: bool = False,
    enable_arm_neon: Annotated[bool, _LLVM_PICKS] = False,
    enable_amx: Annotated[bool, _LLVM_PICKS] = False,
    enable_x86vector: Annotated[bool, _LLVM_PICKS] = False,
    enable_runtime_library: Annotated[bool, Inert("storage is always generated code")] = True,
    enable_buffer_initialization: Annotated[
        bool, Inert("no element is read before it is written")
    ] = False,
    enable_index_optimizations: Annotated[bool, Inert("masks suit any index")] = False,
    sparse_emit_strategy: Annotated[
        Literal["functional", "sparse-iterator"], Inert("both strategies get the same loops")
    ] = "functional",
) -> None:
    """Take a program with sparse tensors to the llvm dialect.

    `vl` is the number of 64-bit lanes in a vector. Any `parallelization-strategy` but `none` shares
    outermost loops among the processors. `test-bufferization-analysis-only` stops at buffers.
    `enable-arm-sve` keeps scalable vectors.
    """
    bits = min(max(1 << (vl * _LANE_BITS).bit_length() >> 1, _MIN_BITS), _MAX_BITS)
    machine = Machine(_MIN_BITS if enable_arm_sve else bits, _VECTOR_REGISTERS, _L2_BYTES)
    options = Options(
        machine._replace(scalable=enable_arm_sve),
        caller="mlir",
        as_written=not create_sparse_deallocs,
        strict_order=not reassociate_fp_reductions,
        threads=1 if parallelization_strategy == "none" else thread_count(None),
    )
    advance(root, options, Stage.BUFFERS if test_bufferization_analysis_only else Stage.LLVM)
