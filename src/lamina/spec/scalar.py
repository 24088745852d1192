"""Ops that are defined by a function of Python numbers, which folder and interpreter share."""

from collections.abc import Sequence
from typing import Any, ClassVar

from lamina import ir
from lamina.spec.constants import constant_of
from lamina.spec.op import Folded
from lamina.spec.traits import Elementwise

#: Folding computes each element in Python, so larger tensors are left to the compiled code.
_MAX_FOLDED_ELEMENTS = 4096


class UndefinedResultError(ArithmeticError):
    """Raised by `compute` where the op has no defined result, as for a division by zero."""


class Scalar(Elementwise):
    """Defines `compute(self, *numbers)`, which gives a number, or a tuple for several results.

    Integers arrive signed (so true is -1) unless `reads_unsigned`. Results are wrapped or rounded
    to their types afterwards.
    """

    reads_unsigned: ClassVar[bool] = False
    compute: ClassVar[Any]

    def evaluate(self, numbers: Sequence[Any]) -> list[Any]:
        """One element of each result from one element of each operand, as constants hold them."""
        arguments = []
        for number, operand in zip(numbers, self.operands):  # noqa: B905 (the keyword is slow)
            type = ir.element_type(operand.type)
            if isinstance(type, ir.IntegralType):
                arguments.append(
                    type.unsigned(number) if self.reads_unsigned else type.signed(number)
                )
            else:
                arguments.append(number)
        computed = self.compute(*arguments)
        if len(self.results) == 1:
            return [fit_number(computed, ir.element_type(self.results[0].type))]
        pairs = zip(computed, self.results, strict=True)
        return [fit_number(number, ir.element_type(result.type)) for number, result in pairs]

    def fold(self) -> Folded:
        columns = []
        for operand in self.operands:
            column = constant_numbers(operand)
            if column is None:
                return None
            columns.append(column)
        if not all(map(_fits_python, self.result_types)):
            return None
        rows = range(max(map(len, columns)))
        try:
            computed = [
                self.evaluate([c[row if len(c) > 1 else 0] for c in columns]) for row in rows
            ]
        except UndefinedResultError:
            return None
        attributes = [_attribute([row[r.index] for row in computed], r.type) for r in self.results]
        return None if None in attributes else [a for a in attributes if a]


def fit_number(number: Any, type: ir.Type) -> Any:
    """Wraps an integer, or rounds a float or a complex, to what the type can hold."""
    if isinstance(type, ir.IntegralType):
        return type.wrap(int(number))
    if isinstance(type, ir.ComplexType):
        return complex(
            *(fit_number(half, type.element_type) for half in (number.real, number.imag))
        )
    assert isinstance(type, ir.FloatType)
    if isinstance(number, int):  # Through a Python float, a long integer would be rounded twice.
        return type.format.decode(type.format.encode_ratio(abs(number), 1, number < 0))
    return type.format.round(number)


def _fits_python(type: ir.Type) -> bool:
    element = ir.element_type(type)
    if isinstance(element, ir.ComplexType):
        return isinstance(element.element_type, ir.FloatType) and _fits_python(element.element_type)
    return isinstance(element, ir.IntegralType) or (
        isinstance(element, ir.FloatType) and element.bits <= 64
    )


def constant_numbers(value: ir.Value) -> list[Any] | None:
    """One number for a scalar or a splat, else all of them."""
    constant = constant_of(value)
    if constant is None or not _fits_python(value.type):
        return None
    if isinstance(constant, ir.DenseAttr) and not constant.is_splat:
        return (
            constant.values() if 0 < constant.type.element_count <= _MAX_FOLDED_ELEMENTS else None
        )
    scalar = constant.splat_value if isinstance(constant, ir.DenseAttr) else constant
    if isinstance(scalar, ir.ArrayAttr):
        return [complex(*(h.value for h in scalar.elements if isinstance(h, ir.FloatAttr)))]
    return [scalar.value] if isinstance(scalar, ir.IntegerAttr | ir.FloatAttr) else None


def _attribute(numbers: list[Any], type: ir.Type) -> ir.Attribute | None:
    if isinstance(type, ir.ShapedType):
        return ir.DenseAttr.of(type, numbers) if type.is_static else None
    if isinstance(type, ir.ComplexType):
        halves = numbers[0].real, numbers[0].imag
        return ir.ArrayAttr(tuple(ir.number_attr(half, type.element_type) for half in halves))
    return None if isinstance(type, ir.UnrankedType) else ir.number_attr(numbers[0], type)
