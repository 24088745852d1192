"""Taking elements and subvectors out of vectors, and putting them in."""

from collections.abc import Sequence
from typing import Self

from lamina import ir
from lamina.dialects.ub import POISON, is_poison
from lamina.dialects.vector.base import (
    FIXED,
    WITH_DIMS,
    Dim,
    KeepsElementType,
    Position,
    dims_of,
    linearize,
    positions,
    shape_of,
    type_of,
    vector_or_scalar,
)
from lamina.dialects.vector.rearranging import Part, Rearranging, trace, whole_value
from lamina.spec import (
    VECTOR,
    Derived,
    Folded,
    Index,
    OpDef,
    Operand,
    Operands,
    Prop,
    Pure,
    Result,
    Results,
    Same,
    kinds,
    mixed,
    unmixed,
)

#: The index that makes the result of an extract, an insert or a lane of a shuffle poison.
POISON_INDEX = -1
_DEST, _SLICED_DEST = Same(VECTOR), Same(WITH_DIMS)
_LINE = VECTOR.of_rank(1)
_SCALABLE_LINE = Same(_LINE.where("a scalable vector of rank 1", lambda type: type.is_scalable))
_INTEGERS = kinds.array_of(kinds.I64)
#: An op with more results than this is taken for a mistake in the type.
_MOST_RESULTS = 1 << 20


class Positioned(Rearranging):
    """Names a subvector or an element by the fields `dynamic_position` and `static_position`."""

    static_position: Prop[Position]
    dynamic_position: Operands

    @property
    def position(self) -> list[Index]:
        return mixed(self.static_position, self.dynamic_position)

    @property
    def fixed_position(self) -> Position | None:
        """The position, if it is all numbers and not poison."""
        position = self.static_position
        return position if all(index >= 0 for index in position) else None

    def verify_position(self, whole: ir.VectorType, part: ir.Type) -> None:
        position = self.static_position
        matches = position.count(ir.DYNAMIC) == len(self.dynamic_position)
        self.require(matches, "needs one operand for each dynamic index")
        self.require(len(position) <= whole.rank, f"has more indices than {whole} has dimensions")
        for index, size in zip(position, whole.shape, strict=False):
            valid = index == ir.DYNAMIC or POISON_INDEX <= index < size
            self.require(valid, f"has the index {index} in a dimension of size {size}")
        expected = vector_or_scalar(dims_of(whole)[len(position) :], whole.element_type)
        self.require(part is expected, f"names a part of type {expected}, not {part}")

    @property
    def is_poisoned(self) -> bool:
        return POISON_INDEX in self.static_position or any(map(is_poison, self.dynamic_position))


class Extract(Positioned, name="vector.extract"):
    """The element or subvector at some leading indices."""

    source, dynamic_position = Operand(VECTOR), Operands(ir.INDEX)
    static_position = Prop(kinds.I64_ARRAY)
    result = Result()
    syntax = (
        "$source `` mixed($dynamic_position, $static_position) attr-dict"
        " `:` type($result) `from` type($source)"
    )

    @classmethod
    def build(cls, source: ir.Value, position: Sequence[Index]) -> Self:
        static, dynamic = unmixed(position)
        whole = type_of(source)
        part = vector_or_scalar(dims_of(whole)[len(static) :], whole.element_type)
        return cls.create(
            [source, *dynamic], [part], {"static_position": ir.DenseArrayAttr(static)}
        )

    @property
    def sources(self) -> Sequence[ir.Value]:
        return self.operands[:1]

    def verify(self) -> None:
        part = self.result.type
        # A single element may also be given as a vector that holds only it.
        is_element = len(self.static_position) == type_of(self.source).rank
        if is_element and isinstance(part, ir.VectorType) and dims_of(part) == [Dim(1)]:
            part = part.element_type
        self.verify_position(type_of(self.source), part)

    def origin(self, position: Position) -> Part | None:
        outer, rank = self.fixed_position, type_of(self.source).rank
        if outer is None or len(outer) + len(shape_of(self.result.type)) != rank:
            return None
        return self.source, outer + position

    def simplify(self) -> Folded:
        if self.is_poisoned:
            return POISON
        origin = self.origin(())
        if origin and not origin[1] and self.source.type is self.result.type:
            return self.source
        return origin and whole_value(trace(*origin), self.result.type)


class Insert(Positioned, name="vector.insert"):
    """A vector with the element or subvector at some leading indices replaced."""

    value, dest, dynamic_position = Operand(), Operand(_DEST), Operands(ir.INDEX)
    static_position = Prop(kinds.I64_ARRAY)
    result = Result(_DEST)
    syntax = (
        "$value `,` $dest mixed($dynamic_position, $static_position) attr-dict"
        " `:` type($value) `into` type($dest)"
    )

    @classmethod
    def build(cls, value: ir.Value, dest: ir.Value, position: Sequence[Index]) -> Self:
        static, dynamic = unmixed(position)
        attrs = {"static_position": ir.DenseArrayAttr(static)}
        return cls.create([value, dest, *dynamic], [dest.type], attrs)

    @property
    def sources(self) -> Sequence[ir.Value]:
        return self.operands[:2]

    def verify(self) -> None:
        self.verify_position(type_of(self.dest), self.value.type)

    def origin(self, position: Position) -> Part | None:
        target = self.fixed_position
        if target is None:
            return None
        if position[: len(target)] == target:
            return self.value, position[len(target) :]
        return None if target[: len(position)] == position else (self.dest, position)

    def simplify(self) -> Folded:
        if self.is_poisoned:
            return POISON
        if self.value.type is self.dest.type:
            return self.value
        taken = self.value.op
        if isinstance(taken, Extract) and (taken.source, taken.position) == (
            self.dest,
            self.position,
        ):
            return self.dest
        return None


def _element_types(type: ir.VectorType) -> list[ir.Type]:
    if type.element_count > _MOST_RESULTS:
        raise ir.Error(f"{type} has too many elements to name each")
    return [type.element_type] * type.element_count


class FromElements(Rearranging, name="vector.from_elements"):
    """A vector of the given scalars, in row-major order."""

    elements, result = Operands(Derived(_element_types, "result")), Result(FIXED)
    syntax = "$elements attr-dict `:` type($result)"

    def origin(self, position: Position) -> Part | None:
        shape = type_of(self.result).shape
        is_element = len(position) == len(shape)
        return (self.operands[linearize(position, shape)], ()) if is_element else None

    def simplify(self) -> Folded:
        split = self.operands[0].op
        if isinstance(split, ToElements) and split.results == self.operands:
            return split.source
        return None


class ToElements(Pure, name="vector.to_elements"):
    """Each element of a vector, in row-major order."""

    source, elements = Operand(VECTOR), Results(Derived(_element_types, "source"))
    syntax = "$source attr-dict `:` type($source)"

    def fold(self) -> Folded:
        type, found = type_of(self.source), list[ir.Value | ir.Attribute]()
        for position in positions(type.shape):
            element = whole_value(trace(self.source, position), type.element_type)
            if not isinstance(element, ir.Value | ir.Attribute):
                return None
            found.append(element)
        return found


def _verify_slice(op: OpDef, whole: Sequence[Dim], offsets: Position, part: Sequence[Dim]) -> None:
    for outer, offset, inner in zip(whole, offsets, part, strict=False):
        fits = offset >= 0 and inner.size > 0 and offset + inner.size <= outer.size
        op.require(fits, f"cannot fit {inner.size} elements at {offset} among {outer.size}")
        covers = inner == outer or not (inner.is_scalable or outer.is_scalable)
        op.require(covers, "must span the whole of a scalable dimension")


class ExtractStridedSlice(Rearranging, name="vector.extract_strided_slice"):
    """A block of a vector, given by offsets and sizes in its leading dimensions."""

    source = Operand(WITH_DIMS)
    offsets, sizes, strides = Prop(_INTEGERS), Prop(_INTEGERS), Prop(_INTEGERS)
    result = Result(WITH_DIMS)
    syntax = "$source attr-dict `:` type($source) `to` type($result)"

    @classmethod
    def build(cls, source: ir.Value, offsets: Sequence[int], sizes: Sequence[int]) -> Self:
        type = type_of(source)
        sliced = type.with_shape((*sizes, *type.shape[len(sizes) :]))
        return cls(source, offsets, sizes, [1] * len(sizes), sliced)

    def verify(self) -> None:
        whole, sizes = type_of(self.source), self.sizes
        matches = len(self.offsets) == len(sizes) == len(self.strides) <= whole.rank
        self.require(matches, "needs as many offsets as sizes and strides, at most one a dimension")
        self.require(set(self.strides) <= {1}, "allows only strides of 1")
        expected = whole.with_shape((*sizes, *whole.shape[len(sizes) :]))
        _verify_slice(self, dims_of(whole), self.offsets, dims_of(expected))
        self.require(self.result.type is expected, f"must have a result of type {expected}")

    def origin(self, position: Position) -> Part | None:
        whole, depth = type_of(self.source), len(position)
        if whole.shape[depth:] != shape_of(self.result.type)[depth:]:
            return None
        offsets = (*self.offsets, *[0] * whole.rank)
        return self.source, tuple(map(sum, zip(position, offsets, strict=False)))

    def simplify(self) -> Folded:
        if self.source.type is self.result.type:
            return self.source
        offsets = (*self.offsets, *[0] * (type_of(self.source).rank - len(self.offsets)))
        put = self.source.op
        while isinstance(put, InsertStridedSlice) and put.dest is not self.source:
            if put.value.type is self.result.type and put.offsets == offsets:
                return put.value
            spans = zip(put.offsets, put.sizes, offsets, shape_of(self.result.type), strict=True)
            if all(a < b + b_size and b < a + a_size for a, a_size, b, b_size in spans):
                break
            put = put.dest.op
        return None


class InsertStridedSlice(Rearranging, name="vector.insert_strided_slice"):
    """A vector with a block of its trailing dimensions replaced."""

    value, dest = Operand(WITH_DIMS), Operand(_SLICED_DEST)
    offsets, strides = Prop(_INTEGERS), Prop(_INTEGERS)
    result = Result(_SLICED_DEST)
    syntax = "$value `,` $dest attr-dict `:` type($value) `into` type($dest)"

    @classmethod
    def build(cls, value: ir.Value, dest: ir.Value, offsets: Sequence[int]) -> Self:
        return cls(value, dest, offsets, [1] * type_of(value).rank)

    @property
    def sizes(self) -> Position:
        """Those of the block, one for each dimension of `dest`."""
        shape = type_of(self.value).shape
        return (1,) * (type_of(self.dest).rank - len(shape)) + shape

    def verify(self) -> None:
        part, whole, offsets = type_of(self.value), type_of(self.dest), self.offsets
        self.require(part.element_type is whole.element_type, "needs one element type")
        self.require(part.rank <= whole.rank, "cannot insert a vector into one of lower rank")
        self.require(len(offsets) == whole.rank, "needs an offset for each dimension of the result")
        self.require(self.strides == (1,) * part.rank, "needs a stride of 1 for each dimension")
        extra = whole.rank - part.rank
        leading = [Dim(size) for size in whole.shape[:extra]]
        _verify_slice(self, leading, offsets, [Dim(1)] * extra)
        _verify_slice(self, dims_of(whole)[extra:], offsets[extra:], dims_of(part))

    def origin(self, position: Position) -> Part | None:
        shape, sizes, depth = type_of(self.dest).shape, self.sizes, len(position)
        inner = tuple(at - offset for at, offset in zip(position, self.offsets, strict=False))
        if not all(0 <= at < size for at, size in zip(inner, sizes, strict=False)):
            return self.dest, position
        extra = len(shape) - type_of(self.value).rank
        is_whole = depth >= extra and sizes[depth:] == shape[depth:]
        return (self.value, inner[extra:]) if is_whole else None

    def simplify(self) -> Folded:
        if self.value.type is self.dest.type:
            return self.value
        taken = self.value.op
        if isinstance(taken, ExtractStridedSlice) and taken.source is self.dest:
            return self.dest if taken.offsets == self.offsets else None
        return None


class ScalableInsert(KeepsElementType, Pure, name="vector.scalable.insert"):
    """A scalable vector with a stretch replaced."""

    value, dest, pos = Operand(_LINE), Operand(_SCALABLE_LINE), Prop(kinds.I64)
    result = Result(_SCALABLE_LINE)
    syntax = "$value `,` $dest `[` $pos `]` attr-dict `:` type($value) `into` type($dest)"

    def verify(self) -> None:
        aligned = self.pos % type_of(self.value).element_count == 0
        self.require(aligned, "needs a position that is a multiple of the stretch's length")


class ScalableExtract(KeepsElementType, Pure, name="vector.scalable.extract"):
    """A stretch of a scalable vector."""

    source, pos, result = Operand(_SCALABLE_LINE), Prop(kinds.I64), Result(_LINE)
    syntax = "$source `[` $pos `]` attr-dict `:` type($result) `from` type($source)"

    def verify(self) -> None:
        aligned = self.pos % type_of(self.result).element_count == 0
        self.require(aligned, "needs a position that is a multiple of the result's length")


class Step(Pure, name="vector.step"):
    """The indices 0, 1, 2 and so on."""

    result = Result(_LINE.of(ir.INDEX))
    syntax = "attr-dict `:` type($result)"


class VScale(Pure, name="vector.vscale"):
    """The factor by which the machine multiplies each scalable dimension."""

    result = Result(ir.INDEX, hint="vscale")
    syntax = "attr-dict"
