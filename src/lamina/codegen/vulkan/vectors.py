"""The vector ops that move lanes about. Most need no code."""

import math

from lamina import ir
from lamina.codegen.vulkan.numbers import from_bits, to_bits, wrapped
from lamina.codegen.vulkan.writer import Lanes, Writer, literal, translates
from lamina.dialects import vector
from lamina.dialects.vector.base import linearize, positions, shape_of


@translates(vector.Rearranging)
def _rearrange(op: vector.Rearranging, w: Writer) -> Lanes:
    type = op.results[0].type
    poison = f"{w.spell(w.parts(type)[0])}()"
    origins = map(op.origin, positions(shape_of(type)))
    return [
        w[part[0]][linearize(part[1], shape_of(part[0].type))] if part else w.let(poison)
        for part in origins
    ]


def _chosen_part(op: vector.Extract | vector.Insert, w: Writer, whole: ir.Value) -> tuple[str, int]:
    """Return the linear index of the subvector that the op selects, and its number of lanes."""
    shape, number = shape_of(whole.type), "0u"
    for index, size in zip(op.position, shape, strict=False):
        step = literal(index) if isinstance(index, int) else f"u32({w.one(index)})"
        number = f"({number}) * {size}u + {step}"
    return w.let(number), math.prod(shape[len(op.position) :])


@translates(vector.Extract)
def _extract(op: vector.Extract, w: Writer) -> Lanes:
    if all(isinstance(index, int) for index in op.position):
        return _rearrange(op, w)
    source, (chosen, size) = w[op.source], _chosen_part(op, w, op.source)
    found = source[:size]
    for part in range(1, len(source) // size):
        pairs = zip(found, source[part * size :], strict=False)
        found = w.lets(f"select({old}, {new}, {chosen} == {part}u)" for old, new in pairs)
    return found


@translates(vector.Insert)
def _insert(op: vector.Insert, w: Writer) -> Lanes:
    if all(isinstance(index, int) for index in op.position):
        return _rearrange(op, w)
    new, (chosen, size) = w[op.value], _chosen_part(op, w, op.dest)
    return w.lets(
        f"select({old}, {new[at % size]}, {chosen} == {at // size}u)"
        for at, old in enumerate(w[op.dest])
    )


@translates(vector.Deinterleave)
def _deinterleave(op: vector.Deinterleave, w: Writer) -> Lanes:
    return [*w[op.source][::2], *w[op.source][1::2]]


@translates(vector.Step)
def _step(op: vector.Step, w: Writer) -> Lanes:
    numbers = range(len(w.parts(op.result.type)))
    return w.lets(f"integer{w.index_bits}({literal(n, w.index_bits)})" for n in numbers)


@translates(vector.BitCast)
def _bitcast(op: vector.BitCast, w: Writer) -> Lanes:
    source, targets = ir.element_type(op.source.type), w.parts(op.result.type)
    old, new = w.bits(source), w.bits(targets[0])
    word, lanes = "u32" if new <= 32 else "u64", w[op.source]

    def piece(lane: int, start: int) -> str:
        bits, shift = to_bits(lanes[lane], source), lane * old - start
        return f"({word}({bits}) << {shift}u)" if shift > 0 else f"{word}({bits} >> {-shift}u)"

    def lane_from(start: int) -> str:
        pieces = (piece(lane, start) for lane in range(start // old, (start + new - 1) // old + 1))
        return from_bits(wrapped(" | ".join(pieces), new), targets[0])

    return w.lets(lane_from(new * number) for number in range(len(targets)))
