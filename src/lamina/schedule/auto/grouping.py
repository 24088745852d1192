"""Groups structured ops on buffers into kernels: an op, the fill before it and the op after."""

from collections.abc import Sequence

from lamina import ir
from lamina.analysis.aliasing import Aliasing, buffers
from lamina.analysis.effects import effects_of
from lamina.dialects import cf, func, linalg, memref
from lamina.kernels.geometry import (
    has_vector_body,
    is_contraction,
    lookups_of,
    outer_loop,
    reads_transposed,
    reductions_of,
    row_loop,
    vector_obstacle,
    writes_each_element,
)
from lamina.kernels.kernel import Kernel
from lamina.kernels.notes import note_scalar
from lamina.spec import ALLOCATE, FREE, READ, WRITE, Access, LoopLike, RegionBranch, SymbolResolver
from lamina.transforms.weights.constants import is_weight

#: Marks an op that was bufferized, whose outputs overlap its inputs only element for element.
FROM_TENSORS = "lamina.from_tensors"
#: Marks an op that was written as loops, whose sums therefore keep their order and rounding.
IN_WRITTEN_ORDER = "lamina.in_written_order"
#: How many ops may lie between two that are fused, which keeps the search linear.
_MAX_DISTANCE = 100
_MAX_CHAIN_LENGTH = 12


def _stands_alone(op: linalg.Structured) -> bool:
    """Whether the op needs a loop nest of its own, and so cannot join a chain."""
    return is_contraction(op) or reads_transposed(op) or not has_vector_body(op)


class _Finder:
    def __init__(self, function: func.Func) -> None:
        self._aliasing, self._symbols = Aliasing(function), SymbolResolver()
        self.taken: set[ir.Op] = set()

    def _touches(self, op: ir.Op, values: Sequence[ir.Value], access: Access) -> bool:
        """Whether the op may access any of the buffers in one of the given ways.

        An assertion in an op that came from tensors is ignored: if it fails, no result is observed.
        """
        ignored = cf.Assert.STOP if FROM_TENSORS in op.attrs else None
        return any(
            effect.access & access
            and effect is not ignored
            and (effect.value is None or self._aliasing.may_alias(effect.value, value))
            for effect in effects_of(op)
            for value in values
        )

    def obstacle(self, op: linalg.Structured) -> str | None:
        """Say why an op cannot run on vectors, if it cannot."""
        if not op.outputs or op.results:
            return "it writes no buffer"
        if obstacle := vector_obstacle(op, takes_lookups=True):
            return obstacle
        if not writes_each_element(op):
            return "its parallel loops do not each walk a dimension of its output"
        if any(memref.type_of(value).strided is None for value in buffers(op.operands)):
            return "a buffer has no strided layout"
        return "an output may overlap an input" if self._may_overlap(op) else None

    def is_candidate(self, op: linalg.Structured) -> bool:
        return self.obstacle(op) is None

    def _may_overlap(self, op: linalg.Structured) -> bool:
        operands, maps = op.operands, op.indexing_maps
        if any(self._aliasing.may_alias(x.memref, y) for x in lookups_of(op) for y in op.outputs):
            return True
        return FROM_TENSORS not in op.attrs and any(
            self._aliasing.may_alias(operands[index], operands[output])
            and not (
                operands[index] is operands[output]
                and maps[index] is maps[output]
                and not reductions_of(op)
            )
            for output in op.destination_span
            for index in range(output)
            if ir.is_memref(operands[index].type)
        )

    def _fill_of(self, op: linalg.Structured, output: ir.Value) -> linalg.Fill | None:
        earlier = op.prev
        for _ in range(_MAX_DISTANCE if op.operands.count(output) == 1 else 0):
            if isinstance(earlier, linalg.Fill) and earlier.operands[1] is output:
                return earlier
            if earlier is None or self._touches(earlier, [output], READ | WRITE | FREE):
                break
            earlier = earlier.prev
        return None

    def _epilogue_of(self, op: linalg.Structured) -> linalg.Structured | None:
        inputs, later = buffers(op.inputs), op.next
        for _ in range(_MAX_DISTANCE):
            if later is None or self._touches(later, inputs, WRITE | FREE):
                return None
            if self._touches(later, op.outputs, READ | WRITE | FREE):
                if isinstance(later, linalg.Structured) and self._can_follow(op, later):
                    return later
                break
            later = later.next
        return None

    def _can_follow(self, op: linalg.Structured, later: linalg.Structured) -> bool:
        result = op.outputs[0]
        if (
            later in self.taken
            or reductions_of(later)
            or len(later.outputs) != 1
            or not self.is_candidate(later)
            or not has_vector_body(later)
        ):
            return False
        if later.inputs.count(result) != 1:
            return False
        index, written = later.inputs.index(result), later.indexing_maps[-1]
        others = (value for value in buffers(later.operands) if value is not result)
        return (
            later.indexing_maps[index] is written
            and written.is_permutation
            and row_loop(later, index) is not None
            and not any(self._aliasing.may_alias(value, result) for value in others)
        )

    def _invariant_in(self, op: ir.Op, value: ir.Value) -> ir.Op | None:
        """Return the outermost enclosing loop in which a buffer does not change, if any.

        A loop that may run zero times does not count, since it might never have read the buffer.
        """
        found = None
        while (
            ir.is_memref(value.type)
            and isinstance(loop := op.parent_op, LoopLike)
            and isinstance(loop, RegionBranch)
        ):
            if (
                not loop.trip_count
                or loop.defines(value)
                or self._touches(loop, [value], WRITE | FREE)
            ):
                break
            found = op = loop
        return found

    def extends(self, chain: Sequence[Kernel], kernel: Kernel) -> bool:
        """Whether the kernel can join the chain, with dependences only within each row."""
        op, last = kernel.op, chain[-1].op
        if op in self.taken or op.parent is not last.parent or len(chain) >= _MAX_CHAIN_LENGTH:
            return False
        if any(each.epilogue or _stands_alone(each.op) for each in (chain[-1], kernel)):
            return False
        between = op.prev
        while between is not last:
            if between is None or (
                between not in kernel.fills
                and any(e.access != ALLOCATE for e in effects_of(between))
            ):
                return False
            between = between.prev
        ops = [*(each.op for each in chain), op]
        written = [output for each in ops for output in each.outputs]
        uses = [
            (each, index)
            for each in ops
            for index, value in enumerate(each.operands)
            if ir.is_memref(value.type) and any(self._aliasing.may_alias(value, w) for w in written)
        ]
        is_linked = any(value in each.outputs for each in ops[:-1] for value in op.inputs)
        return is_linked and all(
            [w for w in set(written) if self._aliasing.may_alias(each.operands[index], w)]
            == [each.operands[index]]
            and outer_loop(each, index) == outer_loop(each, -1) is not None
            for each, index in uses
        )

    def kernel_of(self, op: linalg.Structured) -> Kernel:
        fills = [self._fill_of(op, output) if reductions_of(op) else None for output in op.outputs]
        self.taken.update(filter(None, fills))
        if not is_contraction(op) or not has_vector_body(op):
            return Kernel(op, fills)
        invariant_in = [self._invariant_in(op, value) for value in op.inputs]
        weights = [is_weight(value, self._symbols) for value in op.inputs]
        if (later := self._epilogue_of(op)) is None:
            return Kernel(op, fills, invariant_in=invariant_in, weights=weights)
        self.taken.add(later)
        result, target = op.outputs[0], later.outputs[0]
        is_private = (
            fills[0] is not None
            and isinstance(result.op, memref.Alloc)
            and all(user in (op, later, fills[0]) for user in result.users)
            and ir.element_type(result.type) is ir.element_type(target.type)
            and not later.body_reads(len(later.inputs))
            and not any(self._aliasing.may_alias(value, target) for value in buffers(later.inputs))
        )
        return Kernel(op, fills, later, is_private, invariant_in, weights)


def find_kernels(function: func.Func) -> list[list[Kernel]]:
    """Return the kernels in program order, grouped into chains that can run row by row together.

    Most chains have one kernel.
    """
    ops = [op for op in function.collect(linalg.Structured) if not op.enclosing(linalg.Structured)]
    if not ops:
        return []
    finder = _Finder(function)
    # Go backwards, so that if two ops feed one epilogue, it is fused into the later one.
    kernels = [
        finder.kernel_of(op)
        for op in reversed(ops)
        if op not in finder.taken and finder.is_candidate(op)
    ]
    for op in {*ops} - finder.taken - {kernel.op for kernel in kernels}:
        note_scalar(op, finder.obstacle(op) or "")
    chains: list[list[Kernel]] = []
    for kernel in reversed(kernels):
        if chains and finder.extends(chains[-1], kernel):
            chains[-1].append(kernel)
        elif kernel.op not in finder.taken:
            chains.append([kernel])
    return chains
