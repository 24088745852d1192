"""`arith.constant`."""

from collections.abc import Sequence
from typing import Self

from lamina import ir
from lamina.spec import ConstantLike, Derived, Prop, Result, kinds

_VALUE_CLASSES = (ir.IntegerAttr, ir.FloatAttr, ir.ElementsAttr)


class Constant(ConstantLike, name="arith.constant"):
    """An integer, a float, or the elements of a vector or a tensor."""

    value = Prop(kinds.TYPED)
    result = Result(Derived(lambda value: value.value_type, "value"))
    syntax = "attr-dict $value"

    @property
    def constant(self) -> ir.Attribute:
        return self.attrs["value"]

    @classmethod
    def holding(cls, attribute: ir.Attribute, type: ir.Type) -> Self | None:
        fits = isinstance(attribute, _VALUE_CLASSES) and attribute.type is type
        return cls.create((), (type,), {"value": attribute}) if fits else None

    def verify(self) -> None:
        value, type = self.value, self.result.type
        self.require(
            not (isinstance(type, ir.IntegerType) and type.sign),
            "needs a signless integer type",
        )
        if isinstance(type, ir.VectorType) and type.is_scalable:
            is_splat = isinstance(value, ir.DenseAttr) and value.is_splat
            self.require(is_splat, "of a scalable vector must be a splat")

    def result_names(self) -> Sequence[str | None]:
        value = self.value
        if not isinstance(value, ir.IntegerAttr):
            return ["cst"]
        if value.type is ir.I1:
            return ["true" if value.value else "false"]
        return [f"c{value.value}" if value.type is ir.INDEX else f"c{value.value}_{value.type}"]
