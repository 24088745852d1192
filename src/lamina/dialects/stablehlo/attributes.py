"""StableHLO's enumerations, its records of dimensions, and its token type."""

from typing import Any, ClassVar, Self

from lamina import ir
from lamina.spec import kinds
from lamina.text.attribute_parser import AttributeParser
from lamina.text.dialect_terms import DialectAttr, DialectType, EnumAttr

Dims = tuple[int, ...]


class Token(DialectType, name="stablehlo.token"):
    """Orders side effects. One device runs its ops in order, so it holds nothing."""


class _Word(EnumAttr):
    bracketed = False


class Direction(_Word, name="stablehlo.comparison_direction"):
    cases = "EQ", "NE", "GE", "GT", "LE", "LT"


class ComparisonType(_Word, name="stablehlo.comparison_type"):
    cases = "NOTYPE", "FLOAT", "TOTALORDER", "SIGNED", "UNSIGNED"


class Precision(_Word, name="stablehlo.precision"):
    cases = "DEFAULT", "HIGH", "HIGHEST"


class FftType(_Word, name="stablehlo.fft_type"):
    cases = "FFT", "IFFT", "RFFT", "IRFFT"


class Transposition(_Word, name="stablehlo.transpose"):
    cases = "NO_TRANSPOSE", "TRANSPOSE", "ADJOINT"


class RngAlgorithm(_Word, name="stablehlo.rng_algorithm"):
    cases = "DEFAULT", "THREE_FRY", "PHILOX"


class RngDistribution(_Word, name="stablehlo.rng_distribution"):
    cases = "UNIFORM", "NORMAL"


class Uninterpreted(DialectAttr):
    """An attribute that does not affect the result on one device. Its text is kept."""

    content: str

    @classmethod
    def parse_body(cls, p: AttributeParser) -> Self:
        return cls(p.bracketed_text())

    def body(self, show: ir.Show) -> str:
        return self.content


class DotAlgorithm(Uninterpreted, name="stablehlo.dot_algorithm"):
    """Permits less precision than Lamina uses."""


class ResultAccuracy(Uninterpreted, name="stablehlo.result_accuracy"):
    pass


class OutputOperandAlias(Uninterpreted, name="stablehlo.output_operand_alias"):
    pass


class ChannelHandle(Uninterpreted, name="stablehlo.channel_handle"):
    pass


def parse_dims(p: AttributeParser) -> Dims:
    return tuple(p.delimited("[", p.integer))


class Record(DialectAttr):
    """Named lists of dimensions. `index_vector_dim` is one number, and 0 if it is left out."""

    entries: tuple[tuple[str, Dims | int], ...]
    keys: ClassVar[tuple[str, ...]]

    @classmethod
    def parse_body(cls, p: AttributeParser) -> Self:
        def entry() -> tuple[str, Dims | int]:
            key = p.one_of(cls.keys)
            p.expect("=")
            return key, p.integer() if key == "index_vector_dim" else parse_dims(p)

        return cls(tuple(p.delimited("<", entry)))

    def body(self, show: ir.Show) -> str:
        texts = (f"{k} = {v if isinstance(v, int) else list(v)}" for k, v in self.entries if v)
        return f"<{', '.join(texts)}>"

    @classmethod
    def kind(cls) -> kinds.Kind[list[Any]]:
        """For a `Prop` that reads as the values, in the order of `keys`."""

        def decode(attr: Record) -> list[Any]:
            given = dict(attr.entries)
            return [given.get(key, 0 if key == "index_vector_dim" else ()) for key in cls.keys]

        def encode(values: list[Any]) -> ir.Attribute:
            return cls(tuple((k, v) for k, v in zip(cls.keys, values, strict=True) if v))

        return kinds.Kind(f"a #{cls.full_name}", cls, None, decode, encode)


class GatherDims(Record, name="stablehlo.gather"):
    keys = (
        *("offset_dims", "collapsed_slice_dims", "operand_batching_dims"),
        *("start_indices_batching_dims", "start_index_map", "index_vector_dim"),
    )


class ScatterDims(Record, name="stablehlo.scatter"):
    keys = (
        *("update_window_dims", "inserted_window_dims", "input_batching_dims"),
        *("scatter_indices_batching_dims", "scatter_dims_to_operand_dims", "index_vector_dim"),
    )


class DotDims(Record, name="stablehlo.dot"):
    keys = tuple(
        f"{side}_{role}_dimensions"
        for role in ("batching", "contracting")
        for side in ("lhs", "rhs")
    )


class ConvDims(DialectAttr, name="stablehlo.conv"):
    """The role of each dimension of the input, the kernel and the result: a letter or a digit."""

    layouts: tuple[tuple[str, ...], ...]

    @classmethod
    def parse_layouts(cls, p: AttributeParser) -> Self:
        def role() -> str:
            return str(p.integer()) if p.at_number else p.keyword()

        layouts = []
        for letters, separator in ("bf", "x"), ("io", "->"), ("bf", None):
            offset, layout = p.offset, tuple(p.delimited("[", role))
            if sorted(layout) != sorted([*letters, *map(str, range(len(layout) - 2))]):
                message = f"expected '{letters[0]}', '{letters[1]}' and each spatial dimension once"
                raise p.error(message, offset)
            layouts.append(layout)
            p.expect(*filter(None, [separator]))
        return cls(tuple(layouts))

    @classmethod
    def parse_body(cls, p: AttributeParser) -> Self:
        p.expect("<")
        parsed = cls.parse_layouts(p)
        p.expect(">")
        return parsed

    @property
    def layouts_text(self) -> str:
        return "[{}]x[{}]->[{}]".format(*map(", ".join, self.layouts))

    def body(self, show: ir.Show) -> str:
        return f"<{self.layouts_text}>"
