"""`sparse_tensor.print`, in the form that MLIR prints."""

from collections.abc import Sequence

from lamina import ir
from lamina.build.code import Code
from lamina.build.terms import Term
from lamina.dialects import complex, sparse_tensor, vector
from lamina.dialects.sparse_tensor import COMPRESSED, Format
from lamina.dialects.sparse_tensor.storage import FieldKind, shared_fields
from lamina.transforms.sparse.arrays import Array
from lamina.transforms.sparse.conversion import convert
from lamina.transforms.sparse.exchange import columns, number_of_entries, shared_array
from lamina.transforms.sparse.storage import Storage

_LABELS = {
    FieldKind.POSITIONS: "pos[{}]",
    FieldKind.COORDINATES: "crd[{}]",
    FieldKind.VALUES: "values",
}


def _write(code: Code, *parts: str | Term) -> None:
    for part in parts:
        if isinstance(part, str):
            code.b.insert(vector.Print(string=part))
        elif isinstance(part.value.type, ir.ComplexType):
            _write_list(code, [code(half(part.value)) for half in (complex.Re, complex.Im)])
        else:
            code.b.insert(vector.Print(part.value, "no_punctuation"))


def _write_list(code: Code, numbers: Sequence[Term]) -> None:
    _write(code, "( ", *[part for number in numbers for part in (", ", number)][1:], " )")


def _write_part(
    code: Code, array: Array, outer: Sequence[Term], ending: Sequence[str | Term]
) -> None:
    _write(code, "( ")
    with code.count(0, array.size(len(outer))) as at:
        if len(outer) + 1 < array.type.rank:
            _write_part(code, array, [*outer, at], ending)
        else:
            with code.when(at > 0):
                _write(code, ", ")
            _write(code, array[[*outer, at]])
    _write(code, *ending, " )")


def _print_array(code: Code, array: ir.Value, *last: ir.Value) -> None:
    _write_part(code, Array(code, array), [], [p for v in last for p in (", ", code.term(v))])


def _print_header(code: Code, entries: ir.Value, *sizes: ir.Value) -> None:
    _write(code, "---- Sparse Tensor ----\nnse = ", code.term(entries), "\ndim = ")
    _print_sizes(code, *sizes)


def _print_sizes(code: Code, *sizes: ir.Value) -> None:
    _write_list(code, code.terms(sizes))


def print_tensor(code: Code, op: sparse_tensor.Print) -> list[ir.Value]:
    storage = Storage.of(code, op.tensor)
    fields = shared_fields(storage.type)
    if storage.is_padded:
        unpadded = storage.encoding.replace(levels=(*storage.levels[:-1], COMPRESSED))
        storage = convert(storage, storage.type.replace(encoding=unpadded))
    code.call(_print_header, *[term.value for term in (number_of_entries(storage), *storage.sizes)])
    _write(code, "\nlvl = ")
    code.call(_print_sizes, *[size.value for size in storage.level_sizes])
    for field in fields:
        _write(code, f"\n{_LABELS[field.kind].format(field.index)} : ")
        arguments = [shared_array(storage, field, columns(storage, field)).value]
        is_loose = storage.levels[field.index].format is Format.LOOSE_COMPRESSED
        if field.kind is FieldKind.POSITIONS and is_loose:
            # MLIR keeps a spare position after the pairs, and what checks its output expects one.
            arguments.append(storage.coordinates[field.index].length.value)
        code.call(_print_array, *arguments)
    _write(code, "\n----\n")
    return []
