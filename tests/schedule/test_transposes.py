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


def test_the_transpose_of_a_slice_moves_squares():
    a, b = "tensor<2x3x21x40xf32>", "tensor<2x40x21xf32>"
    maps = "affine_map<(n, i, j) -> (n, 2, j, i)>, affine_map<(n, i, j) -> (n, i, j)>"
    function = lamina.compile(f"""func.func @f(%a: {a}) -> {b} {{
      %e = tensor.empty() : {b}
      %r = linalg.generic {{indexing_maps = [{maps}], iterator_types = ["parallel", "parallel", "parallel"]}}
        ins(%a : {a}) outs(%e : {b}) {{
      ^bb0(%x: f32, %y: f32):
        linalg.yield %x : f32
      }} -> {b}
      return %r : {b}
    }}""").f
    x = np.arange(2 * 3 * 21 * 40, dtype=np.float32).reshape(2, 3, 21, 40)
    np.testing.assert_array_equal(function(x), x[:, 2].transpose(0, 2, 1))
    assert "squares" in lamina.profile(function, x).kernels[0].description
