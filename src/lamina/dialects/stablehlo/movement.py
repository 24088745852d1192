"""The ops that make tensors, and that move their elements without computing on them."""

from collections.abc import Iterable, Sequence
from math import prod
from typing import Self

from lamina import ir
from lamina.dialects.stablehlo.attributes import GatherDims
from lamina.dialects.stablehlo.base import DIMS, Operation, Worded, shape_of
from lamina.spec import OptionalProp, Prop, Pure, kinds
from lamina.text import Parser, Printer, Ref


class ConstantBase(Worded, Pure):
    arity = 0, 1
    value = Prop(kinds.ELEMENTS)

    @classmethod
    def parse(cls, p: Parser) -> Self:
        attrs, value = p.attr_dict(), p.attribute_of(ir.ElementsAttr)
        return cls.create([], [value.type], {**attrs, "value": value})

    def print(self, p: Printer) -> None:
        text = p.attribute_of_kind(self.value, kinds.ELEMENTS)
        p.write(f"{p.attr_dict(self, ['value'])} {text}")

    def verify(self) -> None:
        self.require(self.value.type is self.results[0].type, "needs a value of its result's type")


class Constant(ConstantBase, name="stablehlo.constant"):
    pass


class _Iota(Worded, Pure):
    iota_dimension = Prop(kinds.I64)
    words = {"dim": "iota_dimension"}

    def verify(self) -> None:
        self.require_dims([self.iota_dimension], len(shape_of(self.results[0])), "iota_dimension")


class Iota(_Iota, name="stablehlo.iota"):
    arity = 0, 1


class DynamicIota(_Iota, name="stablehlo.dynamic_iota"):
    pass


class _BroadcastInDim(Worded, Pure):
    broadcast_dimensions = Prop(DIMS)
    words = {"dims": "broadcast_dimensions"}

    def verify(self) -> None:
        dims, result = self.broadcast_dimensions, shape_of(self.results[0])
        self.require_lengths(self.rank, broadcast_dimensions=dims)
        self.require_dims(dims, len(result), "broadcast_dimensions")
        for size, dim in zip(self.shapes[0], dims, strict=True):
            self.require_shapes([size], [size if size == 1 else result[dim]])


class BroadcastInDim(_BroadcastInDim, name="stablehlo.broadcast_in_dim"):
    pass


class DynamicBroadcastInDim(_BroadcastInDim, name="stablehlo.dynamic_broadcast_in_dim"):
    arity = 2, 1
    known_expanding_dimensions = OptionalProp(DIMS)
    known_nonexpanding_dimensions = OptionalProp(DIMS)


class Broadcast(Worded, Pure, name="stablehlo.broadcast"):
    broadcast_sizes = Prop(DIMS)
    words = {"sizes": "broadcast_sizes"}

    def verify(self) -> None:
        self.require_result([*self.broadcast_sizes, *self.shapes[0]])


class Reshape(Worded, Pure, name="stablehlo.reshape"):
    def verify(self) -> None:
        old, new = self.shapes[0], shape_of(self.results[0])
        self.require(ir.DYNAMIC not in new, "needs a result of static shape")
        self.require(ir.DYNAMIC in old or prod(old) == prod(new), "must keep the element count")


class DynamicReshape(Worded, Pure, name="stablehlo.dynamic_reshape"):
    arity = 2, 1


class BitcastConvert(Worded, Pure, name="stablehlo.bitcast_convert"):
    pass


class Transpose(Worded, Pure, name="stablehlo.transpose"):
    permutation = Prop(DIMS)
    words = {"dims": "permutation"}

    def verify(self) -> None:
        self.require_lengths(self.rank, dims=self.permutation)
        self.require_dims(self.permutation, self.rank, "permutation")
        self.require_result(self.shapes[0][dim] for dim in self.permutation)


class Reverse(Worded, Pure, name="stablehlo.reverse"):
    dimensions = Prop(DIMS)
    words = {"dims": "dimensions"}

    def verify(self) -> None:
        self.require_dims(self.dimensions, self.rank, "dimensions")
        self.require_result(self.shapes[0])


class _AlongDimension(Worded, Pure):
    dimension = Prop(kinds.I64)
    words = {"dim": "dimension"}

    def verify(self) -> None:
        self.require(self.operands, "needs an operand")
        self.require_dims([self.dimension], self.rank, "dimension")


class GetDimensionSize(_AlongDimension, name="stablehlo.get_dimension_size"):
    pass


class SetDimensionSize(_AlongDimension, name="stablehlo.set_dimension_size"):
    arity = 2, 1


class Concatenate(_AlongDimension, name="stablehlo.concatenate"):
    arity = None, 1

    def verify(self) -> None:
        dim = self.dimension
        self.require_shapes(*([*shape[:dim], 1, *shape[dim + 1 :]] for shape in self.shapes))
        self.require(len({*map(len, self.shapes)}) == 1, "needs operands of one rank")
        size = ir.add_sizes(*(shape[dim] for shape in self.shapes))
        self.require_result([*self.shapes[0][:dim], size, *self.shapes[0][dim + 1 :]])


class Slice(Worded, Pure, name="stablehlo.slice"):
    start_indices, limit_indices, strides = Prop(DIMS), Prop(DIMS), Prop(DIMS)

    @property
    def ranges(self) -> list[range]:
        return [*map(range, self.start_indices, self.limit_indices, self.strides)]

    @classmethod
    def parse_head(cls, p: Parser) -> tuple[list[Ref], dict[str, ir.Attribute]]:
        def bounds() -> tuple[int, int, int]:
            start = p.integer()
            p.expect(":")
            return start, p.integer(), p.integer() if p.accept(":") else 1

        ref, rows = p.operand(), p.delimited("[", bounds)
        names = enumerate(("start_indices", "limit_indices", "strides"))
        return [ref], {name: DIMS.encode([row[n] for row in rows]) for n, name in names}

    def head(self, p: Printer) -> tuple[str, Iterable[str]]:
        rows = (f"{r.start}:{r.stop}" + f":{r.step}" * (r.step != 1) for r in self.ranges)
        return f" {p.values(self.operands)} [{', '.join(rows)}]", self.schema.props

    def verify(self) -> None:
        starts, limits, strides = self.start_indices, self.limit_indices, self.strides
        self.require_lengths(self.rank, start_indices=starts, limit_indices=limits, strides=strides)
        for start, limit, stride, size in zip(starts, limits, strides, self.shapes[0], strict=True):
            is_inside = 0 <= start <= limit and (limit <= size or size == ir.DYNAMIC)
            self.require(is_inside and stride > 0, "needs a slice that lies within its operand")
        self.require_result(map(len, self.ranges))


class RealDynamicSlice(Worded, Pure, name="stablehlo.real_dynamic_slice"):
    arity = 4, 1


def _require_fit(op: Operation, sizes: Sequence[int]) -> None:
    op.require_lengths(op.rank, sizes=sizes)
    pairs = zip(sizes, op.shapes[0], strict=True)
    fits = all(ir.DYNAMIC in (size, whole) or 0 <= size <= whole for size, whole in pairs)
    op.require(fits, "needs a slice that is no larger than its operand")


class DynamicSlice(Worded, Pure, name="stablehlo.dynamic_slice"):
    arity = None, 1
    slice_sizes = Prop(DIMS)
    words = {"sizes": "slice_sizes"}

    def verify(self) -> None:
        self.require(self.operands and self.shapes[1:] == [()] * self.rank, "needs each start")
        _require_fit(self, self.slice_sizes)
        self.require_result(self.slice_sizes)


class DynamicUpdateSlice(Worded, Pure, name="stablehlo.dynamic_update_slice"):
    arity = None, 1

    def verify(self) -> None:
        self.require(self.shapes[1:] and self.shapes[2:] == [()] * self.rank, "needs each start")
        _require_fit(self, self.shapes[1])
        self.require_result(self.shapes[0])


class Pad(Worded, Pure, name="stablehlo.pad"):
    arity = 2, 1
    edge_padding_low, edge_padding_high, interior_padding = Prop(DIMS), Prop(DIMS), Prop(DIMS)
    words = {"low": "edge_padding_low", "high": "edge_padding_high", "interior": "interior_padding"}

    def verify(self) -> None:
        low, high, inner = self.edge_padding_low, self.edge_padding_high, self.interior_padding
        self.require_lengths(self.rank, low=low, high=high, interior=inner)
        self.require(min(inner, default=0) >= 0, "needs interior padding that is not negative")
        self.require_shapes(self.shapes[1], ())
        self.require_result(
            n if n == ir.DYNAMIC else before + n + max(n - 1, 0) * between + after
            for n, before, after, between in zip(self.shapes[0], low, high, inner, strict=True)
        )


class DynamicPad(Worded, Pure, name="stablehlo.dynamic_pad"):
    arity = 5, 1


class Indexed(Operation):
    """A gather or a scatter."""

    def require_indexing(
        self, numbers: Sequence[Sequence[int]], indices: Sequence[int], rank: int, vector_dim: int
    ) -> None:
        """`rank` is that of the result of a gather, or of the updates of a scatter."""
        windows, dropped, batches, index_batches, index_map = numbers
        self.require(0 <= vector_dim <= len(indices), "has no such index_vector_dim")
        self.require_dims(windows, rank, "the dimensions of the window")
        self.require_dims([*dropped, *batches], self.rank, "the collapsed and batching dimensions")
        self.require_dims([*index_map, *batches], self.rank, "the map of the indices")
        self.require_dims(index_batches, len(indices), "the batching dimensions of the indices")
        self.require_shapes([len(index_map)], [*indices, 1][vector_dim : vector_dim + 1])
        self.require_shapes(
            [self.shapes[0][d] for d in batches], [indices[d] for d in index_batches]
        )
        outer = len(indices) - (vector_dim < len(indices))
        fits = len(windows) + len(dropped) + len(batches) == self.rank and rank == outer + len(
            windows
        )
        self.require(fits and vector_dim not in index_batches, "has ranks that do not add up")


class _Gather(Indexed, Pure):
    dimension_numbers = Prop(GatherDims.kind())
    indices_are_sorted = Prop(kinds.BOOL, False, stored=False)

    def verify(self) -> None:
        *numbers, vector_dim = self.dimension_numbers
        self.require_indexing(numbers, self.shapes[1], len(shape_of(self.results[0])), vector_dim)


class Gather(_Gather, name="stablehlo.gather"):
    arity = 2, 1
    slice_sizes = Prop(DIMS)

    def verify(self) -> None:
        _require_fit(self, self.slice_sizes)


class DynamicGather(_Gather, name="stablehlo.dynamic_gather"):
    arity = 3, 1


class TorchIndexSelect(Operation, Pure, name="stablehlo.torch_index_select"):
    arity = 2, 1
    dim, batch_dims = Prop(kinds.I64), Prop(kinds.I64)
