"""Tensor, memref and vector types, and memref layouts."""

import math
from collections.abc import Iterable, Sequence
from functools import cache, cached_property
from typing import Any, Self

from lamina.ir.affine_expr import AffineBinary, AffineConstant, AffineDim, AffineExpr
from lamina.ir.affine_map import AffineMap
from lamina.ir.base import Attribute, Show, Type

#: A size, stride or offset that is known only at run time. MLIR's attributes hold this number.
DYNAMIC = -(2**63)


def size_text(size: int) -> str:
    return "?" if size == DYNAMIC else str(size)


def add_sizes(*sizes: int) -> int:
    return DYNAMIC if DYNAMIC in sizes else sum(sizes)


def multiply_sizes(*sizes: int) -> int:
    return 0 if 0 in sizes else DYNAMIC if DYNAMIC in sizes else math.prod(sizes)


def sizes_agree(left: Sequence[int], right: Sequence[int]) -> bool:
    """Whether two shapes could be equal at run time."""
    pairs = zip(left, right, strict=True)
    return len(left) == len(right) and all(a == b or DYNAMIC in (a, b) for a, b in pairs)


def row_major_strides(shape: Sequence[int]) -> tuple[int, ...]:
    strides = [1]
    for size in reversed(shape[1:]):
        strides.append(multiply_sizes(strides[-1], size))
    return tuple(reversed(strides)) if shape else ()


class StridedLayout(Attribute):
    strides: tuple[int, ...]
    offset: int = 0

    def text(self, show: Show) -> str:
        offset = f", offset: {size_text(self.offset)}" if self.offset else ""
        return f"strided<[{', '.join(map(size_text, self.strides))}]{offset}>"


class ShapedType(Type):
    """A container with a known rank."""

    shape: tuple[int, ...]
    element_type: Type

    @property
    def rank(self) -> int:
        return len(self.shape)

    @property
    def is_static(self) -> bool:
        return DYNAMIC not in self.shape

    @property
    def element_count(self) -> int:
        """The product of the sizes, or DYNAMIC."""
        return multiply_sizes(*self.shape)

    @property
    def dynamic_dims(self) -> list[int]:
        return [dim for dim, size in enumerate(self.shape) if size == DYNAMIC]

    def with_shape(self, shape: Iterable[int]) -> Self:
        return self.replace(shape=tuple(shape))

    def _body(self, show: Show) -> str:
        return "".join(f"{size_text(size)}x" for size in self.shape) + show(self.element_type)


class UnrankedType(Type):
    element_type: Type


class TensorType(ShapedType):
    encoding: Attribute | None = None

    def text(self, show: Show) -> str:
        return f"tensor<{self._body(show)}{f', {show(self.encoding)}' if self.encoding else ''}>"


class UnrankedTensorType(UnrankedType):
    def text(self, show: Show) -> str:
        return f"tensor<*x{show(self.element_type)}>"


class VectorType(ShapedType):
    #: One flag a dimension. An empty tuple may be given for none.
    scalable: tuple[bool, ...] = ()

    @classmethod
    def normalize(cls, *parameters: Any) -> tuple[Any, ...]:
        shape, element_type, scalable = parameters
        return shape, element_type, scalable if any(scalable) else (False,) * len(shape)

    @property
    def is_scalable(self) -> bool:
        return any(self.scalable)

    def select_dims(self, dims: Iterable[int]) -> "VectorType":
        """The vector of these dimensions of this one, each as scalable as it is here."""
        dims = list(dims)
        shape, scalable = tuple(self.shape[d] for d in dims), tuple(self.scalable[d] for d in dims)
        return VectorType(shape, self.element_type, scalable)

    def text(self, show: Show) -> str:
        dims = zip(self.shape, self.scalable, strict=True)
        sizes = "".join(f"[{size}]x" if scalable else f"{size}x" for size, scalable in dims)
        return f"vector<{sizes}{show(self.element_type)}>"


def _memory_space_text(memory_space: Attribute | None, show: Show) -> str:
    return f", {memory_space.element_text(show)}" if memory_space else ""


class MemRefType(ShapedType):
    #: None is the row-major layout.
    layout: AffineMap | StridedLayout | None = None
    memory_space: Attribute | None = None

    @classmethod
    def normalize(cls, *parameters: Any) -> tuple[Any, ...]:
        shape, element_type, layout, memory_space = parameters
        is_identity = isinstance(layout, AffineMap) and layout.is_identity
        return shape, element_type, None if is_identity else layout, memory_space

    @cached_property
    def strided(self) -> StridedLayout | None:
        """The layout as strides and an offset, or None for an affine map that has no such form."""
        if self.layout is None:
            return StridedLayout(row_major_strides(self.shape))
        if isinstance(self.layout, StridedLayout):
            return self.layout
        return _strides_of_map(self.layout)

    @property
    def is_contiguous(self) -> bool:
        """Whether the elements are known to lie in row-major order with no gaps."""
        if self.layout is None or self.strided is None:
            return self.layout is None
        dims = zip(self.shape, self.strided.strides, row_major_strides(self.shape), strict=True)
        return all(size == 1 or stride == dense != DYNAMIC for size, stride, dense in dims)

    def text(self, show: Show) -> str:
        body = self._body(show) + (f", {show(self.layout)}" if self.layout else "")
        return f"memref<{body}{_memory_space_text(self.memory_space, show)}>"


class UnrankedMemRefType(UnrankedType):
    memory_space: Attribute | None = None

    def text(self, show: Show) -> str:
        return f"memref<*x{show(self.element_type)}{_memory_space_text(self.memory_space, show)}>"


def _strides_of_map(layout: AffineMap) -> StridedLayout | None:
    def size(expr: AffineExpr) -> int:
        return expr.value if isinstance(expr, AffineConstant) else DYNAMIC

    if len(layout.results) != 1:
        return None
    strides, offset = [0] * layout.dim_count, 0
    pending = [(layout.results[0], 1)]
    while pending:
        expr, factor = pending.pop()
        if not expr.dims:
            offset = add_sizes(offset, multiply_sizes(size(expr), factor))
        elif isinstance(expr, AffineDim):
            strides[expr.position] = add_sizes(strides[expr.position], factor)
        elif isinstance(expr, AffineBinary) and expr.operator == "+":
            pending += (expr.lhs, factor), (expr.rhs, factor)
        elif isinstance(expr, AffineBinary) and expr.operator == "*" and not expr.rhs.dims:
            pending.append((expr.lhs, multiply_sizes(factor, size(expr.rhs))))
        else:
            return None
    return StridedLayout(tuple(strides), offset)


def is_tensor(type: Type) -> bool:
    """Ranked or not."""
    return isinstance(type, (TensorType, UnrankedTensorType))


def is_memref(type: Type) -> bool:
    """Ranked or not."""
    return isinstance(type, (MemRefType, UnrankedMemRefType))


def element_type(type: Type) -> Type:
    """The element type of a container. Any other type is its own."""
    return type.element_type if isinstance(type, (ShapedType, UnrankedType)) else type


@cache
def with_element_type(type: Type, element: Type) -> Type:
    """A container like `type` that holds `element`, or `element` if `type` is no container."""
    if isinstance(type, (ShapedType, UnrankedType)):
        return type.replace(element_type=element)
    return element
