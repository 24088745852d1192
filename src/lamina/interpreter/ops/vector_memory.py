"""The ops of the vector dialect that read and write tensors and buffers."""

from collections.abc import Iterator, Sequence
from typing import Any

from lamina import ir
from lamina.dialects import vector
from lamina.interpreter.heap import (
    Buffer,
    Container,
    element_of,
    set_element,
    tensors_among,
    writable,
)
from lamina.interpreter.machine import Machine, semantics
from lamina.interpreter.ops.vector_shapes import enclosing_mask, passthru_of
from lamina.interpreter.values import Array, advanced, defined, filled, positions, tabulate

Position = tuple[int, ...]
#: Each lane that is moved, with the indices of its element in the base.
Lanes = Iterator[tuple[Position, Sequence[int]]]


def _read(base: Container, lanes: Lanes, others: Array, loc: ir.Location) -> Any:
    result: Any = others.copy()
    for lane, at in lanes:
        element = element_of(base, at, loc)
        result[lane if len(lane) == result.ndim else (*lane, ...)] = element
    return result


def _write(base: Container, lanes: Lanes, value: Array) -> list[Array]:
    target = writable(base)
    for lane, at in lanes:
        set_element(target, at, value[lane])
    return tensors_among(target)


def _transferred(op: vector.Transfer, m: Machine) -> Lanes:
    shape, start = m[op.base].shape, m.all(op.indices)
    dims, in_bounds = op.permutation_map.positions, op.in_bounds
    along = sorted((dim, axis) for axis, dim in enumerate(dims) if dim is not None)
    masks = [
        mask
        for mask in (m[op.mask] if op.mask else None, enclosing_mask(op, m))
        if mask is not None
    ]
    for lane in positions(op.vector_type.shape[: len(dims)]):
        at = list(start)
        for dim, axis in along:
            at[dim] += lane[axis]
        in_mask = tuple(lane[axis] for _, axis in along)
        if all(defined(mask[in_mask or (0,) * mask.ndim]) for mask in masks) and all(
            in_bounds[axis] or 0 <= at[dim] < shape[dim] for dim, axis in along
        ):
            yield lane, at


@semantics(vector.TransferRead)
def transfer_read(op: vector.TransferRead, m: Machine) -> Any:
    others, padding = filled(op.vector_type.shape, None), m.carried(op.padding)
    others[...] = padding
    passthru, mask = passthru_of(op, m), enclosing_mask(op, m)
    result = _read(m[op.base], _transferred(op, m), others, op.loc)
    if passthru is not None and mask is not None:
        dims = op.permutation_map.positions
        axes = [axis for _, axis in sorted((d, a) for a, d in enumerate(dims) if d is not None)]
        for lane in positions(result.shape):
            if not mask[tuple(lane[axis] for axis in axes) or (0,) * mask.ndim]:
                result[lane] = passthru[lane]
    return result


@semantics(vector.TransferWrite)
def transfer_write(op: vector.TransferWrite, m: Machine) -> list[Array]:
    return _write(m[op.base], _transferred(op, m), m[op.value])


def _block(base: Buffer, start: Sequence[int], lanes: Iterator[Position]) -> Lanes:
    """Yield each lane with its indices in the buffer, for a vector load or store.

    The lanes lie along the buffer's last dimensions. In a dense buffer, a row may run on into the
    next.
    """
    is_dense = base.is_dense
    for lane in lanes:
        steps = (*[0] * len(start), *lane)[len(lane) :]
        at = [index + step for index, step in zip(start, steps, strict=True)]
        if any(lane[: max(0, len(lane) - len(start))]):
            raise base.allocation.fault("out-of-bounds access: the vector has too many dimensions")
        yield lane, advanced(base.shape, at, 0) if is_dense else at


def load_block(base: Buffer, start: Sequence[int], type: ir.VectorType, loc: ir.Location) -> Any:
    if isinstance(base.element, ir.VectorType):
        return element_of(base, start, loc)
    return _read(base, _block(base, start, positions(type.shape)), filled(type.shape, None), loc)


def store_block(base: Buffer, start: Sequence[int], value: Array) -> None:
    if isinstance(base.element, ir.VectorType):
        base.store(start, value)
    else:
        _write(base, _block(base, start, positions(value.shape)), value)


@semantics(vector.Load)
def load(op: vector.Load, m: Machine) -> Any:
    return load_block(m[op.base], m.all(op.indices), op.vector_type, op.loc)


@semantics(vector.Store)
def store(op: vector.Store, m: Machine) -> None:
    store_block(m[op.base], m.all(op.indices), m[op.value])


_MaskedRead = vector.MaskedLoad | vector.ExpandLoad | vector.Gather
_MaskedWrite = vector.MaskedStore | vector.CompressStore | vector.Scatter


def _masked(op: _MaskedRead | _MaskedWrite, m: Machine) -> Lanes:
    base, start, mask, outer = m[op.base], m.all(op.indices), m[op.mask], enclosing_mask(op, m)
    lanes = (
        lane
        for lane in positions(mask.shape)
        if (outer is None or defined(outer[lane])) and defined(mask[lane])
    )
    if isinstance(op, vector.Gather | vector.Scatter):
        offsets = m[op.offsets]
        return ((lane, advanced(base.shape, start, defined(offsets[lane]))) for lane in lanes)
    if isinstance(op, vector.ExpandLoad | vector.CompressStore):
        return ((lane, advanced(base.shape, start, count)) for count, lane in enumerate(lanes))
    return _block(base, start, lanes)


@semantics(vector.MaskedLoad, vector.ExpandLoad, vector.Gather)
def masked_read(op: _MaskedRead, m: Machine) -> Any:
    result = _read(m[op.base], _masked(op, m), m[op.pass_thru], op.loc)
    passthru, mask = passthru_of(op, m), enclosing_mask(op, m)
    if passthru is None or mask is None:
        return result
    return tabulate(result.shape, lambda lane: (result if mask[lane] else passthru)[lane])


@semantics(vector.MaskedStore, vector.CompressStore, vector.Scatter)
def masked_write(op: _MaskedWrite, m: Machine) -> list[Array]:
    return _write(m[op.base], _masked(op, m), m[op.value])
