import importlib.util
import runpy
import subprocess
import sys
from pathlib import Path

import pytest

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


def run_with_transformers(name, *arguments):
    for package in "torch", "transformers":
        if not importlib.util.find_spec(package):
            pytest.skip(f"{package} is not installed")
    command = [sys.executable, EXAMPLES / name, *arguments]
    done = subprocess.run(command, capture_output=True, text=True, timeout=600)
    assert done.returncode == 0 and "runs in PyTorch" not in done.stderr, done.stderr
    return done.stdout


def test_embed_sentences():
    output = run_with_transformers("embed_sentences.py")
    assert output == "A compiler turns programs into machine code.\n"


def test_generate_text():
    options = "--model", "distilbert/distilgpt2", "--tokens", "3"
    output = run_with_transformers("generate_text.py", "1, 2, 3, 4, 5,", *options)
    assert output == "1, 2, 3, 4, 5, 6, 7\n"
