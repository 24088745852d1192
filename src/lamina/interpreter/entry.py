"""Calls a function of a module with Python numbers and NumPy arrays."""

from collections.abc import Callable, Sequence
from numbers import Complex, Integral, Real
from typing import Any

import numpy as np

from lamina import ir
from lamina.dialects import func
from lamina.interpreter import ops  # noqa: F401 (importing it registers the semantics)
from lamina.interpreter.heap import Buffer
from lamina.interpreter.machine import Machine
from lamina.interpreter.values import Array, Undefined, array_of
from lamina.ir.errors import suggestion
from lamina.runtime.dtypes import dtype_of
from lamina.spec import FunctionLike, SymbolTable, fit_number
from lamina.text import raised_recursion_limit


def interpret(
    module: ir.Op,
    name: str,
    arguments: Sequence[Any] = (),
    *,
    write: Callable[[str], object],
    check_leaks: bool = False,
    on_leak: Callable[[ir.Error], object] | None = None,
    max_steps: int | None = None,
    refuses_poison: bool = False,
) -> list[Any]:
    """Run a function of a verified module, and pass what it prints to `write`.

    A memref argument is written back to its array. Returned buffers do not count as leaks.
    Undefined elements come back as zeros, but with `refuses_poison` poison is an error.
    """
    symbols = module.symbols() if isinstance(module, SymbolTable) else {}
    function = symbols.get(name)
    if not isinstance(function, FunctionLike) or function.is_declaration:
        hint = suggestion(name, symbols.keys() - {name})
        raise ir.Error(f"the module defines no function '@{name}'{hint}", module.loc)
    m = Machine(write, max_steps)
    try:
        with raised_recursion_limit():
            results = _call(m, function, arguments, refuses_poison)
    except ir.Error as error:
        if error.loc is ir.UNKNOWN:
            error.loc = function.loc
        raise
    if leak := m.heap.leak():
        if on_leak:
            on_leak(leak)
        if check_leaks:
            raise leak
    return results


def _refuse_poison(value: Any) -> None:
    if isinstance(value, Undefined) and value.fault is None:
        raise ir.Error("a result is poison", value.loc)
    for element in value.flat if isinstance(value, np.ndarray) else ():
        _refuse_poison(element)


def _call(
    m: Machine, function: FunctionLike, arguments: Sequence[Any], refuses_poison: bool
) -> list[Any]:
    inputs, outputs = function.signature.inputs, function.signature.results
    stated = func.stated_type(function)
    if len(arguments) != len(inputs):
        raise ir.Error(f"the function takes {len(inputs)} arguments, but got {len(arguments)}")
    values = []
    #: An array that is passed twice gets one buffer. Its initial bytes are kept to detect writes.
    lent: dict[int, tuple[Any, Buffer, bytes]] = {}
    for argument, type, own in zip(arguments, inputs, stated.inputs, strict=True):
        value = _imported(_as_type(argument, own, type), type)
        if ir.is_memref(type):
            if id(argument) not in lent:
                buffer = m.heap.allocate_as(type, value.shape, "argument", function.loc)
                lent[id(argument)] = (
                    argument,
                    buffer.fill_from(value),
                    bytes(buffer.allocation.data),
                )
            value = lent[id(argument)][1]
        values.append(value)

    try:
        results = m.call(function, values)
    except BaseException as failure:
        for callback in m.on_return:
            callback(failure)
        raise
    for callback in m.on_return:
        callback(None)

    for value in (*results, *values) if refuses_poison else ():
        is_live = isinstance(value, Buffer) and value.allocation.freed_at is None
        _refuse_poison(value.contents() if is_live else value)
    for array, buffer, before in lent.values():
        if buffer.allocation.data != before:
            if not array.flags.writeable:
                raise ir.Error("the function writes to an argument whose array is read-only")
            array[...] = _exported_array(buffer.contents(), buffer.element)
    typed = zip(results, outputs, stated.results, strict=True)
    exported = [_as_type(_exported(result, type), type, own) for result, type, own in typed]
    for result in results:
        if isinstance(result, Buffer) and result.allocation in m.heap.live:
            m.heap.free(result.allocation, function.loc)
    return exported


def _as_type(array: Any, old: ir.Type, new: ir.Type) -> Any:
    """View an array as a type that differs only in the signedness of its elements."""
    fits = old is not new and getattr(array, "dtype", None) == dtype_of(old)
    return array.view(dtype_of(new)) if fits else array


def _lanes(element: ir.Type) -> tuple[int, ...]:
    """Return the trailing dimensions that a vector element type adds to a NumPy array."""
    return element.shape if isinstance(element, ir.VectorType) else ()


def _imported(argument: Any, type: ir.Type) -> Any:
    if not isinstance(type, ir.ShapedType | ir.UnrankedType):
        return _imported_number(argument, type)
    element = type.element_type
    dtype, lanes = dtype_of(element), _lanes(element)
    if not isinstance(argument, np.ndarray) or argument.dtype != dtype:
        raise ir.Error(f"an argument of type {type} must be a NumPy array of {dtype}")
    shape = argument.shape[: argument.ndim - len(lanes)]
    expected = (*(type.shape if isinstance(type, ir.ShapedType) else shape), *lanes)
    if argument.ndim != len(expected) or not ir.sizes_agree(argument.shape, expected):
        raise ir.Error(f"an argument of type {type} cannot have the shape {argument.shape}")
    if isinstance(element, ir.VectorType):
        return array_of(shape, (_imported(row, element) for row in argument.reshape(-1, *lanes)))
    return array_of(shape, (fit_number(number, element) for number in argument.ravel().tolist()))


def _imported_number(argument: Any, type: ir.Type) -> Any:
    number = argument.item() if getattr(argument, "ndim", None) == 0 else argument
    kinds = {ir.IntegralType: Integral, ir.FloatType: Real, ir.ComplexType: Complex}
    if not any(isinstance(type, cls) and isinstance(number, kind) for cls, kind in kinds.items()):
        raise ir.Error(f"an argument of type {type} cannot be {argument!r}")
    return fit_number(number, type)


def _exported(value: Any, type: ir.Type) -> Any:
    if isinstance(type, ir.ShapedType | ir.UnrankedType):
        if isinstance(value, Undefined):
            raise value.error(ir.UNKNOWN)
        if isinstance(value, Buffer):
            value.require_live("result")
            value = value.contents()
        return _exported_array(value, type.element_type)
    if not isinstance(type, ir.IntegralType | ir.FloatType | ir.ComplexType):
        raise ir.Error(f"a result of type {type} cannot be returned to Python")
    number = fit_number(0, type) if isinstance(value, Undefined) else value
    return bool(number) if type is ir.I1 else number


def _exported_array(array: Array, element: ir.Type) -> Any:
    if ir.is_memref(element):
        raise ir.Error(f"elements of type {element} cannot be returned to Python")
    result = np.zeros((*array.shape, *_lanes(element)), dtype_of(element))
    for at, value in np.ndenumerate(array):
        if value is not None and not isinstance(value, Undefined):
            result[at] = _exported(value, element)
    return result
