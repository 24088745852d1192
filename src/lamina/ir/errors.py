"""Errors that are the input's fault, and errors that are a pass's."""

import sys
from collections.abc import Iterable
from contextvars import ContextVar
from typing import Self

from lamina.ir.location import UNKNOWN, Location, SourceLoc, describe_location, file_position

_EXCERPT_WIDTH = 200


class Error(Exception):
    """A fault of the input, at compile time or at run time, with its source location."""

    def __init__(self, message: str, loc: Location = UNKNOWN) -> None:
        super().__init__(message)
        self.message = message
        self.loc = loc
        self.notes: list[tuple[str, Location]] = []

    def note(self, message: str, loc: Location) -> Self:
        """Points at a second place that explains the error."""
        self.notes.append((message, loc))
        return self

    def __str__(self) -> str:
        parts = [diagnostic("error", self.message, self.loc)]
        if isinstance(self.loc, SourceLoc) and self.loc.written and file_position(self.loc.written):
            parts.append(diagnostic("note", "this op was generated from here", self.loc.written))
        parts += (diagnostic("note", message, loc) for message, loc in self.notes)
        return "\n".join(parts)


class Refusal(Error):
    """A transformation does not apply. An enclosing `attempt` undoes its edits and goes on."""


class Crash(Error):
    """A signal has killed the other process that a program ran in."""

    signal = 0


class MisuseError(RuntimeError):
    """A pass broke a rule of the IR: it used an erased op or a stale analysis, say."""


def diagnostic(severity: str, message: str, loc: Location) -> str:
    """`file:line:col: severity: message`, then the source line and a caret."""
    if loc is UNKNOWN:
        return f"{severity}: {message}"
    head = f"{describe_location(loc)}: {severity}: {message}"
    if not isinstance(loc, SourceLoc):
        return head
    line, column = loc.source.line_and_column(loc.offset)
    # Lines that hold weights run to megabytes, so only the part around the caret is shown.
    start = max(0, column - _EXCERPT_WIDTH)
    excerpt = loc.source.line_text(line)[start : column + _EXCERPT_WIDTH]
    excerpt = "".join(c if c.isprintable() or c == "\t" else "?" for c in excerpt)
    margin = "".join(c if c == "\t" else " " for c in excerpt[: column - 1 - start])
    return f"{head}\n{excerpt}\n{margin}^"


#: While this is set, it gathers the severity, text and place of remarks and warnings, unprinted.
REMARKS: ContextVar[list[tuple[str, str, Location]] | None] = ContextVar("remarks", default=None)


def remark(message: str, loc: Location, severity: str = "remark") -> None:
    if (gathered := REMARKS.get()) is None:
        print(diagnostic(severity, message, loc), file=sys.stderr)
    else:
        gathered.append((severity, message, loc))


def warning(message: str, loc: Location) -> None:
    remark(message, loc, "warning")


def suggestion(name: str, choices: Iterable[str]) -> str:
    """The end of a message about a misspelt name, or nothing if no choice is close."""
    import difflib  # Slow to load, and only errors need it.

    similar = difflib.get_close_matches(name, list(choices), 1, 0.75)
    return f"; did you mean '{similar[0]}'?" if similar else ""
