"""Each `<dialect>.mlir` is spelled as `mlir-opt` prints it, and has all the dialect's ops."""

import pkgutil
from pathlib import Path

import pytest

from lamina import dialects
from lamina.analysis.verifier import verify
from lamina.spec import registry
from lamina.text import parse_module, print_op

HERE = Path(__file__).parent
DIALECTS = [m.name for m in pkgutil.iter_modules(dialects.__path__) if m.name[0] != "_"]
FILES = [path for name in DIALECTS if (path := HERE / f"{name}.mlir").exists()]


def code_lines(text):
    return [line.rstrip() for line in text.splitlines() if line and not line.startswith("//")]


@pytest.mark.parametrize(
    "path", [path for path in FILES if "FileCheck" not in path.read_text()], ids=lambda p: p.stem
)
@pytest.mark.parametrize("generic", [False, True])
def test_text_survives(path, generic):
    text = path.read_text()
    module = parse_module(print_op(parse_module(text), generic=generic))
    verify(module)
    assert code_lines(print_op(module)) == code_lines(text)


@pytest.mark.parametrize("dialect", [path.stem for path in FILES])
def test_every_op_is_in_a_file(dialect, printed_ops):
    registry.load_dialect(dialect)
    declared = {name for name in registry.loaded_ops() if name.startswith(f"{dialect}.")}
    assert declared - printed_ops == set()


@pytest.fixture(scope="module")
def printed_ops():
    return {op.name for path in FILES for op in parse_module(path.read_text()).walk()}
