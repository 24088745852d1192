"""Constants: recognising them, making them, and folding an op as it is built."""

from collections.abc import Sequence
from typing import Self

from lamina import ir
from lamina.spec import registry
from lamina.spec.op import OpDef
from lamina.spec.traits import Pure

#: An index that is known at compile time or computed at run time.
Index = int | ir.Value


class ConstantLike(Pure):
    """Has no operands, and one result whose value is `constant`."""

    @property
    def constant(self) -> ir.Attribute:
        raise NotImplementedError

    @classmethod
    def holding(cls, attribute: ir.Attribute, type: ir.Type) -> Self | None:
        """A new op with that value, if this kind of op can hold it."""
        raise NotImplementedError


def constant_of(value: ir.Value) -> ir.Attribute | None:
    return value.owner.constant if isinstance(value.owner, ConstantLike) else None


def scalar_constant_of(value: ir.Value) -> ir.Attribute | None:
    """The constant, or for a splat its element."""
    if not isinstance(value.owner, ConstantLike):
        return None
    constant = value.owner.constant
    return constant.splat_value if isinstance(constant, ir.DenseAttr) else constant


def constant_int(index: Index) -> int | None:
    """The value of an integer constant or of a splat of one."""
    if isinstance(index, int):
        return index
    constant = scalar_constant_of(index)
    return constant.value if isinstance(constant, ir.IntegerAttr) else None


def static_if_known(index: Index) -> Index:
    known = constant_int(index)
    return index if known is None else known


def same_index(left: Index, right: Index) -> bool:
    """Whether two indices are known to be equal."""
    return static_if_known(left) == static_if_known(right)


def mixed(static: Sequence[int], dynamic: Sequence[ir.Value]) -> list[Index]:
    """Fills the places where `static` says DYNAMIC from `dynamic`."""
    values = iter(dynamic)
    return [next(values) if number == ir.DYNAMIC else number for number in static]


def unmixed(indices: Sequence[Index]) -> tuple[tuple[int, ...], list[ir.Value]]:
    """The inverse of `mixed`."""
    static = tuple(index if isinstance(index, int) else ir.DYNAMIC for index in indices)
    return static, [index for index in indices if isinstance(index, ir.Value)]


def constant_op(
    attribute: ir.Attribute, type: ir.Type, origin: type[OpDef] = OpDef
) -> ir.Op | None:
    """A new op for a constant that an op of class `origin` folded to, if any op can hold it."""
    for name in origin.constant_ops:
        cls = registry.find_op(name)
        if cls and issubclass(cls, ConstantLike) and (op := cls.holding(attribute, type)):
            return op
    return None


def constant(b: ir.Builder, value: float | ir.Attribute, type: ir.Type = ir.INDEX) -> ir.Value:
    """Inserts a constant. A number or a scalar attribute is splat over a vector or tensor type."""
    if isinstance(type, ir.ComplexType) and not isinstance(value, ir.Attribute):
        value = ir.ArrayAttr(tuple(ir.number_attr(x, type.element_type) for x in (value, 0)))
    if not isinstance(value, ir.Attribute):
        value = ir.number_attr(value, ir.element_type(type))
    if isinstance(type, ir.ShapedType) and isinstance(value, ir.IntegerAttr | ir.FloatAttr):
        if not type.is_static:
            raise ir.Refusal(f"a constant needs a static shape, which {type} lacks", b.loc)
        value = ir.DenseAttr.splat(type, value)
    op = constant_op(value, type)
    if op is None:
        raise ir.Refusal(f"no op can hold the constant {value} as a {type}", b.loc)
    return b(op)


def as_value(b: ir.Builder, index: Index, type: ir.Type = ir.INDEX) -> ir.Value:
    return constant(b, index, type) if isinstance(index, int) else index


def fold_to_values(b: ir.Builder, op: OpDef) -> list[ir.Value] | None:
    """The values that can replace the op's results, inserting any constants among them."""
    outcome = op.fold()
    if outcome is None:
        return None
    outcomes = [outcome] if isinstance(outcome, (ir.Value, ir.Attribute)) else outcome
    replacements: list[ir.Value | ir.Op] = []
    for new, old in zip(outcomes, op.results, strict=True):
        made = new if isinstance(new, ir.Value) else constant_op(new, old.type, type(op))
        # In a graph region or unreachable code, an op may fold to its own result.
        if (
            made is None
            or made is old
            or (isinstance(made, ir.Value) and made.type is not old.type)
        ):
            return None
        replacements.append(made)
    return [new if isinstance(new, ir.Value) else b(new) for new in replacements]


def folded(b: ir.Builder, op: OpDef) -> ir.Value:
    """As `b(op)`, but inserts the op only if it does not fold."""
    values = fold_to_values(b, op)
    return values[0] if values else b(op)
