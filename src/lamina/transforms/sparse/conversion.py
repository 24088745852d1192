"""Copies entries between tensors of different formats. The source is never modified."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager

from lamina import ir
from lamina.build.code import Code
from lamina.build.dtypes import signless
from lamina.build.terms import Term
from lamina.dialects import arith
from lamina.dialects.sparse_tensor import Encoding, encoding_of
from lamina.rewrite.casts import cast
from lamina.spec import constant, constant_of
from lamina.transforms.sparse.arrays import Array, as_signless, is_nonzero, is_unsigned, plus
from lamina.transforms.sparse.building import Appender, Part, build
from lamina.transforms.sparse.sorting import Merge, build_sorted
from lamina.transforms.sparse.storage import (
    Entry,
    Storage,
    dim_coordinates,
    has_duplicates,
    is_canonical,
    is_list,
    level_coordinates,
)
from lamina.transforms.sparse.transposing import build_by_rows, has_dense_rows

#: Emits loops over some entries, and calls a visitor on each, with its dimension coordinates.
Source = Callable[[Callable[[Entry], None]], None]


def _as_element(value: Term, type: ir.Type) -> Term:
    b, old, new = value.code.b, value.value.type, ir.element_type(type)
    if old is new:
        return value
    if new is ir.I1 and not isinstance(old, ir.IntegralType):  # A cast would be undefined.
        return is_nonzero(value)
    unsigned = is_unsigned(old if isinstance(old, ir.IntegralType) else new)
    number = arith.convert(b, as_signless(b, value.value), signless(new), unsigned=unsigned)
    return Term(value.code, cast(b, [number], [new])[0])


def collect(
    code: Code,
    type: ir.Type,
    sizes: Sequence[Term],
    source: Source,
    *,
    most: Term | None = None,
    is_in_order: bool = False,
    has_sorted_rows: bool = False,
    merge: Merge | None = plus,
) -> Storage:
    """Build a sparse tensor from the entries of `source`, sorting them if necessary.

    `is_in_order` promises that the entries come in level order, with no duplicates to merge.
    `has_sorted_rows` promises that only among entries which differ in a single dimension.
    """
    encoding = encoding_of(type)
    assert encoding

    def produce(appender: Appender, _: Part | None) -> None:
        def append(entry: Entry) -> None:
            coordinates = level_coordinates(encoding, entry.coordinates)
            appender.append(coordinates, _as_element(entry.value, type))

        source(append)

    if is_in_order:
        return build(code, type, sizes, produce, most=most)
    if has_sorted_rows and has_dense_rows(encoding):
        return build_by_rows(code, type, sizes, produce)
    return build_sorted(code, type, sizes, produce, merge, most=most, keeps_order=is_list(encoding))


def scatter(
    code: Code, type: ir.Type, sizes: Sequence[Term], source: Source, *, sums: bool
) -> ir.Value:
    """Build a dense tensor from the entries of `source`. With `sums`, duplicates are added up."""
    buffer = Array.new(code, sizes, ir.element_type(type)).fill()

    def store(entry: Entry) -> None:
        at, value = entry.coordinates, _as_element(entry.value, type)
        buffer[at] = plus(buffer[at], value) if sums else value

    source(store)
    return buffer.as_tensor(type)


def stored_entries(storage: Storage) -> Source:
    def source(visit: Callable[[Entry], None]) -> None:
        with storage.entries() as entry:
            visit(entry)

    return source


def keeps_duplicates(encoding: Encoding) -> bool:
    return not encoding.levels[-1].unique and not encoding.levels[-1].is_dense


def convert(storage: Storage, type: ir.Type) -> Storage:
    """Convert a sparse tensor to a sparse type. Duplicates are summed unless it can hold them."""
    old, new = storage.encoding, encoding_of(type)
    assert new
    same_elements = storage.type.element_type is ir.element_type(type)
    if same_elements and old.replace(slices=()) is new.replace(slices=()):
        return storage.retyped(type)
    is_in_order = (is_canonical(old) and old.dim_to_lvl is new.dim_to_lvl) or (
        is_list(new) and not has_duplicates(old)
    )
    return collect(
        storage.code,
        type,
        storage.sizes,
        stored_entries(storage),
        most=storage.most_entries,
        is_in_order=is_in_order,
        has_sorted_rows=is_canonical(old),
        merge=None if keeps_duplicates(new) else plus,
    )


@contextmanager
def dense_entries(array: Array, encoding: Encoding | None = None) -> Iterator[Entry]:
    """Loop over all elements of a dense array, in the storage order of `encoding` if given."""
    code = array.code
    if encoding is None:
        with ExitStack() as loops:
            at = [loops.enter_context(code.count(0, size)) for size in array.shape]
            yield Entry(at, array[at])
        return
    layout = Storage(code, array.type.replace(encoding=encoding), array.shape)
    with ExitStack() as loops:
        levels = [loops.enter_context(code.count(0, size)) for size in layout.level_sizes]
        at = dim_coordinates(code, encoding, levels)
        with code.when(layout.holds(at)):
            yield Entry(at, array[at])


def all_elements(array: Array) -> Source:
    def source(visit: Callable[[Entry], None]) -> None:
        with dense_entries(array) as entry:
            visit(entry)

    return source


def listed_entries(code: Code, value: ir.Value) -> tuple[Source, Term] | None:
    """Return the entries of a `sparse<...>` constant and their count, without making it dense.

    Return None for any other value.
    """
    attribute = constant_of(value)
    if not isinstance(attribute, ir.SparseAttr) or not isinstance(attribute.values, ir.DenseAttr):
        return None
    count, rank = attribute.values.type.element_count, attribute.type.rank
    if not count:
        return lambda _: None, code.term(0)
    flat = attribute.indices.replace(type=ir.TensorType((count * rank,), ir.I64))
    indices, values = (Array(code, constant(code.b, a, a.type)) for a in (flat, attribute.values))

    def source(visit: Callable[[Entry], None]) -> None:
        with code.count(0, count) as at:
            visit(Entry([indices.index(at * rank + dim) for dim in range(rank)], values[at]))

    return source, code.term(count)


def compress(code: Code, value: ir.Value, type: ir.Type) -> Storage:
    """Build a sparse tensor from a dense one's nonzeros, or from a `sparse<...>` constant."""
    if listed := listed_entries(code, value):
        assert isinstance(value.type, ir.TensorType)
        sizes, (source, count) = code.terms(value.type.shape), listed
        return collect(code, type, sizes, source, most=count, merge=lambda first, _: first)
    array = Array(code, value)

    def nonzeros(visit: Callable[[Entry], None]) -> None:
        with dense_entries(array, encoding_of(type)) as entry, code.when(is_nonzero(entry.value)):
            visit(entry)

    return collect(code, type, array.shape, nonzeros, is_in_order=True)
