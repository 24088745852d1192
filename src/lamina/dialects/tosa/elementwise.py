"""The ops that compute each element on its own, and the reductions along one axis."""

import math
from collections.abc import Sequence
from types import new_class

from lamina import ir
from lamina.dialects.quant import storage_of
from lamina.dialects.tosa.base import (
    BOOLS,
    NOT_SCALAR,
    ONE_NUMBER,
    TENSOR,
    UNKNOWN,
    ZERO_POINT,
    Operation,
    Shape,
    constant_numbers,
    element_of,
    is_float,
    nan_mode,
    of_rank,
    shape_of,
    sizes_of,
    stored_element,
)
from lamina.spec import FLOAT, Commutative, Operand, Prop, Pure, Result, kinds
from lamina.spec.constraints import as_constraint


def declare(names: str, *bases: type) -> None:
    for name in names.split():
        new_class(name, bases, {"name": f"tosa.{name}"})


class SameShape(Operation, Pure):
    """The result has the shape of the first operand."""

    def infer_shapes(self) -> Sequence[Shape]:
        return [shape_of(self.operands[0])]


class Unary(SameShape):
    input, output = Operand(TENSOR), Result(TENSOR)

    def verify(self) -> None:
        self.require_same_element(self.input, self.output)


class _FloatUnary(Unary):
    input, output = Operand(TENSOR.of(FLOAT)), Result(TENSOR.of(FLOAT))


declare("abs bitwise_not ceil clz erf exp floor log reciprocal rsqrt sigmoid tanh", Unary)
declare("cos sin", _FloatUnary)


class LogicalNot(Unary, name="tosa.logical_not"):
    input, output = Operand(BOOLS), Result(BOOLS)


class Cast(SameShape, name="tosa.cast"):
    input, output = Operand(TENSOR), Result(TENSOR)


class Identity(SameShape, name="tosa.identity"):
    input, output = Operand(TENSOR), Result(TENSOR)
    checks_shapes = False


_BOUND = kinds.Kind[ir.IntegerAttr | ir.FloatAttr](
    "a number", ir.Attribute, lambda x: isinstance(x, ir.IntegerAttr | ir.FloatAttr)
)


class Clamp(Unary, name="tosa.clamp"):
    min_val, max_val, nan_mode = Prop(_BOUND), Prop(_BOUND), nan_mode()

    def verify(self) -> None:
        element = storage_of(element_of(self.input))
        types = {self.min_val.type, self.max_val.type}
        fits = types in ({element}, {stored_element(self.input)})
        self.require(fits, f"needs bounds of the type {element}")
        low, high = self.min_val.value, self.max_val.value
        if isinstance(element, ir.IntegralType):
            low, high = element.wrap(int(low)), element.wrap(int(high))
        self.require(not math.isnan(low) and not math.isnan(high), "cannot have NaN as a bound")
        self.require(low <= high, "needs min_val to be at most max_val")


class Negate(SameShape, name="tosa.negate"):
    input, input_zp, output_zp = Operand(TENSOR), Operand(ZERO_POINT), Operand(ZERO_POINT)
    output = Result(TENSOR)

    def verify(self) -> None:
        self.require_same_element(self.input, self.output)
        self.require_zero_point(self.input, self.input_zp)
        self.require_zero_point(self.output, self.output_zp)


class Table(SameShape, name="tosa.table"):
    input, table, output = Operand(TENSOR), Operand(of_rank(1)), Result(TENSOR)


class Broadcasting(Operation, Pure):
    """Its operands have one rank, and a size of 1 stands for any other."""

    @property
    def broadcast_operands(self) -> Sequence[ir.Value]:
        return self.operands

    def infer_shapes(self) -> Sequence[Shape]:
        shapes = [x for x in map(shape_of, self.broadcast_operands) if x is not None]
        self.require(len({*map(len, shapes)}) < 2, "needs operands of one rank")
        is_complete, sizes = len(shapes) == len(self.broadcast_operands), []
        for dim, column in enumerate(zip(*shapes, strict=True)):
            size = self.common_size(f"dimension {dim}", *(n for n in column if n != 1))
            sizes.append(1 if is_complete and {*column} == {1} else size)
        return [sizes if shapes else None]


class Binary(Broadcasting):
    lhs, rhs, output = Operand(TENSOR), Operand(TENSOR), Result(TENSOR)

    def verify(self) -> None:
        self.require_same_element(self.lhs, self.rhs, self.output)


class _Logical(Binary, Commutative):
    lhs, rhs, output = Operand(BOOLS), Operand(BOOLS), Result(BOOLS)


class _Extremum(Binary, Commutative):
    nan_mode = nan_mode()


class _Comparison(Broadcasting):
    lhs, rhs, output = Operand(TENSOR), Operand(TENSOR), Result(BOOLS)

    def verify(self) -> None:
        self.require_same_element(self.lhs, self.rhs)


declare("add bitwise_and bitwise_or bitwise_xor", Binary, Commutative)
declare("sub pow logical_left_shift logical_right_shift", Binary)
declare("logical_and logical_or logical_xor", _Logical)
declare("maximum minimum", _Extremum)
declare("equal greater greater_equal", _Comparison)


class ArithmeticRightShift(Binary, name="tosa.arithmetic_right_shift"):
    round = Prop(kinds.BOOL)


class IntDiv(Binary, name="tosa.intdiv"):
    lhs = Operand(TENSOR.of(as_constraint(ir.I32) | ir.I64))


class Mul(Broadcasting, name="tosa.mul"):
    lhs, rhs, shift = Operand(TENSOR), Operand(TENSOR), Operand(ONE_NUMBER.of(ir.I8))
    output = Result(TENSOR)
    checks_shapes = False

    @property
    def broadcast_operands(self) -> Sequence[ir.Value]:
        return self.operands[:2]

    def verify(self) -> None:
        if isinstance(result := stored_element(self.output), ir.IntegerType):
            factor = stored_element(self.lhs)
            self.require(factor is stored_element(self.rhs), "needs factors of one element type")
            is_wide = isinstance(factor, ir.IntegerType) and factor.width <= result.width
            self.require(is_wide, "needs integer factors that are no wider than its result")
        else:
            self.require_same_element(self.lhs, self.rhs, self.output)
        is_shifted = is_float(self.output) and any(constant_numbers(self.shift) or ())
        self.require(not is_shifted, "cannot shift floats")
        (shape,), own = self.infer_shapes(), shape_of(self.output)
        self.require(shape is None or own is None or len(shape) == len(own), "must keep the rank")


class Select(Broadcasting, name="tosa.select"):
    condition, then, otherwise = Operand(BOOLS), Operand(TENSOR), Operand(TENSOR)
    output = Result(TENSOR)

    def verify(self) -> None:
        self.require_same_element(self.then, self.otherwise, self.output)


class Reduction(Operation, Pure):
    input, output, axis = Operand(NOT_SCALAR), Result(NOT_SCALAR), Prop(kinds.I32)

    def verify(self) -> None:
        self.require_axis(self.axis, self.input, self.output)
        self.require_same_element(self.input, self.output)
        reduced = sizes_of(self.output, self.axis + 1)[self.axis] if shape_of(self.output) else 1
        self.require(reduced in (1, UNKNOWN), "needs a size of 1 at the axis of its result")

    def infer_shapes(self) -> Sequence[Shape]:
        shape = shape_of(self.input)
        return [shape and [1 if dim == self.axis else size for dim, size in enumerate(shape)]]


class _ExtremeReduction(Reduction):
    nan_mode = nan_mode()


declare("reduce_all reduce_any reduce_product reduce_sum", Reduction)
declare("reduce_max reduce_min", _ExtremeReduction)


class ArgMax(Operation, Pure, name="tosa.argmax"):
    input, output = Operand(NOT_SCALAR), Result(TENSOR)
    axis, nan_mode = Prop(kinds.I32), nan_mode()

    def verify(self) -> None:
        self.require(isinstance(element_of(self.output), ir.IntegerType), "must give integers")
        self.require_axis(self.axis, self.input)

    def infer_shapes(self) -> Sequence[Shape]:
        shape = shape_of(self.input)
        return [shape and [size for dim, size in enumerate(shape) if dim != self.axis]]
