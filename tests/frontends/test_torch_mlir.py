"""The dialects that torch-mlir leaves in its linalg: tm_tensor and ml_program."""

import numpy as np
import pytest

import lamina

X = np.array([[3, 1, 4, 1, 5], [9, 2, 6, 5, 3]], np.float32)


def function(arguments, op, results):
    """A function that gives the results of one op."""
    types = ", ".join(results)
    names = ", ".join(f"%r#{n}" for n in range(len(results)))
    text = f"func.func @f({arguments}) -> ({types}) {{\n%r:{len(results)} = {op} -> {types}\nreturn {names} : {types}\n}}"
    assert str(lamina.parse(str(lamina.parse(text)))) == str(lamina.parse(text))
    return lamina.compile(text).f


def region(arguments, op, type):
    return f"{{\n^bb0({arguments}):\n%c = {op}\ntm_tensor.yield %c : {type}\n}}"


@pytest.mark.parametrize("size", ["5", "?"])
@pytest.mark.parametrize("inclusive", ["true", "false"])
def test_scan(size, inclusive):
    t, body = f"tensor<2x{size}xf32>", region("%a: f32, %b: f32", "arith.subf %a, %b : f32", "f32")
    op = f"tm_tensor.scan dimension(1) inclusive({inclusive}) ins(%x : {t}) outs(%x, %s : {t}, tensor<2xf32>) {body}"
    totals, last = function(f"%x: {t}, %s: tensor<2xf32>", op, [t, "tensor<2xf32>"])(X, X[:, 2])
    terms = X if inclusive == "true" else np.hstack([X[:, 2:3], X[:, :-1]])
    np.testing.assert_array_equal(totals, np.subtract.accumulate(terms, 1))
    np.testing.assert_array_equal(last, totals[:, -1])


@pytest.mark.parametrize("predicate", ["oge", "ogt"])
def test_sort_is_stable(predicate):
    types = ["tensor<2x5xf32>", "tensor<2x5xi64>"]
    body = region(
        "%a: f32, %b: f32, %i: i64, %j: i64", f"arith.cmpf {predicate}, %a, %b : f32", "i1"
    )
    op = f"tm_tensor.sort dimension(1) outs(%x, %y : {', '.join(types)}) {body}"
    values, order = function(f"%x: {types[0]}, %y: {types[1]}", op, types)(
        X, np.indices(X.shape)[1]
    )
    np.testing.assert_array_equal([values, order], [-np.sort(-X), np.argsort(-X, stable=True)])


def test_topk():
    types, body = (
        ["tensor<2x2xf32>", "tensor<2x2xi32>"],
        region("%a: f32, %b: f32", "arith.cmpf olt, %a, %b : f32", "i1"),
    )
    op = f"tm_tensor.topk dimension(1) ins(%x : tensor<2x5xf32>) outs(%v, %i : {', '.join(types)}) {body}"
    topk = function(f"%x: tensor<2x5xf32>, %v: {types[0]}, %i: {types[1]}", op, types)
    got = topk(X, np.full((2, 2), np.inf, "f"), np.zeros((2, 2), "i"))
    np.testing.assert_array_equal(got, [[[1, 1], [2, 3]], [[1, 3], [1, 4]]])


def test_scatter():
    body = region("%a: f32, %b: f32", "arith.subf %b, %a : f32", "f32")
    op = (
        "tm_tensor.scatter {dimension_map = array<i64: 1, 0>} unique_indices(false)"
        f" ins(%u, %i : tensor<2x3xf32>, tensor<2x2xi32>) outs(%x : tensor<2x5xf32>) {body}"
    )
    scatter = function(
        "%u: tensor<2x3xf32>, %i: tensor<2x2xi32>, %x: tensor<2x5xf32>", op, ["tensor<2x5xf32>"]
    )
    got = scatter(np.ones((2, 3), "f"), np.array([[0, 1], [2, 1]], "i"), X)
    np.testing.assert_array_equal(X - got, [[0] * 5, [1, 1, 2, 1, 1]])
    with pytest.raises(lamina.Error, match=r":2:.*5 is out of range"):
        scatter(np.ones((2, 3), "f"), np.array([[0, 1], [3, 1]], "i"), X)


def test_attention():
    t, mask = "tensor<1x2x5xf32>", "tensor<1x2x2xi1>"
    op = f"tm_tensor.attention ins(%x, %x, %x, %m : {t}, {t}, {t}, {mask}) outs(%x : {t})"
    x = X / 9
    got = function(f"%x: {t}, %m: {mask}", op, [t])(x[None], np.array([[[1, 1], [0, 0]]], bool))
    weights = np.exp(x @ x[0] / 5**0.5)
    np.testing.assert_allclose(got[0], [weights @ x / weights.sum(), [0] * 5], atol=1e-6)
    with pytest.raises(lamina.Error, match="shapes fit"):
        function(f"%x: {t}, %m: tensor<1x2x3xi1>", op.replace(mask, "tensor<1x2x3xi1>"), [t])


GLOBALS = """
ml_program.global private mutable @unused : tensor<?xi64>
ml_program.global private @missing(#ml_program.extern : tensor<4xi32>) : tensor<4xi32>
ml_program.global private @step(dense<[1, 10]> : tensor<2xi64>) : tensor<2xi64>
ml_program.global private mutable @total(dense<5> : tensor<2xi64>) : tensor<2xi64>
ml_program.global private mutable @last(3 : i32) : i32
ml_program.func @add() -> tensor<2xi64> {
  %old = ml_program.global_load @total : tensor<2xi64>
  %step = ml_program.global_load_const @step : tensor<2xi64>
  %new = arith.addi %old, %step : tensor<2xi64>
  ml_program.global_store @total = %new : tensor<2xi64>
  ml_program.return %old : tensor<2xi64>
}
ml_program.subgraph @swap(%x: i32) -> i32 {
  %stored = ml_program.global_store_graph @last = %x ordering(%loaded -> !ml_program.token) : i32
  %old, %loaded = ml_program.global_load_graph @last ordering(() -> !ml_program.token) : i32
  ml_program.output %old : i32
}
"""


@pytest.mark.parametrize("sanitize", [False, True])
def test_globals(sanitize):
    program = lamina.compile(str(lamina.parse(GLOBALS)), sanitize=sanitize)
    assert [program.add().tolist() for _ in range(3)] == [[5, 5], [6, 15], [7, 25]]
    assert [program.swap(8), program.swap(9)] == [3, 8]


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("const @step", "const @total", "cannot read @total, which is mutable"),
        ("store @total", "store @step", "cannot write @step"),
        ("load @total", "load @other", "not an ml_program.global"),
        ("dense<[1, 10]>", "#ml_program.extern", "a value that the file does not hold"),
        ("ordering(()", "ordering(%stored", "in a cycle"),
    ],
)
def test_misused_globals(old, new, message):
    with pytest.raises(lamina.Error, match=message):
        lamina.compile(GLOBALS.replace(old, new))


def test_a_buffer_is_written_while_its_tensor_is_still_read():
    program = lamina.compile("""
func.func @swap(%a: memref<5xf32>, %b: memref<5xf32>) {
  %x = bufferization.to_tensor %a restrict writable : memref<5xf32> to tensor<5xf32>
  %y = bufferization.to_tensor %b restrict : memref<5xf32> to tensor<5xf32>
  bufferization.materialize_in_destination %y in writable %a : (tensor<5xf32>, memref<5xf32>) -> ()
  bufferization.materialize_in_destination %x in writable %b : (tensor<5xf32>, memref<5xf32>) -> ()
  return
}""")
    program.swap(*(swapped := X.copy()))
    np.testing.assert_array_equal(swapped, X[::-1])
