"""The one pipeline, from any program to the llvm dialect. Each command stops at a stage of it."""

from collections.abc import Callable, Iterator
from enum import IntEnum

from lamina import ir
from lamina.driver.catalog import announce_builtin_passes
from lamina.driver.options import Options
from lamina.rewrite import Step, run_pipeline
from lamina.rewrite.passes import find_pass
from lamina.runtime.sparse import mentions_sparse
from lamina.spec import registry
from lamina.text import raised_recursion_limit


class Stage(IntEnum):
    """A point in the pipeline, described by the state of the program there."""

    SOURCE = 0
    #: The user's transform script has been applied. `--interpret` stops here.
    PREPARED = 1
    #: Tensors are buffers, and the kernels have been emitted.
    BUFFERS = 2
    #: Each buffer is freed. `lamina explain` stops here.
    FREED = 3
    #: Only blocks of arith, memref and vector ops are left. `lamina check` stops here.
    LOOPS = 4
    LLVM = 5


def step(name: str, **options: object) -> Step:
    definition = find_pass(name)
    if unknown := options.keys() - (definition.function.__kwdefaults__ or {}).keys():
        raise ir.MisuseError(f"the pass '{name}' has no option {unknown.pop()}")
    return Step(definition, options)


def _prepare(o: Options) -> Iterator[Step]:
    yield step("test-transform-dialect-erase-schedule")
    yield step("keep-vector-length-calls")
    if o.caller in ("python", "c"):
        yield step("check-utility-calls")
        yield step("protect-arguments", marks_outputs=o.caller == "python")
    if o.schedule:
        from lamina.schedule.scripts.passes import ScriptModule

        if o.checks:  # Check first, since tiling hides which sizes must agree.
            yield step("check-shapes")
        yield step("apply-schedule", script=ScriptModule(o.schedule))
        yield step("protect-arguments")


def _check(o: Options) -> Iterator[Step]:
    if o.checks:
        yield step("check-shapes")
    if o.optimize:
        yield step("inline", private_only=True)
    if o.checks and not o.sanitize:
        yield step("check-accesses", kernels=o.gpu == "host", across_rows=o.caller == "runner")


def _sparsify(o: Options) -> Iterator[Step]:
    yield step("convert-elementwise-to-linalg")
    yield step("linalg-decompose")
    if not o.strict_order:
        yield step("linalg-widen-accumulators")
    bits = o.machine.vector_bits if o.optimize else 0
    yield step("sparsify", vector_bits=bits, threads=o.threads, strict_order=o.strict_order)


def _is_automatic(o: Options) -> bool:
    return o.optimize and not o.gpu


def _fuse(o: Options) -> Iterator[Step]:
    yield step("precompute-weights", keep_moves=True)
    if o.gpu:
        yield step("auto-schedule-gpu")
    if _is_automatic(o):
        yield step("auto-schedule", **o.machine._asdict(), strict_order=o.strict_order)
        yield step("outline-repeated-layers", convolutions=True)
        if not o.strict_order:
            yield step("fold-weight-scales")
    yield step("precompute-weights")
    if _is_automatic(o) and not o.strict_order and not o.machine.sme:
        yield step("auto-winograd")
        yield step("precompute-weights")
    yield step("eliminate-empty-tensors")


def _emit_kernels(o: Options) -> Iterator[Step]:
    if _is_automatic(o):
        yield step("convert-oversized-vectors-to-loops")
        yield step("auto-schedule-loops", vector_bits=o.machine.vector_bits, threads=o.threads)
        if o.machine.sme and not o.strict_order:
            yield step("auto-outer-products", features=o.machine.features, threads=o.threads)
        tuning = {"threads": o.threads, "strict_order": o.strict_order, "profile": o.profile}
        yield step("auto-vectorize", **o.machine._asdict(), **tuning)
        yield step("precompute-weights")
    if o.gpu:
        yield step("auto-map-to-gpu", device_buffers=not o.as_written, strict_order=o.strict_order)


def _bufferize(o: Options) -> Iterator[Step]:
    yield step("async-func-to-async-runtime")
    yield step("async-to-async-runtime")
    yield step("async-values-to-buffers")
    yield step("choose-arm-streaming", has_sme=o.machine.sme)
    if _is_automatic(o) and not o.strict_order:
        yield step("auto-fourier", vector_bits=o.machine.vector_bits, threads=o.threads)
    if o.optimize:
        yield step("weights-to-resources")
        yield step("precompute-weights", keep_moves=True)
    if _is_automatic(o):
        yield step("outline-repeated-layers")
    yield from _check(o)
    yield step("gpu-note-reads")
    yield from _sparsify(o)
    if o.optimize:
        yield from _fuse(o)
    yield step(
        "one-shot-bufferize",
        bufferize_function_boundaries=True,
        function_boundary_type_conversion="identity-layout-map",
    )
    if o.optimize:
        yield step("cse")
        yield step("canonicalize")
    yield from _emit_kernels(o)
    if o.caller == "python" and o.optimize and not o.sanitize:
        yield step("return-through-arguments")
    if o.profile:
        yield step("time-kernels")


def _free(o: Options) -> Iterator[Step]:
    yield step("gpu-prepare-launches")
    yield step("expand-realloc" if o.as_written else "ownership-based-buffer-deallocation")
    yield step("convert-bufferization-to-memref")


def _lower_vectors(o: Options) -> Iterator[Step]:
    features = o.machine.features
    if not o.machine.scalable:
        yield step("fix-vector-scale")
    if o.machine.sme:
        yield step(
            "lower-to-arm-sme-slices",
            features=features,
            strict_order=o.strict_order,
            sanitize=o.sanitize,
        )
    if o.optimize:
        yield step("approximate-vector-math")
    yield step("convert-vector-to-scf")
    # The matrix instruction for bf16 rounds in a way of its own.
    usable = {"neon", "sve", "i8mm"} | (set() if o.strict_order else {"bf16"})
    if units := usable.intersection(features):
        yield step("convert-to-arm-intrinsics", **dict.fromkeys(sorted(units), True))


def _lower_to_loops(o: Options) -> Iterator[Step]:
    yield step("evaluate-weights", threads=o.threads)
    if o.caller == "c":
        yield step("spell-out-fault-sites")
    if o.optimize and not o.sanitize and not o.as_written:
        yield step("buffer-arena")
    yield step(
        "gpu-to-backend",
        backend=o.gpu or "",
        sanitize=o.sanitize,
        report_assertions=o.reports_assertions,
        print_times=o.prints_launch_times,
    )
    if o.optimize and not o.sanitize:
        yield step("outline-repeated-kernels")
    yield step("convert-linalg-to-loops")
    yield step("forward-stores-across-trips")
    if o.optimize:
        yield step("coalesce-deep-nests")
    if not o.sanitize:
        yield step("convert-strided-copies-to-loops")
    yield from _lower_vectors(o)
    yield step("lower-affine")
    if o.threads > 1 and not o.sanitize:
        yield step("convert-parallel-loops-to-threads", threads=o.threads)
    if o.optimize:
        yield step("limit-loop-unrolling")
    yield step("convert-scf-to-cf")
    if o.machine.sme:
        yield step("convert-arm-sme-to-llvm")


def _lower_to_llvm(o: Options) -> Iterator[Step]:
    yield step("async-runtime-ref-counting")
    yield step("convert-async-to-llvm", sanitize=o.sanitize)
    yield step("convert-to-llvm", report_faults=o.caller != "mlir", sanitize=o.sanitize)


_STAGES: dict[Stage, Callable[[Options], Iterator[Step]]] = {
    Stage.PREPARED: _prepare,
    Stage.BUFFERS: _bufferize,
    Stage.FREED: _free,
    Stage.LOOPS: _lower_to_loops,
    Stage.LLVM: _lower_to_llvm,
}


def steps(options: Options, until: Stage = Stage.LLVM, since: Stage = Stage.SOURCE) -> list[Step]:
    announce_builtin_passes()
    return [x for stage, make in _STAGES.items() if since < stage <= until for x in make(options)]


def advance(
    module: ir.Op, options: Options, until: Stage = Stage.LLVM, since: Stage = Stage.SOURCE
) -> None:
    """Take a module that has reached one stage to a later one."""
    run_pipeline(module, steps(options, until, since), verify_each=False)


@raised_recursion_limit()
def interpretable(module: ir.Op, strict_order: bool = False) -> ir.Op:
    """Return a copy for the interpreter that matches compiled code: sparsified, with wide sums."""
    announce_builtin_passes()
    passes = [] if strict_order else [step("linalg-widen-accumulators")]
    if registry.is_loaded("sparse_tensor") and any(map(mentions_sparse, module.walk())):
        dense = [step("convert-elementwise-to-linalg"), step("linalg-decompose")]
        passes = [*dense, *passes, step("sparsify", vector_bits=0)]
    run_pipeline(copy := ir.clone(module), passes)
    return copy
