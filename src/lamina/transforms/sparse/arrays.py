"""Emits accesses to tensors and buffers through Python subscripts, and arithmetic on elements."""

from collections.abc import Sequence

from lamina import ir
from lamina.build.code import Code
from lamina.build.dtypes import signless
from lamina.build.terms import Number, Term
from lamina.dialects import arith, bufferization, complex, linalg, memref, tensor, vector
from lamina.dialects._shaped.casting import cast_to
from lamina.dialects._shaped.extents import size as size_of
from lamina.rewrite.casts import cast

Subscript = Number | Sequence[Number]


class Array:
    """A tensor or a buffer whose subscripts emit loads and stores. Only a buffer can be written."""

    def __init__(self, code: Code, value: ir.Value, length: Term | None = None) -> None:
        assert isinstance(value.type, ir.ShapedType)
        self.code, self.value, self.type, self._length = code, value, value.type, length
        self.element_type = value.type.element_type

    @staticmethod
    def new(code: Code, shape: Sequence[Number], element_type: ir.Type) -> "Array":
        sizes = [size.raw for size in code.terms(shape)]
        return Array(code, code.b(memref.Alloc.build(sizes, element_type)))

    @staticmethod
    def line(code: Code, length: Number, element_type: ir.Type = ir.INDEX) -> "Array":
        """Allocate a 1-D buffer. Its type has a dynamic size even if `length` is a constant."""
        length = code.term(length)
        return Array(code, code.b(memref.Alloc.build([length.value], element_type)), length)

    def size(self, dim: int) -> Term:
        return self.code.term(size_of(self.code.b, self.value, dim))

    @property
    def shape(self) -> list[Term]:
        return [self.size(dim) for dim in range(self.type.rank)]

    @property
    def length(self) -> Term:
        return self.size(0) if self._length is None else self._length

    def _indices(self, at: Subscript) -> list[ir.Value]:
        return [index.value for index in self.code.terms(at if isinstance(at, Sequence) else [at])]

    def __getitem__(self, at: Subscript) -> Term:
        kind = tensor.Extract if ir.is_tensor(self.type) else memref.Load
        return self.code(kind(self.value, self._indices(at)))

    def __setitem__(self, at: Subscript, number: Number) -> None:
        """Store a scalar, or a vector's lanes as consecutive elements.

        A scalar is converted to the element type, so an index may be narrowed.
        """
        b, value, indices = self.code.b, self.code.term(number).value, self._indices(at)
        if isinstance(value.type, ir.VectorType) and value.type is not self.element_type:
            b.insert(vector.TransferWrite.build(value, self.value, indices, in_bounds=[True]))
        else:
            element = arith.convert(b, value, self.element_type, unsigned=True)
            b.insert(memref.Store(element, self.value, indices))

    def index(self, at: Subscript) -> Term:
        """Load a position or a coordinate, zero-extended to the `index` type."""
        return self.code.term(arith.convert(self.code.b, self[at].value, ir.INDEX, unsigned=True))

    def lanes(self, at: Subscript, width: int) -> Term:
        """Load `width` adjacent elements of the last dimension, as a vector if `width` > 1."""
        if width == 1:
            return self[at]
        type = ir.VectorType((width,), self.element_type)
        padding = self.code.zero(self.element_type)
        read = vector.TransferRead.build(
            self.value, self._indices(at), type, padding.value, in_bounds=[True]
        )
        return self.code(read)

    def prefetch(self, at: Subscript) -> None:
        """Prefetch an element. The index may be out of range."""
        buffer = self.as_buffer(read_only=True).value
        self.code.b.insert(memref.Prefetch(buffer, self._indices(at), False, 3, True))

    def fill(self, value: Term | None = None) -> "Array":
        """Set every element to `value`, or to zero by default, and return this array."""
        value = self.code.zero(self.element_type) if value is None else value
        self.code.b.insert(linalg.Fill.build(value.value, self.value))
        return self

    def head(self, length: Term) -> "Array":
        """Return a view of the first `length` elements of a 1-D array."""
        if ir.is_tensor(self.type):
            cut: ir.Op = tensor.ExtractSlice.build(self.value, [0], [length.value])
        else:
            cut = memref.ReinterpretCast.build(self.value, 0, [length.value], [1], self.type)
        return Array(self.code, self.code.b(cut), length)

    def as_tensor(self, type: ir.Type | None = None) -> ir.Value:
        """Return the array as a tensor. The tensor takes over the buffer, so stop writing to it."""
        value = self.value
        if not ir.is_tensor(self.type):
            whole = ir.TensorType(self.type.shape, self.element_type)
            value = self.code.b(bufferization.ToTensor(value, True, True, whole))
        return cast_to(self.code.b, value, type or value.type)

    def as_buffer(self, *, read_only: bool) -> "Array":
        if not ir.is_tensor(self.type):
            return self
        type = ir.MemRefType(self.type.shape, self.element_type)
        attrs = {} if read_only else {bufferization.ToBuffer.EXCLUSIVE: ir.UNIT}
        buffer = self.code.b(bufferization.ToBuffer(self.value, read_only, type, attrs=attrs))
        return Array(self.code, buffer, self._length)


def as_signless(b: ir.Builder, value: ir.Value) -> ir.Value:
    """Cast a signed or unsigned integer to a signless one, which the arith dialect requires."""
    return cast(b, [value], [signless(value.type)])[0]


def is_unsigned(type: ir.Type) -> bool:
    return type is ir.I1 or (isinstance(type, ir.IntegerType) and type.sign == "u")


def is_nonzero(value: Term) -> Term:
    code, type = value.code, value.value.type
    if isinstance(type, ir.ComplexType):
        return code.any(is_nonzero(code(part(value.value))) for part in (complex.Re, complex.Im))
    if isinstance(type, ir.FloatType):
        return code(arith.CmpF("une", value.value, code.zero(type).value))
    number = as_signless(code.b, value.value)
    return code(arith.CmpI("ne", number, code.zero(number.type).value))


def plus(left: Term, right: Term) -> Term:
    """Add two elements, as when duplicate entries are merged. Booleans are combined with `or`."""
    type = ir.element_type(left.value.type)
    if isinstance(type, ir.IntegralType):
        b, integer_kind = left.code.b, arith.OrI if type is ir.I1 else arith.AddI
        total = b(integer_kind(as_signless(b, left.value), as_signless(b, right.value)))
        return Term(left.code, cast(b, [total], [left.value.type])[0])
    kind = arith.AddF if isinstance(type, ir.FloatType) else complex.Add
    return left.code(kind(left.value, right.value))
