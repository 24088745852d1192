"""Ops that ask for a tensor's shape, or change its shape or type and keep its elements."""

from collections.abc import Sequence
from typing import Self

from lamina import ir
from lamina.dialects._shaped.extents import (
    DimQuery,
    KeepsShape,
    RankQuery,
    is_size,
    ranked,
    require_rank_from_shape,
    require_same_elements,
    says_as_much,
    shapes_agree,
)
from lamina.dialects._shaped.reassociation import (
    GROUPS,
    Collapsing,
    Expanding,
    Groups,
    collapsed_shape,
)
from lamina.dialects.tensor.creation import FromElements
from lamina.spec import (
    ANY_INTEGER,
    FLOAT,
    INTEGER_OR_INDEX,
    RANKED_TENSOR,
    TENSOR,
    Folded,
    Index,
    Operand,
    Operands,
    Prop,
    Pure,
    Result,
    constant_of,
    kinds,
    unmixed,
)


class Dim(DimQuery, name="tensor.dim"):
    """The size of one dimension."""

    source = Operand(TENSOR)
    index = Operand(ir.INDEX)
    result = Result(ir.INDEX, hint="dim")


class Rank(RankQuery, name="tensor.rank"):
    """The number of dimensions."""

    tensor = Operand(TENSOR)
    result = Result(ir.INDEX, hint="rank")
    syntax = "$tensor attr-dict `:` type($tensor)"


class _Conversion(KeepsShape, Pure):
    syntax = "$source attr-dict `:` type($source) `to` type($result)"

    def verify(self) -> None:
        self.require(shapes_agree(*self.operand_types, *self.result_types), "cannot change a size")

    def fold(self) -> Folded:
        return self.operands if self.operand_types == self.result_types else None


class Cast(_Conversion, name="tensor.cast"):
    """The same tensor, with more or less said of its rank and sizes."""

    source = Operand(TENSOR)
    result = Result(TENSOR, hint="cast")

    @staticmethod
    def only_forgets(source: ir.Type, target: ir.Type) -> bool:
        """Whether a cast between ranked types claims nothing new, so that it cannot be wrong."""
        return (
            isinstance(source, ir.TensorType)
            and isinstance(target, ir.TensorType)
            and source.with_shape(target.shape) is target
            and says_as_much(source.shape, target.shape)
        )

    def verify(self) -> None:
        require_same_elements(self, self.source, self.result)


class Bitcast(_Conversion, name="tensor.bitcast"):
    """Reads the bits of each element as another type of the same width."""

    source = Operand(TENSOR.of(ANY_INTEGER | FLOAT))
    result = Result(TENSOR.of(ANY_INTEGER | FLOAT))

    def verify(self) -> None:
        old, new = (ir.bit_width(ir.element_type(v.type)) for v in (self.source, self.result))
        self.require(old == new, f"cannot make elements of {new} bits from {old}")


class Reshape(Pure, name="tensor.reshape"):
    """The same elements in row-major order, with the sizes that another tensor holds."""

    source = Operand(TENSOR)
    shape = Operand(RANKED_TENSOR.of_rank(1).of(INTEGER_OR_INDEX))
    result = Result(TENSOR, hint="reshape")
    syntax = "$source `(` $shape `)` attr-dict `:` functional-type(operands, results)"

    def verify(self) -> None:
        require_same_elements(self, self.source, self.result)
        require_rank_from_shape(self, self.shape)
        types = self.source.type, self.result.type
        counts = {t.element_count for t in types if isinstance(t, ir.ShapedType) and t.is_static}
        self.require(len(counts) < 2, "cannot change the number of elements")

    def fold(self) -> Folded:
        type, elements = self.result.type, constant_of(self.source)
        if not isinstance(type, ir.TensorType):
            return None
        if isinstance(elements, ir.DenseAttr) and type.is_static:
            return ir.DenseAttr(type, elements.data)
        if self.source.type is not type:
            return None
        listed = self.shape.op
        keeps_sizes = (len(type.dynamic_dims) < 2 and 0 not in type.shape) or (
            isinstance(listed, FromElements)
            and all(is_size(size, self.source, dim) for dim, size in enumerate(listed.elements))
        )
        return self.source if keeps_sizes else None


class ExpandShape(Expanding, name="tensor.expand_shape"):
    """Splits each dimension into a group of dimensions."""

    source = Operand(RANKED_TENSOR)
    reassociation = Prop(GROUPS)
    dynamic_output_shape = Operands(ir.INDEX)
    static_output_shape = Prop(kinds.I64_ARRAY)
    result = Result(RANKED_TENSOR, hint="expanded")

    @classmethod
    def build(cls, source: ir.Value, reassociation: Groups, sizes: Sequence[Index]) -> Self:
        shape, dynamic = unmixed(sizes)
        return cls(source, reassociation, dynamic, shape, ranked(source).with_shape(shape))


class CollapseShape(Collapsing, name="tensor.collapse_shape"):
    """Merges each group of dimensions into one."""

    source = Operand(RANKED_TENSOR)
    reassociation = Prop(GROUPS)
    result = Result(RANKED_TENSOR, hint="collapsed")

    @classmethod
    def build(cls, source: ir.Value, reassociation: Groups) -> Self:
        type = ranked(source)
        shape = collapsed_shape(type.shape, reassociation)
        return cls(source, reassociation, type.with_shape(shape))
