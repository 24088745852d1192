"""The passes on linalg's ops keep the results."""

import pytest
from schedule.harness import check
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
