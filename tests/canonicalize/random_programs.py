"""Random functions that are dense in what the canonical rules look for.

A step adds a few ops, mostly on the latest values. One whose ops are not valid is undone.
"""

import math
import random

from lamina import ir
from lamina.dialects import affine, arith, scf, vector
from lamina.dialects._rewriting import require_valid
from lamina.spec import constant

I32 = ir.I32
PREDICATES = ["eq", "ne", "slt", "sle", "sgt", "sge", "ult", "ule", "ugt", "uge"]


class Program:
    """Adds ops to a function whose arguments are the indices 0 to 4, and then other values."""

    def __init__(self, seed, block):
        self.rng, self.b = random.Random(seed), ir.Builder.at_end(block)
        self.unknown, self.values = block.arguments[:5], list(block.arguments[5:])
        self.steps = [getattr(self, name) for name in dir(self) if name.startswith("add_")]

    def run(self, count):
        for _ in range(count):
            with ir.Attempt():
                self.values.append(self.rng.choice(self.steps)())
        return self.values[-1:] + self.rng.sample(self.values, 2)

    def __call__(self, op):
        require_valid(self.b.insert(op))
        return op.results[0] if op.results else None

    def chance(self, probability=0.5):
        return self.rng.random() < probability

    def pick(self, accepts=lambda type: True):
        fitting = [value for value in self.values if accepts(value.type)]
        if not fitting:
            raise ir.Refusal("nothing fits")
        return fitting[-1] if self.chance(0.6) else self.rng.choice(fitting)

    def like(self, type):
        return self.pick(lambda other: other is type)

    def index(self, number):
        is_hidden = 0 <= number < 5 and self.chance(0.3)
        return self.unknown[number] if is_hidden else constant(self.b, number)

    def mixed(self, numbers):
        return [number if self.chance(0.6) else self.index(number) for number in numbers]

    def box(self, shape):
        sizes = [self.rng.choice([size, self.rng.randint(1, size)]) for size in shape]
        return [self.rng.randint(0, n - size) for n, size in zip(shape, sizes, strict=True)], sizes

    def order(self, rank):
        return self.rng.sample(range(rank), rank)

    def regrouped(self, shape):
        rest, sizes = math.prod(shape), []
        for _ in range(self.rng.randint(0, 3)):
            sizes.append(self.rng.choice([n for n in range(1, 5) if rest % n == 0]))
            rest //= sizes[-1]
        return (*sizes, rest)


class Scalars(Program):
    arguments = ("i1", "i8", "i8", "i16", "i32")

    def integer(self):
        return self.pick(lambda type: isinstance(type, ir.IntegerType))

    def partner(self, value):
        number = self.rng.choice([0, 1, -1, 2, 8, 127, -128])
        return constant(self.b, number, value.type) if self.chance() else self.like(value.type)

    def pair(self):
        return self.rng.sample([value := self.integer(), self.partner(value)], 2)

    def add_binary(self):
        names = "AddI AddI SubI SubI MulI AndI OrI XOrI XOrI MinSI MaxUI"
        return self(getattr(arith, self.rng.choice(names.split()))(*self.pair()))

    add_another_binary = add_binary

    def add_wide(self):
        kind = self.rng.choice([arith.MulSIExtended, arith.MulUIExtended, arith.AddUIExtended])
        return self.rng.choice(self.b.insert(kind(*self.pair())).results)

    def add_resize(self):
        type = self.rng.choice([ir.I1, ir.I8, ir.I16, I32])
        return arith.convert(self.b, self.integer(), type, self.chance())

    def add_on_widened(self):
        unsigned = self.chance()
        pair = [arith.convert(self.b, self.like(ir.I8), I32, unsigned) for _ in "ab"]
        kind = self.rng.choice([arith.AndI, arith.OrI, arith.XOrI, None])
        return self(kind(*pair) if kind else arith.CmpI(self.rng.choice(PREDICATES), *pair))

    def add_comparison(self):
        return self(arith.CmpI(self.rng.choice(PREDICATES), *self.pair()))

    def add_float_comparison(self):
        converted = arith.convert(self.b, self.integer(), ir.F32, self.chance())
        number = self.rng.choice([-200.0, -1.0, -0.5, 0.0, 0.5, 1.0, 2.5, 127.0, 255.0, math.inf])
        predicate = self.rng.choice(list(arith.FLOAT_PREDICATE.numbers))
        return self(arith.CmpF(predicate, converted, constant(self.b, number, ir.F32)))

    def add_select(self):
        value = self.partner(self.integer())
        return self(arith.Select(self.like(ir.I1), value, self.partner(value)))


class Control(Scalars):
    depth = 0

    def fill(self, block, types, exit=scf.Yield):
        outer, self.depth = (self.b, self.values), self.depth + 1
        self.b, self.values = ir.Builder.at_end(block), [*self.values, *block.arguments]
        try:
            if self.depth > 3:
                raise ir.Refusal("too deep")
            self.run(self.rng.randint(0, 2))
            self.b.insert(exit([self.like(type) for type in types]))
        finally:
            (self.b, self.values), self.depth = outer, self.depth - 1

    def carried(self):
        return [self.integer() for _ in range(self.rng.randint(1, 3))]

    def finish(self, op):
        self.values += op.results
        return self.rng.choice(op.results)

    def add_print(self):
        self(vector.Print(value := self.integer()))
        return value

    def add_if(self):
        types = [value.type for value in self.carried()]
        op = self.b.insert(scf.If.build(self.like(ir.I1), types))
        self.fill(op.then_block, types)
        self.fill(op.else_block, types)
        return self.finish(op)

    add_another_if = add_if

    def add_for(self):
        bounds = (self.index(self.rng.randint(*span)) for span in ((0, 1), (0, 3), (1, 2)))
        op = self.b.insert(scf.For.build(*bounds, self.carried()))
        self.fill(op.body.entry, op.result_types)
        return self.finish(op)

    def add_while(self):
        types = [ir.INDEX, *(value.type for value in self.carried())]
        inits, limit = [self.index(0), *self.carried()], self.index(self.rng.randint(0, 3))
        op = self.b.insert(scf.While.build(inits, types))

        def test(values):
            going = self(arith.CmpI("slt", op.iter_args[0], limit))
            return scf.Condition(going, [op.iter_args[0], *values])

        def repeat(values):
            return scf.Yield(
                [self(arith.AddI(op.after.entry.arguments[0], self.index(1))), *values]
            )

        self.fill(op.before.entry, types[1:], test)
        self.fill(op.after.entry, op.operand_types[1:], repeat)
        return self.finish(op)


class Indices(Program):
    arguments = ("index", "index")

    def basis(self, count):
        return [self.rng.choice([None, 4]), *self.mixed(self.rng.choices([1, 2, 4], k=count - 1))]

    def expr(self, depth=2):
        if not depth:
            return self.rng.choice([*ir.affine_dims(2), ir.as_expr(self.rng.randint(-3, 8))])
        left, n = self.expr(depth - 1), self.rng.randint(1, 4)
        choices = [
            left + self.expr(depth - 1),
            left * n,
            left // n,
            left % n,
            left.ceildiv(n),
            -left,
        ]
        return self.rng.choice(choices)

    def add_map(self):
        kind = self.rng.choice([affine.Apply, affine.Apply, affine.Min, affine.Max])
        map = ir.AffineMap.of(2, [self.expr() for _ in range(1 if kind is affine.Apply else 2)])
        return self(kind(map, [self.pick(), self.rng.choice(self.values)]))

    def add_digits(self):
        basis = [None, *self.basis(self.rng.randint(2, 4))[1:]]
        digits = self.b.insert(affine.DelinearizeIndex.build(self.pick(), basis)).results
        self.values += digits
        start = self.rng.randrange(len(digits))
        indices, sizes = (
            [self.pick(), *digits[start:]],
            [None, basis[start] or 3, *basis[start + 1 :]],
        )
        return self(affine.LinearizeIndex.build(indices, sizes))

    def add_disjoint(self):
        sizes = self.rng.choices([1, 2, 4], k=3)
        indices = [self.index(self.rng.randrange(size)) for size in sizes]
        joined = self(affine.LinearizeIndex.build(indices, self.mixed(sizes), disjoint=True))
        split = self.b.insert(affine.DelinearizeIndex.build(joined, [None, *self.basis(4)[1:]]))
        self.values += split.results
        return split.results[-1]


class Vectors(Program):
    arguments = ("i32", "i32", "tensor<4x4xi32>", "vector<1x2xi32>", "vector<2x1x4xi32>")

    def vector(self, rank=None):
        return self.pick(lambda t: isinstance(t, ir.VectorType) and rank in (None, t.rank))

    def position(self, shape):
        return self.mixed(map(self.rng.randrange, shape[: self.rng.randint(1, len(shape))]))

    def add_broadcast(self):
        value = self.pick(lambda type: not ir.is_tensor(type))
        shape = [1] * self.rng.randint(0, 1) + list(getattr(value.type, "shape", [1]))
        shape = tuple(self.rng.randint(1, 2) if size == 1 else size for size in shape)
        return self(vector.Broadcast(value, ir.VectorType(shape, ir.element_type(value.type))))

    def add_shape_cast(self):
        value = self.vector()
        return self(
            vector.ShapeCast(value, value.type.with_shape(self.regrouped(value.type.shape)))
        )

    def add_transpose(self):
        value = self.vector()
        return self(vector.Transpose(value, self.order(value.type.rank)))

    def add_extract(self):
        value = self.vector()
        return self(vector.Extract.build(value, self.position(value.type.shape)))

    def add_inserts(self):
        dest = self.vector()
        for _ in range(self.rng.randint(1, 4)):
            position = self.position(dest.type.shape)
            part = self.like(vector.Extract.build(dest, position).result.type)
            dest = self(vector.Insert.build(part, dest, position))
        return dest

    def add_slice(self):
        value = self.vector()
        return self(vector.ExtractStridedSlice.build(value, *self.box(value.type.shape)))

    def add_insert_slice(self):
        part, dest = self.vector(), self.vector()
        offsets = [self.rng.randrange(size) * self.chance() for size in dest.type.shape]
        return self(vector.InsertStridedSlice.build(part, dest, offsets))

    def add_elements(self):
        value = self.vector()
        elements = self.b.insert(vector.ToElements(value)).results
        shape = self.regrouped([self.rng.choice([len(elements), value.type.shape[-1]])])
        start = self.rng.randint(0, len(elements) - math.prod(shape))
        return self(
            vector.FromElements(elements[start:][: math.prod(shape)], value.type.with_shape(shape))
        )

    def add_mask(self):
        shape = self.regrouped([self.rng.choice([4, 6])])
        bounds = [self.index(self.rng.randint(self.chance(0.9), size + 1)) for size in shape]
        return self(vector.CreateMask(bounds, ir.VectorType(shape, ir.I1)))

    def transfer(self, rank):
        base, indices = (
            self.pick(ir.is_tensor),
            [self.index(self.rng.choice([0, 0, 2, 3])) for _ in "ij"],
        )
        return base, indices, ir.AffineMap.selecting(2, self.order(2)[:rank])

    def add_read(self):
        shape = tuple(self.rng.choices([1, 2, 2, 4], k=self.rng.randint(1, 2)))
        base, indices, map = self.transfer(len(shape))
        type = ir.VectorType(shape, I32)
        return self(vector.TransferRead.build(base, indices, type, self.like(I32), map))

    def add_write(self):
        value = self.pick(lambda t: isinstance(t, ir.VectorType) and t.element_type is I32)
        base, indices, map = self.transfer(value.type.rank)
        written = self(vector.TransferWrite.build(value, base, indices, map))
        if self.chance():
            return written
        self.values.append(written)
        order = self.order(value.type.rank)
        map = map.with_results(map.results[dim] for dim in order)
        type = value.type.select_dims(order)
        return self(vector.TransferRead.build(written, indices, type, self.like(I32), map))
