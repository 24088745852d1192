"""Emits Fourier transforms of many rows, with one row in each vector lane.

Each block of rows is transposed into a scratch buffer that stays in the cache, goes through the
stages of Stockham's algorithm between two such buffers, and is transposed into the output.
"""

import cmath
import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import reduce
from typing import NamedTuple

from lamina import ir
from lamina.build.code import Code
from lamina.build.terms import Number, Term
from lamina.dialects import memref, vector
from lamina.kernels.plans import FourierPlan
from lamina.transforms.memory.reasons import KERNEL_NOTE, explained


class _Complex(NamedTuple):
    re: Term
    im: Term

    def plus(self, other: "_Complex") -> "_Complex":
        return _Complex(self.re + other.re, self.im + other.im)

    def minus(self, other: "_Complex") -> "_Complex":
        return _Complex(self.re - other.re, self.im - other.im)

    def times(self, re: Term | float, im: Term | float) -> "_Complex":
        return _Complex(self.re * re - self.im * im, self.re * im + self.im * re)

    def scaled(self, factor: float) -> "_Complex":
        return _Complex(self.re * factor, self.im * factor)

    def turned(self, steps: int, turn: int) -> "_Complex":
        """Multiply by exp(2 pi i * steps / turn). Quarters and eighths of a turn take less work."""
        quarters, rest = divmod(4 * steps % (4 * turn), turn)
        z = self
        if 2 * rest == turn:
            z = _Complex(z.re - z.im, z.re + z.im).scaled(math.sqrt(0.5))
        elif rest:
            root = cmath.exp(0.5j * math.pi * rest / turn)
            z = z.times(root.real, root.imag)
        for _ in range(quarters):
            z = _Complex(-z.im, z.re)
        return z


def _prime_butterfly(z: Sequence[_Complex], sign: int) -> list[_Complex]:
    """Compute the DFT of a prime number of vectors.

    Inputs `q` and `size - q` are paired, as are the results, since they share a cosine and a sine.
    """
    size, results = len(z), dict[int, _Complex]()
    if size == 2:
        return [z[0].plus(z[1]), z[0].minus(z[1])]
    pairs = {q: (z[q].plus(z[-q]), z[q].minus(z[-q])) for q in range(1, size // 2 + 1)}
    for k in pairs:
        angles = {q: sign * 2 * math.pi * k * q / size for q in pairs}
        even = reduce(_Complex.plus, (pairs[q][0].scaled(math.cos(angles[q])) for q in pairs), z[0])
        odd = reduce(_Complex.plus, (pairs[q][1].scaled(math.sin(angles[q])) for q in pairs))
        results[k], results[size - k] = even.plus(odd.turned(1, 4)), even.minus(odd.turned(1, 4))
    results[0] = reduce(_Complex.plus, (total for total, _ in pairs.values()), z[0])
    return [results[k] for k in range(size)]


def _butterfly(z: Sequence[_Complex], sign: int) -> list[_Complex]:
    """Compute the DFT of a few vectors in registers, by Cooley-Tukey decomposition."""
    size = len(z)
    prime = next(factor for factor in range(2, size + 1) if size % factor == 0)
    if prime == size:
        return _prime_butterfly(z, sign)
    parts = [_butterfly(z[q::prime], sign) for q in range(prime)]
    merged = [
        _prime_butterfly([part[k].turned(sign * q * k, size) for q, part in enumerate(parts)], sign)
        for k in range(size // prime)
    ]
    return [results[p] for p in range(prime) for results in merged]


class _Block:
    """Emits the transform of one block of rows, using two scratch buffers in turn.

    A scratch buffer holds the real part of element `k` in row `2k`, and the imaginary part in row
    `2k + 1`.
    """

    def __init__(self, code: Code, plan: FourierPlan, roots: ir.Value) -> None:
        self._code, self._plan, self._roots = code, plan, roots
        self._element, self._length = ir.element_type(roots.type), math.prod(plan.radices)
        self._lanes = ir.VectorType((plan.lanes,), self._element)
        shape = [2 * self._length + 2, plan.lanes]
        self._buffers = [code.b(memref.Alloc.build(shape, self._element)) for _ in range(2)]

    def _indices(self, *at: Number) -> list[ir.Value]:
        return [index.value for index in self._code.terms(at)]

    def _row(self, row: Term) -> Term:
        return self._code(vector.Load(self._buffers[0], self._indices(row, 0), self._lanes))

    def _set_row(self, row: Term, value: Term) -> None:
        self._code.b.insert(vector.Store(value.value, self._buffers[1], self._indices(row, 0)))

    def _get(self, k: Term) -> _Complex:
        return _Complex(self._row(k * 2), self._row(k * 2 + 1))

    def _set(self, k: Term, z: _Complex) -> None:
        self._set_row(k * 2, z.re)
        self._set_row(k * 2 + 1, z.im)

    def _root(self, steps: Term) -> list[Term]:
        parts = (self._code.b(memref.Load(self._roots, self._indices(steps, n))) for n in (0, 1))
        return [self._code(vector.Broadcast(part, self._lanes)) for part in parts]

    def _transposed(self, square: ir.Value) -> ir.Value:
        return self._code.b(vector.Transpose(square, [1, 0]))

    @contextmanager
    def _squares(self, size: int) -> Iterator[Term]:
        """Loop over the first column of each square tile. The last may overlap its predecessor."""
        with self._code.count(0, size, self._plan.lanes) as start:
            yield start.min(size - self._plan.lanes) if size % self._plan.lanes else start

    def _read(self, planes: Sequence[ir.Value], first: Term, is_whole: bool) -> None:
        code, plan, zero = self._code, self._plan, self._code.zero(self._element)
        square = ir.VectorType((plan.lanes,) * 2, self._element)
        with self._squares(plan.size) as start:
            for part, plane in enumerate(planes):
                at, fits = self._indices(first, start), [is_whole, True]
                rows = code.b(vector.TransferRead.build(plane, at, square, zero.value, None, fits))
                columns = self._transposed(rows)
                for n in range(plan.lanes):
                    row = start + n if plan.pairs_samples else (start + n) * 2 + part
                    self._set_row(row, code(vector.Extract.build(columns, [n])))
                    if len(planes) == 1 and not plan.pairs_samples:
                        self._set_row(row + 1, code.zero(self._lanes))

    def _write(self, planes: Sequence[ir.Value], first: Term, is_whole: bool) -> None:
        code, plan = self._code, self._plan
        with self._squares(plan.frequencies) as start:
            for part, plane in enumerate(planes):
                columns = code.zero(ir.VectorType((plan.lanes,) * 2, self._element)).value
                for n in range(plan.lanes):
                    column = self._row((start + n) * 2 + part).value
                    columns = code.b(vector.Insert.build(column, columns, [n]))
                rows, at = self._transposed(columns), (first, start)
                fits = [is_whole, True]
                code.b.insert(
                    vector.TransferWrite.build(rows, plane, self._indices(*at), None, fits)
                )

    def _stage(self, done: int, radix: int) -> None:
        """Emit a stage that merges each `radix` transforms of length `done` into one."""
        code, columns = self._code, self._length // (done * radix)
        stride = self._plan.size // (done * radix)
        with code.count(0, done) as k, code.count(0, columns) as m:
            z = [self._get((k * radix + q) * columns + m) for q in range(radix)]
            for q in range(1, radix) if done > 1 else ():
                z[q] = z[q].times(*self._root(k * (q * stride)))
            for p, result in enumerate(_butterfly(z, self._plan.sign)):
                self._set((k + p * done) * columns + m, result)

    def _separate(self) -> None:
        """Recover the spectrum of real samples that were transformed in pairs, as complex ones."""
        code, half = self._code, self._length
        with code.count(0, half // 2 + 1) as k:
            z, mirror = self._get(k), self._get(k.equals(0).choose(0, code.term(half) - k))
            even = _Complex(z.re + mirror.re, z.im - mirror.im).scaled(0.5)
            odd = _Complex(z.im + mirror.im, mirror.re - z.re).scaled(0.5).times(*self._root(k))
            self._set(code.term(half) - k, _Complex(even.re - odd.re, odd.im - even.im))
            self._set(k, even.plus(odd))

    def transform(
        self, inputs: Sequence[ir.Value], outputs: Sequence[ir.Value], first: Term, is_whole: bool
    ) -> None:
        """Transform the block that starts at row `first`, swapping the buffers between steps."""
        radices = self._plan.radices
        self._read(inputs, first, is_whole)
        for number, radix in enumerate(radices):
            self._buffers.reverse()
            self._stage(math.prod(radices[:number]), radix)
        if self._plan.pairs_samples:
            self._buffers.reverse()
            self._separate()
        self._buffers.reverse()
        self._write(outputs, first, is_whole)


def emit_fourier(
    code: Code,
    plan: FourierPlan,
    roots: ir.Value,
    inputs: Sequence[ir.Value],
    outputs: Sequence[ir.Value],
) -> None:
    """Emit a kernel that transforms each row of the inputs.

    `inputs` and `outputs` each have a buffer of real parts, followed by one of imaginary parts if
    there are any. Each row of `roots` holds both parts of one root of unity.
    """
    rows = code.term(memref.sizes(code.b, inputs[0])[0])
    blocks = (rows + (plan.lanes - 1)) // plan.lanes
    is_whole, loc = (rows % plan.lanes).known == 0, code.b.loc

    def run(start: Number, end: Number) -> None:
        code.b.loc = explained(loc, "it holds a block of rows of a Fourier transform")
        block = _Block(code, plan, roots)
        code.b.loc = explained(loc, KERNEL_NOTE + plan.describe())
        with code.count(start, end) as number:
            block.transform(inputs, outputs, number * plan.lanes, is_whole)

    parts = (blocks // plan.min_blocks).max(1).min(plan.threads)
    if plan.threads == 1 or parts.known == 1:
        run(0, blocks)
        return
    with code.in_parallel(parts) as part:
        run(blocks * part // parts, blocks * (part + 1) // parts)
