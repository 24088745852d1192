"""`lamina run`: compiles a file and runs one of its functions."""

import argparse
import io
import sys
import time
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from lamina import ir
from lamina.cli.inputs import TEXT_SUFFIXES, choose_entry, read_arguments, saved_dtype
from lamina.cli.reporting import default_signals, read_input, read_program, write_output
from lamina.cli.requests import request_of
from lamina.driver.cache import cached, prints
from lamina.runtime.arguments import Array
from lamina.runtime.function import Entry
from lamina.runtime.gpu.choice import choose_backend
from lamina.runtime.program import Image
from lamina.runtime.sparse import has_sparse
from lamina.targets.named import checked_vector_bits, target_named
from lamina.targets.toolchain import runnable

if TYPE_CHECKING:
    from lamina.spec import FunctionLike

_TIMING_SECONDS, _MAX_TIMED_CALLS = 0.5, 1000
#: A callable that runs the chosen function, and the arguments to pass to it.
Ready = tuple[Callable[[Sequence[Array]], Sequence[Any]], list[Array]]


def main(options: argparse.Namespace) -> int:
    checked_vector_bits(runnable(target_named(options.target)), options.vector_bits)
    if options.interpret and options.vector_bits not in (None, 128):
        raise ir.Error("the interpreter's scalable vectors have 128 bits; drop --vector-bits")
    if options.interpret and options.profile:
        raise ir.Error("the interpreter has no kernels to time; drop --profile or --interpret")
    start = time.perf_counter()
    source = read_program(options.file)
    schedule = read_input(options.schedule) if options.schedule else None
    prepare = _interpreted if options.interpret else _compiled
    run, arguments = prepare(source, schedule, options)
    ready = time.perf_counter()
    with default_signals():
        results = run(arguments)
        seconds = [time.perf_counter() - ready]
        if options.time:
            _report_time(
                ready - start,
                seconds,
                lambda: run(arguments),
                repeats=bool(results) and not options.interpret,
            )
    for path, result in zip(options.output, results, strict=False):
        write_output(path, _file_of(path, result))
    for result in () if options.output else results:
        print(result)
    return 0


def _file_of(path: str, result: Any) -> bytes:
    if path.lower().endswith(".gz"):
        import gzip  # Slow to load.

        return gzip.compress(_file_of(path[:-3], result))
    if path.lower().endswith(TEXT_SUFFIXES) or hasattr(result, "nnz"):
        from lamina.cli.sparse_files import file_of

        return file_of(path, result)
    array, data = np.asarray(result), io.BytesIO()
    (np.savez if path.lower().endswith(".npz") else np.save)(
        data, array.view(saved_dtype(array.dtype))
    )
    return data.getvalue()


def _arguments(function: "FunctionLike | Entry", options: argparse.Namespace) -> list[Array]:
    arguments, count = read_arguments(function, options), len(function.signature.results)
    if options.output and len(options.output) != count:
        message = f"has {count} results, but --output names {len(options.output)}"
        raise ir.Error(f"@{function.sym_name} {message}", function.loc)
    return arguments


def _read(
    source: ir.Source, schedule: ir.Source | None, options: argparse.Namespace
) -> tuple[ir.Op, ir.Op | None, str, list[Array]]:
    """Return the program, the schedule, the name of the function to run, and its arguments."""
    from lamina.api.module import load

    function = choose_entry(module := load(source), options.entry)
    arguments = _arguments(function, options)
    return module, load(schedule) if schedule else None, function.sym_name, arguments


def _compiled(source: ir.Source, schedule: ir.Source | None, options: argparse.Namespace) -> Ready:
    request = request_of(options)._replace(gpu=choose_backend(options.gpu, options.target))
    arguments: list[Array] | None = None

    def make() -> tuple[str, Image]:
        nonlocal arguments  # They are read first, to report a bad one before compiling.
        module, script, name, arguments = _read(source, schedule, options)
        return name, request.compile(module, script)

    if options.no_cache or (schedule and prints(schedule.text)):
        name, image = make()
    else:
        name, image = cached(source, (request, options.entry, schedule and schedule.text), make)
    if arguments is None:
        entry = next(entry for entry in image.entries if entry.name == name)
        stated = entry._replace(signature=entry.sparse_signature or entry.signature)
        arguments = _arguments(stated, options)
    program = image.load(options.vector_bits)
    function, is_profiled = program[name], options.profile

    def run(arguments: Sequence[Array]) -> Sequence[Any]:
        results = function(*arguments)
        return results if isinstance(results, tuple) else [] if results is None else [results]

    def run_profiled(arguments: Sequence[Array]) -> Sequence[Any]:
        from lamina.driver.profiling import measure

        nonlocal is_profiled
        if not is_profiled:
            return run(arguments)
        is_profiled, first = False, list[Any]()
        profile = measure(image, program, lambda: first.extend(run(arguments)), repeats=False)
        # A function with results and no output is taken to be safe to repeat.
        if first and not image.binary.prints:
            profile = measure(image, program, lambda: run(arguments), repeats=True)
        print(profile, file=sys.stderr)
        return first

    return run_profiled if is_profiled else run, arguments


def _interpreted(
    source: ir.Source, schedule: ir.Source | None, options: argparse.Namespace
) -> Ready:
    from lamina.driver.pipeline import Stage, advance, interpretable
    from lamina.interpreter import interpret

    module, script, name, arguments = _read(source, schedule, options)
    advance(module, request_of(options).options(script)._replace(checks=False), Stage.PREPARED)
    function, module = choose_entry(module, name), interpretable(module, options.strict_order)

    def run(arguments: Sequence[Array]) -> Sequence[Any]:
        return interpret(
            module, name, arguments, write=sys.stdout.write, check_leaks=options.as_written
        )

    if not has_sparse(function.signature):
        return run, arguments
    from lamina.runtime.sparse.function import SparseSignature

    sparse = SparseSignature(name, function.signature, function.loc)
    return lambda arguments: sparse.results_of(run(sparse.fields_of(arguments))), arguments


def _report_time(
    compiling: float, seconds: list[float], call: Callable[[], object], repeats: bool
) -> None:
    while repeats and sum(seconds) < _TIMING_SECONDS and len(seconds) < _MAX_TIMED_CALLS:
        start = time.perf_counter()
        call()
        seconds.append(time.perf_counter() - start)
    calls = f" (the median of {len(seconds)} calls)" * (len(seconds) > 1)
    print(
        f"compile: {compiling:.2f} s\nrun: {np.median(seconds) * 1e3:.3f} ms{calls}",
        file=sys.stderr,
    )
