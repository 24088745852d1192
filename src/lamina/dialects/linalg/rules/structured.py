"""Rules for structured ops: casts, copies that do nothing, and needless operands."""

from lamina import ir
from lamina.dialects import linalg, tensor
from lamina.dialects._rewriting import require_valid
from lamina.dialects._shaped.casting import (
    CASTS,
    absorb_casts,
    cast_to,
    sharpened_type,
    uncast,
    with_operands,
)
from lamina.dialects._shaped.extents import ranked
from lamina.dialects.linalg.structured import Structured, shape_of
from lamina.rewrite import Outcome, Rewriter, canonical_rules

rule = canonical_rules("linalg").add


@rule(Structured)
def erase_empty_loops(op: Structured, rw: Rewriter) -> Outcome:
    if op.results:
        return None
    return [] if any(ir.is_memref(v.type) and 0 in shape_of(v) for v in op.operands) else None


rule(Structured, linalg.Softmax, fed_by=CASTS)(absorb_casts)


@rule(Structured)
def compute_cast_type(op: Structured, rw: Rewriter) -> Outcome:
    operands = list(op.operands)
    for result in op.results:
        if type := sharpened_type(result):
            at = op.tied_operand(result)
            operands[at] = cast_to(rw, operands[at], type)
    return None if tuple(operands) == op.operands else with_operands(rw, op, operands)


@rule(linalg.Map, linalg.Reduce, linalg.Transpose, linalg.Broadcast)
def absorb_casts_together(op: Structured, rw: Rewriter) -> Outcome:
    """These ops need all their operands to say the same of each loop's size."""
    sources = list(map(uncast, op.operands))
    if tuple(sources) == op.operands:
        return None
    sizes = [ir.DYNAMIC] * len(op.iterator_types)
    loops = [[loop for loop in map.positions if loop is not None] for map in op.indexing_maps]
    for source, along in zip(sources, loops, strict=True):
        for loop, extent in zip(along, shape_of(source), strict=True):
            sizes[loop] = max(sizes[loop], extent)
    operands = [
        cast_to(rw, source, ranked(source).with_shape(sizes[loop] for loop in along))
        for source, along in zip(sources, loops, strict=True)
    ]
    return with_operands(rw, op, operands)


@rule(linalg.Copy)
def erase_self_copy(op: linalg.Copy, rw: Rewriter) -> Outcome:
    return op.outputs[: len(op.results)] if op.inputs == op.outputs else None


@rule(linalg.Generic)
def forward_copied_operands(op: linalg.Generic, rw: Rewriter) -> Outcome:
    body, maps, sources = op.body.entry, op.indexing_maps, []
    if body.first is not body.last:
        return None
    for at, value in zip(op.destination_span, body.terminator.operands, strict=True):
        is_copy = value.owner is body and maps[value.index] is maps[at] and maps[at].is_permutation
        if not is_copy and value is not body.arguments[at]:
            return None
        sources.append(op.operands[value.index])
    if op.is_on_buffers:
        return [] if tuple(sources) == op.outputs else None
    return [cast_to(rw, v, type) for v, type in zip(sources, op.result_types, strict=True)]


@rule(linalg.Generic)
def drop_needless_inputs(op: linalg.Generic, rw: Rewriter) -> Outcome:
    """Those that repeat another, and those that give neither elements nor sizes."""
    body, maps, count = op.body.entry, op.indexing_maps, len(op.inputs)
    first_with: dict[tuple[ir.Value, ir.AffineMap], ir.Value] = {}
    for input, map, argument in zip(op.inputs, maps, body.arguments, strict=False):
        ir.replace_uses(argument, first_with.setdefault((input, map), argument))
    if all(argument.is_used for argument in body.arguments[:count]):
        return None

    def sizes_given(at: int) -> set[tuple[int, bool]]:
        """Each loop that an operand gives a size, and again if the size is static."""
        dims = zip(shape_of(op.operands[at]), maps[at].positions, strict=True)
        return {(d, static) for n, d in dims if d is not None for static in (False, n >= 0)}

    kept = [at for at in range(len(maps)) if at >= count or op.body_reads(at)]
    known = set[tuple[int, bool]]().union(*[sizes_given(at) for at in kept])
    for at in range(count):
        if not sizes_given(at) <= known:
            kept.append(at)
            known |= sizes_given(at)
    if len(kept) == len(maps):
        return None
    kept.sort()
    ir.edit.erase_arguments(body, [a for a in body.arguments if a.index not in kept])
    inputs = [op.operands[at] for at in kept if at < count]
    op.update(inputs=inputs, indexing_maps=[maps[at] for at in kept])
    require_valid(op)
    return True


@rule(Structured, fed_by=tensor.Empty)
def size_empty_operands(op: Structured, rw: Rewriter) -> Outcome:
    """Gives them the static sizes that other operands give their loops."""
    operands = list(op.operands)
    for at, operand in enumerate(operands):
        if isinstance(operand.owner, tensor.Empty) and operand.owner.operands:
            if not all(map.is_projected_permutation() for map in op.indexing_maps):
                return None
            shape = op.indexing_maps[at].evaluate(op.static_loop_sizes)
            operands[at] = cast_to(rw, operand, ranked(operand).with_shape(shape))
    return None if tuple(operands) == op.operands else with_operands(rw, op, operands)
