"""The enumerations of the linalg dialect."""

from lamina.spec import kinds
from lamina.text.dialect_terms import EnumAttr


class IteratorType(EnumAttr, name="linalg.iterator_type"):
    cases = ("parallel", "reduction")


class TypeFn(EnumAttr, name="linalg.type_fn"):
    cases = ("cast_signed", "cast_unsigned")


class UnaryFn(EnumAttr, name="linalg.unary_fn"):
    cases = (
        *("exp", "log", "abs", "ceil", "floor", "negf", "reciprocal", "round"),
        *("sqrt", "rsqrt", "square", "tanh", "erf"),
    )


class BinaryFn(EnumAttr, name="linalg.binary_fn"):
    cases = (
        *("add", "sub", "mul", "div", "div_unsigned", "powf"),
        *("max_signed", "min_signed", "max_unsigned", "min_unsigned"),
    )


class TernaryFn(EnumAttr, name="linalg.ternary_fn"):
    cases = ("select",)


class ElementwiseKind(EnumAttr, name="linalg.elementwise_kind"):
    cases = (*UnaryFn.cases, *BinaryFn.cases, *TernaryFn.cases)


MAPS = kinds.array_of(kinds.AFFINE_MAP)
