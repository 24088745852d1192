"""Taking elements and subvectors out of vectors, and putting them in."""

from collections.abc import Sequence
from typing import Self

from lamina import ir
from lamina.dialects.ub import POISON, is_poison
from lamina.dialects.vector.base import (
    FIXED,
    Dim,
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
_DEST = Same(VECTOR)
#: An op with more results than this is taken for a mistake in the type.
_MAX_RESULTS = 1 << 20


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
        if not isinstance(taken, Extract) or taken.source is not self.dest:
            return None
        return self.dest if taken.position == self.position else None


def _element_types(type: ir.VectorType) -> list[ir.Type]:
    if type.element_count > _MAX_RESULTS:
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


class Step(Pure, name="vector.step"):
    """The indices 0, 1, 2 and so on."""

    result = Result(VECTOR.of_rank(1).of(ir.INDEX))
    syntax = "attr-dict `:` type($result)"
