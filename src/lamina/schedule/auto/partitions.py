"""Decides which loop of a kernel is divided among threads."""

import math
from collections.abc import Mapping

from lamina.dialects import linalg
from lamina.dialects.vector.base import Dim
from lamina.kernels.geometry import is_contraction, sizes_of
from lamina.kernels.plans import Partition

#: The minimum number of scalar ops that makes waking a thread worthwhile. An iteration of a
#: contraction counts as an eighth of an op.
_MIN_WORK = 100_000
#: A later loop is preferred once a thread's chunk is this much longer than an even share.
_MAX_IMBALANCE = 1.1


def _work(op: linalg.Structured) -> float:
    costs = (20 if inner.dialect == "math" else 1 for inner in op.body.entry.ops)
    per_point = 1 / 8 if is_contraction(op) else sum(costs) + len(op.operands)
    return math.prod(sizes_of(op)) * per_point


def partition(op: linalg.Structured, steps: Mapping[int, Dim], threads: int) -> Partition | None:
    """Choose a loop to divide among threads, or return None if one thread is best.

    `steps` maps each candidate loop, best first, to the granularity of its chunks.
    """
    sizes = sizes_of(op)
    max_chunks = max((-(-sizes[loop] // step.size) for loop, step in steps.items()), default=1)
    if (count := min(threads, max_chunks, int(_work(op) // _MIN_WORK))) <= 1:
        return None

    def imbalance(loop: int) -> float:
        unit = steps[loop].size * count
        return max(_MAX_IMBALANCE, -(-sizes[loop] // unit) * unit / sizes[loop])

    loop = min(steps, key=imbalance)
    return Partition(loop, steps[loop], count)
