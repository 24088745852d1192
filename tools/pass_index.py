"""Writes src/lamina/driver/pass_index.py, from the passes that Lamina's modules define."""

import importlib
import subprocess
import sys
from collections import defaultdict
from pathlib import Path

from lamina.driver import pass_index

PACKAGE = Path(pass_index.__file__).parent.parent


def found_passes() -> dict[str, str]:
    from lamina.rewrite.passes import find_pass, pass_names

    for path in sorted(PACKAGE.rglob("*.py")):
        if "define_pass(" in path.read_text():
            parts = path.relative_to(PACKAGE).with_suffix("").parts
            importlib.import_module(".".join(("lamina", *parts)))
    modules = defaultdict(list)
    for name in pass_names():
        if (module := find_pass(name).function.__module__).startswith("lamina."):
            modules[module.removeprefix("lamina.")].append(name)
    return {module: " ".join(names) for module, names in sorted(modules.items())}


if __name__ == "__main__":
    pass_index.PASS_MODULES.clear()  # A stale entry would refuse a pass that has moved.
    head = '"""The passes that each module defines. `tools/pass_index.py` writes this file."""'
    Path(pass_index.__file__).write_text(
        f"{head}\n# ruff: noqa: E501\n\nPASS_MODULES = {found_passes()}\n"
    )
    subprocess.run([sys.executable, "-m", "ruff", "format", "-q", pass_index.__file__], check=True)
