"""Finding the first pass that changes what a program does."""

import io
import math
from collections.abc import Iterator, Sequence
from itertools import zip_longest
from typing import Any, NamedTuple

import numpy as np

from lamina import ir
from lamina.driver.boundary import outputs_of
from lamina.driver.pipeline import interpretable
from lamina.interpreter import MemoryFault, interpret
from lamina.interpreter.machine import semantics_of
from lamina.rewrite import Step, run_pipeline
from lamina.runtime.arguments import Array
from lamina.runtime.dtypes import dtype_of
from lamina.runtime.sparse import flattened, has_sparse
from lamina.spec import FunctionLike

#: Passes may reassociate sums, so floats may differ by this share of an array's largest element.
_TOLERANCE = 1e-4
_FREEING = (
    "ownership-based-buffer-deallocation",
    "buffer-deallocation",
    "buffer-deallocation-pipeline",
)


class _Behaviour(NamedTuple):
    printed: str
    #: The results, and the arguments as the call left them, each with what it is called.
    arrays: dict[str, Any]
    leak: ir.Error | None


def _observe(
    module: ir.Op, name: str, arguments: Sequence[Array], buffers: Sequence[int]
) -> _Behaviour:
    output, leaks = io.StringIO(), list[ir.Error]()
    copies = [
        argument.copy() if argument.ndim or i in buffers else argument
        for i, argument in enumerate(arguments)
    ]
    function = module.symbols()[name]  # type: ignore[attr-defined]
    moved = outputs_of(function)
    types = function.signature.inputs[len(function.signature.inputs) - len(moved) :]
    outputs = [np.zeros(type.shape, dtype_of(type)) for type in types]
    results = interpret(
        interpretable(module), name, copies + outputs, write=output.write, on_leak=leaks.append
    )
    for position, array in zip(moved, outputs, strict=True):
        results.insert(position, array)
    arrays = {f"result {i}": result for i, result in enumerate(results)}
    arrays |= {f"argument {i}": copies[i] for i in buffers}
    return _Behaviour(output.getvalue(), arrays, next(iter(leaks), None))


def _same_word(old: str, new: str) -> bool:
    try:
        is_float = not (old + new).replace("-", "").replace(",", "").isdecimal()
        return old == new or (
            is_float
            and math.isclose(float(old.rstrip(",")), float(new.rstrip(",")), rel_tol=_TOLERANCE)
        )
    except ValueError:
        return False


def _difference(before: _Behaviour, after: _Behaviour) -> str | None:
    lines = zip_longest(before.printed.splitlines(), after.printed.splitlines(), fillvalue="")
    for number, (old, new) in enumerate(lines, 1):
        if not all(
            _same_word(*pair) for pair in zip_longest(old.split(), new.split(), fillvalue="")
        ):
            return f"line {number} of the output was '{old}', and is now '{new}'"
    if before.arrays.keys() != after.arrays.keys():
        return "the number of results differs"
    for what, value in before.arrays.items():
        was, now = np.asarray(value), np.asarray(after.arrays[what])
        if was.shape != now.shape:
            return f"{what} had the shape {was.shape}, and now has {now.shape}"
        if was.dtype.kind in "biu":
            is_same = was == now
        else:
            was, now = was.astype(complex), now.astype(complex)
            scale = np.abs(was[np.isfinite(was)]).max(initial=0)
            is_same = np.isclose(now, was, rtol=0, atol=_TOLERANCE * scale, equal_nan=True)
        if not is_same.all():
            at = tuple(int(index) for index in np.argwhere(np.atleast_1d(~is_same))[0][: was.ndim])
            old, new = np.asarray(value)[at], np.asarray(after.arrays[what])[at]
            return f"{what}{list(at) or ''} was {old}, and is now {new}"
    return None


def _blame(step: Step, what: str, error: ir.Error) -> ir.Error:
    error.message = f"the pass '{step.definition.name}' {what}: {error.message}"
    return error


def _has_tensors(module: ir.Op) -> bool:
    return any(ir.is_tensor(type) for op in module.walk() for type in op.result_types)


def check_passes(
    module: ir.Op, function: FunctionLike, arguments: Sequence[Array], steps: Sequence[Step]
) -> Iterator[str]:
    """Gives a line for each pass that is sound, and raises `ir.Error` at the first that is not.

    A leak counts after a pass that frees, and where the program had neither leaks nor tensors.
    """
    name, loc = function.sym_name, function.loc
    inputs = flattened(function.signature).inputs
    buffers = [index for index, type in enumerate(inputs) if ir.is_memref(type)]
    if has_sparse(function.signature):
        from lamina.runtime.sparse.function import SparseSignature

        fields = SparseSignature(name, function.signature, loc).fields_of(arguments)
        arguments = list(map(np.asarray, fields))
    try:
        last = expected = _observe(module, name, arguments, buffers)
    except ir.Error as error:
        raise error.note("this happens before any pass has run", ir.UNKNOWN) from None
    for step in steps:
        must_not_leak = step.definition.name in _FREEING or not (last.leak or _has_tensors(module))
        run_pipeline(module, [step])
        if any(op.dialect == "llvm" and not semantics_of(type(op)) for op in module.walk()):
            yield (
                f"{step.definition.name}: reaches the llvm dialect,"
                " which is not interpreted, so checking ends"
            )
            return
        try:
            last = _observe(module, name, arguments, buffers)
        except ir.Error as error:
            raise _blame(
                step,
                "breaks memory safety" if isinstance(error, MemoryFault) else "breaks the program",
                error,
            ) from None
        if difference := _difference(expected, last):
            raise _blame(step, "changes the result", ir.Error(difference, loc))
        if last.leak and must_not_leak:
            raise _blame(step, "breaks memory safety", last.leak)
        yield f"{step.definition.name}: ok"
