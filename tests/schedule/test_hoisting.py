"""Transfers leave a loop exactly where no one can tell."""

import re

import pytest
from schedule.harness import check, load

from lamina.dialects import vector
from lamina.spec import LoopLike

TRANSFERS, BROADCASTS = "hoist-redundant-vector-transfers", "hoist-redundant-vector-broadcasts"
LOOPS = {
    "scf": "scf.for %i = %c0 to %n step %c1",
    "affine": "affine.for %i = 0 to min affine_map<()[n] -> (n, 2)>()[%n]",
}


def program(extra="", loop=LOOPS["scf"], at="%c0", masks=("", ""), second="%other", linkage=""):
    """A kernel that reverses and doubles four elements of %m on each trip."""
    return f"""
    !b = memref<12xi32>
    !v = vector<4xi32>
    memref.global @g : !b = dense<3>
    func.func private @peek() {{
      %c0 = arith.constant 0 : index
      %g = memref.get_global @g : !b
      %x = memref.load %g[%c0] : !b
      vector.print %x : i32
      return
    }}
    func.func {linkage} @kernel(%m: !b, %s: !b, %n: index) {{
      %c0 = arith.constant 0 : index
      %c1 = arith.constant 1 : index
      %c3 = arith.constant 3 : index
      %c4 = arith.constant 4 : index
      %c10 = arith.constant 10 : index
      %p = arith.constant 7 : i32
      %mask = vector.create_mask %c3 : vector<4xi1>
      {loop} {{
        %x = vector.transfer_read %m[{at}], %p {masks[0]} : !b, !v
        {extra}
        %y = vector.shuffle %x, %x [3, 2, 1, 0] : !v, !v
        %z = arith.addi %y, %y : !v
        vector.transfer_write %z, %m[{at}] {masks[1]} : !v, !b
      }}
      return
    }}
    func.func @f(%m: !b, %other: !b, %n: index) {{
      %g = memref.get_global @g : !b
      %own = memref.alloca() : !b
      memref.copy %m, %own : !b to !b
      call @kernel({"%g" if "peek" in extra else "%own"}, {second}, %n) : (!b, !b, index) -> ()
      memref.copy %own, %m : !b to !b
      return
    }}"""


def is_hoisted(text):
    result = load(check(text, None, *([None, None, n] for n in (0, 1, 3)), passes=TRANSFERS))
    return not any(op.enclosing(LoopLike) for op in result.collect(vector.TransferWrite))


def peek(buffer, at, type="!b"):
    return f"%e = memref.load {buffer}[{at}] : {type}\n vector.print %e : i32"


def through_view(offset, stride):
    type = f"memref<3xi32, strided<[{stride}], offset: {offset}>>"
    return f"%w = memref.subview %m[{offset}] [3] [{stride}] : !b to {type}\n" + peek(
        "%w", "%i", type
    )


SELECT = "%t = arith.cmpi eq, %i, %c1 : index\n %w = arith.select %t, %m, %s : !b\n"
CASES = {
    "plain": ({}, True),
    "other-argument": ({"extra": peek("%s", "%c0")}, True),
    "passed-twice": ({"extra": peek("%s", "%c0"), "second": "%own"}, False),
    "private-twice": ({"extra": peek("%s", "%c0"), "second": "%own", "linkage": "private"}, False),
    "private-distinct": ({"extra": peek("%s", "%c0"), "linkage": "private"}, True),
    "next-element": ({"extra": peek("%m", "%c4")}, True),
    "last-element": ({"extra": peek("%m", "%c3")}, False),
    "disjoint-view": ({"extra": through_view(4, 2)}, True),
    "overlapping-view": ({"extra": through_view(2, 1)}, False),
    "select": ({"extra": SELECT + peek("%w", "%c0")}, False),
    "callee": ({"extra": "func.call @peek() : () -> ()"}, False),
    "same-masks": ({"masks": (", %mask", ", %mask")}, True),
    "other-masks": ({"masks": ("", ", %mask")}, False),
    "over-the-end": ({"at": "%c10"}, True),
    "masked-over-the-end": ({"at": "%c10", "masks": (", %mask", ", %mask")}, True),
    "moving": ({"at": "%i"}, False),
}


@pytest.mark.parametrize("loop", LOOPS)
@pytest.mark.parametrize("name", CASES)
def test_pairs(name, loop):
    options, expected = CASES[name]
    assert is_hoisted(program(loop=LOOPS[loop], **options)) == expected


EMPTY = """func.func @f(%m: memref<?xi32>, %n: index) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %p = arith.constant 0 : i32
  scf.for %i = %c0 to %n step %c1 {
    scf.for %j = %c0 to %n step %c1 {
      %x = vector.transfer_read %m[%c0], %p {in_bounds = [true]} : memref<?xi32>, vector<2xi32>
      %y = arith.addi %x, %x : vector<2xi32>
      vector.transfer_write %y, %m[%c0] {in_bounds = [true]} : vector<2xi32>, memref<?xi32>
    }
  }
  return
}"""


def test_no_transfer_runs_without_a_trip():
    text = check(EMPTY, None, [(0,), 0], [(2,), 2], passes=TRANSFERS)
    steps = ["scf.if", "transfer_read", "scf.for", "scf.for", "transfer_write"]
    assert re.findall("|".join(steps), text) == steps


def test_a_guard_can_be_declined():
    text = check(EMPTY, None, [(2,), 2], passes=TRANSFERS + "{verify-non-zero-trip}")
    assert "scf.if" not in text
    assert text.index("scf.for") < text.index("transfer_read") < text.rindex("scf.for")


@pytest.mark.parametrize("kind", LOOPS)
def test_broadcasts(kind):
    text = f"""!m = vector<2x2xi32>
    func.func @f(%n: index) {{
      %c0 = arith.constant 0 : index
      %c1 = arith.constant 1 : index
      %first = arith.constant dense<[[1, 2], [3, 4]]> : !m
      %r = {LOOPS[kind]} iter_args(%a = %first) -> !m {{
        %x = vector.extract %a[1] : vector<2xi32> from !m
        %y = arith.addi %x, %x : vector<2xi32>
        %b = vector.broadcast %y : vector<2xi32> to !m
        {kind}.yield %b : !m
      }}
      vector.print %r : !m
      return
    }}"""
    result = check(text, None, [0], [1], [3], passes=BROADCASTS)
    assert re.search(r"iter_args.* -> \(vector<2xi32>\)", result)
