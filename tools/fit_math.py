"""Fits the polynomials of `lowering/math/approximation.py`, and writes them beside it."""

import math
import subprocess
from pathlib import Path

import numpy as np

TARGET = Path(__file__).parent.parent / "src/lamina/lowering/math/coefficients.py"
HEADER = '"""Polynomials, from the highest power down. `tools/fit_math.py` writes this file."""\n\n'
erf, erfc = (np.vectorize(function, otypes=[float]) for function in (math.erf, math.erfc))


def nodes(low, high):
    """Denser at the ends, and in extended precision, since the targets cancel."""
    angles = np.pi * (np.arange(2000, dtype=np.longdouble) + 0.5) / 2000
    return (low + high) / 2 + (high - low) / 2 * np.cos(angles)


def minimax(basis, target):
    """Lawson's method: least squares, with more and more stress on the points that fit worst."""
    stress, norms = np.ones(len(target)), np.linalg.norm(basis, axis=0)
    for _ in range(60):
        root = np.sqrt(stress)
        solution = np.linalg.lstsq(basis / norms * root[:, None], target * root)[0] / norms
        stress *= abs(basis @ solution - target) + 1e-18
        stress /= stress.max()
    return solution


def fit(x, target, weight, count, dtype=np.float32):
    """Rounds one coefficient at a time, and lets the higher ones make up for it."""
    found, rest = [], target * weight
    for power in range(count):
        basis = x[:, None] ** np.arange(power, count) * weight[:, None]
        found.append(float(dtype(minimax(basis.astype(float), rest.astype(float))[0])))
        rest = rest - found[-1] * basis[:, 0]
    return tuple(reversed(found)), float(abs(rest).max())


def exp(count, dtype):
    x = nodes(-0.347, 0.347)
    return fit(x, (np.expm1(x) - x) / x**2, x**2 / np.expm1(x), count, dtype)


def log(count, dtype):
    s = nodes(0, 0.1716)
    return fit(s**2, 2 * (np.arctanh(s) / s - 1) / s**2, s**2 / 2, count, dtype)


def sine():
    x = nodes(0, 1.59)
    return fit(x**2, (np.sin(x) - x) / x**3, x**3 / np.sin(x), 4)


def log_erfc():
    x = nodes(0, 4).astype(float)
    logarithm = np.where(x < 1, np.log1p(-erf(x)), np.log(erfc(x)))
    # The floor keeps the far end close enough to round to 1.
    return fit(x, logarithm / x + 1, np.maximum(x * erfc(x) / erf(x), 1e-6), 9)


def atan():
    x = nodes(0, 1)
    return fit(x**2, (np.arctan(x) - x) / x**3, x**3 / np.arctan(x), 8)


def scaled_erfc():
    x = nodes(0, 10.1).astype(float)
    t = 2 / (x + 2)
    target = erfc(x) * np.exp(x**2) / t
    return fit(t - 0.5, target, 1 / target, 11)


def main():
    fits = {
        "EXP": ("exp(x) = 1 + x + x^2 P(x)", exp(5, np.float32)),
        "EXP_F64": ("The same", exp(11, float)),
        "LOG": ("2 atanh(s) = 2s + s^3 P(s^2)", log(3, np.float32)),
        "LOG_FOR_POWERS": ("The same", log(4, float)),
        "LOG_F64": ("The same", log(7, float)),
        "SINE": ("sin(x) = x + x^3 P(x^2)", sine()),
        "ATAN": ("atan(x) = x + x^3 P(x^2)", atan()),
        "LOG_ERFC": ("log(erfc(x)) = x P(x) - x", log_erfc()),
        "SCALED_ERFC": ("erfc(x) = exp(-x^2) t P(t - 1/2), where t = 2 / (x + 2)", scaled_erfc()),
    }
    entries = (
        f"#: {meaning}, with a relative error of {error:.0e}.\n{name} = {coefficients}\n"
        for name, (meaning, (coefficients, error)) in fits.items()
    )
    TARGET.write_text(HEADER + "".join(entries))
    subprocess.run(["ruff", "format", "-q", TARGET], check=True)


if __name__ == "__main__":
    main()
