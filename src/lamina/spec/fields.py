"""The fields that an op class declares. Read from an op, each gives its part of that op."""

from typing import Any, ClassVar, Generic, Literal, TypeVar

from lamina import ir
from lamina.spec import kinds
from lamina.spec.constraints import ANY, Constraint, as_constraint
from lamina.spec.effects import Access

T = TypeVar("T")
Arity = Literal["one", "optional", "many"]
#: The tuple of `ir.Op` that holds a field.
Store = Literal["operands", "results", "regions", "successors"]


class Field(Generic[T]):
    name: str

    def __set_name__(self, owner: type, name: str) -> None:
        self.name = name

    def __get__(self, op: object, owner: type | None = None) -> T:
        # Each named op class replaces its fields with accessors that know their positions.
        raise ir.MisuseError(f"the field '{self.name}' belongs to an op class that has no name")


class Part(Field[T]):
    """A stretch of an op's operands, results, regions or successors."""

    store: ClassVar[Store]
    arity: ClassVar[Arity] = "one"


class ValuePart(Part[T]):
    """`access` is what the op does to the value's memory; `hint` names a result in text."""

    def __init__(
        self,
        constraint: Constraint | ir.Type = ANY,
        access: Access = Access.NONE,
        *,
        hint: str | None = None,
    ) -> None:
        self.constraint = as_constraint(constraint)
        self.access = access
        self.hint = hint


class Operand(ValuePart[ir.Value]):
    store = "operands"


class OptionalOperand(ValuePart[ir.Value | None]):
    store, arity = "operands", "optional"


class Operands(ValuePart[tuple[ir.Value, ...]]):
    store, arity = "operands", "many"


class Result(ValuePart[ir.Value]):
    store = "results"


class OptionalResult(ValuePart[ir.Value | None]):
    store, arity = "results", "optional"


class Results(ValuePart[tuple[ir.Value, ...]]):
    store, arity = "results", "many"


class RegionPart(Part[T]):
    """`terminator` names the op that must end each block. If it is `implicit`, text may omit it."""

    store = "regions"

    def __init__(
        self,
        blocks: Literal["any", "one", "at most one"] = "one",
        terminator: str | None = None,
        *,
        implicit: bool = False,
    ) -> None:
        self.blocks = blocks
        self.terminator = terminator
        self.implicit = implicit


class Body(RegionPart[ir.Region]):
    pass


class Bodies(RegionPart[tuple[ir.Region, ...]]):
    arity = "many"


class Successor(Part[ir.Block]):
    store = "successors"


class Successors(Part[tuple[ir.Block, ...]]):
    store, arity = "successors", "many"


class AttrField(Field[T]):
    """A declared attribute. `key` is its name in MLIR, where that is not the field's."""

    is_required = False

    def __init__(self, kind: kinds.Kind[Any], key: str | None = None) -> None:
        self.kind = kind
        self.key = key or ""
        self.default: ir.Attribute | None = None
        #: What the field reads as when the op lacks the attribute.
        self.absent: Any = None
        self.stores_default = False

    def __set_name__(self, owner: type, name: str) -> None:
        self.name = name
        self.key = self.key or name

    def encode(self, value: object) -> ir.Attribute | None:
        return None if value is None else self.kind.encode(value)


class Prop(AttrField[T]):
    """An attribute that is required, or has a default.

    A default is stored on the op and shows in generic form, unless `stored` is False.
    """

    def __init__(
        self,
        kind: kinds.Kind[T],
        default: T | None = None,
        *,
        stored: bool = True,
        key: str | None = None,
    ) -> None:
        super().__init__(kind, key)
        self.default = self.encode(default)
        self.absent = default
        self.is_required = default is None
        self.stores_default = stored and default is not None


class OptionalProp(AttrField[T | None]):
    def __init__(self, kind: kinds.Kind[T], *, key: str | None = None) -> None:
        super().__init__(kind, key)


class Flag(AttrField[bool]):
    """A unit attribute, read as whether it is there."""

    def __init__(self, *, key: str | None = None) -> None:
        super().__init__(kinds.UNIT, key)
        self.absent = False

    def encode(self, value: object) -> ir.Attribute | None:
        return ir.UNIT if value else None
