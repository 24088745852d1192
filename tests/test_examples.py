import importlib.util
import runpy
import shutil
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


def test_dask_embeddings():
    output = run_with_transformers("cluster/dask_embeddings.py")
    assert output == "matches PyTorch: True\none copy of the model for each worker: True\n"


@pytest.mark.skipif(not shutil.which("cc"), reason="needs a C compiler")
def test_a_pretrained_model_is_called_from_c(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    expected = run_with_transformers("ship/export_embedder.py")
    assert main(["build", "embedder.pt2", "-o", "libembedder.so", "--prefix", "embedder_"]) == 0
    subprocess.run(
        ["cc", EXAMPLES / "ship/embed.c", "-I.", "./libembedder.so", "-o", "embed"], check=True
    )
    good, bad = (
        subprocess.run(["./embed", "101", token, "2088", "102"], capture_output=True, text=True)
        for token in ("7592", "99999")
    )
    assert [*map(float, good.stdout.split())] == pytest.approx(
        [*map(float, expected.split())], abs=2e-4
    )
    assert bad.returncode == 1 and "error: " in bad.stderr and "99999" in bad.stderr
