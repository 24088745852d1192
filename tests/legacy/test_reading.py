"""When old spellings are taken, what is said of them, and that broken ones give errors."""

import random
import re
import subprocess
import sys
import warnings
from pathlib import Path

import pytest

import lamina


def test_each_kind_of_spelling_warns_once_at_its_first_place():
    with pytest.warns(FutureWarning) as caught:
        module = lamina.parse("\nfunc private @f()\nfunc private @g()")
    assert [str(warning.message).splitlines()[0] for warning in caught] == [
        "<string>:2:1: warning: 'func' is old MLIR; MLIR 22 has 'func.func'"
    ]
    assert "func.func private @g()" in str(module)


def test_an_old_file_is_told_its_own_fault():
    with pytest.raises(lamina.Error, match=r"<string>:2:.*'%x' is not defined"):
        lamina.parse("func @f() -> f32 {\n return %x : f32 }")


def test_what_may_be_a_mistake_stays_an_error():
    text = """func.func @f(%x: f64, %m: memref<2xf32>) {
      linalg.fill ins(%x : f64) outs(%m : memref<2xf32>)
      return
    }"""
    with pytest.raises(lamina.Error, match=r"(?s)needs a scalar.*lamina upgrade"):
        lamina.parse(text)


def test_only_declared_utilities_are_renamed():
    text = """func.func private @print_memref_f32(memref<*xf32>)
    func.func @print_memref_f64() { return }"""
    with pytest.warns(FutureWarning, match="@printMemrefF32"):
        printed = str(lamina.parse(text))
    assert "@printMemrefF32(" in printed and "@print_memref_f64(" in printed


def test_current_input_does_not_load_the_package():
    code = "import sys, lamina; lamina.parse('module {}'); print('lamina.frontends.legacy' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "False\n"


@pytest.mark.parametrize("name", ["early", "late", "generic", "typed_pointers"])
def test_damaged_files_give_only_located_errors(name):
    text = re.sub(r"//.*", "", Path(__file__).with_name(f"{name}.mlir").read_text())
    words, draw, refused = re.findall(r"[%\w.]+|\s+|.", text), random.Random(name), 0
    for _ in range(25):
        damaged = list(words)
        damaged[draw.randrange(len(words))] = draw.choice([*words, *[""] * len(words)])
        try:
            with warnings.catch_warnings(action="ignore"):
                lamina.parse("".join(damaged))
        except lamina.Error as error:
            assert str(error).startswith("<string>:")
            refused += 1
    assert refused
