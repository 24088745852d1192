"""Unrolling, peeling and other changes of loops, for every count of trips."""

import re

import pytest
from schedule.harness import check, match
from schedule.programs import BUFFER_MATMUL, DYNAMIC_MATMUL, MATMUL, SHAPES

RANGES = [[low, high] for low in (-2, 3) for high in (-5, 3, 4, 6, 9, 10, 17)]
HEADS = {
    "scf": "scf.for %i = %low to %high step %three",
    "affine": "affine.for %i = %low to %high step 3",
}


def loop(kind, head=None):
    return f"""func.func @f(%low: index, %high: index) -> index {{
      %three = arith.constant 3 : index
      %twenty = arith.constant 20 : index
      %r = {head or HEADS[kind]} iter_args(%a = %three) -> index {{
        vector.print %i : index
        %b = arith.addi %a, %a : index
        %c = arith.addi %b, %i : index
        {kind}.yield %c : index
      }}
      return %r : index
    }}\n"""


@pytest.mark.parametrize("kind", HEADS)
def test_unrolling(kind):
    step = "transform.loop.unroll %op {factor = 3} : H"
    assert check(loop(kind), match(f"{kind}.for") + step, *RANGES).count("vector.print") == 4


@pytest.mark.parametrize(
    ("factor", "loops", "copies"), [(6, 0, 6), (99, 0, 6), (3, 1, 3), (5, 0, 6)]
)
@pytest.mark.parametrize(
    ("kind", "head"),
    [("scf", "scf.for %i = %three to %twenty step %three"), ("affine", "affine.for %i = 2 to 8")],
)
def test_unrolling_known_trips(kind, head, factor, loops, copies):
    step = f"transform.loop.unroll %op {{factor = {factor}}} : H"
    text = check(loop(kind, head), match(f"{kind}.for") + step, [0, 0])
    assert (text.count(".for"), text.count("vector.print")) == (loops, copies)


@pytest.mark.parametrize("options", ["", "{peel_front = true}"])
def test_peeling(options):
    step = f"%a, %b = transform.loop.peel %op {options} : (H) -> 2H"
    assert check(loop("scf"), match("scf.for") + step, *RANGES).count("scf.for") == 2


@pytest.mark.parametrize("program", [MATMUL, DYNAMIC_MATMUL], ids=["static", "dynamic"])
def test_peeling_makes_tiles_static(program):
    steps = f"""{match("linalg.matmul")}
      %t, %l = transform.structured.tile_using_for %op tile_sizes [2] : (H) -> 2H
      %a, %b = transform.loop.peel %l : (H) -> 2H"""
    text = check(program, steps, SHAPES, passes="canonicalize")
    assert re.search(r"linalg.matmul ins\(.* : tensor<2x", text)


@pytest.mark.parametrize(
    ("program", "step", "expected"),
    [
        (DYNAMIC_MATMUL, "%n:2 = transform.loop.forall_to_for %l : (H) -> 2H", "scf.for "),
        (BUFFER_MATMUL, "%n = transform.loop.forall_to_parallel %l : (H) -> H", "scf.parallel"),
        (MATMUL, '%n:2 = transform.loop.outline %l {func_name = "g"} : (H) -> 2H', "call @g"),
    ],
    ids=["for", "parallel", "outline"],
)
def test_other_forms_of_forall(program, step, expected):
    tiling = "%t, %l = transform.structured.tile_using_forall %op tile_sizes [2, 3] : (H) -> 2H\n"
    assert expected in check(program, match("linalg.matmul") + tiling + step, SHAPES)


def test_a_loop_of_one_trip_is_promoted():
    steps = f"""{match("linalg.matmul")}
      %t, %l = transform.structured.tile_using_forall %op tile_sizes [8, 8] : (H) -> 2H
      transform.loop.promote_if_one_iteration %l : H"""
    assert "scf." not in check(MATMUL, steps)
