"""Fourier transforms of many rows, by butterflies."""

import numpy as np
import pytest

import lamina
from lamina import ir
from lamina.schedule.auto.fourier import plan_fourier


def source(kind, rows, size, element="f32"):
    complex, count = f"complex<{element}>", size // 2 + 1 if kind == "RFFT" else size
    a = f"tensor<{rows}x{size}x{element if kind == 'RFFT' else complex}>"
    b = f"tensor<{rows}x{count}x{complex}>"
    return f"""func.func @f(%x: {a}) -> {b} {{
      %y = stablehlo.fft %x, type = {kind}, length = [{size}] : ({a}) -> {b}
      return %y : {b}
    }}"""


def check(function, kind, rows, size, bytes=4):
    x = np.random.default_rng(size).normal(size=(rows, size, 2)).astype(f"f{bytes}")
    x = x[..., 0].copy() if kind == "RFFT" else x.view(f"c{2 * bytes}")[..., 0]
    wanted = getattr(np.fft, kind.lower())(x.astype(np.result_type(x, np.float64)))
    limit = 8 * np.finfo(x.dtype).eps * abs(wanted).max(initial=0)
    np.testing.assert_allclose(function(x), wanted, rtol=0, atol=limit)


@pytest.mark.parametrize(
    ("kind", "rows", "size"),
    [
        ("RFFT", 16, 1024),
        ("RFFT", 21, 400),
        ("RFFT", 9, 105),
        ("RFFT", 300, 126),
        ("FFT", 19, 32),
        ("FFT", 8, 126),
        ("IFFT", 33, 1000),
    ],
)
def test_butterflies_agree_with_numpy(kind, rows, size):
    function = lamina.compile(source(kind, rows, size), threads=2).f
    check(function, kind, rows, size)
    x = np.zeros((rows, size), np.float32 if kind == "RFFT" else np.complex64)
    assert any("Fourier" in kernel.description for kernel in lamina.profile(function, x).kernels)


@pytest.mark.parametrize("options", [{"threads": 3}, {"sanitize": True}, {"strict_order": True}])
@pytest.mark.parametrize("kind", ["RFFT", "IFFT"])
def test_any_number_of_rows_in_f64(kind, options):
    function = lamina.compile(source(kind, "?", 60, "f64"), **options).f
    for rows in 0, 1, 7, 16, 1001:
        check(function, kind, rows, 60, bytes=8)


def test_a_nan_stays_in_its_row():
    x = np.ones((16, 64), np.float32)
    x[5, 9] = np.nan
    spoilt = np.isnan(lamina.compile(source("RFFT", 16, 64)).f(x)).any(axis=1)
    assert spoilt.nonzero()[0].tolist() == [5]


@pytest.mark.parametrize(
    ("rows", "size", "radices"),
    [
        (64, 1024, [8, 8, 8]),
        (64, 32, [4, 4]),
        (64, 105, [5, 7, 3]),
        (1, 1024, None),
        (64, 44, None),
    ],
)
def test_the_plan_of_a_real_transform(rows, size, radices):
    signal, spectrum = (ir.TensorType((rows, n), ir.F32) for n in (size, size // 2 + 1))
    plan = plan_fourier(ir.FunctionType((signal,), (spectrum, spectrum)), -1, 8, 1)
    assert (plan and plan.radices) == radices
