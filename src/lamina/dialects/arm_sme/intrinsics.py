"""LLVM's intrinsics for SME. `intrinsic("zero")` is the class of `arm_sme.intr.zero`."""

from typing import Any

from lamina import ir
from lamina.dialects import llvm
from lamina.dialects.arm_sme.base import PREDICATE, SVE_VECTOR, mask_of
from lamina.dialects.llvm.types import POINTER
from lamina.spec import Derived, Operand, Prop, Result, Same, kinds, registry

_FACTOR = SVE_VECTOR.where(
    "a vector of floats, i8 or i16",
    lambda type: (
        type.shape != (1,)
        and (isinstance(type.element_type, ir.FloatType) or type.element_type in (ir.I8, ir.I16))
    ),
)
_MOVED = Same(SVE_VECTOR)
_OPTIONAL_PRODUCTS: dict[ir.Type, str] = {
    ir.F64: "sme-f64f64",
    ir.F16: "sme-f16f16",
    ir.BF16: "sme-b16b16",
    ir.I16: "sme-i16i64",
}


class Intrinsic(llvm.Intrinsic):
    """Its fields are declared in the order of the LLVM function's parameters."""

    features = ("sme",)

    @property
    def _short_name(self) -> str:
        return self.name.removeprefix("arm_sme.intr.")

    @property
    def callee(self) -> str:
        return f"llvm.aarch64.sme.{self._short_name}"

    @property
    def needed_features(self) -> tuple[str, ...]:
        if "mop" not in self._short_name:
            return self.features
        return (product_feature(self._short_name, ir.element_type(self.operands[-1].type)),)

    @property
    def needs_streaming(self) -> bool:
        return self._short_name not in ("zero", "str", "cntsd")


def product_feature(name: str, factor: ir.Type) -> str:
    """The feature that has the outer product of this intrinsic for such elements."""
    if name.endswith(".za32"):
        return "sme2"
    is_basic = name.endswith(".wide") and isinstance(factor, ir.FloatType)
    return "sme" if is_basic else _OPTIONAL_PRODUCTS.get(factor, "sme")


def intrinsic(name: str) -> Any:
    return registry.op_class(f"arm_sme.intr.{name}")


def _declare(names: str, **fields: Any) -> None:
    immediates = tuple(key for key, field in fields.items() if isinstance(field, Prop))
    position = [*fields].index(immediates[0]) if immediates else None
    body = {**fields, "immediates": immediates, "immediates_at": position}
    family = type("Family", (Intrinsic,), body)
    for name in names.split():
        body = {"__doc__": f"Calls `llvm.aarch64.sme.{name}`.", "__module__": __name__}
        type(name, (family,), body, name=f"arm_sme.intr.{name}")


_declare("zero", tile_mask=Prop(kinds.I32))
_declare(
    " ".join(
        f"mop{kind} mop{kind}.wide smop{kind}.za32 umop{kind}.za32 "
        + " ".join(f"{signs}mop{kind}.wide" for signs in ("s", "u", "su", "us"))
        for kind in "as"
    ),
    tile_id=Prop(kinds.I32),
    lhs_predicate=Operand(PREDICATE),
    rhs_predicate=Operand(PREDICATE),
    lhs=Operand(_FACTOR),
    rhs=Operand(_FACTOR),
)
_declare(
    " ".join(
        f"{op}1{size}.{way}" for op in ("ld", "st") for size in "bhwdq" for way in ("horiz", "vert")
    ),
    predicate=Operand(PREDICATE),
    address=Operand(POINTER),
    tile_id=Prop(kinds.I32),
    slice_index=Operand(ir.I32),
)
_declare("str", index=Operand(ir.I32), address=Operand(POINTER), offset=Operand(ir.I32))
_declare(
    "write.horiz write.vert",
    tile_id=Prop(kinds.I32),
    slice_index=Operand(ir.I32),
    predicate=Operand(Derived(mask_of, "value")),
    value=Operand(SVE_VECTOR),
)
_declare(
    "read.horiz read.vert",
    value=Operand(_MOVED),
    predicate=Operand(Derived(mask_of, "value")),
    tile_id=Prop(kinds.I32),
    slice_index=Operand(ir.I32),
    result=Result(_MOVED),
)
_declare("cntsd", result=Result(ir.I64))
