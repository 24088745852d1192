"""Most lines of a large file differ from an earlier one only in the names of values.

Such a line is not parsed again: its op is made from what the first one gave.
"""

import re
from collections.abc import Callable, Mapping
from typing import NamedTuple

from lamina import ir
from lamina.text.lexer import Lexer
from lamina.text.scopes import Scopes

_NAME = r"%(?:\d++|[A-Za-z$._-][\w$.-]*+)"
_MENTION = re.compile(rf"({_NAME}(?:\s*#\d+)?)", re.ASCII)
_LOCATION = re.compile(r"\bloc\b")
#: The result, the op, and the start of the next line, which told the parser that the op had ended.
#: A comment or a string, except for an op's name, could hide what looks like a value.
_LINE = re.compile(
    rf"""(?:({_NAME})\ =\ )?+((?:"[\w.]++"|\w)[^"/\n\r]{{0,1000}}+)\r?\n\s*+
         (?=(%(?=[\w$.-])|[}}^]|"[\w.]++"|[A-Za-z_][\w$.]*+))""",
    re.ASCII | re.VERBOSE,
)


class _Template(NamedTuple):
    cls: type[ir.Op]
    #: For each operand, its place among the line's mentions of values, and its type.
    operands: list[tuple[int, ir.Type]]
    result_types: tuple[ir.Type, ...]
    attrs: Mapping[str, ir.Attribute]


class RepeatedLines:
    def __init__(self, lexer: Lexer, scopes: Scopes, parse_op: Callable[[ir.Block], None]) -> None:
        self._lexer, self._scopes, self._parse_op = lexer, scopes, parse_op
        self._templates: dict[tuple[object, ...], _Template] = {}

    def read(self, block: ir.Block, default_dialect: str) -> None:
        """Reads one or more ops onto the end of a block."""
        lexer, find_line, templates = self._lexer, _LINE.match, self._templates
        start = offset = ended = lexer.offset
        while (line := find_line(lexer.text, offset)) and line[2][-1] != "{":
            pieces = _MENTION.split(line[2])
            names = pieces[1::2]
            key: tuple[object, ...] = default_dialect, line[3], line[1] is None, *pieces[::2]
            if len(set(names)) < len(names):  # An affine op takes a repeated subscript once.
                key = *key, *map(names.index, names)
            if (template := templates.get(key)) and self._repeat(template, line, names, block):
                offset, ended = line.end(), line.end(2)
                continue
            if offset != start:
                lexer.seek(ended)
            self._parse_op(block)
            if not template and lexer.offset == line.end():
                self._learn(key, block.terminator, line[2], names)
            return
        if offset == start:
            self._parse_op(block)
        else:
            lexer.seek(ended)

    def _repeat(
        self, template: _Template, line: re.Match[str], names: list[str], block: ir.Block
    ) -> bool:
        """Does nothing with a value that is unknown or of another type: the parser judges that."""
        cls, places, result_types, attrs = template
        scopes, operands = self._scopes, []
        for place, type in places:
            defined = scopes.values.get(names[place])
            if defined is None or (value := defined[0][0]).type is not type:
                return False
            operands.append(value)
        op = cls.create(operands, result_types, attrs)
        op.loc = ir.SourceLoc(self._lexer.source, line.start(2))
        ir.edit.append_unlogged(op, block)
        if name := line[1]:
            scopes.define(name, line.start(), op.results)
        return True

    def _learn(self, key: tuple[object, ...], op: ir.Op, text: str, names: list[str]) -> None:
        defined = self._scopes.values
        if op.regions or op.successors or _LOCATION.search(text):
            return
        mentioned = [defined[name][0][0] if name in defined else None for name in names]
        if set(mentioned) == set(op.operands):
            places = [(mentioned.index(value), value.type) for value in op.operands]
            self._templates[key] = _Template(type(op), places, op.result_types, op.attrs)
