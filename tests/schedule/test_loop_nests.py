"""What the affine passes and the default pipeline do to nests. `fuzz/loop_nests.py` holds the bits."""

import re

import numpy as np
import pytest
from schedule.harness import check

import lamina
from lamina.cli.main import main

SQUARE = "memref<13x13xi32>"


def nest(body, loops="i j", type=SQUARE, bound=13, start=0):
    heads = "".join(f"affine.for %{name} = {start} to {bound} {{\n" for name in loops.split())
    text = f"func.func @f(%a: M, %b: M, %c: M) {{\n{heads}{body}\n{'}' * len(loops.split())}\nreturn }}"
    return re.sub(r"\bM\b", type, text)


PRODUCT = """%x = affine.load %a[%i, %k] : M
  %y = affine.load %b[%k, %j] : M
  %s = affine.load %c[%i, %j] : M
  %p = arith.muli %x, %y : i32
  %t = arith.addi %s, %p : i32
  affine.store %t, %c[%i, %j] : M"""
COPY = "%x = affine.load %a[%i, %j] : M\naffine.store %x, %b[%i, %j] : M"
WAVE = """%x = affine.load %a[%i - 1, %j] : M
  %y = affine.load %a[%i, %j - 1] : M
  %s = arith.addi %x, %y : i32
  affine.store %s, %a[%i, %j] : M"""
SKEWED = "%x = affine.load %a[%i - 1, %j + 1] : M\naffine.store %x, %a[%i, %j] : M"


@pytest.mark.parametrize(
    ("passes", "word", "count"),
    [
        ("affine-loop-tile{tile-size=4}", "affine.for", 6),
        ("affine-loop-unroll{unroll-factor=4}", "arith.muli", 5),
        ("affine-loop-unroll-jam{unroll-jam-factor=2}", "arith.muli", 3),
        ("affine-loop-coalescing", "affine.for", 1),
        ("affine-parallelize", "affine.parallel", 2),
        ("affine-super-vectorize{virtual-vector-size=4}", "vector.transfer_write", 1),
    ],
)
def test_a_pass_changes_a_product(passes, word, count):
    assert check(nest(PRODUCT, "i j k"), passes=passes).count(word) == count


def test_a_dependence_forbids_what_would_reverse_it():
    assert "parallel" not in check(nest(WAVE, start=1), passes="affine-parallelize")
    text = check(nest(SKEWED, start=1, bound=12), passes="affine-loop-tile{tile-size=4}")
    assert text.count("affine.for") < 4


def test_fusion_then_forwarding():
    second = nest(COPY.replace("%b", "%c").replace("%a", "%b")).partition("\n")[2]
    text = check(
        nest(COPY).removesuffix("return }") + second, passes="affine-loop-fusion, affine-scalrep"
    )
    assert text.count("affine.for") == 2 and text.count("affine.load") == 1


@pytest.mark.parametrize(
    ("body", "loops", "words"),
    [(PRODUCT, "i j k", "is a contraction"), (WAVE, "i j", "line [23].*(depend|earlier|carr)")],
)
def test_explain_says_what_became_of_a_nest(body, loops, words, tmp_path, capfd):
    (path := tmp_path / "x.mlir").write_text(nest(body, loops, "memref<99x99xi32>", 99, 1))
    assert main(["explain", str(path)]) == 0
    assert re.search(f"loop nest: .*{words}", capfd.readouterr().out)


def test_an_access_out_of_range_still_raises_at_its_line():
    copy = lamina.compile(nest(COPY, type="memref<?x?xi32>", bound=99)).f
    large, small = np.ones((99, 99), np.int32), np.zeros((99, 98), np.int32)
    with pytest.raises(lamina.Error, match=r"<string>:5:\d+: error: out-of-bounds"):
        copy(large, small, large.copy())
