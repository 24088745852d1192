"""Lowers the ops that create, convert, query or iterate over one sparse tensor."""

from contextlib import ExitStack

from lamina import ir
from lamina.build.code import Code
from lamina.build.terms import Term
from lamina.dialects import bufferization, sparse_tensor, tensor
from lamina.dialects.affine.expansion import expand
from lamina.dialects.sparse_tensor import Encoding, encoding_of
from lamina.spec import as_value, constant_of, mixed
from lamina.transforms.sparse import building, conversion
from lamina.transforms.sparse.arrays import Array, plus
from lamina.transforms.sparse.kernel import is_all_zeros
from lamina.transforms.sparse.reshaping import require_shape
from lamina.transforms.sparse.storage import (
    PositionRange,
    Storage,
    has_duplicates,
    is_canonical,
    level_coordinates,
)


def empty(
    code: Code, op: tensor.Empty | tensor.Splat | bufferization.AllocTensor
) -> list[ir.Value]:
    if isinstance(op, tensor.Splat) and not is_all_zeros(op.input):
        raise ir.Refusal("its value is not zero")
    if isinstance(op, bufferization.AllocTensor) and op.copy:
        return [converted(code, op.copy, op.result.type)]
    type = sparse_tensor.sparse_type(op.result)[0]
    sizes = code.terms(mixed(type.shape, op.dynamic_sizes))
    code.require(code.all(size > -1 for size in sizes), "a sparse tensor's size is negative")
    return [building.empty(code, type, sizes).as_value()]


def converted(code: Code, value: ir.Value, type: ir.Type) -> ir.Value:
    if not isinstance(value.type, ir.TensorType) or not isinstance(type, ir.TensorType):
        raise ir.Refusal("a tensor of unknown rank cannot be sparse")
    if not encoding_of(value.type):
        array = Array(code, value)
        require_shape(type, array.shape)
        if encoding_of(type):
            return conversion.compress(code, value, type).as_value()
        if type.element_type is array.element_type:
            return array.as_tensor(type)
        return conversion.scatter(
            code, type, array.shape, conversion.all_elements(array), sums=False
        )
    storage = Storage.of(code, value)
    require_shape(type, storage.sizes)
    if encoding_of(type):
        return conversion.convert(storage, type).as_value()
    source, sums = conversion.stored_entries(storage), has_duplicates(storage.encoding)
    return conversion.scatter(code, type, storage.sizes, source, sums=sums)


def convert(code: Code, op: ir.Op) -> list[ir.Value]:
    return [converted(code, op.operands[0], op.result_types[0])]


def materialize(code: Code, op: bufferization.MaterializeInDestination) -> list[ir.Value]:
    if not op.result or not encoding_of(op.result.type):
        raise ir.Refusal("its destination is dense")
    return [converted(code, op.source, op.result.type)]


def reinterpret_map(code: Code, op: sparse_tensor.ReinterpretMap) -> list[ir.Value]:
    storage, encoding = Storage.of(code, op.source), sparse_tensor.sparse_type(op.dest)[1]
    sizes = code.terms([1] * encoding.dim_rank)
    for axis, size in zip(encoding.axes, storage.level_sizes, strict=True):
        sizes[axis.dim] *= size
    return [storage.retyped(op.dest.type, sizes).as_value()]


def size(code: Code, op: tensor.Dim | sparse_tensor.Lvl) -> list[ir.Value]:
    storage, index = Storage.of(code, op.source), code.term(op.index)
    sizes = storage.sizes if isinstance(op, tensor.Dim) else storage.level_sizes
    code.require(index.is_index_of(len(sizes)), "a sparse tensor has no such dimension or level")
    result = sizes[0]
    for number, other in enumerate(sizes[1:], 1):
        result = index.equals(number).choose(other, result)
    return [result.value]


def translate(code: Code, op: sparse_tensor.CrdTranslate) -> list[ir.Value]:
    if op.map is None or op.map.symbol_count:
        raise op.error("cannot be computed for a map with symbols")
    return [expand(code.b, expr, op.in_crds) for expr in op.map.results]


def slice_parameter(
    code: Code, op: sparse_tensor.ToSliceOffset | sparse_tensor.ToSliceStride
) -> list[ir.Value]:
    is_offset, maker = isinstance(op, sparse_tensor.ToSliceOffset), op.slice.op
    stated = sparse_tensor.sparse_type(op.slice)[1].slices[op.dim]
    if (number := stated.offset if is_offset else stated.stride) != ir.DYNAMIC:
        return [code.term(number).value]
    if not isinstance(maker, tensor.ExtractSlice):
        raise op.error("needs a static slice, or one that is taken in the same function")
    return [as_value(code.b, (maker.box.offsets if is_offset else maker.box.strides)[op.dim])]


def extract(code: Code, op: tensor.Extract) -> list[ir.Value]:
    storage, indices = Storage.of(code, op.tensor), code.terms(op.indices)
    is_inside = code.all(map(Term.is_index_of, indices, storage.sizes))
    code.require(is_inside, "an index into a sparse tensor is out of range")
    result = code.variable(code.zero(storage.type.element_type))
    if not is_canonical(storage.encoding):
        with storage.entries() as (at, value), code.when(code.all(map(Term.equals, at, indices))):
            result.set(plus(result.value, value))
        return [result.value.value]
    with ExitStack() as found:
        span = PositionRange(code.term(0), code.term(1))
        for level, coordinate in enumerate(level_coordinates(storage.encoding, indices)):
            span = storage.locate(level, storage.children(level, span), coordinate)
            found.enter_context(code.when(span.start < span.end))
        result.set(storage.values[span.start])
    return [result.value.value]


def foreach(code: Code, op: sparse_tensor.Foreach) -> list[ir.Value]:
    """Lower `sparse_tensor.foreach`.

    It visits the stored entries of a sparse tensor or a `sparse<...>` constant, and all the
    elements of a dense tensor.
    """
    value, type, order = op.tensor, op.tensor.type, op.level_order
    assert isinstance(type, ir.TensorType)
    encoding = encoding_of(type)
    if order is not None and not order.is_permutation:
        raise op.error("needs an order that is a permutation")
    listing = Encoding.coo(max(1, type.rank))
    if encoding and order is not None and not order.is_identity:
        axes = order.compose(encoding.dim_to_lvl)
        listing = Encoding.coo(encoding.lvl_rank).replace(dim_to_lvl=axes)
        entries = conversion.convert(
            Storage.of(code, value), type.replace(encoding=listing)
        ).entries()
    elif encoding:
        entries = Storage.of(code, value).entries()
    else:
        ordered = None if order is None else listing.replace(dim_to_lvl=order)
        if isinstance(constant_of(value), ir.SparseAttr) and type.rank:
            listed = type.replace(encoding=ordered or listing)
            entries = conversion.compress(code, value, listed).entries()
        else:
            entries = conversion.dense_entries(Array(code, value), ordered)
    carried = [code.variable(init) for init in op.init_args]
    with entries as (at, element):
        code.inline(op.region, [*at, element, *(v.value for v in carried)], carried)
    return [variable.value.value for variable in carried]
