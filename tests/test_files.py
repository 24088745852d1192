"""Runs the RUN lines of every `.mlir` file under `tests`, in this process.

A RUN line is a pipe of `lamina-opt`, `lamina` and a final `FileCheck`. `%s` is the file, `%t` a
scratch path, `not` expects exit status 1, and `2>&1` adds standard error to the output.
"""

import importlib
import io
import re
import shlex
import sys
from itertools import groupby
from pathlib import Path

import pytest
from filecheck.finput import FInput
from filecheck.matcher import Matcher
from filecheck.options import Options
from filecheck.parser import Parser

ROOT = Path(__file__).parent
COMMANDS = {
    "lamina-runner": "lamina.cli.runner",
    "lamina-translate": "lamina.cli.translate",
    "lamina-opt": "lamina.cli.opt",
    "lamina": "lamina.cli.main",
}


def run_lines():
    for path in sorted(ROOT.rglob("*.mlir")):
        lines = re.findall(r"^// RUN: (.*)", path.read_text(), re.M)
        assert lines, f"{path} has no RUN line"
        for number, line in enumerate(lines):
            yield pytest.param(path, line, id=f"{path.relative_to(ROOT)}:{number}")


def file_check(arguments, text):
    prefixes = [word.partition("=")[2] for word in arguments if "-check-prefix" in word]
    options = Options(arguments[0], check_prefixes=",".join(prefixes) or "CHECK")
    assert Matcher(options, FInput("output", text), Parser.from_opts(options)).run() == 0, text


@pytest.mark.parametrize(("path", "line"), list(run_lines()))
def test_file(path, line, capfd, monkeypatch, tmp_path):
    words = [
        w.replace("%s", str(path)).replace("%t", str(tmp_path / "t")) for w in shlex.split(line)
    ]
    text = ""
    for command in [list(group) for is_pipe, group in groupby(words, "|".__eq__) if not is_pipe]:
        if command[0] == "FileCheck":
            file_check(command[1:], text)
            continue
        expected_status = int(command[0] == "not")
        program, *arguments = [word for word in command[expected_status:] if word != "2>&1"]
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(text.encode())))
        status = importlib.import_module(COMMANDS[program]).main(arguments)
        out, err = capfd.readouterr()
        assert status == expected_status, err
        text = out + err * ("2>&1" in command)
