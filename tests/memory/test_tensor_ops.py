"""Each tensor op gives the same on buffers, under the sanitizer, as in the interpreter."""

import numpy as np
import pytest

import lamina
from lamina.api.module import load
from lamina.interpreter import interpret

T = "tensor<?x6xf32>"
INDEX_BODY = "^bb0(%i: index, %j: index):\n%k = arith.addi %i, %j : index\n%w = arith.index_cast %k : index to i32\n%y = arith.sitofp %w : i32 to f32\ntensor.yield %y : f32"
COORDINATES = "%at = arith.constant dense<[[3], [1]]> : tensor<2x1xindex>"
OPS = {
    "pad": (
        f"%r = tensor.pad %t low[1, %n] high[2, 0] {{\n^bb0(%i: index, %j: index):\ntensor.yield %x : f32\n}} : {T} to",
        "tensor<?x?xf32>",
    ),
    "pad_by_index": (
        f"%r = tensor.pad %t low[1, 1] high[0, 2] {{\n{INDEX_BODY}\n}} : {T} to",
        "tensor<?x9xf32>",
    ),
    "generate": (f"%r = tensor.generate %n {{\n{INDEX_BODY}\n}} :", T),
    "splat": ("%r = tensor.splat %x[%n] :", T),
    "from_elements": (
        "%y = arith.negf %x : f32\n%r = tensor.from_elements %x, %y, %y, %x :",
        "tensor<2x2xf32>",
    ),
    "concat": (f"%r = tensor.concat dim(0) %t, %t : ({T}, {T}) ->", T),
    "bitcast": (f"%r = tensor.bitcast %t : {T} to", "tensor<?x6xi32>"),
    "elementwise": ("%r = arith.mulf %t, %t :", T),
    "collapse_with_gaps": (
        f"%s = tensor.extract_slice %t[1, 1] [2, 3] [1, 2] : {T} to tensor<2x3xf32>\n%r = tensor.collapse_shape %s [[0, 1]] : tensor<2x3xf32> into",
        "tensor<6xf32>",
    ),
    "expand": (
        f"%d = tensor.dim %t, %c0 : {T}\n%r = tensor.expand_shape %t [[0], [1, 2]] output_shape [%d, 2, 3] : {T} into",
        "tensor<?x2x3xf32>",
    ),
    "reshape": (
        f"%s = arith.constant dense<[8, 3]> : tensor<2xi32>\n%r = tensor.reshape %t(%s) : ({T}, tensor<2xi32>) ->",
        "tensor<?x?xf32>",
    ),
    "unranked": (
        f"%u = tensor.cast %t : {T} to tensor<*xf32>\n%r = tensor.cast %u : tensor<*xf32> to",
        "tensor<4x6xf32>",
    ),
    "gather": (
        f"{COORDINATES}\n%r = tensor.gather %t[%at] gather_dims([0]) : ({T}, tensor<2x1xindex>) ->",
        "tensor<2x6xf32>",
    ),
    "scatter": (
        f"{COORDINATES}\n%s = tensor.splat %x : tensor<2x1x6xf32>\n%r = tensor.scatter %s into %t[%at] scatter_dims([0]) unique : (tensor<2x1x6xf32>, {T}, tensor<2x1xindex>) ->",
        T,
    ),
    "pack": (
        f"%e = tensor.empty() : tensor<2x2x3x4xf32>\n%r = linalg.pack %t padding_value(%x : f32) outer_dims_perm = [1, 0] inner_dims_pos = [0, 1] inner_tiles = [3, 4] into %e : {T} ->",
        "tensor<2x2x3x4xf32>",
    ),
    "unpack": (
        f"%s = tensor.cast %t : {T} to tensor<4x6xf32>\n%e = tensor.empty() : tensor<22xf32>\n%r = linalg.unpack %s inner_dims_pos = [0] inner_tiles = [6] into %e : tensor<4x6xf32> ->",
        "tensor<22xf32>",
    ),
    "softmax": (f"%r = linalg.softmax dimension(1) ins(%t : {T}) outs(%t : {T}) ->", T),
    "alloc_tensor": ("%r = bufferization.alloc_tensor() copy(%t) :", T),
    "through_a_buffer": (
        f"%m = bufferization.to_buffer %t : {T} to memref<?x6xf32>\nmemref.store %x, %m[%c0, %n] : memref<?x6xf32>\n%r = bufferization.to_tensor %m : memref<?x6xf32> to",
        T,
    ),
}
SOURCE = "\n".join(
    f"func.func @{name}(%t: {T}, %n: index, %x: f32) -> {type} {{\n%c0 = arith.constant 0 : index\n{body} {type}\nreturn %r : {type}\n}}"
    for name, (body, type) in OPS.items()
)


@pytest.fixture(scope="module", params=[False, True], ids=["optimized", "sanitized"])
def program(request):
    return lamina.compile(SOURCE, sanitize=request.param)


@pytest.mark.parametrize("name", OPS)
def test_op(name, program):
    given = np.arange(24, dtype=np.float32).reshape(4, 6) / 8
    (expected,) = interpret(load(SOURCE), name, [given.copy(), 2, 7.5], write=print)
    np.testing.assert_allclose(program[name](passed := given.copy(), 2, 7.5), expected, rtol=1e-5)
    np.testing.assert_array_equal(passed, given)
