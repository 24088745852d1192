"""The C declarations of a built program's functions."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from lamina import ir

#: How each header starts.
SIGNATURE = "/* Written by lamina build"
_HEAD = """\
/* Written by lamina build for the target TARGET. Link with the C library, -lm and -pthread.
 *
 * A buffer is passed as a pointer to its descriptor. Element [i][j] is
 * aligned[offset + i * strides[0] + j * strides[1]]. Unless its type states a layout, an argument
 * must be contiguous and row-major, with offset 0. Arguments stay the caller's, and must not
 * overlap one that is written. Tensors are only read.
 *
 * A buffer, or a group of results, is returned through a first argument. Each returned buffer is
 * the caller's, to be released with free(allocated), and for an unranked one also free(descriptor).
 *
 * The functions may be called from any threads at once.
 */

#include <stdbool.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/* A fault, such as an index out of bounds, prints its place and aborts. If this is set, it gets the
 * message instead, and the function returns with no results. */
extern void (*lamina_fault_handler)(const char *message);

/* The lamina_try_ form of a function neither aborts nor calls the handler. It returns 0, or after a
 * fault 1, with no results and with the message in its last argument, which may be NULL. */
#ifndef LAMINA_ERROR
#define LAMINA_ERROR
typedef struct lamina_error {
  char message[4608];
} lamina_error;
#endif
"""
_TAIL = "#ifdef __cplusplus\n}\n#endif\n"
#: Not every C compiler has these types. Without them, a buffer's elements are declared as uint16_t.
_HALVES = {"f16": ("_Float16", "__FLT16_MAX__"), "bf16": ("__bf16", "__BFLT16_MAX__")}
_FLOATS = {"f32": "float", "f64": "double"}


class Declaration(NamedTuple):
    symbol: str
    #: The function's name and type in the source, for the comment above its prototype.
    name: str
    stated: ir.FunctionType
    #: The type after bufferization, with memrefs in place of tensors.
    lowered: ir.FunctionType
    #: The symbol of the variant that returns a status. None where the C program defines it.
    checked_symbol: str | None = None


class _NoCType(Exception):
    """Raised for a type that C cannot name, which is the exception's argument."""


def _comment(text: str) -> str:
    """Return a C comment, replacing any characters that could end it or splice lines."""
    plain = "".join(c if c.isprintable() and c.isascii() and c != "\\" else "_" for c in text)
    return f"/* {re.sub(r'(?<=[*])/|(?<=/)[*]', '_', plain).replace('??/', '??_')} */"


def _c_string(text: str) -> str:
    data = text.encode(errors="surrogateescape")
    return (
        '"' + "".join(chr(c) if chr(c).isalnum() and c < 128 else f"\\{c:03o}" for c in data) + '"'
    )


class _Header:
    def __init__(self) -> None:
        #: Each typedef has an include guard, since one C file may include the headers of several
        #: programs.
        self.types: dict[str, str] = {}
        self._names = set[str]()

    def _struct(self, name: str, fields: Sequence[str]) -> str:
        body = "".join(f"  {field};\n" for field in fields)
        return self._define(name, f"typedef struct {name} {{\n{body}}} {name};")

    def _define(self, name: str, text: str) -> str:
        guard = name.upper()
        self.types.setdefault(name, f"#ifndef {guard}\n#define {guard}\n{text}\n#endif\n")
        return name

    def _stored(self, type: ir.Type) -> str:
        """Return the C type of a value in memory."""
        name = str(type)
        if isinstance(type, ir.ComplexType):
            part = self._stored(type.element_type)
            return self._struct(f"lamina_{_tag(type)}", [f"{part} real", f"{part} imaginary"])
        if name in _HALVES:
            native, macro = _HALVES[name]
            known, bits = f"__extension__ typedef {native}", "typedef uint16_t"
            text = f"#ifdef {macro}\n{known} lamina_{name};\n#else\n{bits} lamina_{name};\n#endif"
            return self._define(f"lamina_{name}", text)
        if name in _FLOATS or name in ("i1", "!llvm.ptr"):
            return _FLOATS.get(name, "bool" if name == "i1" else "void *")
        if isinstance(type, ir.IntegralType | ir.FloatType) and 0 < type.bits <= 64:
            is_unsigned = isinstance(type, ir.FloatType) or name.startswith("u")
            return f"{'u' * is_unsigned}int{max(8, 1 << (type.bits - 1).bit_length())}_t"
        if isinstance(type, ir.UnrankedMemRefType):
            return self._struct("lamina_unranked_memref", ["int64_t rank", "void *descriptor"])
        if not isinstance(type, ir.MemRefType):
            raise _NoCType(type)
        try:
            element, tag = self._stored(type.element_type), _tag(type.element_type)
        except _NoCType:
            element, tag = "void", "void"
        extents = [f"int64_t {field}[{type.rank}]" for field in ("sizes", "strides")]
        fields = [f"{element} *allocated", f"{element} *aligned", "int64_t offset"]
        return self._struct(f"lamina_memref_{type.rank}d_{tag}", fields + extents * bool(type.rank))

    def _parameters(self, type: ir.Type, name: str) -> list[str]:
        if isinstance(type, ir.ComplexType):
            part = self._stored(type.element_type)
            return [f"{part} {name}_real", f"{part} {name}_imaginary"]
        return [f"{self._stored(type)} {'*' * ir.is_memref(type)}{name}"]

    def _identifier(self, symbol: str) -> str:
        name = re.sub(r"\W", "_", symbol, flags=re.ASCII)
        while name != symbol and name in self._names:
            name += "_"
        self._names.add(name)
        return name

    def _prototype(self, function: Declaration, symbol: str) -> str:
        name, results = self._identifier(symbol), function.lowered.results
        is_checked = symbol == function.checked_symbol
        parameters, returned = [], "int" if is_checked else "void"
        if len(results) > 1:
            fields = [f"{self._stored(type)} result{i}" for i, type in enumerate(results)]
            group = self._struct("_".join(["lamina_results", *map(_tag, results)]), fields)
            parameters.append(f"{group} *results")
        elif results and (
            is_checked or ir.is_memref(results[0]) or isinstance(results[0], ir.ComplexType)
        ):
            parameters.append(f"{self._stored(results[0])} *result")
        elif results:
            returned = self._stored(results[0])
        for number, type in enumerate(function.lowered.inputs):
            parameters += self._parameters(type, f"arg{number}")
        parameters += ["lamina_error *error"] * is_checked
        label = f" __asm__({_c_string(_assembled(symbol))})" * (name != symbol)
        text = f"{returned} {name}({', '.join(parameters) or 'void'}){label};"
        if len(text) > 100:
            text = (
                f"{returned} {name}(\n    " + ",\n    ".join(parameters or ["void"]) + f"){label};"
            )
        for kind, (_, macro) in _HALVES.items():  # A uint16_t would go in the wrong register.
            if any(each.startswith(f"lamina_{kind}") for each in (returned, *parameters)):
                text = f"#ifdef {macro}\n{text}\n#endif"
        return text

    def declare(self, functions: Sequence[Declaration]) -> list[str]:
        self._names.update(x for each in functions for x in (each.symbol, each.checked_symbol) if x)
        texts = []
        for function in functions:
            duty = ". The C program defines this one." * (not function.checked_symbol)
            try:
                symbols = filter(None, (function.symbol, function.checked_symbol))
                prototype = "\n".join(self._prototype(function, symbol) for symbol in symbols)
            except _NoCType as error:
                prototype = _comment(f"{function.symbol} is not declared: C has no {error.args[0]}")
            texts.append(f"{_comment(f'@{function.name}: {function.stated}{duty}')}\n{prototype}\n")
        return texts


def _assembled(symbol: str) -> str:
    """Quote an unusual symbol for an `__asm__` label, which GCC passes to the assembler as is."""
    if re.fullmatch(r"[\w.$]+", symbol, re.ASCII):
        return symbol
    return '"' + symbol.replace("\\", "\\\\").replace('"', '\\"') + '"'


def _tag(type: ir.Type) -> str:
    """Return the spelling of a type within the name of a struct."""
    if isinstance(type, ir.MemRefType):
        return f"{type.rank}d_{_tag(type.element_type)}"
    if isinstance(type, ir.UnrankedMemRefType):
        return "unranked"
    return re.sub(r"\W+", "_", str(type), flags=re.ASCII).strip("_")


def c_header(functions: Sequence[Declaration], target: str) -> str:
    header = _Header()
    prototypes = header.declare(functions)
    return "\n".join([_HEAD.replace("TARGET", target), *header.types.values(), *prototypes, _TAIL])
