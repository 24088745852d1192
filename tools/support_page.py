"""Writes docs/support.md, and the table of flags in docs/passes.md.

What Lamina has comes from its registry and catalog. What it lacks comes from an installed MLIR 22:
`mlir-opt-22`, and the headers that are generated from its .td files.
"""

import re
import shutil
import subprocess
import sys
import textwrap
from collections.abc import Iterable
from pathlib import Path

from lamina.cli import opt
from lamina.driver.catalog import announce_builtin_passes
from lamina.rewrite.passes import find_pass, pass_names
from lamina.spec import registry

DOCS = Path(__file__).parent.parent / "docs"
MISSING = "Not supported:"
_OP_NAME = re.compile(r'getOperationName\(\) \{\s*return ::llvm::StringLiteral\("([\w.]+)"\)')


def upstream_names() -> tuple[set[str], set[str]]:
    """The ops and the passes of MLIR 22, less those that only test MLIR itself."""
    tool = shutil.which("mlir-opt-22") or sys.exit("mlir-opt-22 is not on PATH")
    headers = (Path(tool).resolve().parent.parent / "include/mlir").rglob("*.h.inc")
    ops = {name for header in headers for name in _OP_NAME.findall(header.read_text())}
    if not ops:
        sys.exit("the headers of MLIR 22 are not installed")
    listing = subprocess.run([tool, "--list-passes"], capture_output=True, text=True, check=True)
    return ops, set(re.findall(r"^  --(?!test-)([\w-]+)", listing.stdout, re.M))


def _paragraph(heading: str, names: Iterable[str]) -> list[str]:
    listed = ", ".join(f"`{name}`" for name in sorted(names))
    text = textwrap.fill(
        f"{heading} {listed}.", 100, break_on_hyphens=False, break_long_words=False
    )
    return [text] if listed else []


def _of_dialect(dialect: str, ops: Iterable[str]) -> set[str]:
    return {name.partition(".")[2] for name in ops if name.startswith(f"{dialect}.")}


def _pass_table() -> str:
    rows = ["| Pass | Job | Options, with their defaults |", "|---|---|---|"]
    for definition in map(find_pass, pass_names()):
        options = ", ".join(f"`{definition.usage(option)}`" for option in definition.option_types)
        cells = f"`{definition.name}`", definition.summary, options.replace("|", r"\|")
        rows.append(f"| {' | '.join(cells)} |")
    return "\n".join(rows)


def support_page(upstream_ops: set[str], upstream_passes: set[str]) -> str:
    announce_builtin_passes()
    dialects = registry.dialect_names()
    parts = [
        "# What Lamina supports",
        "`tools/support_page.py` writes this page. It compares Lamina with MLIR 22. A supported\n"
        "op is read, verified and printed. An op or a pass that is not supported is an error.",
        "## Dialects",
    ]
    for dialect in dialects:
        own = _of_dialect(dialect, registry.loaded_ops())
        parts += f"### {dialect}", *_paragraph("Supported:", own)
        parts += _paragraph(MISSING, _of_dialect(dialect, upstream_ops) - own)
    others = {name.partition(".")[0] for name in upstream_ops} - set(dialects)
    parts += (
        "### Other dialects",
        "Their ops pass through in generic form with `-allow-unregistered-dialect`.",
    )
    parts += _paragraph(MISSING, others)
    parts += "## Passes", _pass_table(), *_paragraph(MISSING, upstream_passes - set(pass_names()))
    return "\n\n".join(parts) + "\n"


def with_flag_table(page: str) -> str:
    flags = [*((f"{name}=X", job) for name, job in opt.VALUED.items()), *opt.SWITCHES.items()]
    rows = "".join(f"| `-{name}` | {job} |\n" for name, job in flags)
    return re.sub(r"(\| Flag \| Job \|\n\|---\|---\|\n)(\|.*\n)*", lambda m: m[1] + rows, page)


if __name__ == "__main__":
    (DOCS / "support.md").write_text(support_page(*upstream_names()))
    (DOCS / "passes.md").write_text(with_flag_table((DOCS / "passes.md").read_text()))
