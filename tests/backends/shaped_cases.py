"""Random programs around each op of the vector and memref dialects."""

from math import prod

INTEGERS = ("i1", "i4", "i8", "i24", "i32", "i64", "index")
FLOATS = ("f8E4M3FN", "f16", "bf16", "f32", "f64")
_INTEGER_KINDS = ("add", "mul", "minsi", "maxsi", "minui", "maxui", "and", "or", "xor")
_FLOAT_KINDS = ("add", "minnumf", "maxnumf", "minimumf", "maximumf")
FAMILIES = []


def family(function):
    FAMILIES.append(function)
    return function


def dims(shape):
    return "".join(f"{size}x" for size in shape)


def listed(items):
    return ", ".join(map(str, items))


def affine_map(rank, results):
    names = (0 if dim is None else f"d{dim}" for dim in results)
    return f"affine_map<({listed(f'd{dim}' for dim in range(rank))}) -> ({listed(names)})>"


class Writer:
    """Writes one body. Floats are small whole numbers, so that no order of summing rounds them."""

    def __init__(self, rng):
        self.rng, self.lines, self.ends = rng, [], []
        self.element = rng.choice(INTEGERS + FLOATS)

    @property
    def is_float(self):
        return self.element in FLOATS

    def only(self, *elements):
        self.element = self.element if self.element in elements else self.rng.choice(elements)

    def kind(self):
        return self.rng.choice(_FLOAT_KINDS if self.is_float else _INTEGER_KINDS)

    def shape(self, least=1, most=3):
        return [self.rng.randint(1, 4) for _ in range(self.rng.randint(least, most))]

    def type(self, shape, element=None):
        return f"vector<{dims(shape)}{element or self.element}>"

    def part_type(self, shape):
        return self.type(shape) if shape else self.element

    def __call__(self, text, results=1):
        names = [f"%v{len(self.lines)}_{number}" for number in range(results)]
        self.lines.append(f"{listed(names)}{' = ' * bool(names)}{text}")
        return names[0] if results == 1 else names

    def show(self, value, type):
        self(f"vector.print {value} : {type}", 0)

    def shown(self, text, type):
        self.show(self(text), type)

    def index(self, number):
        return self(f"arith.constant {number} : index")

    def indices(self, numbers):
        return listed([self.index(number) for number in numbers])

    def _literal(self, shape, element, least=-3, most=3):
        if shape:
            return f"[{listed(self._literal(shape[1:], element, least, most) for _ in range(shape[0]))}]"
        number = self.rng.randint(least, most)
        return str(
            float(number) if element in FLOATS else number % 2 if element == "i1" else number
        )

    def vector(self, shape, element=None, *limits):
        literal = self._literal(shape, element or self.element, *limits)
        return self(f"arith.constant dense<{literal}> : {self.type(shape, element)}")

    def part(self, shape):
        if shape:
            return self.vector(shape)
        return self(f"arith.constant {self._literal([], self.element)} : {self.element}")

    def buffer(self, shape, tail="", symbols=""):
        """A filled buffer, which is freed at the end, and its type."""
        type = f"memref<{dims(shape)}{self.element}{tail}>"
        buffer, at = self(f"memref.alloc(){symbols} : {type}"), self.indices([0] * len(shape))
        write = f"{self.vector(shape)}, {buffer}[{at}] : {self.type(shape)}, {type}"
        self(f"vector.transfer_write {write}", 0)
        self.ends.append(f"memref.dealloc {buffer} : {type}")
        return buffer, type

    def show_buffer(self, buffer, type, shape):
        read = f"{buffer}[{self.indices([0] * len(shape))}], {self.part([])}"
        self.shown(f"vector.transfer_read {read} : {type}, {self.type(shape)}", self.type(shape))


def case(rng, function):
    function(w := Writer(rng))
    return "\n".join(w.lines + w.ends), 0


@family
def elements(w):
    shape = w.shape()
    depth, whole = w.rng.randint(1, len(shape)), w.type(shape)
    part, source = w.part_type(shape[depth:]), w.vector(shape)
    places = [w.rng.randrange(size) for size in shape[:depth]]
    at = listed(w.index(n) if w.rng.random() < 0.5 else n for n in places)
    w.shown(f"vector.extract {source}[{at}] : {part} from {whole}", part)
    w.shown(f"vector.insert {w.part(shape[depth:])}, {source}[{at}] : {part} into {whole}", whole)
    count = prod(shape)
    lanes = w(f"vector.to_elements {source} : {whole}", count)
    w.shown(f"vector.from_elements {listed(lanes[::-1]) if count > 1 else lanes} : {whole}", whole)


@family
def slices(w):
    shape = w.shape()
    sizes, ones = [w.rng.randint(1, size) for size in shape], [1] * len(shape)
    offsets = [w.rng.randint(0, size - taken) for size, taken in zip(shape, sizes, strict=True)]
    whole, part, source = w.type(shape), w.type(sizes), w.vector(shape)
    box = f"offsets = {offsets}, strides = {ones}"
    w.shown(
        f"vector.extract_strided_slice {source} {{{box}, sizes = {sizes}}} : {whole} to {part}",
        part,
    )
    w.shown(
        f"vector.insert_strided_slice {w.vector(sizes)}, {source} {{{box}}} : {part} into {whole}",
        whole,
    )


@family
def rearrangements(w):
    shape = w.rng.choice([w.shape(), w.shape(), [8, 8]])
    order, type, x, y = (
        w.rng.sample(range(len(shape)), len(shape)),
        w.type(shape),
        w.vector(shape),
        w.vector(shape),
    )
    turned, long = w.type([shape[dim] for dim in order]), w.type([*shape[:-1], 2 * shape[-1]])
    w.shown(f"vector.transpose {x}, {order} : {type} to {turned}", turned)
    w.shown(f"vector.shape_cast {x} : {type} to {turned}", turned)
    picks = w.rng.choices(range(2 * shape[0]), k=3)
    w.shown(f"vector.shuffle {x}, {y} {picks} : {type}, {type}", w.type([3, *shape[1:]]))
    w.shown(f"vector.interleave {x}, {y} : {type} -> {long}", long)
    for half in w(
        f"vector.deinterleave {w.vector([*shape[:-1], 2 * shape[-1]])} : {long} -> {type}", 2
    ):
        w.show(half, type)
    thin = [w.rng.choice([1, size]) for size in shape[w.rng.randint(0, len(shape)) :]]
    w.shown(f"vector.broadcast {w.part(thin)} : {w.part_type(thin)} to {type}", type)


@family
def bits(w):
    old, new = w.rng.sample([1, 3, 5, 8, 16, 24], 2)
    source, target = w.type([2, new], f"i{old}"), w.type([2, old], f"i{new}")
    w.shown(f"vector.bitcast {w.vector([2, new], f'i{old}')} : {source} to {target}", target)


@family
def masks(w):
    shape = w.shape()
    type, sizes = w.type(shape, "i1"), [w.rng.randint(1, size) for size in shape]
    w.shown(f"vector.constant_mask {sizes} : {type}", type)
    w.shown(
        f"vector.create_mask {w.indices(w.rng.randint(-1, n + 1) for n in shape)} : {type}", type
    )


@family
def scalable(w):
    type, pair = w.type(["[4]"]), w.type([2])
    whole = w(f"vector.broadcast {w.part([])} : {w.element} to {type}")
    whole = w(f"vector.scalable.insert {w.vector([2])}, {whole}[2] : {pair} into {type}")
    w.show(whole, type)
    w.shown(f"vector.scalable.extract {whole}[2] : {pair} from {type}", pair)
    w.shown("vector.step : vector<[3]xindex>", "vector<[3]xindex>")
    w.shown("vector.vscale", "index")


def _maybe_masked(w, text, shape, result):
    if w.rng.random() < 0.4:
        text = (
            f"vector.mask {w.vector(shape, 'i1')} {{ {text} }} : {w.type(shape, 'i1')} -> {result}"
        )
    w.shown(text, result)


@family
def reductions(w):
    w.only(*INTEGERS, *FLOATS[1:])
    shape, line = w.shape(), [w.rng.randint(1, 9)]
    start = f", {w.part([])}"
    text = (
        f"vector.reduction <{w.kind()}>, {w.vector(line)}{start} : {w.type(line)} into {w.element}"
    )
    _maybe_masked(w, text, line, w.element)
    reduced = sorted(w.rng.sample(range(len(shape)), w.rng.randint(1, len(shape))))
    kept = [size for dim, size in enumerate(shape) if dim not in reduced]
    operands, result = f"{w.vector(shape)}, {w.part(kept)} {reduced}", w.part_type(kept)
    text = f"vector.multi_reduction <{w.kind()}>, {operands} : {w.type(shape)} to {result}"
    _maybe_masked(w, text, shape, result)
    rest, inclusive = shape[: reduced[0]] + shape[reduced[0] + 1 :], w.rng.choice(["true", "false"])
    scanned, last = w(
        f"vector.scan <{w.kind()}>, {w.vector(shape)}, {w.vector(rest)} {{inclusive = {inclusive},"
        f" reduction_dim = {reduced[0]}}} : {w.type(shape)}, {w.type(rest)}",
        2,
    )
    w.show(scanned, w.type(shape))
    w.show(last, w.type(rest))


@family
def products(w):
    w.only("i8", "i32", *FLOATS[1:])
    sizes = w.shape(4, 4)
    loops = w.rng.choice(
        [
            ([0, 2], [2, 1], [0, 1]),
            ([0], [0], []),
            ([0, 1, 3], [0, 3, 2], [0, 1, 2]),
            ([0, 1, 2], [1, 2], [0]),
        ]
    )
    loops, rank = [w.rng.sample(each, len(each)) for each in loops], max(map(max, loops[:2])) + 1
    lhs, rhs, out = ([sizes[loop] for loop in each] for each in loops)
    iterators = listed('"parallel"' if dim in loops[2] else '"reduction"' for dim in range(rank))
    text = (
        f"vector.contract {{indexing_maps = [{listed(affine_map(rank, each) for each in loops)}],"
        f" iterator_types = [{iterators}], kind = #vector.kind<{w.kind()}>}} {w.vector(lhs)},"
        f" {w.vector(rhs)}, {w.part(out)} : {w.type(lhs)}, {w.type(rhs)} into {w.part_type(out)}"
    )
    _maybe_masked(w, text, sizes[:rank], w.part_type(out))
    rows, columns, both = sizes[:1], sizes[1:2], sizes[:2]
    operands = f"{w.vector(rows)}, {w.vector(columns)}, {w.vector(both)}"
    text = f"vector.outerproduct {operands} {{kind = #vector.kind<{w.kind()}>}} : {w.type(rows)}, {w.type(columns)}"
    _maybe_masked(w, text, both, w.type(both))
    w.only(*FLOATS)
    w.shown(f"vector.fma {listed(w.vector(both) for _ in range(3))} : {w.type(both)}", w.type(both))


@family
def dot_products(w):
    w.only("i32", "f32")
    # Only with a loop that one input lacks may the result be a 0-D vector.
    for rank, start, type in (1, w.part([]), w.element), (2, w.vector([]), w.type([])):
        maps = listed(affine_map(rank, results) for results in (range(rank), [0], []))
        loops, shape = listed(['"reduction"'] * rank), [3] * rank
        operands = f"{w.vector(shape)}, {w.vector([3])}, {start} : {w.type(shape)}, {w.type([3])}"
        traits = f"{{indexing_maps = [{maps}], iterator_types = [{loops}]}}"
        w.shown(f"vector.contract {traits} {operands} into {type}", type)


@family
def accesses(w):
    (buffer, held), width = w.buffer([3, 7]), w.rng.randint(1, 5)
    row, block, flags = w.type([width]), w.type([2, width]), w.type([width], "i1")
    place = f"{buffer}[{w.indices([w.rng.randint(0, 1), w.rng.randint(0, 7 - width)])}]"
    w.shown(f"vector.load {place} : {held}, {block}", block)
    w(f"vector.store {w.vector([2, width])}, {place} : {held}, {block}", 0)
    for read, write in (
        ("maskedload", "maskedstore"),
        ("expandload", "compressstore"),
        ("gather", "scatter"),
    ):
        at, types = place, f"{held}, {flags}, {row}"
        if read == "gather":
            at, types = (
                f"{place}[{w.vector([width], 'i32', 0, 6)}]",
                f"{held}, {w.type([width], 'i32')}, {flags}, {row}",
            )
        w(f"vector.{write} {at}, {w.vector([width], 'i1')}, {w.vector([width])} : {types}", 0)
        w.shown(
            f"vector.{read} {at}, {w.vector([width], 'i1')}, {w.vector([width])} : {types} into {row}",
            row,
        )
    w.show_buffer(buffer, held, [3, 7])


@family
def transfers(w):
    extents = w.shape()
    (buffer, held), rank = w.buffer(extents), len(extents)
    along = w.rng.sample(range(rank), w.rng.randint(1, rank))
    shape = w.shape(len(along), len(along))
    place = f"{buffer}[{w.indices(w.rng.randrange(size) for size in extents)}]"
    mask_shape = [shape[along.index(dim)] for dim in sorted(along)]
    mask = f", {w.vector(mask_shape, 'i1')}" * w.rng.randint(0, 1)
    map = f"permutation_map = {affine_map(rank, along)}"
    w(
        f"vector.transfer_write {w.vector(shape)}, {place}{mask} {{{map}}} : {w.type(shape)}, {held}",
        0,
    )
    w.show_buffer(buffer, held, extents)
    wide, bounds = w.type([2, *shape]), listed(["true", *["false"] * len(shape)])
    attrs = f"permutation_map = {affine_map(rank, [None, *along])}, in_bounds = [{bounds}]"
    w.shown(f"vector.transfer_read {place}, {w.part([])}{mask} {{{attrs}}} : {held}, {wide}", wide)


@family
def vector_buffers(w):
    shape = w.shape()
    (buffer, held), type = w.buffer(shape), w.type(shape)
    view = w(f"vector.type_cast {buffer} : {held} to memref<{type}>")
    w.shown(f"memref.load {view}[] : memref<{type}>", type)
    w(f"memref.store {w.vector(shape)}, {view}[] : memref<{type}>", 0)
    w.show_buffer(buffer, held, shape)


def _strided(w, rank):
    return f"memref<{'?x' * rank}{w.element}, strided<[{listed('?' * rank)}], offset: ?>>"


@family
def views(w):
    (buffer, held), any = w.buffer([5, 6]), _strided(w, 2)
    sizes, steps = (
        [w.rng.randint(1, 2), w.rng.randint(1, 3)],
        [w.rng.randint(1, 2) for _ in range(2)],
    )
    box = "".join(
        f"[{w.indices(each)}]"
        for each in ([w.rng.randint(0, 2), w.rng.randint(0, 1)], sizes, steps)
    )
    view = w(f"memref.subview {buffer}{box} : {held} to {any}")
    turned = w(f"memref.transpose {view} (i, j) -> (j, i) : {any} to {any}")
    _, *numbers = w(
        f"memref.extract_strided_metadata {turned} : {any} -> memref<{w.element}>, {listed(['index'] * 5)}",
        6,
    )
    for number in numbers:
        w.show(number, "index")
    other, small = w.buffer(sizes[::-1])
    w(f"memref.copy {other}, {turned} : {small} to {any}", 0)
    w(f"memref.prefetch {buffer}[{w.indices([1, 1])}], read, locality<3>, data : {held}", 0)
    line, cube = f"memref<30x{w.element}>", f"memref<3x2x5x{w.element}>"
    flat = w(f"memref.collapse_shape {buffer} [[0, 1]] : {held} into {line}")
    w.show_buffer(
        w(f"memref.expand_shape {flat} [[0, 1, 2]] output_shape [3, 2, 5] : {line} into {cube}"),
        cube,
        [3, 2, 5],
    )
    box = f"offset: [{w.index(3)}], sizes: [{w.indices([2, 3])}], strides: [{w.indices([1, 7])}]"
    w.show_buffer(w(f"memref.reinterpret_cast {buffer} to {box} : {held} to {any}"), any, [2, 3])


@family
def unranked(w):
    shape = w.shape()
    (buffer, held), rank, any = w.buffer([prod(shape)], ", 1"), len(shape), f"memref<*x{w.element}>"
    far, sizes = f"memref<*x{w.element}, 1>", w(f"memref.alloca({w.index(rank)}) : memref<?xindex>")
    for dim, size in enumerate(shape):
        w(f"memref.store {w.index(size)}, {sizes}[{w.index(dim)}] : memref<?xindex>", 0)
    shaped = w(f"memref.reshape {buffer}({sizes}) : ({held}, memref<?xindex>) -> {far}")
    near = w(f"memref.memory_space_cast {shaped} : {far} to {any}")
    copy, type = (
        w(f"bufferization.clone {near} : {any} to {any}"),
        f"memref<{dims(shape)}{w.element}>",
    )
    w.shown(f"memref.rank {copy} : {any}", "index")
    w.shown(f"memref.dim {copy}, {w.index(rank - 1)} : {any}", "index")
    w.show_buffer(w(f"memref.cast {copy} : {any} to {type}"), type, shape)


@family
def layouts(w):
    tail, symbols = w.rng.choice([
        ("strided<[1, 5], offset: 2>", ""),
        ("affine_map<(i, j) -> (i floordiv 2, j, i mod 2)>", ""),
        ("affine_map<(i, j)[s, t] -> (i * s + j * 2 + t + s)>", f"[{w.indices([9, 3])}]"),
    ])  # fmt: skip
    (source, type), (target, dense) = w.buffer([4, 3], f", {tail}", symbols), w.buffer([4, 3])
    w(f"memref.copy {source}, {target} : {type} to {dense}", 0)
    w.show_buffer(target, dense, [4, 3])


@family
def dmas(w):
    ends = [
        (*w.buffer([4, 5], f", {space}"), w.indices([0, space]))
        for space in w.rng.sample([1, 2], 2)
    ]
    tag, count = f"{w('memref.alloca() : memref<1xi32>')}[{w.index(0)}]", w.index(6)
    striding = f", {w.indices([5, 2])}" * w.rng.randint(0, 1)
    places, types = (
        listed(f"{buffer}[{at}]" for buffer, _, at in ends),
        listed(type for _, type, _ in ends),
    )
    w(f"memref.dma_start {places}, {count}, {tag}{striding} : {types}, memref<1xi32>", 0)
    w(f"memref.dma_wait {tag}, {count} : memref<1xi32>", 0)
    w.show_buffer(*ends[1][:2], [4, 5])


@family
def atomics(w):
    w.only(*INTEGERS[:-1], *FLOATS)
    (buffer, type), element = w.buffer([2]), w.element
    kinds = (
        "addf mulf maximumf minnumf"
        if w.is_float
        else "addi muli andi ori xori maxs maxu mins minu"
    )
    place = f"{buffer}[{w.index(1)}]"
    for kind in w.rng.sample(["assign", *kinds.split()], 3):
        w.shown(
            f"memref.atomic_rmw {kind} {w.part([])}, {place} : ({element}, {type}) -> {element}",
            element,
        )
    body = f"%new = arith.add{'if'[w.is_float]} %old, %old : {element} memref.atomic_yield %new : {element}"
    w.shown(
        f"memref.generic_atomic_rmw {place} : {type} {{ ^entry(%old: {element}): {body} }}", element
    )
    w.show_buffer(buffer, type, [2])


@family
def storage(w):
    w.only("i8")
    (buffer, type), words = w.buffer([16]), "memref<3xi32>"
    aligned = w(f"memref.assume_alignment {buffer}, 4 : {type}")
    aligned = w(f"memref.distinct_objects {aligned} : {type}")
    starts = [
        w(f"memref.extract_aligned_pointer_as_index {x} : {type} -> index")
        for x in (buffer, aligned)
    ]
    w.shown(f"arith.subi {listed(starts)} : index", "index")
    w.only("i32")
    view = w(f"memref.view {aligned}[{w.index(4)}][] : {type} to {words}")
    small, table = w(f"memref.alloc() : {words}"), w(f"memref.get_global @table : {words}")
    w(f"memref.copy {w.rng.choice([view, table])}, {small} : {words} to {words}", 0)
    w.show_buffer(w(f"memref.realloc {small} : {words} to memref<9xi32>"), "memref<9xi32>", [3])
    body = f"%slot = memref.alloca() : {words} memref.copy {view}, %slot : {words} to {words}"
    body += (
        f" %last = memref.load %slot[{w.index(2)}] : {words} memref.alloca_scope.return %last : i32"
    )
    w.shown(f"memref.alloca_scope -> i32 {{ {body} }}", "i32")


@family
def gaps(w):
    w.only("i32")
    type, row = "memref<2x2xi32, strided<[1, 3], offset: 2>>", w.type([2])
    table = w(f"memref.get_global @gaps : {type}")
    w.show_buffer(table, type, [2, 2])
    place = f"{table}[{w.indices([1, 0])}][{w.vector([2], 'i32', 0, 1)}]"
    types = f"{type}, {row}, vector<2xi1>, {row} into {row}"
    w.shown(f"vector.gather {place}, {w.vector([2], 'i1', 1, 1)}, {w.vector([2])} : {types}", row)


SYMBOLS = """
memref.global "private" constant @table : memref<3xi32> = dense<[4, 5, 6]>
memref.global @gaps : memref<2x2xi32, strided<[1, 3], offset: 2>> = dense<[[1, 2], [3, 4]]>
"""
