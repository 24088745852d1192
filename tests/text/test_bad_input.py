import gc
import random
import re
import sys
from pathlib import Path

import pytest

from lamina import ir
from lamina.analysis.verifier import verify
from lamina.cli import opt
from lamina.text import decode_source, parse_module, print_op, room_for_ir

CLEAN = "func.func @f(%a: i32) -> i32 { // caf\xe9\n  return %a : i32\n}\n"


def error_of(text):
    with pytest.raises(ir.Error) as caught, room_for_ir():
        verify(parse_module(ir.Source(text, "in.mlir"), allow_unregistered=True))
    return str(caught.value)


def test_an_error_shows_the_line_and_a_caret():
    assert error_of("func.func @f() {\n\treturn %x : i32\n}").splitlines() == [
        "in.mlir:2:9: error: the value '%x' is not defined",
        "\treturn %x : i32",
        "\t       ^",
    ]


@pytest.mark.parametrize(
    ("text", "start"),
    [
        ('"a.b"() : () -> tensor<4xf32', "1:29: error: expected '>', found the end of the input"),
        ('"a.b"() {x = "open} : () -> ()', "1:14: error: this string is not closed"),
        (
            '"a.b"() {x = 256 : i8} : () -> ()',
            "1:14: error: this integer is out of the range of i8",
        ),
        ("func.fun @f()", "1:1: error: there is no op 'func.fun'; did you mean 'func.func'?"),
        ("\1\2", "1:1: error: unexpected character"),
        ("ML\udcefR\r", "1:1: error: this is MLIR bytecode"),
        (
            "func.func @f() -> i1 {\n%a = arith.addi %b, %b : i1\n%b = arith.constant true\nreturn %a : i1}",
            "2:6: error: 'arith.addi' op has an operand (0) that does not dominate",
        ),
        (
            "%a = arith.constant true\nfunc.func @f() -> i1 {\nreturn %a : i1}",
            "3:1: error: 'func.return' op uses a value from outside",
        ),
    ],
)
def test_message(text, start):
    assert error_of(text).startswith(f"in.mlir:{start}")


@pytest.mark.parametrize(
    "data",
    [
        CLEAN.replace("\n", "\r\n").encode(),
        CLEAN.replace("\n", "\r").encode(),
        CLEAN.encode("utf-8-sig"),
        CLEAN.encode("latin-1"),
        CLEAN.replace(" ", "\t").rstrip().encode(),
    ],
)
def test_files_as_people_save_them(data):
    assert print_op(parse_module(decode_source(data, "f"))) == print_op(parse_module(CLEAN))


@pytest.mark.parametrize(
    "text",
    [
        '"a.b"() ({' * 200_000,
        '"a.b"() : () -> ' + "tuple<" * 200_000,
        "#a = " + "[" * 200_000,
        "#a = affine_map<(i) -> (" + "(" * 200_000,
        "#a = affine_map<(i) -> (i" + " floordiv 3" * 200_000,
        "#a0 = 1\n" + "".join(f"#a{i + 1} = [#a{i}, #a{i}]\n" for i in range(100)),
        "#a = " + "9" * 200_000,
    ],
    ids=lambda text: text[:24],
)
def test_past_a_limit_the_message_names_it(text):
    assert re.search(r"error: .* may .*at most", error_of(text))


def test_a_thousand_nested_regions_work_and_leave_python_as_it_was(tmp_path, capfd):
    path = tmp_path / "deep.mlir"
    path.write_text('"a.b"() ({' * 1000 + "}) : () -> ()" * 1000)
    before = sys.getrecursionlimit(), gc.isenabled()
    assert opt.main([str(path), "-allow-unregistered-dialect", "-canonicalize", "-cse"]) == 0
    assert capfd.readouterr().out.count('"a.b"') == 1000
    assert (sys.getrecursionlimit(), gc.isenabled()) == before


def test_a_failed_run_leaves_the_output_file(tmp_path, capfd):
    (tmp_path / "in.mlir").write_text("nonsense")
    (tmp_path / "out.mlir").write_text("precious")
    assert opt.main([str(tmp_path / "in.mlir"), "-o", str(tmp_path / "out.mlir")]) == 1
    assert (tmp_path / "out.mlir").read_text() == "precious"
    assert "in.mlir:1:1: error:" in capfd.readouterr().err


def mutate(text, rng):
    tokens = re.findall(r"[%@^#!]?[\w.]+|\S", text)
    at, other = rng.randrange(len(tokens)), rng.choice(tokens)
    alike = rng.choice([token for token in tokens if token[0] == tokens[at][0]])
    tokens[at] = rng.choice(["", other, alike, alike, f"{tokens[at]} {other}", "0", "-1", "i32"])
    return re.sub(r"- >", "->", " ".join(tokens))


def test_mutated_files_are_accepted_or_refused_with_a_location():
    rng, refused = random.Random(0), 0
    files = sorted((Path(__file__).parents[1] / "dialects").rglob("*.mlir"))
    text = re.sub(r"//.*", "", "\n".join(path.read_text() for path in files))
    functions = re.findall(r"^func\.func .*?^\}", text, re.M | re.S)
    for _ in range(1500):
        try:
            verify(module := parse_module(mutate(rng.choice(functions), rng)))
            print_op(module)
        except ir.Error as error:
            assert isinstance(error.loc, ir.SourceLoc)
            refused += 1
    assert refused
