"""Types and attributes that start with `!` or `#`: aliases, and those of dialects."""

import builtins
import re
from collections.abc import Callable
from typing import Any

from lamina import ir
from lamina.spec import registry
from lamina.text.affine_parser import AffineParser
from lamina.text.dialect_terms import dialect_spelling
from lamina.text.lexer import STRING
from lamina.text.limits import MAX_ALIAS_GROWTH, MAX_ALIAS_TEXT, MAX_TERM_DEPTH
from lamina.text.missing_dialects import missing_dialect_message

_OPAQUE_PIECE = re.compile(rf'{STRING}|->|[<>(){{}}\[\]"]')
#: Roughly, what a term adds to the text of those in it.
_CHARACTERS_PER_TERM = 8


class NamedTermParser(AffineParser):
    def __init__(self, source: ir.Source, allow_unregistered: bool = False) -> None:
        super().__init__(source)
        self.allow_unregistered = allow_unregistered
        self.aliases: dict[str, ir.Term] = {}
        self._extents: dict[ir.Term, tuple[int, int]] = {}
        self._alias_text_left = MAX_ALIAS_TEXT + MAX_ALIAS_GROWTH * len(self.text)

    def define_alias(self, name: str, term: ir.Term, offset: int) -> None:
        """Aliases that build on each other could otherwise outgrow any limit on the text."""
        if self._extent(term)[0] > MAX_TERM_DEPTH:
            raise self.error(f"an alias is past the limit of {MAX_TERM_DEPTH} levels", offset)
        self.aliases[name] = term

    def _alias_use(self) -> ir.Term:
        if (term := self.aliases.get(self.token)) is None:
            raise self.error(f"the alias '{self.token}' is not defined")
        if (size := self._extent(term)[1]) > self._alias_text_left:
            raise self.error(
                f"aliases expand past the limit of {MAX_ALIAS_TEXT >> 20} MiB "
                f"plus {MAX_ALIAS_GROWTH} times the size of the file"
            )
        # Locations are printed as aliases again, so using one often costs nothing.
        self._alias_text_left -= 0 if isinstance(term, ir.LocationAttr) else size
        self.advance()
        return term

    def _extent(self, item: object) -> tuple[int, int]:
        """The depth, and about how long the text is."""
        if isinstance(item, tuple):
            extents = [self._extent(part) for part in item]
            return max([0, *(d for d, _ in extents)]), sum(size for _, size in extents)
        if not isinstance(item, ir.Term):
            return 0, len(item) if isinstance(item, str | bytes) else 1
        if item not in self._extents:
            depth, size = self._extent(item.parameters)
            self._extents[item] = depth + 1, size + _CHARACTERS_PER_TERM
        return self._extents[item]

    def alias_or_dialect_term(self, opaque: Callable[[str], ir.Term]) -> ir.Term:
        """What starts with `#` or `!`. `opaque` makes the term of an unregistered dialect."""
        offset, token = self.offset, self.token
        end = offset + len(token)
        has_body = self.text[end : end + 1] == "<"
        sigil, (dialect, dot, mnemonic) = token[0], token[1:].partition(".")
        if not dot and not has_body:
            return self._alias_use()
        if not registry.load_dialect(dialect):
            if not self.allow_unregistered:
                raise self.error(missing_dialect_message(dialect, token))
            end = self._end_of_brackets(end) if has_body else end
            self.seek(end)
            content = self.text[offset + len(dialect) + 2 : end if dot else end - 1]
            return opaque(dialect_spelling(sigil, dialect, content))
        self.advance()
        if not dot:
            self.expect("<")
            mnemonic = self.keyword()
        cls = registry.find_term(f"{sigil}{dialect}.{mnemonic}")
        if cls is None:
            role = "type" if sigil == "!" else "attribute"
            raise self.error(f"the {dialect} dialect has no {role} '{mnemonic}'", offset)
        term: ir.Term = self.term_body(cls)
        self.expect(*">" * (not dot))
        return term

    def term_body(self, cls: builtins.type[Any]) -> Any:
        return cls.parse_body(self)

    def bracketed_text(self) -> str:
        """Skip from a `<` to the `>` that closes it, and return that text."""
        if self.token != "<":
            raise self.expected("'<'")
        start, end = self.offset, self._end_of_brackets(self.offset)
        self.seek(end)
        return self.text[start:end]

    def _end_of_brackets(self, start: int) -> int:
        closers = []
        for piece in _OPAQUE_PIECE.finditer(self.text, start):
            if piece[0] in ("<", "(", "[", "{"):
                closers.append(">)]}"["<([{".index(piece[0])])
            elif len(piece[0]) == 1 and closers.pop() != piece[0]:
                raise self.error(f"unbalanced '{piece[0]}'", piece.start())
            if not closers:
                return piece.end()
        raise self.error("this '<' is never closed", start)
