"""Random programs aimed at what the schedule assumes. Each has a function @f.

All numbers are small whole ones, so no order of summing changes a result.
"""

import math
import random
from typing import NamedTuple

TYPES = (
    *("f32", "f32", "f32", "f64", "f16", "bf16", "f80", "f128", "f8E5M2", "complex<f32>"),
    *("i1", "i8", "i16", "i24", "i32", "i32", "i64", "i128", "index"),
)
#: NumPy lacks these, so they pass as the second type.
CARRIERS = {"f80": "f64", "f128": "f64", "i24": "i16", "i128": "i64"}
SIZES = (1, 2, 3, 4, 5, 7, 8, 9, 10, 16, 17, 20, 33)
MAX_POINTS, MAX_MAGNITUDE = 700, 30_000


class Value(NamedTuple):
    name: str
    shape: tuple[int, ...]
    magnitude: int = 2


class Program(NamedTuple):
    text: str
    #: The shape and the element type of each argument, or the value of an index.
    arguments: list
    script: str | None = None


def shaped(kind, shape, element, layout=""):
    return f"{kind}<{''.join(f'{n}x' for n in shape)}{element}{layout}>"


def affine_map(count, subscripts):
    loops = ", ".join(f"d{n}" for n in range(count))
    return f"affine_map<({loops}) -> ({', '.join(subscripts)})>"


class Writer:
    def __init__(self, seed):
        self.rng = random.Random(seed)
        self.element = self.rng.choice(TYPES)
        self.carrier = CARRIERS.get(self.element, self.element)
        self.lines, self.parameters, self.arguments, self.count = [], [], [], 0

    def name(self):
        self.count += 1
        return f"%v{self.count}"

    def let(self, text):
        self.lines.append(f"{(name := self.name())} = {text}")
        return name

    def parameter(self, type, argument):
        self.parameters.append(f"{(name := self.name())}: {type}")
        self.arguments.append(argument)
        return name

    def operator(self, kind):
        if self.element.startswith("complex"):
            return f"complex.{kind if kind != 'max' else 'sub'}"
        is_float = self.element[0] in "fb"
        return "arith." + {"max": "maximumf" if is_float else "maxsi"}.get(
            kind, kind + "if"[is_float]
        )

    def cast(self, source, target):
        wider = "ext" if target == self.element else "trunc"
        return f"arith.{wider}{'f' if source[0] == 'f' else 'si' if wider == 'ext' else 'i'}"

    def generic(self, inputs, output, maps, iterators, body):
        """Operands are pairs of a name and a type. `body` has the arguments %x0, %x1 and so on."""

        def listed(pairs):
            return f"{', '.join(n for n, _ in pairs)} : {', '.join(t for _, t in pairs)}"

        def element(type):
            return next(
                each
                for each in (self.element, self.carrier)
                if f"{each}>" in type or f"{each}," in type
            )

        block = ", ".join(f"%x{n}: {element(t)}" for n, (_, t) in enumerate([*inputs, output]))
        kinds = ", ".join(f'"{each}"' for each in iterators)
        text = (
            f"linalg.generic {{indexing_maps = [{', '.join(maps)}], iterator_types = [{kinds}]}}"
            f" ins({listed(inputs)}) outs({listed([output])}) {{\n^bb0({block}):\n{body}\n}}"
        )
        if output[1].startswith("tensor"):
            return self.let(f"{text} -> {output[1]}")
        self.lines.append(text)
        return output[0]

    def blank(self, kind, shape, element):
        op = "tensor.empty" if kind == "tensor" else "memref.alloc"
        return self.let(f"{op}() : {shaped(kind, shape, element)}")

    def convert(self, kind, name, shape, source, target):
        if source == target:
            return name
        same = affine_map(len(shape), [f"d{n}" for n in range(len(shape))])
        body = f"%y = {self.cast(source, target)} %x0 : {source} to {target}\nlinalg.yield %y : {target}"
        output = self.blank(kind, shape, target), shaped(kind, shape, target)
        inputs = [(name, shaped(kind, shape, source))]
        return self.generic(inputs, output, [same] * 2, ["parallel"] * len(shape), body)

    def argument(self, kind, shape):
        name = self.parameter(shaped(kind, shape, self.carrier), (shape, self.carrier))
        return Value(self.convert(kind, name, shape, self.carrier, self.element), shape)

    def body(self, magnitudes, terms):
        """Combines the inputs, and adds that to the output if `terms` are summed. Gives a bound."""
        lines, last, bound = [], "%x0", magnitudes[0]
        for n, magnitude in enumerate(magnitudes[1:], 1):
            kind = self.rng.choice(["mul", "mul", "add", "sub", "max"])
            if bound * magnitude * max(terms, 1) > MAX_MAGNITUDE:
                kind = "max"
            bound = bound * magnitude if kind == "mul" else bound + magnitude
            lines.append(f"%y{n} = {self.operator(kind)} {last}, %x{n} : {self.element}")
            last = f"%y{n}"
        if terms:
            kind = "add" if bound * terms <= MAX_MAGNITUDE and self.rng.random() < 0.8 else "max"
            lines.append(f"%z = {self.operator(kind)} %x{len(magnitudes)}, {last} : {self.element}")
            last, bound = "%z", bound * terms + 2
        return "\n".join([*lines, f"linalg.yield {last} : {self.element}"]), bound

    def function(self, results=(), before=""):
        names, types = ", ".join(n for n, _ in results), ", ".join(t for _, t in results)
        head = f"func.func @f({', '.join(self.parameters)}) -> ({types}) {{"
        end = f"return {names} : {types}" if results else "return"
        return "\n".join([before, head, *self.lines, end, "}"])


class Chain(Writer):
    """Ops that each read earlier results through odd subscripts."""

    def subscript_into(self, size, loops):
        """Adds loops whose subscript stays below the size."""
        rng, loop = self.rng, f"d{len(loops)}"
        step = rng.choice([2, 2, 2, 3])
        window = rng.randint(1, min(size, 3))
        extents, text = rng.choice(
            [
                *[([size], loop)] * 5,
                *[([rng.randint(1, (size - 1) // step + 1)], f"{loop} * {step}")] * 3,
                ([rng.randint(1, size * step)], f"{loop} floordiv {step}"),
                ([rng.choice(SIZES)], f"{loop} mod {size}"),
                ([size], f"{size - 1} - {loop}"),
                ([(size - window) // step + 1, window], f"{loop} * {step} + d{len(loops) + 1}"),
                ([size - window + 1, window], f"{loop} + d{len(loops) + 1}"),
                ([], str(rng.randrange(size))),
            ]
        )
        loops += extents
        return text

    def subscript_over(self, loop, loops):
        """Gives the size that it needs, or a longer one."""
        rng, last, step = self.rng, loops[loop] - 1, self.rng.choice([2, 2, 2, 3])
        other = rng.randrange(len(loops))
        highest, text = rng.choice(
            [
                *[(None, f"d{loop}")] * 5,
                *[(last // step, f"d{loop} floordiv {step}")] * 3,
                (last * step, f"d{loop} * {step}"),
                (step - 1, f"d{loop} mod {step}"),
                (last + loops[other] - 1, f"d{loop} + d{other}"),
            ]
        )
        return (last + 1 if highest is None else highest + 1 + rng.choice([0, 0, 1, 5])), text

    def op(self, kind, earlier):
        rng, loops = self.rng, [MAX_POINTS + 1]
        while not loops or len(loops) > 4 or math.prod(loops) > MAX_POINTS:
            loops = []
            reads = [(x, [self.subscript_into(n, loops) for n in x.shape]) for x in earlier]
            loops += rng.choices(SIZES, k=rng.choice([0, 0, 1] if earlier else [1, 1, 2, 2, 3]))
        order = (
            rng.sample(range(len(loops)), len(loops))
            if rng.random() < 0.4
            else [*range(len(loops))]
        )
        kept = order[: rng.choice([len(loops), rng.randint(0, len(loops))])]
        for _ in range(rng.randint(not earlier, 2)):
            chosen = rng.sample(range(len(loops)), rng.randint(1, len(loops)))
            shape, texts = zip(*(self.subscript_over(n, loops) for n in chosen), strict=True)
            reads.append((self.argument(kind, shape), texts))
        bare = {text for _, texts in reads for text in texts}
        if unsized := [n for n in order[len(kept) :] if f"d{n}" not in bare]:
            weights = self.argument(kind, tuple(loops[n] for n in unsized))
            reads.append((weights, [f"d{n}" for n in unsized]))
        shape, summed = tuple(loops[n] for n in kept), order[len(kept) :]
        output = (
            self.argument(kind, shape).name if summed else self.blank(kind, shape, self.element)
        )
        terms = math.prod(loops[n] for n in summed) if summed else 0
        body, bound = self.body([x.magnitude for x, _ in reads], terms)
        name = self.generic(
            [(x.name, shaped(kind, x.shape, self.element)) for x, _ in reads],
            (output, shaped(kind, shape, self.element)),
            [affine_map(len(loops), t) for t in (*(t for _, t in reads), [f"d{n}" for n in kept])],
            ["reduction" if n in summed else "parallel" for n in range(len(loops))],
            body,
        )
        return Value(name, shape, bound), loops, kept

    def program(self, kind, *, is_scripted=False):
        earlier = []
        for _ in range(self.rng.randint(1, 3)):
            last, loops, kept = self.op(kind, earlier[-1:])
            earlier.append(last)
        self.lines[-1] = self.lines[-1].replace("]} ins", '], doc = "last"} ins')
        result = self.convert(kind, last.name, last.shape, self.element, self.carrier)
        type = shaped(kind, last.shape, self.carrier)
        if kind == "memref":
            output = self.parameter(type, (last.shape, self.carrier))
            self.lines.append(f"memref.copy {result}, {output} : {type} to {type}")
        text = self.function([(result, type)] * (kind == "tensor"))
        return Program(text, self.arguments, self.script(loops, kept) if is_scripted else None)

    def script(self, loops, kept):
        rng = self.rng
        sizes = [rng.choice([0, 1, 2, 3, 4, 8]) for _ in loops]
        parallel = [size * (n in kept) for n, size in enumerate(sizes)]
        count = sum(map(bool, sizes))
        tiled = f"%t, %l:{count}" if count else "%t"
        handles = f"({', '.join(['!op'] * (count + 1))})"
        first = rng.choice(
            [
                f"{tiled} = transform.structured.tile_using_for %o tile_sizes {sizes} : (!op) -> {handles}",
                f"{tiled} = transform.structured.fuse %o tile_sizes {sizes} : (!op) -> {handles}",
                f"%t, %l = transform.structured.tile_using_forall %o tile_sizes {parallel} : (!op) -> (!op, !op)",
                f"%t = transform.structured.pack %o packed_sizes = {sizes} : (!op) -> !op",
                f"%t = transform.structured.interchange %o iterator_interchange = {rng.sample(range(len(loops)), len(loops))} : (!op) -> !op",
                f"%t, %p, %c = transform.structured.pad %o pad_to_multiple_of {[rng.randint(2, 5) for _ in kept]}"
                f" {{padding_dimensions = {kept}}} : (!op) -> (!op, !op, !op)",
            ]
        )
        lanes = [size or extent for size, extent in zip(sizes, loops, strict=True)]
        second = rng.choice(
            [
                "",
                "transform.structured.vectorize %t : !op",
                f"transform.structured.vectorize %t vector_sizes {lanes} : !op",
            ]
        )
        return f"""!op = !transform.any_op
module attributes {{transform.with_named_sequence}} {{
transform.named_sequence @__transform_main(%root: !op {{transform.readonly}}) {{
%o = transform.structured.match attributes {{doc = "last"}} in %root : (!op) -> !op
{first}
{second}
transform.yield
}} }}"""


class Views(Writer):
    """A public function of several buffers, which @f calls with views that overlap."""

    def program(self):
        rng, (rows, columns) = (
            self.rng,
            self.rng.choice([(9, 9), (17, 17), (5, 33), (4, 130), (70, 8)]),
        )
        view = shaped(
            "memref", (rows, columns), self.element, f", strided<[{columns}, 1], offset: ?>"
        )
        same, bound = affine_map(2, ["d0", "d1"]), 2
        for _ in range(rng.randint(2, 3)):
            output, *inputs = [(f"%a{rng.randrange(4)}", view) for _ in range(rng.randint(2, 3))]
            lines = f"%y = {self.operator(rng.choice(['max', 'sub']) if bound < 3 else 'max')} %x0, %x1 : {self.element}"
            maps = [same] * (len(inputs) + 1)
            if rows == columns and rng.random() < 0.3:
                maps[0] = affine_map(2, ["d1", "d0"])
            self.generic(
                inputs, output, maps, ["parallel"] * 2, f"{lines}\nlinalg.yield %y : {self.element}"
            )
        parameters = ", ".join(f"%a{n}: {view}" for n in range(4))
        callee = "\n".join([f"func.func @g({parameters}) {{", *self.lines, "return\n}"])
        self.lines, shape = [], (2 * rows + 3, columns)
        whole, views = self.argument("memref", shape), []
        for _ in range(4):
            start = rng.choice([0, 1, 2, rows, rows + 1, rows + 3])
            first = self.let(f"arith.constant {start} : index")
            type = shaped("memref", shape, self.element)
            views.append(
                self.let(
                    f"memref.subview {whole.name}[{first}, 0] [{rows}, {columns}] [1, 1] : {type} to {view}"
                )
            )
        self.lines.append(f"func.call @g({', '.join(views)}) : ({', '.join([view] * 4)}) -> ()")
        result = self.convert("memref", whole.name, shape, self.element, self.carrier)
        type = shaped("memref", shape, self.carrier)
        self.lines.append(
            f"memref.copy {result}, {self.parameter(type, (shape, self.carrier))} : {type} to {type}"
        )
        return Program(self.function(before=callee), self.arguments)


class Transfers(Writer):
    """A block of lanes that is read and written with other orders, past the ends of buffers."""

    def program(self):
        rng = self.rng
        if self.element.startswith("complex"):
            self.element = self.carrier = "f32"
        lanes = [rng.choice([1, 2, 3, 4, 8, 16, 16]) for _ in range(2)]
        vector = shaped("vector", lanes, self.element)
        zero = self.let(
            f"arith.constant {'0.0' if self.element[0] in 'fb' else 0} : {self.element}"
        )
        places = []
        for _ in range(2):
            shape = tuple(rng.choice([1, 2, 2, 3, 5, 8, 17]) for _ in range(2))
            buffer = self.argument("memref", shape)
            at = [
                self.parameter("index", rng.randrange(n))
                if rng.random() < 0.6
                else self.let("arith.constant 0 : index")
                for n in shape
            ]
            order = affine_map(2, rng.choice([["d0", "d1"], ["d1", "d0"]]))
            places.append(
                (
                    f"{buffer.name}[{', '.join(at)}]",
                    f"{{permutation_map = {order}}}",
                    shaped("memref", shape, self.element),
                )
            )
        (source, read, source_type), (target, written, target_type) = places
        block = self.let(f"vector.transfer_read {source}, {zero} {read} : {source_type}, {vector}")
        self.lines.append(
            f"vector.transfer_write {block}, {target} {written} : {vector}, {target_type}"
        )
        result = self.convert("memref", buffer.name, shape, self.element, self.carrier)
        type = shaped("memref", shape, self.carrier)
        self.lines.append(
            f"memref.copy {result}, {self.parameter(type, (shape, self.carrier))} : {type} to {type}"
        )
        return Program(self.function(), self.arguments)


def generate(seed):
    match seed % 7:
        case 0:
            return Views(seed).program()
        case 1:
            return Transfers(seed).program()
        case 2:
            return Chain(seed).program("memref")
        case kind:
            return Chain(seed).program("tensor", is_scripted=kind > 4)
