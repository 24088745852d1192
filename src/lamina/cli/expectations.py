"""`-verify-diagnostics`: holds an error against the `expected-error` comments of its file."""

import re

from lamina import ir

_EXPECTATION = re.compile(
    r"expected-(error|note)(-re)? *(?:@(?:([+-]\d{1,9})|(above|below)))? *\{\{(.*)\}\}"
)


def check_expectations(source: ir.Source, error: ir.Error | None) -> None:
    """Raises unless the error is the one expected, with all the notes that are expected."""
    found = [("error", error.message, error.loc)] if error else []
    found += (("note", *note) for note in (error.notes if error else ()))
    unmet, is_expected = [], error is None
    for match in _EXPECTATION.finditer(source.text):
        severity, is_regex, _, _, text = match.groups()
        pieces = re.split(r"\{\{(.*?)\}\}", text) if is_regex else [text]
        pattern = "".join(p if index % 2 else re.escape(p) for index, p in enumerate(pieces))
        line = _target_line(source, match)
        if any(
            kind == severity and _line_of(loc) == line and _search(pattern, message)
            for kind, message, loc in found
        ):
            is_expected |= severity == "error"
        else:
            message = f"the expected {severity} '{text}' was not produced"
            unmet.append(ir.Error(message, ir.SourceLoc(source, match.start())))
    if error and not is_expected:
        raise ir.Error(f"unexpected error: {error.message}", error.loc)
    if unmet:
        raise unmet[0]


def _search(pattern: str, message: str) -> bool:
    try:
        return re.search(pattern, message) is not None
    except re.error as error:
        raise ir.Error(f"'{pattern}' is not a regular expression: {error}") from None


def _line_of(loc: ir.Location) -> int | None:
    return loc.source.line_and_column(loc.offset)[0] if isinstance(loc, ir.SourceLoc) else None


def _target_line(source: ir.Source, match: re.Match[str]) -> int:
    line = source.line_and_column(match.start())[0]
    if not match[4]:
        return line + int(match[3] or 0)
    lines = range(source.first_line, source.line_and_column(len(source.text))[0] + 1)
    while line in lines and _EXPECTATION.search(source.line_text(line)):
        line += 1 if match[4] == "below" else -1
    return line
