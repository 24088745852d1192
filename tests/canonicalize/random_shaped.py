"""Random functions on tensors and buffers."""

from canonicalize.random_programs import I32, Program

from lamina import ir
from lamina.dialects import arith, linalg, memref, scf, tensor
from lamina.dialects._shaped.reassociation import groups_between
from lamina.spec import unmixed


class Shaped(Program):
    """Knows the sizes that each value has when the program runs."""

    def __init__(self, seed, block):
        super().__init__(seed, block)
        self.shapes = {value: value.type.shape for value in self.values if self.accepts(value.type)}

    def shaped(self):
        value = self.pick(self.accepts)
        return value, self.shapes[value]

    def having(self, shape, op):
        self.shapes[value := self(op)] = tuple(shape)
        return value

    def add_cast(self):
        value, shape = self.shaped()
        type = value.type.with_shape(self.rng.choice([size, ir.DYNAMIC]) for size in shape)
        return self.having(shape, self.dialect.Cast(value, type))

    def add_size(self):
        value, shape = self.shaped()
        return self(self.dialect.Dim(value, self.index(self.rng.randrange(len(shape)))))

    def add_slice(self):
        value, shape = self.shaped()
        offsets, sizes = self.box(shape)
        given = self.mixed(sizes)
        dropped = frozenset(
            dim for dim, size in enumerate(given) if dim and size == 1 and self.chance()
        )
        op = self.slice.build(value, self.mixed(offsets), given, dropped=dropped)
        return self.having([size for dim, size in enumerate(sizes) if dim not in dropped], op)

    def add_reshape(self):
        value, shape = self.shaped()
        new = self.regrouped(shape)
        groups = groups_between(*sorted([shape, new], key=len))
        if not groups or len(new) == len(shape) or getattr(value.type, "layout", None):
            raise ir.Refusal("not a reshape")
        if len(new) < len(shape):
            return self.having(new, self.dialect.CollapseShape.build(value, groups))
        return self.having(new, self.dialect.ExpandShape.build(value, groups, self.mixed(new)))

    add_another_reshape = add_reshape

    def element(self):
        value, shape = self.shaped()
        return value, [self.index(self.rng.randrange(size)) for size in shape]


class Tensors(Shaped):
    arguments = ("i32", "tensor<4xi32>", "tensor<2x1x4xi32>", "tensor<4x3xi32>")
    accepts, dialect, slice = staticmethod(ir.is_tensor), tensor, tensor.ExtractSlice

    def empty(self, shape):
        return self(tensor.Empty.build(self.mixed(shape), I32))

    def add_extract(self):
        return self(tensor.Extract(*self.element()))

    def add_insert(self):
        dest, indices = self.element()
        return self.having(self.shapes[dest], tensor.Insert(self.like(I32), dest, indices))

    def add_insert_slice(self):
        (part, sizes), (dest, shape) = self.shaped(), self.shaped()
        room = [whole - size for whole, size in zip(shape, sizes, strict=False)]
        if len(sizes) != len(shape) or min(room) < 0:
            raise ir.Refusal("it does not fit")
        offsets = self.mixed(self.rng.randint(0, n) for n in room)
        op = tensor.InsertSlice.build(part, dest, offsets, tensor.sizes(self.b, part))
        return self.having(shape, op)

    def add_pad(self):
        value, shape = self.shaped()
        low, high = ([int(self.chance(odds)) for _ in shape] for odds in (0.2, 0.4))
        op = tensor.Pad.build(value, self.mixed(low), self.mixed(high), self.like(I32))
        return self.having(map(sum, zip(shape, low, high, strict=True)), op)

    def add_fill(self):
        shape = self.rng.choices([2, 4], k=self.rng.randint(1, 2))
        return self.having(shape, linalg.Fill.build(self.like(I32), self.empty(shape)))

    def add_concat(self):
        value, shape = self.shaped()
        return self.having([2 * shape[0], *shape[1:]], tensor.Concat(0, [value, value]))

    def rearranged(self, kind, value, dims, shape, static):
        init = self(tensor.Cast(self.empty(shape), value.type.with_shape(static)))
        return self.having(shape, kind.build(value, init, dims))

    def add_transpose(self):
        value, shape = self.shaped()
        order = self.order(len(shape))
        shapes = ([sizes[dim] for dim in order] for sizes in (shape, value.type.shape))
        return self.rearranged(linalg.Transpose, value, order, *shapes)

    def add_broadcast(self):
        value, shape = self.shaped()
        dim = self.rng.randint(0, len(shape))
        shapes = ([*sizes[:dim], 2, *sizes[dim:]] for sizes in (shape, value.type.shape))
        return self.rearranged(linalg.Broadcast, value, [dim], *shapes)

    def add_generic(self):
        value, shape = self.shaped()
        maps = [ir.AffineMap.identity(len(shape))] * 3

        def body(b, elements):
            return [elements[1] if self.chance() else b(arith.AddI(*elements[:2]))]

        iterators = ["parallel"] * len(shape)
        op = linalg.Generic.build([value, value], [self.empty(shape)], maps, iterators, body)
        return self.having(shape, op)

    def add_packing(self):
        value, shape = self.shaped()
        (tile,) = self.mixed([2])
        outer = [-(-shape[0] // 2), *shape[1:]]
        dest = self(tensor.Empty.build([*self.mixed(outer), tile], I32))
        op = linalg.Pack.build(value, dest, [0], [tile], self.like(I32))
        self.values.append(packed := self.having([*outer, 2], op))
        return self.having(shape, linalg.Unpack.build(packed, self.empty(shape), [0], [tile]))

    def add_forall(self):
        value, shape = self.shaped()
        trips = self.mixed([self.rng.randint(0, min(shape[0], 2))])[0]
        op = scf.Forall.build([(0, trips, 1)], [value])
        (row, shared), rest = op.body.entry.arguments, self.mixed(shape[1:])
        b, box = ir.Builder.at_end(op.body.entry), ([row, *[0] * len(rest)], [1, *rest])
        static, dynamic = unmixed(box[1])
        part = b(tensor.Splat(self.like(I32), dynamic, value.type.with_shape(static)))
        updates = ir.Builder.at_end(b.insert(scf.InParallel.implicit()).body.entry)
        updates.insert(tensor.ParallelInsertSlice.build(part, shared, *box))
        return self.having(shape, op)


class Buffers(Shaped):
    arguments = ("i32", "memref<2x1x4xi32>", "memref<4x3xi32>")
    accepts, dialect, slice = staticmethod(ir.is_memref), memref, memref.SubView

    def add_load(self):
        return self(memref.Load(*self.element()))

    def add_store(self):
        self(memref.Store(value := self.like(I32), *self.element()))
        return value

    def add_copy(self):
        value, shape = self.shaped()
        copy = self.having(shape, memref.Alloc.build(self.mixed(shape), I32))
        self(memref.Copy(value, copy))
        return copy

    def add_transpose(self):
        value, shape = self.shaped()
        order = self.order(len(shape))
        return self.having([shape[dim] for dim in order], memref.Transpose.build(value, order))

    def add_reassembly(self):
        value, shape = self.shaped()
        parts = self.b.insert(memref.ExtractStridedMetadata(value))
        op = memref.ReinterpretCast.build(
            parts.base_buffer, parts.offset, parts.sizes, parts.strides
        )
        return self.having(shape, op)
