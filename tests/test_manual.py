"""Follows the README and each page of the manual from a new folder.

The Python blocks of a page run in one namespace. Each line of an `sh` block must succeed, and each
`$ command` must print the lines that follow it, where `...` stands for any text. A block is saved
instead if the sentence before it ends with a file's name.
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
#: The files that the pages take the reader to have.
FILES = {
    **dict.fromkeys(["model.mlir", "program.mlir", "in.mlir", "old.mlir"], MODEL),
    "test.mlir": "func.func @main() { return }",
}
#: Installing, testing and measuring, and other people's tools.
NOT_RUN = re.compile(r"\b(pip|apt-get|pytest|lit)\s|pytest$|benchmarks/|tests[./]|tools/|\.ci/")
#: Their blocks are fragments, or are run by tests/extend.
PYTHON_NOT_RUN = ("architecture", "extending", "CONTRIBUTING")
OPTIONAL_PACKAGES = ("torch", "transformers", "jax")
BLOCK = re.compile(r"(?:`(\w+\.(?:mlir|c|py))`:\n\n)?^```(\w*)\n(.*?)^```", re.S | re.M)
PAGES = [*sorted(ROOT.glob("*.md")), *sorted(ROOT.glob("docs/**/*.md"))]
each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)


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
            pattern = "(?s:.*)".join(map(re.escape, re.split(r"(?m)^\.\.\.\n|\.\.\.", shown)))
            printed = errors if status else output
            assert (re.match if status else re.fullmatch)(pattern, printed), printed


def lacking_packages(block):
    imports = " ".join(re.findall(r"^(?:import|from) .*", block, re.M))
    needed = {*re.findall(r"\w+", imports)} & {*OPTIONAL_PACKAGES}
    return {name for name in needed if not importlib.util.find_spec(name)}


@each_page
def test_examples(page, tmp_path, monkeypatch, capfd):
    monkeypatch.chdir(tmp_path)
    Path("examples").symlink_to(ROOT / "examples")
    for name, text in FILES.items():
        Path(name).write_text(text)
    names = {"__name__": "manual"}
    for name, language, block in BLOCK.findall(page.read_text()):
        if name:
            Path(name).write_text(block)
            Path("both.mlir").write_text(block.replace("} {\n", "} {" + MODEL, 1))
        elif language == "sh":
            follow_commands(block, capfd)
        elif language == "python":
            if lacking := lacking_packages(block):
                pytest.skip(f"the rest of the page needs {' and '.join(sorted(lacking))}")
            code = compile(block, page.name, "exec")
            if page.stem not in PYTHON_NOT_RUN:
                exec(code, names)
                capfd.readouterr()
        elif not language:
            follow_transcript(block, capfd)


def prose(page):
    return BLOCK.sub("", page.read_text())


def anchors(page):
    headings = re.findall(r"^#+ (.*)", prose(page), re.M)
    return {re.sub(r"[^\w -]", "", text).lower().replace(" ", "-") for text in headings}


def links(page):
    found = re.findall(r"\]\(([^)#\s]*)#?([^)\s]*)\)", re.sub(r"`[^`\n]*`", "", prose(page)))
    return [((page.parent / path).resolve() if path else page, anchor) for path, anchor in found]


@each_page
def test_links(page):
    broken = [(x, at) for x, at in links(page) if not x.exists() or (at and at not in anchors(x))]
    assert broken == []


def test_the_readme_lists_every_page():
    readme = ROOT / "README.md"
    assert {*PAGES} - {path for path, _ in links(readme)} == {readme}
