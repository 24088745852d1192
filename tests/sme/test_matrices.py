"""Matrices in ZA at two streaming lengths, against the interpreter on vectors of those sizes."""

import re

import pytest
from targets.tools import needs_emulation

from . import cases
from .cases import FLAT, FLOATS, OUT, PLANE, TILE, scratch
from .harness import compare, run

pytestmark = needs_emulation
EVERYTHING = "-mattr=+sme-f64f64,+sme-i16i64"


@pytest.mark.parametrize("group", ["TRANSFERS", "SHAPES", "PRODUCTS"])
def test_vector_ops(group, tmp_path, capfd):
    compare(getattr(cases, group), tmp_path, capfd, EVERYTHING, "-O1")


def test_tiles_that_do_not_fit_go_through_memory(tmp_path, capfd):
    assert "warning" not in compare(cases.ALLOCATION[:1], tmp_path, capfd, "-mattr=+sme", "-O0")
    warnings = compare(cases.ALLOCATION[1:], tmp_path, capfd, "-mattr=+sme", "-O1")
    assert re.search(r"program.mlir:\d+:\d+: warning: failed to allocate", warnings)


def test_a_product_that_the_target_lacks_is_done_by_rows(tmp_path, capfd):
    compare([cases.outer_product(2, 2, "f64", mask="box")], tmp_path, capfd, "-mattr=+sme", "-O0")


def test_streaming_mode_gets_no_matrix_instructions_of_sve(tmp_path, capfd):
    small = cases.contraction(
        ["m, k", "n, k", "m, n"], "ppr", "2x4", "[2]x4", "2x[2]", element="f32"
    )
    for name, shape in ("%a", "2x4"), ("%b", "[2]x4"):
        narrow, wide = f"vector<{shape}xbf16>", f"vector<{shape}xf32>"
        extended = f"{name}0 = data : {narrow}\n{name} = arith.extf {name}0 : {narrow} to {wide}"
        small = small.replace(f"{name} = data : {wide}", extended)
    body = f"%t = data : {TILE}\nshow %t : {TILE}\n{small}"
    compare([body], tmp_path, capfd, "-mattr=+sme", "-O0", lengths=(256,))


def test_matrices_and_their_rows_cross_calls(tmp_path, capfd):
    """The callee has ZA to itself, and the caller's tiles outlive that."""
    type, row = "vector<[4]x[8]xi32>", "vector<[8]xi32>"
    extra = f"""func.func private @twice(%a: {type}, %n: index) -> ({type}, index) {{
          %r = arith.addi %a, %a : {type}\nreturn %r, %n : {type}, index }}
        func.func private @print_row(%row: {row}) {{ vector.print %row : {row}\nreturn }}"""
    body = f"""%a = data : {type}\n%r:2 = call @twice(%a, %c2) : ({type}, index) -> ({type}, index)
        %row = vector.extract %r#0[%r#1] : {row} from {type}
        call @print_row(%row) : ({row}) -> ()\nshow %a : {type}"""
    model = f"""%a = data : {type}\n%r = arith.addi %a, %a : {type}
        %row = vector.extract %r[2] : {row} from {type}\nshow %row : {row}\nshow %a : {type}"""
    compare([body], tmp_path, capfd, "-mattr=+sme", "-O1", models=[model], extra=extra)


def test_the_ops_of_the_dialect(tmp_path, capfd):
    row, line, turned = "vector<[4]xi32>", "vector<[4]xf32>", cases.TRANSPOSED
    start = f"""{PLANE}\n%a = data : {TILE}\n%m = arith.trunci %a : {TILE} to vector<[4]x[4]xi1>
        %x = data : {line}\n%f = data : {FLOATS}\n"""
    pairs = [
        (
            f"%r = arm_sme.tile_load %flat[%c1, %c2], %pad, %m layout<vertical> : {FLAT}, {TILE}",
            f"%r = vector.transfer_read %flat[%c1, %c2], %pad, %m {{{turned}}} : {FLAT}, {TILE}",
        ),
        (
            scratch(f"arm_sme.tile_store %a, %out[%c1, %c2], %m layout<vertical> : {OUT}, {TILE}"),
            scratch(f"vector.transfer_write %a, %out[%c1, %c2], %m {{{turned}}} : {TILE}, {OUT}"),
        ),
        (
            f"""%v = arm_sme.extract_tile_slice %a[%c3] layout<vertical> : {row} from {TILE}
            %r = arm_sme.insert_tile_slice %v, %a[%c1] : {row} into {TILE}""",
            f"""%t = vector.transpose %a, [1, 0] : {TILE} to {TILE}
            %v = vector.extract %t[3] : {row} from {TILE}
            %r = vector.insert %v, %a[1] : {row} into {TILE}""",
        ),
        (
            f"""%g = arm_sme.outerproduct %x, %x kind<sub> acc(%f) : {line}, {line}
            %r = arith.fptosi %g : {FLOATS} to {TILE}""",
            f"""%y = arith.negf %x : {line}\n%g = vector.outerproduct %y, %x, %f : {line}, {line}
            %r = arith.fptosi %g : {FLOATS} to {TILE}""",
        ),
    ]
    bodies, models = (
        [start + body + f"\nshow %r : {TILE}" * ("%r =" in body) for body in side]
        for side in zip(*pairs, strict=True)
    )
    compare(bodies, tmp_path, capfd, "-mattr=+sme", "-O0", models=models, lengths=(256,))


@pytest.mark.parametrize(("bits", "fault"), [(128, None), (256, "out-of-bounds")])
def test_the_sanitizer_sees_whole_tiles(bits, fault, tmp_path, capfd):
    text = f"""func.func @main() {{ %c0 = arith.constant 0 : index
        %b = memref.alloca() : memref<4x4xi32>\n%t = arith.constant dense<7> : {TILE}
        vector.store %t, %b[%c0, %c0] : memref<4x4xi32>, {TILE}
        %e = memref.load %b[%c0, %c0] : memref<4x4xi32>\nvector.print %e : i32\nreturn }}"""
    flags = "-mattr=+sme", "-sanitize", f"-vector-bits={bits}", "-O0"
    status, out, err = run(text, tmp_path, capfd, *flags)
    assert (status, out) == ((1, "") if fault else (0, "7\n"))
    assert not fault or re.search(rf"program.mlir:4:\d+: error: .*{fault}", err), err


@pytest.mark.parametrize(
    ("op", "features", "message"),
    [
        ("arm_sme.zero : vector<[4]x[4]xi32>", "+sve", "needs a target with SME"),
        (
            f"arm_sme.smopa_2way %x, %x : vector<[8]xi16>, vector<[8]xi16> into {TILE}",
            "+sme",
            "sme2",
        ),
    ],
)
def test_what_the_target_lacks_is_an_error(op, features, message, tmp_path, capfd):
    text = f"""func.func @main() {{ %x = arith.constant dense<1> : vector<[8]xi16>
        %r = {op}\nvector.print %r : {TILE}\nreturn }}"""
    status, _, err = run(text, tmp_path, capfd, f"-mattr={features}")
    assert status == 1
    assert re.search(rf"program.mlir:2:\d+: error: .*{message}", err), err
