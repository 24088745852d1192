"""Reads the `map` of an encoding: `[symbols] {levels} (dimensions) -> (levels)`."""

from collections.abc import Callable
from typing import TypeVar

from lamina import ir
from lamina.dialects.sparse_tensor.levels import Format, Level, inverse_of
from lamina.text import AttributeParser

SliceT = TypeVar("SliceT", bound=ir.Attribute)
_MAX_STRUCTURED = 255


def _parse_level(p: AttributeParser) -> Level:
    if p.old_spelling("block2_4", "structured[2, 4]"):
        return Level(Format.STRUCTURED, n=2, m=4)
    if not p.at_keyword:
        raise p.error("expected the format of a level, such as dense or compressed")
    offset, format = p.offset, Format(p.one_of([format.value for format in Format]))
    n = m = 0
    if format is Format.STRUCTURED:
        sizes = p.delimited("[", p.integer)
        if len(sizes) != 2 or not 0 <= sizes[0] <= sizes[1] <= _MAX_STRUCTURED:
            raise p.error(f"expected structured[n, m] with n <= m <= {_MAX_STRUCTURED}", offset)
        n, m = sizes
    words = []
    if p.token == "(":
        words = p.delimited("(", lambda: p.one_of(("nonunique", "nonordered", "soa")))
    level = Level(format, "nonunique" not in words, "nonordered" not in words, "soa" in words, n, m)
    if words and not (level.has_positions or format is Format.SINGLETON):
        raise p.error(f"a {format.value} level cannot have properties", offset)
    return level


class _Variables:
    """The names of a map. Dimensions are written in terms of levels, and levels of dimensions."""

    def __init__(self, p: AttributeParser) -> None:
        self._p = p
        self.symbols: dict[str, ir.AffineExpr] = {}
        self.levels: dict[str, ir.AffineExpr] = {}
        self.dims: dict[str, ir.AffineExpr] = {}

    def declare(
        self, group: dict[str, ir.AffineExpr], make: Callable[[int], ir.AffineExpr]
    ) -> None:
        offset, name = self._p.offset, self._p.keyword()
        if name in self.symbols or name in self.levels or name in self.dims:
            raise self._p.error(f"'{name}' is declared twice", offset)
        group[name] = make(len(group))

    def expression(self, group: dict[str, ir.AffineExpr]) -> ir.AffineExpr:
        p = self._p

        def variable() -> ir.AffineExpr:
            if not p.at_keyword:
                raise p.error("expected an affine expression")
            found = group.get(p.token) or self.symbols.get(p.token)
            if found is None:
                raise p.error(f"'{p.token}' is not declared for use here")
            p.advance()
            return found

        return p.affine_expr(variable)


def parse_level_map(
    p: AttributeParser, slice_class: type[SliceT], start: int
) -> tuple[tuple[Level, ...], ir.AffineMap, tuple[SliceT, ...]]:
    """`start` is where the encoding starts."""
    names = _Variables(p)

    def dimension() -> tuple[ir.AffineExpr | None, SliceT | None]:
        names.declare(names.dims, ir.AffineDim)
        expr = names.expression(names.levels) if p.accept("=") else None
        return expr, p.attribute_of(slice_class) if p.accept(":") else None

    def level() -> tuple[ir.AffineExpr, Level]:
        if names.levels:
            name = next(unbound, None)
            if name is None:
                raise p.error(f"only {len(names.levels)} levels are declared")
            p.expect(name, "=")
        expr = names.expression(names.dims)
        p.expect(":")
        return expr, _parse_level(p)

    if p.token == "[":
        p.delimited("[", lambda: names.declare(names.symbols, ir.AffineSymbol))
    if p.token == "{":
        p.delimited("{", lambda: names.declare(names.levels, ir.AffineDim))
    unbound = iter(names.levels)
    dims = p.delimited("(", dimension)
    p.expect("->")
    levels_offset, levels = p.offset, p.delimited("(", level)
    if missing := next(unbound, None):
        raise p.error(f"the level '{missing}' is declared but not given", levels_offset)
    dim_to_lvl = ir.AffineMap.of(len(dims), [expr for expr, _ in levels], len(names.symbols))
    written, inverse = tuple([expr for expr, _ in dims if expr]), inverse_of(dim_to_lvl)
    if written and (inverse is None or written != inverse.results):
        raise p.error("this encoding's dimensions are not the inverse of the levels", start)
    is_slice = any(part for _, part in dims)
    slices = tuple([part or slice_class() for _, part in dims]) if is_slice else ()
    return tuple([level for _, level in levels]), dim_to_lvl, slices
