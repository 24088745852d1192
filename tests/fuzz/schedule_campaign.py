"""Holds the default pipeline against the interpreter, on the programs of `structured.py`.

python -m tests.fuzz.schedule_campaign COUNT [--first SEED]

Successive programs take turns at each x86 level that the host runs, on one thread and on two.
"""

import argparse
import ctypes
import mmap
import os
import sys
import traceback
from itertools import product
from unittest.mock import patch

import numpy as np

from lamina import ir
from lamina.api.module import load
from lamina.driver import pipeline
from lamina.driver.compilation import build
from lamina.driver.options import Options
from lamina.interpreter import interpret
from lamina.runtime.dtypes import dtype_of
from lamina.schedule.auto import partitions
from lamina.targets.named import target_named

from .structured import generate

LEVELS = [t for t in map(target_named, ("x86-64", "avx2", "avx512")) if t.is_native]
SETTINGS = list(product(LEVELS or [target_named("host")], (1, 2)))


def before_unreadable_page(array):
    size = -(-array.nbytes // mmap.PAGESIZE) * mmap.PAGESIZE
    pages = np.frombuffer(mmap.mmap(-1, size + mmap.PAGESIZE), np.uint8)
    assert ctypes.CDLL(None).mprotect(ctypes.c_void_p(pages.ctypes.data + size), 1, 0) == 0
    copy = pages[size - array.nbytes : size].view(array.dtype).reshape(array.shape)
    copy[...] = array
    return copy


def draw(module, program, seed):
    rng, types = np.random.default_rng(seed), module.symbols()["f"].signature.inputs
    return [
        given
        if type is ir.INDEX
        else np.array(rng.integers(-2, 3, given[0])).astype(dtype_of(type))
        for given, type in zip(program.arguments, types, strict=True)
    ]


def accepted_script(program):
    """A script may refuse an op, and the automatic schedule then runs in its place."""
    if "xf8E" in program.text and '"reduction"' in program.text:
        return None  # A script that splits a sum makes each part round, and 8 bits soon show that.
    try:
        script = program.script and load(program.script)
        options = Options(SETTINGS[0][0].machine, schedule=script)
        pipeline.advance(load(program.text), options, pipeline.Stage.PREPARED)
    except ir.Error as error:
        assert "'transform." in error.message, error
        return None
    return script


def check(seed):
    program, (target, threads) = generate(seed), SETTINGS[seed // 7 % len(SETTINGS)]
    reference = load(program.text)
    arguments = draw(reference, program, seed)
    given = [before_unreadable_page(x) if isinstance(x, np.ndarray) else x for x in arguments]
    expected = interpret(pipeline.interpretable(reference), "f", arguments, write=print)
    options = Options(
        target.machine, schedule=accepted_script(program), threads=threads, target=target.name
    )
    with patch.object(partitions, "_MIN_WORK", 1):  # The interpreter cannot wait for more work.
        result = build(load(program.text), options).f(*given)
    for found, wanted in zip(
        [*[result] * len(expected), *given], [*expected, *arguments], strict=True
    ):
        np.testing.assert_array_equal(np.asarray(found) * 1.0, np.asarray(wanted) * 1.0)


def survives(seed):
    """In a process of its own, since a fault may be a crash."""
    if not (child := os.fork()):
        try:
            check(seed)
        except Exception as error:
            print(
                f"seed {seed}: {' '.join(traceback.format_exception_only(error))[:300]}", flush=True
            )
            os._exit(1)
        os._exit(0)
    status = os.waitpid(child, 0)[1]
    if os.WIFSIGNALED(status):
        print(f"seed {seed}: signal {os.WTERMSIG(status)}", flush=True)
    return not status


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("count", type=int)
    parser.add_argument("--first", type=int, default=0)
    options = parser.parse_args()
    for seed in range(3, 7):  # What these import and compile, no child has to.
        check(seed)
    agree = sum(map(survives, range(options.first, options.first + options.count)))
    print(f"{agree} of {options.count} programs agree")
    return agree != options.count


if __name__ == "__main__":
    sys.exit(main())
