"""Lowers the ops that give entries new coordinates: reshapes, slices, pads and concatenations."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial, reduce

from lamina import ir
from lamina.build.code import Code
from lamina.build.terms import Term
from lamina.dialects import sparse_tensor, tensor
from lamina.dialects._shaped.slices import Subset
from lamina.dialects.sparse_tensor import Encoding, encoding_of
from lamina.transforms.sparse.arrays import Array, is_nonzero
from lamina.transforms.sparse.building import checked_product
from lamina.transforms.sparse.conversion import Source, collect, dense_entries, scatter
from lamina.transforms.sparse.kernel import is_all_zeros
from lamina.transforms.sparse.storage import (
    Entry,
    PositionRange,
    Storage,
    has_duplicates,
    is_canonical,
    row_major,
)

#: Maps an entry's old coordinates to its new ones, and to whether the entry is kept.
Move = Callable[[Sequence[Term]], tuple[Sequence[Term], Term]]


def _gathered(
    code: Code,
    result: ir.Value,
    sizes: Sequence[Term],
    source: Source,
    storages: Sequence[Storage | None],
    *,
    is_in_order: bool = False,
    takes_all: bool = True,
) -> list[ir.Value]:
    """Build a dense or sparse result from the entries of `source`.

    `storages` has the tensors that the entries come from, with None for a dense one. With
    `takes_all`, their entry counts give an upper bound, which can save a counting pass.
    """
    if not encoding_of(result.type):
        sums = any(has_duplicates(storage.encoding) for storage in storages if storage)
        return [scatter(code, result.type, sizes, source, sums=sums)]
    counts = [n for s in storages if s and takes_all and (n := s.most_entries) is not None]
    most = code.sum(counts) if len(counts) == len(storages) else None
    return [
        collect(code, result.type, sizes, source, most=most, is_in_order=is_in_order).as_value()
    ]


def _moved(
    op: ir.Op,
    storage: Storage,
    sizes: Sequence[Term],
    move: Move,
    box: Sequence[PositionRange] = (),
) -> list[ir.Value]:
    """Build the op's result by applying `move` to each entry.

    `move` must preserve the row-major order of the entries, and must drop all those outside `box`.
    """
    code, (result,) = storage.code, op.results

    def source(visit: Callable[[Entry], None]) -> None:
        with storage.entries(box) as entry:
            coordinates, is_kept = move(entry.coordinates)
            with code.when(is_kept):
                visit(Entry(coordinates, entry.value))

    def is_row_major(encoding: Encoding | None) -> bool:
        return encoding is not None and encoding.dim_to_lvl.is_identity

    old, new = storage.encoding, encoding_of(result.type)
    is_in_order = is_canonical(old) and is_row_major(old) and is_row_major(new)
    return _gathered(
        code, result, sizes, source, [storage], is_in_order=is_in_order, takes_all=not box
    )


def _source(code: Code, op: ir.Op) -> Storage:
    if not encoding_of(op.operand_types[0]) or not isinstance(op.result_types[0], ir.TensorType):
        raise ir.Refusal("it is not from a sparse tensor to one of known rank")
    return Storage.of(code, op.operands[0])


def _regrouped(
    code: Code, at: Sequence[Term], old: Sequence[Term], new: Sequence[Term]
) -> list[Term]:
    """Convert coordinates in shape `old` to those of the same row-major position in shape `new`."""
    position, found = row_major(code, at, old), []
    for size in new[:0:-1]:
        found.append(position % size)
        position //= size
    return [position, *found[::-1]][: len(new)]


def _volume(code: Code, sizes: Sequence[Term]) -> Term:
    return reduce(partial(checked_product, what="to be reshaped"), sizes, code.term(1))


def _reshaped(
    op: ir.Op,
    storage: Storage,
    sizes: Sequence[Term],
    groups: Sequence[tuple[Sequence[int], Sequence[int]]],
) -> list[ir.Value]:
    """Lower a reshape. Each group pairs some old dimensions with the new ones that they become."""
    code = storage.code
    shapes = [([storage.sizes[d] for d in old], [sizes[d] for d in new]) for old, new in groups]
    code.require(code.all(size > -1 for size in sizes), "a sparse tensor's size is negative")
    for old, new in shapes:
        code.require(_volume(code, old).equals(_volume(code, new)), "a reshape changes the size")

    def move(at: Sequence[Term]) -> tuple[Sequence[Term], Term]:
        parts = [[at[dim] for dim in old] for old, _ in groups]
        moved = (_regrouped(code, part, *shape) for part, shape in zip(parts, shapes, strict=True))
        return [coordinate for part in moved for coordinate in part], code.term(True)

    return _moved(op, storage, sizes, move)


def expand_shape(code: Code, op: tensor.ExpandShape) -> list[ir.Value]:
    groups = [([dim], group) for dim, group in enumerate(op.groups)]
    return _reshaped(op, _source(code, op), code.terms(op.result_sizes), groups)


def collapse_shape(code: Code, op: tensor.CollapseShape) -> list[ir.Value]:
    storage = _source(code, op)
    sizes = [_volume(code, [storage.sizes[dim] for dim in group]) for group in op.groups]
    return _reshaped(op, storage, sizes, [(group, [dim]) for dim, group in enumerate(op.groups)])


def reshape(code: Code, op: tensor.Reshape) -> list[ir.Value]:
    storage, type, shape = _source(code, op), op.result.type, Array(code, op.shape)
    assert isinstance(type, ir.TensorType)
    sizes = [shape.index(d) if n == ir.DYNAMIC else code.term(n) for d, n in enumerate(type.shape)]
    return _reshaped(op, storage, sizes, [(range(storage.type.rank), range(type.rank))])


class _Box:
    """The offsets, sizes and strides of a slice op, checked against the whole tensor's sizes."""

    def __init__(self, code: Code, op: Subset, whole: Sequence[Term]) -> None:
        self._code, self._kept = code, op.kept_dims
        self._ranges = list(zip(*map(code.terms, op.box), strict=True))
        self.sizes = [self._ranges[dim][1] for dim in self._kept]
        #: The range of coordinates that the slice spans in each dimension of the whole tensor.
        self.bounds: list[PositionRange] = []
        for (offset, size, stride), limit in zip(self._ranges, whole, strict=True):
            last = offset + (size - 1) * stride
            fits = offset.is_index_of(limit) & last.is_index_of(limit) & (size > 0) & (stride > 0)
            is_empty = size.equals(0)
            code.require(fits | is_empty, "a slice is out of range, or its stride is not positive")
            self.bounds.append(
                PositionRange(is_empty.choose(0, offset), is_empty.choose(0, last + 1))
            )

    def from_whole(self, at: Sequence[Term]) -> tuple[Sequence[Term], Term]:
        """Convert coordinates in the whole tensor to the slice's, and test if they lie in it."""
        moved, is_inside = [], self._code.term(True)
        for coordinate, (offset, size, stride) in zip(at, self._ranges, strict=True):
            distance, stride = coordinate - offset, stride.max(1)
            moved.append(distance // stride)
            is_inside &= (distance > -1) & (moved[-1] < size) & (distance % stride).equals(0)
        return [moved[dim] for dim in self._kept], is_inside

    def to_whole(self, at: Sequence[Term]) -> list[Term]:
        steps = dict(zip(self._kept, at, strict=True))
        return [
            offset + stride * steps.get(dim, 0)
            for dim, (offset, _, stride) in enumerate(self._ranges)
        ]


def extract_slice(code: Code, op: tensor.ExtractSlice) -> list[ir.Value]:
    storage = _source(code, op)
    box = _Box(code, op, storage.sizes)
    return _moved(op, storage, box.sizes, box.from_whole, box.bounds)


def insert_slice(code: Code, op: tensor.InsertSlice) -> list[ir.Value]:
    if not encoding_of(op.dest.type):
        raise ir.Refusal("its destination is dense")
    whole, part = Storage.of(code, op.dest), _storage_if_sparse(code, op.source)
    box, sizes = _Box(code, op, whole.sizes), (part.sizes if part else Array(code, op.source).shape)
    code.require(code.all(map(Term.equals, sizes, box.sizes)), "a tensor does not fit its slice")

    def source(visit: Callable[[Entry], None]) -> None:
        with whole.entries() as entry, code.when(~box.from_whole(entry.coordinates)[1]):
            visit(entry)
        with _nonzeros(code, op.source, part) as (at, element):
            visit(Entry(box.to_whole(at), element))

    return _gathered(code, op.result, whole.sizes, source, [whole, part])


def _storage_if_sparse(code: Code, value: ir.Value) -> Storage | None:
    return Storage.of(code, value) if encoding_of(value.type) else None


@contextmanager
def _nonzeros(code: Code, value: ir.Value, storage: Storage | None) -> Iterator[Entry]:
    entries = storage.entries() if storage else dense_entries(Array(code, value))
    with entries as entry, code.when(is_nonzero(entry.value)):
        yield entry


def pad(code: Code, op: tensor.Pad) -> list[ir.Value]:
    if not op.padding_value or not is_all_zeros(op.padding_value):
        raise ir.Refusal("its padding is not zero")
    storage, low, high = _source(code, op), code.terms(op.low), code.terms(op.high)
    code.require(code.all(amount > -1 for amount in low + high), "a padding is negative")
    sizes = [code.sum(parts) for parts in zip(low, storage.sizes, high, strict=True)]
    return _moved(
        op, storage, sizes, lambda at: (list(map(Term.__add__, at, low)), code.term(True))
    )


def concatenate(code: Code, op: sparse_tensor.Concatenate | tensor.Concat) -> list[ir.Value]:
    along = op.dim if isinstance(op, tensor.Concat) else op.dimension
    storages = [_storage_if_sparse(code, value) for value in op.inputs]
    shapes = [
        s.sizes if s else Array(code, v).shape for s, v in zip(storages, op.inputs, strict=True)
    ]
    sizes = [
        *shapes[0][:along],
        code.sum(shape[along] for shape in shapes),
        *shapes[0][along + 1 :],
    ]
    agree = (shape[d].equals(sizes[d]) for shape in shapes for d in range(len(sizes)) if d != along)
    code.require(code.all(agree), "the tensors of a concatenation differ in another dimension")
    require_shape(op.result.type, sizes)

    def source(visit: Callable[[Entry], None]) -> None:
        offset = code.term(0)
        for storage, value, shape in zip(storages, op.inputs, shapes, strict=True):
            with _nonzeros(code, value, storage) as (at, element):
                visit(Entry([*at[:along], at[along] + offset, *at[along + 1 :]], element))
            offset += shape[along]

    return _gathered(code, op.result, sizes, source, storages)


def require_shape(type: ir.Type, sizes: Sequence[Term]) -> None:
    assert isinstance(type, ir.TensorType)
    for size, static in zip(sizes, type.shape, strict=True):
        if static != ir.DYNAMIC:
            size.code.require(
                size.equals(static),
                f"a tensor does not have the shape of {type.replace(encoding=None)}",
            )
