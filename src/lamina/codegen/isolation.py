"""Runs code generation in a child process, since LLVM aborts on IR that it cannot compile."""

import faulthandler
import os
import re
import resource
import signal
import tempfile
import warnings
from collections.abc import Callable
from contextlib import suppress
from typing import IO, NoReturn

import llvmlite.binding as llvm

from lamina import ir
from lamina.codegen.llvm_ir.modules import hidden_name
from lamina.spec import SymbolTable

_MAX_QUOTED = 200
#: Ends the output of a job that has succeeded.
_DONE = b"\0lamina: done"


def _serve(job: Callable[[], bytes], output: IO[bytes], log: IO[bytes]) -> NoReturn:
    try:
        os.dup2(log.fileno(), 2)
        faulthandler.disable()
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        # Arm's back end does not ask for conversions of wider integers to be expanded.
        llvm.set_option("lamina", "-expand-fp-convert-bits=128")
        output.write(job() + _DONE)
        output.flush()
        os._exit(0)
    finally:
        os._exit(1)


def _failure(log: str, module: SymbolTable, target: str) -> ir.Error:
    first = log.strip().partition("\n")[0]
    noise = r"^(LLVM ERROR|error): |^.*: (?=Assertion)|0x[0-9a-f]+: "
    reason = re.sub(noise, "", first)[:_MAX_QUOTED]
    functions = {hidden_name(name): op for name, op in module.symbols().items()}
    named = re.search(r"^In function: (.*)", log, re.M)
    culprit = functions.get(named[1], module) if named else module
    message = f"LLVM cannot generate this code for '{target}'" + f": {reason}" * bool(reason)
    return ir.Error(message, culprit.loc)


def _wait_for(child: int) -> None:
    with suppress(ChildProcessError):  # If SIGCHLD is ignored, the child leaves no status.
        os.waitpid(child, 0)


def isolated(job: Callable[[], bytes], module: SymbolTable, target: str) -> bytes:
    """Run `job` in a forked child, and return its result. If the child dies, raise `ir.Error`."""
    with tempfile.TemporaryFile() as output, tempfile.TemporaryFile() as log:
        # Forking is safe: the child uses only LLVM, and jit.py delays a fork until no thread is in
        # LLVM.
        with warnings.catch_warnings(action="ignore"):
            if not (child := os.fork()):
                _serve(job, output, log)
        try:
            _wait_for(child)
        except KeyboardInterrupt:
            os.kill(child, signal.SIGKILL)
            _wait_for(child)
            raise
        output.seek(0)
        if (data := output.read()).endswith(_DONE):
            return data.removesuffix(_DONE)
        log.seek(0)
        raise _failure(log.read().decode(errors="replace"), module, target)
