"""Holds the memory passes and the compiled code against the interpreter, on random programs.

python -m tests.fuzz.campaign COUNT [--first SEED] [--compile-every N]
"""

import argparse
import io
import os
import sys
import tempfile
from contextlib import contextmanager

from lamina import ir
from lamina.api.module import load
from lamina.driver.catalog import announce_builtin_passes
from lamina.driver.compilation import build
from lamina.driver.options import Options
from lamina.interpreter import interpret
from lamina.rewrite import parse_pipeline, run_pipeline
from lamina.targets.host import host_machine
from lamina.text import print_op

from .generator import generate

BUFFERIZE = "one-shot-bufferize{bufferize-function-boundaries %s}"
IDENTITY = "function-boundary-type-conversion=identity-layout-map"
SIMPLIFY = "canonicalize{region-simplify=aggressive}"
FREE = "ownership-based-buffer-deallocation"
PIPELINES = [
    f"{BUFFERIZE % ''}, {FREE}",
    f"{BUFFERIZE % IDENTITY}, {FREE}",
    f"{BUFFERIZE % ''}, buffer-deallocation-pipeline",
    f"{SIMPLIFY}, cse, {BUFFERIZE % ''}, {SIMPLIFY}, {FREE}, {SIMPLIFY}",
    f"eliminate-empty-tensors, {BUFFERIZE % IDENTITY}, {FREE}, buffer-arena",
    f"{BUFFERIZE % ''}, buffer-hoisting, buffer-loop-hoisting, promote-buffers-to-stack, {FREE}",
    f"inline, {BUFFERIZE % 'copy-before-write'}, {FREE}",
]


def printed(module, **options):
    output = io.StringIO()
    interpret(module, "main", write=output.write, **options)
    return output.getvalue()


@contextmanager
def native_output():
    """Gives a file that receives what compiled code prints."""
    sys.stdout.flush()
    saved = os.dup(1)
    with tempfile.TemporaryFile("w+") as file:
        os.dup2(file.fileno(), 1)
        try:
            yield file
        finally:
            os.dup2(saved, 1)
            os.close(saved)


def check_passes(seed):
    announce_builtin_passes()
    module = load(generate(seed))
    expected = printed(module)
    run_pipeline(module, parse_pipeline(PIPELINES[seed % len(PIPELINES)]))
    assert printed(module, check_leaks=True) == expected
    once = print_op(module)
    run_pipeline(module, parse_pipeline(FREE))
    assert print_op(module) == once, "a second run of the deallocator changed the program"


def check_compiled(seed):
    """Under the sanitizer. Every other program is also optimized, as it is without it."""
    module = load(generate(seed))
    expected = printed(module)
    main = build(
        module, Options(host_machine(), sanitize=True, optimize=seed % 4 < 2, level=0)
    ).main
    with native_output() as output:
        main()
        output.seek(0)
        assert output.read() == expected


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("count", type=int)
    parser.add_argument("--first", type=int, default=0)
    parser.add_argument("--compile-every", type=int, default=1)
    options, failures = parser.parse_args(), 0
    for seed in range(options.first, options.first + options.count):
        try:
            check_passes(seed)
            if options.compile_every and seed % options.compile_every == 0:
                check_compiled(seed)
        except (AssertionError, ir.Error, ir.MisuseError) as error:
            failures += 1
            print(f"seed {seed}: {str(error) or 'wrong output'}", flush=True)
    print(f"{options.count - failures} of {options.count} programs agree")
    return bool(failures)


if __name__ == "__main__":
    sys.exit(main())
