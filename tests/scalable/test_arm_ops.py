"""Each op of arm_neon and arm_sve under the emulator, against the interpreter."""

from .test_scalable_vectors import compare, needs_emulator

BYTES, WORDS, MASK = "vector<[16]xi8>", "vector<[4]xi32>", "vector<[4]xi1>"


def product(op, factor, total, types=None):
    return f"""%a = data : {factor}\n%b = data : {factor}\n%c = data : {total}
        %r = {op} %c, %a, %b : {types or factor} to {total}\nshow %r : {total}"""


def masked(name, element):
    type = f"vector<[4]x{element}>"
    return f"""%a = data : {type}\n%m = vector.create_mask %c3 : {MASK}
        %b = arith.constant dense<3{".0" * (element == "f32")}> : {type}
        %r = arm_sve.masked.{name} %m, %a, %b : {MASK}, {type}\nshow %r : {type}"""


CASES = [
    *(product(f"arm_sve.{op}", BYTES, WORDS) for op in ("sdot", "udot", "usmmla")),
    product("arm_sve.sdot", "vector<[8]xi16>", "vector<[2]xi64>"),
    product("arm_sve.intr.bfmmla", "vector<[8]xbf16>", "vector<[4]xf32>"),
    product("arm_neon.intr.ummla", "vector<16xi8>", "vector<4xi32>"),
    product(
        "arm_neon.2d.sdot", "vector<2x4xi8>", "vector<2xi32>", "vector<2x4xi8>, vector<2x4xi8>"
    ),
    *(masked(name, "i32") for name in ("addi", "subi", "muli", "divi_signed", "divi_unsigned")),
    *(masked(name, "f32") for name in ("addf", "subf", "mulf", "divf")),
    """%a = data : vector<4xi16>
    %r = arm_neon.intr.smull %a, %a : vector<4xi16> to vector<4xi32>\nshow %r : vector<4xi32>""",
    f"""%a = data : {WORDS}
    %r = arm_sve.dupq_lane %a[0] : {WORDS}\nshow %r : {WORDS}
    %past = arm_sve.dupq_lane %a[1] : {WORDS}\nshow %past : {WORDS}""",
    """%m = vector.create_mask %c1, %c3 : vector<2x[4]xi1>
    %all = arm_sve.convert_to_svbool %m : vector<2x[4]xi1>\nshow %all : vector<2x[16]xi1>
    %r = arm_sve.convert_from_svbool %all : vector<2x[8]xi1>\nshow %r : vector<2x[8]xi1>""",
]


@needs_emulator
def test_the_instructions_match_the_interpreter(tmp_path, capfd):
    flags = "-mattr=+sve,+i8mm,+bf16,+dotprod", "-vector-bits=128", "-O0"
    compare(CASES, tmp_path, capfd, *flags, lengths=())
