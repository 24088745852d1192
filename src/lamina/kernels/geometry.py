"""Queries about a structured op's loops, sizes and body, shared by planners and emitters."""

import math
from collections.abc import Sequence
from typing import NamedTuple

from lamina import ir
from lamina.analysis.effects import is_pure
from lamina.dialects import arith, cf, linalg, memref
from lamina.dialects.linalg.structured import shape_of
from lamina.kernels.dots import dot_of
from lamina.spec import Elementwise
from lamina.transforms.linalg.fusion import only_moves_data
from lamina.transforms.linalg.vectorization import accumulation, summed_factors

#: The value that the cost models assume for a dynamic size.
ASSUMED_SIZE = 1024
_INSTRUCTIONS = {f"math.{name}" for name in ("absi", "absf", "floor", "ceil", "fma", "sqrt")}


def sizes_of(op: linalg.Structured) -> list[int]:
    """Return the size of each loop, with `ASSUMED_SIZE` for a dynamic one."""
    return [ASSUMED_SIZE if size == ir.DYNAMIC else size for size in op.static_loop_sizes]


def reductions_of(op: linalg.Structured) -> list[int]:
    return [loop for loop, kind in enumerate(op.iterator_types) if kind == "reduction"]


def footprint(op: linalg.Structured, operand: int) -> int:
    """Estimate how many elements of an operand the body reads or writes."""
    if operand < len(op.inputs) and not op.body_reads(operand):
        return 0
    return math.prod(
        ASSUMED_SIZE if size == ir.DYNAMIC else size for size in shape_of(op.operands[operand])
    )


def row_loops(op: linalg.Structured, operand: int) -> frozenset[int]:
    """Return the loops that index an operand's innermost non-unit dimension."""
    pairs = zip(shape_of(op.operands[operand]), op.indexing_maps[operand].results, strict=True)
    return next((expr.dims for size, expr in reversed([*pairs]) if size != 1), frozenset())


def row_loop(op: linalg.Structured, operand: int) -> int | None:
    loops = row_loops(op, operand)
    return min(loops) if len(loops) == 1 else None


def outer_loop(op: linalg.Structured, operand: int) -> int | None:
    """Return the loop that indexes an operand's outermost non-unit dimension, if it is parallel."""
    pairs = zip(shape_of(op.operands[operand]), op.indexing_maps[operand].positions, strict=True)
    loop = next((loop for size, loop in pairs if size != 1), None)
    return None if loop in reductions_of(op) else loop


def is_contraction(op: linalg.Structured) -> bool:
    """Whether the op sums, over some loops, products of an element of each of two inputs.

    Any further inputs are for decoding the second, as the scales of quantized weights are.
    """
    if len(op.inputs) < 2 or len(op.outputs) != 1 or "reduction" not in op.iterator_types:
        return False
    _, second, *scales, _ = op.indexing_maps
    if not all(ir.is_tensor(t) or ir.is_memref(t) for t in op.operand_types[2:]):
        return False
    if not all(map.dims < second.dims for map in scales):
        return False
    has_vectors = any(isinstance(t, ir.VectorType) for t in op.body.entry.argument_types)
    return not has_vectors and (summed_factors(op) is not None or dot_of(op) is not None)


def is_plain_contraction(op: linalg.Structured) -> bool:
    """Whether the op is a contraction of just two inputs, with no dot-product instruction."""
    return len(op.inputs) == 2 and is_contraction(op) and not dot_of(op)


def may_reorder_sum(op: linalg.Structured, strict_order: bool) -> bool:
    """Whether the terms of each output may be combined in any order."""
    is_float = any(isinstance(ir.element_type(output.type), ir.FloatType) for output in op.outputs)
    return not (strict_order and is_float) and all(
        accumulation(op, n) for n in range(len(op.outputs))
    )


def writes_each_element(op: linalg.Structured) -> bool:
    """Whether each output has one element for each point of the parallel loops."""
    sizes = op.static_loop_sizes
    parallel = {loop for loop, size in enumerate(sizes) if size != 1} - set(reductions_of(op))
    return all(
        map.is_projected_permutation(allow_zeros=True)
        and {loop for loop in map.dims if sizes[loop] != 1} == parallel
        and all(
            loop is not None or size == 1
            for loop, size in zip(map.positions, shape_of(output), strict=True)
        )
        for output, map in zip(op.outputs, op.indexing_maps[len(op.inputs) :], strict=True)
    )


class ContractionLoops(NamedTuple):
    """The loops of a contraction, grouped by role. Parallel loops of size 1 are left out."""

    #: The parallel loops that both inputs walk, or neither.
    batch: Sequence[int]
    #: For each input, the parallel loops that only it walks, in the order of the output.
    own: tuple[Sequence[int], Sequence[int]]
    summed: Sequence[int]

    @staticmethod
    def of(op: linalg.Structured) -> "ContractionLoops":
        sizes, (left, right, *_, output) = sizes_of(op), op.indexing_maps
        kept = [n for n in dict.fromkeys(output.positions) if n is not None and sizes[n] != 1]
        first = [loop for loop in kept if loop in left.dims - right.dims]
        second = [loop for loop in kept if loop in right.dims - left.dims]
        batch = [loop for loop in kept if loop not in first + second]
        return ContractionLoops(batch, (first, second), reductions_of(op))


def reads_transposed(op: linalg.Structured) -> bool:
    """Whether the op copies elements, and its operands' innermost dimensions have swapped loops.

    Other subscripts may be constants, as in the transpose of a slice.
    """
    if len(op.operands) != 2 or not only_moves_data(op) or reductions_of(op):
        return False
    is_copy = op.body.entry.terminator.operands == op.body.entry.arguments[:1]
    maps, rows = op.indexing_maps, {row_loop(op, 0), row_loop(op, 1)}
    return (
        is_copy
        and len(rows - {None}) == 2
        and all(isinstance(x, ir.AffineDim) or not x.dims for map in maps for x in map.results)
        and all(map.positions.count(loop) == 1 for map in maps for loop in rows)
    )


def is_transposition(op: ir.Op | None) -> bool:
    """Whether the op permutes a whole tensor, and changes which elements are adjacent."""
    return (
        isinstance(op, linalg.Structured)
        and reads_transposed(op)
        and all(map.is_permutation for map in op.indexing_maps)
    )


def loop_order(op: linalg.Structured, lane_loop: int, rows: int | None = None) -> list[int]:
    """Order the loops for a tile: the parallel ones in the output's order, then the reductions.

    The lane loop comes last in its group, and the loop `rows` last among the other parallel ones.
    """
    reductions = reductions_of(op)
    written = [loop for loop in op.indexing_maps[-1].positions if loop is not None]
    parallel = [loop for loop in range(len(op.iterator_types)) if loop not in reductions]
    parallel.sort(
        key=lambda loop: (
            loop == lane_loop,
            loop == rows,
            written.index(loop) if loop in written else -1,
        )
    )
    return parallel + sorted(reductions, key=lambda loop: loop == lane_loop)


def lookups_of(op: linalg.Structured) -> list[memref.Load]:
    """Return the `memref.load` ops in the body, which read at computed indices."""
    return [inner for inner in op.body.entry.ops if isinstance(inner, memref.Load)]


def vector_obstacle(op: linalg.Structured, takes_lookups: bool = False) -> str | None:
    """Return why the body cannot be vectorized, or None. It must be safe on masked-off lanes."""
    block = op.body.entry
    values = (v for x in block.ops for v in (*x.operands[isinstance(x, memref.Load) :], *x.results))
    for inner in block.ops[:-1]:
        if takes_lookups and isinstance(inner, memref.Load | cf.Assert):
            continue
        if not is_pure(inner) or not (isinstance(inner, Elementwise) or not inner.operands):
            return f"'{inner.name}' has no form on vectors"
    for type in (value.type for value in (*block.arguments, *values)):
        if not isinstance(type, ir.IntegralType | ir.FloatType) or not type.bits:
            return f"there are no vectors of {type}"
    return None


def has_polynomials(op: linalg.Structured) -> bool:
    """Whether the body has a math op, such as `exp`, that expands to a long dependency chain."""
    return any(x.dialect == "math" and x.name not in _INSTRUCTIONS for x in op.body.entry.ops)


def has_vector_body(op: linalg.Structured) -> bool:
    return vector_obstacle(op) is None


def has_scalable_body(op: linalg.Structured) -> bool:
    """Whether the body can run on SVE vectors, which have lanes of only some widths.

    Other widths are ruled out because LLVM cannot scalarize a scalable vector.
    """
    if not has_vector_body(op):
        return False
    block = op.body.entry
    is_widening = (arith.MulSIExtended, arith.MulUIExtended)
    widths = [ir.bit_width(argument.type) for argument in block.arguments] + [
        ir.bit_width(value.type) * (2 if isinstance(inner, is_widening) else 1)
        for inner in block.ops
        for value in (*inner.operands, *inner.results)
    ]
    return {*widths} <= {1, 8, 16, 32, 64}
