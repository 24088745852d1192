"""`tensor.bitcast` takes integers with a sign, which `arith.bitcast` does not."""

import numpy as np
import pytest

import lamina

DTYPES = {"f32": np.float32, "i32": np.int32, "si32": np.int32, "ui32": np.uint32}


@pytest.mark.parametrize(("old", "new"), [("f32", "ui32"), ("ui32", "f32"), ("si32", "ui32")])
def test_the_bits_are_kept(old, new):
    program = lamina.compile(f"""
        func.func @f(%a: tensor<37x{old}>) -> tensor<37x{new}> {{
          %r = tensor.bitcast %a : tensor<37x{old}> to tensor<37x{new}>
          return %r : tensor<37x{new}>
        }}""")
    given = np.linspace(-9, 9, 37, dtype=np.float32).view(DTYPES[old])
    np.testing.assert_array_equal(program.f(given), given.view(DTYPES[new]), strict=True)
