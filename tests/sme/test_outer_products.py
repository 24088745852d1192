"""The automatic schedule for SME, at several streaming lengths from one binary, against NumPy."""

import os
import re

import numpy as np
import pytest
from schedule.test_automatic import Network
from targets.tools import needs_emulation

from lamina.api.module import load
from lamina.cli.memory_report import report
from lamina.driver.building import KINDS
from lamina.driver.compilation import build, build_image
from lamina.driver.options import Options
from lamina.runtime.dtypes import dtype_of
from lamina.targets.host import host_machine
from lamina.targets.named import machine_of

SME = "aarch64+sme-f64f64"
SEEDS = range(*map(int, os.environ.get("LAMINA_SME_SEEDS", "0 2").split()))
SIZES = {"b": 3, "m": 21, "n": 37, "k": 13, "l": 2}
#: Subscripts, the element types of the inputs and of the result, and whether sizes are dynamic.
PRODUCTS = [
    ("mk,kn->mn", "f32", "f32", True),
    ("km,nk->mn", "f64", "f64", False),
    ("mk,kn->nm", "f16", "f32", True),
    ("bmk,bnk->bmn", "f32", "f32", True),
    ("mblk,lkn->mbn", "bf16", "f32", False),
]


def options_for(target=SME, **options):
    return Options(machine_of(target), target=target, **options)


def product(name, subscripts, narrow, wide, is_dynamic):
    """`c + max(2 + a b, 0)` and `c + a b`: one sum starts from a fill, and one from a tensor."""
    operands = re.split(",|->", subscripts)
    loops = ", ".join(sorted({*"".join(operands)}))
    maps = ", ".join(f"affine_map<({loops}) -> ({', '.join(own)})>" for own in operands)
    shapes = ["".join("?x" if is_dynamic else f"{SIZES[n]}x" for n in own) for own in operands]
    a, b, c = (f"tensor<{s}{t}>" for s, t in zip(shapes, (narrow, narrow, wide), strict=True))
    contract = f"linalg.contract indexing_maps = [{maps}] ins(%a, %b : {a}, {b})"
    return f"""func.func @{name}(%a: {a}, %b: {b}, %c: {c}) -> ({c}, {c}) {{
      %zero = arith.constant 0.0 : {wide}\n%two = arith.constant 2.0 : {wide}
      %start = linalg.fill ins(%two : {wide}) outs(%c : {c}) -> {c}
      %p = {contract} outs(%start : {c}) -> {c}
      %r = linalg.map ins(%p, %c : {c}, {c}) outs(%c : {c}) (%x: {wide}, %y: {wide}, %_: {wide}) {{
        %most = arith.maximumf %x, %zero : {wide}\n%sum = arith.addf %most, %y : {wide}
        linalg.yield %sum : {wide}
      }}
      %q = {contract} outs(%c : {c}) -> {c}
      return %r, %q : {c}, {c}
    }}"""


def arguments_for(function, shapes):
    """Small whole numbers are summed exactly in any order."""
    rng, pairs = np.random.default_rng(0), zip(shapes, function.signature.inputs, strict=True)
    return [rng.integers(-3, 4, shape).astype(dtype_of(t.element_type)) for shape, t in pairs]


def notes(text, options):
    return [note for function in report(load(text), options) for *_, note in function.kernels]


@needs_emulation
def test_products_are_right_at_every_length():
    text = "\n".join(product(f"f{n}", *each) for n, each in enumerate(PRODUCTS))
    options, functions = options_for(threads=2, level=1), load(text).symbols()
    assert sum("SME tiles" in note for note in notes(text, options)) == 2 * len(PRODUCTS)
    image = build_image(load(text), options)
    for bits, changes in (128, {}), (512, {}), (256, {"k": 0}), (256, {"m": 1, "b": 1}):
        program = image.load(bits)
        for number, (subscripts, _, _, is_dynamic) in enumerate(PRODUCTS):
            sizes = SIZES | changes if is_dynamic else SIZES
            shapes = [[sizes[n] for n in own] for own in re.split(",|->", subscripts)]
            a, b, c = arguments_for(functions[f"f{number}"], shapes)
            expected = np.einsum(subscripts, a.astype(c.dtype), b.astype(c.dtype))
            r, q = program[f"f{number}"](a, b, c)
            np.testing.assert_array_equal(r, c + np.maximum(2 + expected, 0), subscripts)
            np.testing.assert_array_equal(q, c + expected, subscripts)


@needs_emulation
@pytest.mark.parametrize("seed", SEEDS)
def test_a_random_network_computes_the_same(seed):
    network = Network(seed)
    shapes = [[network.sizes[d] for d in dims] for _, dims in network.arguments]
    arguments = arguments_for(load(network.text).symbols()["f"], shapes)
    plain = build(load(network.text), Options(host_machine(), optimize=False, level=0))
    options = options_for(threads=seed % 3 + 1, sanitize=seed % 2 == 0, level=seed % 2 * 3)
    program = build_image(load(network.text), options).load(128 << seed % 3)
    np.testing.assert_array_equal(program.f(*arguments), plain.f(*arguments), network.text)


def test_the_loop_over_the_depth_only_loads_and_multiplies():
    text = KINDS[".s"](load(product("f", *PRODUCTS[0])), options_for()).data.decode()
    loop = max(re.split(r"^\.LBB|^\tb\.", text, flags=re.M), key=lambda part: part.count("fmopa"))
    assert set(re.findall(r"fmopa\tza(\d)", loop)) == set("0123")
    assert not re.search(r"\[sp|\bmova?\tz|\bst1", loop), loop


@pytest.mark.parametrize(
    ("element", "options"), [("f64", {"target": "aarch64+sme"}), ("f32", {"strict_order": True})]
)
def test_sve_does_what_the_tiles_cannot(element, options):
    found = notes(product("f", "mk,kn->mn", element, element, False), options_for(**options))
    assert found
    assert not any("SME" in note for note in found)
