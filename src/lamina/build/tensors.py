"""`Tensor`, with its conversions and operators, and the linalg op that computes one."""

from __future__ import annotations

import math
from collections.abc import Callable, Collection, Mapping, Sequence
from functools import reduce
from typing import Any, NoReturn, TypeAlias

from lamina import ir
from lamina.build import dtypes
from lamina.build.dtypes import Kind, Number, kind_of, signless
from lamina.build.scope import at, emit, here, unsupported
from lamina.dialects import arith, linalg, tensor
from lamina.dialects import complex as complex_ops
from lamina.spec import Index, constant, folded


def elementwise(name: str, **ops: Callable[..., ir.Op]) -> Elementwise:
    """Make a function that broadcasts and promotes its operands, and applies the op for their kind.

    Each keyword is a `Kind`. "integer" stands for signed and unsigned, and "bits" for those and
    bool.
    """
    groups = {"integer": ("signed", "unsigned"), "bits": ("signed", "unsigned", "bool")}
    by_kind: Mapping[str, Callable[..., ir.Op]] = {
        kind: op for key, op in ops.items() for kind in groups.get(key, (key,))
    }

    def apply(*operands: Operand) -> Tensor:
        if any(map(is_shaped, operands)):
            return pointwise(apply, *operands)
        dtype = common_dtype(operands)
        if (op := by_kind.get(kind_of(dtype))) is None:
            raise unsupported(f"'{name}' is not defined for {dtype}")
        value = emit(op(*(as_tensor(each, dtype).value for each in operands)))
        return Tensor(value, dtype if value.type is signless(dtype) else value.type)

    return apply


def _comparison(name: str, **more: Callable[..., ir.Op]) -> Elementwise:
    signed, unsigned = (name, name) if name in ("eq", "ne") else (f"s{name}", f"u{name}")
    ordered = "une" if name == "ne" else f"o{name}"
    return elementwise(
        name,
        bits=lambda x, y: arith.CmpI(unsigned, x, y),
        signed=lambda x, y: arith.CmpI(signed, x, y),
        float=lambda x, y: arith.CmpF(ordered, x, y),
        **more,
    )


equal = _comparison("eq", complex=complex_ops.Equal)
not_equal = _comparison("ne", complex=complex_ops.NotEqual)
_add = elementwise(
    "add", bool=arith.OrI, integer=arith.AddI, float=arith.AddF, complex=complex_ops.Add
)
_subtract = elementwise("subtract", integer=arith.SubI, float=arith.SubF, complex=complex_ops.Sub)
_multiply = elementwise(
    "multiply", bool=arith.AndI, integer=arith.MulI, float=arith.MulF, complex=complex_ops.Mul
)
_negate = elementwise("negate", float=arith.NegF, complex=complex_ops.Neg)
_divide = elementwise("divide", float=arith.DivF, complex=complex_ops.Div)
_floor_divide = elementwise("floor divide", signed=arith.FloorDivSI, unsigned=arith.DivUI)


def _operator(function: Elementwise, *, is_reflected: bool = False) -> _Operator:
    return (lambda x, y: function(y, x)) if is_reflected else (lambda x, y: function(x, y))


class Tensor:
    """A value with its dtype and sizes. `==` is identity; `equal` compares the elements."""

    __slots__ = ("_shape", "dtype", "value")

    def __init__(
        self, value: ir.Value, dtype: ir.Type | None = None, shape: Shape | None = None
    ) -> None:
        """Wrap a value. Passing `shape` avoids `tensor.dim` ops for sizes that are at hand."""
        self.value, self.dtype, self._shape = value, dtype or ir.element_type(value.type), shape

    @property
    def shape(self) -> tuple[Size, ...]:
        if self._shape is None:
            b = ir.Builder.after_value(self.value)
            sizes = tensor.sizes(b, self.value) if is_shaped(self) else ()
            self._shape = [n if isinstance(n, int) else Tensor(n) for n in sizes]
        return tuple(self._shape)

    @property
    def rank(self) -> int:
        return self.value.type.rank if isinstance(self.value.type, ir.ShapedType) else 0

    @property
    def kind(self) -> Kind:
        return kind_of(self.dtype)

    def to(self, dtype: ir.Type) -> Tensor:
        """Convert as C does, except that a complex number gives its real part."""
        if dtype is self.dtype:
            return self
        if signless(dtype) is signless(self.dtype):
            return Tensor(self.value, dtype, self._shape)
        if is_shaped(self):
            return pointwise(lambda x: x.to(dtype), self)
        if dtype is ir.I1:
            return not_equal(self, 0)
        if self.kind == "complex" and kind_of(dtype) != "complex":
            return Tensor(emit(complex_ops.Re(self.value))).to(dtype)
        is_narrow = dtypes.is_integral(dtype) and ir.bit_width(dtype) < 32
        if self.kind == "float" and is_narrow:  # So that -1.0 wraps, as it does on processors.
            return self.to(ir.I32).to(dtype)
        is_unsigned = kind_of(dtype if self.kind == "float" else self.dtype) in ("unsigned", "bool")
        return Tensor(arith.convert(here(), self.value, signless(dtype), is_unsigned), dtype)

    def widened(self) -> Tensor:
        return self.to(dtypes.widened(self.dtype))

    def __getitem__(self, position: Size | Shape) -> Scalar:
        """Extract one element. Indexing a scalar returns the scalar."""
        if not is_shaped(self):
            return self
        indices = position if isinstance(position, Sequence) else [position]
        return Tensor(emit(tensor.Extract(self.value, index_values(indices))), self.dtype)

    def with_element(self, position: Shape, element: Operand) -> Tensor:
        scalar = as_tensor(element, self.dtype).value
        return self.like(emit(tensor.Insert(scalar, self.value, index_values(position))))

    def like(self, value: ir.Value) -> Tensor:
        """Wrap another value that has this tensor's dtype and shape."""
        return Tensor(value, self.dtype, self._shape)

    def __bool__(self) -> NoReturn:
        raise unsupported("this needs a value that is known when compiling")

    def __add__(self, other: Operand) -> Tensor:
        return self if _is_unit(self, other, 0) else _add(self, other)

    def __sub__(self, other: Operand) -> Tensor:
        return self if _is_unit(self, other, 0) else _subtract(self, other)

    def __mul__(self, other: Operand) -> Tensor:
        return self if _is_unit(self, other, 1) else _multiply(self, other)

    def __floordiv__(self, other: Operand) -> Tensor:
        return self if _is_unit(self, other, 1) else _floor_divide(self, other)

    def __mod__(self, other: Operand) -> Tensor:
        """Return the integer remainder, which has the sign of the divisor as in Python."""
        return self - self // other * other

    def __neg__(self) -> Tensor:
        return 0 - self if dtypes.is_integral(self.dtype) else _negate(self)

    def __invert__(self) -> Tensor:
        return self ^ (True if self.dtype is ir.I1 else -1)

    __radd__, __rmul__ = __add__, __mul__
    __rsub__ = _operator(_subtract, is_reflected=True)
    __truediv__ = _operator(_divide)
    __rtruediv__ = _operator(_divide, is_reflected=True)
    __rfloordiv__ = _operator(_floor_divide, is_reflected=True)
    __and__ = __rand__ = _operator(elementwise("and", bits=arith.AndI))
    __or__ = __ror__ = _operator(elementwise("or", bits=arith.OrI))
    __xor__ = __rxor__ = _operator(elementwise("xor", bits=arith.XOrI))
    __lshift__ = _operator(elementwise("shift", integer=arith.ShLI))
    __rshift__ = _operator(elementwise("shift", signed=arith.ShRSI, unsigned=arith.ShRUI))
    __lt__ = _operator(_comparison("lt"))
    __le__ = _operator(_comparison("le"))
    __gt__ = _operator(_comparison("gt"))
    __ge__ = _operator(_comparison("ge"))


#: A `Tensor` whose value is a number, as in the body of a loop.
Scalar: TypeAlias = Tensor
Size: TypeAlias = int | Tensor
Shape: TypeAlias = Sequence[Size]
Operand: TypeAlias = Tensor | Number
#: One subscript for each dimension of an operand, in terms of the loops.
Subscripts: TypeAlias = Sequence[ir.AffineExpr | int]
Elementwise: TypeAlias = Callable[..., Tensor]
_Operator: TypeAlias = Callable[[Tensor, Operand], Tensor]


def _is_unit(x: Tensor, other: Operand, unit: int) -> bool:
    return type(other) is int and other == unit and x.dtype is not ir.I1


def is_shaped(operand: object) -> bool:
    return isinstance(operand, Tensor) and isinstance(operand.value.type, ir.ShapedType)


def common_dtype(operands: Sequence[Operand]) -> ir.Type:
    typed = [each.dtype for each in operands if isinstance(each, Tensor)]
    dtype = reduce(dtypes.promote, typed) if typed else None
    for each in operands:
        if not isinstance(each, Tensor):
            dtype = dtypes.with_number(dtype, each)
    assert dtype is not None
    return dtype


def as_tensor(operand: Operand, dtype: ir.Type | None = None) -> Tensor:
    """Convert an operand to a dtype. A Python number becomes a constant scalar."""
    dtype = dtype or common_dtype([operand])
    if isinstance(operand, Tensor):
        return operand.to(dtype)
    if isinstance(dtype, ir.ComplexType):
        halves = (constant(here(), half, dtype.element_type) for half in _halves(operand))
        return Tensor(emit(complex_ops.Create(*halves)))
    number = bool(operand) if dtype is ir.I1 else operand.real
    if dtypes.is_integral(dtype) and not math.isfinite(number):
        raise unsupported(f"{dtype} cannot hold {number}")
    return Tensor(constant(here(), number, signless(dtype)), dtype)


def _halves(number: Number) -> tuple[float, float]:
    return number.real, number.imag


def index_values(indices: Shape) -> list[ir.Value]:
    return [as_tensor(index, ir.INDEX).value for index in indices]


def mixed_indices(sizes: Shape) -> list[Index]:
    return [size if isinstance(size, int) else size.to(ir.INDEX).value for size in sizes]


def static_shape(shape: Shape) -> tuple[int, ...]:
    return tuple(size if isinstance(size, int) else ir.DYNAMIC for size in shape)


def element_count(shape: Shape) -> Size:
    static = math.prod(size for size in shape if isinstance(size, int))
    dynamic = [size for size in shape if isinstance(size, Tensor)]
    return reduce(_multiply, dynamic) * static if dynamic and static else static


def with_shape(x: Tensor, shape: Shape) -> Tensor:
    """Cast a tensor to a type that is static exactly where `shape` is."""
    type = ir.TensorType(static_shape(shape), signless(x.dtype))
    value = x.value if x.value.type is type else folded(here(), tensor.Cast(x.value, type))
    return Tensor(value, x.dtype, shape)


def empty(shape: Shape, dtype: ir.Type) -> Tensor:
    return Tensor(emit(tensor.Empty.build(mixed_indices(shape), signless(dtype))), dtype, shape)


def full(shape: Shape, element: Operand, dtype: ir.Type | None = None) -> Tensor:
    scalar = as_tensor(element, dtype)[()]
    blank = empty(shape, scalar.dtype)
    return blank.like(emit(linalg.Fill.build(scalar.value, blank.value)))


def broadcast_shapes(*shapes: Shape) -> list[Size]:
    merged: list[Size] = [1] * max(map(len, shapes), default=0)
    for shape in shapes:
        for dim, size in enumerate(shape, len(merged) - len(shape)):
            known = merged[dim]
            if isinstance(size, int) and isinstance(known, int) and 1 != size != known != 1:
                raise unsupported(f"the sizes {known} and {size} do not broadcast")
            if known == 1 or (isinstance(size, int) and size != 1):
                merged[dim] = size
    return merged


def broadcasting(shape: Shape, target: Shape) -> Subscripts:
    """Return the subscripts with which loops over `target` read an operand of `shape`."""
    first = len(target) - len(shape)
    return [
        0 if size == 1 and target[dim] != 1 else ir.AffineDim(dim)
        for dim, size in enumerate(shape, first)
    ]


def loop_index(loop: int) -> Scalar:
    """Return a loop's index, as `linalg.index`. Call it only in the body of a linalg op."""
    return Tensor(emit(linalg.Index(loop)))


def structured(
    body: Callable[..., Operand | Sequence[Operand]],
    inputs: Sequence[tuple[Tensor, Subscripts]],
    outputs: Sequence[tuple[Tensor, Subscripts]],
    loop_count: int,
    reductions: Collection[int] = (),
) -> list[Tensor]:
    """Emit a `linalg.generic`, and return its results.

    `body` takes an element of each input and each output, and returns the new output elements.
    """
    operands = [*inputs, *outputs]

    def elements(b: ir.Builder, arguments: Sequence[ir.Value]) -> list[ir.Value]:
        with at(ir.Builder(b.block, b.anchor, here().loc)):
            pairs = zip(arguments, operands, strict=True)
            results = as_sequence(body(*(Tensor(value, x.dtype) for value, (x, _) in pairs)))
            yielded = zip(results, outputs, strict=True)
            return [as_tensor(result, x.dtype).value for result, (x, _) in yielded]

    op = linalg.Generic.build(
        [x.value for x, _ in inputs],
        [x.value for x, _ in outputs],
        [ir.AffineMap.of(loop_count, subscripts) for _, subscripts in operands],
        ["reduction" if loop in reductions else "parallel" for loop in range(loop_count)],
        elements,
    )
    results = here().insert(op).results
    return [x.like(result) for (x, _), result in zip(outputs, results, strict=True)]


def as_sequence(results: Any) -> Sequence[Any]:
    return results if isinstance(results, Sequence) else [results]


def compute(
    shape: Shape, element: Callable[..., Operand], *inputs: tuple[Tensor, Subscripts]
) -> Tensor:
    """Build a tensor, each of whose elements is a function of one element of each input."""
    # The body is built first, since it decides the result's dtype.
    block = ir.Block([signless(x.dtype) for x, _ in inputs])
    with at(ir.Builder(block, None, here().loc)):
        pairs = zip(block.arguments, inputs, strict=True)
        result = as_tensor(element(*(Tensor(value, x.dtype) for value, (x, _) in pairs)))

    def body(*elements: Scalar) -> Scalar:
        values = [each.value for each in elements[:-1]]
        final = dict(zip(block.arguments, values, strict=True)).get(result.value, result.value)
        for argument, value in zip(block.arguments, values, strict=True):
            ir.replace_uses(argument, value)
        for op in block.ops:
            ir.edit.move(op, here().block)
        return Tensor(final, result.dtype)

    output = empty(shape, result.dtype), ir.affine_dims(len(shape))
    return structured(body, inputs, [output], len(shape))[0]


def generate(shape: Shape, element: Callable[..., Operand]) -> Tensor:
    """Build a tensor, each of whose elements is a function of its indices."""
    return compute(shape, lambda: element(*map(loop_index, range(len(shape)))))


def pointwise(function: Callable[..., Operand], *operands: Any) -> Tensor:
    """Map a function of scalars over broadcast tensors. Other operands are passed unchanged."""
    tensors = list(dict.fromkeys(filter(is_shaped, operands)))
    if not tensors:
        return as_tensor(function(*operands))
    shape = broadcast_shapes(*(x.shape for x in tensors))

    def element(*scalars: Scalar) -> Operand:
        read = dict(zip(tensors, scalars, strict=True))
        return function(*(read[each] if is_shaped(each) else each for each in operands))

    return compute(shape, element, *((x, broadcasting(x.shape, shape)) for x in tensors))
