"""Runs a program in the reference interpreter before and after a transformation."""

import re

import numpy as np

from lamina import ir
from lamina.analysis.verifier import verify
from lamina.driver.catalog import announce_builtin_passes
from lamina.interpreter import interpret
from lamina.rewrite import run_pipeline
from lamina.rewrite.pipeline import parse_pipeline
from lamina.runtime.dtypes import dtype_of
from lamina.text import parse_module, print_op

announce_builtin_passes()


def script(steps):
    """A module whose main sequence takes %root. `H` is a handle, and `3H` three of them."""
    steps = re.sub(r"\b(\d)H\b", lambda m: f"({', '.join('H' * int(m[1]))})", steps)
    steps = re.sub(r"\bH\b", "!transform.any_op", steps)
    return f"""module attributes {{transform.with_named_sequence}} {{
      transform.named_sequence @__transform_main(%root: !transform.any_op) {{
        {steps}
        transform.yield
      }}
    }}"""


def match(name, handle="%op"):
    return f'{handle} = transform.structured.match ops{{["{name}"]}} in %root : (H) -> H\n'


def patterns(*names):
    sets = "\n".join(f"transform.apply_patterns.{name}" for name in names)
    return f"transform.apply_patterns to %root {{\n{sets}\n}} : H\n"


def load(text):
    verify(module := parse_module(text))
    return module


def transformed(program, steps=None, passes=""):
    module = load(program + (script(steps) if steps else ""))
    applied = "transform-interpreter, test-transform-dialect-erase-schedule," * bool(steps)
    run_pipeline(module, parse_pipeline(applied + passes))
    return module


def arguments(module, given):
    """`given` has an item for each argument: a number, a shape, or None for the type's shape."""
    rng, inputs = np.random.default_rng(0), module.symbols()["f"].signature.inputs
    return [
        rng.integers(1, 9, item or type.shape).astype(dtype_of(type.element_type))
        if isinstance(type, ir.ShapedType)
        else item
        for type, item in zip(inputs, given or [None] * len(inputs), strict=True)
    ]


def observe(module, given):
    """The results, the arguments afterwards, and what is printed."""
    values, printed = arguments(module, given), []
    return [*interpret(module, "f", values, write=printed.append), *values, "".join(printed)]


def check(program, steps=None, *cases, passes=""):
    """Gives the text of the transformed program, which must behave as before in each case."""
    text = print_op(transformed(program, steps, passes))
    for given in cases or [None]:
        np.testing.assert_equal(observe(load(text), given), observe(load(program), given), text)
    return text
