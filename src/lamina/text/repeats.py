"""Most ops of a large file differ from an earlier one only in the names of values.

Such an op is not parsed again, but made from what the earlier one gave. That covers an op that ends
its line, with at most one short block of ops that have no regions. All else, and all that might be
an error, is left to the parser.
"""

import re
from bisect import bisect_right
from collections.abc import Callable, Mapping, Sequence
from itertools import accumulate
from typing import NamedTuple

from lamina import ir
from lamina.text.lexer import Lexer
from lamina.text.limits import MAX_REGION_DEPTH
from lamina.text.scopes import Scopes

_NAME = r"%(?:\d++|[A-Za-z$._-][\w$.-]*+)"
_MENTION = re.compile(f"({_NAME})", re.ASCII)
#: Without a comment or a string that could hide what looks like a value.
_LINE = r"""[^"/\n]{0,1000}+(?:"[^"%\\\n]{0,99}+"[^"/\n]{0,500}+){0,16}+"""
_BODY = rf"(?<=\{{)(?:\n\ *+[\w%^]{_LINE}(?<!\{{)){{1,24}}+\n\ *+\}}{_LINE}"
#: The result, the op, and the next token, which told the parser that the op had ended.
_OP = re.compile(
    rf"""(?:({_NAME})\ =\ )?+((?=["\w]){_LINE}(?:{_BODY})?+)(?<!\{{)\n\s*+
         (?=(%(?=[\w$.-])|[}}^]|"[\w.]++"|[A-Za-z_][\w$.]*+))""",
    re.ASCII | re.VERBOSE,
)
_LOCATION_OR_RESULT_NUMBER = re.compile(r"\bloc\b|#\d")
#: A piece of the op's text and an offset in it, or a location that is not in the text.
_Place = tuple[int, int] | ir.Location


class _BlankOp(ir.Op):
    """An op while it is being made. CPython specializes code that always meets the same class."""


class _Step(NamedTuple):
    """How to make one op."""

    cls: type[ir.Op]
    #: Positions among the outside values, the block's arguments and the results so far.
    operands: list[int]
    result_types: tuple[ir.Type, ...]
    attrs: Mapping[str, ir.Attribute]
    place: _Place


class _Template(NamedTuple):
    #: For each outside value, its position among the names in the text, and its type.
    outside: list[tuple[int, ir.Type]]
    op: _Step
    #: Whether the op's operands are just the outside values, as they stand.
    is_in_order: bool
    #: The positions of the names that the block defines.
    local_names: list[int]
    argument_types: tuple[ir.Type, ...]
    argument_places: list[tuple[int, _Place]]
    body: list[_Step]


class RepeatedOps:
    def __init__(self, lexer: Lexer, scopes: Scopes, parse_op: Callable[[ir.Block], None]) -> None:
        self._lexer, self._scopes, self._parse_op = lexer, scopes, parse_op
        #: None for text that was seen, but not learnt.
        self._templates: dict[tuple[object, ...], _Template | None] = {}

    def read(self, block: ir.Block, default_dialect: str) -> None:
        """Reads one or more ops onto the end of a block."""
        lexer, templates = self._lexer, self._templates
        offset, last_repeated = lexer.offset, None
        while found := _OP.match(lexer.text, offset):
            result, text, following = found.groups()
            pieces = _MENTION.split(text)
            names = pieces[1::2]
            key: tuple[object, ...] = default_dialect, following, result is None, *pieces[::2]
            if len({*names}) < len(names):
                key = *key, *map(names.index, names)
            template = templates.get(key)
            if template is None or not self._repeat(template, found, pieces, names, block):
                break
            offset, last_repeated = found.end(), found
        if last_repeated:
            lexer.seek(last_repeated.end(2))
            if not found:
                return
        self._parse_op(block)
        if found and not template and lexer.offset == found.end():
            # Learning takes time, so it waits for a second sighting.
            is_second = key in templates
            templates[key] = self._learn(block.terminator, found, pieces) if is_second else None

    def _repeat(
        self,
        template: _Template,
        found: re.Match[str],
        pieces: list[str],
        names: list[str],
        block: ir.Block,
    ) -> bool:
        scopes, values, start = self._scopes, [], found.start(2)
        outside, (cls, operands, result_types, attrs, _), is_in_order, _, _, _, body = template
        for position, type in outside:
            defined = scopes.values.get(names[position])
            if defined is None or (value := defined[0][0]).type is not type:
                return False
            values.append(value)
        regions: Sequence[ir.Region] = ()
        if body:
            local_names = map(names.__getitem__, template.local_names)
            if scopes.depth > MAX_REGION_DEPTH or not scopes.are_free(local_names):
                return False
            regions = (self._body(template, values, _starts(start, pieces)),)
        used = values if is_in_order else [*map(values.__getitem__, operands)]
        op: ir.Op = _BlankOp.create(used, result_types, attrs, regions)
        op.loc = ir.SourceLoc(self._lexer.source, start)
        ir.edit.append_unlogged(op, block)
        op.__class__ = cls
        if name := found[1]:
            scopes.define(name, found.start(), op.results)
        return True

    def _body(self, template: _Template, values: list[ir.Value], starts: list[int]) -> ir.Region:
        def loc(place: _Place) -> ir.Location:
            if isinstance(place, tuple):
                return ir.SourceLoc(self._lexer.source, starts[place[0]] + place[1])
            return place

        block = ir.Block(template.argument_types)
        for index, place in template.argument_places:
            block.argument_locs[block.arguments[index]] = loc(place)
        values += block.arguments
        for cls, operands, result_types, attrs, place in template.body:
            op = cls.create(tuple(map(values.__getitem__, operands)), result_types, attrs)
            op.loc = loc(place)
            ir.edit.append_unlogged(op, block)
            values += op.results
        return ir.region_of(block)

    def _learn(self, op: ir.Op, found: re.Match[str], pieces: list[str]) -> _Template | None:
        names, known = pieces[1::2], self._scopes.values
        starts = _starts(found.start(2), pieces)
        block = op.regions[0].first if op.regions else None
        body, arguments = (block.ops, block.arguments) if block else ([], ())
        is_simple = not op.regions or (
            len(op.regions) == 1 and op.regions[0].has_one_block and body
        )
        if not is_simple or op.successors or _LOCATION_OR_RESULT_NUMBER.search(found[2]):
            return None
        outside = {known[name][0][0]: at for at, name in enumerate(names) if name in known}
        local_names = [names.index(name) for name in dict.fromkeys(names) if name not in known]
        positions = {value: at for at, value in enumerate([*outside, *arguments])}

        def place(loc: ir.Location) -> _Place:
            if not isinstance(loc, ir.SourceLoc):
                return loc
            piece = bisect_right(starts, loc.offset) - 1
            return piece, loc.offset - starts[piece]

        steps = []
        for each in *body, op:
            is_leaf = each is op or not (each.regions or each.successors)
            if not is_leaf or not all(value in positions for value in each.operands):
                return None
            operands = [positions[value] for value in each.operands]
            steps.append(
                _Step(type(each), operands, each.result_types, each.attrs, place(each.loc))
            )
            positions |= {value: len(positions) + value.index for value in each.results}
        if (local_names and not body) or any(value in outside for value in op.results):
            return None
        places = [(a.index, place(loc)) for a, loc in block.argument_locs.items()] if block else []
        return _Template(
            [(at, value.type) for value, at in outside.items()],
            (last := steps.pop()),
            not body and last.operands == [*range(len(outside))],
            local_names,
            block.argument_types if block else (),
            places,
            steps,
        )


def _starts(offset: int, pieces: list[str]) -> list[int]:
    return list(accumulate(map(len, pieces), initial=offset))
