"""Exposes a sparse tensor's arrays to the program: in views, `assemble` and `disassemble`.

The exposed arrays differ from the stored ones in two ways. The coordinates of a COO that is not
`soa` are interleaved. Batch levels become leading dimensions, and positions restart from zero in
each batch.
"""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager

from lamina import ir
from lamina.build.code import Code
from lamina.build.terms import Term
from lamina.dialects import arith, linalg, sparse_tensor, tensor
from lamina.dialects._shaped.casting import cast_to
from lamina.dialects.sparse_tensor import Format
from lamina.dialects.sparse_tensor.storage import Field, FieldKind, shared_fields
from lamina.transforms.sparse.arrays import Array
from lamina.transforms.sparse.building import require_positions
from lamina.transforms.sparse.kernel import is_blank
from lamina.transforms.sparse.storage import PositionRange, Storage, row_major


def batch_shape(storage: Storage) -> list[Term]:
    count = sum(level.format is Format.BATCH for level in storage.levels)
    if count and any(level.format is Format.LOOSE_COMPRESSED for level in storage.levels):
        raise ir.Error("a batch of loose_compressed levels has no arrays", storage.code.b.loc)
    return storage.level_sizes[:count]


@contextmanager
def each_batch(code: Code, shape: Sequence[Term]) -> Iterator[tuple[list[Term], Term]]:
    """Loop over the batches, and yield the current batch's coordinates and linear index."""
    with ExitStack() as loops:
        at = [loops.enter_context(code.count(0, size)) for size in shape]
        yield at, row_major(code, at, shape)


def columns(storage: Storage, field: Field) -> range:
    """Return the levels whose coordinates are interleaved in a field's array, or its one level."""
    is_shared = field.kind is FieldKind.COORDINATES and field.index == storage.encoding.coo_start
    return range(field.index, len(storage.levels) if is_shared else field.index + 1)


def _batch_span(storage: Storage, batch: Term, last: int) -> PositionRange:
    """Return the range of positions that one batch occupies in level `last`."""
    span = PositionRange(batch, batch + 1)
    for index, level in enumerate(storage.levels[: last + 1]):
        if level.has_positions:
            span = PositionRange(*map(storage.positions[index].index, span))
        elif level.format in (Format.DENSE, Format.STRUCTURED):
            span = PositionRange(*(end * (level.n or storage.level_sizes[index]) for end in span))
    return span


def shared_array(storage: Storage, field: Field, levels: range) -> Array:
    """Return a field's array in the layout that the program sees.

    A batch with fewer entries than the fullest one is padded with zeros.
    """
    code, shape, kind = storage.code, batch_shape(storage), field.kind
    arrays = [storage.arrays(kind)[level] for level in levels]
    if not shape and len(arrays) == 1:
        return arrays[0]

    def part(batch: Term) -> PositionRange:
        if not shape:
            return PositionRange(code.term(0), arrays[0].length)
        if kind is FieldKind.POSITIONS:
            start, end = _batch_span(storage, batch, field.index - 1)
            return PositionRange(start, end + 1)
        return _batch_span(
            storage, batch, len(storage.levels) if kind is FieldKind.VALUES else field.index
        )

    longest = code.variable(0)
    with each_batch(code, shape) as (_, batch):
        start, end = part(batch)
        longest.set(longest.value.max(end - start))
    length = Term(code, (longest.value * len(arrays)).value)
    result = Array.new(code, [*shape, length], arrays[0].element_type).fill()
    with each_batch(code, shape) as (outer, batch):
        start, end = part(batch)
        with code.count(start, end) as at:
            for column, array in enumerate(arrays):
                is_position = kind is FieldKind.POSITIONS
                element = array.index(at) - array.index(start) if is_position else array[at]
                result[[*outer, (at - start) * len(arrays) + column]] = element
    return result


def view(code: Code, op: ir.Op) -> list[ir.Value]:
    storage, kind = Storage.of(code, op.operands[0]), _VIEWED[type(op)]
    level = getattr(op, "level", storage.encoding.coo_start if kind is FieldKind.COORDINATES else 0)
    if level not in storage.arrays(kind):
        raise op.error(f"asks for {kind.value} that this level does not have")
    field = Field(kind, level, op.result_types[0])
    is_shared = isinstance(op, sparse_tensor.ToCoordinatesBuffer)
    levels = columns(storage, field) if is_shared else range(level, level + 1)
    buffer = shared_array(storage, field, levels).as_buffer(read_only=True)
    return [cast_to(code.b, buffer.value, field.type)]


_VIEWED: dict[type[ir.Op], FieldKind] = {
    sparse_tensor.ToPositions: FieldKind.POSITIONS,
    sparse_tensor.ToCoordinates: FieldKind.COORDINATES,
    sparse_tensor.ToCoordinatesBuffer: FieldKind.COORDINATES,
    sparse_tensor.ToValues: FieldKind.VALUES,
}


def number_of_entries(storage: Storage) -> Term:
    """Return the number of stored entries, or that of the fullest batch if there are batches."""
    values = shared_fields(storage.type)[-1]
    return (
        shared_array(storage, values, range(1)).shape[-1]
        if batch_shape(storage)
        else storage.values.length
    )


def _place(array: Array, outer: Sequence[Term], at: Term) -> list[Term]:
    """Return the indices of linear element `at` of a batch in an array that the program passed.

    An array of interleaved coordinates has an extra dimension, with one row for each entry.
    """
    if array.type.rank == len(outer) + 1:
        return [*outer, at]
    width = array.size(array.type.rank - 1)
    return [*outer, at // width, at % width]


def _room(array: Array, batch_rank: int) -> Term:
    return array.code.product(array.shape[batch_rank:])


def disassemble(code: Code, op: sparse_tensor.Disassemble) -> list[ir.Value]:
    storage, arrays, lengths = Storage.of(code, op.tensor), [], []
    shape, length_types = batch_shape(storage), op.result_types[len(op.operands) - 1 :]
    for field, out, type in zip(
        shared_fields(storage.type), op.operands[1:], length_types, strict=True
    ):
        source, target = shared_array(storage, field, columns(storage, field)), Array(code, out)
        length, result = source.shape[-1], code.variable(out)
        if is_blank(out):  # Zero the tensor, so that its unused tail can be read too.
            result.set(code(linalg.Fill.build(code.zero(target.element_type).value, out)))
        fits = code.all(map(Term.__le__, shape, target.shape)) & (
            length <= _room(target, len(shape))
        )
        code.require(fits, f"the tensor for the {field.kind.value} is too small")
        with each_batch(code, shape) as (outer, _), code.count(0, length) as at:
            place = [index.value for index in _place(target, outer, at)]
            element = source[[*outer, at]].value
            result.set(code(tensor.Insert(element, result.value.value, place)))
        arrays.append(result.value.value)
        number = arith.convert(code.b, length.value, type, unsigned=True)
        lengths.append(
            code.b(tensor.FromElements([number], type)) if ir.is_tensor(type) else number
        )
    return arrays + lengths


def assemble(code: Code, op: sparse_tensor.Assemble) -> list[ir.Value]:
    """Lower `sparse_tensor.assemble`.

    The used part of each array is copied, so the tensor owns all its storage.
    """
    type = sparse_tensor.sparse_type(op.result)[0]
    storage = Storage(code, type, code.terms(type.shape))
    shape, levels = batch_shape(storage), storage.levels
    given = [
        (field, Array(code, v)) for field, v in zip(shared_fields(type), op.operands, strict=True)
    ]
    fit = (size <= array.size(dim) for _, array in given for dim, size in enumerate(shape))
    code.require(code.all(fit), "an array has fewer batches than the sparse tensor")
    #: The number of positions that each batch has in the current level.
    counts = Array.line(code, code.product(shape)).fill(code.term(1))
    inputs = {
        (f.kind, level): (a, columns(storage, f)) for f, a in given for level in columns(storage, f)
    }
    for index, level in enumerate(levels):
        if level.has_positions:
            array, _ = inputs[FieldKind.POSITIONS, index]
            is_loose = level.format is Format.LOOSE_COMPRESSED
            storage.positions[index] = _joined_positions(array, shape, counts, is_loose)
            if shape:  # Stored positions continue from one batch to the next, so they may overflow.
                require_positions(storage, _total(counts))
        elif level.format in (Format.DENSE, Format.STRUCTURED):
            with code.count(0, counts.length) as batch:
                counts[batch] *= level.n or storage.level_sizes[index]
        if not level.is_dense:
            array, shared = inputs[FieldKind.COORDINATES, index]
            storage.coordinates[index] = _joined(
                array, shape, counts, shared.index(index), len(shared)
            )
    storage.values = _joined(given[-1][1], shape, counts, 0, 1)
    return [storage.as_value()]


def _total(counts: Array) -> Term:
    total = counts.code.variable(0)
    with counts.code.count(0, counts.length) as batch:
        total.add(counts[batch])
    return total.value


def _require_room(array: Array, shape: Sequence[Term], length: Term) -> None:
    fits = length.is_index_of(_room(array, len(shape)) + 1)
    array.code.require(fits, "an array is shorter than the levels before it call for")


def _joined(array: Array, shape: Sequence[Term], counts: Array, column: int, width: int) -> Array:
    code = array.code
    with code.count(0, counts.length) as batch:
        _require_room(array, shape, counts[batch].min(_room(array, len(shape)) + 1) * width)
    result, written = Array.line(code, _total(counts), array.element_type), code.variable(0)
    with each_batch(code, shape) as (outer, batch), code.count(0, counts[batch]) as at:
        result[written.value] = array[_place(array, outer, at * width + column)]
        written.add(1)
    return result


def _joined_positions(array: Array, shape: Sequence[Term], counts: Array, is_loose: bool) -> Array:
    """Concatenate the positions of all batches into one array, and check their order.

    `counts` holds each batch's number of parents, and is updated to its number of children.
    """
    code = array.code
    extra, each = (0, 2) if is_loose else (1, 1)
    with code.count(0, counts.length) as batch:
        _require_room(array, shape, counts[batch] * each + extra)
    result = Array.line(code, _total(counts) * each + extra, array.element_type).fill()
    written, before = code.variable(0), code.variable(0)
    with each_batch(code, shape) as (outer, batch):
        end, length = code.variable(0), counts[batch] * each
        with code.count(0, length + extra) as at:
            position = array.index([*outer, at])
            is_valid = position > -1 if is_loose else end.value <= position
            code.require(is_valid, "a sparse tensor's positions are out of order")
            result[written.value + at] = before.value + position
            end.set(end.value.max(position))
        counts[batch] = end.value
        written.add(length)
        before.add(end.value)
    return result
