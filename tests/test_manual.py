"""Follows the README and each page of the manual from a new folder.

The Python blocks of a page run in one namespace. Each line of an `sh` block must succeed, and each
`$ command` must print the lines that follow it, where `...` stands for any. An `mlir` block is saved
under the name that ends the sentence before it, or else as script.mlir.
"""

import functools
import importlib.util
import io
import os
import re
import shlex
import shutil
import subprocess
import sys
from contextlib import redirect_stdout
from pathlib import Path

import numpy as np
import pytest
from test_files import COMMANDS

from lamina.cli.main import main

ROOT = Path(__file__).parents[1]
MODEL = """
func.func @forward(%x: tensor<4x8xf32>, %w: tensor<8x32xf32>) -> tensor<4x32xf32> {
  %zeros = arith.constant dense<0.0> : tensor<4x32xf32>
  %y = linalg.matmul ins(%x, %w : tensor<4x8xf32>, tensor<8x32xf32>) outs(%zeros : tensor<4x32xf32>) -> tensor<4x32xf32>
  return %y : tensor<4x32xf32>
}
"""
SCALE = """
func.func @scale(%v: tensor<?xf32>, %k: f32) -> tensor<?xf32> {
  return %v : tensor<?xf32>
}
"""
#: The files that the pages take the reader to have.
FILES = {
    **dict.fromkeys(["model.mlir", "program.mlir", "in.mlir", "old.mlir"], MODEL),
    "scale.mlir": SCALE,
    "test.mlir": "func.func @main() { return }",
}
#: Installing, testing and measuring, and other people's tools.
NOT_RUN = re.compile(r"\b(pip|apt-get|pytest|lit)\s|pytest$|benchmarks/|tests[./]|tools/|\.ci/")
#: Their blocks are fragments, or are run by tests/extend.
PYTHON_NOT_RUN = ("architecture", "extending")
OPTIONAL_PACKAGES = ("torch", "torch_mlir", "transformers", "jax", "iree")
BLOCK = re.compile(r"(?:`(\S+\.mlir)`:\n\n)?^```(\w*)\n(.*?)^```", re.S | re.M)


@functools.cache
def unavailable():
    """The targets, GPU back ends and tools that this machine lacks."""
    with redirect_stdout(listing := io.StringIO()):
        main(["targets"])
    names = re.findall(r"^(?:--gpu )?(\S+) +unavailable", listing.getvalue(), re.M)
    return names + ["cc"] * (not shutil.which("cc"))


def can_run(text):
    return not any(re.search(rf"\b{re.escape(name)}\b", text) for name in unavailable())


def run(command, capfd):
    """The exit status, standard output and standard error. Starting Python is slow, if avoidable."""
    program, *arguments = shlex.split(command, comments=True)
    if program in COMMANDS and not re.search(r"[|&<>$]|--load-plugin", command):
        status = importlib.import_module(COMMANDS[program]).main(arguments)
    else:
        path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
        status = subprocess.call(command, shell=True, env=os.environ | {"PATH": path})
    return status, *capfd.readouterr()


def follow_commands(block, capfd):
    for line in block.replace("\\\n", " ").splitlines():
        command = line.removeprefix("python dev.py ").partition(" # ")[0].strip()
        if command and command[0] != "#" and not NOT_RUN.search(command) and can_run(command):
            status, _, errors = run(command, capfd)
            assert status == 0, f"{command}\n{errors}"


def follow_transcript(block, capfd):
    for command, shown in re.findall(r"^\$ (.*)\n((?:(?!\$ ).*\n)*)", block, re.M):
        if not NOT_RUN.search(command) and can_run(command):
            status, output, errors = run(command, capfd)
            assert status == (": error: " in shown), f"{command}\n{errors}"
            pattern = "(?:.*\n)*".join(map(re.escape, shown.split("...\n")))
            printed = errors if status else output
            assert (re.match if status else re.fullmatch)(pattern, printed), printed


def lacking_packages(block):
    imports = " ".join(re.findall(r"^(?:import|from) .*", block, re.M))
    needed = {*re.findall(r"\w+", imports)} & {*OPTIONAL_PACKAGES}
    return {name for name in needed if not importlib.util.find_spec(name)}


@pytest.mark.parametrize(
    "page", [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))], ids=lambda page: page.stem
)
def test_page(page, tmp_path, monkeypatch, capfd):
    monkeypatch.chdir(tmp_path)
    Path("examples").symlink_to(ROOT / "examples")
    for name, text in FILES.items():
        Path(name).write_text(text)
    names = {"lamina": importlib.import_module("lamina"), "source": MODEL, "__name__": "manual"}
    names |= {"x": np.ones((4, 8), np.float32), "w": np.ones((8, 32), np.float32)}
    lacking = set()
    for name, language, block in BLOCK.findall(page.read_text()):
        if language == "mlir":
            Path(name or "script.mlir").write_text(block)
            Path("both.mlir").write_text(block.replace("} {\n", "} {" + MODEL, 1))
        elif language == "c":
            Path("main.c").write_text(block)
        elif language == "sh":
            follow_commands(block, capfd)
        elif language == "python":
            compile(block, page.name, "exec")
            lacking |= (missing := lacking_packages(block))
            if missing and page.stem == "pytorch":  # All of it builds on its first block.
                break
            if page.stem not in PYTHON_NOT_RUN and can_run(block) and not missing:
                exec(block, names)
                capfd.readouterr()
        else:
            follow_transcript(block, capfd)
    if lacking:
        pytest.skip(f"some examples were not run, for lack of {', '.join(sorted(lacking))}")
