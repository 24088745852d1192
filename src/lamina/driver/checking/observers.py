"""Calls a module in the interpreter, or as unoptimized code under the sanitizer."""

import io
import multiprocessing
import os
import tempfile
import time
import warnings
from collections.abc import Callable, Sequence
from multiprocessing.connection import Connection
from typing import Any, NamedTuple

import numpy as np

from lamina import ir
from lamina.driver.boundary import aliases_of, outputs_of, plain_function
from lamina.driver.checking.behaviour import Behaviour
from lamina.driver.compilation import build
from lamina.driver.options import Options
from lamina.driver.pipeline import interpretable
from lamina.interpreter import MemoryFault, interpret
from lamina.ir.location import file_position
from lamina.runtime.arguments import Array
from lamina.runtime.dtypes import dtype_of
from lamina.targets.host import host_machine

#: Phrases that identify an error message as a report of the sanitizer.
_MEMORY_FAULTS = "leak", "free", "out of bounds", "uninitialised"


class Callee(NamedTuple):
    name: str
    #: The positions of the arguments that the function may write to.
    buffers: Sequence[int]


def _call(
    module: ir.Op, callee: Callee, arguments: Sequence[Array], run: Callable[[list[Any]], list[Any]]
) -> dict[str, Any]:
    """Call a function, and return its results and the final contents of its buffer arguments.

    Results that a pass has turned into arguments are reported at their original positions.
    """
    copies = [x.copy() if x.ndim or n in callee.buffers else x for n, x in enumerate(arguments)]
    function = module.symbols()[callee.name]  # type: ignore[attr-defined]
    moved, aliases = outputs_of(function), aliases_of(function)
    types = function.signature.inputs[len(function.signature.inputs) - len(moved) :]
    outputs = [np.zeros(type.shape, dtype_of(type)) for type in types]
    results = run(copies + outputs)
    taken_out = dict(zip(moved, outputs, strict=True)) | {n: copies[x] for n, x in aliases.items()}
    for position in sorted(taken_out):
        results.insert(position, taken_out[position])
    arrays = {f"result {n}": result for n, result in enumerate(results)}
    return arrays | {f"argument {n}": copies[n] for n in callee.buffers}


class Interpreted:
    def __init__(self, module: ir.Op, callee: Callee, max_steps: int) -> None:
        self._module, self._callee, self._max_steps = interpretable(module), callee, max_steps

    def observe(self, arguments: Sequence[Array], refuses_poison: bool = False) -> Behaviour:
        output, leaks = io.StringIO(), list[ir.Error]()

        def run(values: list[Any]) -> list[Any]:
            return interpret(
                self._module,
                self._callee.name,
                values,
                write=output.write,
                on_leak=leaks.append,
                max_steps=self._max_steps,
                refuses_poison=refuses_poison,
            )

        arrays = _call(self._module, self._callee, arguments, run)
        return Behaviour(output.getvalue(), arrays, next(iter(leaks), None))


class Compiled:
    """Runs a module as compiled code, in a child process that isolates crashes and hangs."""

    def __init__(self, module: ir.Op, callee: Callee, as_written: bool) -> None:
        self._module, self._callee, copy = module, callee, ir.clone(module)
        plain_function(copy.symbols()[callee.name])  # type: ignore[attr-defined]
        options = Options(host_machine(), sanitize=True, as_written=as_written, optimize=False)
        self._function = build(copy, options)[callee.name]
        #: The first call may take any time, and sets the limit for the others.
        self._max_seconds: float | None = None

    def _serve(self, arguments: Sequence[Array], pipe: Connection, output: int) -> None:
        def run(values: list[Any]) -> list[Any]:
            results = getattr(self._function, "dense", self._function)(*values)
            return [*results] if isinstance(results, tuple) else [results] * (results is not None)

        os.dup2(output, 1)
        try:
            pipe.send(_call(self._module, self._callee, arguments, run))
        except ir.Error as error:
            pipe.send((error.message, file_position(error.loc) or ir.UNKNOWN))
        except (TypeError, ValueError) as error:
            pipe.send((str(error), ir.UNKNOWN))

    def observe(self, arguments: Sequence[Array], refuses_poison: bool = False) -> Behaviour:
        context, start = multiprocessing.get_context("fork"), time.monotonic()
        reader, writer = context.Pipe(duplex=False)
        with reader, tempfile.TemporaryFile("w+", errors="replace") as output:
            child = context.Process(target=self._serve, args=(arguments, writer, output.fileno()))
            with writer, warnings.catch_warnings(action="ignore"):  # The child starts no threads.
                child.start()
            try:
                if not reader.poll(self._max_seconds):
                    raise ir.Error("it does not finish", self._module.loc)
                outcome = reader.recv()
            except EOFError:
                raise MemoryFault("it crashes", self._module.loc) from None
            finally:
                child.kill()
                child.join()
            self._max_seconds = self._max_seconds or 5 + 10 * (time.monotonic() - start)
            if isinstance(outcome, tuple):
                is_memory = any(words in outcome[0] for words in _MEMORY_FAULTS)
                raise (MemoryFault if is_memory else ir.Error)(*outcome)
            output.seek(0)
            return Behaviour(output.read(), outcome, None)
