"""Random kernels over random encodings, each with what dense NumPy makes of it."""

import itertools
import random
from typing import NamedTuple

import numpy as np

LOOPS = "ijkl"
#: For each op, what NumPy does. All values are small integers, so floats are exact too.
BINARY = {
    ("addf", "addi"): np.add,
    ("subf", "subi"): np.subtract,
    ("mulf", "muli"): np.multiply,
    ("maximumf", "maxsi"): np.maximum,
    ("minimumf", "minsi"): np.minimum,
}


def random_encoding(rng, shape):
    axes = [f"d{dim}" for dim in range(len(shape))]
    rng.shuffle(axes)
    if rng.random() < 0.08:
        levels = [f"{axis} : dense" for axis in axes[:-1]]
        levels += [f"{axes[-1]} floordiv 2 : dense", f"{axes[-1]} mod 2 : structured[2, 2]"]
    else:
        blocked = [axis for axis in axes if rng.random() < 0.15]
        sizes = {axis: rng.choice([2, 3, 4]) for axis in blocked}
        rng.shuffle(blocked)
        axes = [f"{axis} floordiv {sizes[axis]}" if axis in sizes else axis for axis in axes]
        axes += [f"{axis} mod {sizes[axis]}" for axis in blocked]
        levels = [f"{a} : {f}" for a, f in zip(axes, _formats(rng, len(axes)), strict=True)]
    dims = ", ".join(f"d{dim}" for dim in range(len(shape)))
    widths = f"posWidth = {rng.choice([0, 16, 32])}, crdWidth = {rng.choice([0, 8, 32, 64])}"
    return f"#sparse_tensor.encoding<{{ map = ({dims}) -> ({', '.join(levels)}), {widths} }}>"


def _formats(rng, count):
    formats = rng.choices(["dense", "compressed", "loose_compressed"], [4, 5, 1], k=count)
    if rng.random() < 0.1 and count > 1 and "loose_compressed" not in formats:
        formats[0] = "batch"
    if count > 1 and rng.random() < 0.3:
        start, soa = rng.randrange(count - 1), ["soa"] * (rng.random() < 0.5)
        order = ["nonordered"] * (rng.random() < 0.3)
        end = rng.choice([count, rng.randint(start + 1, count)])  # Other levels may follow.
        for level in range(start, end):
            words = ["nonunique"] * (level < end - 1 or rng.random() < 0.4) + order
            words += soa * (level > start)
            name = "singleton" if level > start else "compressed"
            formats[level] = f"{name}({', '.join(words)})" if words else name
    return [f"{f}(nonordered)" if f.endswith("ed") and rng.random() < 0.1 else f for f in formats]


class Case(NamedTuple):
    text: str
    arguments: list
    expected: np.ndarray


class _Generator:
    def __init__(self, seed):
        self.rng = rng = random.Random(seed)
        self.numbers = np.random.default_rng(seed)
        self.loops = LOOPS[: rng.choice([1, 2, 2, 3, 3, 4])]
        self.sizes = {loop: rng.choice([1, 2, 3, 4, 5, 6, 11]) for loop in self.loops}
        if rng.random() < 0.3:
            self.sizes[rng.choice(self.loops)] = rng.choice([16, 43, 70])
        self.grid = dict(zip(self.loops, np.indices(list(self.sizes.values())), strict=True))
        self.element, self.dtype = rng.choice([("f64", "f8"), ("f32", "f4"), ("i32", "i4")])
        self.is_dynamic, self.lines, self.body = rng.random() < 0.5, [], []
        self.arguments, self.parameters, self.names = [], [], itertools.count()

    def type(self, shape, encoding=None):
        dims = "".join(f"{'?' if self.is_dynamic else size}x" for size in shape)
        return f"tensor<{dims}{self.element}{f', {encoding}' * bool(encoding)}>"

    def tensor(self, subscripts, is_sparse, density):
        """Its name, its type, its indexing map, and its element at each point of the loops."""
        indices = [eval(subscript, {}, self.grid) for subscript in subscripts]
        shape = [int(np.max(index)) + 1 for index in indices]
        array = self.numbers.integers(-3, 4, shape) * (self.numbers.random(shape) < density)
        name, type = f"%arg{len(self.arguments)}", self.type(shape)
        self.arguments.append(array := np.array(array, self.dtype))
        self.parameters.append(f"{name}: {type}")
        if is_sparse and shape:
            sparse = self.type(shape, random_encoding(self.rng, shape))
            self.lines.append(f"{name}_s = sparse_tensor.convert {name} : {type} to {sparse}")
            name, type = f"{name}_s", sparse
        text = ", ".join(subscripts).replace("//", "floordiv").replace("%", "mod")
        return (
            name,
            type,
            f"affine_map<({', '.join(self.loops)}) -> ({text})>",
            array[tuple(indices)],
        )

    def subscripts(self):
        rng, loops = self.rng, self.loops
        chosen = rng.sample(loops, rng.randint(1, min(3, len(loops))))
        if rng.random() < 0.3:
            x, y = chosen[0], rng.choice(loops)
            odd = [f"{x} + {y}", f"{x} * 2 + {y}", f"{x} + 2", f"{x} * 3", f"{x} // 2", "1", y]
            chosen[0] = rng.choice([*odd, f"{self.sizes[x]} - {x}", f"{x} + {y} * 2"])
        return chosen

    def emit(self, text):
        self.body.append(f"{(name := f'%v{next(self.names)}')} = {text}")
        return name

    def binary(self, names, left, right):
        op = f"arith.{names[self.element == 'i32']} {left[0]}, {right[0]} : {self.element}"
        return self.emit(op), BINARY[names](left[1], right[1])

    def expression(self, leaves):
        rng = self.rng
        if len(leaves) > 1:
            split = rng.randrange(1, len(leaves))
            names = rng.choices(list(BINARY), [3, 1, 6, 1, 1])[0]
            return self.binary(
                names, self.expression(leaves[:split]), self.expression(leaves[split:])
            )
        if rng.random() < 0.8:
            return leaves[0]
        number = rng.choice([0, 1, 2])
        text = f"arith.constant {number}{'.0' * (self.element != 'i32')} : {self.element}"
        return self.binary(rng.choice(list(BINARY)), leaves[0], (self.emit(text), number))

    def case(self):
        rng, loops, element = self.rng, self.loops, self.element
        kept = rng.sample(loops, rng.randint(0, len(loops)))
        reduced = tuple(at for at, loop in enumerate(loops) if loop not in kept)
        all_subscripts = [self.subscripts() for _ in range(rng.randint(1, 3))]
        sized = {subscript for subscripts in (*all_subscripts, kept) for subscript in subscripts}
        all_subscripts += [[loop] for loop in loops if loop not in sized]
        inputs = [
            self.tensor(
                subscripts, at == 0 or rng.random() < 0.5, rng.choice([0, 0.2, 0.5, 0.5, 1])
            )
            for at, subscripts in enumerate(all_subscripts)
        ]
        out, out_type, out_map, _ = self.tensor(kept, rng.random() < 0.6, rng.choice([0, 0.3]))
        init, full = self.arguments[-1], np.zeros(list(self.sizes.values()), self.dtype)
        if rng.random() < 0.5 and not self.is_dynamic:
            zero = f"arith.constant 0{'.0' * (element != 'i32')} : {element}"
            self.lines.append(f"%zero = {zero}\n%empty = tensor.empty() : {out_type}")
            self.lines.append(
                f"%out = linalg.fill ins(%zero : {element}) outs(%empty : {out_type}) -> {out_type}"
            )
            out, init = "%out", np.zeros_like(init)
        name, term = self.expression([(f"%in{at}", each[3]) for at, each in enumerate(inputs)])
        order = [sorted(kept).index(loop) for loop in kept]
        if not reduced and rng.random() < 0.5:
            expected = (full + term).transpose(order)
        else:
            names = rng.choices(list(BINARY), [8, 2, 0 if reduced else 2, 1, 1])[0]
            name, _ = self.binary(names, ("%old", 0), (name, 0))
            gather = np.add if BINARY[names] is np.subtract else BINARY[names]
            expected = BINARY[names](init, gather.reduce(full + term, reduced).transpose(order))
        names, types, maps, _ = (list(column) for column in zip(*inputs, strict=True))
        kinds = ", ".join('"parallel"' if loop in kept else '"reduction"' for loop in loops)
        arguments = "".join(f"%in{at}: {element}, " for at in range(len(inputs)))
        dense, nl = self.type(init.shape), "\n  "
        return Case(
            f"""func.func @f({", ".join(self.parameters)}) -> {dense} {{
  {nl.join(self.lines)}
  %result = linalg.generic {{indexing_maps = [{", ".join([*maps, out_map])}], iterator_types = [{kinds}]}}
    ins({", ".join(names)} : {", ".join(types)}) outs({out} : {out_type}) {{
  ^bb0({arguments}%old: {element}):
  {nl.join(self.body)}
  linalg.yield {name} : {element}
  }} -> {out_type}
  %dense = sparse_tensor.convert %result : {out_type} to {dense}
  return %dense : {dense}
}}""",
            self.arguments,
            np.asarray(expected, self.dtype),
        )


def random_case(seed):
    return _Generator(seed).case()
