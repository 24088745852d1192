"""Text that recurs is read and printed from memory, which must change nothing."""

from pathlib import Path

import pytest

from lamina import ir
from lamina.analysis.verifier import verify
from lamina.text import Parser, parse_module, print_op

ROOT = Path(__file__).parent.parent.parent
PRELUDE = """func.func @f(%a: i32, %b: i32, %x: f32, %i: index, %j: index, %m: memref<4x4xf32>) {
  %p:2 = arith.mului_extended %a, %b : i32
  %0 = arith.subi %a, %b : i32
  %1 = arith.subi %b, %0 : i32
  %s = arith.subi %1, %0 : i32
"""
GENERATE = """{} = tensor.generate {{
^bb0({}: index):
  {} = arith.addf {}, {} : f32
  tensor.yield {} : f32
}} : tensor<4xf32>
"""


def outcome(text):
    try:
        return print_op(parse_module(text), generic=True, locations=True)
    except ir.Error as error:
        return str(error)


@pytest.mark.parametrize(
    "lines",
    [
        "%2 = arith.subi %1, %1 : i32\n%3 = arith.subi %0, %0 : i32",
        "%2 = arith.subi %p#1, %a : i32\n%3 = arith.subi %p#0, %a : i32",
        "%2 = arith.subi %a, %x : i32",
        "%2 = arith.subi %a, %nothing : i32",
        "%2 = arith.subi %a, %last : i32",
        "%1 = arith.subi %a, %b : i32",
        "arith.subi %a, %b : i32",
        "%2 = arith.subi %a, %b : i32\nloc(unknown)",
        "%2 = arith.subi %a, %b : i32 loc(unknown)\n%3 = arith.subi %b, %a : i32 loc(unknown)",
        "%2 = arith.subi %a, %b : i32 // %a\n%3 = arith.subi %a, %b : i32 // %nothing",
        "%2 = arith.subi %a, %b : i32\n%3 = 5",
        "%2 = affine.load %m[%i, %j] : memref<4x4xf32>\n%3 = affine.load %m[%i, %i] : memref<4x4xf32>",
        "%2 = affine.load %m[%i, %i] : memref<4x4xf32>\n%3 = affine.load %m[%j, %i] : memref<4x4xf32>",
        "%2 = arith.constant 1\n%3 = arith.constant 1\n: i8",
        '%2 = "arith.subi"(%a, %b) : (i32, i32) -> i32\n%3 = "arith.subi"(%2, %a) : (i32, i32) -> i32',
    ],
)
def test_lines_that_look_alike(lines, monkeypatch):
    first = lines.split("\n")[0].replace("%1 =", "%2 =")
    check_alike(
        "".join(first.replace("%2 =", f"%w{n} =") + "\n" for n in "abc") + lines, monkeypatch
    )


@pytest.mark.parametrize(
    "names",
    [
        "%r %k %v %x %x %v",
        "%v %k %v %x %x %v",
        "%r %i %v %x %x %v",
        "%r %k %a %x %x %a",
        "%r %k %v %a %a %v",
        "%r %k %v %late %late %v",
        "%r %k %v %x %x %x",
        "%r %k %k %x %x %k",
    ],
)
def test_bodies_that_look_alike(names, monkeypatch):
    earlier = [f"%g{n} %arg %sum %x %x %sum" for n in range(3)]
    check_alike("".join(GENERATE.format(*op.split()) for op in (*earlier, names)), monkeypatch)


def check_alike(lines, monkeypatch):
    text = f"{PRELUDE}{lines}\n%last = arith.subi %a, %b : i32\nreturn\n}}\n"
    remembered = outcome(text)
    monkeypatch.setattr(Parser, "remembers", False)
    assert remembered == outcome(text)


def test_a_model_reads_the_same(monkeypatch):
    text = (ROOT / "examples/models/bert_layer.mlir").read_text()
    remembered = outcome(text)
    monkeypatch.setattr(Parser, "remembers", False)
    assert remembered == outcome(text)
    assert "linalg.generic" in remembered


def test_alike_ops_print_their_own_values():
    pairs = ["%arg0, %arg1", "%0, %0", "%1, %0", "%2, %2", "%arg1, %3"]
    lines = [f'    %{n} = arith.subi {p} {{a = "{{0}}"}} : i32\n' for n, p in enumerate(pairs)]
    head, tail = "module {\n  func.func @f(%arg0: i32, %arg1: i32) {\n", "    return\n  }\n}\n"
    text = head + "".join(lines) + tail
    assert print_op(parse_module(text)) == text


def test_an_op_is_verified_in_its_own_place():
    """The second return has the first one's blueprint, and is wrong only for its function."""
    text = "func.func @f() {\n return\n}\nfunc.func @g() -> i32 {\n return\n}"
    with pytest.raises(ir.Error, match=":5:2"):
        verify(parse_module(text))
