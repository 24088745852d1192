"""Where a piece of IR came from."""

import re
from bisect import bisect_right
from functools import cached_property

from lamina.ir.base import Attribute, Show, quote

_LINE_END = re.compile(r"\r\n?|\n")
#: An attribute of a module that was imported from Python: the files that its locations name.
SOURCE_FILES = "lamina.source_files"


class Source:
    """The text of one input, with the name that diagnostics give it."""

    def __init__(self, text: str, name: str = "<string>", first_line: int = 1) -> None:
        self.text = text
        self.name = name
        self.first_line = first_line
        #: Reading it gave warnings.
        self.has_warnings = False
        #: The resources that were taken out of the text, by the digests that stand in their place.
        self.blobs: dict[bytes, bytes] = {}

    def __contains__(self, word: object) -> bool:
        return isinstance(word, str) and word in self.text

    @cached_property
    def _line_starts(self) -> list[int]:
        text, starts = self.text, [0]
        if "\r" in text:
            starts += (end.end() for end in _LINE_END.finditer(text))
        else:  # This is far faster over the long lines that hold weights.
            while start := text.find("\n", starts[-1]) + 1:
                starts.append(start)
        return [*starts, len(text) + 1]

    def line_and_column(self, offset: int) -> tuple[int, int]:
        row = bisect_right(self._line_starts, offset) - 1
        return row + self.first_line, offset - self._line_starts[row] + 1

    def offset_of(self, line: int, column: int) -> int:
        return self._line_starts[line - self.first_line] + column - 1

    def line_text(self, line: int) -> str:
        row = line - self.first_line
        return self.text[self._line_starts[row] : self._line_starts[row + 1] - 1].rstrip("\r")


class LocationAttr(Attribute):
    """A location as MLIR spells it, `loc(...)`."""

    def inner_text(self, show: Show) -> str:
        raise NotImplementedError

    def text(self, show: Show) -> str:
        return f"loc({self.inner_text(show)})"

    def alias(self) -> str:
        return "loc"

    def nested_text(self, show: Show) -> str:
        return show(self) if show(self).startswith("#") else self.inner_text(show)


class UnknownLoc(LocationAttr):
    def inner_text(self, show: Show) -> str:
        return "unknown"


class FileLoc(LocationAttr):
    file: str
    line: int
    column: int
    end: tuple[int, int] | None = None

    def inner_text(self, show: Show) -> str:
        start = f"{quote(self.file)}:{self.line}:{self.column}"
        if self.end is None or self.end == (self.line, self.column):
            return start
        return f"{start} to {self.end[0] if self.end[0] != self.line else ''}:{self.end[1]}"


class NameLoc(LocationAttr):
    name: str
    child: LocationAttr = UnknownLoc()

    def inner_text(self, show: Show) -> str:
        child = "" if self.child is UNKNOWN else f"({self.child.nested_text(show)})"
        return quote(self.name) + child


class CallSiteLoc(LocationAttr):
    callee: LocationAttr
    caller: LocationAttr

    def inner_text(self, show: Show) -> str:
        return f"callsite({self.callee.nested_text(show)} at {self.caller.nested_text(show)})"


class FusedLoc(LocationAttr):
    parts: tuple[LocationAttr, ...]
    metadata: Attribute | None = None

    def inner_text(self, show: Show) -> str:
        metadata = "" if self.metadata is None else f"<{show(self.metadata)}>"
        return f"fused{metadata}[{', '.join(part.nested_text(show) for part in self.parts)}]"


class SourceLoc:
    """A place in parsed text. `written` is the `loc(...)` that the text gave there, if any."""

    __slots__ = ("offset", "source", "written")

    def __init__(self, source: Source, offset: int) -> None:
        self.source = source
        self.offset = offset
        self.written: LocationAttr | None = None

    def __repr__(self) -> str:
        return describe_location(self)


Location = SourceLoc | LocationAttr
UNKNOWN = UnknownLoc()


def file_position(loc: Location) -> FileLoc | None:
    """The file, line and column that best stand for a location."""
    if isinstance(loc, SourceLoc):
        return FileLoc(loc.source.name, *loc.source.line_and_column(loc.offset))
    return next((part for part in loc.walk() if isinstance(part, FileLoc)), None)


def location_attr(loc: Location) -> LocationAttr:
    """What `loc(...)` says of a location."""
    return (loc.written or file_position(loc) or UNKNOWN) if isinstance(loc, SourceLoc) else loc


def describe_location(loc: Location) -> str:
    """`file:line:col`, as diagnostics begin."""
    at = file_position(loc)
    return f"{at.file}:{at.line}:{at.column}" if at else "<unknown>:0:0"
