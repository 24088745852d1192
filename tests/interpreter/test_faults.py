"""Each fault is planted in the last line of a program, and must be reported there."""

import re

import pytest

from lamina import ir
from lamina.interpreter import MemoryFault

M = "memref<4xi32>"
ALLOC, FREE = f"%m = memref.alloc() : {M}", f"memref.dealloc %m : {M}"
LOAD, ADD = f"%x = memref.load %m[%c0] : {M}", "%y = arith.addi %x, %x : i32"
EMPTY, POISON = "%t = tensor.empty() : tensor<4xi32>", "%p = ub.poison : index"
H = "memref<2xi32, strided<[1]>>"
HALF = f"%h = memref.subview %m[0] [2] [1] : {M} to {H}"
READ_ALL = f"%x = vector.load %m[%c0] : {M}, vector<4xi32>"
SYMBOLS = f"""
memref.global constant @fixed : {M} = dense<1>
func.func private @missing()
func.func private @printF32(i32)
func.func @dangling() -> {M} {{ %m = memref.alloca() : {M} return %m : {M} }}
"""
FIXED = f"%m = memref.get_global @fixed : {M}"
MEMORY_FAULTS = [
    ("memory leak: 16 bytes", [ALLOC]),
    ("double free", [ALLOC, FREE, FREE]),
    ("double free", [ALLOC, FREE, f"bufferization.dealloc (%m : {M}) if (%true)"]),
    ("use after free", [ALLOC, FREE, LOAD]),
    ("use after free", [ALLOC, HALF, FREE, f"memref.store %zero, %h[%c0] : {H}"]),
    ("use after free", [ALLOC, f"%n = memref.realloc %m : {M} to memref<8xi32>", LOAD]),
    ("use after free", [f"%m = call @dangling() : () -> {M}", LOAD]),
    ("invalid free: this is stack", [f"%m = memref.alloca() : {M}", FREE]),
    ("invalid free: this is constant", [FIXED, FREE]),
    ("write to a constant", [FIXED, f"memref.store %zero, %m[%c0] : {M}"]),
    ("out-of-bounds write", [ALLOC, f"memref.store %zero, %m[%c4] : {M}"]),
    ("out-of-bounds read", [ALLOC, HALF, f"memref.load %h[%c2] : {H}"]),
    ("out-of-bounds read", [ALLOC, f"vector.load %m[%c1] : {M}, vector<4xi32>"]),
    (
        "out-of-bounds read",
        [ALLOC, f"vector.transfer_read %m[%c1], %zero {{in_bounds = [true]}} : {M}, vector<4xi32>"],
    ),
    ("out-of-bounds access", [EMPTY, "tensor.extract %t[%c4] : tensor<4xi32>"]),
    (
        "out-of-bounds slice",
        [EMPTY, "tensor.extract_slice %t[%c3] [2] [1] : tensor<4xi32> to tensor<2xi32>"],
    ),
    (
        "out-of-bounds copy",
        [
            ALLOC,
            "%n = memref.alloc(%c3) : memref<?xi32>",
            f"memref.copy %m, %n : {M} to memref<?xi32>",
        ],
    ),
]
OTHER_FAULTS = [
    ("too cold", ['cf.assert %false, "too cold"']),
    ("division by zero", ["arith.divsi %seven, %zero : i32"]),
    ("divides by zero", ["affine.apply affine_map<()[s0] -> (4 floordiv s0)>()[%c0]"]),
    ("positive step", ["scf.for %i = %c0 to %c1 step %c0 {}"]),
    ("poison", [POISON, "%q = arith.addi %p, %c1 : index", "vector.print %q : index"]),
    ("poison", [POISON, ALLOC, f"memref.load %m[%p] : {M}"]),
    ("poison", ["%p = ub.poison : i1", "scf.if %p {}"]),
    (
        "poison",
        ["%n = arith.constant 32 : i32 %x = arith.shli %seven, %n : i32", "vector.print %x : i32"],
    ),
    (
        "is not a tensor<4xi32>",
        [
            "%t = tensor.empty(%c3) : tensor<?xi32>",
            "tensor.cast %t : tensor<?xi32> to tensor<4xi32>",
        ],
    ),
    ("limit of", ["%n = arith.constant 99999999999 : index", "tensor.empty(%n) : tensor<?xi32>"]),
    ("negative", ["%n = arith.subi %c0, %c1 : index", "memref.alloc(%n) : memref<?xi32>"]),
    ("external function '@missing'", ["call @missing() : () -> ()"]),
    ("external function '@printF32'", ["call @printF32(%zero) : (i32) -> ()"]),
]


def lines_named(error):
    """Those of the error and of its notes, counted within the body."""
    return [int(line) - 1 for line in re.findall(r":(\d+):\d+: (?:error|note)", str(error))]


@pytest.mark.parametrize(("message", "lines"), MEMORY_FAULTS + OTHER_FAULTS)
def test_planted_fault(run, message, lines):
    with pytest.raises(ir.Error, match=message) as caught:
        run("\n".join(lines), symbols=SYMBOLS)
    assert lines_named(caught.value)[0] == len(lines)
    assert isinstance(caught.value, MemoryFault) == ((message, lines) in MEMORY_FAULTS)


def test_notes_name_the_allocation_and_the_free(run):
    with pytest.raises(MemoryFault) as caught:
        run(f"{ALLOC}\n{FREE}\n{LOAD}")
    assert lines_named(caught.value) == [3, 1, 2]


@pytest.mark.parametrize(
    "lines",
    [
        [ALLOC, LOAD, ADD],
        [ALLOC, LOAD, "vector.print %x : i32"],
        [EMPTY, "%x = tensor.extract %t[%c0] : tensor<4xi32>", ADD],
        [f"%n = memref.alloc() : {M} %m = bufferization.clone %n : {M} to {M}", LOAD, ADD],
        [ALLOC, READ_ALL, "arith.addi %x, %x : vector<4xi32>"],
    ],
)
def test_uninitialised_read_is_blamed_once_it_is_used(run, lines):
    with pytest.raises(MemoryFault, match="uninitialised") as caught:
        run("\n".join(lines))
    named = lines_named(caught.value)
    assert (named[0], named[-1]) == (2, 3)


def test_copies_carry_undefined_elements_silently(run):
    body = f"""{ALLOC} %n = memref.alloca() : {M} %r = memref.alloc() : {M}
      memref.store %seven, %m[%c1] : {M}
      memref.copy %m, %n : {M} to {M}
      linalg.copy ins(%n : {M}) outs(%r : {M})
      {LOAD} memref.store %x, %r[%c2] : {M} {FREE}"""
    assert run(body, M).tolist() == [0, 7, 0, 0]


def test_poison_is_harmless_until_it_matters(run):
    body = f"""%m = memref.alloca() : {M} %p = ub.poison : i32
      memref.store %p, %m[%c0] : {M} {LOAD} {ADD}
      %v = vector.broadcast %y : i32 to vector<2xi32>
      %either = ub.poison : i1
      %w = arith.select %either, %v, %v : vector<2xi32>
      %u = vector.insert %seven, %w[0] : i32 into vector<2xi32>
      %s = vector.extract %u[0] : i32 from vector<2xi32>
      %r = arith.select %true, %s, %y : i32"""
    assert run(body, "i32") == 7


def test_endless_recursion_is_an_error(run):
    symbols = "func.func @f() { call @f() : () -> () return }"
    with pytest.raises(ir.Error, match="nests at most"):
        run("call @f() : () -> ()", symbols=symbols)
