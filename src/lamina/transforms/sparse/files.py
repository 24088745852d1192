"""`sparse_tensor.new` and `out` as calls of the runtime's reader and writer."""

from collections.abc import Sequence
from functools import partial

from lamina import ir
from lamina.build.dtypes import signless
from lamina.build.loops import Values, loop_nest
from lamina.dialects import (
    arith,
    bufferization,
    complex,
    func,
    llvm,
    sparse_tensor,
    tensor,
)
from lamina.rewrite import replace
from lamina.rewrite.casts import cast
from lamina.spec import Index, SymbolResolver, SymbolTable, as_value, constant
from lamina.transforms.sparse.arrays import as_signless, is_unsigned
from lamina.transforms.sparse.storage import is_list


class _Runtime:
    def __init__(self) -> None:
        self._symbols = SymbolResolver()

    def call(
        self, b: ir.Builder, name: str, arguments: Sequence[Index], *results: ir.Type
    ) -> Values:
        """Call a runtime function, declaring it if needed.

        Python integers are passed as `index`.
        """
        values = [as_value(b, argument) for argument in arguments]
        call = b.insert(func.Call(name, values, results))
        type = ir.FunctionType(call.operand_types, results)
        found = self._symbols.lookup(call, name)
        if found is None:
            module = call.enclosing(SymbolTable)
            assert module
            declaration = func.Func(sym_name=name, function_type=type, sym_visibility="private")
            self._symbols.define(module, declaration)
        elif not (
            isinstance(found, func.Func) and found.is_declaration and found.signature is type
        ):
            raise ir.Error(f"the name @{name} is taken by Lamina's runtime", found.loc)
        return call.results

    def value(
        self, b: ir.Builder, name: str, *arguments: Index, type: ir.Type = ir.INDEX
    ) -> ir.Value:
        return self.call(b, name, arguments, type)[0]


def _file_name(op: ir.Op, name: ir.Value) -> ir.Value:
    if name.type is not llvm.PTR:
        raise op.error(f"needs a pointer to the name of a file, not {name.type}")
    return name


def _number_type(op: ir.Op, element: ir.Type) -> ir.Type:
    """Return the type of a complex element's parts, or else the element type itself."""
    part = element.element_type if isinstance(element, ir.ComplexType) else element
    is_integer = isinstance(element, ir.IntegralType) and element.bits <= 64
    if not (is_integer or isinstance(part, ir.FloatType)):
        raise op.error(f"finds no way to keep elements of type {element} in a file")
    return part


def _element_from_words(b: ir.Builder, words: Values, element: ir.Type) -> ir.Value:
    if isinstance(element, ir.ComplexType):
        parts = [_element_from_words(b, [word], element.element_type) for word in words]
        return b(complex.Create(*parts))
    number = b(arith.Bitcast(words[0], ir.F64)) if isinstance(element, ir.FloatType) else words[0]
    return cast(b, [arith.convert(b, number, signless(element))], [element])[0]


def _expand_new(op: sparse_tensor.New, runtime: _Runtime) -> None:
    b, (type, encoding) = ir.Builder.before(op), sparse_tensor.sparse_type(op.result)
    part = _number_type(op, type.element_type)
    parts = 1 if part is type.element_type else 2
    bits = part.bits if isinstance(part, ir.IntegralType) else 0
    source = runtime.value(b, "lamina_site"), _file_name(op, op.source)
    reader = runtime.value(b, "lamina_reader_open", *source, type.rank, parts, bits, type=llvm.PTR)
    for dim, size in enumerate(type.shape):
        runtime.call(b, "lamina_reader_expect", [reader, dim, max(size, -1)])
    count = runtime.value(b, "lamina_reader_read", reader)
    sizes = [runtime.value(b, "lamina_reader_size", reader, dim) for dim in type.dynamic_dims]

    def append(b: ir.Builder, entry: Values, carried: Values) -> Values:
        word = partial(runtime.value, b, "lamina_reader_word", reader, entry[0], type=ir.I64)
        words = [word(index) for index in range(type.rank + parts)]
        coordinates = [arith.convert(b, index, ir.INDEX) for index in words[: type.rank]]
        value = _element_from_words(b, words[type.rank :], type.element_type)
        return [b(tensor.Insert(value, carried[0], coordinates))]

    listing = sparse_tensor.Encoding.coo(type.rank, ordered=False, unique=False)
    empty = b(bufferization.AllocTensor(sizes, None, count, result=type.replace(encoding=listing)))
    (filled,) = loop_nest(b, [(0, count, 1)], append, [empty])
    runtime.call(b, "lamina_words_close", [reader])
    entries = b(sparse_tensor.Load(filled, has_inserts=True))
    # Sum duplicates and sort the entries, even if the result's encoding does not require it.
    if not encoding.levels[-1].unique or is_list(encoding):
        summed = type.replace(encoding=sparse_tensor.Encoding.coo(type.rank))
        entries = b(sparse_tensor.Convert(entries, summed))
    replace(op, sparse_tensor.Convert(entries, type))


def _write_line(b: ir.Builder, runtime: _Runtime, file: ir.Value, numbers: Values) -> None:
    for place, number in enumerate(numbers, 1):
        type = number.type
        if isinstance(type, ir.FloatType):
            name, wide, flag = "real", arith.convert(b, number, ir.F64), type.bits <= 32
        else:
            flag = is_unsigned(type)
            name, wide = "integer", arith.convert(b, as_signless(b, number), ir.I64, unsigned=flag)
        end = ord("\n" if place == len(numbers) else " ")
        options = [constant(b, option, ir.I32) for option in (int(flag), end)]
        runtime.call(b, f"lamina_writer_{name}", [file, wide, *options])


def _expand_out(op: sparse_tensor.Out, runtime: _Runtime) -> None:
    b, (type, _) = ir.Builder.before(op), sparse_tensor.sparse_type(op.tensor)
    is_complex = _number_type(op, type.element_type) is not type.element_type
    dest = runtime.value(b, "lamina_site"), _file_name(op, op.dest)
    # Count with `foreach`, since a slice or an overhanging block stores more than `foreach` visits.
    zero, one = as_value(b, 0), as_value(b, 1)
    counting = b.insert(sparse_tensor.Foreach.build(op.tensor, [zero]))
    inside = ir.Builder.at_end(counting.region.entry)
    inside.insert(sparse_tensor.Yield([inside(arith.AddI(inside.block.arguments[-1], one))]))
    count = counting.results[0]
    file = runtime.value(b, "lamina_writer_open", *dest, type.rank, count, type=llvm.PTR)
    sizes = [as_value(b, tensor.size(b, op.tensor, dim)) for dim in range(type.rank)]
    _write_line(b, runtime, file, sizes)
    inside = ir.Builder.at_end(b.insert(sparse_tensor.Foreach.build(op.tensor)).region.entry)
    *coordinates, value = inside.block.arguments
    parts = [inside(complex.Re(value)), inside(complex.Im(value))] if is_complex else [value]
    indices = [inside(arith.AddI(coordinate, one)) for coordinate in coordinates]
    _write_line(inside, runtime, file, [*indices, *parts])
    inside.insert(sparse_tensor.Yield())
    runtime.call(b, "lamina_writer_close", [*dest, file])
    ir.edit.erase(op)


def expand_files(module: ir.Op) -> None:
    """Rewrite each `sparse_tensor.new` and `out` as runtime calls and simpler sparse ops.

    Those ops are `alloc_tensor`, `tensor.insert`, `load`, `convert` and `foreach`.
    """
    runtime = _Runtime()
    for op in module.walk():
        if isinstance(op, sparse_tensor.New):
            _expand_new(op, runtime)
        elif isinstance(op, sparse_tensor.Out):
            _expand_out(op, runtime)
