"""Renders a program's report as one self-contained HTML page with no scripts."""

import linecache
import re
from collections.abc import Iterator, Sequence
from html import escape
from importlib.resources import files
from pathlib import Path

from lamina import ir
from lamina.cli.memory_report import FunctionReport, Item, size_text
from lamina.driver.profiling import Profile
from lamina.transforms.memory.reasons import KERNEL_NOTE

#: Lines that hold weights run to megabytes.
_MAX_LINE_LENGTH = 400
#: A file and a line.
Place = tuple[str, int]


def _shortened(line: str) -> str:
    return escape(line[:_MAX_LINE_LENGTH].rstrip()) + "…" * (len(line) > _MAX_LINE_LENGTH)


class _Listing:
    """The page's source listing: a whole MLIR file, or the Python lines that the report names."""

    def __init__(self, source: ir.Source, places: Sequence[Place]) -> None:
        is_text = type(source) is ir.Source
        lines = enumerate(source.text.split("\n") if is_text else (), 1)
        self._lines = {(source.name, number): line for number, line in lines}
        self._own = source.name
        for file, number in sorted({*places} - self._lines.keys()):
            # A saved model may name any file, so only Python's are shown.
            self._lines[file, number] = (
                linecache.getline(file, number).strip() if file.endswith(".py") else ""
            )
        self._ids = {place: f"L{n}" for n, place in enumerate(self._lines, 1)}

    def _label(self, place: Place) -> str:
        return (
            str(place[1]) if place[0] == self._own else f"{escape(Path(place[0]).name)}:{place[1]}"
        )

    def link(self, place: Place, text: str = "", attributes: str = "") -> str:
        text = text or self._label(place)
        return (
            f'<a href="#{self._ids[place]}"{attributes}>{text}</a>' if place in self._ids else text
        )

    def linked(self, text: str, file: str) -> str:
        return re.sub(r"\bline (\d+)", lambda m: self.link((file, int(m[1])), m[0]), escape(text))

    def code(self, place: Place) -> str:
        return f'<code class="source">{_shortened(self._lines[place].strip())}</code>'

    def html(self) -> str:
        width = max((len(self._label(place)) for place in self._lines), default=1)
        spans = (
            f'<span id="{self._ids[place]}" data-line="{self._label(place)}">'
            f"{_shortened(line)}</span>"
            for place, line in self._lines.items()
        )
        return f'<pre aria-label="Source" style="--label:{width}ch">{"".join(spans)}</pre>'


def _kernel_cell(listing: _Listing, place: Place, plan: str) -> str:
    plan = listing.linked(plan.removeprefix(KERNEL_NOTE), place[0])
    return f"<td>{listing.link(place)} {listing.code(place)}<small>{plan}</small></td>"


def _kernels(
    listing: _Listing, functions: Sequence[FunctionReport], profile: Profile | str
) -> Iterator[str]:
    if isinstance(profile, str):
        yield f"<h2>Kernels</h2><p>They were not timed: {escape(profile)}.</p><table><tbody>"
        for file, line, plan in (kernel for each in functions for kernel in each.kernels):
            yield f"<tr>{_kernel_cell(listing, (file, line), plan)}</tr>"
    else:
        yield f"<h2>{len(profile.kernels)} kernels, slowest first</h2><p>{profile.summary}</p>"
        heads = "".join(
            f'<th class="number">{x}</th>' for x in ("ms", "Share", "Runs", "GFLOP/s", "GB/s")
        )
        yield f"<table><thead><tr>{heads}<th>Source line and plan</th></tr></thead><tbody>"
        for each in profile.kernels:
            share = each.seconds / (profile.kernels[0].seconds or 1)
            cells = "".join(f'<td class="number">{text}</td>' for text in profile.cells(each))
            kernel = _kernel_cell(listing, (each.file, each.line), each.description)
            yield f'<tr class="timed" style="--share:{share:.1%}">{cells}{kernel}</tr>'
    yield "</tbody></table>"


def _buffer_row(listing: _Listing, item: Item, steps: int) -> str:
    kind = "copy" if item.is_copy else "temporary" if item.is_temporary else "result"
    extent = f"left:{item.span.start / steps:.3%};width:{len(item.span) / steps:.3%}"
    notes = "; ".join(filter(None, [item.reason, "in a loop" * item.is_in_loop, item.fate]))
    place, attributes = (
        (item.file, item.line),
        f' class="bar {kind}" style="{extent}" aria-label="{kind}"',
    )
    return (
        f"<tr><td>{listing.link(place)} "
        f"<code>{'copy ' * item.is_copy}{escape(str(item.type))}</code>"
        f"<small>{listing.linked(notes, item.file)}</small></td>"
        f'<td class="number">{size_text(item.size)}</td>'
        f'<td class="track">{listing.link(place, " ", attributes)}</td></tr>'
    )


def _memory(listing: _Listing, function: FunctionReport) -> Iterator[str]:
    yield f"<h3>@{escape(function.name)}</h3><p>{escape(function.summary)}</p>"
    if not function.items:
        return
    live = function.live_bytes()
    peak = max(live) or 1
    points = " ".join(
        f"{step + side},{1 - size / peak:.4f}" for step, size in enumerate(live) for side in (0, 1)
    )
    yield (
        '<table><thead><tr><th>What, and why</th><th class="number">Size</th>'
        f'<th class="track">Bytes live as it runs, up to {size_text(max(live))}'
        f'<svg viewBox="0 0 {len(live)} 1" preserveAspectRatio="none" role="img">'
        f'<polygon points="0,1 {points} {len(live)},1"/></svg></th></tr></thead><tbody>'
    )
    yield from (_buffer_row(listing, item, len(live)) for item in function.items)
    yield "</tbody></table>"


def as_page(functions: Sequence[FunctionReport], profile: Profile | str, source: ir.Source) -> str:
    """Render the report as HTML. `profile` may be a string that says why there is no profile."""
    places = [(item.file, item.line) for function in functions for item in function.items]
    places += (kernel[:2] for function in functions for kernel in function.kernels)
    places += () if isinstance(profile, str) else (kernel[:2] for kernel in profile.kernels)
    listing, name = _Listing(source, places), escape(source.name)
    legend = "".join(f'<i class="{kind}"></i>{kind} ' for kind in ("temporary", "result", "copy"))
    return "\n".join(
        [
            '<!doctype html>\n<html lang="en"><meta charset="utf-8">',
            '<meta name="viewport" content="width=device-width, initial-scale=1">',
            f"<title>Report on {name}</title>",
            f"<style>{(files('lamina.cli') / 'report_page.css').read_text()}</style>",
            f'<h1>Report on {name}</h1><section aria-label="Kernels">',
            *_kernels(listing, functions, profile),
            f'</section><section aria-label="Memory"><h2>Memory</h2><p class="legend">{legend}</p>',
            *(part for function in functions for part in _memory(listing, function)),
            f"</section>{listing.html()}</html>\n",
        ]
    )
