"""What the schedule reads from an op's maps and sizes."""

import math

from lamina import ir
from lamina.dialects import linalg
from lamina.dialects.linalg.structured import shape_of
from lamina.transforms.linalg.vectorization import accumulation, summed_factors

#: What a dynamic size is taken to be when choices are weighed.
ASSUMED_SIZE = 1024


def sizes_of(op: linalg.Structured) -> list[int]:
    return [ASSUMED_SIZE if size == ir.DYNAMIC else size for size in op.static_loop_sizes]


def reductions_of(op: linalg.Structured) -> list[int]:
    return [loop for loop, kind in enumerate(op.iterator_types) if kind == "reduction"]


def footprint(op: linalg.Structured, operand: int) -> int:
    """How many elements of an operand the body reads or writes."""
    if operand < len(op.inputs) and not op.body_reads(operand):
        return 0
    return math.prod(
        ASSUMED_SIZE if size == ir.DYNAMIC else size for size in shape_of(op.operands[operand])
    )


def row_loops(op: linalg.Structured, operand: int) -> frozenset[int]:
    """The loops that walk an operand's innermost dimension, ignoring those of size 1."""
    pairs = zip(shape_of(op.operands[operand]), op.indexing_maps[operand].results, strict=True)
    return next((expr.dims for size, expr in reversed([*pairs]) if size != 1), frozenset())


def row_loop(op: linalg.Structured, operand: int) -> int | None:
    loops = row_loops(op, operand)
    return min(loops) if len(loops) == 1 else None


def outer_loop(op: linalg.Structured, operand: int) -> int | None:
    """The parallel loop that walks an operand's outermost dimension, ignoring those of size 1."""
    pairs = zip(shape_of(op.operands[operand]), op.indexing_maps[operand].positions, strict=True)
    loop = next((loop for size, loop in pairs if size != 1), None)
    return None if loop in reductions_of(op) else loop


def is_contraction(op: linalg.Structured) -> bool:
    """Whether the op sums, over some loops, products of an element of each of two inputs."""
    has_shape = len(op.inputs) == 2 and len(op.outputs) == 1 and "reduction" in op.iterator_types
    has_vectors = any(isinstance(t, ir.VectorType) for t in op.body.entry.argument_types)
    return has_shape and not has_vectors and summed_factors(op) is not None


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
