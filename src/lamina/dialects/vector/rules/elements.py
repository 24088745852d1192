"""Rules for taking vectors apart and putting them together."""

import math

from lamina import ir
from lamina.dialects import arith, vector
from lamina.dialects._rewriting import REACH, replace_used
from lamina.dialects.vector.base import (
    UNIT_DIM,
    delinearize,
    dims_of,
    linearize,
    positions,
    shape_of,
    type_of,
)
from lamina.dialects.vector.rearranging import Part, trace
from lamina.dialects.vector.rules.shapes import broadcast, reshape, reshaped_source
from lamina.dialects.vector.shapes import is_broadcastable
from lamina.rewrite import Outcome, Rewriter, canonical_rules
from lamina.spec import Index, constant, constant_int, unmixed

rule = canonical_rules("vector").add

#: Larger vectors are not looked at element by element.
_MAX_ELEMENTS = 256


def _is_small(type: ir.Type) -> bool:
    is_fixed = isinstance(type, ir.VectorType) and not type.is_scalable
    return is_fixed and math.prod(shape_of(type)) <= _MAX_ELEMENTS


def _extract(b: ir.Builder, value: ir.Value, position: list[Index], type: ir.Type) -> ir.Value:
    """The part at a position, stretched to a type."""
    needs_scalar = isinstance(value.type, ir.VectorType) and not isinstance(type, ir.VectorType)
    if position or needs_scalar:
        value = b(vector.Extract.build(value, position))
    return broadcast(b, value, type)


@rule(vector.Extract, vector.Insert)
def make_position_static(op: vector.Extract | vector.Insert, rw: Rewriter) -> Outcome:
    if not op.dynamic_position:
        return None
    shape = shape_of((op.source if isinstance(op, vector.Extract) else op.dest).type)
    position = [
        known if (known := constant_int(index)) is not None and -1 <= known < size else index
        for index, size in zip(op.position, shape, strict=False)
    ]
    if position == op.position:
        return None
    static, dynamic = unmixed(position)
    op.update(static_position=static, dynamic_position=dynamic)
    return True


@rule(vector.Extract)
def extract_from_origin(op: vector.Extract, rw: Rewriter) -> Outcome:
    if (part := op.origin(())) is None:
        return None
    value, position = trace(*part)
    return None if value is op.source else _extract(rw, value, [*position], op.result.type)


@rule(vector.Extract)
def extract_at_any_position(op: vector.Extract, rw: Rewriter) -> Outcome:
    maker, position, type = op.source.op, op.position, op.result.type
    if isinstance(maker, vector.Extract) and len(maker.position) < type_of(maker.source).rank:
        return _extract(rw, maker.source, maker.position + position, type)
    if isinstance(maker, vector.Insert) and position[: len(maker.position)] == maker.position:
        return _extract(rw, maker.value, position[len(maker.position) :], type)
    source = maker.source if isinstance(maker, vector.Broadcast) else reshaped_source(maker)
    if source is None or not is_broadcastable(source.type, type_of(op.source)):
        return None
    dims = dims_of(source.type)
    pairs = zip(position[type_of(op.source).rank - len(dims) :], dims, strict=False)
    return _extract(rw, source, [0 if dim == UNIT_DIM else index for index, dim in pairs], type)


@rule(vector.Insert)
def insert_everything(op: vector.Insert, rw: Rewriter) -> Outcome:
    is_whole = set(dims_of(op.dest.type)[: len(op.static_position)]) <= {UNIT_DIM}
    return broadcast(rw, op.value, op.result.type) if is_whole else None


def _ends_chain(op: vector.Insert) -> bool:
    use = op.result.first_use
    return not (use and use.next is None and isinstance(use.op, vector.Insert) and use.index == 1)


@rule(vector.Insert)
def drop_overwritten_insertions(op: vector.Insert, rw: Rewriter) -> Outcome:
    """Works from the end of a chain, through the insertions that only it sees."""
    if not _ends_chain(op):
        return None
    written, later, changed = {tuple(op.position)}, op, False
    while isinstance(earlier := later.dest.op, vector.Insert):
        position = tuple(earlier.position)
        is_private = earlier.result.has_one_use
        if any(position[:length] in written for length in range(len(position) + 1)):
            later.update(dest=earlier.dest)
            changed = True
            if not is_private:
                break
            rw.erase(earlier)
        elif is_private:
            written.add(position)
            later = earlier
        else:
            break
    return changed


@rule(vector.Insert)
def gather_inserted_scalars(op: vector.Insert, rw: Rewriter) -> Outcome:
    type, scalars = type_of(op.result), dict[tuple[int, ...], ir.Value]()
    if not _ends_chain(op) or not _is_small(type):
        return None
    link: ir.Op | None = op
    while isinstance(link, vector.Insert) and link.value.type is type.element_type:
        if link.fixed_position is None or (link is not op and not link.result.has_one_use):
            break
        scalars.setdefault(link.fixed_position, link.value)
        link = link.dest.op
    if len(scalars) < type.element_count:
        return None
    return vector.FromElements([scalars[at] for at in positions(type.shape)], type)


@rule(vector.Rearranging)
def list_elements_anew(op: vector.Rearranging, rw: Rewriter) -> Outcome:
    listed, type = op.sources[0].op, op.results[0].type
    if not isinstance(listed, vector.FromElements) or isinstance(op, vector.Broadcast):
        return None
    if not _is_small(type):
        return None
    elements = [trace(op.results[0], at)[0] for at in positions(shape_of(type))]
    is_known = all(element.type is ir.element_type(type) for element in elements)
    return vector.FromElements(elements, type) if is_known else None


def _taken_from(element: ir.Value) -> Part | None:
    op = element.op
    if isinstance(op, vector.ToElements):
        return op.source, delinearize(element.index, shape_of(op.source.type))
    return op.origin(()) if isinstance(op, vector.Extract) else None


@rule(vector.FromElements)
def take_elements_together(op: vector.FromElements, rw: Rewriter) -> Outcome:
    """Where they are all the elements of one subvector, in order."""
    first = _taken_from(op.elements[0])
    if first is None or type_of(first[0]).is_scalable:
        return None
    source, shape, count = first[0], shape_of(first[0].type), len(op.elements)
    start = linearize(first[1], shape)
    depth = next((d for d in range(len(shape) + 1) if math.prod(shape[d:]) == count), None)
    if depth is None or start % count or count == 1:
        return None
    for number, element in enumerate(op.elements, start):
        if _taken_from(element) != (source, delinearize(number, shape)):
            return None
    part = rw(vector.Extract.build(source, first[1][:depth])) if depth else source
    return reshape(rw, part, op.result.type)


@rule(vector.ToElements)
def split_before_broadcast(op: vector.ToElements, rw: Rewriter) -> Outcome:
    maker = op.source.op
    if not isinstance(maker, vector.Broadcast) or not isinstance(maker.source.type, ir.VectorType):
        return None
    elements, shape = rw.insert(vector.ToElements(maker.source)).results, maker.source.type.shape
    parts = filter(None, map(maker.origin, positions(shape_of(op.source.type))))
    return [elements[linearize(position, shape)] for _, position in parts]


@rule(vector.Step)
def decide_comparisons(op: vector.Step, rw: Rewriter) -> Outcome:
    """With a number, where all lanes give the same answer."""
    type, known = type_of(op.result), {}
    for user in () if type.is_scalable else op.result.users[:REACH]:
        if isinstance(user, arith.CmpI) and (number := constant_int(user.rhs)) is not None:
            last = type.element_count - 1
            answers = {user.compute(lane, number) for lane in (0, last, min(max(number, 0), last))}
            if len(answers) == 1:
                known[user.result] = constant(rw, answers.pop(), user.result.type)
    return replace_used(known)
