"""Writes docs/support.md, and the table of flags in docs/from-mlir/lamina-opt.md.

What Lamina has comes from its registry and catalog. What it lacks comes from the headers of an
installed MLIR 22.
"""

import re
import shutil
import sys
import textwrap
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path

from lamina.cli import opt
from lamina.dialects.async_.coroutines import CoroutineOp
from lamina.driver.catalog import announce_builtin_passes
from lamina.frontends.stablehlo import translator
from lamina.frontends.tosa import lowering as tosa
from lamina.rewrite.passes import find_pass, pass_names
from lamina.schedule.scripts.runner import is_implemented
from lamina.schedule.scripts.steps.patterns import has_rules
from lamina.spec import Symbol, Terminator, registry

DOCS = Path(__file__).parent.parent / "docs"
FLAGS_PAGE = DOCS / "from-mlir" / "lamina-opt.md"
MISSING = "Not supported:"
_MAX_LISTED = 12
_OP_NAME = re.compile(r'getOperationName\(\) \{\s*return ::llvm::StringLiteral\("([\w.]+)"\)')


def upstream_ops() -> set[str]:
    tool = shutil.which("mlir-opt-22") or sys.exit("mlir-opt-22 is not on PATH")
    headers = (Path(tool).resolve().parent.parent / "include/mlir").rglob("*.h.inc")
    ops = {name for header in headers for name in _OP_NAME.findall(header.read_text())}
    return ops or sys.exit("the headers of MLIR 22 are not installed")


def _paragraph(heading: str, names: Iterable[str]) -> list[str]:
    listed = ", ".join(f"`{name}`" for name in sorted(names))
    text = textwrap.fill(
        f"{heading} {listed}.", 100, break_on_hyphens=False, break_long_words=False
    )
    return [text] if listed else []


def _of_dialect(dialect: str, ops: Iterable[str]) -> set[str]:
    return {name.partition(".")[2] for name in ops if name.startswith(f"{dialect}.")}


def _runs(name: str) -> bool:
    """Return False for an op that is only read, verified and printed."""
    cls, dialect = registry.op_class(name), name.partition(".")[0]
    if issubclass(cls, Terminator | Symbol):
        return True
    if name.startswith("transform.apply_patterns."):
        return has_rules(cls)
    if dialect == "transform":
        return is_implemented(cls)
    if dialect in ("stablehlo", "chlo"):
        return translator.has_rule(name)
    if dialect == "tosa":
        is_structural = re.search("_shape$|dim$|variable|cond_if|while_loop", name)
        return bool(is_structural) or tosa.has_rule(name)
    return not issubclass(cls, CoroutineOp)


def _pass_table() -> str:
    rows = ["| Pass | Job | Options, with their defaults |", "|---|---|---|"]
    for definition in map(find_pass, pass_names()):
        inert = definition.inert_options
        options = ", ".join(
            f"`{definition.usage(option)}`" + "†" * (option in inert)
            for option in definition.option_types
        )
        cells = f"`{definition.name}`", definition.summary, options.replace("|", r"\|")
        rows.append(f"| {' | '.join(cells)} |")
    return "\n".join(rows)


def _inert_table() -> str:
    owners = defaultdict(list)
    for definition in map(find_pass, pass_names()):
        for pair in definition.inert_options.items():
            owners[pair].append(definition.name)
    for name in sorted(registry.loaded_ops()):
        for pair in getattr(registry.op_class(name), "inert", {}).items():
            owners[pair].append(name)
    rows = ["| Option | Of | Why it cannot matter |", "|---|---|---|"]
    for (option, reason), names in sorted(owners.items()):
        listed = ", ".join(f"`{name}`" for name in names)
        rows.append(f"| `{option}` | {listed} | {reason[0].upper()}{reason[1:]}. |")
    return "\n".join(rows)


def support_page(upstream: set[str]) -> str:
    announce_builtin_passes()
    passes = _pass_table()  # This imports the front ends, and so registers their rules.
    dialects = registry.dialect_names()
    parts = [
        "# What Lamina supports",
        "`tools/support_page.py` writes this page. An op that is *only read* is parsed, verified\n"
        "and printed, and running it is an error. Any op or pass that is not here is an error.",
        "## Dialects",
    ]
    for dialect in dialects:
        own = _of_dialect(dialect, registry.loaded_ops())
        running = {name for name in own if _runs(f"{dialect}.{name}")}
        parts += f"### {dialect}", *_paragraph("Runs:", running)
        parts += _paragraph("Only read:", own - running)
        if missing := _of_dialect(dialect, upstream) - own:
            is_long = len(missing) > _MAX_LISTED
            parts += (
                [f"{MISSING} {len(missing)} more ops."] if is_long else _paragraph(MISSING, missing)
            )
    others = {name.partition(".")[0] for name in upstream} - set(dialects)
    parts += (
        "### Other dialects",
        "Their ops pass through in generic form with `-allow-unregistered-dialect`.",
        *_paragraph(MISSING, others),
        "## Passes",
        "A † marks an option that is accepted and [has no effect](#options-with-no-effect).",
        passes,
        "## Options with no effect",
        "These options of passes and transform ops cannot matter in Lamina's design.\n"
        "They are accepted so that pipelines and scripts written for MLIR still run.",
        _inert_table(),
    )
    return "\n\n".join(parts) + "\n"


def with_flag_table(page: str) -> str:
    flags = [*((f"{name}=X", job) for name, job in opt.VALUED.items()), *opt.SWITCHES.items()]
    rows = "".join(f"| `-{name}` | {job} |\n" for name, job in flags)
    return re.sub(r"(\| Flag \| Job \|\n\|---\|---\|\n)(\|.*\n)*", lambda m: m[1] + rows, page)


if __name__ == "__main__":
    (DOCS / "support.md").write_text(support_page(upstream_ops()))
    FLAGS_PAGE.write_text(with_flag_table(FLAGS_PAGE.read_text()))
