"""Sparse kernels against SciPy's, in f64 with 32-bit indices. Above 1, Lamina is faster.

python benchmarks/sparse.py [--threads N] [--rounds N] [KERNEL...]
"""

import argparse
import statistics
from functools import partial
from pathlib import Path

import numpy as np
import scipy.sparse
from timing import interleaved

import lamina

KERNELS = Path(__file__).parent.parent / "examples/sparse/kernels.mlir"
ROWS, ROW_LENGTH, GRID, COLUMNS = 200_000, 16, 700, 32
#: SciPy has no SDDMM, so it is timed against NumPy and left out of the mean.
SCORED = ("spmv", "spmm", "add", "spgemm")


def canonical(matrix):
    matrix = scipy.sparse.csr_array(matrix)
    matrix.sum_duplicates()
    arrays = matrix.data, matrix.indices.astype(np.int32), matrix.indptr.astype(np.int32)
    return scipy.sparse.csr_array(arrays, matrix.shape)


def random_matrix(rng):
    count = ROWS * ROW_LENGTH
    arrays = rng.random(count), rng.integers(0, ROWS, count), np.arange(0, count + 1, ROW_LENGTH)
    return canonical(scipy.sparse.csr_array(arrays, (ROWS, ROWS)))


def laplacian():
    line = scipy.sparse.diags_array([-1.0, 2.0, -1.0], offsets=[-1, 0, 1], shape=(GRID, GRID))
    return canonical(scipy.sparse.kronsum(line, line))


def sorted_product(a, b):
    product = a @ b
    product.sort_indices()
    return product


def sampled_product(s, u, v):
    rows = np.repeat(np.arange(s.shape[0]), np.diff(s.indptr))
    values = s.data * np.einsum("ek,ek->e", u[rows], v[s.indices])
    return scipy.sparse.csr_array((values, s.indices, s.indptr), s.shape)


def cases():
    """Each kernel's name, its matrix's name, its arguments, and the peer."""
    rng, grid = np.random.default_rng(0), laplacian()
    shifted = canonical(grid[np.roll(np.arange(grid.shape[0]), 1)])
    pairs = {"random": (random_matrix(rng), random_matrix(rng)), "laplacian": (grid, shifted)}
    for name, (a, other) in pairs.items():
        u, v = rng.random((2, a.shape[0], COLUMNS))
        yield "spmv", name, (a, rng.random(a.shape[1])), lambda a, x: a @ x
        yield "spmm", name, (a, v), lambda a, b: a @ b
        yield "add", name, (a, other), lambda a, b: a + b
        if a is grid:
            yield "spgemm", name, (a, a), sorted_product
        yield "sddmm", name, (a, u, v), sampled_product


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("kernels", nargs="*")
    parser.add_argument("--threads", type=int, default=1)
    parser.add_argument("--rounds", type=int, default=11)
    options = parser.parse_args()
    program, ratios = lamina.compile(KERNELS, threads=options.threads), []
    print("| Kernel | Matrix | Lamina (ms) | Peer (ms) | Ratio |\n|---|---|---|---|---|")
    for kernel, matrix, arguments, peer in cases():
        if options.kernels and kernel not in options.kernels:
            continue
        jobs = {"lamina": partial(program[kernel], *arguments), "peer": partial(peer, *arguments)}
        if abs(jobs["lamina"]() - jobs["peer"]()).max() > 1e-9:
            raise SystemExit(f"{kernel} on {matrix} disagrees with its peer")
        ours, theirs = interleaved(jobs, options.rounds).values()
        ratios += [theirs / ours] * (kernel in SCORED)
        print(
            f"| {kernel} | {matrix} | {ours * 1e3:.1f} | {theirs * 1e3:.1f} | {theirs / ours:.2f} |"
        )
    if ratios:
        print(f"\ngeometric mean {statistics.geometric_mean(ratios):.2f}, worst {min(ratios):.2f}")


if __name__ == "__main__":
    main()
