"""Rules for constants, and for the ops that move elements."""

from typing import Any

from lamina import ir
from lamina.build import indexing, shapes
from lamina.build.control import check
from lamina.build.dtypes import signless
from lamina.build.functions import clamp, where
from lamina.build.scope import emit, unsupported
from lamina.build.tensors import (
    Scalar,
    Shape,
    Size,
    Tensor,
    as_tensor,
    element_count,
    equal,
    generate,
)
from lamina.dialects import arith
from lamina.frontends.tosa.lowering import lowers, only_element, result_dtype


def _stated(op: ir.Op, dim: int) -> int | None:
    type = op.results[0].type
    size = type.shape[dim] if isinstance(type, ir.ShapedType) else ir.DYNAMIC
    return None if size == ir.DYNAMIC else size


def _is_open(size: Size) -> bool:
    return isinstance(size, int) and size < 0


@lowers("constants", "const")
def _constant(op: Any) -> Tensor:
    value, dtype = op.values, result_dtype(op)
    if not isinstance(dtype, ir.IntegerType | ir.FloatType):
        raise unsupported(f"Lamina cannot compute with {dtype}")
    type = value.type.replace(element_type=signless(dtype))
    if isinstance(value, ir.DenseResourceAttr):
        return Tensor(emit(arith.Constant(ir.DenseResourceAttr(type, value.resource), type)), dtype)
    return Tensor(emit(arith.Constant(ir.DenseAttr(type, value.dense().data), type)), dtype)


@lowers("tensor", "concat")
def _concatenate(op: Any, *parts: Tensor) -> Tensor:
    return shapes.concatenate(parts, op.axis)


@lowers("tensor", "pad")
def _pad(op: ir.Op, x: Tensor, amounts: Shape, element: Tensor) -> Tensor:
    if any(map(_is_open, amounts)):
        raise unsupported("an amount of padding is left open")
    return shapes.pad(x, amounts[::2], amounts[1::2], only_element(op, element, "pad_const"))


@lowers("tensor", "reshape")
def _reshape(op: ir.Op, x: Tensor, target: Shape) -> Tensor:
    sizes = [_stated(op, dim) or (-1 if size == 0 else size) for dim, size in enumerate(target)]
    count, fixed = element_count(x.shape), element_count([n for n in sizes if not _is_open(n)])
    sizes = [count // fixed if _is_open(size) else size for size in sizes]
    if isinstance(count, Tensor) or isinstance(fixed, Tensor):
        check(equal(count, element_count(sizes)), "the new shape holds other elements", "sizes")
    elif count != element_count(sizes):
        raise unsupported(f"the new shape does not hold {count} elements")
    return shapes.reshape(x, sizes)


@lowers("tensor", "slice")
def _slice(op: ir.Op, x: Tensor, starts: Shape, sizes: Shape) -> Tensor:
    parts = zip(x.shape, starts, sizes, strict=True)
    sizes = [whole - start if _is_open(size) else size for whole, start, size in parts]
    for whole, start, size in zip(x.shape, starts, sizes, strict=True):
        if all(isinstance(n, int) for n in (whole, start, size)) and not 0 <= start <= whole - size:
            raise unsupported("the slice is not within the input")
    return shapes.extract_slice(x, starts, sizes)


@lowers("linalg", "reverse")
def _reverse(op: Any, x: Tensor) -> Tensor:
    return shapes.reverse(x, [op.axis])


@lowers("linalg", "tile")
def _tile(op: ir.Op, x: Tensor, multiples: Shape) -> Tensor:
    counts = [*multiples]
    for dim in (dim for dim, count in enumerate(counts) if _is_open(count)):
        if (size := _stated(op, dim)) is None:
            raise unsupported("a multiple is left open")
        counts[dim] = size // x.shape[dim]
    pairs = [*zip(counts, x.shape, strict=True)]
    spread = shapes.unsqueeze(x, range(0, 2 * x.rank, 2))
    spread = shapes.broadcast_to(spread, [size for pair in pairs for size in pair])
    return shapes.reshape(spread, [count * size for count, size in pairs])


@lowers("named", "transpose")
def _transpose(op: Any, x: Tensor) -> Tensor:
    return shapes.transpose(x, op.perms)


@lowers("linalg", "gather")
def _gather(op: ir.Op, x: Tensor, indices: Tensor) -> Tensor:
    shape = [*indices.shape, x.shape[2]]
    return indexing.gather(x, shape, [(indices, 2)], lambda at, read: [at[0], *read, at[2]])


@lowers("scf", "scatter")
def _scatter(op: ir.Op, x: Tensor, indices: Tensor, rows: Tensor) -> Tensor:
    return indexing.scatter_rows(
        x, rows, 1, lambda at: [at[0], indices[at[:2]].to(ir.INDEX), 0], None
    )


@lowers("linalg", "resize")
def _resize(op: Any, x: Tensor, scale: Shape, offset: Shape, border: Shape) -> Tensor:
    """Resize an image. Integer results are not divided by the scale, so that they are exact."""
    (batch, *sizes, channels), is_float = x.shape, x.kind == "float"
    units, steps = scale[::2], scale[1::2]
    dtype = ir.F32 if is_float and x.dtype is not ir.F64 else result_dtype(op)
    counts = [
        _stated(op, dim + 1)
        or ((size - 1) * units[dim] - offset[dim] + border[dim]) // steps[dim] + 1
        for dim, size in enumerate(sizes)
    ]

    def sources(dim: int, index: Scalar) -> list[tuple[Scalar, Scalar]]:
        """Return the indices that an element comes from, with their weights."""
        place = index * steps[dim] + offset[dim]
        first = place // units[dim]
        rest, last = place - first * units[dim], sizes[dim] - 1
        if op.mode == "NEAREST_NEIGHBOR":
            return [(clamp(where(2 * rest >= units[dim], first + 1, first), 0, last), rest)]
        share, whole = rest.to(dtype), as_tensor(units[dim], dtype)
        share, whole = (share / whole, as_tensor(1, dtype)) if is_float else (share, whole)
        return [(clamp(first, 0, last), whole - share), (clamp(first + 1, 0, last), share)]

    def element(n: Scalar, y: Scalar, column: Scalar, c: Scalar) -> Scalar:
        rows, columns = sources(0, y), sources(1, column)
        if len(rows) == 1:
            return x[n, rows[0][0], columns[0][0], c]
        (left, p), (right, q) = columns
        upper, lower = (
            (x[n, row, left, c].to(dtype) * p + x[n, row, right, c].to(dtype) * q) * weight
            for row, weight in rows
        )
        return upper + lower

    return generate([batch, *counts, channels], element)
