"""Scalable code at two lengths from one binary, against the interpreter on vectors of that size."""

import re
import shutil
import zlib

import pytest

import lamina
from lamina.api.module import load
from lamina.cli import runner
from lamina.cli.main import main as command
from lamina.interpreter import interpret

from .cases import CASES, contraction

needs_emulator = pytest.mark.skipif(
    not (shutil.which("qemu-aarch64") and shutil.which("aarch64-linux-gnu-gcc")),
    reason="needs qemu-user and gcc-aarch64-linux-gnu",
)
CUBE = "memref<6x20x20xi32>"
PROLOGUE = "".join(f"%c{n} = arith.constant {n} : index\n" for n in range(6))
PROLOGUE += "%pad = arith.constant -1 : i32\n"
FILLED = f"""
%cube = memref.alloc() : {CUBE}
linalg.generic {{indexing_maps = [affine_map<(i, j, k) -> (i, j, k)>],
    iterator_types = ["parallel", "parallel", "parallel"]}} outs(%cube : {CUBE}) {{
^bb0(%old: i32):
  %i = linalg.index 0 : index\n%j = linalg.index 1 : index\n%k = linalg.index 2 : index
  %n = affine.apply affine_map<(i, j, k) -> ((i * 7919 + j * 541 + k * 89) mod 101 mod 23 - 9)>
      (%i, %j, %k)
  %new = arith.index_cast %n : index to i32
  linalg.yield %new : i32
}}"""


def _data(match):
    name, shape, element = match.groups()
    words, wanted = f"vector<{shape}i32>", f"vector<{shape}{element}>"
    read = f"vector.transfer_read %cube[%c{zlib.crc32(name.encode()) % 6}, %c1, %c0], %pad"
    if element == "i32":
        return f"{name} = {read} : {CUBE}, {words}"
    cast = "extsi" if element == "i64" else "trunci" if element[0] == "i" else "sitofp"
    return f"""{name}.w = {read} : {CUBE}, {words}
        {name} = arith.{cast} {name}.w : {words} to {wanted}"""


def program_of(bodies, lengths=()):
    text = "func.func private @setArmVLBits(i32)\n"
    for number, body in enumerate(bodies):
        body = re.sub(r"(%\w+) = data : vector<([\d\[\]x]+x)(\w+)>", _data, body)
        text += f"""func.func private @case{number}(%cube: {CUBE}) {{
            {PROLOGUE} vector.print str "#\\n"\n{body.replace("show", "vector.print")}\nreturn }}"""
    calls = "".join(f"call @case{n}(%cube) : ({CUBE}) -> ()\n" for n in range(len(bodies)))
    runs = "".join(
        f"%bits{n} = arith.constant {n} : i32\ncall @setArmVLBits(%bits{n}) : (i32) -> ()\n{calls}"
        for n in lengths
    )
    return f"""{text} func.func @main() {{ {FILLED}\n{runs or calls}
        memref.dealloc %cube : {CUBE}\nreturn }}"""


def interpreted(bodies, vscale):
    text, printed = program_of(bodies).replace("SIZE", str(4 * vscale)), []
    if vscale > 1:
        text = re.sub(r"\[(\d+)\](?=x)", lambda match: str(int(match[1]) * vscale), text)
    interpret(load(text), "main", write=printed.append)
    return "".join(printed).split("#\n")[1:]


def numbers(text):
    return [float(word) for word in re.findall(r"-?(?:nan|inf|\d[\d.]*(?:e[-+]\d+)?)", text)]


def run(text, tmp_path, capfd, *flags):
    (path := tmp_path / "program.mlir").write_text(text)
    status = runner.main([str(path), "-entry-point-result=void", "-march=aarch64", *flags])
    return status, *capfd.readouterr()


def compare(bodies, tmp_path, capfd, *flags, lengths=(128, 256)):
    text = program_of(bodies, lengths).replace("SIZE", "4")
    status, out, err = run(text, tmp_path, capfd, *flags)
    assert (status, err) == (0, ""), err
    expected = [each for bits in lengths or [128] for each in interpreted(bodies, bits // 128)]
    cases = bodies * max(1, len(lengths))
    for body, found, wanted in zip(cases, out.split("#\n")[1:], expected, strict=True):
        assert found.count("(") == wanted.count("("), body
        assert numbers(found) == pytest.approx(numbers(wanted), rel=2e-5, nan_ok=True), body


@needs_emulator
def test_every_op_follows_the_vector_length(tmp_path, capfd):
    compare(CASES, tmp_path, capfd, "-mattr=+sve", "-O1")


def narrow_contraction(columns, lhs_cast, rhs_cast, rows=3, depth=16):
    narrow, wide = ("bf16", "f32") if lhs_cast == "extf" else ("i8", "i32")
    shapes = f"{rows}x{depth}", f"{columns}x{depth}", f"{rows}x{columns}"
    body = contraction(["m, k", "n, k", "m, n"], "ppr", *shapes, element=wide)
    for name, cast, shape in zip("ab", (lhs_cast, rhs_cast), shapes, strict=False):
        old, new = f"vector<{shape}x{narrow}>", f"vector<{shape}x{wide}>"
        body = body.replace(
            f"%{name} = data : {new}",
            f"%{name}0 = data : {old}\n%{name} = arith.{cast} %{name}0 : {old} to {new}",
        )
    return body


@needs_emulator
@pytest.mark.parametrize(("columns", "features"), [("[4]", "+sve,"), ("4", "")])
def test_matrix_instructions(columns, features, tmp_path, capfd):
    casts = [(f"ext{a}i", f"ext{b}i") for a in "su" for b in "su"]
    bodies = [narrow_contraction(columns, *pair, depth=8) for pair in casts]
    bodies.append(narrow_contraction(columns.replace("4", "2"), "extf", "extf", depth=8))
    lengths = (256,) if features else ()
    compare(bodies, tmp_path, capfd, f"-mattr={features}+i8mm,+bf16", "-O1", lengths=lengths)


@needs_emulator
@pytest.mark.parametrize(
    ("access", "bits", "is_caught"),
    [("load", 128, False), ("load", 256, True), ("masked", 128, False), ("masked", 256, True)],
)
def test_the_sanitizer_sees_all_lanes(access, bits, is_caught, tmp_path, capfd):
    read = {
        "load": "vector.load %b[%c0] : memref<4xi32>, vector<[4]xi32>",
        "masked": """vector.maskedload %b[%c0], %m, %idle
            : memref<4xi32>, vector<[4]xi1>, vector<[4]xi32> into vector<[4]xi32>""",
    }[access]
    text = f"""func.func @main() {{ {PROLOGUE} %b = memref.alloca() : memref<4xi32>
        linalg.fill ins(%pad : i32) outs(%b : memref<4xi32>)
        %m = vector.create_mask %c5 : vector<[4]xi1>
        %idle = arith.constant dense<0> : vector<[4]xi32>
        %r = {read}\nvector.print %r : vector<[4]xi32>\nreturn }}"""
    flags = "-mattr=+sve", "-sanitize", f"-vector-bits={bits}", "-O0"
    status, _, err = run(text, tmp_path, capfd, *flags)
    assert (status, "out-of-bounds" in err) == (int(is_caught), is_caught), err


@needs_emulator
@pytest.mark.parametrize(
    ("op", "features", "message"),
    [
        ("arm_sve.smmla %i, %b, %b : vector<[16]xi8> to vector<[4]xi32>", "+sve", "needs i8mm"),
        ("arm_sve.sdot %i, %b, %b : vector<[16]xi8> to vector<[4]xi32>", "+neon", "with SVE"),
        ("vector.interleave %one, %one : vector<[1]xi32> -> vector<[2]xi32>", "+sve", "not .1."),
        ("arith.extsi %i : vector<[4]xi32> to vector<[4]xi128>", "+sve", "as wide as i128"),
    ],
)
def test_what_the_target_lacks_is_an_error(op, features, message, tmp_path, capfd):
    type = op.split()[-1]
    text = f"""func.func @f(%i: vector<[4]xi32>, %b: vector<[16]xi8>, %one: vector<[1]xi32>) -> {type} {{
        %r = {op}\nreturn %r : {type} }}\nfunc.func @main() {{ return }}"""
    status, _, err = run(text, tmp_path, capfd, f"-mattr={features}")
    assert status == 1
    assert re.search(rf"program.mlir:2:\d+: error: .*{message}", err), err


@needs_emulator
def test_buffers_and_parallel_loops_hold_scalable_vectors():
    text = """func.func @main(%n: index, %x: f32) -> f32 {
      %v = vector.broadcast %x : f32 to vector<[4]xf32>
      %rows = memref.alloc(%n) : memref<?xvector<[4]xf32>>
      scf.forall (%i) in (%n) { memref.store %v, %rows[%i] : memref<?xvector<[4]xf32>> }
      %one = arith.constant 1 : index
      %last = arith.subi %n, %one : index
      %row = memref.load %rows[%last] : memref<?xvector<[4]xf32>>
      %sum = vector.reduction <add>, %row : vector<[4]xf32> into f32
      return %sum : f32
    }"""
    main = lamina.compile(text, threads=2, target="aarch64+sve", vector_bits=512).main
    assert main(1000, 1.5) == 16 * 1.5
    with pytest.raises(lamina.Error, match="the size in bytes overflows"):
        main(2**58, 1.5)  # It would fit if vscale were 1.


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (
            """func.func @f(%x: f32, %v: vector<[4]xf32>) -> (f32, vector<[4]xf32>) {
              return %x, %v : f32, vector<[4]xf32> }""",
            "several results in a struct",
        ),
        (
            """func.func @f(%m: vector<12x[4]xi1>) -> vector<12x[4]xi1> {
              return %m : vector<12x[4]xi1> }""",
            "LLVM cannot generate this code",
        ),
        (
            """memref.global @g : memref<vector<[4]xf32>> = uninitialized
            func.func @f() { return }""",
            "not known at compile time",
        ),
    ],
)
def test_what_cannot_be_built_is_a_located_error(text, message, tmp_path, capfd):
    (path := tmp_path / "program.mlir").write_text(text)
    assert (
        command(["build", str(path), "-o", str(tmp_path / "k.s"), "--target", "aarch64+sve"]) == 1
    )
    assert re.search(f"program.mlir:1:1: error: .*{message}", capfd.readouterr().err)
