"""The SVE instructions that the vector dialect cannot express."""

from typing import ClassVar

from lamina import ir
from lamina.dialects.arm_sve import types
from lamina.spec import FLOAT, Derived, OpDef, Operand, Prop, Pure, Result, Same, kinds

_SUMS, _FACTORS = (
    Same(types.holding((4, 2), ir.I32, ir.I64)),
    Same(types.holding((16, 8), ir.I8, ir.I16)),
)
_SQUARES, _BYTES = Same(types.holding((4,), ir.I32)), Same(types.holding((16,), ir.I8))
_REGISTER, _SELECTED = Same(types.REGISTER), Same(types.PREDICATE)
_FLOATS = Same(types.SCALABLE.of(FLOAT))
_INTEGERS = Same(
    types.SCALABLE.where(
        "a scalable vector of i8, i16, i32 or i64", lambda type: type.element_type in types.INTEGERS
    )
)


class Product(Pure):
    syntax = "$acc `,` $lhs `,` $rhs attr-dict `:` type($lhs) `to` type($result)"


class _Dot(Product):
    acc, lhs, rhs, result = Operand(_SUMS), Operand(_FACTORS), Operand(_FACTORS), Result(_SUMS)


class SDot(_Dot, name="arm_sve.sdot"):
    """Adds to each lane the dot product of four signed integers of each factor."""


class UDot(_Dot, name="arm_sve.udot"):
    """As `sdot`, for unsigned integers."""


class _MatrixProduct(Product):
    acc, lhs, rhs, result = Operand(_SQUARES), Operand(_BYTES), Operand(_BYTES), Result(_SQUARES)


class SMMLA(_MatrixProduct, name="arm_sve.smmla"):
    """In each 128 bits, adds to a 2 x 2 matrix a 2 x 8 one of bytes times another, transposed."""


class UMMLA(_MatrixProduct, name="arm_sve.ummla"):
    """As `smmla`, for unsigned bytes."""


class USMMLA(_MatrixProduct, name="arm_sve.usmmla"):
    """As `smmla`, for unsigned bytes times signed ones."""


class Masked(OpDef):
    """The lanes that the mask leaves out keep the first operand's value."""

    instruction: ClassVar[str]
    syntax = "$mask `,` $lhs `,` $rhs attr-dict `:` type($mask) `,` type($result)"


def _declare_masked(name: str, instruction: str, operands: Same) -> None:
    fields = {
        "__doc__": f"SVE's predicated `{instruction}`.",
        "__module__": __name__,
        "instruction": instruction,
        "mask": Operand(Derived(lambda type: ir.with_element_type(type, ir.I1), "lhs")),
        "lhs": Operand(operands),
        "rhs": Operand(operands),
        "result": Result(operands),
    }
    type(name, (Masked,), fields, name=f"arm_sve.masked.{name}")


for _name in ("add", "sub", "mul"):
    _declare_masked(f"{_name}i", _name, _INTEGERS)
    _declare_masked(f"{_name}f", f"f{_name}", _FLOATS)
_declare_masked("divi_signed", "sdiv", _INTEGERS)
_declare_masked("divi_unsigned", "udiv", _INTEGERS)
_declare_masked("divf", "fdiv", _FLOATS)


class ConvertToSvbool(Pure, name="arm_sve.convert_to_svbool"):
    """Each row of a mask as the whole predicate register that holds it."""

    source, result = Operand(types.PREDICATES), Result(Derived(types.as_svbool, "source"))
    syntax = "$source attr-dict `:` type($source)"


class ConvertFromSvbool(Pure, name="arm_sve.convert_from_svbool"):
    """Undoes `convert_to_svbool`."""

    source, result = Operand(Derived(types.as_svbool, "result")), Result(types.PREDICATES)
    syntax = "$source attr-dict `:` type($result)"


class Zip(Pure):
    pass


class ZipX2(Zip, name="arm_sve.zip.x2"):
    """Interleaves two registers into two."""

    a, b = Operand(_REGISTER), Operand(_REGISTER)
    first, second = Result(_REGISTER, hint="resultV1"), Result(_REGISTER, hint="resultV2")
    syntax = "$a `,` $b attr-dict `:` type($a)"


class ZipX4(Zip, name="arm_sve.zip.x4"):
    """Interleaves four registers into four."""

    a, b, c, d = (Operand(_REGISTER) for _ in range(4))
    first, second, third, fourth = (Result(_REGISTER, hint=f"resultV{n}") for n in range(1, 5))
    syntax = "$a `,` $b `,` $c `,` $d attr-dict `:` type($a)"


class PSel(Pure, name="arm_sve.psel"):
    """The first mask if a lane of the second is set, and else all false. The index wraps."""

    mask, selector, lane = Operand(_SELECTED), Operand(types.PREDICATE), Operand(ir.INDEX)
    result = Result(_SELECTED)
    syntax = "$mask `,` $selector `[` $lane `]` attr-dict `:` type($mask) `,` type($selector)"


class DupQLane(Pure, name="arm_sve.dupq_lane"):
    """Repeats one 128-bit segment of a register. One past its end is all zeros."""

    source, lane, result = Operand(_REGISTER), Prop(kinds.I64), Result(_REGISTER)
    syntax = "$source `[` $lane `]` attr-dict `:` type($result)"
