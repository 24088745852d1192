"""A memory report as one HTML page, which needs nothing else and has no scripts."""

import linecache
import re
from collections.abc import Iterable, Iterator
from html import escape
from importlib.resources import files
from pathlib import Path

from lamina import ir
from lamina.cli.memory_report import FunctionReport, Item, size_text
from lamina.ir.sources import Model

#: Lines that hold weights run to megabytes.
_MAX_LINE_LENGTH = 400


def _linked(text: str) -> str:
    return re.sub(r"\bline (\d+)", r'<a href="#L\1">line \1</a>', escape(text))


def _row(item: Item, steps: int) -> str:
    kind = "copy" if item.is_copy else "temporary" if item.is_temporary else "result"
    place = f"left:{100 * item.span.start / steps:.3f}%;width:{100 * len(item.span) / steps:.3f}%"
    notes = "; ".join(filter(None, [item.reason, "in a loop" * item.is_in_loop, item.fate]))
    return (
        f'<tr><td><a href="#L{item.line}">{item.line}</a></td>'
        f"<td><code>{'copy ' * item.is_copy}{escape(str(item.type))}</code>"
        f"<small>{_linked(notes)}</small></td>"
        f'<td class="size">{size_text(item.size)}</td>'
        f'<td class="track"><a class="bar {kind}" style="{place}" href="#L{item.line}"'
        f' aria-label="{kind} of line {item.line}"></a></td></tr>'
    )


def _section(function: FunctionReport) -> Iterator[str]:
    yield f"<h2>@{escape(function.name)}</h2><p>{escape(function.summary)}</p>"
    if function.items:
        yield from _table(function)
    rows = (f'<li><a href="#L{n}">{n}</a> {_linked(text)}</li>' for _, n, text in function.kernels)
    yield f"<ul>{''.join(rows)}</ul>"


def _table(function: FunctionReport) -> Iterator[str]:
    live = function.live_bytes()
    peak = max(live) or 1
    points = " ".join(
        f"{step + side},{1 - size / peak:.4f}" for step, size in enumerate(live) for side in (0, 1)
    )
    yield (
        '<table><thead><tr><th>Line</th><th>What, and why</th><th class="size">Size</th>'
        f"<th>Bytes live as the program runs, up to {size_text(max(live))}"
        f'<svg viewBox="0 0 {len(live)} 1" preserveAspectRatio="none" role="img">'
        f'<polygon points="0,1 {points} {len(live)},1"/></svg></th></tr></thead><tbody>'
    )
    yield from (_row(item, len(live)) for item in function.items)
    yield "</tbody></table>"


def _listing(functions: list[FunctionReport], source: ir.Source) -> Iterable[tuple[int, str]]:
    """Of a model, the lines of its Python that the report names."""
    if not isinstance(source, Model):
        return enumerate(source.text.split("\n"), 1)
    places = {(x.file, x.line) for function in functions for x in function.items}
    places |= {kernel[:2] for function in functions for kernel in function.kernels}
    return [(n, f"{Path(file).name}: {_python_line(file, n)}") for file, n in sorted(places)]


def _python_line(file: str, number: int) -> str:
    """A saved model may name any file, so only Python's are shown."""
    return linecache.getline(file, number).strip() if file.endswith(".py") else ""


def as_page(functions: list[FunctionReport], source: ir.Source) -> str:
    style, name = (files("lamina.cli") / "memory_page.css").read_text(), escape(source.name)
    lines = (
        f'<span id="L{number}" data-line="{number}">{escape(line[:_MAX_LINE_LENGTH].rstrip())}'
        f"{'…' * (len(line) > _MAX_LINE_LENGTH)}</span>"
        for number, line in _listing(functions, source)
    )
    legend = "".join(f'<i class="{kind}"></i>{kind} ' for kind in ("temporary", "result", "copy"))
    sections = "\n".join(part for function in functions for part in _section(function))
    return (
        '<!doctype html>\n<html lang="en"><meta charset="utf-8">'
        '<meta name="viewport" content="width=device-width, initial-scale=1">'
        f"<title>Memory of {name}</title><style>{style}</style>\n"
        f'<main><h1>Memory of {name}</h1><p class="legend">{legend}</p>\n{sections}</main>\n'
        f'<pre aria-label="Source">{"".join(lines)}</pre></html>\n'
    )
