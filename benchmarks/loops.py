"""Affine loop nests, against upstream's lowering with `opt -O3 -mcpu=native` and noalias arguments.

It runs the kernels of `loop_kernels.py`, or with `--polybench FOLDER` PolyBench's affine files.
"""

import argparse
import ctypes
import re
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np
from affine_text import affine_text
from loop_kernels import KERNELS

import lamina

#: The integer arguments of PolyBench's kernels, at which the baseline takes 10 ms or more.
POLYBENCH = {
    "2mm": [400] * 4,
    "adi": [5, 1000],
    "atax": [4000] * 2,
    "correlation": [500] * 2,
    "doitgen": [100] * 3,
    "dynprog": [1000, 50],
    "fdtd-apml": [128] * 3,
    "floyd-warshall": [400],
    "gemver": [4000],
    "jacobi-2d-imper": [20, 1000],
    "mvt": [4000],
    "syrk": [500] * 2,
    "trmm": [500],
}
_LOWERING = (
    "--lower-affine --convert-scf-to-cf --convert-math-to-llvm --convert-arith-to-llvm"
    " --finalize-memref-to-llvm --convert-func-to-llvm=use-bare-ptr-memref-call-conv"
    " --convert-cf-to-llvm --convert-ub-to-llvm --reconcile-unrealized-casts"
)


def arguments(source: str, sizes: Sequence[int]) -> list:
    """Square matrices lean on their diagonals, so that solvers stay finite."""
    rng, integers, drawn = np.random.default_rng(0), iter(sizes), []
    for type in re.findall(r": ([\w<>]+)", re.findall(r"func\.func @\w+\((.*?)\)", source)[0]):
        *shape, element = type.removeprefix("memref<").removesuffix(">").split("x")
        if not shape:
            drawn.append(next(integers) if type == "i32" else 1.25)
        elif element == "i32":
            drawn.append(rng.integers(0, 9, [*map(int, shape)], np.int32))
        else:
            drawn.append(array := (rng.random([*map(int, shape)]) + 0.5) / int(shape[-1]))
            if len(shape) == 2:
                array[np.diag_indices(min(array.shape))] += 1
    return drawn


def baseline(source: str, name: str, folder: str) -> Callable[..., None]:
    def through(command: str, text: str) -> str:
        return subprocess.check_output(command.split(), input=text, text=True)

    code = through(
        "mlir-translate-22 --mlir-to-llvmir", through(f"mlir-opt-22 {_LOWERING}", source)
    )
    code = re.sub(r"(?m)^define .*", lambda line: line[0].replace("ptr %", "ptr noalias %"), code)
    target = "-O3 -mtriple=" + through("llvm-config-22 --host-target", "").strip() + " -mcpu=native"
    code = through(f"opt-22 {target} -S", code)
    through(f"llc-22 {target} -relocation-model=pic -filetype=obj -o {folder}/{name}.o", code)
    through(f"cc -shared {folder}/{name}.o -lm -o {folder}/{name}.so", "")
    function = getattr(ctypes.CDLL(f"{folder}/{name}.so"), name)
    kinds = {int: ctypes.c_int32, float: ctypes.c_double}
    return lambda *given: function(
        *(kinds[type(x)](x) if type(x) in kinds else ctypes.c_void_p(x.ctypes.data) for x in given)
    )


def measure(source: str, sizes: Sequence[int], rounds: int) -> tuple[float, list[float]]:
    """Return the seconds to compile, and those of the baseline and of one and two threads."""
    name, start = re.findall(r"func\.func @(\w+)", source)[0], time.perf_counter()
    alone = lamina.compile(source, threads=1, cache=False)[name]
    compiling = time.perf_counter() - start
    with tempfile.TemporaryDirectory() as folder:
        jobs = [baseline(source, name, folder), alone, lamina.compile(source, threads=2)[name]]
    first, given = arguments(source, sizes), arguments(source, sizes)
    arrays = [pair for pair in zip(given, first, strict=True) if isinstance(pair[0], np.ndarray)]
    samples, results = [[] for _ in jobs], set()
    for trip in range(rounds):
        for job, own in zip(jobs, samples, strict=True):
            for array, contents in arrays:  # Each call changes its inputs.
                array[...] = contents
            start = time.perf_counter()
            job(*given)
            own.append(time.perf_counter() - start)
            if trip == 0:
                results.add(tuple(int(x.view(np.uint32).sum(dtype=np.uint64)) for x, _ in arrays))
    if len(results) > 1:
        raise SystemExit(f"{name}: the results differ")
    return compiling, [*map(statistics.median, samples)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("-k", default="", help="only the kernels whose names match this pattern")
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--polybench", type=Path, metavar="FOLDER")
    options = parser.parse_args()
    if options.polybench:
        paths = {name: options.polybench / f"{name}.mlir" for name in POLYBENCH}
        cases = {name: (path.read_text(), POLYBENCH[name]) for name, path in paths.items()}
    else:
        cases = {x.__name__: (affine_text(x), sizes) for x, sizes in KERNELS.items()}
    print(f"{'':22} compile  baseline  1 thread  2 threads")
    ratios = []
    for name, (source, sizes) in cases.items():
        if re.search(options.k, name):
            compiling, (theirs, one, two) = measure(source, sizes, options.rounds)
            ratios.append((theirs / one, theirs / two))
            times = f"{compiling:6.1f}s {theirs * 1e3:7.1f}ms"
            print(f"{name:22} {times} {theirs / one:9.2f} {theirs / two:10.2f}", flush=True)
    one, two = (statistics.geometric_mean(column) for column in zip(*ratios, strict=True))
    print(f"{'geometric mean':40} {one:9.2f} {two:10.2f}")


if __name__ == "__main__":
    main()
