"""Winograd's convolutions, narrow weights, dot-product instructions and lookups in vectors."""

import shutil

import ml_dtypes
import numpy as np
import pytest

import lamina

RNG = np.random.default_rng(0)
NAMES = {"float32": "f32", "float16": "f16", "bfloat16": "bf16", "int4": "i4", "int32": "i32"}
NAMES |= {"int8": "i8", "uint8": "ui8", "int16": "i16"}


def type_of(x):
    return f"tensor<{''.join(f'{n}x' for n in x.shape)}{NAMES[x.dtype.name]}>"


def constant(name, x):
    return f'%{name} = stablehlo.constant dense<"0x{x.tobytes().hex()}"> : {type_of(x)}'


def kernels(function, *arguments):
    return [each.description for each in lamina.profile(function, *arguments).kernels]


def convolution(x, w, layout):
    order = [0, 1, 2, 3] if layout == "b, 0, 1, f" else [0, 3, 1, 2]
    x, y = x.transpose(order), np.empty((*x.shape[:3], w.shape[3]), np.float32).transpose(order)
    return (
        f"""func.func @main(%x: {type_of(x)}) -> {type_of(y)} {{
      {constant("w", w)}
      %y = stablehlo.convolution(%x, %w) dim_numbers = [{layout}]x[0, 1, i, o]->[{layout}], window = {{pad = [[1, 1], [1, 1]]}}
        {{batch_group_count = 1 : i64, feature_group_count = 1 : i64}} : ({type_of(x)}, {type_of(w)}) -> {type_of(y)}
      return %y : {type_of(y)}
    }}""",
        order,
    )


def convolved(x, w):
    padded = np.pad(x.astype(float), [(0, 0), (1, 1), (1, 1), (0, 0)])
    windows = np.lib.stride_tricks.sliding_window_view(padded, (3, 3), (1, 2))
    with np.errstate(invalid="ignore"):
        return np.einsum("nhwcuv,uvcf->nhwf", windows, w)


@pytest.mark.parametrize(
    ("shape", "layout"), [((2, 14, 19, 64), "b, 0, 1, f"), ((1, 7, 7, 384), "b, f, 0, 1")]
)
def test_winograd_is_close_and_keeps_a_nan_in_its_place(shape, layout):
    x = RNG.normal(1, 1, shape).astype(np.float32)
    w = RNG.normal(0, 1, (3, 3, shape[3], 96)).astype(np.float32)
    source, order = convolution(x, w, layout)
    main, wanted = lamina.compile(source).main, convolved(x, w).transpose(order)
    assert abs(main(x.transpose(order)) - wanted).max() <= 1e-5 * abs(wanted).max()
    assert not any("x3x3" in text for text in kernels(main, x.transpose(order)))
    strict = lamina.compile(source, strict_order=True).main
    assert any("x3x3" in text for text in kernels(strict, x.transpose(order)))
    x[0, 2, 3, 5], x[0, 6, 6, 1] = np.nan, np.inf
    np.testing.assert_allclose(
        main(x.transpose(order)), convolved(x, w).transpose(order), atol=1e-3
    )


def product(x, w, result, is_constant=True):
    parameter = f", %w: {type_of(w)}" * (not is_constant)
    return f"""func.func @main(%x: {type_of(x)}{parameter}) -> {type_of(result)} {{
      {constant("w", w) * is_constant}
      %y = stablehlo.dot_general %x, %w, contracting_dims = [1] x [0] : ({type_of(x)}, {type_of(w)}) -> {type_of(result)}
      return %y : {type_of(result)}
    }}"""


@pytest.mark.parametrize("target", ["host", "x86-64", "aarch64+dotprod"])
@pytest.mark.parametrize(
    ("rows", "left", "right", "is_constant"),
    [(37, "i1", "i1", True), (1, "u1", "i1", True), (21, "u1", "u1", False), (9, "i2", "i1", True)],
)
def test_products_of_small_integers_are_exact(target, rows, left, right, is_constant):
    if "aarch64" in target and not all(
        map(shutil.which, ["qemu-aarch64", "aarch64-linux-gnu-gcc"])
    ):
        pytest.skip("QEMU or the AArch64 linker is not installed")
    x, w = (
        RNG.choice([np.iinfo(kind).min, np.iinfo(kind).max, 3], shape).astype(kind)
        for kind, shape in ((left, (rows, 259)), (right, (259, 131)))
    )
    wanted = x.astype(np.int32) @ w.astype(np.int32)
    main = lamina.compile(product(x, w, wanted, is_constant), target=target).main
    assert (main(x, *[w] * (not is_constant)) == wanted).all()


@pytest.mark.parametrize("rows", [1, 3, 40])
@pytest.mark.parametrize("dtype", [np.float16, ml_dtypes.bfloat16, np.float32])
@pytest.mark.parametrize("is_constant", [False, True])
def test_products_with_few_rows_and_narrow_floats(rows, dtype, is_constant):
    x, w = RNG.normal(size=(rows, 300)).astype(dtype), RNG.normal(size=(300, 270)).astype(dtype)
    wanted = x.astype(np.float32) @ w.astype(np.float32)
    main = lamina.compile(product(x, w, wanted, is_constant)).main
    np.testing.assert_allclose(main(x, *[w] * (not is_constant)), wanted, atol=1e-3)


@pytest.mark.parametrize("rows", [1, 30])
@pytest.mark.parametrize("groups", [1, 8])
@pytest.mark.parametrize("dtype", [np.int8, ml_dtypes.int4])
def test_quantized_weights_stay_narrow(rows, groups, dtype):
    x, q = (
        RNG.normal(size=(rows, 256)).astype(np.float32),
        RNG.integers(-8, 8, (288, groups, 256 // groups)),
    )
    scales = RNG.random((288, groups), np.float32)
    w = (q * scales[..., None]).astype(np.float32)
    wanted, flat = x @ w.reshape(288, 256).T, "tensor<288x256xf32>"
    main = lamina.compile(f"""func.func @main(%x: {type_of(x)}) -> {type_of(wanted)} {{
      {constant("q", q.astype(dtype))}
      {constant("s", scales)}
      %f = stablehlo.convert %q : ({type_of(q.astype(dtype))}) -> {type_of(w)}
      %b = stablehlo.broadcast_in_dim %s, dims = [0, 1] : ({type_of(scales)}) -> {type_of(w)}
      %g = stablehlo.multiply %f, %b : {type_of(w)}
      %w = stablehlo.reshape %g : ({type_of(w)}) -> {flat}
      %y = stablehlo.dot_general %x, %w, contracting_dims = [1] x [1] : ({type_of(x)}, {flat}) -> {type_of(wanted)}
      return %y : {type_of(wanted)}
    }}""").main
    np.testing.assert_allclose(main(x), wanted, atol=1e-3)
    moved = sum(each.bytes for each in lamina.profile(main, x).kernels) - x.nbytes - wanted.nbytes
    assert moved <= q.size * (1 if dtype is np.int8 else 0.5) + scales.nbytes + 2 * x.nbytes


LOOKUP = """func.func @main(%table: tensor<?x?xf32>, %ids: tensor<?x?xindex>) -> tensor<?x?xf32> {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %rows = tensor.dim %ids, %c0 : tensor<?x?xindex>
  %columns = tensor.dim %ids, %c1 : tensor<?x?xindex>
  %blank = tensor.empty(%rows, %columns) : tensor<?x?xf32>
  %y = linalg.generic {indexing_maps = [affine_map<(i, j) -> (i, j)>, affine_map<(i, j) -> (i, j)>], iterator_types = ["parallel", "parallel"]}
      ins(%ids : tensor<?x?xindex>) outs(%blank : tensor<?x?xf32>) {
  ^bb0(%id: index, %_: f32):
    %i = linalg.index 0 : index
    %j = linalg.index 1 : index
    %a = tensor.extract %table[%i, %id] : tensor<?x?xf32>
    %b = tensor.extract %table[%i, %j] : tensor<?x?xf32>
    %e = math.exp %a : f32
    %r = arith.remf %e, %b : f32
    linalg.yield %r : f32
  } -> tensor<?x?xf32>
  return %y : tensor<?x?xf32>
}"""


def test_lookups_run_in_vectors_and_keep_their_checks():
    main, ids = lamina.compile(LOOKUP).main, RNG.integers(0, 45, (3, 45))
    table = RNG.normal(size=(3, 45)).astype(np.float32)
    table[0, :3] = 0, np.inf, 1e-30
    powers = lamina.compile(LOOKUP.replace("yield %r", "yield %e")).main(table, ids)
    np.testing.assert_allclose(powers, np.exp(np.take_along_axis(table, ids, 1)), rtol=1e-6)
    with np.errstate(invalid="ignore"):
        np.testing.assert_array_equal(main(table, ids), np.fmod(powers, table))
    assert "lane vectors" in kernels(main, table, ids)[0]
    ids[2, 43] = 77
    with pytest.raises(lamina.Error, match=r":12:.*77 is out of range for the size 45"):
        main(table, ids)


def test_a_gather_of_rows_spelled_with_an_arange_reads_vectors():
    gather = lamina.compile("""func.func @f(%x: tensor<9x64xf32>, %rows: tensor<40xi64>) -> tensor<40x64xf32> {
      %zero = arith.constant 0 : i64
      %size = arith.constant 64 : i64
      %e = tensor.empty() : tensor<64xi64>
      %arange = linalg.generic {indexing_maps = [affine_map<(j) -> (j)>], iterator_types = ["parallel"]} outs(%e : tensor<64xi64>) {
      ^bb0(%_: i64):
        %j = linalg.index 0 : index
        %n = arith.index_cast %j : index to i64
        linalg.yield %n : i64
      } -> tensor<64xi64>
      %out = tensor.empty() : tensor<40x64xf32>
      %r = linalg.generic {indexing_maps = [affine_map<(i, j) -> (i)>, affine_map<(i, j) -> (j)>, affine_map<(i, j) -> (i, j)>],
          iterator_types = ["parallel", "parallel"]} ins(%rows, %arange : tensor<40xi64>, tensor<64xi64>) outs(%out : tensor<40x64xf32>) {
      ^bb0(%row: i64, %column: i64, %_: f32):
        %is_negative = arith.cmpi slt, %column, %zero : i64
        %wrapped = arith.addi %column, %size : i64
        %chosen = arith.select %is_negative, %wrapped, %column : i64
        %i = arith.index_cast %row : i64 to index
        %j = arith.index_cast %chosen : i64 to index
        %y = tensor.extract %x[%i, %j] : tensor<9x64xf32>
        linalg.yield %y : f32
      } -> tensor<40x64xf32>
      return %r : tensor<40x64xf32>
    }""").f
    x, rows = RNG.random((9, 64), np.float32), RNG.integers(0, 9, 40)
    np.testing.assert_array_equal(gather(x, rows), x[rows])
    assert any("40x64" in text and "tile" in text for text in kernels(gather, x, rows))
