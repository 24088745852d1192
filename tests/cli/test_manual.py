"""Follows the pages of the commands from an empty folder, and compares what they show."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

DOCS = Path(__file__).parents[2] / "docs"


@pytest.mark.parametrize(("page", "file"), [("commands", "scale.mlir"), ("runner", "hello.mlir")])
def test_transcripts(page, file, tmp_path):
    text = (DOCS / f"{page}.md").read_text()
    (tmp_path / file).write_text(re.search(r"```mlir\n(.*?)```", text, re.S)[1])
    steps = re.findall(r"^\$ (.*)\n((?:(?!\$ |```).*\n)*)", text, re.M)
    assert steps
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    for command, output in steps:
        done = subprocess.run(
            command,
            shell=True,
            cwd=tmp_path,
            env=os.environ | {"PATH": path},
            capture_output=True,
            text=True,
        )
        assert (done.returncode, done.stdout) == (0, output), done.stderr
