"""`vector.print` and MLIR's runner utilities, with the same output as upstream's."""

import math
import threading
import time
from typing import Any

import numpy as np

from lamina import ir
from lamina.dialects import vector
from lamina.interpreter.heap import Buffer, elements_of
from lamina.interpreter.machine import Machine, semantics
from lamina.interpreter.values import defined
from lamina.spec import CallLike, FunctionLike

_PUNCTUATION = {"no_punctuation": "", "newline": "\n", "comma": ", ", "open": "( ", "close": " )"}
_PUNCTUATION_PRINTERS = {
    f"print{name.title()}": text for name, text in _PUNCTUATION.items() if text
}
_FLOATS = {"F16": ir.F16, "BF16": ir.BF16, "F32": ir.F32, "F64": ir.F64}
_NUMBER_PRINTERS: dict[str, ir.Type] = {
    f"print{name}": type for name, type in {**_FLOATS, "I64": ir.I64, "U64": ir.INDEX}.items()
}
_MEMREF_PRINTERS: dict[str, ir.Type] = {
    **{f"printMemref{name}": type for name, type in _FLOATS.items()},
    **{f"printMemrefI{type.bits}": type for type in (ir.I8, ir.I16, ir.I32, ir.I64)},
    "printMemrefInd": ir.INDEX,
    "printMemrefC32": ir.ComplexType(ir.F32),
    "printMemrefC64": ir.ComplexType(ir.F64),
}


def _number_text(number: Any, type: ir.Type) -> str:
    number = defined(number)
    if isinstance(type, ir.ComplexType):
        return "({},{})".format(*(_number_text(n, ir.F64) for n in (number.real, number.imag)))
    if isinstance(type, ir.IntegralType):
        is_unsigned = type is ir.INDEX or type.bits == 1
        return str(type.unsigned(number) if is_unsigned else type.wrap(number))
    return "-nan" if math.isnan(number) and math.copysign(1, number) < 0 else f"{number:g}"


def _vector_text(value: Any, type: ir.Type) -> str:
    if not isinstance(value, np.ndarray):
        return _number_text(value, type)
    return f"( {', '.join(_vector_text(part, type) for part in np.atleast_1d(value))} )"


@semantics(vector.Print)
def print_value(op: vector.Print, m: Machine) -> None:
    if op.string is not None:
        m.write(op.string)
        return
    text = _vector_text(m[op.source], ir.element_type(op.source.type)) if op.source else ""
    m.write(text + _PUNCTUATION[op.punctuation])


def _rows_text(value: Any, type: ir.Type, depth: int = 1) -> str:
    if isinstance(value, np.ndarray):
        separator = ", " + "\n" * (value.ndim > 1) + " " * depth
        return f"[{separator.join(_rows_text(part, type, depth + 1) for part in value)}]"
    if type is ir.I8:  # Upstream's C++ streams print an i8 as a character.
        return bytes([defined(value) & 0xFF]).decode("utf-8", "surrogateescape")
    return _number_text(value, type)


def _memref_text(container: Any, type: ir.Type, loc: ir.Location, m: Machine) -> str:
    data = _rows_text(np.atleast_1d(elements_of(container, loc)), type)
    if not isinstance(container, Buffer):
        container = m.heap.allocate(container.shape, type, "tensor", loc)
    return (
        f"Unranked Memref base@ = {container.address:#x} rank = {len(container.shape)}"
        f" offset = {container.offset} sizes = {list(container.shape)}"
        f" strides = {list(container.strides)} data = \n{data}\n"
    )


def call_external(op: CallLike, callee: FunctionLike, m: Machine) -> list[Any]:
    name, inputs, outputs = callee.sym_name, callee.signature.inputs, callee.signature.results
    arguments = m.all(op.call_arguments)

    def takes(type: ir.Type, *, shaped: bool) -> bool:
        if outputs or len(inputs) != 1:
            return False
        given = ir.element_type(inputs[0])
        if (ir.is_memref(inputs[0]) or ir.is_tensor(inputs[0])) != shaped:
            return False
        if isinstance(given, ir.IntegralType) and isinstance(type, ir.IntegralType):
            return given.bits == type.bits and (shaped or given is inputs[0])
        return (given if shaped else inputs[0]) is type

    if name == "rtclock" and not inputs and outputs == (ir.F64,):
        return [time.time()]
    if name == "mlirAsyncRuntimePrintCurrentThreadId" and not inputs and not outputs:
        m.write(f"Current thread id: {threading.get_ident()}\n")
    elif name in _PUNCTUATION_PRINTERS and not inputs and not outputs:
        m.write(_PUNCTUATION_PRINTERS[name])
    elif name in _NUMBER_PRINTERS and takes(_NUMBER_PRINTERS[name], shaped=False):
        m.write(_number_text(arguments[0], _NUMBER_PRINTERS[name]))
    elif name in _MEMREF_PRINTERS and takes(_MEMREF_PRINTERS[name], shaped=True):
        m.write(_memref_text(arguments[0], _MEMREF_PRINTERS[name], op.loc, m))
    else:
        raise op.error(f"needs the external function '@{name}' of type {callee.signature}")
    return []
