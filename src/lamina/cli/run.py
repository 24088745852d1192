"""`lamina run`: compiles a file and runs one of its functions."""

import argparse
import io
import statistics
import sys
import time
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from lamina import ir
from lamina.api.arguments import Array
from lamina.api.module import load
from lamina.api.pipeline import Options, apply_schedule
from lamina.api.program import build, check_target
from lamina.backends.host import host_machine
from lamina.cli.inputs import choose_entry, read_arguments
from lamina.cli.reporting import default_signals, read_input, write_output
from lamina.interpreter import interpret

_TIMING_SECONDS, _MOST_TIMED_CALLS = 0.5, 1000


def main(options: argparse.Namespace) -> int:
    check_target(options.target)
    start = time.perf_counter()
    module = load(read_input(options.file))
    function = choose_entry(module, options.entry)
    name, count, arguments = (
        function.sym_name,
        len(function.signature.results),
        read_arguments(function, options),
    )
    if options.output and len(options.output) != count:
        raise ir.Error(
            f"@{name} has {count} results, but --output names {len(options.output)}", function.loc
        )
    schedule = load(read_input(options.schedule)) if options.schedule else None
    if options.interpret:
        apply_schedule(module, schedule)
        run = _interpreted(module, name, options)
    else:
        run = _compiled(module, name, options, schedule)
    ready = time.perf_counter()
    with default_signals():
        results = run(arguments)
        seconds = [time.perf_counter() - ready]
        if options.time:
            _report_time(
                ready - start,
                seconds,
                lambda: run(arguments),
                repeats=bool(count) and not options.interpret,
            )
    for path, result in zip(options.output, results, strict=False):
        np.save(data := io.BytesIO(), result)
        write_output(path, data.getvalue())
    for result in () if options.output else results:
        print(result)
    return 0


Runner = Callable[[Sequence[Array]], Sequence[Any]]


def _compiled(
    module: ir.Op, name: str, options: argparse.Namespace, schedule: ir.Op | None
) -> Runner:
    settings = Options(
        host_machine(), options.sanitize, options.as_written, optimize=not options.sanitize
    )
    function = build(module, settings._replace(schedule=schedule))[name]

    def run(arguments: Sequence[Array]) -> Sequence[Any]:
        results = function(*arguments)
        return results if isinstance(results, tuple) else [] if results is None else [results]

    return run


def _interpreted(module: ir.Op, name: str, options: argparse.Namespace) -> Runner:
    def run(arguments: Sequence[Array]) -> Sequence[Any]:
        return interpret(
            module,
            name,
            arguments,
            write=sys.stdout.write,
            check_leaks=options.as_written,
        )

    return run


def _report_time(
    compiling: float, seconds: list[float], call: Callable[[], object], repeats: bool
) -> None:
    while repeats and sum(seconds) < _TIMING_SECONDS and len(seconds) < _MOST_TIMED_CALLS:
        start = time.perf_counter()
        call()
        seconds.append(time.perf_counter() - start)
    calls = f" (the median of {len(seconds)} calls)" * (len(seconds) > 1)
    print(
        f"compile: {compiling:.2f} s\nrun: {statistics.median(seconds) * 1e3:.3f} ms{calls}",
        file=sys.stderr,
    )
