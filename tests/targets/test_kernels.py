"""Four kernels on each kind of Arm processor, against NumPy."""

import re
from functools import cache

import numpy as np
import pytest
import scipy.sparse

from lamina.api.module import load
from lamina.driver.building import KINDS
from lamina.driver.options import Options
from lamina.driver.requests import Request
from lamina.targets.named import machine_of
from targets.tools import needs_emulation

MATMUL = """
func.func @main(%a: tensor<37x50xf32>, %b: tensor<50x70xf32>, %c: tensor<37x70xf32>) -> tensor<37x70xf32> {
  %r = linalg.matmul ins(%a, %b : tensor<37x50xf32>, tensor<50x70xf32>) outs(%c : tensor<37x70xf32>) -> tensor<37x70xf32>
  return %r : tensor<37x70xf32>
}"""
CONVOLUTION = """
func.func @main(%x: tensor<1x9x11x5xf32>, %w: tensor<3x3x5x21xf32>, %y: tensor<1x7x9x21xf32>) -> tensor<1x7x9x21xf32> {
  %r = linalg.conv_2d_nhwc_hwcf ins(%x, %w : tensor<1x9x11x5xf32>, tensor<3x3x5x21xf32>)
    outs(%y : tensor<1x7x9x21xf32>) -> tensor<1x7x9x21xf32>
  return %r : tensor<1x7x9x21xf32>
}"""
SOFTMAX = """
func.func @main(%x: tensor<6x45xf32>) -> tensor<6x45xf32> {
  %e = tensor.empty() : tensor<6x45xf32>
  %r = linalg.softmax dimension(1) ins(%x : tensor<6x45xf32>) outs(%e : tensor<6x45xf32>) -> tensor<6x45xf32>
  return %r : tensor<6x45xf32>
}"""
SPMV = """
#csr = #sparse_tensor.encoding<{map = (i, j) -> (i : dense, j : compressed)}>
func.func @main(%a: tensor<?x?xf32, #csr>, %x: tensor<?xf32>, %y: tensor<?xf32>) -> tensor<?xf32> {
  %r = linalg.matvec ins(%a, %x : tensor<?x?xf32, #csr>, tensor<?xf32>) outs(%y : tensor<?xf32>) -> tensor<?xf32>
  return %r : tensor<?xf32>
}"""


def draw(*shapes):
    rng = np.random.default_rng(0)
    return [rng.standard_normal(shape, np.float32) for shape in shapes]


def matmul():
    a, b, c = draw((37, 50), (50, 70), (37, 70))
    return MATMUL, (a, b, c), a @ b + c


def convolution():
    x, w, y = draw((1, 9, 11, 5), (3, 3, 5, 21), (1, 7, 9, 21))
    windows = np.lib.stride_tricks.sliding_window_view(x, (3, 3), (1, 2))
    return CONVOLUTION, (x, w, y), np.einsum("nhwcij,ijcf->nhwf", windows, w) + y


def softmax():
    (x,) = draw((6, 45))
    return SOFTMAX, (x,), np.exp(x) / np.exp(x).sum(1, keepdims=True)


def spmv():
    a, x, y = draw((40, 90), (90,), (40,))
    a[abs(a) < np.linspace(0, 4, 40)[:, None]] = 0  # From full rows to empty ones.
    return SPMV, (scipy.sparse.csr_array(a), x, y), a @ x + y


@needs_emulation
@pytest.mark.parametrize("kernel", [matmul, convolution, softmax, spmv])
@pytest.mark.parametrize(
    ("target", "lengths"),
    [("aarch64", [None]), ("aarch64+sve", [128, 256, 512]), ("aarch64+sme", [128, 512])],
)
def test_results(kernel, target, lengths):
    text, arguments, expected = kernel()
    image = Request(threads=2, target=target, sanitize=False).compile(load(text))
    for bits in lengths:
        np.testing.assert_allclose(image.load(bits).main(*arguments), expected, 1e-4, 1e-4)


@cache
def assembly(text, target):
    return KINDS[".s"](load(text), Options(machine_of(target), target=target)).data.decode()


@pytest.mark.parametrize(
    ("kernel", "target", "instruction"),
    [
        (matmul, "aarch64", r"fmla\s+v\d+\.4s"),
        (convolution, "aarch64", r"fmla\s+v\d+\.4s"),
        (matmul, "aarch64+sve", r"fmla\s+z\d+\.s"),
        (convolution, "aarch64+sve", r"fmla\s+z\d+\.s"),
        (softmax, "aarch64+sve", r"fadd\s+z\d+\.s"),
        (matmul, "aarch64+sme", r"fmopa\s+za\d"),
    ],
)
def test_instructions(kernel, target, instruction):
    assert re.search(instruction, assembly(kernel()[0], target))


def test_plain_aarch64_has_no_scalable_registers():
    assert not re.search(r"\b[zp]\d+\b", assembly(MATMUL, "aarch64"))
