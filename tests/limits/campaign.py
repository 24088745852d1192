"""Tries the extreme programs at full size, each in a process with 4 GB of address space.

python -m tests.limits.campaign {excesses,nests,blocks,ops} [--size N] [--only NAME]... [--way WAY]...
"""

import argparse
import os
import resource
import sys
import tempfile
import threading
import time
import traceback
import warnings
from pathlib import Path

import lamina
from lamina import ir
from lamina.api.module import load
from lamina.cli import opt
from lamina.cli.main import main as command
from lamina.driver.catalog import announce_builtin_passes
from lamina.rewrite import Step, run_pipeline
from lamina.rewrite.passes import find_pass, pass_names

from . import programs

FAMILIES = {
    "excesses": (programs.EXCESSES, 200_000),
    "nests": (programs.NESTS, 1000),
    "blocks": (programs.BLOCK_CHAINS, 20_000),
    "ops": (programs.OP_CHAINS, 100_000),
}


def _compile(path):
    try:
        print(lamina.compile(Path(path), cache=False).main())
    except lamina.Error as error:
        print(error)


def _in_thread(path):
    thread = threading.Thread(target=_compile, args=[path])
    thread.start()
    thread.join()


def _through_every_pass(path):
    """Each starts from the program as it is written. A pass may refuse it, but not for its size."""
    module, slowest = load(Path(path)), (0, "")
    for name in pass_names():
        start = time.process_time()
        try:
            with ir.Transaction() as transaction, warnings.catch_warnings(action="ignore"):
                run_pipeline(module, [Step.named(name)], verify_each=False)
                slowest = max(slowest, (time.process_time() - start, name))
                transaction.roll_back()
        except ir.Error as error:
            if "limit of" in error.message:
                print(f"{name}: {error.message}")
    print(f"{len(pass_names())} passes; the slowest is {slowest[1]}, at {slowest[0]:.1f} s")


#: Any other way is taken for flags of lamina-opt.
WAYS = {
    "run": lambda path: command(["run", path, "--no-cache"]),
    "sanitize": lambda path: command(["run", path, "--no-cache", "--sanitize"]),
    "interpret": lambda path: command(["run", path, "--interpret"]),
    "explain": lambda path: command(["explain", path, "-o", os.devnull]),
    "thread": _in_thread,
    "passes": _through_every_pass,
}


def attempt(way, path, seconds):
    """The CPU seconds, the peak megabytes and the outcome."""
    with tempfile.TemporaryFile("w+") as log:
        if not (child := os.fork()):
            try:
                resource.setrlimit(resource.RLIMIT_AS, (4 << 30, 4 << 30))
                resource.setrlimit(resource.RLIMIT_CPU, (seconds, seconds + 1))
                os.dup2(log.fileno(), 1)
                os.dup2(log.fileno(), 2)
                flags = [f"-{flag}" for flag in way.split(",")]
                WAYS[way](path) if way in WAYS else opt.main([path, *flags, "-o", os.devnull])
            except BaseException:
                traceback.print_exc(-3)
            finally:
                sys.stdout.flush()
                os._exit(0)
        _, status, usage = os.wait4(child, 0)
        log.seek(0)
        text = log.read().replace(path, "")
    outcome = f"CRASH {text[-700:]}" if "Traceback" in text else text.partition("\n")[0][:150]
    if status:
        outcome = f"SIGNAL {os.WTERMSIG(status)} {outcome}"
    return usage.ru_utime + usage.ru_stime, usage.ru_maxrss >> 10, outcome


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("family", choices=FAMILIES)
    parser.add_argument("--size", type=int)
    parser.add_argument("--seconds", type=int, default=300, help="of CPU, for each attempt")
    parser.add_argument("--only", action="append")
    parser.add_argument("--way", action="append", help=f"{', '.join(WAYS)}, or PASS,PASS...")
    options = parser.parse_args()
    makers, size = FAMILIES[options.family]
    announce_builtin_passes()
    for name in pass_names():  # Once, for all the children.
        find_pass(name)
    lamina.compile(programs.main("%r = arith.addf %x, %x : f32"), cache=False)
    for name in options.only or makers:
        with tempfile.NamedTemporaryFile("w", suffix=".mlir") as file:
            file.write(makers[name](options.size or size))
            file.flush()
            for way in options.way or ["canonicalize,cse", "run", "thread"]:
                seconds, megabytes, outcome = attempt(way, file.name, options.seconds)
                print(
                    f"{name:20} {way:18} {seconds:6.1f} s {megabytes:5} MB  {outcome}", flush=True
                )


if __name__ == "__main__":
    main()
