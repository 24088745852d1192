"""Tokens, read one at a time. A token is its text; the empty string is the end of the input."""

import re
from collections.abc import Callable, Container, Iterable
from typing import Any, TypeVar

from lamina import ir
from lamina.text.limits import MAX_NUMBER_LENGTH, MAX_TERM_DEPTH

T = TypeVar("T")
STRING = r'"(?:[^"\\\n\r]++|\\.)*+"'
_TOKEN = re.compile(
    rf"""[\s\0]*(?://[^\n\r]*[\s\0]*)*+(
        [A-Za-z_][\w$.]*
      | \#-\}} | \{{-\#
      | [%^\#!](?:\d+|[A-Za-z$._-][\w$.-]*)
      | 0x[0-9a-fA-F]+ | \d+(?:\.\d*(?:[eE][-+]?\d+)?)?
      | @?{STRING} | @[A-Za-z_][\w$.]*
      | -> | \.\.\. | . | \Z)""",
    re.VERBOSE | re.ASCII | re.DOTALL,
)
_ESCAPE = re.compile(rb"\\([0-9a-fA-F]{2}|.)", re.DOTALL)
_ESCAPED = {b'"': b'"', b"\\": b"\\", b"n": b"\n", b"t": b"\t"}
#: The other surrogates stand for bytes that are not UTF-8.
_HALF_PAIR = re.compile("[\ud800-\udc7f\udd00-\udfff]")
_CLOSERS = {"(": ")", "[": "]", "<": ">", "{": "}"}


def _stray(character: str) -> str:
    import unicodedata  # Only this error needs it.

    if "\udc80" <= character <= "\udcff":
        byte = ord(character) - 0xDC00
        return f"the byte 0x{byte:X} is not UTF-8; is this file binary, compressed or in UTF-16?"
    name = unicodedata.name(character, "a control character").lower()
    return f"unexpected character U+{ord(character):04X} ({name}); is this MLIR text?"


class Lexer:
    #: Whether text that recurs may be skipped. Not if reading it has side effects.
    remembers = True

    def __init__(self, source: ir.Source) -> None:
        self.source = source
        self.text = source.text
        self._term_depth = 0
        self._remembered: dict[tuple[re.Pattern[str], str], Any] = {}
        self.seek(0)

    def seek(self, offset: int) -> None:
        """Goes on from another place in the text."""
        self._matches = _TOKEN.finditer(self.text, offset)
        self._match = next(self._matches)
        self.token: str = self._match[1]

    def advance(self) -> str:
        """Moves past the current token and returns it."""
        token = self.token
        self._match = match = next(self._matches, self._match)
        self.token = match[1]
        return token

    @property
    def offset(self) -> int:
        """Where the current token starts."""
        return self._match.start(1)

    def loc(self, offset: int | None = None) -> ir.SourceLoc:
        return ir.SourceLoc(self.source, self.offset if offset is None else offset)

    def error(self, message: str, offset: int | None = None) -> ir.Error:
        """An error at the current token, or at an `offset` noted earlier."""
        return ir.Error(message, self.loc(offset))

    def expected(self, what: str) -> ir.Error:
        """The error for something missing. Unless a keyword, it is just after the last token."""
        if self.token == '"':
            return self.error("this string is not closed on its line")
        if self.token and not (self.token[0].isascii() and self.token[0].isprintable()):
            return self.error(_stray(self.token[0]))
        found = f"'{self.token[:40]}'" if self.token else "the end of the input"
        is_wrong_word = self.token and what[0] == "'" and what[1:-1].isidentifier()
        offset = self.offset if is_wrong_word else self._match.start() or self.offset
        return self.error(f"expected {what}, found {found}", offset)

    def accept(self, token: str) -> bool:
        if self.token != token:
            return False
        self.advance()
        return True

    def expect(self, *tokens: str) -> None:
        for token in tokens:
            if self.token != token:
                raise self.expected(f"'{token}'")
            self.advance()

    @property
    def at_keyword(self) -> bool:
        return self.token[:1].isidentifier() and self.token.isascii()

    @property
    def at_string(self) -> bool:
        return self.token[:1] == '"' and len(self.token) > 1

    @property
    def at_number(self) -> bool:
        return "0" <= self.token[:1] <= "9" or self.token == "-"

    def keyword(self) -> str:
        if not self.at_keyword:
            raise self.expected("a keyword")
        return self.advance()

    def accept_any(self, choices: Container[str]) -> str | None:
        return self.advance() if self.token in choices else None

    def one_of(self, choices: Iterable[str]) -> str:
        """One of the keywords, which may also be written as a string."""
        offset, word = self.offset, self.name()
        if word not in choices:
            raise self.error(f"expected one of {', '.join(choices)}, found '{word}'", offset)
        return word

    def string(self) -> str:
        if not self.at_string:
            raise self.expected("a string")
        return self._unquote(self.token)

    def _unquote(self, literal: str) -> str:
        def unescape(match: re.Match[bytes]) -> bytes:
            if len(match[1]) == 1 and match[1] not in _ESCAPED:
                raise self.error("this string has an unknown escape sequence")
            return _ESCAPED.get(match[1]) or bytes.fromhex(match[1].decode())

        string = literal[1:-1]
        if not string.isascii() and _HALF_PAIR.search(string):
            raise self.error("this string has half of a surrogate pair, which UTF-8 cannot hold")
        if "\\" in string:
            raw = _ESCAPE.sub(unescape, string.encode(errors="surrogateescape"))
            string = raw.decode(errors="surrogateescape")
        self.advance()
        return string

    def name(self) -> str:
        """A keyword or a string."""
        return self.string() if self.at_string else self.keyword()

    def symbol_name(self) -> str:
        """`@name` or `@"name"`, without the `@`."""
        if self.token[:1] != "@" or len(self.token) == 1:
            raise self.expected("a symbol name")
        return self._unquote(self.token[1:]) if self.token[1] == '"' else self.advance()[1:]

    def number_token(self) -> str:
        if not "0" <= self.token[:1] <= "9":
            raise self.expected("a number")
        if len(self.token) > MAX_NUMBER_LENGTH:
            raise self.error(f"this number is past the limit of {MAX_NUMBER_LENGTH} digits")
        return self.advance()

    def integer(self) -> int:
        """A possibly negative integer that fits in 64 bits."""
        offset, negative = self.offset, self.accept("-")
        digits = self.number_token()
        if "." in digits:
            raise self.error("expected an integer, found a float", offset)
        value = int(digits, 16 if digits[:2] == "0x" else 10) * (-1 if negative else 1)
        if not -(2**63) <= value < 2**63:
            raise self.error("this integer does not fit in 64 bits", offset)
        return value

    def separated(self, element: Callable[[], T]) -> list[T]:
        """One or more elements, with commas between."""
        elements = [element()]
        while self.token == ",":
            self.advance()
            elements.append(element())
        return elements

    def delimited(self, opener: str, element: Callable[[], T]) -> list[T]:
        """Any number of elements with commas between, in the brackets that `opener` begins."""
        self.expect(opener)
        elements = [] if self.token == _CLOSERS[opener] else self.separated(element)
        self.expect(_CLOSERS[opener])
        return elements

    def remembered(self, extent: re.Pattern[str], parse: Callable[[], T]) -> T:
        """`parse()`, or what it gave before for the text that `extent` matches here.

        That text must settle where parsing ends, and mean the same throughout a file.
        """
        match = extent.match(self.text, self._match.start(1))
        if match is None or self._term_depth or not self.remembers:
            return parse()
        parsed: T | None = self._remembered.get(key := (extent, match[0]))
        if parsed is not None:
            self.seek(match.end())
            return parsed
        parsed = parse()
        if self._match.start() == match.end():
            self._remembered[key] = parsed
        return parsed

    def nested(self, parse: Callable[[], T]) -> T:
        """Runs a step of recursive descent, refusing input that nests too deep."""
        if self._term_depth >= MAX_TERM_DEPTH:
            raise self.error(
                f"types, attributes or expressions nest past the limit of {MAX_TERM_DEPTH} levels"
            )
        self._term_depth += 1
        try:
            return parse()
        finally:
            self._term_depth -= 1
