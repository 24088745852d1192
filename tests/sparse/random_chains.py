"""Random chains of ops on sparse tensors, each with what dense NumPy makes of it.

Each op reads what the one before it built, so storage that is invalid shows as a wrong value.
"""

import itertools
import math
import random
from typing import NamedTuple

import numpy as np
from sparse.random_kernels import Case, random_encoding

_MAX_ELEMENTS = 200


class Tensor(NamedTuple):
    name: str
    type: str
    array: np.ndarray


def _listed(items):
    return ", ".join(map(str, items))


def _keeps_duplicates(type):
    return "nonunique" in type.rpartition(" : ")[2]


class _Generator:
    def __init__(self, seed):
        self.rng, self.numbers = random.Random(seed), np.random.default_rng(seed)
        self.is_dynamic, self.names = self.rng.random() < 0.5, itertools.count()
        self.lines, self.arguments, self.parameters = [], [], []

    def type(self, shape, encoding=None, is_static=False):
        is_dynamic = self.is_dynamic and not is_static
        dims = "".join(f"{'?' if is_dynamic else size}x" for size in shape)
        return f"tensor<{dims}f64{f', {encoding}' * bool(encoding)}>"

    def sparse_type(self, shape):
        return self.type(shape, random_encoding(self.rng, shape))

    def emit(self, text):
        self.lines.append(f"{(name := f'%v{next(self.names)}')} = {text}")
        return name

    def made(self, text, array, type=None):
        """The text goes on with the type."""
        type = type or self.sparse_type(array.shape)
        return Tensor(self.emit(f"{text} {type}"), type, array)

    def argument(self, value, type):
        self.parameters.append(f"{(name := f'%arg{len(self.arguments)}')}: {type}")
        self.arguments.append(value)
        return name

    def indices(self, numbers):
        return _listed(self.argument(n, "index") if self.is_dynamic else n for n in numbers)

    def given(self, array):
        array = np.asarray(array)
        element = "f64" if array.dtype.kind == "f" else "index"
        type = f"tensor<{''.join(f'{size}x' for size in array.shape)}{element}>"
        return Tensor(self.argument(array, type), type, array)

    def empty(self, shape, type=None):
        sizes = self.indices(shape) if self.is_dynamic else ""
        return self.made(f"tensor.empty({sizes}) :", np.zeros(shape), type)

    def convert(self, x, type=None):
        return self.made(f"sparse_tensor.convert {x.name} : {x.type} to", x.array, type)

    def entries(self, shape):
        count = self.rng.choice([0, 1, 5, 40]) if all(shape) else 0
        places = np.array([self.numbers.integers(0, size or 1, count) for size in shape]).T
        return np.ascontiguousarray(places), self.numbers.integers(-3, 4, count).astype("f8")

    def assembled(self, array, levels, positions, coordinates, values):
        dims = _listed(f"d{dim}" for dim in range(array.ndim))
        encoding = f"#sparse_tensor.encoding<{{ map = ({dims}) -> ({levels}) }}>"
        p, c, v = map(self.given, (positions, coordinates, values))
        text = f"({p.name}, {c.name}), {v.name} : ({p.type}, {c.type}), {v.type} to"
        x = self.made(
            f"sparse_tensor.assemble {text}", array, self.type(array.shape, encoding, True)
        )
        return self.made(
            f"tensor.cast {x.name} : {x.type} to", array, self.type(array.shape, encoding)
        )

    def with_duplicates(self, shape):
        (places, values), array = self.entries(shape), np.zeros(shape)
        np.add.at(array, tuple(places.T), values)
        formats = ["compressed", *["singleton"] * (len(shape) - 1)]
        levels = _listed(f"d{dim} : {f}(nonunique, nonordered)" for dim, f in enumerate(formats))
        coordinates = places if len(shape) > 1 else places[:, 0].copy()
        return self.assembled(array, levels, [0, len(values)], coordinates, values)

    def with_overlaps(self, shape):
        """Each row is some window of one long row."""
        values, array = self.numbers.integers(-3, 4, shape[1]).astype("f8"), np.zeros(shape)
        windows = np.sort(self.numbers.integers(0, shape[1] + 1, (shape[0], 2)))
        for row, (start, end) in zip(array, windows, strict=True):
            row[start:end] = values[start:end]
        levels = "d0 : dense, d1 : loose_compressed"
        return self.assembled(array, levels, windows.ravel(), np.arange(shape[1]), values)

    def fresh(self, shape):
        choice = self.rng.random()
        if choice < 0.25:
            return self.with_duplicates(shape)
        if choice < 0.45 and len(shape) == 2:
            return self.with_overlaps(shape)
        if choice < 0.55:
            return self.empty(shape)
        array = self.numbers.integers(-3, 4, shape) * (self.numbers.random(shape) < 0.4)
        array, type = array.astype("f8"), self.type(shape)
        return self.convert(Tensor(self.argument(array, type), type, array))

    def collapse(self, x):
        if x.array.ndim == 1:
            return self.expand(x)
        shape, dim = x.array.shape, self.rng.randrange(x.array.ndim - 1)
        groups = [[d] + [d + 1] * (d == dim) for d in range(len(shape)) if d != dim + 1]
        array = x.array.reshape([math.prod(shape[d] for d in group) for group in groups])
        return self.made(f"tensor.collapse_shape {x.name} {groups} : {x.type} into", array)

    def expand(self, x):
        shape, dim = x.array.shape, self.rng.randrange(x.array.ndim)
        factor = self.rng.choice([n for n in (1, 2, 3) if shape[dim] % n == 0])
        new = (*shape[:dim], shape[dim] // factor, factor, *shape[dim + 1 :])
        groups = [[d + (d > dim)] + [d + 1] * (d == dim) for d in range(len(shape))]
        text = f"{x.name} {groups} output_shape [{self.indices(new)}] : {x.type} into"
        return self.made(f"tensor.expand_shape {text}", x.array.reshape(new))

    def reshape(self, x):
        shape = self.given(self.rng.sample(x.array.shape, x.array.ndim))
        text = f"tensor.reshape {x.name}({shape.name}) : ({x.type}, {shape.type}) ->"
        return self.made(text, x.array.reshape(shape.array))

    def box(self, x):
        """As NumPy and as MLIR write it."""
        offsets = [self.rng.randrange(size) // 2 for size in x.array.shape]
        strides = [self.rng.choice([1, 1, 2]) for _ in offsets]
        ends = [self.rng.choice([None, None, offset + 2]) for offset in offsets]
        at = tuple(map(slice, offsets, ends, strides))
        parts = offsets, x.array[at].shape, strides
        return at, " ".join(f"[{self.indices(part)}]" for part in parts)

    def slice(self, x):
        if not x.array.size:
            return x
        (at, box), array = self.box(x), x.array.copy()
        if self.rng.random() < 0.6:
            return self.made(f"tensor.extract_slice {x.name}{box} : {x.type} to", array[at])
        y = self.fresh(array[at].shape)
        array[at] = y.array
        text = f"tensor.insert_slice {y.name} into {x.name}{box} : {y.type} into"
        return self.made(text, array, x.type)

    def pad(self, x):
        low, high = ([self.rng.randrange(3) for _ in x.array.shape] for _ in range(2))
        number = self.rng.choice([0.0, 0.0, 0.0, 1.0])
        padding = self.emit(f"arith.constant {number} : f64")
        arguments = _listed(f"%i{dim}: index" for dim in range(x.array.ndim))
        text = f"""tensor.pad {x.name} low[{self.indices(low)}] high[{self.indices(high)}] {{
          ^bb0({arguments}): tensor.yield {padding} : f64 }} : {x.type} to"""
        widths = list(zip(low, high, strict=True))
        return self.made(text, np.pad(x.array, widths, constant_values=number))

    def concatenate(self, x):
        dim, shape = self.rng.randrange(x.array.ndim), list(x.array.shape)
        shape[dim] = self.rng.randrange(4)
        y = self.fresh(shape)
        text = f"tensor.concat dim({dim}) {x.name}, {y.name} : ({x.type}, {y.type}) ->"
        return self.made(text, np.concatenate([x.array, y.array], dim))

    def insert(self, x):
        """In a loop and under a condition, with no `load`."""
        places, values = map(self.given, self.entries(x.array.shape))
        array, dims = x.array.copy(), range(x.array.ndim)
        for at, value in zip(map(tuple, places.array), values.array, strict=True):
            if value != 1:
                array[at] = value + array[at] * _keeps_duplicates(x.type)
        reads = [f"%i{d} = tensor.extract {places.name}[%at, %c{d}] : {places.type}" for d in dims]
        count = self.argument(len(values.array), "index")
        text = f"""scf.for %at = %c0 to {count} step %c1 iter_args(%old = {x.name}) -> {x.type} {{
          {" ".join(reads)}
          %value = tensor.extract {values.name}[%at] : {values.type}
          %wanted = arith.cmpf one, %value, %one : f64
          %new = scf.if %wanted -> {x.type} {{
            %more = tensor.insert %value into %old[{_listed(f"%i{d}" for d in dims)}] : {x.type}
            scf.yield %more : {x.type}
          }} else {{ scf.yield %old : {x.type} }}
          scf.yield %new : {x.type} }}"""
        return Tensor(self.emit(text), x.type, array)

    def generic(self, inputs, subscripts, body, array):
        """The last subscripts are the result's. `body` makes %r from %x, %y and %old."""
        loops = sorted({c for each in subscripts for c in _listed(each) if c.isalpha()})
        maps = _listed(f"affine_map<({_listed(loops)}) -> ({_listed(s)})>" for s in subscripts)
        kinds = _listed('"parallel"' if c in subscripts[-1] else '"reduction"' for c in loops)
        out, arguments = self.empty(array.shape), "%x: f64, " + "%y: f64, " * (len(inputs) - 1)
        text = f"""linalg.generic {{indexing_maps = [{maps}], iterator_types = [{kinds}]}}
          ins({_listed(x.name for x in inputs)} : {_listed(x.type for x in inputs)})
          outs({out.name} : {out.type}) {{
          ^bb0({arguments}%old: f64): {body}
          linalg.yield %r : f64 }} ->"""
        return self.made(text, array, out.type)

    def elementwise(self, inputs, body, array):
        loops, order = "abcdefg"[: array.ndim], self.rng.sample(range(array.ndim), array.ndim)
        subscripts = [*[list(loops)] * len(inputs), [loops[dim] for dim in order]]
        return self.generic(inputs, subscripts, body, array.transpose(order))

    def binary(self, x):
        """The regions agree on zeros, so the result does not depend on which are stored."""
        y, (left, right) = self.fresh(x.array.shape), self.rng.choices([0, 1], k=2)
        body = f"""%r = sparse_tensor.binary %x, %y : f64, f64 to f64 overlap = {{
          ^bb0(%a: f64, %b: f64):
            %p = arith.mulf %a, %b : f64
            %s = arith.addf %p, {"%a" if left else "%zero"} : f64
            %t = arith.subf %s, {"%b" if right else "%zero"} : f64
            sparse_tensor.yield %t : f64 }}
          left = {"identity" if left else "{}"}
          right = {{ {"^bb0(%b: f64): %n = arith.negf %b : f64 sparse_tensor.yield %n : f64" * right} }}"""
        return self.elementwise([x, y], body, x.array * y.array + left * x.array - right * y.array)

    def unary(self, x):
        body = """%r = sparse_tensor.unary %x : f64 to f64
          present = { ^bb0(%a: f64): %s = arith.addf %a, %one : f64 sparse_tensor.yield %s : f64 }
          absent = { sparse_tensor.yield %one : f64 }"""
        return self.elementwise([x], body, x.array + 1)

    def select(self, x):
        body = """%r = sparse_tensor.select %x : f64 {
          ^bb0(%a: f64): %c = arith.cmpf ogt, %a, %one : f64 sparse_tensor.yield %c : i1 }"""
        return self.elementwise([x], body, x.array * (x.array > 1))

    def reduce(self, x):
        if x.array.ndim == 1:
            return x
        loops, dim = list("abcdefg"[: x.array.ndim]), self.rng.randrange(x.array.ndim)
        body = """%r = sparse_tensor.reduce %old, %x, %zero : f64 {
          ^bb0(%a: f64, %b: f64): %m = arith.maximumf %a, %b : f64 sparse_tensor.yield %m : f64 }"""
        subscripts = [loops, loops[:dim] + loops[dim + 1 :]]
        return self.generic([x], subscripts, body, x.array.max(dim, initial=0))

    def convolve(self, x):
        if x.array.ndim > 3 or not x.array.size:
            return x
        window = self.fresh([self.rng.randint(1, min(size, 3)) for size in x.array.shape])
        stride, rank = self.rng.choice([1, 1, 2]), x.array.ndim
        views = np.lib.stride_tricks.sliding_window_view(x.array, window.array.shape)
        array = np.tensordot(views[(slice(None, None, stride),) * rank], window.array, rank)
        outer, inner = list("abc"[:rank]), list("uvw"[:rank])
        sliding = [f"{o} * {stride} + {i}" for o, i in zip(outer, inner, strict=True)]
        body = "%p = arith.mulf %x, %y : f64 %r = arith.addf %old, %p : f64"
        return self.generic([x, window], [sliding, inner, outer], body, array)

    def case(self):
        rng = self.rng
        x = self.fresh(rng.choices([0, 1, 2, 3, 4, 6], [1, 2, 4, 4, 4, 4], k=rng.randint(1, 3)))
        moves = [
            self.collapse,
            self.expand,
            self.reshape,
            self.slice,
            self.slice,
            self.pad,
            self.concatenate,
        ]
        kernels = [self.binary, self.unary, self.select, self.reduce, self.convolve]
        for step in rng.choices([self.convert, self.insert, *moves, *kernels], k=3):
            x = step(x) if x.array.size <= _MAX_ELEMENTS else x
        x = x if rng.random() < 0.5 else self.convert(x, self.type(x.array.shape))
        constants = [f"%c{n} = arith.constant {n} : index" for n in range(6)]
        constants += ["%zero = arith.constant 0.0 : f64", "%one = arith.constant 1.0 : f64"]
        lines = [
            f"func.func @f({_listed(self.parameters)}) -> {x.type} {{",
            *constants,
            *self.lines,
        ]
        return Case(
            "\n".join([*lines, f"return {x.name} : {x.type}", "}"]), self.arguments, x.array
        )


def random_chain(seed):
    return _Generator(seed).case()
