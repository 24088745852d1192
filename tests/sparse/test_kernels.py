"""Kernels against dense NumPy, and what their loops cost."""

import numpy as np
import pytest
import scipy.sparse
from sparse.random_chains import random_chain
from sparse.random_kernels import random_case

import lamina
from lamina.cli.main import main
from lamina.transforms.sparse import kernels

FORMATS = {
    "csr": "(i, j) -> (i : dense, j : compressed)",
    "csc": "(i, j) -> (j : dense, i : compressed)",
    "dcsr": "(i, j) -> (i : compressed, j : compressed)",
    "coo": "(i, j) -> (i : compressed(nonunique), j : singleton)",
}


def matrix(format, shape="?x?"):
    return f"tensor<{shape}xf64{f', #sparse_tensor.encoding<{{ map = {FORMATS[format]} }}>' if format else ''}>"


@pytest.mark.parametrize("seed", range(32))
def test_a_random_kernel_agrees_with_numpy(seed, monkeypatch):
    monkeypatch.setattr(kernels, "_MIN_VISITS", 1)  # So that small kernels get threads too.
    case = random_case(seed)
    program = lamina.compile(
        case.text, threads=1 + seed % 2 * 2, sanitize=seed % 4 == 0, cache=False
    )
    np.testing.assert_array_equal(program.f(*case.arguments), case.expected, case.text)


@pytest.mark.parametrize("seed", range(10))
def test_a_random_chain_of_ops_agrees_with_numpy(seed, monkeypatch):
    monkeypatch.setattr(kernels, "_MIN_VISITS", 1)
    case = random_chain(seed)
    program = lamina.compile(
        case.text, threads=1 + seed % 2 * 2, sanitize=seed % 4 == 0, cache=False
    )
    result = program.f(*case.arguments)
    dense = result.toarray() if scipy.sparse.issparse(result) else result
    np.testing.assert_array_equal(dense, case.expected, case.text)


def scattered(size, seed):
    """A few hundred entries, in few enough rows and columns that they meet."""
    rng = np.random.default_rng(seed)
    places = np.random.default_rng(0).choice(size, 40, replace=False)
    return scipy.sparse.coo_array((rng.random(300), rng.choice(places, (2, 300))), (size, size))


def entries(array):
    array = array.tocoo(copy=True)
    array.sum_duplicates()
    return dict(zip(zip(*array.coords, strict=True), array.data, strict=True))


@pytest.mark.parametrize(
    ("left", "right", "result", "size"),
    [("csr", "csc", "csr", 10**6), ("csc", "csr", "csc", 10**6), ("dcsr", "coo", "dcsr", 10**12)],
)
def test_time_and_memory_follow_the_entries(left, right, result, size):
    a, b, c = map(matrix, (left, right, result))
    program = lamina.compile(f"""
      func.func @f(%a: {a}, %b: {b}) -> ({c}, {c}) {{
        %c0 = arith.constant 0 : index
        %n = tensor.dim %a, %c0 : {a}
        %e = tensor.empty(%n, %n) : {c}
        %product = linalg.matmul ins(%a, %b : {a}, {b}) outs(%e : {c}) -> {c}
        %sum = linalg.add ins(%a, %b : {a}, {b}) outs(%e : {c}) -> {c}
        return %product, %sum : {c}, {c}
      }}""")
    x, y = scattered(size, 1), scattered(size, 2)
    first, second, expected = entries(x), entries(y), {}
    for (i, k), u in first.items():
        for (_, j), v in filter(lambda entry, k=k: entry[0][0] == k, second.items()):
            expected[i, j] = expected.get((i, j), 0) + u * v
    product, total = program.f(x, y)
    assert entries(product) == pytest.approx(expected)
    assert entries(total) == pytest.approx(
        {at: first.get(at, 0) + second.get(at, 0) for at in first | second}
    )


def test_a_product_that_is_sampled_is_never_dense():
    s, d = matrix("csr", "1000000x1000000"), matrix(None, "1000000x1000000")
    u, v = matrix(None, "1000000x2"), matrix(None, "2x1000000")
    program = lamina.compile(f"""
      func.func @f(%s: {s}, %u: {u}, %v: {v}) -> {s} {{
        %zero = arith.constant dense<0.0> : {d}
        %product = linalg.matmul ins(%u, %v : {u}, {v}) outs(%zero : {d}) -> {d}
        %e = tensor.empty() : {s}
        %sampled = linalg.mul ins(%product, %s : {d}, {s}) outs(%e : {s}) -> {s}
        return %sampled : {s}
      }}""")
    sample, rng = scattered(10**6, 1), np.random.default_rng(0)
    left, right = rng.random((10**6, 2)), rng.random((2, 10**6))
    expected = {
        (i, j): value * (left[i] @ right[:, j]) for (i, j), value in entries(sample).items()
    }
    assert entries(program.f(sample, left, right)) == pytest.approx(expected)


def test_uniform_operands_and_sparse_constants_are_never_dense():
    s, d = matrix("csr", "1000000x1000000"), matrix(None, "1000000x1000000")
    program = lamina.compile(f"""
      func.func @f() -> {s} {{
        %a = arith.constant sparse<[[0, 999999], [7, 7]], [1.5, -1.0]> : {s}
        %twos = arith.constant dense<2.0> : {s}
        %doubled = arith.mulf %a, %twos : {s}
        %zeros = arith.constant dense<0.0> : {d}
        %relu = linalg.max ins(%doubled, %zeros : {s}, {d}) outs(%a : {s}) -> {s}
        return %relu : {s}
      }}""")
    assert entries(program.f()) == {(0, 999999): 3, (7, 7): 0}


def test_a_lookup_in_a_body_is_checked_and_stays_sparse():
    type = matrix("dcsr")
    program = lamina.compile(f"""#id = affine_map<(i, j) -> (i, j)>
      func.func @f(%a: {type}, %weights: tensor<?xf64>) -> {type} {{
        %r = linalg.generic {{indexing_maps = [#id], iterator_types = ["parallel", "parallel"]}} outs(%a : {type}) {{
        ^bb0(%x: f64):
          %number = arith.fptosi %x : f64 to i64
          %j = arith.index_cast %number : i64 to index
          %weight = tensor.extract %weights[%j] : tensor<?xf64>
          %y = arith.mulf %x, %weight : f64
          linalg.yield %y : f64
        }} -> {type}
        return %r : {type}
      }}""")
    a = scipy.sparse.coo_array(([2.0], ([10**8], [1])), (10**9, 10**9))
    assert entries(program.f(a, np.array([0, 0, 7.0]))) == {(10**8, 1): 14}
    with pytest.raises(lamina.Error, match=":7:"):
        program.f(a, np.ones(1))


def test_unsigned_elements_are_converted():
    type = matrix("csc").replace("f64", "ui8")
    program = lamina.compile(f"""func.func @f(%a: tensor<?x?xui8>) -> {type} {{
        %s = sparse_tensor.convert %a : tensor<?x?xui8> to {type}
        return %s : {type}
      }}""")
    assert entries(program.f(np.array([[0, 200]], np.uint8))) == {(0, 1): 200}


@pytest.mark.parametrize(("op", "visits_all"), [("exp", True), ("tanh", False)])
def test_explain_says_which_kernels_visit_every_element(op, visits_all, tmp_path, capsys):
    type, path = matrix("csr"), tmp_path / "kernel.mlir"
    path.write_text(
        f"func.func @f(%a: {type}) -> {type} {{\n%b = math.{op} %a : {type}\nreturn %b : {type}\n}}"
    )
    assert main(["explain", str(path)]) == 0
    assert ("visits every element" in capsys.readouterr().out) == visits_all
    dense = np.array([[0, 1.0], [0, 0]])
    result = lamina.compile(path).f(scipy.sparse.csr_array(dense))
    np.testing.assert_allclose(result.toarray(), getattr(np, op)(dense))
    assert result.nnz == (4 if visits_all else 1)


@pytest.mark.parametrize(
    ("widths", "array", "cause"),
    [
        ("crdWidth = 8", np.eye(1, 300, 256), "crdWidth"),
        ("posWidth = 8", np.ones((16, 16)), "posWidth"),
    ],
)
def test_an_index_that_overflows_its_width_is_an_error(widths, array, cause):
    type = f"tensor<?x?xf64, #sparse_tensor.encoding<{{ map = {FORMATS['csr']}, {widths} }}>>"
    program = lamina.compile(f"""func.func @f(%a: tensor<?x?xf64>) -> index {{
        %s = sparse_tensor.convert %a : tensor<?x?xf64> to {type}
        %n = sparse_tensor.number_of_entries %s : {type}
        return %n : index
      }}""")
    with pytest.raises(lamina.Error, match=f":2:.*overflows the 8 bits of the encoding's {cause}"):
        program.f(array)
    assert program.f(np.eye(255, 256, 1)) == 255


BLOCKS = "i floordiv 3 : dense, j floordiv 2 : compressed, i mod 3 : dense, j mod 2 : dense"
ENTRIES = "i : compressed(nonunique, nonordered), j : singleton(nonunique, nonordered)"


@pytest.mark.parametrize("levels", [BLOCKS, ENTRIES])
@pytest.mark.parametrize("threads", [1, 3])
def test_sums_that_stay_in_registers_reach_every_element(levels, threads, monkeypatch):
    """The last blocks reach past the matrix, and rows of the list come back after others."""
    monkeypatch.setattr(kernels, "_MIN_VISITS", 1)
    a, v = (
        f"tensor<?x?xf64, #sparse_tensor.encoding<{{map = (i, j) -> ({levels})}}>>",
        "tensor<?xf64>",
    )
    source = f"""func.func @f(%a: {a}, %x: {v}, %y: {v}) -> {v} {{
      %r = linalg.matvec ins(%a, %x : {a}, {v}) outs(%y : {v}) -> {v}
      return %r : {v}
    }}"""
    program, rng = lamina.compile(source, threads=threads, sanitize=True), np.random.default_rng(0)
    for rows, columns in (1, 1), (6, 4), (7, 5), (20, 9):
        places = rng.integers(0, rows, 15).repeat(3), rng.integers(0, columns, 45)
        given = scipy.sparse.coo_array((rng.integers(-9, 9, 45) * 1.0, places), (rows, columns))
        x, y = np.arange(columns) + 1.0, np.arange(rows) - 3.0
        np.testing.assert_array_equal(program.f(given, x, y), given.toarray() @ x + y)


def test_an_absent_entry_of_a_merge_hides_the_next_one():
    csr = matrix("csr")
    program = lamina.compile(f"""func.func @f(%a: {csr}, %b: {csr}) -> {csr} {{
      %r = arith.subf %a, %b : {csr}
      return %r : {csr}
    }}""")
    a = np.array([[1, 0, 0, np.nan, 2, 0], [0, 0, np.inf, 0, 0, 3]])
    b = np.array([[0, 4, 5, 0, 6, np.inf], [7, 8, 0, np.nan, 0, 0]])
    np.testing.assert_array_equal(program.f(a, b).toarray(), a - b)
