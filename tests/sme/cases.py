"""Bodies of functions on matrices, which print what `show` is given.

`%x = data : T` is a vector of small, irregular numbers from `%cube`. `%flat` is a plane of that.
"""

from scalable.cases import contraction, reduction, unary

from .harness import CUBE

FLAT = "memref<20x20xi32, strided<[20, 1]>>"
OUT = "memref<21x19xi32>"
TILE, FLOATS = "vector<[4]x[4]xi32>", "vector<[4]x[4]xf32>"
PLANE = f"%flat = memref.subview %cube[0, 0, 0] [1, 20, 20] [1, 1, 1] : {CUBE} to {FLAT}"
TRANSPOSED = "permutation_map = affine_map<(i, j) -> (j, i)>"


def scratch(write):
    return f"""%out = memref.alloca() : {OUT}\nlinalg.fill ins(%pad : i32) outs(%out : {OUT})
        {write}
        %all = vector.load %out[%c0, %c0] : {OUT}, vector<21x19xi32>
        show %all : vector<21x19xi32>"""


def transfer(shape, attrs="", mask=None, padding="%pad"):
    """Reads and writes over the edges of the buffers."""
    type, masked = f"vector<{shape}xi32>", ", %m" * bool(mask)
    masking = f"%m = vector.create_mask %c3, %c5 : vector<{mask}xi1>" if mask else ""
    write = f"vector.transfer_write %r, %out[%far, %far]{masked} {{{attrs}}} : {type}, {OUT}"
    return f"""{PLANE}\n{masking}\n%zero = arith.constant 0 : i32
        %near = arith.constant 14 : index\n%far = arith.constant 12 : index
        %r = vector.transfer_read %flat[%near, %near], {padding}{masked} {{{attrs}}} : {FLAT}, {type}
        show %r : {type}\n{scratch(write) * ("0" not in attrs)}"""


def outer_product(rows, columns, element, kind="add", mask=None):
    x, y = (f"vector<[{size}]x{element}>" for size in (rows, columns))
    shape = f"[{rows}]x[{columns}]"
    type, masks = f"vector<{shape}x{element}>", f"vector<{shape}xi1>"
    op = f"vector.outerproduct %x, %y, %c {{kind = #vector.kind<{kind}>}} : {x}, {y}"
    masking = {
        None: "",
        "box": f"%m = vector.create_mask %c3, %c5 : {masks}",
        "any": f"%w = data : vector<{shape}xi32>\n%m = arith.trunci %w : vector<{shape}xi32> to {masks}",
    }[mask]
    op = f"vector.mask %m {{ {op} }} : {masks} -> {type}" if mask else op
    return f"""%x = data : {x}\n%y = data : {y}\n%c = data : {type}\n{masking}
        %r = {op}\nshow %r : {type}\nshow %c : {type}"""


def widening(ways, narrow, wide, lanes, casts, is_masked=False):
    short, long = (f"vector<[{lanes}]x{element}>" for element in (narrow, wide))
    type, masks = (f"vector<[{lanes}]x[{lanes}]x{element}>" for element in (wide, "i1"))
    body = f"%t0 = data : {type}\n"
    for n in range(ways):
        for name, cast in zip("xy", casts, strict=True):
            body += f"""%{name}{n} = data : {short}
                %{name}{n}e = arith.{cast} %{name}{n} : {short} to {long}\n"""
        op = f"vector.outerproduct %x{n}e, %y{n}e, %t{n} : {long}, {long}"
        if is_masked:
            body += f"%m{n} = vector.create_mask %c{2 + n}, %c{5 - n} : {masks}\n"
            op = f"vector.mask %m{n} {{ {op} }} : {masks} -> {type}"
        body += f"%t{n + 1} = {op}\n"
    return f"{body}show %t{ways} : {type}"


def parts(shape, part, position):
    whole, part = f"vector<{shape}xi32>", f"vector<{part}xi32>" if part else "i32"
    return f"""%a = data : {whole}\n%b = data : {whole}
        %p = vector.extract %b[{position}] : {part} from {whole}
        %r = vector.insert %p, %a[{position}] : {part} into {whole}\nshow %r : {whole}"""


def rotation(count, shape):
    """More tiles than ZA has change places in a loop, and some are updated."""
    type, names = f"vector<{shape}xf32>", [f"%t{n}" for n in range(count)]
    line, types = f"vector<{shape.split('x')[0]}xf32>", ", ".join([type] * count)
    made = "\n".join(f"{name}s = data : {type}" for name in names)
    shown = "\n".join(f"show %r#{n} : {type}" for n in range(count))
    return f"""{made}\n%x = data : {line}
        %r:{count} = scf.for %i = %c0 to %c3 step %c1
            iter_args({", ".join(f"{name} = {name}s" for name in names)}) -> ({types}) {{
          %u = vector.outerproduct %x, %x, %t1 : {line}, {line}
          %odd = arith.cmpi eq, %i, %c1 : index
          %v = scf.if %odd -> {type} {{ scf.yield %t0s : {type} }} else {{
            %turned = vector.transpose %t0, [1, 0] : {type} to {type}
            scf.yield %turned : {type}
          }}
          scf.yield {", ".join(["%u", *names[2:], "%v"])} : {types}
        }}\n{shown}"""


MATMUL = ["m, k", "k, n", "m, n"]
TRANSFERS = [
    transfer("[4]x[4]", padding="%zero"),
    transfer("[4]x[4]", TRANSPOSED, "[4]x[4]", "%zero"),
    transfer("[8]x[4]", TRANSPOSED, "[4]x[8]"),
    transfer("[4]x[8]"),
    transfer("[2]x[4]", mask="[2]x[4]"),
    transfer(
        "[4]x[4]", "permutation_map = affine_map<(i, j) -> (i, 0)>, in_bounds = [false, true]"
    ),
    f"""{PLANE}\n%a = data : {TILE}\n%m = arith.trunci %a : {TILE} to vector<[4]x[4]xi1>
        %r = vector.maskedload %flat[%c1, %c2], %m, %a
            : {FLAT}, vector<[4]x[4]xi1>, {TILE} into {TILE}
        {scratch(f"vector.maskedstore %out[%c1, %c0], %m, %r : {OUT}, vector<[4]x[4]xi1>, {TILE}")}""",
    f"""%a = data : {TILE}\n%m = vector.create_mask %c2, %c3 : vector<[4]x[4]xi1>
        %r = vector.gather %cube[%c1, %c1, %c1] [%a], %m, %a
            : {CUBE}, {TILE}, vector<[4]x[4]xi1>, {TILE} into {TILE}\nshow %r : {TILE}""",
]
SHAPES = [
    unary("vector.transpose %a, [1, 0]", "[4]x[8]", "[8]x[4]")
    + "\n"
    + scratch(f"vector.transfer_write %r, %out[%c5, %c3] : vector<[8]x[4]xi32>, {OUT}"),
    unary("vector.transpose %a, [1, 0]", "[8]x[4]", "[4]x[8]"),
    unary("vector.transpose %a, [1, 0]", "[16]x[16]", "[16]x[16]", "i8"),
    unary("vector.transpose %a, [2, 1, 0]", "[2]x2x[2]", "[2]x2x[2]", "f64"),
    unary("vector.transpose %a, [1, 0, 2]", "2x[4]x[4]", "[4]x2x[4]"),
    unary("vector.broadcast %a", "[8]", "[4]x[8]"),
    unary("vector.broadcast %a", "[8]x1", "[8]x[8]", "f16"),
    unary("vector.broadcast %a", "[4]x[4]", "2x[4]x[4]"),
    unary("vector.shape_cast %a", "[4]x[4]", "[4]x1x[4]"),
    unary("arith.extf %a", "[8]x[8]", "[8]x[8]", "f16", "f32"),
    unary("arith.truncf %a", "[4]x[4]", "[4]x[4]", "f32", "f16"),
    unary("arith.trunci %a", "[8]x[8]", "[8]x[8]", "i32", "i16"),
    parts("[8]x[8]", "[8]", "%c5"),
    parts("[4]x[4]", "", "%c1, 2"),
    parts("2x[4]x[4]", "[4]x[4]", "1"),
    parts("[8]x2x[4]", "2x[4]", "6"),
]
PRODUCTS = [
    outer_product(4, 4, "f32"),
    outer_product(8, 8, "f32", mask="box"),
    outer_product(4, 4, "f32", mask="any"),
    outer_product(2, 4, "f64", mask="box"),
    outer_product(8, 8, "f16"),
    outer_product(4, 8, "i32", mask="box"),
    outer_product(4, 4, "i32", "maxsi"),
    widening(2, "f16", "f32", 8, ["extf"] * 2),
    widening(2, "bf16", "f32", 4, ["extf"] * 2, is_masked=True),
    widening(4, "i16", "i64", 2, ["extsi", "extui"], is_masked=True),
    widening(4, "i8", "i32", 4, ["extui", "extsi"]),
    contraction(MATMUL, "ppr", "[4]x3", "3x[8]", "[4]x[8]", element="f32", mask="[4]x[8]x3"),
    contraction(MATMUL, "ppr", "[4]x[4]", "[4]x[4]", "[4]x[4]", element="f32", mask="[4]x[4]x[4]"),
    contraction(["m, k", "n, k", "n, m"], "ppr", "[4]x2", "[4]x2", "[4]x[4]"),
    contraction(["n, k", "k", "n"], "pr", "[4]x[8]", "[8]", "[4]", mask="[4]x[8]"),
    reduction("add", "[8]x[4]", "[0]", "[4]"),
    reduction("maxsi", "[4]x2x[8]", "[2]", "[4]x2"),
    reduction("add", "[4]x2x[4]", "[1]", "[4]x[4]"),
    f"""%a = data : {FLOATS}\n%c = arith.constant 1.0 : f32
        %r = vector.multi_reduction <add>, %a, %c [0, 1] : {FLOATS} to f32\nshow %r : f32""",
]
ALLOCATION = [rotation(2, "[4]x[4]"), rotation(5, "[4]x[4]"), rotation(2, "[8]x[8]")]
