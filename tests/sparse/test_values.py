"""A sparse tensor is a value, whatever is done with it, and costs what its entries do."""

import numpy as np
import pytest
from scipy.sparse import coo_array, csr_array, eye_array

import lamina

ALIASES = """
#csr = #sparse_tensor.encoding<{ map = (i, j) -> (i : dense, j : compressed) }>
#dcsr = #sparse_tensor.encoding<{ map = (i, j) -> (i : compressed, j : compressed) }>
#list = #sparse_tensor.encoding<{
  map = (i, j) -> (i : compressed(nonunique, nonordered), j : singleton(nonordered)) }>
#vector = #sparse_tensor.encoding<{ map = (i) -> (i : compressed) }>
!csr = tensor<?x?xf64, #csr>
!dcsr = tensor<?x?xf64, #dcsr>
!list = tensor<?x?xf64, #list>
!sv = tensor<?xf64, #vector>
!v = tensor<?xf64>
#both = affine_map<(i, j) -> (i, j)>
#row = affine_map<(i, j) -> (i)>
#column = affine_map<(i, j) -> (j)>
"""
CONSTANTS = "".join(f"%c{n} = arith.constant {n} : index\n" for n in range(4))
CONSTANTS += "%zero = arith.constant 0.0 : f64\n%one = arith.constant 1.0 : f64\n"
A, X = csr_array([[1.0, 0, 2], [0, 0, 0], [4, 5, 0]]), np.array([1.0, 2, 3])
#: A cost that is quadratic in this would never end.
MANY = 10**6


def function(signature, body):
    return lamina.compile(f"{ALIASES} func.func @f{signature} {{ {CONSTANTS} {body} }}").f


def test_an_output_that_a_loop_uses_again_is_not_overwritten():
    f = function(
        "(%a: !dcsr, %x: !v) -> !v",
        """%b = arith.mulf %x, %x : !v
        %r = scf.for %i = %c0 to %c3 step %c1 iter_args(%w = %x) -> !v {
          %next = linalg.matvec ins(%a, %w : !dcsr, !v) outs(%b : !v) -> !v
          scf.yield %next : !v
        }
        return %r : !v""",
    )
    np.testing.assert_array_equal(f(A, X), X * X + A @ (X * X + A @ (X * X + A @ X)))


def test_an_output_that_kernels_share_is_not_overwritten():
    f = function(
        "(%a: !dcsr, %x: !v) -> (!v, !v, !v)",
        """%b = arith.mulf %x, %x : !v
        %first = linalg.matvec ins(%a, %x : !dcsr, !v) outs(%b : !v) -> !v
        %second = linalg.matvec ins(%a, %b : !dcsr, !v) outs(%b : !v) -> !v
        %third = linalg.matvec ins(%a, %x : !dcsr, !v) outs(%first : !v) -> !v
        return %first, %second, %third : !v, !v, !v""",
    )
    b = X * X
    np.testing.assert_array_equal(f(A, X), [b + A @ X, b + A @ b, b + 2 * (A @ X)])


@pytest.mark.parametrize(
    ("old", "new", "given", "expected"),
    [
        ("ui8", "f64", np.uint8(200), 200),
        ("ui8", "si32", np.uint8(200), 200),
        ("si8", "f32", np.int8(-3), -3),
        ("f64", "ui8", 200.0, 200),
        ("f64", "i1", 2.0, True),
    ],
)
def test_a_conversion_keeps_the_sign_of_its_elements(old, new, given, expected):
    source, result = f"tensor<?x?x{old}, #csr>", f"tensor<?x?x{new}, #dcsr>"
    f = function(
        f"(%a: {source}) -> {result}",
        f"%r = sparse_tensor.convert %a : {source} to {result} return %r : {result}",
    )
    assert f(csr_array(np.array([[given]]))).data.tolist() == [expected]


def test_an_unordered_list_keeps_the_order_of_insertions():
    f = function(
        "() -> !list",
        """%e = tensor.empty(%c3, %c3) : !list
        %a = tensor.insert %zero into %e[%c2, %c1] : !list
        %b = tensor.insert %zero into %a[%c0, %c2] : !list
        %c = tensor.insert %one into %b[%c2, %c1] : !list
        return %c : !list""",
    )
    result = f()
    assert np.array([*result.coords, result.data]).T.tolist() == [[2, 1, 1], [0, 2, 0]]


def test_an_insertion_leaves_other_duplicates_summed():
    type = """tensor<2x1xf64, #sparse_tensor.encoding<{
      map = (i, j) -> (i : compressed(nonunique), j : dense) }>>"""
    f = function(
        f"() -> {type}",
        f"""%pos = arith.constant dense<[0, 2]> : tensor<2xindex>
        %crd = arith.constant dense<0> : tensor<2xindex>
        %values = arith.constant dense<[5.0, 6.0]> : tensor<2xf64>
        %a = sparse_tensor.assemble (%pos, %crd), %values
          : (tensor<2xindex>, tensor<2xindex>), tensor<2xf64> to {type}
        %r = tensor.insert %one into %a[%c1, %c0] : {type}
        return %r : {type}""",
    )
    assert f().toarray().tolist() == [[11], [1]]


def test_a_window_over_a_level_that_is_not_sorted_stays_in_bounds():
    f = function(
        "(%crd: tensor<4xindex>, %y: tensor<2xf64>) -> tensor<2xf64>",
        """%pos = arith.constant dense<[0, 4]> : tensor<2xindex>
        %values = arith.constant dense<1.0> : tensor<4xf64>
        %a = sparse_tensor.assemble (%pos, %crd), %values
          : (tensor<2xindex>, tensor<4xindex>), tensor<4xf64> to tensor<900xf64, #vector>
        %r = linalg.generic {iterator_types = ["parallel"],
                             indexing_maps = [affine_map<(i) -> (i + 1)>, affine_map<(i) -> (i)>]}
          ins(%a : tensor<900xf64, #vector>) outs(%y : tensor<2xf64>) {
          ^bb0(%x: f64, %old: f64): linalg.yield %x : f64
        } -> tensor<2xf64>
        return %r : tensor<2xf64>""",
    )
    assert f(np.array([0, 2, 3, 800]), np.zeros(2)).tolist() == [0, 1]
    with pytest.raises(lamina.Error, match="not sorted"):
        f(np.array([1, 800, 2, 2]), np.zeros(2))


@pytest.mark.parametrize(
    ("element", "map", "cause"),
    [
        ("f64", "[c](i) -> (i * c : dense)", "symbols"),
        ("vector<2xf32>", "(i) -> (i : compressed)", "numbers"),
    ],
)
def test_a_type_that_cannot_be_stored_is_an_error_with_a_place(element, map, cause):
    type = f"tensor<2x{element}, #sparse_tensor.encoding<{{ map = {map} }}>>"
    with pytest.raises(lamina.Error, match=f":2:.*{cause}"):
        lamina.compile(f"\nfunc.func @f(%a: {type}) -> {type} {{ return %a : {type} }}")


def test_a_reshape_that_overflows_is_an_error():
    f = function(
        "(%a: !dcsr) -> !sv",
        "%r = tensor.collapse_shape %a [[0, 1]] : !dcsr into !sv return %r : !sv",
    )
    with pytest.raises(lamina.Error, match="too many elements"):
        f(coo_array(([1.0], ([2**39], [1])), (2**40, 2**40)))


def test_a_kernel_on_empty_tensors_is_never_dense():
    f = function(
        "(%n: index) -> !dcsr",
        "%e = tensor.empty(%n, %n) : !dcsr %r = arith.addf %e, %e : !dcsr return %r : !dcsr",
    )
    assert f(MANY).nnz == 0


def test_zeros_and_a_slice_put_among_them_are_never_dense():
    type = "tensor<?x?xcomplex<f64>, #dcsr>"
    f = function(
        f"(%n: index, %a: {type}) -> {type}",
        f"""%z = complex.constant [0.0, 0.0] : complex<f64>
        %splat = tensor.splat %z[%n, %n] : {type}
        %zeros = linalg.fill ins(%z : complex<f64>) outs(%splat : {type}) -> {type}
        %r = tensor.insert_slice %a into %zeros[7, 0] [%c3, %c3] [1, 2] : {type} into {type}
        %sum = linalg.add ins(%r, %splat : {type}, {type}) outs(%r : {type}) -> {type}
        return %sum : {type}""",
    )
    result = f(MANY, A * 1j)
    assert result.nnz == A.nnz
    np.testing.assert_array_equal(result.tocsr()[7:10, :6:2].toarray(), A.toarray() * 1j)


def test_rows_of_a_loose_level_may_overlap():
    type = "tensor<3x2xf64, #sparse_tensor.encoding<{ map = (i, j) -> (i : dense, j : loose_compressed) }>>"
    f = function(
        "() -> (!dcsr, tensor<3x2xf64, #csr>)",
        f"""%pos = arith.constant dense<[0, 2, 0, 2, 1, 2]> : tensor<6xindex>
        %crd = arith.constant dense<[0, 1]> : tensor<2xindex>
        %values = arith.constant dense<[5.0, 6.0]> : tensor<2xf64>
        %a = sparse_tensor.assemble (%pos, %crd), %values
          : (tensor<6xindex>, tensor<2xindex>), tensor<2xf64> to {type}
        %converted = sparse_tensor.convert %a : {type} to !dcsr
        %e = tensor.empty() : tensor<3x2xf64, #csr>
        %copy = linalg.copy ins(%a : {type}) outs(%e : tensor<3x2xf64, #csr>) -> tensor<3x2xf64, #csr>
        return %converted, %copy : !dcsr, tensor<3x2xf64, #csr>""",
    )
    assert [result.toarray().tolist() for result in f()] == [[[5, 6], [5, 6], [0, 6]]] * 2


def test_a_sparse_vector_is_not_merged_with_each_row_of_a_sum():
    f = function(
        "(%a: !csr, %b: !csr, %x: !sv, %y: !v) -> !v",
        """%r = linalg.generic {indexing_maps = [#both, #both, #column, #row],
                                iterator_types = ["parallel", "reduction"]}
          ins(%a, %b, %x : !csr, !csr, !sv) outs(%y : !v) {
          ^bb0(%p: f64, %q: f64, %u: f64, %old: f64):
            %sum = arith.addf %p, %q : f64
            %product = arith.mulf %sum, %u : f64
            %new = arith.addf %old, %product : f64
            linalg.yield %new : f64
        } -> !v
        return %r : !v""",
    )
    assert (f(eye := eye_array(MANY, format="csr"), eye, np.ones(MANY), np.zeros(MANY)) == 2).all()


def test_insertions_are_merged_once_and_a_slice_reads_only_its_rows():
    f = function(
        "(%a: !dcsr, %n: index) -> index",
        """%b = tensor.insert %one into %a[%c0, %c1] : !dcsr
        %r:2 = scf.for %i = %c0 to %n step %c1 iter_args(%total = %c0, %c = %b) -> (index, !dcsr) {
          %row = tensor.extract_slice %b[%i, 0] [1, %n] [1, 1] : !dcsr to !sv
          %count = sparse_tensor.number_of_entries %row : !sv
          %element = tensor.extract %c[%i, %i] : !dcsr
          %is_one = arith.cmpf oeq, %element, %one : f64
          %more = arith.addi %total, %count : index
          %next = arith.select %is_one, %more, %c0 : index
          scf.yield %next, %c : index, !dcsr
        }
        return %r#0 : index""",
    )
    assert f(eye_array(MANY), MANY) == MANY + 1
