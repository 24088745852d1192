"""The ops of the vector dialect that move lanes or make masks. `vscale` is 1."""

from typing import Any

import numpy as np

from lamina import ir
from lamina.dialects import vector
from lamina.interpreter.heap import checked
from lamina.interpreter.machine import Machine, semantics
from lamina.interpreter.values import (
    Array,
    Undefined,
    array_of,
    defined,
    from_bits,
    poison,
    tabulate,
    to_bits,
)


@semantics(vector.Rearranging)
def rearrange(op: vector.Rearranging, m: Machine) -> Array:
    def lane_at(position: tuple[int, ...]) -> Any:
        origin = op.origin(position)
        if origin is None:
            return Undefined(op.loc)
        source = m.carried(origin[0])
        return source[origin[1]] if isinstance(source, np.ndarray) else source

    return tabulate(vector.type_of(op.results[0]).shape, lane_at)


@semantics(vector.ShapeCast)
def shape_cast(op: vector.ShapeCast, m: Machine) -> Any:
    """Reshape directly, since `Rearranging.origin` cannot follow lanes of scalable dimensions."""
    return m[op.source].reshape(vector.type_of(op.result).shape)


def _position(op: vector.Extract | vector.Insert, m: Machine, whole: Array) -> Any:
    """Return the op's position as a NumPy index, or None if it has the poison index."""
    position = m.all(op.position)
    return None if vector.POISON_INDEX in position else (*checked(whole, position), ...)


@semantics(vector.Extract)
def extract(op: vector.Extract, m: Machine) -> Any:
    source, type = m[op.source], op.result.type
    if (position := _position(op, m, source)) is None:
        return poison(type, op.loc)
    part = source[position]
    return part.reshape(type.shape) if isinstance(type, ir.VectorType) else part.item()


@semantics(vector.Insert)
def insert(op: vector.Insert, m: Machine) -> Any:
    result = m[op.dest].copy()
    if (position := _position(op, m, result)) is None:
        return poison(op.result.type, op.loc)
    result[position] = m.carried(op.value)
    return result


@semantics(vector.ToElements)
def to_elements(op: vector.ToElements, m: Machine) -> list[Any]:
    return list(m[op.source].flat)


@semantics(vector.Deinterleave)
def deinterleave(op: vector.Deinterleave, m: Machine) -> list[Any]:
    return [m[op.source][..., side::2] for side in (0, 1)]


def _stretch(whole: Array, part: ir.Value, first: int) -> slice:
    end = first + vector.type_of(part).shape[0]
    checked(whole, [end - 1])
    return slice(first, end)


@semantics(vector.ScalableExtract)
def scalable_extract(op: vector.ScalableExtract, m: Machine) -> Any:
    return m[op.source][_stretch(m[op.source], op.result, op.pos)]


@semantics(vector.ScalableInsert)
def scalable_insert(op: vector.ScalableInsert, m: Machine) -> Any:
    result = m[op.dest].copy()
    result[_stretch(result, op.value, op.pos)] = m[op.value]
    return result


@semantics(vector.BitCast)
def bitcast(op: vector.BitCast, m: Machine) -> Array:
    lanes, type = list(m[op.source].flat), vector.type_of(op.result)
    old, new = ir.element_type(op.source.type), type.element_type
    old_width, new_width = ir.bit_width(old), ir.bit_width(new)

    def lane_from(first_bit: int) -> Any:
        first, skipped = divmod(first_bit, old_width)
        parts = lanes[first : (first_bit + new_width - 1) // old_width + 1]
        for part in parts:
            if isinstance(part, Undefined):
                return part
        bits = sum(to_bits(part, old) << index * old_width for index, part in enumerate(parts))
        return from_bits(bits >> skipped, new)

    return array_of(type.shape, map(lane_from, range(0, len(lanes) * old_width, new_width)))


@semantics(vector.Step)
def step(op: vector.Step, m: Machine) -> Array:
    return tabulate(vector.type_of(op.result).shape, sum)


@semantics(vector.VScale)
def vscale(op: vector.VScale, m: Machine) -> int:
    return 1


@semantics(vector.ConstantMask, vector.CreateMask)
def make_mask(op: vector.ConstantMask | vector.CreateMask, m: Machine) -> Array:
    bounds = m.all(op.bounds if isinstance(op, vector.CreateMask) else op.mask_dim_sizes)
    return tabulate(
        vector.type_of(op.result).shape,
        lambda lane: int(all(i < bound for i, bound in zip(lane or [0], bounds, strict=True))),
    )


@semantics(vector.Mask)
def masked_region(op: vector.Mask, m: Machine) -> list[Any]:
    """Run a `vector.mask`. The masked op applies the mask itself, through `enclosing_mask`.

    If the body has no such op, the inactive lanes of the yielded value come from any passthru.
    """
    results = m.run(op.body)
    if op.masked is not None or op.passthru is None:
        return results
    mask, passthru = m[op.mask], m[op.passthru]
    return [tabulate(mask.shape, lambda at: (results[0] if defined(mask[at]) else passthru)[at])]


def enclosing_mask(op: ir.Op, m: Machine) -> Array | None:
    parent = op.parent_op
    return m[parent.mask] if isinstance(parent, vector.Mask) else None


def passthru_of(op: ir.Op, m: Machine) -> Array | None:
    parent = op.parent_op
    return m[parent.passthru] if isinstance(parent, vector.Mask) and parent.passthru else None
