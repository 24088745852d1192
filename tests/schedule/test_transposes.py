"""Transposes whose sizes are no multiple of the vectors' length."""

import numpy as np
import pytest

import lamina

SHAPES = [(9, 17), (33, 5), (5, 33), (49, 64), (131, 263), (1, 40), (0, 9)]


def compiled(rows, columns, **options):
    a, b = f"tensor<3x{rows}x{columns}xf32>", f"tensor<3x{columns}x{rows}xf32>"
    source = f"""func.func @f(%a: {a}, %b: {b}) -> {b} {{
      %r = linalg.transpose ins(%a : {a}) outs(%b : {b}) permutation = [0, 2, 1]
      return %r : {b}
    }}"""
    return lamina.compile(source, **options).f


@pytest.mark.parametrize("options", [{"threads": 2}, {"sanitize": True}])
def test_the_last_square_stays_inside(options):
    dynamic = compiled("?", "?", **options)
    for rows, columns in SHAPES:
        x = np.arange(3 * rows * columns, dtype=np.float32).reshape(3, rows, columns)
        wanted = x.transpose(0, 2, 1)
        for function in dynamic, compiled(rows, columns, **options), compiled("?", columns):
            np.testing.assert_array_equal(function(x, np.zeros(wanted.shape, x.dtype)), wanted)
