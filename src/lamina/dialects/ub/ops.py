"""Values and places whose behaviour is undefined."""

from typing import Self

from lamina import ir
from lamina.spec import ConstantLike, Prop, Result, Terminator, constant_of, kinds
from lamina.text import DialectAttr


class PoisonAttr(DialectAttr, name="ub.poison"):
    """The constant that `ub.poison` holds."""


POISON = PoisonAttr()


class Poison(ConstantLike, name="ub.poison"):
    """A value that the compiler may take to be anything, as it may whatever is computed from it."""

    result = Result()
    value = Prop(kinds.attribute(PoisonAttr, "#ub.poison"), POISON)
    syntax = "attr-dict (`<` qualified($value)^ `>`)? `:` type($result)"
    constant_ops = ("ub.poison",)

    @property
    def constant(self) -> ir.Attribute:
        return self.value

    @classmethod
    def holding(cls, attribute: ir.Attribute, type: ir.Type) -> Self | None:
        return cls(type) if attribute is POISON else None


class Unreachable(Terminator, name="ub.unreachable"):
    """Ends a block that control never reaches the end of."""

    syntax = "attr-dict"


def is_poison(value: ir.Value) -> bool:
    return constant_of(value) is POISON
