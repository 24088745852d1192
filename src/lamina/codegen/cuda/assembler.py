"""Runs NVIDIA's `ptxas` for its diagnostics and statistics. The driver has its own assembler."""

import shlex
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from lamina import ir
from lamina.rewrite.passes import DEBUG_TOPICS


def run_ptxas(ptx: str, chip: str, options: str, loc: ir.Location) -> None:
    """Assemble PTX with `ptxas`, and forward its messages to standard error."""
    if (tool := shutil.which("ptxas")) is None:
        raise ir.Error("ptxas-cmd-options needs ptxas on PATH: install the CUDA toolkit", loc)
    try:
        words = shlex.split(options)
    except ValueError as error:
        raise ir.Error(f"cannot read the options of ptxas: {error}") from None
    with tempfile.TemporaryDirectory() as folder:
        (source := Path(folder, "kernels.ptx")).write_text(ptx)
        command = [
            tool,
            "-arch",
            chip,
            str(source),
            "-o",
            str(source.with_suffix(".cubin")),
            *words,
        ]
        if "serialize-to-binary" in DEBUG_TOPICS.get():
            print(shlex.join(command), file=sys.stderr)
        done = subprocess.run(
            command, capture_output=True, text=True, errors="replace", check=False
        )
    if done.returncode:
        raise ir.Error(f"ptxas fails: {done.stderr.strip()}", loc)
    print(done.stdout + done.stderr, end="", file=sys.stderr)
