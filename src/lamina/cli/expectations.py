"""`-verify-diagnostics`: checks diagnostics against `expected-error` and similar comments."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

from lamina import ir
from lamina.ir.errors import REMARKS

_EXPECTATION = re.compile(
    r"expected-(error|warning|remark|note)(-re)? *"
    r"(?:@(?:([+-]\d{1,9})|(above|below|unknown)))? *\{\{(.*)\}\}"
)


class _Diagnostic(NamedTuple):
    severity: str
    message: str
    loc: ir.Location


@contextmanager
def expectations_of(source: ir.Source) -> Iterator[None]:
    """Capture the block's error and remarks, and raise unless they match the expectations."""
    remarks: list[tuple[str, str, ir.Location]] = []
    found, token = [], REMARKS.set(remarks)
    try:
        yield
    except ir.Error as error:
        found.append(_Diagnostic("error", error.message, error.loc))
        found += (_Diagnostic("note", *note) for note in error.notes)
    finally:
        REMARKS.reset(token)
    _check(source, found + [_Diagnostic(*remark) for remark in remarks])


def _check(source: ir.Source, found: list[_Diagnostic]) -> None:
    """Match diagnostics with the source's expectations. An unexpected note is not an error."""
    unmet, expected = [], set[_Diagnostic]()
    for match in _EXPECTATION.finditer(source.text):
        severity, is_regex, _, _, text = match.groups()
        pieces = re.split(r"\{\{(.*?)\}\}", text) if is_regex else [text]
        pattern = "".join(p if index % 2 else re.escape(p) for index, p in enumerate(pieces))
        place = severity, _target_line(source, match)
        here = (each for each in found if (each.severity, _line_of(each.loc)) == place)
        if matches := {each for each in here if _search(pattern, each.message)}:
            expected |= matches
        else:
            message = f"the expected {severity} '{text}' was not produced"
            unmet.append(ir.Error(message, ir.SourceLoc(source, match.start())))
    for each in found:
        if each.severity != "note" and each not in expected:
            raise ir.Error(f"unexpected {each.severity}: {each.message}", each.loc)
    if unmet:
        raise unmet[0]


def _search(pattern: str, message: str) -> bool:
    try:
        return re.search(pattern, message) is not None
    except re.error as error:
        raise ir.Error(f"'{pattern}' is not a regular expression: {error}") from None


def _line_of(loc: ir.Location) -> int | None:
    return loc.source.line_and_column(loc.offset)[0] if isinstance(loc, ir.SourceLoc) else None


def _target_line(source: ir.Source, match: re.Match[str]) -> int | None:
    if match[4] == "unknown":
        return None
    line = source.line_and_column(match.start())[0]
    if not match[4]:
        return line + int(match[3] or 0)
    lines = range(source.first_line, source.line_and_column(len(source.text))[0] + 1)
    while line in lines and _EXPECTATION.search(source.line_text(line)):
        line += 1 if match[4] == "below" else -1
    return line
