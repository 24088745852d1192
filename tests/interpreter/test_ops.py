"""Runs the paragraphs of the files in `cases`. Each computes %r from the values of `GIVEN`.

A paragraph starts with `// name: type of %r = what %r must be`.
"""

import ast
import re
from pathlib import Path

import numpy as np
import pytest

MATRIX = np.array([[1, 2, 3], [4, 5, 6]], np.int32)
GIVEN = {
    "%t: tensor<2x3xi32>": MATRIX,
    "%m: memref<2x3xi32>": MATRIX,
    "%v: vector<2x3xi32>": MATRIX,
    "%row: vector<3xi32>": np.array([3, -1, 2], np.int32),
    "%mask: vector<3xi1>": np.array([True, False, True]),
    "%f: tensor<2x2xf32>": np.array([[1, 1], [0, 200]], np.float32),
}
SYMBOLS = """
func.func @twice(%x: i32) -> i32 { %y = arith.addi %x, %x : i32 return %y : i32 }
memref.global @counter : memref<i32> = dense<5>
"""


def cases():
    for path in sorted((Path(__file__).parent / "cases").iterdir()):
        for body in path.read_text().split("\n\n"):
            name, type, expected = re.match(r"// (\w+): (.*) = (.*)", body).groups()
            yield pytest.param(body, type, ast.literal_eval(expected), id=f"{path.stem}.{name}")


@pytest.mark.parametrize(("body", "type", "expected"), list(cases()))
def test_result(run, body, type, expected):
    arguments = {parameter: array.copy() for parameter, array in GIVEN.items()}
    assert np.asarray(run(body, type, SYMBOLS, arguments)).tolist() == expected
