"""The generated pages agree with the registry and the catalog. `tools/support_page.py` renews them."""

import re
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parents[2]
# In a process of its own, since other tests declare ops and passes.
SCRIPT = """
import support_page as page
print(page.support_page(set()), page.with_flag_table(page.FLAGS_PAGE.read_text()), sep="\\f", end="")
"""


def test_pages_are_current():
    done = subprocess.run(
        [sys.executable, "-B", "-c", SCRIPT], cwd=ROOT / "tools", capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    support, flags = done.stdout.split("\f")
    written = (ROOT / "docs/support.md").read_text()
    assert re.sub(r"\nNot supported:(.+\n)+", "", written) == support
    assert (ROOT / "docs/from-mlir/lamina-opt.md").read_text() == flags
