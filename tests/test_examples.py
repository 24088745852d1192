import runpy
import subprocess
import sys
from pathlib import Path

from lamina.cli.main import main

EXAMPLES = Path(__file__).parents[1] / "examples"


def test_first_steps(capsys):
    runpy.run_path(str(EXAMPLES / "first_steps.py"))
    assert capsys.readouterr().out == "matches NumPy: True\n"


def test_use_after_free(capfd):
    assert main(["run", str(EXAMPLES / "use_after_free.mlir"), "--sanitize", "--as-written"]) == 1
    assert "use_after_free.mlir:7:3: error: use after free" in capfd.readouterr().err


def test_dask_blocks():
    command = [sys.executable, EXAMPLES / "cluster/dask_blocks.py"]
    done = subprocess.run(command, capture_output=True, text=True, timeout=300)
    assert done.stdout == "matches Dask: True\n", done.stderr
