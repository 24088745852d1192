"""The attribute that makes a tensor type sparse."""

from collections.abc import Iterable, Sequence
from typing import Self

from lamina import ir
from lamina.dialects import complex
from lamina.dialects.sparse_tensor.encoding_syntax import parse_level_map
from lamina.dialects.sparse_tensor.levels import Axis, Format, Level, axes_of, inverse_of
from lamina.spec import RANKED_TENSOR, kinds
from lamina.text import AttributeParser, DialectAttr, TensorEncoding

_WIDTHS = (0, 8, 16, 32, 64)
_WIDTH_KEYS = {"posWidth": "pos_width", "crdWidth": "crd_width"}
_VALUE_KEYS = {"explicitVal": "explicit_value", "implicitVal": "implicit_value"}
_KEYS = ("map", *_WIDTH_KEYS, *_VALUE_KEYS)
_NUMBERS = (ir.IntegerAttr, ir.FloatAttr, complex.Number)


class DimSlice(DialectAttr, name="sparse_tensor.slice"):
    """The part of a dimension that a slice keeps. Any of the three may be `ir.DYNAMIC`."""

    offset: int = 0
    size: int = ir.DYNAMIC
    stride: int = 1

    @classmethod
    def parse_body(cls, p: AttributeParser) -> Self:
        def number(least: int, closer: str) -> int:
            offset, value = p.offset, ir.DYNAMIC if p.accept("?") else p.integer()
            if value < least and p.text[offset] != "?":
                raise p.error(f"expected '?' or a number of at least {least}", offset)
            p.expect(closer)
            return value

        p.expect("(")
        return cls(number(0, ","), number(1, ","), number(1, ")"))

    def body(self, show: ir.Show) -> str:
        return f"({', '.join(map(ir.size_text, self.parameters))})"


class Encoding(TensorEncoding, name="sparse_tensor.encoding"):
    """Level `i` stores result `i` of `dim_to_lvl`. A width of 0 stands for `index`."""

    levels: tuple[Level, ...]
    dim_to_lvl: ir.AffineMap
    pos_width: int = 0
    crd_width: int = 0
    #: The value of every stored entry, and of every other, where the type states it.
    explicit_value: ir.TypedAttr | None = None
    implicit_value: ir.TypedAttr | None = None
    #: One a dimension, or none.
    slices: tuple[DimSlice, ...] = ()

    @classmethod
    def of(cls, levels: Iterable[Level], order: Iterable[int] | None = None) -> Self:
        """Level `i` stores dimension `order[i]`, or dimension `i` if no order is given."""
        levels = tuple(levels)
        dims = range(len(levels)) if order is None else order
        return cls(levels, ir.AffineMap.selecting(len(levels), dims))

    @classmethod
    def coo(cls, rank: int, *, ordered: bool = True, unique: bool = True) -> Self:
        """A list of entries, with an array of coordinates for each dimension."""
        formats = [Format.COMPRESSED, *[Format.SINGLETON] * (rank - 1)]
        return cls.of(
            Level(format, unique and level == rank - 1, ordered, soa=level > 0)
            for level, format in enumerate(formats)
        )

    @property
    def dim_rank(self) -> int:
        return self.dim_to_lvl.dim_count

    @property
    def lvl_rank(self) -> int:
        return len(self.levels)

    @property
    def pos_type(self) -> ir.IntegralType:
        return ir.IntegerType(self.pos_width) if self.pos_width else ir.INDEX

    @property
    def crd_type(self) -> ir.IntegralType:
        return ir.IntegerType(self.crd_width) if self.crd_width else ir.INDEX

    @property
    def lvl_to_dim(self) -> ir.AffineMap | None:
        """None if `dim_to_lvl` has symbols."""
        return inverse_of(self.dim_to_lvl)

    @property
    def axes(self) -> tuple[Axis, ...]:
        """What each level counts."""
        axes = axes_of(self.dim_to_lvl)
        if axes is None:
            raise ir.Error(f"a sparse tensor whose map has symbols cannot be stored: {self}")
        return axes

    @property
    def coo_start(self) -> int | None:
        """The first of the last levels, if those are a COO whose coordinates share one array."""
        start = self.lvl_rank - 1
        while self.levels[start].format is Format.SINGLETON and not self.levels[start].soa:
            start -= 1
        return start if start < self.lvl_rank - 1 else None

    def level_shape(self, shape: Sequence[int]) -> tuple[int, ...]:
        if self.lvl_to_dim is None:
            return (ir.DYNAMIC,) * self.lvl_rank
        return tuple([axis.size(shape[axis.dim]) for axis in self.axes])

    def check(self) -> None:
        """Raises an error, with no location, if the parameters do not go together."""
        _require(self.levels, "needs at least one level")
        _require(
            self.pos_width in _WIDTHS and self.crd_width in _WIDTHS,
            "needs widths of 8, 16, 32 or 64 bits, or 0 for index",
        )
        _require(len(self.dim_to_lvl.results) == self.lvl_rank, "needs a format for each level")
        _require(
            self.lvl_to_dim or self.dim_to_lvl.symbol_count,
            "needs each dimension once, or as 'd floordiv c' and later 'd mod c'",
        )
        _require(self.dim_rank <= self.lvl_rank, "cannot have more dimensions than levels")
        _require(
            not self.slices or len(self.slices) == self.dim_rank == self.lvl_rank,
            "of a slice needs one slice and one level for each dimension",
        )
        for parent, level in zip([None, *self.levels], self.levels, strict=False):
            _check_level(parent, level)
        if self.levels[-1].format is Format.STRUCTURED:
            _require(
                all(level.format is Format.DENSE for level in self.levels[:-1]),
                "needs dense levels before a structured one",
            )
            blocks = {axis.block for axis in axes_of(self.dim_to_lvl) or () if axis.is_inner}
            _require(
                self.dim_rank == self.lvl_rank or blocks == {self.levels[-1].m},
                "with a structured[n, m] level needs blocks of m elements",
            )

    def check_tensor(self, shape: tuple[int, ...], element: ir.Type) -> None:
        _require(
            len(shape) == self.dim_rank,
            f"of {self.dim_rank} dimensions cannot describe a tensor of rank {len(shape)}",
        )
        for value in filter(None, (self.explicit_value, self.implicit_value)):
            _require(
                value.value_type is element, f"with the value {value} needs elements of that type"
            )
        _require(
            self.implicit_value is None or _is_zero(self.implicit_value),
            "needs its implicit value to be zero",
        )

    @classmethod
    def parse_body(cls, p: AttributeParser) -> Self:
        offset = p.offset
        p.expect("<", "{")
        encoding = cls((), ir.AffineMap.identity(0))
        while p.at_keyword:
            key = p.advance()
            if key not in _KEYS:
                raise p.error(f"an encoding has {', '.join(_KEYS)}, but no '{key}'", offset)
            p.expect("=")
            if key == "map":
                levels, dim_to_lvl, slices = parse_level_map(p, DimSlice, offset)
                encoding = encoding.replace(levels=levels, dim_to_lvl=dim_to_lvl, slices=slices)
            elif isinstance(value := p.attribute(), ir.IntegerAttr) and key in _WIDTH_KEYS:
                encoding = encoding.replace(**{_WIDTH_KEYS[key]: value.value})
            elif isinstance(value, _NUMBERS) and key in _VALUE_KEYS:
                encoding = encoding.replace(**{_VALUE_KEYS[key]: value})
            else:
                wanted = "an integer" if key in _WIDTH_KEYS else "a number"
                raise p.error(f"this encoding's {key} must be {wanted}, not {value}", offset)
            if not p.accept(","):
                break
        p.expect("}", ">")
        return encoding.checked(p, offset)

    def checked(self, p: AttributeParser, offset: int) -> Self:
        """For an encoding that has been read from this place."""
        try:
            self.check()
        except ir.Error as error:
            raise p.error(error.message, offset) from None
        return self

    def body(self, show: ir.Show) -> str:
        symbols = ", ".join(map(str, ir.affine_symbols(self.dim_to_lvl.symbol_count)))
        dims = [f"d{dim}" for dim in range(self.dim_rank)]
        if self.slices:
            dims = [f"{dim} : {show(part)}" for dim, part in zip(dims, self.slices, strict=True)]
        pairs = zip(self.dim_to_lvl.results, self.levels, strict=True)
        levels = ", ".join(f"{expr} : {level}" for expr, level in pairs)
        text = f"map = {f'[{symbols}]' if symbols else ''}({', '.join(dims)}) -> ({levels})"
        for key, name in (_WIDTH_KEYS | _VALUE_KEYS).items():
            if value := getattr(self, name):
                text += f", {key} = {value if key in _WIDTH_KEYS else show(value)}"
        return f"<{{ {text} }}>"

    def alias(self) -> str:
        return "sparse"


def _require(condition: object, message: str) -> None:
    if not condition:
        raise ir.Error(f"a sparse encoding {message}")


def _check_level(parent: Level | None, level: Level) -> None:
    above = parent and parent.format
    _require(above is not Format.STRUCTURED, "can have a structured level only as its last")
    if level.format is Format.BATCH:
        _require(above in (None, Format.BATCH), "needs its batch levels to come first")
    if level.format is not Format.SINGLETON:
        _require(not level.soa, "allows 'soa' only on a singleton level")
    elif parent and above is Format.SINGLETON:
        _require(parent.soa == level.soa, "needs 'soa' on all singleton levels in a row, or none")
    else:
        _require(parent and parent.has_positions, "needs a compressed level before a singleton")


def _is_zero(number: ir.Attribute) -> bool:
    if isinstance(number, complex.Number):
        return _is_zero(number.real) and _is_zero(number.imaginary)
    return isinstance(number, ir.IntegerAttr | ir.FloatAttr) and number.value == 0


def encoding_of(type: ir.Type) -> Encoding | None:
    if isinstance(type, ir.TensorType) and isinstance(type.encoding, Encoding):
        return type.encoding
    return None


def sparse_type(value: ir.Value) -> tuple[ir.TensorType, Encoding]:
    """The type and encoding of a value that is known to be a sparse tensor."""
    type = value.type
    assert isinstance(type, ir.TensorType) and isinstance(type.encoding, Encoding)
    return type, type.encoding


SPARSE_TENSOR = RANKED_TENSOR.where("a sparse tensor", lambda type: bool(encoding_of(type)))
ENCODING = kinds.attribute(Encoding, "a sparse encoding")
