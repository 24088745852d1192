"""The ops that exist only for scalable vectors."""

from lamina import ir
from lamina.dialects.vector.base import (
    KeepsElementType,
    type_of,
)
from lamina.spec import (
    VECTOR,
    Operand,
    Prop,
    Pure,
    Result,
    Same,
    kinds,
)

_LINE = VECTOR.of_rank(1)
_SCALABLE_LINE = Same(_LINE.where("a scalable vector of rank 1", lambda type: type.is_scalable))


class ScalableInsert(KeepsElementType, Pure, name="vector.scalable.insert"):
    """A scalable vector with a stretch replaced."""

    value, dest, pos = Operand(_LINE), Operand(_SCALABLE_LINE), Prop(kinds.I64)
    result = Result(_SCALABLE_LINE)
    syntax = "$value `,` $dest `[` $pos `]` attr-dict `:` type($value) `into` type($dest)"

    def verify(self) -> None:
        aligned = self.pos % type_of(self.value).element_count == 0
        self.require(aligned, "needs a position that is a multiple of the stretch's length")


class ScalableExtract(KeepsElementType, Pure, name="vector.scalable.extract"):
    """A stretch of a scalable vector."""

    source, pos, result = Operand(_SCALABLE_LINE), Prop(kinds.I64), Result(_LINE)
    syntax = "$source `[` $pos `]` attr-dict `:` type($result) `from` type($source)"

    def verify(self) -> None:
        aligned = self.pos % type_of(self.result).element_count == 0
        self.require(aligned, "needs a position that is a multiple of the result's length")


class VScale(Pure, name="vector.vscale"):
    """The factor by which the machine multiplies each scalable dimension."""

    result = Result(ir.INDEX, hint="vscale")
    syntax = "attr-dict"
