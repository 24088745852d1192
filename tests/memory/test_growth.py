"""The code that frees buffers grows in proportion to the program."""

import pytest

from lamina.api.module import load
from lamina.driver.catalog import announce_builtin_passes
from lamina.rewrite import parse_pipeline, run_pipeline

T = "memref<4xf32>"
USE = f"func.call @use(%a{{}}) : ({T}) -> ()"


def early_exits(count):
    """Each exit leaves with all the buffers that are still to be used."""
    lines = [f"%a{i} = memref.alloc() : {T}" for i in range(count)]
    for i in range(count):
        lines += f"cf.cond_br %c, ^exit, ^b{i}", f"^b{i}:", USE.format(i)
    return [*lines, "cf.br ^exit", "^exit:"]


def late_exits(count):
    """Each exit leaves with all the buffers made so far."""
    lines = []
    for i in range(count):
        lines += f"%a{i} = memref.alloc() : {T}", f"cf.cond_br %c, ^exit, ^b{i}", f"^b{i}:"
    return [*lines, *map(USE.format, range(count)), "cf.br ^exit", "^exit:"]


def diamonds(count):
    lines = [f"%a0 = memref.alloca() : {T}"]
    for i in range(count):
        lines += f"cf.cond_br %c, ^j{i}(%a{i} : {T}), ^b{i}", f"^b{i}:"
        lines += f"%n{i} = memref.alloc() : {T}", f"cf.br ^j{i}(%n{i} : {T})"
        lines += f"^j{i}(%a{i + 1}: {T}):", USE.format(i + 1)
    return lines


def borrowing_chain(count):
    """Each result may be any buffer before it."""
    lines = [f"%a0 = memref.alloc() : {T}"]
    for i in range(count):
        lines += f"%n{i} = memref.alloc() : {T}", f"%a{i + 1} = arith.select %c, %a{i}, %n{i} : {T}"
        lines.append(USE.format(i))
    return [*lines, USE.format(count)]


def ops_after_freeing(lines):
    announce_builtin_passes()
    body = "\n".join(lines)
    module = load(f"func.func private @use({T})\nfunc.func @f(%c: i1) {{\n{body}\nreturn\n}}")
    run_pipeline(module, parse_pipeline("ownership-based-buffer-deallocation"))
    return len(module.walk())


@pytest.mark.parametrize("shape", [early_exits, late_exits, diamonds, borrowing_chain])
def test_four_times_the_program_gets_four_times_the_code(shape):
    assert ops_after_freeing(shape(80)) <= 4.2 * ops_after_freeing(shape(20))
