"""SciPy arrays as arguments and results."""

import subprocess
import sys

import numpy as np
import pytest
import scipy.sparse as sp

import lamina
from lamina.runtime.sparse.passing import Passing
from lamina.text import parse_type

CSR = "(i, j) -> (i : dense, j : compressed)"
BSR = (
    "(i, j) -> (i floordiv 2 : dense, j floordiv 3 : compressed, i mod 2 : dense, j mod 3 : dense)"
)
COO = "(i, j) -> (i : compressed(nonunique), j : singleton)"
TWO_OF_FOUR = "(i, j) -> (i : dense, j floordiv 4 : dense, j mod 4 : structured[2, 4])"
#: With the format in which each comes back.
MATRICES = {
    CSR: "csr",
    BSR: "bsr",
    COO: "coo",
    TWO_OF_FOUR: "csr",
    "(i, j) -> (j : dense, i : compressed)": "csc",
    "(i, j) -> (i : batch, j : compressed)": "csr",
    "(i, j) -> (i : compressed, j : compressed)": "coo",
    "(i, j) -> (i : compressed, j : dense)": "coo",
    "(i, j) -> (j : dense, i : dense)": "csc",
    "(i, j) -> (i : dense, j : loose_compressed)": "csr",
    "(i, j) -> (j : compressed(nonunique), i : singleton(soa))": "coo",
    "(i, j) -> (i : compressed(nonunique, nonordered), j : singleton(nonunique, nonordered))": "coo",
    "(i, j) -> (i : dense, j floordiv 3 : compressed, j mod 3 : dense)": "bsr",
    "(i, j) -> (j floordiv 5 : dense, i floordiv 3 : compressed, j mod 5 : dense, i mod 3 : dense)": "csc",
}


def tensor(map, shape="?x?", element="f64", widths=32):
    options = f"posWidth = {widths}, crdWidth = {widths}"
    return f"tensor<{shape}x{element}, #sparse_tensor.encoding<{{ map = {map}, {options} }}>>"


def passing(*arguments, **options):
    return Passing(parse_type(tensor(*arguments, **options)))


def sample():
    """No four neighbours in a row have more than two entries, and one row is empty."""
    dense = np.random.default_rng(0).integers(0, 4, (4, 12)).astype(float)
    dense[:, 1::2] = dense[2] = 0
    return dense


def scrambled(dense):
    """A CSR array with each entry as two halves, in falling order."""
    whole = sp.csr_array(dense[:, ::-1])
    parts = np.repeat(whole.data / 2, 2), np.repeat(dense.shape[1] - 1 - whole.indices, 2)
    return sp.csr_array((*parts, whole.indptr * 2), dense.shape)


def given_forms(dense):
    backwards = sp.dok_array(dense.shape)
    for place in np.argwhere(dense)[::-1]:
        backwards[tuple(place)] = dense[tuple(place)]
    classes = sp.csr_array, sp.csc_matrix, sp.coo_matrix, sp.lil_array, sp.dia_array, np.array
    yield from (cls(dense) for cls in classes)
    yield from (sp.bsr_array(dense, blocksize=size) for size in [(2, 3), (2, 2)])
    yield from (scrambled(dense), scrambled(dense).tocoo(), backwards, backwards.tocoo())


@pytest.mark.parametrize("map", MATRICES)
def test_any_format_goes_into_any_encoding_and_back(map):
    way, dense = passing(map), sample()
    for given in given_forms(dense):
        back = way.from_fields(way.to_fields("it", given))
        assert isinstance(back, sp.sparray) and back.format == MATRICES[map]
        np.testing.assert_array_equal(back.toarray(), dense)
    assert way.from_fields(way.to_fields("it", sp.csr_array((4, 12)))).count_nonzero() == 0


def test_compiled_code_agrees_on_the_fields():
    chosen = [BSR, TWO_OF_FOUR, *list(MATRICES)[-5:]]
    types = ", ".join(map(tensor, chosen))
    dense = ", ".join(["tensor<?x?xf64>"] * len(chosen))
    names = range(len(chosen))
    arguments = ", ".join(f"%a{n}: {tensor(map)}" for n, map in enumerate(chosen))
    body = "\n".join(
        f"%d{n} = sparse_tensor.convert %a{n} : {tensor(map)} to tensor<?x?xf64>\n"
        f"%s{n} = sparse_tensor.convert %x : tensor<?x?xf64> to {tensor(map)}"
        for n, map in enumerate(chosen)
    )
    results = ", ".join(f"%{kind}{n}" for kind in "ds" for n in names)
    program = lamina.compile(
        f"func.func @f(%x: tensor<?x?xf64>, {arguments}) -> ({dense}, {types}) {{\n"
        f"{body}\nreturn {results} : {dense}, {types} }}"
    )
    for result in program.f(sample(), *[scrambled(sample())] * len(chosen)):
        np.testing.assert_array_equal(sp.coo_array(result).toarray(), sample())


@pytest.mark.parametrize(
    "map",
    [
        "(i) -> (i : compressed)",
        "(i, j, k) -> (k : compressed, i : compressed, j : compressed)",
        "(i, j, k) -> (i : dense, j : compressed(nonunique), k : singleton)",
        "(i, j, k) -> (i : compressed(nonunique), j : singleton, k : dense)",
        "(i, j, k) -> (j : compressed(nonunique), k : singleton(nonunique), i : singleton)",
    ],
)
def test_other_ranks(map):
    dense = sample().reshape((4, 3, 4) if "k" in map else -1)
    way = passing(map, "x".join("?" * dense.ndim), widths=8)
    back = way.from_fields(way.to_fields("it", sp.coo_array(dense)))
    np.testing.assert_array_equal(back.toarray(), dense)


def test_matching_arrays_are_not_copied():
    for map, given in [
        (CSR, sp.csr_matrix(sample())),
        (BSR, sp.bsr_array(sample(), blocksize=(2, 3))),
    ]:
        given.sort_indices()
        fields = passing(map).to_fields("it", given)
        back = passing(map).from_fields(fields)
        for name, field in zip(["indptr", "indices", "data"], fields, strict=False):
            assert np.shares_memory(getattr(given, name), field)
            assert np.shares_memory(getattr(back, name), field)
    given = sp.coo_array(sample())
    back = passing(COO).from_fields(passing(COO).to_fields("it", given))
    assert np.shares_memory(given.col, back.col)
    assert np.shares_memory(given.data, back.data)


def test_memory_follows_the_entries():
    way = passing("(i, j) -> (i : compressed, j : compressed)", widths=0)
    back = way.from_fields(way.to_fields("it", sp.coo_array(([2.0], ([10**12], [5])))))
    assert (back.shape, back.row.tolist(), back.data.tolist()) == ((10**12 + 1, 6), [10**12], [2])


def test_narrow_indices_are_unsigned():
    way, given = passing(CSR, widths=8), sp.csr_array(([1.0], ([0], [255])))
    assert way.from_fields(way.to_fields("it", given)).indices.tolist() == [255]


def test_small_floats_travel_as_float32():
    way = passing(CSR, element="f16")
    fields = way.to_fields("it", sp.csr_array(sample(), dtype=np.float32))
    assert fields[2].dtype == np.float16 and way.from_fields(fields).dtype == np.float32


@pytest.fixture(scope="module")
def program():
    a, narrow, blocks = tensor(CSR), tensor(CSR, widths=8), tensor(TWO_OF_FOUR)
    return lamina.compile(f"""
func.func @matvec(%a: {a}, %x: tensor<?xf64>, %y: tensor<?xf64>) -> tensor<?xf64> {{
  %r = linalg.matvec ins(%a, %x : {a}, tensor<?xf64>) outs(%y : tensor<?xf64>) -> tensor<?xf64>
  return %r : tensor<?xf64>
}}
func.func @same(%a: {a}, %x: tensor<2xf32>) -> ({a}, tensor<2xf32>) {{
  return %a, %x : {a}, tensor<2xf32>
}}
func.func @narrow(%a: {narrow}) {{ return }}
func.func @blocks(%a: {blocks}) {{ return }}""")


def test_the_callers_array_is_left_as_it_was(program):
    given, x = scrambled(sample()), np.arange(12.0)
    before = given.indices.copy(), given.data.copy()
    np.testing.assert_array_equal(program.matvec(given, x, np.zeros(4)), sample() @ x)
    np.testing.assert_array_equal((given.indices, given.data), before)
    canonical = sp.csr_array(sample())
    same, _ = program.same(canonical, np.zeros(2, np.float32))
    assert same.has_canonical_format and not np.shares_memory(same.data, canonical.data)
    assert program.narrow(canonical) is None


def test_wrong_arguments(program):
    a, x, y = sp.csr_array(sample()), np.zeros(12), np.zeros(4)
    with pytest.raises(TypeError, match="takes 3 arguments, but was given 1"):
        program.matvec(a)
    with pytest.raises(TypeError, match="argument 0 of @matvec must have the dtype float64"):
        program.matvec(a.astype(np.float32), x, y)
    with pytest.raises(TypeError, match="argument 1 of @matvec must have the dtype float64"):
        program.matvec(a, x.astype(int), y)
    with pytest.raises(ValueError, match="argument 0 of @matvec must have the shape"):
        program.matvec(sp.coo_array(x), x, y)
    with pytest.raises(ValueError):
        program.matvec(a, y, y)
    with pytest.raises(lamina.Error, match=r":9:1: .*up to 256, which overflow a crdWidth of 8"):
        program.narrow(sp.csr_array(([1.0], ([0], [256]))))
    with pytest.raises(lamina.Error, match="overflow a posWidth of 8"):
        program.narrow(sp.csr_array(np.ones((16, 16))))
    with pytest.raises(lamina.Error, match="cannot store as 2 entries"):
        program.blocks(np.ones((1, 4)))


@pytest.mark.parametrize("cls", [sp.csr_array, sp.csc_array])
@pytest.mark.parametrize("is_remembered", [False, True])
@pytest.mark.parametrize(
    ("name", "place", "value"),
    [("indices", 1, 99), ("indices", 0, -1), ("indptr", 1, 10**9), ("indptr", -1, 99)],
)
def test_corrupt_indices_are_errors(program, cls, is_remembered, name, place, value):
    good = cls(sample())
    given = good if is_remembered else cls((good.data, good.indices, good.indptr), good.shape)
    getattr(given, name)[place] = value
    with pytest.raises(lamina.Error, match=r"out of range|indptr must"):
        program.matvec(given, np.zeros(12), np.zeros(4))


def test_dense_programs_do_not_load_scipy():
    script = (
        "import lamina, sys; lamina.compile('func.func @f() { return }').f();"
        "sys.exit('scipy' in sys.modules or 'lamina.dialects.sparse_tensor' in sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", script], timeout=120, check=False).returncode == 0


@pytest.mark.parametrize("threads", [1, 2])
def test_bands_merge_as_scattered_rows_do(threads):
    type = tensor(CSR)
    program = lamina.compile(
        f"""func.func @f(%a: {type}, %b: {type}) -> {type} {{
          %c = arith.subf %a, %b : {type}
          return %c : {type}
        }}""",
        threads=threads,
    )
    rng = np.random.default_rng(0)
    a, b = (sum(np.diag(rng.random(60 - abs(k)), k) for k in ks) for ks in ([-7, 0, 2], [-1, 0, 9]))
    a[20:30] *= rng.random((10, 60)) < 0.5
    b[0] = b[41] = 0
    np.testing.assert_array_equal(program.f(sp.csr_array(a), sp.csr_array(b)).toarray(), a - b)


LIST = "tensor<?x?xf64, #sparse_tensor.encoding<{map = (i, j) -> (i : compressed(nonunique, nonordered), j : singleton(nonunique, nonordered, soa)), crdWidth = 32}>>"
ROWS = "tensor<?x?xf64, #sparse_tensor.encoding<{map = (i, j) -> (i : dense, j : compressed)}>>"


@pytest.mark.parametrize(
    ("op", "result"),
    [
        (f"sparse_tensor.convert %a : {LIST} to tensor<?x?xf64>", "tensor<?x?xf64>"),
        (f"sparse_tensor.convert %a : {LIST} to {ROWS}", ROWS),
        (f"arith.addf %a, %a : {LIST}", LIST),
    ],
    ids=["dense", "csr", "sum"],
)
def test_compiled_code_checks_the_indices_of_unordered_coo(op, result):
    f = lamina.compile(
        f"func.func @f(%a: {LIST}) -> {result} {{ %r = {op} return %r : {result} }}"
    ).f
    for axis, value in (0, 4), (1, 12), (0, -1), (1, -1):
        given = sp.coo_array(sample())
        given.coords[axis][1] = value
        with pytest.raises(lamina.Error, match="out of range"):
            f(given)
