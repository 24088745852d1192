"""Outer products, which accumulate in a tile."""

from typing import ClassVar

from lamina import ir
from lamina.dialects.arm_sme.base import (
    SVE_VECTOR,
    TILE,
    CombiningKind,
    TileOp,
    is_tile,
    mask_of,
    slice_of,
    tile_of,
)
from lamina.spec import Derived, Operand, OptionalOperand, Prop, Pure, Result, Same

_FACTOR, _TOTAL = Same(SVE_VECTOR), Same(TILE)
_MASK = Derived(mask_of, "lhs")
_CLAUSES = "`acc` `` `(` $acc `)` | `masks` `` `(` $lhs_mask `,` $rhs_mask `)`"
_TYPES = "attr-dict `:` type($lhs) `,` type($rhs)"


def _square(factor: ir.VectorType) -> ir.VectorType:
    if not is_tile(square := factor.select_dims([0, 0])):
        raise ir.Error(f"the outer product of two {factor} is not exactly one SME tile")
    return square


class Product(TileOp, Pure):
    """Updates `acc`, or zeros, in the rows and columns where the masks are true."""

    lhs, rhs = Operand(_FACTOR), Operand(_FACTOR)
    lhs_mask, rhs_mask = OptionalOperand(_MASK), OptionalOperand(_MASK)
    acc: OptionalOperand
    result: Result

    def verify(self) -> None:
        is_even = (self.lhs_mask is None) == (self.rhs_mask is None)
        self.require(is_even, "needs a mask for both factors, or for neither")


class OuterProduct(Product, name="arm_sme.outerproduct"):
    """Adds each element of one vector times each of another to a tile, or subtracts it."""

    acc, kind = OptionalOperand(Derived(_square, "lhs")), Prop(CombiningKind.kind(), "add")
    result = Result(Derived(_square, "lhs"))
    syntax = f"$lhs `,` $rhs oilist(`kind` `` $kind | {_CLAUSES}) {_TYPES}"

    def intrinsic_name(self) -> str:
        return "mopa" if self.kind == "add" else "mops"


class WideningProduct(Product):
    """The sum of `ways` outer products of narrower numbers, whose factors are interleaved."""

    acc, result = OptionalOperand(_TOTAL), Result(_TOTAL)
    syntax = f"$lhs `,` $rhs oilist({_CLAUSES}) {_TYPES} `into` type($result)"
    ways: ClassVar[int]
    #: How the factors are read: "f", "s" or "u", or "su" or "us" where the two differ.
    signs: ClassVar[str]
    kind: ClassVar[str]
    #: The element type of the result, for each that the factors may have.
    widened: ClassVar[dict[ir.Type, ir.Type]]

    @classmethod
    def intrinsic_name(cls) -> str:
        name = "mopa" if cls.kind == "add" else "mops"
        if cls.signs == "f":
            return f"{name}.wide"
        return f"{cls.signs}{name}.{'za32' if cls.ways == 2 else 'wide'}"

    def verify(self) -> None:
        narrow = ir.element_type(self.lhs.type)
        is_valid = narrow in self.widened and self.lhs.type is slice_of(tile_of(narrow))
        choices = " or ".join(str(slice_of(tile_of(element))) for element in self.widened)
        self.require(is_valid, f"needs factors of type {choices}")
        expected = tile_of(self.widened[narrow])
        self.require(self.result.type is expected, f"must give a {expected}")


def _declare(
    ways: int, signs: str, kind: str, widened: dict[ir.Type, ir.Type]
) -> type[WideningProduct]:
    verb, name = ("Adds", f"{signs}mopa") if kind == "add" else ("Subtracts", f"{signs}mops")
    body = {"ways": ways, "signs": signs, "kind": kind, "widened": widened, "__module__": __name__}
    body["__doc__"] = f"{verb} {ways} widening outer products, as the instruction `{name}` does."
    return type(name, (WideningProduct,), body, name=f"arm_sme.{name}_{ways}way")


_FAMILIES: list[tuple[int, str, dict[ir.Type, ir.Type]]] = [
    (2, "f", {ir.F16: ir.F32, ir.BF16: ir.F32}),
    (2, "s u", {ir.I16: ir.I32}),
    (4, "s u su us", {ir.I8: ir.I32, ir.I16: ir.I64}),
]
#: By ways, signs and kind.
WIDENING_PRODUCTS = {
    (ways, signs, kind): _declare(ways, signs, kind, widened)
    for ways, all_signs, widened in _FAMILIES
    for signs in all_signs.split()
    for kind in CombiningKind.cases
}
