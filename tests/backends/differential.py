"""Runs many small programs in one compilation, and compares their output with the interpreter's."""

import math
import re

from lamina.api.module import load
from lamina.driver.compilation import build
from lamina.driver.options import Options
from lamina.interpreter import interpret
from lamina.targets.host import host_machine

_NUMBER = re.compile(r"(-?(?:nan|inf|\d[\d.]*(?:e[-+]\d+)?))")


def program_of(bodies, symbols=""):
    """Each body becomes a function, whose output follows a line of `#`."""
    functions = (
        f'func.func private @case{number}() {{\nvector.print str "#\\n"\n{body}\nreturn\n}}\n'
        for number, body in enumerate(bodies)
    )
    calls = "".join(f"call @case{number}() : () -> ()\n" for number in range(len(bodies)))
    return f"{symbols}\n{''.join(functions)}func.func @main() {{\n{calls}return\n}}"


def agree(line, expected, tolerance):
    """A NaN's sign means nothing. An error is relative to the greatest number of its line."""
    if line.replace("-nan", "nan") == expected.replace("-nan", "nan"):
        return True
    found, wanted = _NUMBER.split(line), _NUMBER.split(expected)
    if not tolerance or found[::2] != wanted[::2]:
        return False
    found, wanted = (list(map(float, words[1::2])) for words in (found, wanted))
    allowed = tolerance * max(filter(math.isfinite, map(abs, wanted)), default=0)
    pairs = zip(found, wanted, strict=True)
    return all(x == y or abs(x - y) <= allowed or (x != x and y != y) for x, y in pairs)


def disagreements(cases, read_output, symbols="", **options):
    """`cases` are pairs of a body and a tolerance. `read_output` gives what was printed since."""
    text, printed = program_of([body for body, _ in cases], symbols), []
    interpret(load(text), "main", write=printed.append)
    build(load(text), Options(host_machine(), **options)).main()
    outputs = (output.split("#\n")[1:] for output in (read_output(), "".join(printed)))
    return [
        f"{body}\nline {number}: compiled {line}, interpreted {expected}"
        for (body, tolerance), *both in zip(cases, *outputs, strict=True)
        for number, (line, expected) in enumerate(zip(*map(str.splitlines, both), strict=True))
        if not agree(line, expected, tolerance)
    ]
