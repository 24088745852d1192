"""What a declared attribute may hold, and the plain Python value that it is read and given as."""

from collections.abc import Callable, Iterable
from functools import lru_cache
from typing import Any, Generic, TypeVar

from lamina import ir
from lamina.spec import constraints

T = TypeVar("T")
AttrT = TypeVar("AttrT", bound=ir.Attribute)


def _unchanged(value: Any) -> Any:
    return value


class Kind(Generic[T]):
    """A class of attributes, narrowed by `test`, with conversions to and from a `T`.

    The assembly format leaves out what the kind implies: `implied_type` after a number or a dense
    array's elements, and the name of a dialect's attribute class.
    """

    def __init__(
        self,
        description: str,
        attribute_class: type[ir.Attribute],
        test: Callable[[Any], bool] | None = None,
        decode: Callable[[Any], T] = _unchanged,
        encode: Callable[[Any], ir.Attribute] = _unchanged,
        implied_type: ir.Type | None = None,
    ) -> None:
        self.description = description
        self.attribute_class = attribute_class
        self._test = test
        self.decode = decode
        self._encode = encode
        self.implied_type = implied_type

    def accepts(self, attribute: ir.Attribute) -> bool:
        return isinstance(attribute, self.attribute_class) and (
            not self._test or self._test(attribute)
        )

    def encode(self, value: object) -> ir.Attribute:
        """The attribute for a Python value. An attribute stands for itself."""
        return value if isinstance(value, ir.Attribute) else self._encode(value)

    def where(self, description: str, test: Callable[[T], bool]) -> "Kind[T]":
        return Kind(
            description,
            self.attribute_class,
            lambda attribute: self.accepts(attribute) and test(self.decode(attribute)),
            self.decode,
            self._encode,
            self.implied_type,
        )


class Keywords(Kind[str]):
    """An enumeration that is stored as an integer and written as a keyword."""

    def __init__(self, *cases: str, type: ir.IntegerType = ir.I64, **numbered: int) -> None:
        self.numbers = {case: number for number, case in enumerate(cases)} | numbered
        names = {number: case for case, number in self.numbers.items()}
        super().__init__(
            f"one of {', '.join(self.numbers)}",
            ir.IntegerAttr,
            lambda attribute: attribute.type is type and attribute.value in names,
            lambda attribute: names[attribute.value],
            lambda case: ir.IntegerAttr(self.numbers[case], type),
        )


def attribute(cls: type[AttrT], description: str | None = None) -> Kind[AttrT]:
    """Any attribute of a class, read as itself."""
    return Kind(description or f"a {cls.__name__}", cls)


def integer(type: ir.IntegralType) -> Kind[int]:
    return Kind(
        f"an integer of type {type}",
        ir.IntegerAttr,
        lambda attribute: attribute.type is type,
        lambda attribute: attribute.value,
        lambda value: ir.IntegerAttr(value, type),
        type,
    )


def dense_array(type: ir.IntegralType) -> Kind[tuple[int, ...]]:
    return Kind(
        f"a dense array of {type}",
        ir.DenseArrayAttr,
        lambda attribute: attribute.element_type is type,
        lambda attribute: attribute.values,
        lambda values: ir.DenseArrayAttr(tuple(values), type),
        type,
    )


def array_of(element: Kind[T]) -> Kind[tuple[T, ...]]:
    def encode(values: Iterable[T]) -> ir.Attribute:
        return ir.ArrayAttr(tuple(map(element.encode, values)))

    return Kind(
        f"an array in which each element is {element.description}",
        ir.ArrayAttr,
        lambda attribute: all(map(element.accepts, attribute.elements)),
        lru_cache(256)(lambda attribute: tuple(map(element.decode, attribute.elements))),
        encode,
    )


def type_of(constraint: constraints.Constraint = constraints.ANY) -> Kind[Any]:
    """A type attribute, read as the type."""
    return Kind(
        constraint.description,
        ir.TypeAttr,
        lambda attribute: constraint.accepts(attribute.value),
        lambda attribute: attribute.value,
        ir.TypeAttr,
    )


def _string() -> Kind[str]:
    return Kind("a string", ir.StringAttr, None, lambda string: string.value, ir.StringAttr)


ANY = attribute(ir.Attribute, "any attribute")
TYPED = attribute(ir.TypedAttr, "an attribute with a type")
ELEMENTS = attribute(ir.ElementsAttr, "the elements of a tensor or vector")
AFFINE_MAP = attribute(ir.AffineMap, "an affine map")
INTEGER_SET = attribute(ir.IntegerSet, "an integer set")
DICTIONARY = attribute(ir.DictAttr, "a dictionary")
SYMBOL_REF = attribute(ir.SymbolRefAttr, "a symbol reference")
I32, I64, INDEX = integer(ir.I32), integer(ir.I64), integer(ir.INDEX)
I32_POWER_OF_TWO, ALIGNMENT = (
    kind.where("a power of two", lambda n: n > 0 and n.bit_count() == 1) for kind in (I32, I64)
)
DICTIONARIES = array_of(DICTIONARY)
I32_ARRAY, I64_ARRAY = dense_array(ir.I32), dense_array(ir.I64)
BOOL_ARRAY = dense_array(ir.I1)
UNIT: Kind[bool] = Kind("a unit attribute", ir.UnitAttr, None, bool, lambda _: ir.UNIT)
BOOL: Kind[bool] = Kind(
    "true or false",
    ir.IntegerAttr,
    lambda flag: flag.type is ir.I1,
    lambda flag: flag is ir.TRUE,
    lambda flag: ir.TRUE if flag else ir.FALSE,
)
STRING = _string()
#: A string that the assembly format writes as `@name`.
SYMBOL_NAME = _string()
FLAT_SYMBOL_REF: Kind[str] = Kind(
    "a reference to a symbol of the nearest symbol table",
    ir.SymbolRefAttr,
    lambda reference: not reference.nested,
    lambda reference: reference.root,
    ir.SymbolRefAttr,
)
