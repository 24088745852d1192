"""The types of a run of levels below one parent, and of a place in it."""

from typing import Self

from lamina import ir
from lamina.dialects.sparse_tensor.encoding import ENCODING, Encoding
from lamina.spec import instance_of
from lamina.text import AttributeParser, DialectType

#: Sets of levels and of spaces are the bits of an i64.
MAX_MEMBERS = 63


def parse_level_range(p: AttributeParser) -> tuple[int, int]:
    """`1`, or `1 to 3`, which leaves level 3 out."""
    offset, low = p.offset, p.integer()
    high = p.integer() if p.accept("to") else low + 1
    if not 0 <= low < high:
        raise p.error("expected a range of one level or more", offset)
    if high > MAX_MEMBERS:
        raise p.error(f"this range is past the limit of {MAX_MEMBERS} levels", offset)
    return low, high


def level_range_text(low: int, high: int) -> str:
    return str(low) if high == low + 1 else f"{low} to {high}"


class _LevelRange(DialectType):
    encoding: Encoding
    lo_lvl: int
    hi_lvl: int

    @classmethod
    def parse_body(cls, p: AttributeParser) -> Self:
        p.expect("<")
        encoding = p.attribute_of_kind(ENCODING)
        assert isinstance(encoding, Encoding)
        p.expect(",", "lvls", "=")
        low, high = parse_level_range(p)
        p.expect(">")
        return cls(encoding, low, high)

    def body(self, show: ir.Show) -> str:
        return f"<{show(self.encoding)}, lvls = {level_range_text(self.lo_lvl, self.hi_lvl)}>"


class IteratorType(_LevelRange, name="sparse_tensor.iterator"):
    pass


class IterSpaceType(_LevelRange, name="sparse_tensor.iter_space"):
    @property
    def rank(self) -> int:
        return self.hi_lvl - self.lo_lvl

    @property
    def iterator(self) -> IteratorType:
        return IteratorType(self.encoding, self.lo_lvl, self.hi_lvl)


ITERATOR = instance_of("a sparse iterator", IteratorType)
ITER_SPACE = instance_of("a sparse iteration space", IterSpaceType)
