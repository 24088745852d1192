import os
import subprocess
import sys
from pathlib import Path

import pytest

from lamina import plugins
from lamina.cli import opt

EXAMPLE = (Path(__file__).parents[2] / "examples/polynomials.py").read_text()
PROGRAM = """func.func @main() -> f32 {
  %x = arith.constant 3.0 : f32
  %y = poly.eval [0, 2, 1] at %x : f32
  return %y : f32
}"""


@pytest.fixture
def command(tmp_path):
    """Runs a command in a process of its own, since a plug-in cannot be unloaded."""
    (tmp_path / "poly.py").write_text(EXAMPLE)

    def run(name, *arguments, text=PROGRAM):
        script = f"import sys; from lamina.cli.{name} import main; sys.exit(main())"
        done = subprocess.run(
            [sys.executable, "-c", script, *arguments],
            input=text,
            text=True,
            capture_output=True,
            cwd=tmp_path,
        )
        return done.stdout + done.stderr

    return run


def install(folder, module):
    (info := folder / "demo-1.0.dist-info").mkdir()
    (info / "METADATA").write_text("Name: demo\nVersion: 1.0\n")
    (info / "entry_points.txt").write_text(f"[lamina.plugins]\nmine = {module}\n")


def test_the_flag_may_follow_the_pass(command):
    assert "arith.mulf" in command("opt", "-poly-to-arith", "--load-pass-plugin=poly.py")


def test_the_runner_takes_a_module(command):
    assert command("runner", "--load-dialect-plugin", "poly") == "7.000000e+00\n"


def test_an_installed_plugin_is_never_stale(command, tmp_path):
    install(tmp_path, "poly")
    assert command("main", "run", "-") == "7.0\n"
    (tmp_path / "poly.py").write_text(EXAMPLE.replace("arith.AddF(", "arith.MaximumF("))
    assert command("main", "run", "-") == "6.0\n"


def test_a_rule_for_a_builtin_op_is_not_hidden_by_the_cache(command, tmp_path):
    (tmp_path / "rule.py").write_text(
        "from lamina.extend import *\n"
        "canonical_rules('arith').add(arith.NegF)(lambda op, rw: op.operands[0])\n"
    )
    text = "func.func @f(%x: f32) -> f32 { %y = arith.negf %x : f32\nreturn %y : f32 }"
    plain = "main", "run", "-", "--input", "2.0"
    assert command(*plain, text=text) == "-2.0\n"
    assert command(*plain, "--load-plugin", "rule.py", text=text) == "2.0\n"


def test_an_installed_pass_is_a_flag(command, tmp_path):
    install(tmp_path, "poly")
    assert "arith.mulf" in command("opt", "-poly-to-arith")


def test_a_broken_installed_plugin_is_loaded_only_when_needed(command, tmp_path):
    install(tmp_path, "absent")
    assert command("opt", "-cse", text="") == "module {\n}\n\n"
    assert "cannot load the plug-in 'mine' of the package 'demo': Module" in command("opt")


@pytest.mark.parametrize(
    ("code", "message"),
    [
        ("def f(:", "broken.py:2:7: error: cannot load the plug-in"),
        ("1 / 0", "broken.py:2:1: error: cannot load the plug-in"),
        ("class A(OpDef, name='cf.br'): pass", "the op 'cf.br' is declared twice"),
        ("define_pass('symbol-dce')(lambda op: None)", "the pass 'symbol-dce' is defined twice"),
        (
            "define_pass('fail')(lambda op: op.nothing)",
            "broken.py:2:1: error: a plug-in failed with",
        ),
    ],
)
def test_a_broken_plugin_is_an_error(code, message, tmp_path, capfd, monkeypatch):
    monkeypatch.setattr(plugins, "_packages", set())
    monkeypatch.setattr(plugins, "_names", set())
    monkeypatch.setattr("lamina.rewrite.passes._passes", {})
    (path := tmp_path / "broken.py").write_text(f"from lamina.extend import *\n{code}\n")
    assert opt.main([os.devnull, f"--load-plugin={path}", "-fail"]) == 1
    assert message in capfd.readouterr().err


@pytest.mark.parametrize(
    ("name", "message"),
    [("absent.py", "No such file"), ("absent", "No module named"), ("libPass.so", "is neither")],
)
def test_a_missing_plugin_is_an_error(name, message, capfd, monkeypatch):
    monkeypatch.setattr(plugins, "_packages", set())
    assert opt.main([os.devnull, "--load-plugin", name]) == 1
    assert message in capfd.readouterr().err


def test_a_mistake_in_a_syntax_names_the_op(command, tmp_path):
    (tmp_path / "poly.py").write_text(EXAMPLE.replace("$point", "$x"))
    output = command("opt", "--load-plugin=poly.py")
    assert output.startswith("error: a plug-in failed with MisuseError: the syntax of poly.eval")
