"""The schedule's decisions, read from its plans with nothing compiled."""

import numpy as np
import pytest

import lamina
from lamina import ir
from lamina.api.module import load
from lamina.cli.memory_report import report
from lamina.dialects.vector.base import Dim
from lamina.driver.options import Options
from lamina.kernels.plans import Partition, TransposePlan
from lamina.schedule.auto.grouping import find_kernels
from lamina.schedule.auto.outer_products import plan_outer_products
from lamina.schedule.auto.planning import plan_kernel
from lamina.schedule.auto.tiles import Settings
from lamina.targets.machine import Machine
from lamina.text import print_op

AVX2, AVX512 = Machine(256, 16, 2**19), Machine(512, 32, 2**20)


def matmul(m, n, k, kind="memref"):
    a, b, c = (f"{kind}<{x}x{y}xf32>" for x, y in [(m, k), (k, n), (m, n)])
    op = f"linalg.matmul ins(%a, %b : {a}, {b}) outs(%c : {c})"
    body = (
        f"-> {c} {{ %r = {op} -> {c} return %r : {c} }}"
        if kind == "tensor"
        else f"{{ {op} return }}"
    )
    return f"func.func @f(%a: {a}, %b: {b}, %c: {c}) {body}"


def plan(text, machine=AVX2, threads=1):
    module = load(text)
    before, ((kernel,),) = print_op(module), find_kernels(module.symbols()["f"])
    found = plan_kernel(kernel, Settings(machine, threads, False))
    assert print_op(module) == before
    return found


@pytest.mark.parametrize("machine", [AVX2, AVX512])
def test_a_large_product_fills_the_registers_and_half_the_cache(machine):
    tile, packing, partition = plan(matmul(1024, 1024, 1024), machine)[:3]
    assert (tile.lane_loop, tile.row_loop, tile.lanes) == (1, 0, machine.vector_bits // 32)
    assert machine.vector_registers * 0.7 < tile.rows * tile.vectors < machine.vector_registers
    assert (packing.operand, packing.when, partition) == (1, "blocks", None)
    block = 4 * (packing.depth_block or 1024) * packing.column_block
    assert machine.l2_bytes / 4 < block < machine.l2_bytes * 0.6


def test_only_enough_work_goes_to_threads():
    tile, _, partition = plan(matmul(1024, 1024, 1024), threads=4)[:3]
    assert partition == Partition(1, Dim(tile.step(1)), 4)
    assert plan(matmul(16, 16, 16), threads=4).partition is None


def test_a_transpose_moves_squares():
    a, b = "memref<64x32xf32>", "memref<32x64xf32>"
    op = f"linalg.transpose ins(%a : {a}) outs(%b : {b}) permutation = [1, 0]"
    assert plan(f"func.func @f(%a: {a}, %b: {b}) {{ {op} return }}") == TransposePlan(
        [1, 0], 0, 1, 8
    )


def test_a_tiny_product_stays_in_scalar_loops():
    with pytest.raises(ir.Refusal, match="too little work"):
        plan(matmul(2, 2, 2))


def test_outer_products_read_the_same_loops():
    found = plan_outer_products(load(matmul(64, 64, 64)).symbols()["f"].body.entry.first, 1)
    assert (found.row_loop, found.column_loop, found.depth_loop, found.sides) == (0, 1, 2, (0, 1))


def test_a_script_chooses_the_register_tile():
    script = """module attributes {transform.with_named_sequence} {
      transform.named_sequence @__transform_main(%root: !transform.any_op {transform.readonly}) {
        %m = transform.structured.match ops{["linalg.matmul"]} in %root : (!transform.any_op) -> !transform.any_op
        transform.lamina.register_tile %m rows 5 vectors 1 : !transform.any_op
        transform.yield
      }
    }"""
    text = matmul(37, 41, 19, "tensor")
    (function,) = report(load(text), Options(AVX2, schedule=load(script)))
    assert "5 x 8 tile" in function.kernels[0][-1]
    a, b, c = (np.ones(shape, np.float32) for shape in [(37, 19), (19, 41), (37, 41)])
    assert (lamina.compile(text, schedule=script).f(a, b, c) == 20).all()
