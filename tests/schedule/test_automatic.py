"""The automatic schedule, for each kind of processor, against the same ops run as plain loops.

The scheduled code runs under the sanitizer, so it must also stay in bounds and free its panels.
"""

import os
import random

import numpy as np
import pytest

import lamina
from lamina.api.module import load
from lamina.cli.memory_report import report
from lamina.driver.compilation import build
from lamina.driver.options import Options
from lamina.runtime.dtypes import dtype_of
from lamina.targets.machine import Machine

# The small caches make small problems need blocks.
MACHINES = [
    Machine(512, 32, 2**20),
    Machine(512, 32, 2**14),
    Machine(256, 16, 2**13),
    Machine(128, 32, 2**13),
]
SIZES = [1, 2, 3, 5, 7, 8, 13, 16, 17, 32, 37, 48, 70]
CONTRACTIONS = [
    "mk,kn->mn",
    "mk,nk->mn",
    "km,kn->nm",
    "bmk,bkn->bmn",
    "bmk,nk->bmn",
    "mk,k->m",
    "k,kn->n",
    "k,k->",
    "mjk,njk->mn",
    "mkj,jkn->mn",
    "mbk,nkb->mnb",
]
WINDOWS = {
    "conv_2d_nchw_fchw": "ncHW,fcij->nfhw",
    "conv_2d_nhwc_hwcf": "nHWc,ijcf->nhwf",
    "conv_2d_ngchw_gfchw": "ngcHW,gfcij->ngfhw",
    "depthwise_conv_2d_nchw_chw": "ncHW,cij->nchw",
    "depthwise_conv_2d_nhwc_hwc": "nHWc,ijc->nhwc",
    "pooling_nchw_max": "ncHW,ij->nchw",
    "pooling_nhwc_sum": "nHWc,ij->nhwc",
}


class Network:
    """A random chain of ops. A value is its name with a letter for each dimension."""

    def __init__(self, seed):
        self.rng = rng = random.Random(seed)
        self.element = rng.choice(["f32", "f32", "f32", "f64", "i32"])
        self.sizes = {letter: rng.choice(SIZES) for letter in "mnkcf"}
        self.sizes |= {letter: rng.randint(1, 3) for letter in "bgij"}
        self.dynamic = set(rng.sample("bmnk", rng.choice([0, 0, 1, 4])))
        self.arguments, self.lines = [], []
        value = self.window() if rng.random() < 0.4 else self.contraction()
        for _ in range(rng.randint(0, 3)):
            value = (
                rng.choice(
                    [self.elementwise, self.elementwise, self.transpose, self.reduce, self.pad]
                )(value)
                if value[1]
                else value
            )
        head = ", ".join(f"{name}: {self.type(dims)}" for name, dims in self.arguments)
        body, type = "\n".join(self.lines), self.type(value[1])
        self.text = f"func.func @f({head}) -> {type} {{\n{body}\nreturn {value[0]} : {type}\n}}"

    def type(self, dims):
        return f"tensor<{''.join(('?' if d in self.dynamic else str(self.sizes[d])) + 'x' for d in dims)}{self.element}>"

    def typed(self, *values):
        return f"{', '.join(name for name, _ in values)} : {', '.join(self.type(dims) for _, dims in values)}"

    def define(self, text, dims=""):
        self.lines.append(f"%v{len(self.lines)} = {text}")
        return f"%v{len(self.lines) - 1}", dims

    def argument(self, dims):
        self.arguments.append((f"%a{len(self.arguments)}", dims))
        return self.arguments[-1]

    def number(self, n):
        return self.define(f"arith.constant {n}{'.0' * (self.element != 'i32')} : {self.element}")[
            0
        ]

    def size(self, letter):
        name, dims = next(value for value in self.arguments if letter in value[1])
        index = self.define(f"arith.constant {dims.index(letter)} : index")[0]
        return self.define(f"tensor.dim {name}, {index} : {self.type(dims)}")[0]

    def empty(self, dims):
        sizes = ", ".join([self.size(d) for d in dims if d in self.dynamic])
        return self.define(f"tensor.empty({sizes}) : {self.type(dims)}", dims)

    def start(self, dims):
        if self.rng.random() < 0.25:
            return self.argument(dims)
        return self.define(
            f"linalg.fill ins({self.number(1)} : {self.element}) outs({self.typed(self.empty(dims))}) -> {self.type(dims)}",
            dims,
        )

    def generic(self, inputs, output, body):
        loops = list(dict.fromkeys("".join(dims for _, dims in (output, *inputs))))
        maps = ", ".join(
            f"affine_map<({', '.join(loops)}) -> ({', '.join(dims)})>"
            for _, dims in (*inputs, output)
        )
        kinds = ", ".join('"parallel"' if loop in output[1] else '"reduction"' for loop in loops)
        arguments = ", ".join(f"%{name}: {self.element}" for name in (*"xy"[: len(inputs)], "old"))
        body = body.replace("_T", "i" if self.element == "i32" else "f").replace("T", self.element)
        head = f"linalg.generic {{indexing_maps = [{maps}], iterator_types = [{kinds}]}} ins({self.typed(*inputs)}) outs({self.typed(output)})"
        return self.define(
            f"{head} {{\n^bb0({arguments}):\n{body}\nlinalg.yield %new : {self.element}\n}} -> {self.type(output[1])}",
            output[1],
        )

    def contraction(self):
        a, b, c = self.rng.choice(CONTRACTIONS).replace("->", ",").split(",")
        inputs = self.argument(a), self.argument(b)
        return self.generic(
            inputs, self.start(c), "%p = arith.mul_T %x, %y : T\n%new = arith.add_T %old, %p : T"
        )

    def window(self):
        name, notation = self.rng.choice([*WINDOWS.items()])
        stride, dilation, sizes = self.rng.choice([1, 1, 2]), self.rng.choice([1, 1, 2]), self.sizes
        sizes |= {
            "n": self.rng.choice([1, 2]),
            "h": self.rng.choice([1, 4]),
            "w": self.rng.choice([3, 7, 19]),
        }
        sizes |= {
            big: (sizes[out] - 1) * stride + (sizes[tap] - 1) * dilation + 1
            for big, out, tap in ("Hhi", "Wwj")
        }
        a, b, c = notation.replace("->", ",").split(",")
        inputs = self.typed(self.argument(a), self.argument(b))
        steps = f"{{strides = dense<{stride}> : tensor<2xi64>, dilations = dense<{dilation}> : tensor<2xi64>}}"
        return self.define(
            f"linalg.{name} {steps} ins({inputs}) outs({self.typed(self.start(c))}) -> {self.type(c)}",
            c,
        )

    def elementwise(self, value):
        dims = value[1]
        other = self.rng.choice([dims, dims[::-1], self.rng.choice(dims)])
        index = f"%i = linalg.index {self.rng.randrange(len(dims))} : index\n%n = arith.index_cast %i : index to i32\n"
        index += (
            "%w = arith.addi %n, %n : i32"
            if self.element == "i32"
            else "%w = arith.sitofp %n : i32 to T"
        )
        body = f"{index}\n%s = arith.sub_T %x, %y : T\n%new = arith.add_T %s, %w : T"
        return self.generic([value, self.argument(other)], self.empty(dims), body)

    def transpose(self, value):
        order = self.rng.sample(range(len(value[1])), len(value[1]))
        blank = self.empty("".join(value[1][d] for d in order))
        return self.define(
            f"linalg.transpose ins({self.typed(value)}) outs({self.typed(blank)}) permutation = {order}",
            blank[1],
        )

    def reduce(self, value):
        largest = "maxsi" if self.element == "i32" else "maximumf"
        # A difference is not associative, so it must keep its order.
        body = self.rng.choice(
            ["arith.add_T %old, %x", f"arith.{largest} %x, %old", "arith.sub_T %x, %old"]
        )
        return self.generic(
            [value],
            self.start(value[1].replace(self.rng.choice(value[1]), "")),
            f"%new = {body} : T",
        )

    def pad(self, value):
        if self.dynamic & set(value[1]):
            return value
        low, high = ([self.rng.choice([0, 0, 1, 2]) for _ in value[1]] for _ in "lh")
        dims = "".join(
            [letter for letter in "opqrstuvxyzABCDEFG" if letter not in self.sizes][: len(low)]
        )
        self.sizes |= {
            new: a + self.sizes[old] + b
            for new, old, a, b in zip(dims, value[1], low, high, strict=True)
        }
        body = f"^bb0({', '.join(f'%{d}{d}: index' for d in dims)}):\ntensor.yield {self.number(7)} : {self.element}"
        return self.define(
            f"tensor.pad {value[0]} low{low} high{high} {{\n{body}\n}} : {self.type(value[1])} to {self.type(dims)}",
            dims,
        )


@pytest.mark.parametrize("seed", range(int(os.environ.get("LAMINA_TEST_NETWORKS", "24"))))
def test_a_random_network_computes_the_same(seed):
    network, rng = Network(seed), np.random.default_rng(seed)
    dtype = dtype_of(load(network.text).regions[0].entry.first.signature.results[0].element_type)
    # Small whole numbers are summed exactly in any order.
    arguments = [
        rng.integers(-3, 4, [network.sizes[d] for d in dims]).astype(dtype)
        for _, dims in network.arguments
    ]
    checked = Options(
        MACHINES[seed % 4], sanitize=True, level=0, threads=seed % 3 + 1, strict_order=seed % 7 == 0
    )
    expected = build(load(network.text), Options(MACHINES[0], optimize=False, level=0)).f(
        *arguments
    )
    np.testing.assert_array_equal(
        build(load(network.text), checked).f(*arguments), expected, network.text
    )


LINEAR = """
func.func @f(%x: tensor<512x96xf32>, %w: tensor<128x96xf32>, %bias: tensor<512x128xf32>) -> tensor<512x128xf32> {
  %zero = arith.constant 0.0 : f32
  %e = tensor.empty() : tensor<96x128xf32>
  %t = linalg.transpose ins(%w : tensor<128x96xf32>) outs(%e : tensor<96x128xf32>) permutation = [1, 0]
  %c = tensor.splat %zero : tensor<512x128xf32>
  %p = linalg.matmul ins(%x, %t : tensor<512x96xf32>, tensor<96x128xf32>) outs(%c : tensor<512x128xf32>) -> tensor<512x128xf32>
  %r = arith.addf %p, %bias : tensor<512x128xf32>
  return %r : tensor<512x128xf32>
}"""


@pytest.mark.parametrize(
    ("machine", "lanes"),
    [(MACHINES[0], 16), (Machine(256, 16, 2**19), 8), (Machine(128, 32, 2**19), 4)],
)
def test_a_linear_layer_is_one_kernel_whose_only_temporary_is_its_panels(machine, lanes):
    (function,) = report(load(LINEAR), Options(machine))
    ((_, line, text),) = function.kernels
    assert line == 7
    assert f"of {lanes}-lane vectors" in text
    assert "fused with the fill on line 7 and the op on line 8" in text
    assert ["panels" in item.reason for item in function.items if item.is_temporary] == [True]


def test_strict_order_gives_the_bits_of_plain_loops():
    rng = np.random.default_rng(0)
    arguments = [
        rng.normal(size=shape).astype(np.float32) for shape in [(512, 96), (128, 96), (512, 128)]
    ]
    plain, strict, fast = (
        build(load(LINEAR), Options(MACHINES[1], **options)).f(*arguments)
        for options in ({"optimize": False}, {"strict_order": True}, {})
    )
    np.testing.assert_array_equal(strict, plain)
    np.testing.assert_allclose(fast, plain, atol=1e-4)


def test_buffers_that_overlap_keep_their_sequential_meaning():
    shift = build(
        load("""func.func @f(%m: memref<129xi32>) {
          %from = memref.subview %m[0] [128] [1] : memref<129xi32> to memref<128xi32, strided<[1]>>
          %to = memref.subview %m[1] [128] [1] : memref<129xi32> to memref<128xi32, strided<[1], offset: 1>>
          linalg.add ins(%from, %to : memref<128xi32, strided<[1]>>, memref<128xi32, strided<[1], offset: 1>>)
                     outs(%to : memref<128xi32, strided<[1], offset: 1>>)
          return
        }"""),
        Options(MACHINES[0]),
    ).f
    shift(ones := np.ones(129, np.int32))
    np.testing.assert_array_equal(ones, np.arange(1, 130))


@pytest.mark.parametrize(("narrow", "wide"), [("bf16", "f32"), ("f16", "f32"), ("i8", "i32")])
def test_narrow_products_are_vectorized_and_right(narrow, wide):
    a, b, c = f"tensor<20x33x{narrow}>", f"tensor<33x40x{narrow}>", f"tensor<20x40x{wide}>"
    text = f"""func.func @f(%a: {a}, %b: {b}, %c: {c}) -> {c} {{
      %r = linalg.matmul ins(%a, %b : {a}, {b}) outs(%c : {c}) -> {c}
      return %r : {c}
    }}"""
    assert "-lane vectors" in report(load(text), Options(MACHINES[0]))[0].kernels[0][-1]
    types, rng = load(text).regions[0].entry.first.signature.inputs, np.random.default_rng(0)
    x, y, z = (
        rng.integers(-100, 100, type.shape).astype(dtype_of(type.element_type)) for type in types
    )
    np.testing.assert_array_equal(
        build(load(text), Options(MACHINES[0])).f(x, y, z),
        z + x.astype(z.dtype) @ y.astype(z.dtype),
    )


def test_the_switch_for_strict_order_reaches_the_schedule():
    total = """func.func @f(%x: tensor<256xf32>, %s: tensor<f32>) -> tensor<f32> {
      %r = linalg.reduce { arith.addf } ins(%x : tensor<256xf32>) outs(%s : tensor<f32>) dimensions = [0]
      return %r : tensor<f32>
    }"""
    terms = np.ones(256, np.float32)
    terms[0] = 2**24  # Each 1 that is added to this alone is rounded away.
    zero = np.zeros((), np.float32)
    assert lamina.compile(total, strict_order=True).f(terms, zero) == 2**24
    assert lamina.compile(total).f(terms, zero) > 2**24


def test_a_strided_depthwise_convolution_runs_along_its_channels():
    x, w, y = "tensor<1x32x41x41xf32>", "tensor<32x3x3xf32>", "tensor<1x32x20x20xf32>"
    module = load(f"""func.func @f(%x: {x}, %w: {w}, %y: {y}) -> {y} {{
      %r = linalg.depthwise_conv_2d_nchw_chw {{strides = dense<2> : tensor<2xi64>}}
             ins(%x, %w : {x}, {w}) outs(%y : {y}) -> {y}
      return %r : {y}
    }}""")
    (function,) = report(module, Options(MACHINES[0]))
    assert any("4 x 32 tile of 16-lane vectors along loop 3" in t for *_, t in function.kernels)


def test_an_epilogue_is_fused_across_an_assertion_that_still_fails():
    m, v = "tensor<32x32xf32>", "tensor<32xf32>"
    text = f"""#all = affine_map<(i, j) -> (i, j)>
    #one = affine_map<(i) -> (i)>
    func.func @f(%a: {m}, %c: {m}, %v: {v}) -> {m} {{
      %zero = arith.constant 0.0 : f32
      %p = linalg.matmul ins(%a, %a : {m}, {m}) outs(%c : {m}) -> {m}
      %w = linalg.generic {{indexing_maps = [#one], iterator_types = ["parallel"]}} outs(%v : {v}) {{
      ^bb0(%x: f32):
        %ok = arith.cmpf one, %x, %zero : f32
        cf.assert %ok, "a zero"
        %y = arith.negf %x : f32
        linalg.yield %y : f32
      }} -> {v}
      %r = linalg.generic {{indexing_maps = [#all, affine_map<(i, j) -> (j)>, #all],
                           iterator_types = ["parallel", "parallel"]}}
             ins(%p, %w : {m}, {v}) outs(%a : {m}) {{
      ^bb0(%x: f32, %y: f32, %_: f32):
        %z = arith.divf %x, %y : f32
        linalg.yield %z : f32
      }} -> {m}
      return %r : {m}
    }}"""
    (function,) = report(load(text), Options(MACHINES[0]))
    assert any("the op on line 13" in text for *_, text in function.kernels)
    f, ones = lamina.compile(text).f, np.ones((32, 32), np.float32)
    np.testing.assert_array_equal(f(ones, ones, ones[0]), -33 * ones)
    with pytest.raises(lamina.Error, match="a zero"):
        f(ones, ones, 0 * ones[0])
