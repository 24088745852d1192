"""Runs a command in the project's environment, which it first sets up in .venv if need be.

python dev.py lamina run examples/models/mlp.mlir --random --time
python dev.py pytest
"""

import os
import subprocess
import sys
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parent
ENVIRONMENT = ROOT / ".venv"
PROGRAMS = ENVIRONMENT / "bin"


def set_up() -> None:
    lock = ROOT / "requirements.lock"
    wanted = f"{ROOT}\n{lock.read_text()}{(ROOT / 'pyproject.toml').read_text()}"
    installed = ENVIRONMENT / "installed.txt"
    if installed.exists() and installed.read_text() == wanted:
        return
    print(f"Setting up {ENVIRONMENT}", file=sys.stderr)
    venv.create(ENVIRONMENT, with_pip=True, symlinks=True)
    install = ["-m", "pip", "install", "--quiet", "--requirement", lock, "--editable", ROOT]
    if subprocess.run([PROGRAMS / "python", *install], stdout=sys.stderr).returncode:
        sys.exit("error: pip could not install the project")
    installed.write_text(wanted)


def main() -> None:
    if len(sys.argv) < 2:
        sys.exit(__doc__)
    set_up()
    os.environ["PATH"] = f"{PROGRAMS}{os.pathsep}{os.environ['PATH']}"
    try:
        os.execvp(sys.argv[1], sys.argv[1:])
    except OSError as error:
        sys.exit(f"error: cannot run '{sys.argv[1]}': {error.strerror}")


if __name__ == "__main__":
    main()
