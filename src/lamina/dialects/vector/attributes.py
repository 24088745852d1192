"""The enumerations of vector's ops."""

from lamina import ir
from lamina.dialects import arith
from lamina.text import EnumAttr

_INTEGER_OPS: dict[str, type[arith.Binary]] = {
    "add": arith.AddI,
    "mul": arith.MulI,
    "minui": arith.MinUI,
    "minsi": arith.MinSI,
    "maxui": arith.MaxUI,
    "maxsi": arith.MaxSI,
    "and": arith.AndI,
    "or": arith.OrI,
    "xor": arith.XOrI,
}
_FLOAT_OPS: dict[str, type[arith.Binary]] = {
    "add": arith.AddF,
    "mul": arith.MulF,
    "minnumf": arith.MinNumF,
    "maxnumf": arith.MaxNumF,
    "minimumf": arith.MinimumF,
    "maximumf": arith.MaximumF,
}


class CombiningKind(EnumAttr, name="vector.kind"):
    cases = tuple(_INTEGER_OPS | _FLOAT_OPS)


class IteratorType(EnumAttr, name="vector.iterator_type"):
    cases = ("parallel", "reduction")


class Punctuation(EnumAttr, name="vector.punctuation"):
    cases = ("no_punctuation", "newline", "comma", "open", "close")


def combining_op(kind: str, type: ir.Type) -> type[arith.Binary] | None:
    """The op that combines two such numbers, or vectors of them, if the kind applies to them."""
    element = ir.element_type(type)
    if isinstance(element, ir.FloatType):
        return _FLOAT_OPS.get(kind)
    return _INTEGER_OPS.get(kind) if isinstance(element, ir.IntegralType) else None


def combine(
    b: ir.Builder,
    kind: str,
    lhs: ir.Value,
    rhs: ir.Value,
    fastmath: frozenset[str] = arith.NO_FLAGS,
) -> ir.Value:
    cls = combining_op(kind, lhs.type)
    if cls is None:
        raise ir.Refusal(f"'{kind}' cannot combine values of type {lhs.type}", b.loc)
    if issubclass(cls, arith.WithFastMath):
        return b(cls(lhs, rhs, fastmath=fastmath))
    return b(cls(lhs, rhs))
