"""LLVM's functions for SVE. `intrinsic("sdot")` is the class of `arm_sve.intr.sdot`."""

from typing import Any, ClassVar

from lamina import ir
from lamina.dialects import llvm
from lamina.dialects.arm_sve import types
from lamina.spec import Operand, Prop, Pure, Result, Same, kinds, registry
from lamina.spec.fields import Field

_SQUARES, _ROWS = Same(types.holding((4,), ir.F32)), Same(types.holding((8,), ir.BF16))


class _Intrinsic(llvm.Intrinsic):
    features: ClassVar[tuple[str, ...]] = ("sve",)

    @property
    def callee(self) -> str:
        return self.name.replace("arm_sve.intr", "llvm.aarch64.sve").replace("_", ".")


def intrinsic(name: str) -> Any:
    return registry.op_class(f"arm_sve.intr.{name}")


class BFMMLA(_Intrinsic, Pure, name="arm_sve.intr.bfmmla"):
    """In each 128 bits, adds to a 2 x 2 matrix a 2 x 4 one of bf16 times another, transposed."""

    acc, lhs, rhs, result = Operand(_SQUARES), Operand(_ROWS), Operand(_ROWS), Result(_SQUARES)
    syntax = "$acc `,` $lhs `,` $rhs attr-dict `:` type($lhs) `to` type($result)"
    features = ("sve", "bf16")


def _declare(names: str, *features: str, **fields: Field[Any]) -> None:
    immediates = tuple(key for key, field in fields.items() if isinstance(field, Prop))
    shared = {**fields, "immediates": immediates, "features": ("sve", *features)}
    family = type("Family", (_Intrinsic, Pure), shared)
    for name in names.split():
        body = {"__doc__": f"Calls `llvm.aarch64.sve.{name}`.", "__module__": __name__}
        type(name, (family,), body, name=f"arm_sve.intr.{name}")


def _vectors(count: int) -> dict[str, Any]:
    return {name: Operand(types.SCALABLE) for name in "abcd"[:count]} | {"result": Result()}


_declare("sdot udot add sub mul sdiv udiv fadd fsub fmul fdiv", **_vectors(3))
_declare("smmla ummla usmmla", "i8mm", **_vectors(3))
_declare("zip.x2", "sme2", **_vectors(2))
_declare("zip.x4", "sme2", **_vectors(4))
_declare("dupq_lane", **_vectors(1), lane=Prop(kinds.I64))
_declare("convert.to.svbool", mask=Operand(types.PREDICATE), result=Result(types.SVBOOL))
_declare("convert.from.svbool", mask=Operand(types.SVBOOL), result=Result(types.PREDICATE))
_declare("whilelt", base=Operand(ir.I64), end=Operand(ir.I64), result=Result(types.PREDICATE))
_declare(
    "psel",
    "sme",
    mask=Operand(types.SVBOOL),
    selector=Operand(types.PREDICATE),
    lane=Operand(ir.I32),
    result=Result(types.SVBOOL),
)
