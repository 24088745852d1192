"""The ops that compute lists of sizes."""

from typing import Self

from lamina import ir
from lamina.dialects.tosa.base import NOT_SCALAR, ONE_NUMBER, SHAPE, Operation, constant_numbers
from lamina.dialects.tosa.elementwise import declare
from lamina.dialects.tosa.movement import length_of
from lamina.spec import ConstantLike, Operand, Operands, Prop, Pure, Result, kinds

INDICES = kinds.Kind[ir.DenseAttr](
    "a tensor of indices", ir.DenseAttr, lambda dense: dense.type.element_type is ir.INDEX
)


class ShapeOp(Operation, Pure):
    output = Result(SHAPE)


class ConstShape(ShapeOp, ConstantLike, name="tosa.const_shape"):
    values = Prop(INDICES)

    @property
    def constant(self) -> ir.Attribute:
        return self.values

    @classmethod
    def holding(cls, attribute: ir.Attribute, type: ir.Type) -> Self | None:
        return cls(output=type, values=attribute) if SHAPE.accepts(type) else None

    def verify(self) -> None:
        shape, length = self.values.type.shape, length_of(self.output)
        fits = shape == (length,) or (shape == (1,) and not length)
        self.require(fits, f"needs a list of {length} values")


class _Unary(ShapeOp):
    lhs = Operand(SHAPE)

    def verify(self) -> None:
        self.require(len({*self.operand_types, self.output.type}) == 1, "needs shapes of one rank")


class _Binary(_Unary):
    rhs = Operand(SHAPE)


declare("exp2_shape log2_ceil_shape log2_floor_shape", _Unary)
declare("add_shape sub_shape mul_shape mod_shape min_shape max_shape", _Binary)
declare("div_ceil_shape div_floor_shape", _Binary)


class ConcatShape(ShapeOp, name="tosa.concat_shape"):
    inputs = Operands(SHAPE)

    def verify(self) -> None:
        total = sum(map(length_of, self.inputs))
        self.require(total == length_of(self.output), f"gives a shape of rank {total}")


class Dim(ShapeOp, name="tosa.dim"):
    input, axis = Operand(NOT_SCALAR), Prop(kinds.I32)

    def verify(self) -> None:
        self.require(length_of(self.output) == 1, "gives a shape of rank 1")
        self.require_axis(self.axis, self.input)


class SliceShape(ShapeOp, name="tosa.slice_shape"):
    input = Operand(SHAPE)
    start, size = Operand(ONE_NUMBER.of(ir.I32)), Operand(ONE_NUMBER.of(ir.I32))

    def verify(self) -> None:
        length = length_of(self.output)
        (start,), (size,) = (
            constant_numbers(self.start) or [0],
            constant_numbers(self.size) or [length],
        )
        self.require(size == length > 0, "needs a positive size, which is its result's rank")
        self.require(0 <= start <= length_of(self.input) - size, "must stay within its input")
