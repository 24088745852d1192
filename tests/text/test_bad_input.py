import gc
import sys

import pytest

import lamina
from lamina import ir
from lamina.analysis.verifier import verify
from lamina.cli import opt
from lamina.text import decode_source, parse_module, print_op, raised_recursion_limit

CLEAN = "func.func @f(%a: i32) -> i32 { // caf\xe9\n  return %a : i32\n}\n"


def error_of(text):
    with pytest.raises(ir.Error) as caught, raised_recursion_limit():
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
        ("module\xa0{}", "1:7: error: unexpected character U+00A0 (no-break space)"),
        ('"a.\udcff"() : () -> ()', "1:1: error: an op's name can have only printable"),
        ('"a.b"() {x = "\ud800"} : () -> ()', "1:14: error: this string has half of a surrogate"),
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


@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
def test_lines_are_counted_whatever_ends_them(end):
    assert error_of(f"{end}// note{end}  oops{end}").splitlines()[::2] == [
        "in.mlir:3:3: error: there is no op 'oops'",
        "  ^",
    ]


def test_an_integer_too_long_for_decimal_is_printed_in_hex():
    text = f'module attributes {{a.b = dense<"0x{"11" * 2000}"> : tensor<i16000>}} {{}}'
    assert f"dense<0x{'11' * 2000}>" in str(lamina.parse(text))


def test_strings_keep_what_is_not_ascii():
    module = lamina.parse('module attributes {a.b = "caf\xe9 \u6a21"} {}')
    assert r'"caf\C3\A9 \E6\A8\A1"' in str(module)


@pytest.mark.parametrize(
    ("data", "cause"),
    [(CLEAN.encode("utf-16"), "UTF-16"), (b"\x89PNG\r\n", "binary"), (b"\x7fELF", "MLIR text")],
)
def test_other_kinds_of_file(data, cause, tmp_path):
    (path := tmp_path / "in.mlir").write_bytes(data)
    with pytest.raises(lamina.Error, match=f"in.mlir:1:1: error: .*{cause}"):
        lamina.parse(path)


@pytest.mark.parametrize(
    ("text", "advice"),
    [
        ("func.func @f(%a: !torch.vtensor<[4],f32>) {}", "the PyTorch model itself"),
        ("%c = mhlo.constant dense<1.0> : tensor<f32>", "hlo-legalize-to-stablehlo"),
        ("%c = airth.constant true", "did you mean 'arith'"),
        ("%c = toy.constant 1", "-allow-unregistered-dialect"),
        ("models/mlp.mlir", r"pass pathlib.Path\('models/mlp.mlir'\)"),
    ],
)
def test_the_message_says_what_to_do(text, advice):
    with pytest.raises(lamina.Error, match=advice):
        lamina.parse(text)


def test_a_thousand_nested_regions_work_and_leave_python_as_it_was(tmp_path, capfd):
    path = tmp_path / "deep.mlir"
    path.write_text('"a.b"() ({' * 1000 + "}) : () -> ()" * 1000)
    before = sys.getrecursionlimit(), gc.isenabled()
    assert opt.main([str(path), "-allow-unregistered-dialect", "-canonicalize", "-cse"]) == 0
    assert capfd.readouterr().out.count('"a.b"') == 1000
    assert (sys.getrecursionlimit(), gc.isenabled()) == before
