"""Rules for `affine.delinearize_index` and `affine.linearize_index`."""

import math
from collections.abc import Sequence

from lamina import ir
from lamina.dialects import affine
from lamina.dialects._shaped.extents import product
from lamina.dialects.affine.indexing import DelinearizeIndex, LinearizeIndex, OverBasis
from lamina.ir.affine_linear import simplify
from lamina.rewrite import Outcome, Rewriter, canonical_rules
from lamina.spec import Index, constant, constant_int, same_index, unmixed

rule = canonical_rules("affine").add
_Basis = Sequence[Index | None]


def _same_size(left: Index | None, right: Index | None) -> bool:
    return left is not None and right is not None and same_index(left, right)


def _linearize(
    b: ir.Builder, indices: Sequence[ir.Value], basis: _Basis, like: LinearizeIndex
) -> ir.Value:
    if len(indices) < 2:
        return indices[0] if indices else constant(b, 0)
    return b(LinearizeIndex.build(indices, basis, like.disjoint))


def _delinearize(b: ir.Builder, index: ir.Value, basis: _Basis) -> Sequence[ir.Value]:
    return [index] if len(basis) == 1 else b.insert(DelinearizeIndex.build(index, basis)).results


@rule(OverBasis)
def make_basis_static(op: OverBasis, rw: Rewriter) -> Outcome:
    basis = [known if (known := constant_int(size) or 0) > 0 else size for size in op.basis]
    if basis == op.basis:
        return None
    static, dynamic = unmixed(basis)
    op.update(static_basis=static, dynamic_basis=dynamic)
    return True


@rule(DelinearizeIndex)
def drop_unit_sizes(op: DelinearizeIndex, rw: Rewriter) -> Outcome:
    basis = op.padded_basis
    if 1 not in basis:
        return None
    kept = [size for size in basis if size != 1]
    digits = iter(_delinearize(rw, op.linear_index, kept) if kept else ())
    return [constant(rw, 0) if size == 1 else next(digits) for size in basis]


@rule(DelinearizeIndex)
def recover_trailing_indices(op: DelinearizeIndex, rw: Rewriter) -> Outcome:
    """The last index of a disjoint linearization is the last digit, or makes up the last few."""
    joined = op.linear_index.op
    if not isinstance(joined, LinearizeIndex) or not joined.disjoint or len(joined.multi_index) < 2:
        return None
    (*indices, last), (*outer, size), basis = (
        joined.multi_index,
        joined.padded_basis,
        op.padded_basis,
    )
    for split in reversed(range(1, len(basis))):
        numbers = [n for n in basis[split:] if isinstance(n, int)]
        is_static = len(numbers) == len(basis) - split
        if math.prod(numbers) == size if is_static else basis[split:] == [size]:
            rest = _delinearize(rw, _linearize(rw, indices, outer, joined), basis[:split])
            return [*rest, *_delinearize(rw, last, basis[split:])]
    return None


@rule(LinearizeIndex)
def drop_idle_indices(op: LinearizeIndex, rw: Rewriter) -> Outcome:
    """A leading zero, and those that can only be zero in a dimension of size 1."""
    pairs = list(zip(op.multi_index, op.padded_basis, strict=True))
    kept = [(v, size) for v, size in pairs if size != 1 or not (op.disjoint or same_index(v, 0))]
    if kept and same_index(kept[0][0], 0):
        del kept[0]
    if len(kept) == len(pairs):
        return None
    return _linearize(rw, [index for index, _ in kept], [size for _, size in kept], op)


@rule(LinearizeIndex)
def rejoin_digits(op: LinearizeIndex, rw: Rewriter) -> Outcome:
    """Consecutive digits that keep their sizes are one digit of a coarser basis."""
    indices, basis = op.multi_index, op.padded_basis
    for start, first in enumerate(indices):
        split = first.op
        if not isinstance(split, DelinearizeIndex):
            continue
        digits, sizes = split.results[first.index :], split.padded_basis[first.index :]
        rows = list(zip(indices[start:], basis[start:], digits, sizes, strict=False))
        matches = [index is digit and _same_size(a, b) for index, a, digit, b in rows[1:]]
        count = 1 + [*matches, False].index(False)
        if count == 1:
            continue

        def merged(basis: _Basis, at: int, count: int = count) -> _Basis:
            run = [size for size in basis[at : at + count] if size is not None]
            return [
                *basis[:at],
                product(rw, run) if len(run) == count else None,
                *basis[at + count :],
            ]

        is_whole = count == len(split.results)
        coarse = [None] if is_whole else merged(split.padded_basis, first.index)
        joined = _delinearize(rw, split.linear_index, coarse)[first.index]
        new = [*indices[:start], joined, *indices[start + count :]]
        return _linearize(rw, new, merged(basis, start), op)
    return None


def with_digits_rejoined(indices: affine.Indices, expr: ir.AffineExpr) -> ir.AffineExpr:
    """Puts the linear index for the weighted sum of all its digits."""
    for at in sorted(expr.dims):
        split = indices.values[at].op
        if not isinstance(split, DelinearizeIndex) or indices.values[at] is not split.results[-1]:
            continue
        sizes = [size for size in split.inner_basis if isinstance(size, int)]
        if len(sizes) < len(split.inner_basis) or not {*split.results} <= {*indices.values}:
            continue
        *digits, _ = map(indices.expr, split.results)
        last = indices.expr(split.linear_index)
        for digit, stride in zip(digits, ir.row_major_strides([1, *sizes]), strict=False):
            last -= digit * stride
        inputs = list(ir.affine_dims(len(indices.values)))
        inputs[at] = last
        new = simplify(expr.substitute(inputs))
        if not any(digit.dims & new.dims for digit in digits):
            expr = new
    return expr
