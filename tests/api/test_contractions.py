"""The automatic schedule, for each kind of processor, against NumPy and under the sanitizer."""

import numpy as np
import pytest

from lamina.api.module import load
from lamina.api.pipeline import Options, to_buffers
from lamina.api.program import build
from lamina.rewrite import run_pipeline
from lamina.schedule.machine import Machine
from lamina.text import print_op

MACHINES = {
    "avx512": Machine(512, 32, 2**20),
    "avx2": Machine(256, 16, 2**15),
    "neon": Machine(128, 32, 2**15),
}
DTYPES = {"f32": np.float32, "f64": np.float64, "i32": np.int32}


def contraction(notation, sizes, element, dynamic):
    operands = notation.replace("->", ",").split(",")
    loops = ", ".join(sizes)
    maps = ", ".join(f"affine_map<({loops}) -> ({', '.join(operand)})>" for operand in operands)
    a, b, c = (
        f"tensor<{''.join(('?' if d in dynamic else str(sizes[d])) + 'x' for d in o)}{element}>"
        for o in operands
    )
    return f"""func.func @f(%a: {a}, %b: {b}, %c: {c}) -> {c} {{
      %r = linalg.contract indexing_maps = [{maps}] ins(%a, %b : {a}, {b}) outs(%c : {c}) -> {c}
      return %r : {c}
    }}"""


@pytest.mark.parametrize(
    ("machine", "notation", "sizes", "element", "dynamic"),
    [
        ("avx512", "mk,kn->mn", {"m": 13, "n": 75, "k": 530}, "f32", ""),
        ("avx512", "mk,nk->mn", {"m": 7, "n": 35, "k": 37}, "f32", "m"),
        ("avx2", "mk,nk->mn", {"m": 20, "n": 50, "k": 19}, "f32", "mnk"),
        ("avx2", "bkm,bkn->bnm", {"b": 2, "m": 9, "n": 17, "k": 11}, "f64", ""),
        ("neon", "mk,kn->mn", {"m": 8, "n": 21, "k": 16}, "i32", "n"),
        ("neon", "mk,k->m", {"m": 45, "k": 33}, "f32", ""),
    ],
)
def test_a_contraction_is_right_and_stays_in_bounds(machine, notation, sizes, element, dynamic):
    rng, operands = np.random.default_rng(0), notation.replace("->", ",").split(",")
    a, b, c = (rng.integers(-4, 5, [sizes[d] for d in o]).astype(DTYPES[element]) for o in operands)
    module = load(contraction(notation, sizes, element, dynamic))
    result = build(module, Options(MACHINES[machine], sanitize=True, level=0)).f(a, b, c)
    np.testing.assert_array_equal(result, c + np.einsum(notation, a, b))


@pytest.mark.parametrize(
    ("machine", "tile"), [("avx512", "6x64"), ("avx2", "6x16"), ("neon", "6x16")]
)
def test_a_register_tile_is_carried_and_a_transpose_costs_no_buffer(machine, tile):
    module = load("""
    func.func @f(%x: tensor<48x96xf32>, %w: tensor<128x96xf32>, %c: tensor<48x128xf32>) -> tensor<48x128xf32> {
      %e = tensor.empty() : tensor<96x128xf32>
      %t = linalg.transpose ins(%w : tensor<128x96xf32>) outs(%e : tensor<96x128xf32>) permutation = [1, 0]
      %r = linalg.matmul ins(%x, %t : tensor<48x96xf32>, tensor<96x128xf32>) outs(%c : tensor<48x128xf32>) -> tensor<48x128xf32>
      return %r : tensor<48x128xf32>
    }""")
    run_pipeline(module, to_buffers(Options(MACHINES[machine])))
    text = print_op(module)
    assert f"-> (vector<{tile}xf32>)" in text
    assert text.count("memref.alloc") == 1
    assert "memref.copy" not in text
