"""TOSA's own types and attributes."""

from typing import Self

from lamina import ir
from lamina.dialects import _records
from lamina.text import AttributeParser, DialectType
from lamina.text.dialect_terms import EnumAttr


class ShapeType(DialectType, name="tosa.shape"):
    """A list of sizes."""

    rank: int

    @classmethod
    def parse_body(cls, p: AttributeParser) -> Self:
        p.expect("<")
        offset, rank = p.offset, p.integer()
        if not 0 <= rank < 2**31:
            raise p.error("a shape's rank cannot be negative, or past 2^31", offset)
        p.expect(">")
        return cls(rank)

    def body(self, show: ir.Show) -> str:
        return f"<{self.rank}>"


class MxInt8(DialectType, name="tosa.mxint8"):
    """An integer of 8 bits with an implied scale of 1/64."""


class NanMode(EnumAttr, name="tosa.nan_mode"):
    cases = "PROPAGATE", "IGNORE"


class ResizeMode(EnumAttr, name="tosa.resize_mode"):
    cases = "NEAREST_NEIGHBOR", "BILINEAR"


class RoundingMode(EnumAttr, name="tosa.rounding_mode"):
    cases = "SINGLE_ROUND", "INEXACT_ROUND", "DOUBLE_ROUND"


class BlockSize(EnumAttr, name="tosa.block_size"):
    cases = ("BLOCK_SIZE_32",)


class _Word(EnumAttr):
    def _cases_text(self) -> str:
        return self.value if self.value.isidentifier() else ir.quote(self.value)


class Profile(_Word, name="tosa.prof"):
    cases = "pro_int", "pro_fp", "none"


class Extension(_Word, name="tosa.ext"):
    cases = (
        *("none", "int16", "int4", "bf16", "fp8e4m3", "fp8e5m2", "fft", "variable"),
        *("controlflow", "doubleround", "inexactround", "dynamic", "mxfp", "int64", "shape"),
    )


class Level(_Word, name="tosa.level"):
    cases = "none", "8k"


class Version(_Word, name="tosa.specification_version"):
    cases = "1.0", "1.1.draft"


def _word(kind: type[_Word]) -> _records.Entry:
    return _records.Entry(lambda p: p.one_of(kind.cases), None, lambda x: kind(x)._cases_text())


def _words(kind: type[_Word]) -> _records.Entry:
    return _records.Entry(
        lambda p: tuple(p.delimited("[", lambda: p.one_of(kind.cases))),
        None,
        lambda words: f"[{', '.join(words)}]",
    )


class TargetEnv(_records.Record, name="tosa.target_env"):
    entries = {
        "specification_version": _word(Version),
        "level": _word(Level),
        "profiles": _words(Profile),
        "extensions": _words(Extension),
    }


class UnaryQuantization(_records.Record, name="tosa.unary_quant"):
    entries = dict.fromkeys(("input_zp", "output_zp"), _records.integer())


class ConvQuantization(_records.Record, name="tosa.conv_quant"):
    entries = dict.fromkeys(("input_zp", "weight_zp"), _records.integer())


class MatMulQuantization(_records.Record, name="tosa.matmul_quant"):
    entries = dict.fromkeys(("a_zp", "b_zp"), _records.integer())


class PadQuantization(_records.Record, name="tosa.pad_quant"):
    entries = {"input_zp": _records.integer()}
