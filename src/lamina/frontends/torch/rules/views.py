"""Ops that give the same elements in another shape, order or dtype."""

from collections.abc import Sequence
from itertools import accumulate
from typing import Any

from lamina import ir
from lamina.build import functions as f
from lamina.build import shapes
from lamina.build.control import check
from lamina.build.functions import from_end, larger, smaller, where
from lamina.build.indexing import scatter
from lamina.build.shapes import broadcast_to, narrow, replaced, reshape, transpose
from lamina.build.tensors import (
    Operand,
    Scalar,
    Shape,
    Size,
    Tensor,
    as_tensor,
    compute,
    element_count,
    empty,
    equal,
    generate,
    loop_index,
    pointwise,
)
from lamina.frontends.torch.registry import Result, aten, axis_of, lowers, prims


@lowers(
    *(aten._to_copy, aten.alias, aten.clone, aten.contiguous, aten.detach, aten.detach_.default),
    *(aten.lift_fresh, aten.lift_fresh_copy, aten.resolve_conj, aten.resolve_neg, aten.to),
    *(aten.type_as, prims.clone, prims.convert_element_type, prims.view_of),
)
def identity(x: Tensor, *_: object) -> Tensor:
    return x


@lowers(
    *(aten._reshape_alias, aten._unsafe_view, aten.flatten.using_ints, aten.reshape),
    *(aten.reshape_as, aten.squeeze, aten.unflatten.int, aten.unsqueeze, aten.view.default),
    *(aten.view_as, prims.collapse_view, prims.reshape, prims.split_dim, prims.squeeze),
)
def view(x: Tensor, *_: object, out: Result) -> Tensor:
    return reshape(x, out.shape)


@lowers(aten.expand, aten.expand_as, aten.broadcast_to)
def expand(x: Tensor, *_: object, out: Result) -> Tensor:
    return broadcast_to(x, out.shape)


@lowers(aten.copy.default)
def copy(x: Tensor, source: Operand, *_: object) -> Tensor:
    return broadcast_to(as_tensor(source, x.dtype), x.shape)


@lowers(prims.broadcast_in_dim)
def broadcast_in_dim(x: Tensor, shape: Shape, dims: Sequence[int]) -> Tensor:
    return broadcast_to(shapes.unsqueeze(x, set(range(len(shape))) - set(dims)), shape)


@lowers(aten.permute, prims.transpose)
def permute(x: Tensor, dims: Sequence[int]) -> Tensor:
    return transpose(x, [axis_of(x, dim) for dim in dims])


@lowers(aten.transpose.int, aten.t)
def swap(x: Tensor, first: int = 0, second: int = -1) -> Tensor:
    first, second = axis_of(x, first), axis_of(x, second)
    return transpose(x, [{first: second, second: first}.get(dim, dim) for dim in range(x.rank)])


def _bound(index: Size | None, size: Size, default: Size) -> Size:
    """Normalise a slice bound as Python does: count a negative one from the end, and clamp it."""
    if index is None or index == 0:
        return default if index is None else 0
    return smaller(larger(from_end(index, size), 0), size)


@lowers(aten.slice.Tensor)
def slice_along(
    x: Tensor, dim: int, start: Size | None, end: Size | None, step: Size, *, out: Result
) -> Tensor:
    size = x.shape[axis := axis_of(x, dim)]
    first = _bound(start, size, 0)
    if out.sizes is not None:
        return narrow(x, axis, first, out.shape[axis], step)
    count = (larger(_bound(end, size, size) - first, 0) + step - 1) // step
    return narrow(x, axis, first, count, step)


@lowers(aten.select.int)
def select(x: Tensor, dim: int, index: Size) -> Tensor:
    axis = axis_of(x, dim)
    return shapes.squeeze(narrow(x, axis, from_end(index, x.shape[axis]), 1), [axis])


@lowers(aten.slice_scatter)
def slice_scatter(
    x: Tensor, part: Tensor, dim: int, start: Size | None, _: Size | None, step: Size
) -> Tensor:
    axis = axis_of(x, dim)
    offsets = replaced([0] * x.rank, axis, _bound(start, x.shape[axis], 0))
    return shapes.insert_slice(x, part, offsets, replaced([1] * x.rank, axis, step))


@lowers(aten.select_scatter)
def select_scatter(x: Tensor, part: Tensor, dim: int, index: Size) -> Tensor:
    axis = axis_of(x, dim)
    offsets = replaced([0] * x.rank, axis, from_end(index, x.shape[axis]))
    return shapes.insert_slice(
        x, broadcast_to(shapes.unsqueeze(part, [axis]), replaced(x.shape, axis, 1)), offsets
    )


@lowers(aten.split_with_sizes)
def split_with_sizes(x: Tensor, sizes: Shape, dim: int) -> list[Tensor]:
    starts = accumulate(sizes, initial=0)
    return [narrow(x, axis_of(x, dim), *part) for part in zip(starts, sizes, strict=False)]


@lowers(aten.split.Tensor, aten.chunk)
def split(x: Tensor, _: Size, dim: int, *, out: Sequence[Result]) -> list[Tensor]:
    return split_with_sizes(x, [part.shape[dim] for part in out], dim)


@lowers(aten.cat.default, prims.cat)
def cat(parts: Sequence[Tensor], dim: int, *, out: Result) -> Tensor:
    """Concatenate, skipping empty parts: PyTorch allows the shape [0] among those of any rank."""
    filled = [part.to(out.dtype) for part in parts if 0 not in part.shape]
    if not filled:
        return empty(out.shape, out.dtype)
    return shapes.concatenate(filled, axis_of(filled[0], dim))


@lowers(aten.flip, prims.rev)
def flip(x: Tensor, dims: Sequence[int]) -> Tensor:
    return shapes.reverse(x, [axis_of(x, dim) for dim in dims]) if x.rank else x


@lowers(aten.repeat)
def repeat(x: Tensor, counts: Shape, *, out: Result) -> Tensor:
    sizes = [*[1] * (len(counts) - x.rank), *x.shape]
    spread = reshape(x, [n for size in sizes for n in (1, size)])
    tiled = broadcast_to(spread, [n for pair in zip(counts, sizes, strict=True) for n in pair])
    return reshape(tiled, out.shape)


@lowers(aten.constant_pad_nd)
def constant_pad(x: Tensor, amounts: Shape, value: Operand) -> Tensor:
    """Pad with a constant. The amounts are (low, high) pairs, from the last dimension backwards."""
    none = [0] * (x.rank - len(amounts) // 2)
    return shapes.pad(x, [*none, *amounts[::2][::-1]], [*none, *amounts[1::2][::-1]], value)


def _on_diagonal(x: Tensor, position: Shape, offset: int, first: int, second: int) -> Shape:
    starts = {axis_of(x, first): max(0, -offset), axis_of(x, second): max(0, offset)}
    others = iter(position)
    return [position[-1] + starts[dim] if dim in starts else next(others) for dim in range(x.rank)]


@lowers(aten.diagonal.default)
def diagonal(x: Tensor, *place: int, out: Result) -> Tensor:
    if 0 in out.shape:
        return empty(out.shape, x.dtype)
    return generate(out.shape, lambda *position: x[_on_diagonal(x, position, *place)])


@lowers(aten.diagonal_scatter)
def diagonal_scatter(x: Tensor, part: Tensor, *place: int) -> Tensor:
    return scatter(x, part.shape, lambda at: (_on_diagonal(x, at, *place), part[at]))


@lowers(aten.unfold)
def unfold(x: Tensor, dim: int, _: int, step: int, *, out: Result) -> Tensor:
    if not x.rank or 0 in out.shape:
        return reshape(x, out.shape)
    *loops, tap = ir.affine_dims(x.rank + 1)
    loops[axis_of(x, dim)] = loops[axis_of(x, dim)] * step + tap
    return compute(out.shape, lambda element: element, (x, loops))


@lowers(aten.resize.default)
def resize(x: Tensor, shape: Shape) -> Tensor:
    extra = element_count(shape) - element_count(x.shape)
    return reshape(shapes.pad(shapes.flatten(x), [0], [extra]), shape)


@lowers(aten.view_as_real)
def view_as_real(x: Tensor) -> Tensor:
    def half(z: Scalar) -> Scalar:
        return where(equal(loop_index(x.rank), 0), f.real(z), f.imag(z))

    return compute([*x.shape, 2], half, (x, ir.affine_dims(x.rank)))


@lowers(aten.view_as_complex)
def view_as_complex(x: Tensor) -> Tensor:
    return f.make_complex(select(x, -1, 0), select(x, -1, 1))


@lowers(aten.view.dtype, prims.view_of_dtype)
def view_as_dtype(x: Tensor, _: object, *, out: Result) -> Tensor:
    """Reinterpret bits. If the widths differ, join or split along the last axis, little-endian."""
    if x.kind == "complex":
        x = view_as_real(x)
    if isinstance(out.dtype, ir.ComplexType):
        halves = Result(out.dtype.element_type, [*out.shape, 2])
        return view_as_complex(view_as_dtype(x, None, out=halves))
    old, new = (ir.IntegerType(max(8, ir.bit_width(t)), "u") for t in (x.dtype, out.dtype))
    bits = x.to(old) if x.kind == "bool" else f.bitcast(x, old)
    if old.width > new.width:
        shifts = shapes.iota([old.width // new.width], 0, old) * new.width
        bits = (shapes.unsqueeze(bits, [bits.rank]) >> shifts).to(new)
    elif old.width < new.width:
        parts = reshape(bits.to(new), [*out.shape, count := new.width // old.width])
        shifted = [select(parts, -1, n) << n * old.width for n in range(count)]
        bits = pointwise(lambda *parts: sum(parts), *shifted)
    bits = reshape(bits, out.shape)
    return bits if out.dtype is ir.I1 else f.bitcast(bits, out.dtype)


@lowers(aten._local_scalar_dense, aten.item)
def item(x: Tensor) -> Scalar:
    return x[[0] * x.rank]


@lowers(aten.sym_size.int)
def size_of(x: Tensor, dim: int) -> Size:
    return x.shape[dim]


@lowers(aten.sym_numel)
def numel(x: Tensor) -> Size:
    return element_count(x.shape)


@lowers(aten._assert_scalar, aten._assert_async)
def assert_holds(holds: Operand, message: str = "a check of the model fails") -> None:
    check(item(holds) if isinstance(holds, Tensor) else holds, message)


@lowers(aten.sym_constrain_range, aten.sym_constrain_range_for_size)
def constrain(size: Size, *, min: int | None, max: int | None) -> None:
    check(min is None or size >= min, f"a size must be at least {min}")
    check(max is None or size <= max, f"a size must be at most {max}")


@lowers(aten._assert_tensor_metadata)
def assert_metadata(*_: Any) -> None:
    """Emit nothing, since the types of the program's arguments already guarantee the metadata."""
