"""The options of one compilation."""

from typing import Literal, NamedTuple

from lamina import ir
from lamina.targets.machine import Machine


class Options(NamedTuple):
    machine: Machine
    sanitize: bool = False
    #: Whether to skip automatic deallocation.
    as_written: bool = False
    #: Whether to optimize. If not, each op runs as written, in scalar loops, so that no fault is
    #: optimized away.
    optimize: bool = True
    #: LLVM's optimization level, from 0 to 3, and whether LLVM may vectorize.
    level: int = 3
    vectorize: bool = True
    #: A module with a transform script.
    schedule: ir.Op | None = None
    #: Sum floats in the written order, and round each product.
    strict_order: bool = False
    threads: int = 1
    #: The name of the target that LLVM generates code for. `machine` describes it to the schedule.
    target: str = "host"
    #: Assert that sizes agree and that indices are in bounds.
    checks: bool = True
    #: The back end for GPU kernels.
    gpu: str | None = None
    #: Who calls the public functions. Tensors from Python and C are never written to.
    #: "runner" is `lamina-runner`, and "mlir" is any runner, so the code needs no Lamina runtime.
    caller: Literal["python", "c", "runner", "mlir"] = "python"
    #: Whether to measure the total time spent in each kernel.
    profile: bool = False
    #: Print a kernel's failed assertion and go on, as MLIR's CUDA runtime does.
    reports_assertions: bool = False
    #: Print the time of each launch, as MLIR's Vulkan runtime does.
    prints_launch_times: bool = False
