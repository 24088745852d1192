"""Neon's widening products, dot products and 2 x 2 matrix products."""

from typing import ClassVar

from lamina import ir
from lamina.dialects import llvm
from lamina.spec import VECTOR, Constraint, Derived, Operand, Pure, Result, Same


def _holding(counts: tuple[int, ...], *elements: ir.Type) -> Constraint:
    listed = " or ".join(map(str, counts)), " or ".join(map(str, elements))
    return VECTOR.where(
        "a vector of {} elements of {}".format(*listed),
        lambda type: (
            type.element_count in counts and type.element_type in elements and not type.is_scalable
        ),
    )


def _widened(type: ir.VectorType) -> ir.Type:
    return ir.with_element_type(type, ir.IntegerType(2 * ir.bit_width(type.element_type)))


_FACTORS = Same(_holding((8, 4, 2), ir.I8, ir.I16, ir.I32))
_SUMS, _BYTES = Same(_holding((4, 2), ir.I32)), Same(_holding((16, 8), ir.I8))
_DOT_SYNTAX = "$acc `,` $lhs `,` $rhs attr-dict `:` type($lhs) `,` type($rhs) `to` type($result)"
_MATRIX_SYNTAX = "$acc `,` $lhs `,` $rhs attr-dict `:` type($lhs) `to` type($result)"


class _Intrinsic(llvm.Intrinsic, Pure):
    features: ClassVar[tuple[str, ...]] = ("neon",)

    @property
    def callee(self) -> str:
        return self.name.replace("arm_neon.intr", "llvm.aarch64.neon")


class SMull(_Intrinsic, name="arm_neon.intr.smull"):
    """The products of signed integers, at twice their width."""

    lhs, rhs, result = Operand(_FACTORS), Operand(_FACTORS), Result(Derived(_widened, "lhs"))
    syntax = "$lhs `,` $rhs attr-dict `:` type($lhs) `to` type($result)"


class SDot(_Intrinsic, name="arm_neon.intr.sdot"):
    """Adds to each lane the dot product of four signed bytes of each factor."""

    acc, lhs, rhs, result = Operand(_SUMS), Operand(_BYTES), Operand(_BYTES), Result(_SUMS)
    syntax, features = _DOT_SYNTAX, ("dotprod",)

    def verify(self) -> None:
        lhs, acc = self.lhs.type, self.acc.type
        assert isinstance(lhs, ir.VectorType)
        fits = acc is ir.VectorType((lhs.shape[0] // 4,), ir.I32)
        self.require(fits, "needs four bytes of each factor for each lane of the result")


class SDot2D(Pure, name="arm_neon.2d.sdot"):
    """`arm_neon.intr.sdot`, with a row of each factor for each lane."""

    acc, lhs, rhs, result = Operand(_SUMS), Operand(_BYTES), Operand(_BYTES), Result(_SUMS)
    syntax = _DOT_SYNTAX

    def verify(self) -> None:
        lhs, acc = self.lhs.type, self.acc.type
        assert isinstance(lhs, ir.VectorType) and isinstance(acc, ir.VectorType)
        self.require(acc.rank == 1, "needs an accumulator of rank 1")
        self.require(lhs.shape == (*acc.shape, 4), f"needs factors of {acc.shape[0]} rows of 4")


_INTEGER_SQUARE, _BYTE_ROWS, _FLOAT_SQUARE, _BF16_ROWS = (
    Same(_holding((count,), element).of_rank(1))
    for count, element in ((4, ir.I32), (16, ir.I8), (4, ir.F32), (8, ir.BF16))
)


class _ByteMatrixProduct(_Intrinsic):
    acc, lhs, rhs = Operand(_INTEGER_SQUARE), Operand(_BYTE_ROWS), Operand(_BYTE_ROWS)
    result = Result(_INTEGER_SQUARE)
    syntax, features = _MATRIX_SYNTAX, ("i8mm",)


class SMMLA(_ByteMatrixProduct, name="arm_neon.intr.smmla"):
    """Adds to a 2 x 2 matrix a 2 x 8 one of signed bytes times another, transposed."""


class UMMLA(_ByteMatrixProduct, name="arm_neon.intr.ummla"):
    """As `smmla`, for unsigned bytes."""


class USMMLA(_ByteMatrixProduct, name="arm_neon.intr.usmmla"):
    """As `smmla`, for unsigned bytes times signed ones."""


class BFMMLA(_Intrinsic, name="arm_neon.intr.bfmmla"):
    """Adds to a 2 x 2 matrix of f32 a 2 x 4 one of bf16 times another, transposed."""

    acc, lhs, rhs = Operand(_FLOAT_SQUARE), Operand(_BF16_ROWS), Operand(_BF16_ROWS)
    result = Result(_FLOAT_SQUARE)
    syntax, features = _MATRIX_SYNTAX, ("bf16",)
