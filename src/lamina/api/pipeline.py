"""The passes that take any program to the llvm dialect."""

from typing import NamedTuple

from lamina import ir
from lamina.analysis.verifier import verify
from lamina.api.catalog import announce_builtin_passes
from lamina.api.sparse import mentions_sparse
from lamina.dialects import bufferization, func, tensor
from lamina.rewrite import Step, replace, run_pipeline
from lamina.schedule.machine import Machine
from lamina.spec import registry
from lamina.text import room_for_ir


class Options(NamedTuple):
    machine: Machine
    sanitize: bool = False
    #: Inserts no frees.
    as_written: bool = False
    #: Without this, each op runs as it stands, in scalar loops, so that no fault is optimized away.
    optimize: bool = True
    #: How hard LLVM optimizes, from 0 to 3, and whether it may vectorize.
    level: int = 3
    vectorize: bool = True
    #: A module with a transform script, which takes the place of the automatic schedule.
    schedule: ir.Op | None = None
    #: Sums floats in the written order, and rounds each product.
    strict_order: bool = False
    threads: int = 1
    #: What LLVM generates code for. `machine` describes it to the schedule.
    target: str = "host"
    #: Asserts that sizes agree and that indices are in bounds.
    checks: bool = True
    #: The back end for kernels.
    gpu: str | None = None
    #: A kernel's failed assertion is printed and the program goes on, as in MLIR's CUDA runtime.
    reports_assertions: bool = False
    #: As MLIR's Vulkan runtime does.
    prints_launch_times: bool = False


def _steps(*passes: str) -> list[Step]:
    announce_builtin_passes()
    return [Step.named(*text.split(" ", 1)) for text in passes if text]


@room_for_ir()
def apply_schedule(module: ir.Op, schedule: ir.Op | None) -> None:
    if schedule:
        from lamina.schedule.interpreter import apply_script

        apply_script(module, [schedule])
        verify(module)


@room_for_ir()
def interpretable(module: ir.Op) -> ir.Op:
    """The interpreter has no sparse tensors, so a module with any is copied and sparsified."""
    if not registry.is_loaded("sparse_tensor") or not any(map(mentions_sparse, module.walk())):
        return module
    passes = "convert-elementwise-to-linalg", "linalg-decompose", "sparsify vector-bits=0"
    run_pipeline(copy := ir.clone(module), _steps(*passes))
    return copy


@room_for_ir()
def widen_accumulators(module: ir.Op) -> None:
    """Gives a module that is to be interpreted the sums that compiled code has by default."""
    run_pipeline(module, _steps("linalg-widen-accumulators"))


def _materialize_elsewhere(function: func.Func) -> None:
    """A result that was to take an argument's buffer stays in its own."""
    for op in function.collect(bufferization.MaterializeInDestination):
        dest = op.dest
        while isinstance(dest.op, tensor.ExtractSlice):
            dest = dest.op.source
        if op.results and dest in function.arguments:
            replace(op, ir.Builder.before(op)(tensor.Cast(op.source, op.results[0].type)))


def protect_arguments(module: ir.Op) -> None:
    """A tensor that comes from outside is its caller's, so nothing may be written to it."""
    for function in module.collect(func.Func):
        inputs = function.signature.inputs
        if function.is_public and any(map(ir.is_tensor, inputs)):
            _materialize_elsewhere(function)
            given = function.arg_attrs or [ir.DictAttr(())] * len(inputs)
            marks = (
                {"bufferization.writable": ir.FALSE} if ir.is_tensor(type) else {}
                for type in inputs
            )
            function.update(
                arg_attrs=[
                    ir.DictAttr.of({**a.mapping, **m}) for a, m in zip(given, marks, strict=True)
                ]
            )


def _features(options: Options) -> str:
    return f"features={','.join(sorted(options.machine.features))}"


def before_schedule(options: Options) -> list[Step]:
    """A script's tiling loses sight of the sizes that must agree."""
    return _steps("check-shapes" * bool(options.schedule and options.checks))


def to_buffers(options: Options) -> list[Step]:
    machine, optimize = options.machine, options.optimize
    is_on_gpu = bool(options.gpu) and not options.schedule
    is_automatic = optimize and not options.schedule and not is_on_gpu
    tuning = (
        f"vector-bits={machine.vector_bits} vector-registers={machine.vector_registers}"
        f" l2-bytes={machine.l2_bytes} strict-order={options.strict_order}"
        f" scalable={machine.scalable}"
    )
    return _steps(
        "test-transform-dialect-erase-schedule",
        "async-func-to-async-runtime",
        "async-to-async-runtime",
        "async-values-to-buffers",
        f"choose-arm-streaming has-sme={machine.sme}",
        "weights-to-resources" * optimize,
        "precompute-weights keep-moves" * optimize,
        "outline-repeated-layers" * is_automatic,
        "check-shapes" * options.checks,
        "inline private-only" * optimize,
        f"check-accesses kernels={options.gpu == 'host'}"
        * (options.checks and not options.sanitize),
        "gpu-note-reads",
        "convert-elementwise-to-linalg",
        "linalg-decompose",
        "linalg-widen-accumulators" * (not options.strict_order),
        f"sparsify vector-bits={machine.vector_bits * optimize} threads={options.threads}"
        f" strict-order={options.strict_order}",
        "precompute-weights keep-moves" * optimize,
        f"auto-schedule {tuning}" * is_automatic,
        "auto-schedule-gpu" * (is_on_gpu and optimize),
        "outline-repeated-layers convolutions" * is_automatic,
        "fold-weight-scales" * (is_automatic and not options.strict_order),
        "precompute-weights" * optimize,
        "eliminate-empty-tensors" * optimize,
        "one-shot-bufferize bufferize-function-boundaries"
        " function-boundary-type-conversion=identity-layout-map",
        "cse" * optimize,
        "canonicalize" * optimize,
        f"auto-outer-products {_features(options)} threads={options.threads}"
        * (is_automatic and machine.sme and not options.strict_order),
        f"auto-vectorize {tuning} threads={options.threads}" * is_automatic,
        "precompute-weights" * is_automatic,
        f"auto-map-to-gpu device-buffers={not options.as_written}"
        f" strict-order={options.strict_order}" * is_on_gpu,
    )


def to_frees(options: Options) -> list[Step]:
    return _steps(
        "gpu-prepare-launches",
        "expand-realloc" if options.as_written else "ownership-based-buffer-deallocation",
        "convert-bufferization-to-memref",
    )


def _arm_intrinsics(options: Options) -> str:
    # The matrix instruction for bf16 rounds in a way of its own.
    usable = options.machine.features - ({"bf16"} if options.strict_order else set())
    units = [name for name in ("neon", "sve", "i8mm", "bf16") if name in usable]
    return f"convert-to-arm-intrinsics {' '.join(units)}" * bool(units)


def to_loops(options: Options) -> list[Step]:
    """To blocks of arith, memref and vector ops."""
    is_unchecked = not options.sanitize
    return _steps(
        "buffer-arena" * (options.optimize and is_unchecked and not options.as_written),
        f"gpu-to-backend backend={options.gpu or ''} sanitize={options.sanitize}"
        f" report-assertions={options.reports_assertions}"
        f" print-times={options.prints_launch_times}",
        "outline-repeated-kernels" * (options.optimize and is_unchecked),
        "convert-linalg-to-loops",
        "forward-stores-across-trips",
        "convert-strided-copies-to-loops" * is_unchecked,
        "fix-vector-scale" * (not options.machine.scalable),
        f"lower-to-arm-sme-slices {_features(options)} strict-order={options.strict_order}"
        f" sanitize={options.sanitize}" * options.machine.sme,
        "approximate-vector-math" * options.optimize,
        "convert-vector-to-scf",
        _arm_intrinsics(options),
        "lower-affine",
        f"convert-parallel-loops-to-threads threads={options.threads}"
        * (options.threads > 1 and is_unchecked),
        "limit-loop-unrolling" * options.optimize,
        "convert-scf-to-cf",
        "convert-arm-sme-to-llvm" * options.machine.sme,
    )


def to_llvm(options: Options) -> list[Step]:
    return _steps(
        "async-runtime-ref-counting",
        "convert-async-to-llvm" + " sanitize" * options.sanitize,
        "convert-to-llvm report-faults" + " sanitize" * options.sanitize,
    )


def default_pipeline(options: Options) -> list[Step]:
    return to_buffers(options) + to_frees(options) + to_loops(options) + to_llvm(options)
