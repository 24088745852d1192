"""What the type of an operand or a result may be."""

from collections.abc import Callable
from typing import Any

from lamina import ir


class Constraint:
    """A test of a type, with the words that an error uses for it. Combine with `|`."""

    def __init__(self, description: str, test: Callable[[ir.Type], bool]) -> None:
        self.description = description
        self._test = test
        self._verdicts: dict[ir.Type, bool] = {}

    def accepts(self, type: ir.Type) -> bool:
        verdict = self._verdicts.get(type)
        if verdict is None:
            verdict = self._verdicts[type] = self._test(type)
        return verdict

    def __or__(self, other: "Constraint | ir.Type") -> "Constraint":
        second = as_constraint(other)
        return Constraint(
            f"{self.description} or {second.description}",
            lambda type: self.accepts(type) or second.accepts(type),
        )

    def of(self, element: "Constraint | ir.Type") -> "Constraint":
        """The containers of this kind whose elements meet another constraint."""
        inner = as_constraint(element)
        return Constraint(
            f"{self.description} with elements that are {inner.description}",
            lambda type: self.accepts(type) and inner.accepts(ir.element_type(type)),
        )

    def of_rank(self, *ranks: int) -> "Constraint":
        return Constraint(
            f"{self.description} of rank {' or '.join(map(str, ranks))}",
            lambda type: (
                self.accepts(type) and isinstance(type, ir.ShapedType) and type.rank in ranks
            ),
        )

    def where(self, description: str, test: Callable[[Any], bool]) -> "Constraint":
        """Narrows this constraint. `test` sees only types that have met it."""
        return Constraint(description, lambda type: self.accepts(type) and test(type))


class Exactly(Constraint):
    """One type, which the syntax therefore need not spell."""

    def __init__(self, type: ir.Type) -> None:
        super().__init__(str(type), lambda other: other is type)
        self.type = type


class Same(Constraint):
    """A type variable: the fields of an op that share this object all have one type."""

    def __init__(self, constraint: Constraint) -> None:
        super().__init__(constraint.description, constraint.accepts)


class Derived(Constraint):
    """A type that follows from other fields: `Derived(ir.element_type, "memref")`.

    `derive` gets the type of each named operand or result (a tuple for a variadic one, None for an
    absent one) and the value of each named `Prop`, all of which have met their own constraints.
    It gives a sequence for a variadic field, and raises `ir.Error` where no type follows.
    """

    def __init__(self, derive: Callable[..., Any], *sources: str) -> None:
        super().__init__("any type", lambda _: True)
        self.derive = derive
        self.sources = sources


def as_constraint(constraint: Constraint | ir.Type) -> Constraint:
    return Exactly(constraint) if isinstance(constraint, ir.Type) else constraint


def instance_of(description: str, *classes: type[ir.Type]) -> Constraint:
    return Constraint(description, lambda type: isinstance(type, classes))


def like(element: Constraint | ir.Type) -> Constraint:
    """A scalar that meets the constraint, or a vector or tensor of such."""
    scalar = as_constraint(element)
    return Constraint(
        f"{scalar.description}, or a vector or tensor of that",
        lambda type: not ir.is_memref(type) and scalar.accepts(ir.element_type(type)),
    )


ANY = Constraint("any type", lambda _: True)
ANY_INTEGER = instance_of("an integer", ir.IntegerType)
INTEGER = ANY_INTEGER.where("a signless integer", lambda type: not type.sign)
INTEGER_OR_INDEX = INTEGER | ir.INDEX
FLOAT = instance_of("a float", ir.FloatType)
COMPLEX = instance_of("a complex number", ir.ComplexType)
FUNCTION = instance_of("a function type", ir.FunctionType)
VECTOR = instance_of("a vector", ir.VectorType)
RANKED_TENSOR = instance_of("a ranked tensor", ir.TensorType)
TENSOR = instance_of("a tensor", ir.TensorType, ir.UnrankedTensorType)
RANKED_MEMREF = instance_of("a ranked memref", ir.MemRefType)
STRIDED_MEMREF = RANKED_MEMREF.where("a strided memref", lambda type: type.strided is not None)
MEMREF = instance_of("a memref", ir.MemRefType, ir.UnrankedMemRefType)
SHAPED = instance_of("a shaped type", ir.ShapedType, ir.UnrankedType)
BOOL_LIKE, INTEGER_LIKE, FLOAT_LIKE = like(ir.I1), like(INTEGER_OR_INDEX), like(FLOAT)
