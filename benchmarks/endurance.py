"""Prints the resident memory over 100,000 calls and over 1,000 compiles of different programs."""

import contextlib
import gc
from pathlib import Path

import numpy as np

import lamina

SOURCE = """
func.func @f(%x: tensor<?x{n}xf32>, %i: index) -> (tensor<?x{n}xf32>, f32) {{
  %c0 = arith.constant 0 : index
  %y = arith.addf %x, %x : tensor<?x{n}xf32>
  %e = tensor.extract %y[%i, %c0] : tensor<?x{n}xf32>
  return %y, %e : tensor<?x{n}xf32>, f32
}}
"""


def report(what, count, step):
    sizes = []
    for number in range(count):
        step(number)
        if (number + 1) % (count // 10) == 0:
            gc.collect()
            resident = Path("/proc/self/status").read_text().partition("VmRSS:")[2].split()[0]
            sizes.append(f"{int(resident) / 1024:.1f}")
    print(f"MiB after each {count // 10:,} {what}:", *sizes, flush=True)


def call(number):
    """A small result, a large one, and a fault, in turn."""
    with contextlib.suppress(lamina.Error):
        program.f(matrix[: 1024 if number % 3 else 4], 2000 * (number % 3 == 2))


def compile_and_call(number):
    fresh = lamina.compile(SOURCE.format(n=number + 1), cache=False)
    fresh.f(np.ones((2, number + 1), np.float32), 0)


if __name__ == "__main__":
    program, matrix = lamina.compile(SOURCE.format(n=64), cache=False), np.ones((1024, 64), "f")
    report("calls", 100_000, call)
    report("compiles", 1000, compile_and_call)
