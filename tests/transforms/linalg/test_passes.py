"""The passes on linalg's ops keep the results."""

import numpy as np
import pytest
from schedule.harness import check, load, observe
from schedule.programs import (
    BUFFER_MATMUL,
    CONVOLUTION,
    DYNAMIC_MATMUL,
    DYNAMIC_PACK,
    LAYER,
    MATMUL,
    PACK,
    SHAPES,
    UNPACK,
)

from lamina import ir
from lamina.analysis.verifier import verify
from lamina.dialects import linalg
from lamina.transforms.linalg.packing import pack_input, vectorize_pack
from lamina.transforms.linalg.tiling import peel


@pytest.mark.parametrize(
    ("program", "shapes"),
    [(LAYER, None), (CONVOLUTION, None), (DYNAMIC_MATMUL, SHAPES), (BUFFER_MATMUL, SHAPES)],
    ids=["layer", "convolution", "dynamic", "buffers"],
)
@pytest.mark.parametrize("sizes", ["2,3,4", "0,1", "9,9,2,2,2"])
def test_tiling(program, shapes, sizes):
    assert "scf.for" in check(program, None, shapes, passes=f"linalg-tile{{tile-sizes={sizes}}}")


def test_elementwise_fusion():
    text = check(LAYER, passes="linalg-fuse-elementwise-ops")
    assert "linalg.broadcast" not in text
    assert "linalg.matmul" in text


@pytest.mark.parametrize("program", [MATMUL, LAYER], ids=["matmul", "layer"])
def test_vectorization(program):
    assert "linalg." not in check(program, passes="linalg-vectorize")


@pytest.mark.parametrize(
    ("program", "shapes"),
    [(PACK, None), (UNPACK, None), (DYNAMIC_PACK, [(9, 3), (3, 3, 4)])],
    ids=["pack", "unpack", "dynamic"],
)
def test_decomposition(program, shapes):
    assert "pack " not in check(program, None, shapes, passes="linalg-decompose")


def edited(program, edit):
    module = load(program)
    edit(next(module.collect(linalg.Matmul)))
    verify(module)
    np.testing.assert_equal(observe(module, SHAPES), observe(load(program), SHAPES))
    return module


@pytest.mark.parametrize("program", [MATMUL, DYNAMIC_MATMUL], ids=["static", "dynamic"])
@pytest.mark.parametrize("loop", [0, 1, 2])
def test_peeling(program, loop):
    assert len([*edited(program, lambda op: peel(op, loop, 4)).collect(linalg.Matmul)]) == 2


@pytest.mark.parametrize("program", [MATMUL, DYNAMIC_MATMUL], ids=["static", "dynamic"])
@pytest.mark.parametrize("operand", [0, 1])
@pytest.mark.parametrize("lanes", [None, 2])
def test_packing_an_input(program, operand, lanes):
    def edit(op):
        pack, _ = pack_input(op, operand, operand, 4, [ir.DYNAMIC] * 3)
        if lanes:
            vectorize_pack(pack, lanes)

    assert any(edited(program, edit).collect(linalg.Pack)) == (not lanes)
