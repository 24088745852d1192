"""Bodies of functions on scalable vectors. They print what `show` is given.

`%x = data : T` is a vector of small, irregular numbers. `%cube` is a 6 x 20 x 20 buffer of such.
"""


def contraction(maps, iterators, lhs, rhs, acc, kind="add", element="i32", mask=None):
    loops = ", ".join("mnk"[: len(iterators)] if len(iterators) == 3 else "nk"[-len(iterators) :])
    listed = ", ".join(f"affine_map<({loops}) -> ({each})>" for each in maps)
    names = ", ".join('"parallel"' if each == "p" else '"reduction"' for each in iterators)
    a, b = (f"vector<{shape}x{element}>" for shape in (lhs, rhs))
    c = f"vector<{acc}x{element}>" if acc else element
    op = f"""vector.contract {{indexing_maps = [{listed}], iterator_types = [{names}],
        kind = #vector.kind<{kind}>}} %a, %b, %c : {a}, {b} into {c}"""
    start = f"data : {c}" if acc else f"arith.constant 7 : {c}"
    masking = ""
    if mask:
        bounds = ", ".join(["%c3", "%c5", "%c2"][: len(iterators)])
        masking = f"%m = vector.create_mask {bounds} : vector<{mask}xi1>"
        op = f"vector.mask %m {{ {op} }} : vector<{mask}xi1> -> {c}"
    return f"%a = data : {a}\n%b = data : {b}\n%c = {start}\n{masking}\n%r = {op}\nshow %r : {c}"


def unary(op, old, new, element="i32", result=None):
    a, r = f"vector<{old}x{element}>", f"vector<{new}x{result or element}>"
    return f"%a = data : {a}\n%r = {op} : {a} to {r}\nshow %r : {r}"


def reduction(kind, source, dims, result, element="i32"):
    a, r = f"vector<{source}x{element}>", f"vector<{result}x{element}>"
    return f"""%a = data : {a}\n%c = data : {r}
        %r = vector.multi_reduction <{kind}>, %a, %c {dims} : {a} to {r}\nshow %r : {r}"""


def transfer(shape, results, mask=None):
    type, bounds = f"vector<{shape}xi32>", "%c3, %c5"
    map = f"{{permutation_map = affine_map<(i, j, k) -> ({results})>}}"
    masking = f"%m = vector.create_mask {bounds} : vector<{mask}xi1>" if mask else ""
    masked, buffer = ", %m" * bool(mask), "memref<3x7x9xi32>"
    write = f"""%out = memref.alloca() : {buffer}
        linalg.fill ins(%pad : i32) outs(%out : {buffer})
        vector.transfer_write %r, %out[%c1, %c1, %c2]{masked} {map} : {type}, {buffer}
        %all = vector.load %out[%c0, %c0, %c0] : {buffer}, vector<3x7x9xi32>
        show %all : vector<3x7x9xi32>"""
    return f"""{masking}\n%near = arith.constant 14 : index
        %r = vector.transfer_read %cube[%c3, %near, %near], %pad{masked} {map}
            : memref<6x20x20xi32>, {type}
        show %r : {type}\n{write * ("0" not in results)}"""


def elementwise(op, element="f32", arity=1):
    type = f"vector<[4]x{element}>"
    return f"%a = data : {type}\n%r = {op} {', '.join(['%a'] * arity)} : {type}\nshow %r : {type}"


CASES = [
    *(
        unary("vector.shape_cast %a", old, new)
        for old, new in [
            ("[16]", "[4]x4"),
            ("[4]x2", "[8]"),
            ("2x[4]", "[8]"),
            ("[8]", "2x[2]x2"),
            ("2x[4]x3", "[8]x3"),
            ("[4]x3", "3x[4]"),
            ("1x[4]x1", "[4]"),
        ]
    ),
    unary("vector.shape_cast %a", "[2]x2", "[4]", "i1"),
    unary("arith.truncf %a", "[2]", "[2]", "f64", "bf16"),
    unary("arith.sitofp %a", "[16]", "[16]", "i4", "f32"),
    unary("vector.transpose %a, [2, 0, 1]", "2x[4]x3", "3x2x[4]"),
    unary("vector.broadcast %a", "[4]x1", "2x[4]x3"),
    unary("vector.broadcast %a", "3", "[2]x3"),
    unary("vector.broadcast %a", "2x1", "2x[4]"),
    unary("vector.bitcast %a", "[4]", "[16]", "i32", "i8"),
    unary("vector.bitcast %a", "[4]x2", "[4]x1", "i16", "i32"),
    unary(
        "vector.extract_strided_slice %a {offsets = [0, 1], sizes = [SIZE, 2], strides = [1, 1]}",
        "[4]x3",
        "[4]x2",
    ),
    """%a = data : vector<2x[4]x2xi32>
    %part = vector.extract %a[1, %c3] : vector<2xi32> from vector<2x[4]x2xi32>
    %slab = vector.extract %a[%c1] : vector<[4]x2xi32> from vector<2x[4]x2xi32>
    %b = vector.insert %part, %a[%c0, 1] : vector<2xi32> into vector<2x[4]x2xi32>
    %c = vector.insert %pad, %b[1, 2, 1] : i32 into vector<2x[4]x2xi32>
    %r = vector.insert_strided_slice %part, %c {offsets = [0, 3, 0], strides = [1]}
        : vector<2xi32> into vector<2x[4]x2xi32>
    show %slab : vector<[4]x2xi32>
    show %r : vector<2x[4]x2xi32>""",
    *(
        f"""%a = data : vector<{half}xi32>\n%b = data : vector<{half}xi32>
        %c = data : vector<{whole}xi32>
        %r = vector.interleave %a, %b : vector<{half}xi32> -> vector<{whole}xi32>
        %even, %odd = vector.deinterleave %c : vector<{whole}xi32> -> vector<{half}xi32>
        show %r : vector<{whole}xi32>\nshow %odd : vector<{half}xi32>"""
        for half, whole in [("2x[4]", "2x[8]"), ("[2]x2", "[2]x4")]
    ),
    """%m = vector.create_mask %c5, %c1 : vector<[4]x2xi1>
    %minus = arith.constant -3 : index
    %none = vector.create_mask %minus : vector<[2]xi1>
    %all = vector.constant_mask [1, SIZE] : vector<2x[4]xi1>
    %steps = vector.step : vector<[4]xindex>
    %splat = arith.constant dense<2.5> : vector<[2]x3xf32>
    show %m : vector<[4]x2xi1>\nshow %none : vector<[2]xi1>\nshow %all : vector<2x[4]xi1>
    show %steps : vector<[4]xindex>\nshow %splat : vector<[2]x3xf32>""",
    transfer("2x[4]", "j, k"),
    transfer("[4]x2", "j, k", "[4]x2"),
    transfer("[4]x4", "k, j", "4x[4]"),
    transfer("[2]", "i"),
    transfer("[2]x2x3", "0, k, i", "3x2"),
    """%a = data : vector<2x[4]x2xi32>
    %rows = memref.alloca() : memref<2x20x2xi32>
    vector.store %a, %rows[%c0, %c1, %c0] : memref<2x20x2xi32>, vector<2x[4]x2xi32>
    %r = vector.load %rows[%c1, %c2, %c0] : memref<2x20x2xi32>, vector<[2]x2xi32>
    show %r : vector<[2]x2xi32>""",
    """%m = vector.create_mask %c5 : vector<[4]xi1>
    %idle = data : vector<[4]xi32>
    %steps = vector.step : vector<[4]xindex>
    %at = arith.muli %steps, %steps : vector<[4]xindex>
    %r = vector.gather %cube[%c1, %c1, %c1][%at], %m, %idle : memref<6x20x20xi32>,
        vector<[4]xindex>, vector<[4]xi1>, vector<[4]xi32> into vector<[4]xi32>
    %out = memref.alloca() : memref<17xi32>
    linalg.fill ins(%pad : i32) outs(%out : memref<17xi32>)
    vector.scatter %out[%c0][%at], %m, %r
        : memref<17xi32>, vector<[4]xindex>, vector<[4]xi1>, vector<[4]xi32>
    %all = vector.load %out[%c0] : memref<17xi32>, vector<17xi32>
    show %r : vector<[4]xi32>\nshow %all : vector<17xi32>""",
    *(
        f"""%a = data : {type}\n%b = data : {type}
        %heap = memref.alloc() : memref<2x{type}>\n%stack = memref.alloca() : memref<2x{type}>
        memref.store %a, %heap[%c1] : memref<2x{type}>
        memref.store %b, %heap[%c0] : memref<2x{type}>
        memref.copy %heap, %stack : memref<2x{type}> to memref<2x{type}>
        memref.dealloc %heap : memref<2x{type}>
        %r = memref.load %stack[%c1] : memref<2x{type}>\nshow %r : {type}"""
        for type in ("vector<2x[4]xi1>", "vector<[16]xi1>", "vector<[2]x3xf32>")
    ),
    contraction(["k", "k", ""], "r", "[4]", "[4]", ""),
    contraction(["n, k", "k", "n"], "pr", "4x[4]", "[4]", "4", "maxsi", mask="4x[4]"),
    contraction(["n, k", "k", "n"], "pr", "[4]x3", "3", "[4]", element="f32"),
    contraction(["m, k", "k, n", "m, n"], "ppr", "4x3", "3x[4]", "4x[4]", mask="4x[4]x3"),
    contraction(["m, k", "n, k", "m, n"], "ppr", "[2]x2", "3x2", "[2]x3", element="f64"),
    reduction("add", "2x[4]x3", [1, 2], "2"),
    reduction("maximumf", "[4]x3", [1], "[4]", "f32"),
    reduction("mul", "2x[2]", [1], "2", "f64"),
    reduction("minnumf", "2x[8]", [1], "2", "bf16"),
    reduction("xor", "3x[4]", [0], "[4]"),
    *(
        f"""%a = data : vector<[4]x2xi32>\n%c = data : vector<{carried}xi32>
        %r, %last = vector.scan <add>, %a, %c {{reduction_dim = {dim}, inclusive = {inclusive}}}
            : vector<[4]x2xi32>, vector<{carried}xi32>
        show %r : vector<[4]x2xi32>\nshow %last : vector<{carried}xi32>"""
        for dim, inclusive, carried in [(0, "true", "2"), (0, "false", "2"), (1, "true", "[4]")]
    ),
    *map(elementwise, ["math.exp", "math.sin", "math.atan", "math.cbrt", "math.floor"]),
    elementwise("arith.remf", arity=2),
    elementwise("arith.mulf", "bf16", 2),
]
