"""Each kind of fault, planted. Comments mark the lines that the report must name."""

import re

import numpy as np
import pytest

import lamina
from lamina.cli.main import main

HEAD = """\
memref.global "private" constant @table : memref<4xf32> = dense<1.0>
func.func private @on_stack() -> memref<4xf32> {
  %s = memref.alloca() : memref<4xf32>  // stack
  return %s : memref<4xf32>
}
func.func @main() {
  %c0 = arith.constant 0 : index
  %c2 = arith.constant 2 : index
  %c3 = arith.constant 3 : index
  %c4 = arith.constant 4 : index
  %one = arith.constant 1.0 : f32
"""
NEW = "%a = memref.alloc() : memref<4xf32>  // allocated"
FILL = "linalg.fill ins(%one : f32) outs(%a : memref<4xf32>)"
FREE = "memref.dealloc %a : memref<4xf32>"
VIEW = "memref<2xf32, strided<[1], offset: ?>>"
FAULTS = {
    "leak": ("memory leak: 16 bytes", ["%a = memref.alloc() : memref<4xf32>  // fault"]),
    "double free": ("double free", [NEW, FREE + "  // freed", FREE + "  // fault"]),
    "read after free": (
        "use after free",
        [NEW, FILL, FREE + "  // freed", "%x = memref.load %a[%c0] : memref<4xf32>  // fault"],
    ),
    "write after free through a view": (
        "use after free",
        [
            NEW,
            f"%v = memref.subview %a[%c2] [2] [1] : memref<4xf32> to {VIEW}",
            FREE + "  // freed",
            f"memref.store %one, %v[%c0] : {VIEW}  // fault",
        ],
    ),
    "copy after free": (
        "use after free",
        [
            NEW,
            "%b = memref.alloca() : memref<4xf32>",
            FREE + "  // freed",
            "memref.copy %a, %b : memref<4xf32> to memref<4xf32>  // fault",
        ],
    ),
    "stack buffer after its function": (
        "use after free",
        [
            "%a = call @on_stack() : () -> memref<4xf32>",
            "memref.store %one, %a[%c0] : memref<4xf32>  // fault",
        ],
    ),
    "free of the stack": ("invalid free", [NEW.replace("alloc(", "alloca("), FREE + "  // fault"]),
    "free of a global": (
        "invalid free",
        ["%a = memref.get_global @table : memref<4xf32>", FREE + "  // fault"],
    ),
    "write to a constant": (
        "write to a constant",
        [
            "%a = memref.get_global @table : memref<4xf32>",
            "memref.store %one, %a[%c0] : memref<4xf32>  // fault",
        ],
    ),
    "index past the end": (
        "out-of-bounds",
        [NEW, "memref.store %one, %a[%c4] : memref<4xf32>  // fault"],
    ),
    "negative index": (
        "out-of-bounds",
        [
            NEW,
            FILL,
            "%i = arith.subi %c2, %c3 : index",
            "%x = memref.load %a[%i] : memref<4xf32>  // fault",
        ],
    ),
    "index into the next row": (
        "out-of-bounds",
        [
            "%a = memref.alloc() : memref<4x4xf32>  // allocated",
            "memref.store %one, %a[%c0, %c4] : memref<4x4xf32>  // fault",
        ],
    ),
    "index past a view": (
        "out-of-bounds",
        [
            NEW,
            f"%v = memref.subview %a[%c0] [2] [1] : memref<4xf32> to {VIEW}",
            f"memref.store %one, %v[%c2] : {VIEW}  // fault",
        ],
    ),
    "view past its allocation": (
        "out-of-bounds",
        [
            NEW,
            "%v = memref.reinterpret_cast %a to offset: [0], sizes: [8], strides: [1] : memref<4xf32> to memref<8xf32>",
            "memref.store %one, %v[%c4] : memref<8xf32>  // fault",
        ],
    ),
    "view into the next row": (
        "out-of-bounds",
        [
            "%a = memref.alloc() : memref<4x4xf32>  // allocated",
            f"%v = memref.subview %a[0, %c3] [1, 2] [1, 1] : memref<4x4xf32> to {VIEW}  // fault",
        ],
    ),
    "vector past the end": (
        "out-of-bounds",
        [
            NEW,
            FILL,
            "%y = vector.transfer_read %a[%c2], %one {in_bounds = [true]} : memref<4xf32>, vector<4xf32>  // fault",
        ],
    ),
    "masked lane past the end": (
        "out-of-bounds",
        [
            NEW,
            "%m = vector.create_mask %c3 : vector<4xi1>",
            "%y = vector.broadcast %one : f32 to vector<4xf32>",
            "vector.maskedstore %a[%c2], %m, %y : memref<4xf32>, vector<4xi1>, vector<4xf32>  // fault",
        ],
    ),
    "copy between other sizes": (
        "out-of-bounds",
        [
            "%a = memref.alloc(%c2) : memref<?xf32>  // allocated",
            "%b = memref.alloca(%c4) : memref<?xf32>",
            "memref.copy %b, %a : memref<?xf32> to memref<?xf32>  // fault",
        ],
    ),
    "uninitialised element": (
        "uninitialised",
        [
            NEW,
            "memref.store %one, %a[%c0] : memref<4xf32>",
            "%x = memref.load %a[%c2] : memref<4xf32>  // fault",
            "vector.print %x : f32",
        ],
    ),
    "uninitialised element, copied": (
        "uninitialised",
        [
            NEW,
            FILL,
            "%b = memref.alloca() : memref<4xf32>",
            "memref.copy %b, %a : memref<4xf32> to memref<4xf32>",
            "%x = memref.load %a[%c2] : memref<4xf32>  // fault",
            "vector.print %x : f32",
        ],
    ),
}


def program(lines):
    return HEAD + "\n".join(lines) + "\n  return\n}\n"


@pytest.mark.parametrize("mode", ["--sanitize", "--interpret"])
@pytest.mark.parametrize("fault", FAULTS)
def test_a_report_names_the_fault_the_allocation_and_the_free(fault, mode, tmp_path, capfd):
    words, lines = FAULTS[fault]
    (path := tmp_path / "p.mlir").write_text(text := program(lines))
    assert main(["run", mode, "--as-written", str(path)]) == 1
    report = capfd.readouterr().err
    expected = {
        "fault": f"error: .*{words}",
        "allocated": "note: .*allocated here",
        "freed": "note: .*freed here",
    }
    for number, line in enumerate(text.splitlines(), 1):
        if pattern := expected.get(line.partition("// ")[2]):
            assert re.search(rf"p\.mlir:{number}:\d+: {pattern}", report), report


def test_lanes_that_are_masked_off_or_padded_are_not_faults(tmp_path, capfd):
    lines = [NEW, FILL, "%y = vector.transfer_read %a[%c2], %one : memref<4xf32>, vector<4xf32>"]
    lines += "vector.transfer_write %y, %a[%c3] : vector<4xf32>, memref<4xf32>", FREE
    (path := tmp_path / "p.mlir").write_text(program([*lines, "vector.print %y : vector<4xf32>"]))
    assert main(["run", "--sanitize", "--as-written", str(path)]) == 0
    assert capfd.readouterr().out == "( 1, 1, 1, 1 )\n"


def test_without_as_written_the_missing_free_is_inserted(tmp_path):
    (path := tmp_path / "p.mlir").write_text(program([NEW, FILL]))
    assert main(["run", "--sanitize", str(path)]) == 0


def test_from_python_a_fault_raises_and_leaves_the_program_usable():
    lookup = lamina.compile(
        """func.func @f(%t: tensor<?xf32>, %i: index) -> f32 {
          %x = tensor.extract %t[%i] : tensor<?xf32>
          return %x : f32
        }""",
        sanitize=True,
    ).f
    table = np.arange(3, dtype=np.float32)
    with pytest.raises(lamina.Error, match=r"<string>:2:\d+: error: out-of-bounds .* index 3"):
        lookup(table, 3)
    assert lookup(table, 2) == 2


def test_a_buffer_that_a_global_holds_is_no_leak():
    keep = lamina.compile(
        """memref.global "private" @slot : memref<memref<4xf32>> = uninitialized
        func.func @f() -> index {
          %slot = memref.get_global @slot : memref<memref<4xf32>>
          %a = memref.alloc() : memref<4xf32>
          memref.store %a, %slot[] : memref<memref<4xf32>>
          %rank = memref.rank %a : memref<4xf32>
          return %rank : index
        }""",
        sanitize=True,
    ).f
    assert keep() == 1
