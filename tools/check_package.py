"""Installs the last commit as a user would, outside the checkout, and runs it with no C compiler.

python tools/check_package.py PYTHON [--lowest] [--torch] [--pytest ARGUMENTS]

It needs uv and git. `--lowest` takes the oldest release of each dependency that is allowed.
`--torch` then adds that extra, and runs a model through `torch.compile`.
"""

import argparse
import os
import shlex
import subprocess
import sys
import tempfile
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
HELLO = """func.func @main() {
  %x = arith.constant dense<[1.0, 2.0]> : vector<2xf32>
  %y = math.sqrt %x : vector<2xf32>
  vector.print %y : vector<2xf32>
  return
}"""
ROOTS = "( 1, 1.41421 )"
COMPILES = """import torch
model = torch.nn.Sequential(torch.nn.Linear(8, 16), torch.nn.GELU(), torch.nn.LayerNorm(16))
x = torch.randn(4, 8)
torch.testing.assert_close(torch.compile(model, backend="lamina")(x), model(x))
"""
VERSIONS = """import sys; from importlib.metadata import version
names = "llvmlite", "numpy", "scipy", "ml-dtypes"
print(sys.version.split()[0], *(f"{name} {version(name)}" for name in names))
"""


def run(*command: object, **options) -> str:
    words = [*map(str, command)]
    done = subprocess.run(words, text=True, capture_output=True, **options)
    if done.returncode:
        sys.exit(f"{shlex.join(words)} failed:\n{done.stdout}{done.stderr}")
    return done.stdout


def use(environment: Path, clone: Path) -> None:
    """From an empty folder, with only the environment's own programs on PATH."""
    (folder := environment / "work").mkdir()
    (folder / "hello.mlir").write_text(HELLO)
    variables = {"PATH": str(environment / "bin"), "HOME": str(folder)}
    (package,) = environment.glob("lib/*/site-packages/lamina")
    sources = clone / "src/lamina"
    shipped = (package / path.relative_to(sources) for path in sources.rglob("*"))
    if missing := [path for path in (package / "py.typed", *shipped) if not path.exists()]:
        sys.exit(f"the package lacks {missing}")
    for command, expected in [
        ("lamina run hello.mlir", ROOTS),
        ("lamina run hello.mlir --sanitize", ROOTS),
        ("lamina run hello.mlir --interpret", ROOTS),
        ("lamina-opt hello.mlir -convert-vector-to-scf -test-lower-to-llvm -o low.mlir", ""),
        ("lamina-runner low.mlir -entry-point-result=void", ROOTS),
        ("lamina-translate low.mlir -mlir-to-llvmir", "define void @main"),
        ("lamina-opt -version", "Lamina"),
        (f"lamina run {clone}/examples/models/mlp.mlir --random --threads 2", "[["),
        (f"lamina explain {clone}/examples/models/mlp.mlir -o mlp.html", ""),
        (f"python {clone}/examples/first_steps.py", "matches NumPy: True"),
        (f"python {clone}/examples/polynomials.py", "19."),
    ]:
        if expected not in (output := run(*command.split(), cwd=folder, env=variables)):
            sys.exit(f"{command} printed:\n{output}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("python", help="an interpreter, or a version that uv can find")
    parser.add_argument("--lowest", action="store_true")
    parser.add_argument("--torch", action="store_true")
    parser.add_argument("--pytest", metavar="ARGUMENTS", help="also run these tests on the wheel")
    options = parser.parse_args()
    os.environ.pop("PYTHONPATH", None)
    with tempfile.TemporaryDirectory() as name:
        run("git", "clone", ROOT, clone := Path(name, "clone"))
        run("uv", "build", "--out-dir", name, clone)  # The wheel is built from the sdist.
        (wheel,) = Path(name).glob("*.whl")
        for kind, requirement in ("git", f"git+{clone.as_uri()}"), ("wheel", wheel):
            run("uv", "venv", "--python", options.python, environment := Path(name, kind))
            python = environment / "bin/python"
            install = "uv", "pip", "install", "--python", python
            resolution = "lowest" if options.lowest else "highest"
            run(*install, "--resolution", resolution, requirement)
            use(environment, clone)
            if options.torch:  # pip, unlike uv, honours the machine's choice of PyTorch's build.
                run(*install, "pip")
                location = requirement if kind == "git" else wheel.as_uri()
                run(python, "-m", "pip", "install", f"lamina[torch] @ {location}")
                variables = {"PATH": str(python.parent), "HOME": str(environment / "work")}
                run(
                    python,
                    "-W",
                    "error::UserWarning",
                    "-c",
                    COMPILES,
                    cwd=variables["HOME"],
                    env=variables,
                )
            print(f"{kind}: ok on Python {run(python, '-c', VERSIONS)}", end="", flush=True)
        if options.pytest is not None:
            run(*install, "filecheck", "hypothesis", "pytest")
            tests = [python, "-m", "pytest", "-q", *shlex.split(options.pytest)]
            sys.exit(subprocess.run(tests, cwd=clone).returncode)


if __name__ == "__main__":
    main()
