"""The plans of GPU kernels, as plain values."""

import math
from collections.abc import Sequence
from typing import NamedTuple

from lamina import ir
from lamina.analysis.slices import backward_slice
from lamina.dialects import linalg
from lamina.kernels.geometry import is_plain_contraction
from lamina.kernels.gpu.points import THREADS
from lamina.transforms.linalg.vectorization import summed_factors

#: The threads of a block form a square with this side.
SIDE = math.isqrt(THREADS)
#: The number of elements in the widest load. Each row in shared memory is padded by as many, to
#: avoid bank conflicts.
WIDEST = 4


class ContractionPlan(NamedTuple):
    #: The input that gives the rows, and the one that gives the columns.
    inputs: tuple[int, int]
    batch: Sequence[int]
    rows: Sequence[int]
    columns: Sequence[int]
    #: Each thread computes a square of results with this side.
    square: int
    #: How many terms of the sum a shared-memory tile holds.
    depth: int


def _inputs_behind(op: linalg.Structured, value: ir.Value) -> set[int] | None:
    """Return the operands that a value of the body depends on, or None if it uses an index."""
    found = backward_slice(op.body.entry, [value])
    if any(isinstance(each.op, linalg.Index) for each in found):
        return None
    return {each.index for each in found if each.op is None}


def factors_of(op: linalg.Structured) -> list[ir.Value] | None:
    """Return a contraction's two factors in input order, if each depends on just one input."""
    factors = list(summed_factors(op) or ()) if is_plain_contraction(op) else []
    behind = [_inputs_behind(op, factor) for factor in factors]
    return factors if behind == [{0}, {1}] else factors[::-1] if behind == [{1}, {0}] else None


class ReductionPlan(NamedTuple):
    #: How many threads of a block cooperate on one output, and (`pieces`) how many blocks do.
    group: int
    pieces: int
    #: Whether adjacent threads take adjacent terms, and not adjacent outputs.
    is_along_rows: bool
