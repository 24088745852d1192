"""Rules for constants, broadcasts, reshapes, slices and padding."""

import operator
from collections.abc import Sequence
from functools import reduce
from typing import Any

from lamina import ir
from lamina.build import shapes
from lamina.build.dtypes import is_integral, real_of, signless
from lamina.build.functions import bitcast, imag, larger, make_complex, real, where
from lamina.build.scope import emit, here, unsupported
from lamina.build.tensors import (
    Scalar,
    Shape,
    Size,
    Tensor,
    as_tensor,
    compute,
    empty,
    equal,
    full,
    generate,
)
from lamina.dialects import arith, tensor
from lamina.frontends.stablehlo.translator import (
    Translator,
    lowered_type,
    lowers,
    result_type,
    shaped,
)
from lamina.spec import constant

#: The elements of integer tensors up to this size are tracked, in `Translator.elements`.
_MAX_TRACKED = 32


def _scalar(element: ir.Attribute, dtype: ir.Type) -> Scalar:
    if isinstance(element, ir.ArrayAttr):
        return make_complex(*(_scalar(half, real_of(dtype)) for half in element.elements))
    if isinstance(element, ir.IntegerAttr):
        return as_tensor(element.value, dtype)
    return Tensor(constant(here(), element, dtype))


def _is_tracked(type: ir.TensorType) -> bool:
    return is_integral(type.element_type) and type.is_static and type.element_count <= _MAX_TRACKED


@lowers("constant", "chlo.constant")
def _constant(t: Translator, op: Any) -> Tensor:
    value, type, dtype = op.value, result_type(op), result_type(op).element_type
    own: Any = lowered_type(type)
    if not type.element_count:
        return empty(type.shape, dtype)
    if isinstance(value, ir.DenseResourceAttr):
        return Tensor(emit(arith.Constant(ir.DenseResourceAttr(own, value.resource), own)), dtype)
    dense = value.dense()
    if dense.is_splat or type.element_count == 1:
        x = t.splat(type.shape, _scalar(dense.element(0), dtype))
    else:
        x = Tensor(emit(arith.Constant(ir.DenseAttr(own, dense.data), own)), dtype)
    if _is_tracked(type):
        t.elements[x] = [*map(int, dense.values())]
    return x


@lowers("chlo.constant_like")
def _constant_like(t: Translator, op: Any, x: Tensor) -> Tensor:
    return t.splat(x.shape, _scalar(op.value, x.dtype))


@lowers("iota", "dynamic_iota")
def _iota(t: Translator, op: Any, *sizes: Tensor) -> Tensor:
    shape = t.shape(op, sizes[0]) if sizes else result_type(op).shape
    return shapes.iota(shape, op.iota_dimension, result_type(op).element_type)


def _listed(t: Translator, x: Tensor) -> list[Size] | None:
    return t.elements.get(x) if x.rank else t.elements.get(x, [x])


def _broadcast(t: Translator, x: Tensor, shape: Shape, dims: Sequence[int]) -> Tensor:
    adds_only_ones = all(size == 1 for dim, size in enumerate(shape) if dim not in dims)
    if not x.rank or x in t.splats:
        result = t.splat(shape, t.splats.get(x, x))
    elif adds_only_ones and [shape[dim] for dim in dims] == [*x.shape] and [*dims] == sorted(dims):
        result = shapes.reshape(x, shape)
    else:
        pairs = zip(x.shape, dims, strict=True)
        subscripts = [0 if size == 1 else ir.AffineDim(dim) for size, dim in pairs]
        result = compute(shape, lambda element: element, (x, subscripts))
    if [*shape] == [1] and is_integral(x.dtype) and (listed := _listed(t, x)):
        t.elements[result] = listed
    return result


@lowers("broadcast_in_dim")
def _broadcast_in_dim(t: Translator, op: Any, x: Tensor) -> Tensor:
    if not result_type(op).is_static:
        raise unsupported("its result must have a static shape")
    return _broadcast(t, x, result_type(op).shape, op.broadcast_dimensions)


@lowers("dynamic_broadcast_in_dim")
def _dynamic_broadcast(t: Translator, op: Any, x: Tensor, sizes: Tensor) -> Tensor:
    shape, dims = t.shape(op, sizes), op.broadcast_dimensions
    fixed = op.known_nonexpanding_dimensions or ()
    if x in t.splats or all(isinstance(n, int) or dim in fixed for dim, n in enumerate(x.shape)):
        return _broadcast(t, x, shape, dims)

    def element(*at: Scalar) -> Scalar:
        pairs = zip(x.shape, dims, strict=True)
        return x[[where(equal(as_tensor(n, ir.INDEX), 1), 0, at[dim]) for n, dim in pairs]]

    return generate(shape, element)


@lowers("broadcast")
def _add_dimensions(t: Translator, op: Any, x: Tensor) -> Tensor:
    count = len(op.broadcast_sizes)
    return _broadcast(t, x, [*op.broadcast_sizes, *x.shape], range(count, count + x.rank))


@lowers("reshape", "dynamic_reshape")
def _reshape(t: Translator, op: ir.Op, x: Tensor, *sizes: Tensor) -> Tensor:
    shape = t.shape(op, sizes[0]) if sizes else result_type(op).shape
    if not x.rank or x in t.splats:
        result = t.splat(shape, t.splats.get(x, x))
    else:
        result = shapes.reshape(x, shape) if shape else x[[0] * x.rank]
    if _is_tracked(result_type(op)) and (listed := _listed(t, x)):
        t.elements[result] = listed
    return result


@lowers("concatenate")
def _concatenate(t: Translator, op: Any, *parts: Tensor) -> Tensor:
    type = result_type(op)
    if not _is_tracked(type) or op.dimension or not all(x in t.elements for x in parts):
        return shapes.concatenate(parts, op.dimension)
    listed = [element for x in parts for element in t.elements[x]]
    values = [as_tensor(element, type.element_type).value for element in listed]
    result = Tensor(emit(tensor.FromElements(values, lowered_type(type))), type.element_type)
    t.elements[result] = listed
    return result


@lowers("transpose")
def _transpose(t: Translator, op: Any, x: Tensor) -> Tensor:
    return shapes.transpose(x, op.permutation) if x.rank else x


@lowers("reverse")
def _reverse(t: Translator, op: Any, x: Tensor) -> Tensor:
    return shapes.reverse(x, op.dimensions)


@lowers("get_dimension_size")
def _size(t: Translator, op: Any, x: Tensor) -> Tensor:
    result = as_tensor(size := x.shape[op.dimension], ir.I32)
    t.elements[result] = [size]
    return result


@lowers("set_dimension_size")
def _resize(t: Translator, op: Any, x: Tensor, size: Scalar) -> Tensor:
    return shapes.narrow(x, op.dimension, 0, size.to(ir.INDEX))


@lowers("slice")
def _slice(t: Translator, op: Any, x: Tensor) -> Tensor:
    if not x.rank or x in t.splats:
        return t.splat(result_type(op).shape, t.splats.get(x, x))
    return shapes.extract_slice(x, op.start_indices, result_type(op).shape, op.strides)


@lowers("real_dynamic_slice")
def _computed_slice(t: Translator, op: ir.Op, x: Tensor, *bounds: Tensor) -> Tensor:
    starts, limits, strides = map(t.sizes, bounds)
    parts = zip(result_type(op).shape, starts, limits, strides, strict=True)
    shape = [(end - first + step - 1) // step if n < 0 else n for n, first, end, step in parts]
    return shapes.extract_slice(x, starts, shape, strides)


def pad(x: Tensor, element: Scalar, low: Shape, high: Shape, steps: Shape) -> Tensor:
    """Apply edge and interior padding. Each of `steps` is the interior padding plus one."""
    if any(step != 1 for step in steps):
        shape = [
            larger((size - 1) * step + 1, 0) for size, step in zip(x.shape, steps, strict=True)
        ]
        x = shapes.insert_slice(full(shape, element), x, [0] * x.rank, steps)
    return shapes.pad(x, low, high, element)


@lowers("pad", "dynamic_pad")
def _pad(t: Translator, op: Any, x: Tensor, element: Scalar, *amounts: Tensor) -> Tensor:
    low, high, interior = [*map(t.sizes, amounts)] or [
        getattr(op, name) for name in op.words.values()
    ]
    return pad(x, element, low, high, [amount + 1 for amount in interior])


def _bits(x: Scalar) -> Scalar:
    integer = ir.IntegerType(width := ir.bit_width(real_of(x.dtype)), "u")
    if x.kind != "complex":
        return Tensor(bitcast(x, signless(integer)).value, integer if width > 1 else ir.I1)
    wide = ir.IntegerType(2 * width, "u")
    return _bits(real(x)).to(wide) | _bits(imag(x)).to(wide) << width


def _from_bits(bits: Scalar, dtype: ir.Type) -> Scalar:
    if isinstance(dtype, ir.ComplexType):
        halves = bits, bits >> ir.bit_width(dtype.element_type)
        return make_complex(*(_from_bits(half, dtype.element_type) for half in halves))
    width = ir.bit_width(dtype)
    return (bits & 1).to(dtype) if width == 1 else bitcast(bits.to(ir.IntegerType(width)), dtype)


def _width(dtype: ir.Type) -> int:
    return ir.bit_width(real_of(dtype)) * (1 + isinstance(dtype, ir.ComplexType))


@lowers("bitcast_convert")
def _bitcast(t: Translator, op: ir.Op, x: Tensor) -> Tensor:
    """Reinterpret bits. Narrower elements lie along an extra last dimension, lowest bits first."""
    dtype, x = result_type(op).element_type, shaped(x)
    old, new, loops = _width(x.dtype), _width(dtype), ir.affine_dims(x.rank)
    if old == new:
        return compute(x.shape, lambda element: _from_bits(_bits(element), dtype), (x, loops))
    if old > new:

        def part(*at: Scalar) -> Scalar:
            whole = _bits(x[at[:-1]])
            return _from_bits(whole >> (at[-1] * new).to(whole.dtype), dtype)

        return generate([*x.shape, old // new], part)

    def joined(*parts: Scalar) -> Scalar:
        moved = (_bits(x).to(ir.IntegerType(new, "u")) << n * old for n, x in enumerate(parts))
        return _from_bits(reduce(operator.or_, moved), dtype)

    parts = ((x, [*loops[:-1], ir.as_expr(n)]) for n in range(new // old))
    return compute(x.shape[:-1], joined, *parts)
