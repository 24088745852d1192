"""The automatic schedule for Arm, at each vector length from one binary, against plain loops."""

import os
import re

import numpy as np
import pytest
from schedule.test_automatic import LINEAR, Network

from lamina.api.module import load
from lamina.cli.memory_report import report
from lamina.driver.building import KINDS
from lamina.driver.compilation import build, build_image
from lamina.driver.options import Options
from lamina.runtime.dtypes import dtype_of
from lamina.targets.host import host_machine
from lamina.targets.named import machine_of

from .test_scalable_vectors import needs_emulator, numbers, run

SVE = "aarch64+sve"
SEEDS = range(*map(int, os.environ.get("LAMINA_SVE_SEEDS", "0 6").split()))


def assert_right_at_every_length(text, shapes, **options):
    module, rng = load(text), np.random.default_rng(0)
    types = module.symbols()["f"].signature.inputs
    # Small whole numbers are summed exactly in any order.
    arguments = [
        rng.integers(-3, 4, shape).astype(dtype_of(type.element_type))
        for shape, type in zip(shapes, types, strict=True)
    ]
    expected = build(load(text), Options(host_machine(), optimize=False, level=0)).f(*arguments)
    # The small cache makes small problems need blocks.
    machine = machine_of(SVE)._replace(l2_bytes=2**14)
    image = build_image(module, Options(machine, target=SVE, **options))
    for bits in 128, 384, 512:
        np.testing.assert_array_equal(image.load(bits).f(*arguments), expected, f"{bits}\n{text}")


@needs_emulator
@pytest.mark.parametrize("seed", SEEDS)
def test_a_random_network_computes_the_same(seed):
    network = Network(seed)
    shapes = [[network.sizes[d] for d in dims] for _, dims in network.arguments]
    options = {"sanitize": seed % 2 == 0, "level": 0 if seed % 2 == 0 else 3}
    assert_right_at_every_length(
        network.text, shapes, threads=seed % 3 + 1, strict_order=seed % 7 == 0, **options
    )


@needs_emulator
def test_panels_that_are_packed_once_are_shared_out_whole():
    x, w = "tensor<120x130xf32>", "tensor<130x130xf32>"
    text = f"""func.func @f(%x: {x}, %w: {w}) -> {x} {{
      %c0 = arith.constant 0 : index\n%c1 = arith.constant 1 : index\n%c2 = arith.constant 2 : index
      %r = scf.for %i = %c0 to %c2 step %c1 iter_args(%h = %x) -> {x} {{
        %zero = arith.constant dense<0.0> : {x}
        %p = linalg.matmul ins(%h, %w : {x}, {w}) outs(%zero : {x}) -> {x}
        scf.yield %p : {x}
      }}
      return %r : {x}
    }}"""
    (function,) = report(load(text), Options(machine_of(SVE), threads=2))
    assert any("packed once" in note and "2 threads" in note for *_, note in function.kernels)
    assert_right_at_every_length(text, [(120, 130), (130, 130)], threads=2)


@pytest.mark.parametrize(
    ("target", "product"), [("aarch64", r"fmla\tv\d+\.4s"), (SVE, r"fmla\tz\d+\.s")]
)
def test_a_linear_layer_keeps_its_tile_in_registers(target, product):
    text = KINDS[".s"](load(LINEAR), Options(machine_of(target), target=target)).data.decode()
    loop = max(re.split(r"^\.LBB|^\tb\.", text, flags=re.M), key=lambda block: block.count("fmla"))
    assert len(re.findall(product, loop)) >= 20
    assert "[sp" not in loop


@needs_emulator
def test_a_function_may_change_the_length_between_two_kernels(tmp_path, capfd):
    line = "memref<100xi32>"
    doubling = f"""linalg.add ins(%b, %b : {line}, {line}) outs(%b : {line})
      call @setArmVLBits(%bits) : (i32) -> ()"""
    text = f"""func.func private @setArmVLBits(i32)
    func.func @main() {{
      %c0 = arith.constant 0 : index\n%bits = arith.constant 128 : i32
      %b = memref.alloca() : {line}
      linalg.fill ins(%bits : i32) outs(%b : {line})\n{doubling}\n{doubling}
      %all = vector.load %b[%c0] : {line}, vector<100xi32>
      vector.print %all : vector<100xi32>
      return
    }}"""
    _, out, _ = run(text, tmp_path, capfd, "-mattr=+sve", "-vector-bits=512")
    assert numbers(out) == [512] * 100
