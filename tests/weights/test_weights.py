"""Large constants lie beside the code, and what depends only on them is computed once."""

import ctypes
import pickle
import shutil

import numpy as np
import pytest
from test_manual import unavailable

import lamina
from lamina.cli.main import main
from lamina.cli.opt import main as opt
from lamina.driver import cache
from lamina.driver.requests import Request

RNG = np.random.default_rng(0)
W, X = RNG.normal(size=(300, 70)).astype("f"), RNG.normal(size=(9, 70)).astype("f")
SCALE = RNG.uniform(1, 2, 300).astype("f")


def resources(**arrays):
    lines = ",\n".join(f'{name}: "0x04000000{x.tobytes().hex()}"' for name, x in arrays.items())
    return f"\n{{-# dialect_resources: {{ builtin: {{\n{lines}\n}} }} #-}}\n"


def layer(weights=W, scale=SCALE, inline=False):
    """(x W^T - s) / s, with an assertion on s."""
    literal = f'dense<"0x{weights.tobytes().hex()}">' if inline else "dense_resource<w>"
    return f"""
func.func @main(%x: tensor<9x70xf32>) -> tensor<9x300xf32> {{
  %w = arith.constant {literal} : tensor<300x70xf32>
  %s = arith.constant dense_resource<s> : tensor<300xf32>
  %zero = arith.constant 0.0 : f32
  %e = tensor.empty() : tensor<70x300xf32>
  %t = linalg.transpose ins(%w : tensor<300x70xf32>) outs(%e : tensor<70x300xf32>) permutation = [1, 0]
  %o = tensor.empty() : tensor<9x300xf32>
  %z = linalg.fill ins(%zero : f32) outs(%o : tensor<9x300xf32>) -> tensor<9x300xf32>
  %p = linalg.matmul ins(%x, %t : tensor<9x70xf32>, tensor<70x300xf32>) outs(%z : tensor<9x300xf32>) -> tensor<9x300xf32>
  %d = linalg.map ins(%s : tensor<300xf32>) outs(%s : tensor<300xf32>) (%v: f32, %u: f32) {{
    %ok = arith.cmpf one, %v, %zero : f32
    cf.assert %ok, "a scale is zero"
    linalg.yield %v : f32
  }}
  %b = linalg.broadcast ins(%d : tensor<300xf32>) outs(%o : tensor<9x300xf32>) dimensions = [0]
  %c = arith.subf %p, %b : tensor<9x300xf32>
  %r = arith.divf %c, %b : tensor<9x300xf32>
  return %r : tensor<9x300xf32>
}}""" + resources(w=weights, s=scale)


def assert_right(got, weights=W):
    np.testing.assert_allclose(got, (X @ weights.T - SCALE) / SCALE, atol=1e-4)


def binary_of(program):
    return program._made_by[0]._image.binary


def held_bytes(program):
    return sum(weight.blob.array.size for weight in binary_of(program).weights)


@pytest.mark.parametrize("inline", [False, True])
def test_weights_are_packed_once_and_kept_out_of_the_code(inline):
    program = lamina.compile(layer(inline=inline))
    assert_right(program.main(X))
    assert len(binary_of(program).code) < W.nbytes / 4
    assert W.nbytes <= held_bytes(program) < 1.5 * W.nbytes


def test_a_scale_goes_into_the_weights(tmp_path, capsys):
    (path := tmp_path / "a.mlir").write_text(layer())
    passes = "convert-elementwise-to-linalg,precompute-weights{keep-moves},auto-schedule,fold-weight-scales,precompute-weights"
    assert (
        opt([str(path), *(f"-{each}".replace("{", "=").rstrip("}") for each in passes.split(","))])
        == 0
    )
    text = capsys.readouterr().out
    assert text.count("linalg.generic") == 2 and "linalg.transpose" not in text
    assert_right(lamina.compile(text).main(X))
    assert main(["explain", str(path)]) == 0
    assert "packed once at load" in capsys.readouterr().out


@pytest.mark.parametrize(
    "options",
    [
        {"sanitize": True},
        {"strict_order": True},
        {"target": "aarch64"},
        {"target": "aarch64+sve"},
        {"gpu": "host"},
        {"gpu": "vulkan"},
    ],
    ids=str,
)
def test_each_target_carries_them(options):
    if missing := {*options.values()} & {*unavailable()}:
        pytest.skip(f"{missing} is unavailable")
    assert_right(lamina.compile(layer(), **options).main(X))


@pytest.mark.skipif(not shutil.which("cc"), reason="there is no C compiler")
def test_a_built_library_carries_them(tmp_path):
    (path := tmp_path / "a.mlir").write_text(layer())
    for name in "a.so", "a.ll":
        assert main(["build", str(path), "-o", str(tmp_path / name)]) == 0
    result, argument = (
        (ctypes.c_int64 * 7)(),
        (ctypes.c_int64 * 7)(0, X.ctypes.data, 0, 9, 70, 70, 1),
    )
    ctypes.CDLL(str(tmp_path / "a.so"))._mlir_ciface_main(result, argument)
    assert_right(np.reshape((ctypes.c_float * 2700).from_address(result[1]), (9, 300)))
    assert (tmp_path / "a.ll").stat().st_size > W.nbytes


def test_a_failed_assertion_on_weights_names_its_line():
    with pytest.raises(lamina.Error, match=r":13:5: error: assertion failed: a scale is zero"):
        lamina.compile(layer(scale=SCALE * (np.arange(300) != 7))).main(X)


def test_what_would_grow_is_left_alone():
    narrow = RNG.integers(-100, 100, (400, 400), np.int8)
    program = lamina.compile(
        """
func.func @main(%x: tensor<8x400x400xf32>) -> tensor<8x400x400xf32> {
  %w = arith.constant dense_resource<w> : tensor<400x400xi8>
  %f = arith.sitofp %w : tensor<400x400xi8> to tensor<400x400xf32>
  %b = linalg.broadcast ins(%f : tensor<400x400xf32>) outs(%x : tensor<8x400x400xf32>) dimensions = [0]
  %r = arith.addf %x, %b : tensor<8x400x400xf32>
  return %r : tensor<8x400x400xf32>
}"""
        + resources(w=narrow)
    )
    np.testing.assert_array_equal(program.main(np.ones((8, 400, 400), "f"))[5], narrow + 1)
    assert held_bytes(program) == narrow.nbytes


def test_each_program_has_its_own_large_variable():
    start = np.arange(50_000, dtype=np.int32)
    text = """
memref.global "private" @counts : memref<50000xi32> = dense_resource<start>
func.func @next(%i: index) -> i32 {
  %counts = memref.get_global @counts : memref<50000xi32>
  %old = memref.load %counts[%i] : memref<50000xi32>
  %new = arith.addi %old, %old : i32
  memref.store %new, %counts[%i] : memref<50000xi32>
  return %old : i32
}""" + resources(start=start)
    first, second = lamina.compile(text), lamina.compile(text)
    assert [first.next(7), first.next(7), second.next(7)] == [7, 14, 7]


def test_the_cache_maps_weights_and_keys_on_them(tmp_path, monkeypatch):
    monkeypatch.setenv("LAMINA_CACHE_DIR", str(folder := tmp_path / "cache"))
    monkeypatch.setattr(cache, "MAX_WEIGHT_BYTES", 1000)
    made, compile = [], Request.compile
    monkeypatch.setattr(Request, "compile", lambda *a: made.append(a) or compile(*a))
    for weights in W, W, -W:
        (path := tmp_path / "a.mlir").write_text(layer(weights))
        assert_right((program := lamina.compile(path)).main(X), weights)
    (stored,) = folder.glob("*.weights")
    with open("/proc/self/maps") as maps:
        assert len(made) == 2 and str(stored) in maps.read()
    del program
    stored.write_bytes(bytes(stored.stat().st_size))
    assert_right(lamina.compile(path).main(X), -W)


@pytest.mark.parametrize("is_elsewhere", [False, True])
def test_a_pickle_carries_them(tmp_path, monkeypatch, is_elsewhere):
    (path := tmp_path / "a.mlir").write_text(layer())
    data = pickle.dumps(lamina.compile(path, cache=False))
    path.unlink()
    if is_elsewhere:
        monkeypatch.setattr(cache, "portable_stamp", lambda _: None)
    assert_right(pickle.loads(data).main(X))


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('w: "0x04000000', 'w: "0x04000000zz', "pairs of hex digits"),
        ('w: "0x04000000', 'w: "0x0400000000', "has 84001 bytes"),
        ("\nw: ", "\nv: ", "holds no data"),
    ],
)
def test_a_bad_resource(tmp_path, old, new, message):
    (path := tmp_path / "a.mlir").write_text(layer().replace(old, new))
    with pytest.raises(lamina.Error, match=rf"a.mlir:\d+:\d+: error: .*{message}"):
        lamina.compile(path)


def stack(weights, also_returns):
    lines = ["%zero = arith.constant dense<0.0> : tensor<5x40xf32>"]
    for n in range(len(weights)):
        lines += (
            f"%w{n} = arith.constant dense_resource<w{n}> : tensor<40x40xf32>",
            f"%p{n} = linalg.matmul ins(%x{n}, %w{n} : tensor<5x40xf32>, tensor<40x40xf32>) outs(%zero : tensor<5x40xf32>) -> tensor<5x40xf32>",
            f"%t{n} = math.tanh %p{n} : tensor<5x40xf32>",
            f"%x{n + 1} = arith.addf %t{n}, %x{n} : tensor<5x40xf32>",
        )
    types = "tensor<5x40xf32>, tensor<5x40xf32>"
    body = "\n".join([*lines, f"return %x{len(weights)}, {also_returns} : {types}"])
    named = {f"w{n}": w for n, w in enumerate(weights)}
    return f"func.func @main(%x0: tensor<5x40xf32>) -> ({types}) {{\n{body}\n}}{resources(**named)}"


@pytest.mark.parametrize("also_returns", ["%x0", "%t2", "%p4"])
def test_repeated_layers_are_one_function(tmp_path, capsys, also_returns):
    weights, values = RNG.normal(size=(6, 40, 40)).astype("f") / 8, {"%x0": X[:5, :40]}
    for n, w in enumerate(weights):
        values[f"%p{n}"] = values[f"%x{n}"] @ w
        values[f"%t{n}"] = np.tanh(values[f"%p{n}"])
        values[f"%x{n + 1}"] = values[f"%t{n}"] + values[f"%x{n}"]
    (path := tmp_path / "a.mlir").write_text(stack(weights, also_returns))
    got = lamina.compile(path).main(values["%x0"])
    np.testing.assert_allclose(got, [values["%x6"], values[also_returns]], atol=1e-5)
    assert opt([str(path), "-outline-repeated-layers"]) == 0
    text = capsys.readouterr().out
    assert (text.count("call @layer"), text.count("linalg.matmul")) == (6, 1)
