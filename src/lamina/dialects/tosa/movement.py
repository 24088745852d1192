"""Constants, and the ops that move elements."""

import math
from collections.abc import Sequence
from typing import Self

from lamina import ir
from lamina.dialects.quant import Quantized
from lamina.dialects.tosa.attributes import ResizeMode, ShapeType
from lamina.dialects.tosa.base import (
    NOT_SCALAR,
    ONE_NUMBER,
    SHAPE,
    TENSOR,
    UNKNOWN,
    Bare,
    Operation,
    Shape,
    constant_numbers,
    element_of,
    known,
    of_rank,
    shape_of,
    sizes_of,
    stored_element,
)
from lamina.spec import ConstantLike, Operand, Operands, Prop, Pure, Result, Results, kinds
from lamina.spec.constraints import Constraint, as_constraint

_INDICES = of_rank(2).of(as_constraint(ir.I32) | ir.I64)


def length_of(shape: ir.Value) -> int:
    assert isinstance(shape.type, ShapeType)
    return shape.type.rank


def _shape_of_length(length: int) -> Constraint:
    return SHAPE.where(f"a !tosa.shape<{length}>", lambda type: type.rank == length)


class Const(Bare, ConstantLike, name="tosa.const"):
    values, output = Prop(kinds.ELEMENTS), Result(TENSOR)

    @property
    def constant(self) -> ir.Attribute:
        return self.values

    @classmethod
    def holding(cls, attribute: ir.Attribute, type: ir.Type) -> Self | None:
        return cls(attribute, type) if isinstance(attribute, ir.ElementsAttr) else None

    def verify(self) -> None:
        type, own = self.values.type, element_of(self.output)
        self.require(ir.is_tensor(type), "needs a tensor as its values")
        self.require(type.shape == shape_of(self.output), "needs values of its result's shape")
        allowed = (own.storage, stored_element(self.output)) if isinstance(own, Quantized) else ()
        self.require(type.element_type in (own, *allowed), "needs values of its result's type")


class _Moving(Operation, Pure):
    input, output = Operand(NOT_SCALAR), Result(NOT_SCALAR)

    def verify(self) -> None:
        self.require_same_element(self.input, self.output)


class _KeepsRank(_Moving):
    def verify(self) -> None:
        ranks = {len(shape) for shape in map(shape_of, (self.input, self.output)) if shape}
        self.require(len(ranks) < 2, "needs a result of its input's rank")

    def require_length(self, shape: ir.Value, each: int = 1) -> None:
        for own in filter(None, map(shape_of, (self.input, self.output))):
            wanted = each * len(own)
            self.require(length_of(shape) == wanted, f"needs a shape of {wanted} numbers")


class Concat(Operation, Pure, name="tosa.concat"):
    inputs, output, axis = Operands(NOT_SCALAR), Result(NOT_SCALAR), Prop(kinds.I32)

    def verify(self) -> None:
        self.require(self.inputs, "needs an input")
        self.require_same_element(*self.inputs, self.output)
        self.require_axis(self.axis, *self.inputs)

    def infer_shapes(self) -> Sequence[Shape]:
        shapes = [*filter(None, map(shape_of, self.inputs))]
        self.require(len({*map(len, shapes)}) < 2, "needs inputs of one rank")
        missing = [UNKNOWN] * (len(shapes) < len(self.inputs))
        sizes = [
            ir.add_sizes(*column, *missing)
            if dim == self.axis
            else self.common_size(f"dimension {dim}", *column)
            for dim, column in enumerate(zip(*shapes, strict=True))
        ]
        return [sizes or None]


class Pad(_KeepsRank, name="tosa.pad"):
    padding, pad_const = Operand(SHAPE), Operand(ONE_NUMBER)

    def verify(self) -> None:
        self.require_same_element(self.pad_const, self.output)
        self.require_length(self.padding, 2)
        self.require(min(constant_numbers(self.padding) or [0]) >= -1, "cannot pad by less than 0")

    def infer_shapes(self) -> Sequence[Shape]:
        count = length_of(self.padding)
        amounts = [UNKNOWN if n < 0 else n for n in constant_numbers(self.padding) or [-1] * count]
        sizes = sizes_of(self.input, count // 2)
        return [shape_of(self.input) and [*map(ir.add_sizes, sizes, amounts[::2], amounts[1::2])]]


class Reshape(_Moving, name="tosa.reshape"):
    input, shape, output = Operand(TENSOR), Operand(SHAPE), Result(TENSOR)

    def verify(self) -> None:
        target = constant_numbers(self.shape) or []
        self.require(target.count(-1) < 2, "can leave only one size to be inferred")
        self.require(all(n >= -1 or n == UNKNOWN for n in target), "cannot have a negative size")
        given, own = shape_of(self.input), shape_of(self.output)
        if given is not None and known(*given):
            for shape in (target, *([own] if own is not None else [])):
                fixed = math.prod(size for size in shape if size > 0)
                is_whole = shape is own and known(*shape)
                fits = fixed == math.prod(given) if is_whole else fixed <= math.prod(given)
                self.require(fits, f"cannot put {math.prod(given)} elements into {fixed}")
            is_whole = bool(target) and min(target) > 0
            self.require(not is_whole or math.prod(target) == math.prod(given), "loses elements")

    def infer_shapes(self) -> Sequence[Shape]:
        target, given = constant_numbers(self.shape), shape_of(self.input)
        if target is None:
            return [[UNKNOWN] * min(length_of(self.shape), 2**16)]
        fixed = math.prod(size for size in target if size > 0)
        rest = math.prod(given) // fixed if given is not None and known(*given) else UNKNOWN
        return [[rest if size < 0 else size for size in target]]


class Reverse(_KeepsRank, name="tosa.reverse"):
    axis = Prop(kinds.I32)
    checks_shapes = False

    def verify(self) -> None:
        self.require_axis(self.axis, self.input, self.output)

    def infer_shapes(self) -> Sequence[Shape]:
        return [shape_of(self.input)]


class Slice(_KeepsRank, name="tosa.slice"):
    """A size of -1 takes all that follows the start."""

    start, size = Operand(SHAPE), Operand(SHAPE)
    checks_shapes = False

    def verify(self) -> None:
        if shape_of(self.input):
            self.require_length(self.start)
            self.require_length(self.size)

    def infer_shapes(self) -> Sequence[Shape]:
        starts, sizes = constant_numbers(self.start), constant_numbers(self.size)
        if starts is None or sizes is None or len(starts) != len(sizes):
            return [shape_of(self.input) and [UNKNOWN] * length_of(self.size)]
        rests = map(ir.add_sizes, sizes_of(self.input, len(sizes)), (-n for n in starts))
        return [[size if size > 0 else rest for size, rest in zip(sizes, rests, strict=True)]]


class Tile(_KeepsRank, name="tosa.tile"):
    multiples = Operand(SHAPE)
    checks_shapes = False

    def verify(self) -> None:
        self.require_length(self.multiples)
        are_valid = all(n > 0 or n == -1 for n in constant_numbers(self.multiples) or ())
        self.require(are_valid, "needs multiples that are positive, or -1")

    def infer_shapes(self) -> Sequence[Shape]:
        shape = shape_of(self.input)
        counts = constant_numbers(self.multiples) or [-1] * len(shape or ())
        return [
            shape and [*map(ir.multiply_sizes, shape, (UNKNOWN if n < 0 else n for n in counts))]
        ]


class Transpose(_KeepsRank, name="tosa.transpose"):
    perms = Prop(kinds.I32_ARRAY)

    def verify(self) -> None:
        self.require(sorted(self.perms) == [*range(len(self.perms))], "needs a permutation")
        for shape in filter(None, map(shape_of, (self.input, self.output))):
            self.require(len(shape) == len(self.perms), f"needs {len(shape)} numbers in 'perms'")

    def infer_shapes(self) -> Sequence[Shape]:
        shape = shape_of(self.input)
        return [shape and [shape[dim] for dim in self.perms]]


class Gather(_Moving, name="tosa.gather"):
    input, indices, output = Operand(of_rank(3)), Operand(_INDICES), Result(of_rank(3))

    def infer_shapes(self) -> Sequence[Shape]:
        (batch, _, channels), (other, count) = sizes_of(self.input, 3), sizes_of(self.indices, 2)
        return [[self.common_size("the batch", batch, other), count, channels]]


class Scatter(_Moving, name="tosa.scatter"):
    input, indices, updates = Operand(of_rank(3)), Operand(_INDICES), Operand(of_rank(3))
    output = Result(of_rank(3))

    def infer_shapes(self) -> Sequence[Shape]:
        self.require_same_element(self.input, self.updates)
        old, new, indices = (
            sizes_of(self.input, 3),
            sizes_of(self.updates, 3),
            sizes_of(self.indices, 2),
        )
        count = self.common_size("the number of updates", indices[1], new[1])
        rows = self.common_size("the number of rows", old[1], sizes_of(self.output, 3)[1])
        self.require(not known(count, rows) or count <= rows, "has more updates than rows")
        batch = self.common_size("the batch", old[0], indices[0], new[0])
        return [[batch, rows, self.common_size("the channels", old[2], new[2])]]


class Resize(Operation, Pure, name="tosa.resize"):
    """`scale` holds a numerator and a denominator for the height, and then for the width."""

    input, scale = Operand(of_rank(4)), Operand(_shape_of_length(4))
    offset, border = Operand(_shape_of_length(2)), Operand(_shape_of_length(2))
    output, mode = Result(of_rank(4)), Prop(ResizeMode.kind())
    checks_shapes = False

    def verify(self) -> None:
        self.require(min(constant_numbers(self.scale) or [1]) > 0, "needs positive scales")
        (shape,), given = self.infer_shapes(), sizes_of(self.input, 4)
        for dim in (1, 2) if shape and shape_of(self.output) else ():
            fits = given[dim] == 1 or ir.sizes_agree([shape[dim]], [sizes_of(self.output, 4)[dim]])  # type: ignore[index]
            self.require(fits, f"has a result whose dimension {dim} does not fit its scale")

    def infer_shapes(self) -> Sequence[Shape]:
        batch, *sizes, channels = sizes_of(self.input, 4)
        scale, offset, border = map(constant_numbers, self.operands[1:])
        found = [UNKNOWN, UNKNOWN]
        for dim, size in enumerate(sizes):
            if scale and offset and border and known(size):
                room = (size - 1) * scale[2 * dim] - offset[dim] + border[dim]
                is_whole = room % scale[2 * dim + 1] == 0 or size == 1 or not shape_of(self.output)
                self.require(is_whole, f"has a scale that does not divide dimension {dim + 1}")
                found[dim] = room // scale[2 * dim + 1] + 1
        return [[batch, *found, channels]]


class Custom(Operation, name="tosa.custom"):
    """An op that one implementation defines."""

    operator_name, domain_name = Prop(kinds.STRING), Prop(kinds.STRING)
    implementation_attrs, inputs, outputs = Prop(kinds.STRING), Operands(TENSOR), Results(TENSOR)
