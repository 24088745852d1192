"""Matrix Market and FROSTT files: `sparse_tensor.new` and `out`, `--input` and `--output`."""

from pathlib import Path

import numpy as np
import pytest
import scipy.io
import scipy.sparse as sp

import lamina
from lamina import ir
from lamina.cli.main import main
from lamina.cli.sparse_files import file_of, read_tensor
from lamina.text import parse_type

CSR = "#sparse_tensor.encoding<{ map = (i, j) -> (i : dense, j : compressed) }>"
BANNER = "%%MatrixMarket matrix coordinate real general\n"
CLEAN = BANNER + "% A comment.\n2 3 4\n2 1 -2.5\n1 3 1\n2 1 0.5\n1 1 1e2\n"
DENSE = [[100, 0, 1], [-2, 0, 0]]


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def read(text, type="?x?xf64", name="a.mtx"):
    Path(name).write_bytes(text if isinstance(text, bytes) else text.encode())
    return read_tensor(name, parse_type(f"tensor<{type}>")).tolist()


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r").replace(" ", "\t"),
        CLEAN.upper(),
        "\n" + CLEAN.replace("\n", " \n\n  "),
        CLEAN.rstrip(),
        "%%MatrixMarket matrix array integer general\n2 3\n100\n-2\n0\n0\n+1\n0\n",
    ],
)
def test_a_file_as_people_save_it(text):
    assert read(text) == DENSE


def test_frostt_with_and_without_a_header():
    assert read("# Extended.\n2 1\n2 3\n1 2 5\n", name="a.tns") == [[0, 5, 0], [0, 0, 0]]
    assert read("1 2 5\n", name="a.tns") == [[0, 5]]
    assert read("1 2 5\n", "2x?xf64", "a.tns") == [[0, 5], [0, 0]]
    assert read("1 1\n3\n2 5\n", "?xi8", "a.tns") == [0, 5, 0]
    assert read("1 1\n3 5\n", "?xi8", "a.tns") == [1, 0, 5]
    assert read("1 2 3\n2 4\n", "?xcomplex<f32>", "a.tns") == [2 + 3j, 4]


@pytest.mark.parametrize("symmetry", ["symmetric", "skew-symmetric", "hermitian"])
@pytest.mark.parametrize("cls", [np.array, sp.coo_array])
def test_input_gives_the_full_matrix(symmetry, cls):
    lower = np.tril(np.arange(16).reshape(4, 4) * (1 + 2j), -1)
    upper = {"symmetric": lower, "skew-symmetric": -lower, "hermitian": lower.conj()}[symmetry].T
    full = lower + upper + np.eye(4) * (symmetry != "skew-symmetric")
    scipy.io.mmwrite("full.mtx", cls(full), symmetry=symmetry)
    assert read(Path("full.mtx").read_text(), "?x?xcomplex<f64>") == full.tolist()


def test_integers_are_exact():
    assert read(BANNER + f"1 2 2\n1 1 {2**63 - 1}\n1 2 -3.0e1\n", "?x?xi64") == [[2**63 - 1, -30]]
    assert read(BANNER.replace("real", "pattern") + "1 2 1\n1 2\n", "?x?xi1") == [[False, True]]


@pytest.mark.parametrize(
    ("text", "type", "message"),
    [
        (BANNER + "2 2 1\n3 1 1\n", "?x?xf64", ":3: expected an index in the range from 1 to 2"),
        (BANNER + "2 2 1\n1 1.5 1\n", "?x?xf64", ":3: expected an index .* found '1.5'"),
        (BANNER + "2 2 1\n1 1 1,5\n", "?x?xf64", ":3: expected a number, found '1,5'"),
        (BANNER + "2 2 1\n1 1\n2\n", "?x?xf64", ":3: expected a number, found the end of the line"),
        (BANNER + "2 2 1\n1 1 1 1\n", "?x?xf64", ":3: expected the end of the line"),
        (BANNER + "2 2 0\n1 1 1\n", "?x?xf64", ":3: expected no more than the header's 0"),
        (BANNER + f"2 2 {10**15}\n1 1 1\n", "?x?xf64", f":4: expected entry 2 of {10**15}"),
        (BANNER + "2 2 1\n1 1 0.5\n", "?x?xi32", ":3: expected an integer"),
        (BANNER + "2 2 1\n1 1 256\n", "?x?xi8", ":3: expected an integer from -128 to 255"),
        (BANNER + "2 2 1\n1 1 -1\n", "?x?xui8", ": it has the value -1"),
        (BANNER + "2 2 0\n", "2x3xf64", ":2: expected the size 3, .* found '2'"),
        (BANNER + "2 2 0\n", "?x?x?xf64", ":1: expected an object of the tensor's rank, 3"),
        (BANNER.replace("real", "complex"), "?x?xf64", ":1: .*for a complex tensor"),
        (BANNER.replace("general", "symmetric") + "2 3 0", "?x?xf64", ":2: expected a square"),
        ("2 2 0\n", "?x?xf64", ":1: expected '%%MatrixMarket'"),
        ("", "?x?xf64", ": the file is empty"),
        (CLEAN.encode("utf-16"), "?x?xf64", ": this is not ASCII or UTF-8"),
    ],
)
def test_a_fault_names_the_file_and_the_cause(text, type, message):
    with pytest.raises(ir.Error, match="a.mtx" + message):
        read(text, type)


@pytest.mark.parametrize("name", ["out.mtx", "out.tns"])
@pytest.mark.parametrize(
    ("array", "type"),
    [
        (np.array([[0, 1 / 3], [1e-30, 0]], np.float32), "?x?xf32"),
        (np.array([[0, 1 / 3 + 2j, 0]]), "?x?xcomplex<f64>"),
        (np.array([False, True, False]), "?xi1"),
    ],
)
def test_what_is_written_reads_back(name, array, type):
    assert read(file_of(name, array), type, name) == array.tolist()


@pytest.fixture(scope="module")
def copy():
    return lamina.compile(f"""
func.func private @getTensorFilename(index) -> !llvm.ptr
func.func @copy() -> tensor<?x?xf32, {CSR}> {{
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %source = call @getTensorFilename(%c0) : (index) -> !llvm.ptr
  %a = sparse_tensor.new %source : !llvm.ptr to tensor<?x?xf32, {CSR}>
  %dest = call @getTensorFilename(%c1) : (index) -> !llvm.ptr
  sparse_tensor.out %a, %dest : tensor<?x?xf32, {CSR}>, !llvm.ptr
  return %a : tensor<?x?xf32, {CSR}>
}}""").copy


def test_new_and_out(copy, monkeypatch):
    monkeypatch.delenv("TENSOR0", raising=False)
    with pytest.raises(lamina.Error, match="TENSOR0 must name"):
        copy()
    monkeypatch.setenv("TENSOR0", "a.mtx")
    monkeypatch.setenv("TENSOR1", "no/b.tns")
    with pytest.raises(lamina.Error, match=r":7:8: error: a\.mtx: No such file"):
        copy()
    Path("a.mtx").write_text(CLEAN.replace("1 3 1", "1 3 0.123456789"))
    with pytest.raises(lamina.Error, match=r":9:3: error: no/b\.tns: No such file"):
        copy()
    monkeypatch.setenv("TENSOR1", "b.tns")
    copy()
    entries = "1 1 100\n1 3 0.12345679\n2 1 -2\n"
    assert Path("b.tns").read_text() == "# extended FROSTT format\n2 3\n2 3\n" + entries
    Path("a.mtx").write_text(BANNER.replace("general", "symmetric") + "2 2 1\n2 1 3\n")
    assert copy().toarray().tolist() == [[0, 3], [3, 0]]


def test_the_run_command(capsys):
    a = f"tensor<?x?xf64, {CSR}>"
    Path("f.mlir").write_text(f"""
func.func @f(%a: {a}, %x: tensor<?xf64>) -> ({a}, tensor<?xf64>) {{
  return %a, %x : {a}, tensor<?xf64>
}}""")
    Path("a.MTX").write_text(CLEAN)
    Path("x.mtx").write_text("%%MatrixMarket matrix array real general\n2 1\n0\n7\n")
    run = ["run", "f.mlir", "--input"]
    assert main([*run, "a.MTX", "--input", "x.mtx", "--output", "b.npz", "--output", "y.npy"]) == 0
    assert np.load("y.npy").tolist() == [0, 7]
    assert main([*run, "b.npz", "--random", "--output", "c.mtx", "--output", "y.tns"]) == 0
    assert scipy.io.mmread("c.mtx").toarray().tolist() == DENSE
    assert (
        main([*run, "c.mtx", "--random", "--interpret", "--output", "d.npy", "--output", "y"]) == 0
    )
    assert np.load("d.npy").tolist() == DENSE
    assert main(["run", "f.mlir", "--random"]) == 0
    assert "shape (8, 8)" in capsys.readouterr().out
    assert main(["check", "f.mlir"]) == 0
    assert main([*run, "y.npy", "--random"]) == 1
    assert "argument 0 of @f must have the shape" in capsys.readouterr().err
