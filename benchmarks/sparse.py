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


def in_formats(a):
    """Each of SciPy's formats that MLIR has an encoding for, with its level types."""
    wide = scipy.sparse.csr_array(
        (a.data, a.indices.astype(np.int64), a.indptr.astype(np.int64)), a.shape
    )
    blocks = "i floordiv 2 : dense, j floordiv 2 : compressed, i mod 2 : dense, j mod 2 : dense"
    entries = "i : compressed(nonunique, nonordered), j : singleton(nonunique, nonordered, soa)"
    yield "CSC", a.tocsc(), "j : dense, i : compressed", 32
    yield "COO", a.tocoo(), entries, 32
    yield "BSR", a.tobsr((2, 2)).sorted_indices(), blocks, 32
    yield "CSR, 64-bit", wide, "i : dense, j : compressed", 64


def product_source(levels, bits, is_transposed=False):
    encoding = f"map = (i, j) -> ({levels}), posWidth = {bits}, crdWidth = {bits}"
    matrix = f"tensor<?x?xf64, #sparse_tensor.encoding<{{{encoding}}}>>"
    turn = f"""%rows = tensor.dim %a, %first : {matrix}
        %blank = tensor.empty(%size, %rows) : {matrix}
        %b = linalg.transpose ins(%a : {matrix}) outs(%blank : {matrix}) permutation = [1, 0]"""
    return f"""func.func @spmv(%a: {matrix}, %x: tensor<?xf64>) -> tensor<?xf64> {{
        %first = arith.constant 0 : index
        %dim = arith.constant {int(is_transposed)} : index
        %zero = arith.constant 0.0 : f64
        %size = tensor.dim %a, %dim : {matrix}
        {turn * is_transposed}
        %empty = tensor.empty(%size) : tensor<?xf64>
        %zeros = linalg.fill ins(%zero : f64) outs(%empty : tensor<?xf64>) -> tensor<?xf64>
        %y = linalg.matvec ins(%{"b" if is_transposed else "a"}, %x : {matrix}, tensor<?xf64>)
          outs(%zeros : tensor<?xf64>) -> tensor<?xf64>
        return %y : tensor<?xf64>
    }}"""


def jobs(threads):
    """Each kernel's name, its matrix's name, Lamina's function, the peer's, and their arguments."""
    program = lamina.compile(KERNELS, threads=threads)
    for kernel, matrix, arguments, peer in cases():
        yield kernel, matrix, program[kernel], peer, arguments
        if kernel == "spmv":
            for name, a, *encoding in in_formats(arguments[0]):
                spmv = lamina.compile(product_source(*encoding), threads=threads).spmv
                yield kernel, f"{matrix}, {name}", spmv, peer, (a, arguments[1])
            source = product_source("i : dense, j : compressed", 32, is_transposed=True)
            spmv = lamina.compile(source, threads=threads).spmv
            yield kernel, f"{matrix}, transposed", spmv, lambda a, x: a.T @ x, arguments


def rows(rounds, threads=1, kernels=SCORED):
    for kernel, matrix, ours, peer, arguments in jobs(threads):
        if kernel in kernels:
            if abs(ours(*arguments) - peer(*arguments)).max() > 1e-9:
                raise SystemExit(f"{kernel} on {matrix} disagrees with its peer")
            pair = {"lamina": partial(ours, *arguments), "peer": partial(peer, *arguments)}
            own, theirs = interleaved(pair, rounds).values()
            yield f"{kernel}, {matrix}", own, "SciPy" if kernel in SCORED else "NumPy", theirs


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("kernels", nargs="*", default=[*SCORED, "sddmm"])
    parser.add_argument("--threads", type=int, default=1)
    parser.add_argument("--rounds", type=int, default=11)
    options, ratios = parser.parse_args(), []
    print("| Kernel | Lamina (ms) | Peer (ms) | Ratio |\n|---|---|---|---|")
    for name, ours, peer, theirs in rows(options.rounds, options.threads, options.kernels):
        ratios += [theirs / ours] * (peer == "SciPy")
        print(f"| {name} | {ours * 1e3:.1f} | {theirs * 1e3:.1f} | {theirs / ours:.2f} |")
    if ratios:
        print(f"\ngeometric mean {statistics.geometric_mean(ratios):.2f}, worst {min(ratios):.2f}")


if __name__ == "__main__":
    main()
