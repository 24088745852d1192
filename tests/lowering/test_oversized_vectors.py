"""With the limits at one lane, small programs take the path of vectors that are too large."""

import numpy as np
import pytest
from canonicalize.random_programs import Vectors
from canonicalize.test_rules import behaviour, random_module
from fuzz import schedule_campaign, structured
from schedule.harness import check, match, script, transformed
from schedule.programs import BUFFER_MATMUL, SHAPES
from schedule.programs import structured as named

import lamina
from lamina.lowering.vector import oversized
from lamina.text import print_op


@pytest.fixture
def tiny_limit(monkeypatch):
    monkeypatch.setattr(oversized, "MAX_LANES", 1)


def test_expressions_keep_their_values(tiny_limit):
    for seed in range(60):
        module, types = random_module(Vectors, seed)
        expected = behaviour(module, types, 0)
        oversized.convert_oversized_vectors(module)
        assert behaviour(module, types, 0) == expected, seed


def test_transfers_and_scripts_keep_their_values(tiny_limit):
    for seed in range(60):
        program = structured.generate(seed)
        if program.script or "vector." in program.text:
            schedule_campaign.check(seed)


@pytest.mark.parametrize("options", ["", "{create_named_contraction}"])
def test_masked_products(tiny_limit, options):
    steps = (
        match("linalg.matmul")
        + f"transform.structured.vectorize %op vector_sizes [8, 8, 8] {options} : H"
    )
    assert "vector." not in check(
        BUFFER_MATMUL, steps, SHAPES, passes="convert-oversized-vectors-to-loops"
    )


def test_a_vectorized_product_of_64_cubed_becomes_a_few_loops():
    program = named("matmul", ["64 64"] * 3, kind="memref")
    steps = match("linalg.matmul") + "transform.structured.vectorize %op : H"
    assert len(print_op(transformed(program, steps, "convert-oversized-vectors-to-loops"))) < 8000
    x, total = np.random.default_rng(0).integers(-9, 9, (2, 64, 64), np.int32)
    expected = total + x @ x
    lamina.compile(program + script(steps)).f(x, x, total)
    np.testing.assert_array_equal(total, expected)
