"""Ops that give the same buffer under another type, or with a promise about it."""

from collections.abc import Sequence
from typing import Self

from lamina import ir
from lamina.dialects._shaped.extents import (
    KeepsShape,
    StatesSizes,
    require_same_elements,
    says_as_much,
    shapes_agree,
)
from lamina.dialects._shaped.slices import HasBox
from lamina.dialects.memref.layouts import (
    layout_of,
    memory_space,
    require_same_memory_space,
    type_of,
)
from lamina.spec import (
    MEMREF,
    RANKED_MEMREF,
    STRIDED_MEMREF,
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
    ViewLike,
    kinds,
    unmixed,
)


class Retyping(ViewLike, Pure):
    source = Operand(MEMREF)


class _Conversion(Retyping, KeepsShape):
    syntax = "$source attr-dict `:` type($source) `to` type($result)"

    def fold(self) -> Folded:
        inner = self.source.op
        undone = isinstance(inner, _Conversion) and inner.source.type is self.results[0].type
        if isinstance(inner, _Conversion) and undone:
            return inner.source
        return self.source if self.source.type is self.results[0].type else None


class Cast(_Conversion, name="memref.cast"):
    """The same view, with more or less said of its rank, sizes, strides and offset."""

    result = Result(MEMREF, hint="cast")

    @staticmethod
    def is_valid(source: ir.Type, target: ir.Type) -> bool:
        if not (
            ir.is_memref(source)
            and ir.is_memref(target)
            and ir.element_type(source) is ir.element_type(target)
            and memory_space(source) is memory_space(target)
            and shapes_agree(source, target)
        ):
            return False
        if not (isinstance(source, ir.MemRefType) and isinstance(target, ir.MemRefType)):
            return isinstance(source, ir.MemRefType) or isinstance(target, ir.MemRefType)
        old, new = source.strided, target.strided
        if old is None or new is None:
            return source.layout is target.layout
        return ir.sizes_agree((old.offset, *old.strides), (new.offset, *new.strides))

    @staticmethod
    def only_forgets(source: ir.Type, target: ir.Type) -> bool:
        """Whether a cast between ranked types claims nothing new, so that it cannot be wrong."""
        if not (isinstance(source, ir.MemRefType) and isinstance(target, ir.MemRefType)):
            return False
        old, new = source.strided, target.strided
        if not Cast.is_valid(source, target) or not says_as_much(source.shape, target.shape):
            return False
        if old is None or new is None or source.layout is target.layout:
            return True
        # The identity layout claims that the rows are dense, even where its strides are dynamic.
        return (target.layout is not None or source.is_contiguous) and says_as_much(
            (old.offset, *old.strides), (new.offset, *new.strides)
        )

    def verify(self) -> None:
        source, target = self.source.type, self.result.type
        self.require(self.is_valid(source, target), f"cannot cast {source} to {target}")


class MemorySpaceCast(_Conversion, name="memref.memory_space_cast"):
    """The same view, addressed through another memory space."""

    result = Result(MEMREF, hint="memspacecast")

    def verify(self) -> None:
        moved = self.source.type.replace(memory_space=memory_space(self.result.type))
        self.require(moved is self.result.type, "may change only the memory space")


class ReinterpretCast(HasBox, Retyping, StatesSizes, name="memref.reinterpret_cast"):
    """A view with a given offset, sizes and strides, counted from the start of the allocation."""

    result = Result(STRIDED_MEMREF, hint="reinterpret_cast")
    syntax = (
        "$source `to` `offset` `` `:` mixed($dynamic_offsets, $static_offsets) `` `,` "
        "`sizes` `` `:` mixed($dynamic_sizes, $static_sizes) `` `,` "
        "`strides` `` `:` mixed($dynamic_strides, $static_strides) "
        "attr-dict `:` type($source) `to` type($result)"
    )

    @classmethod
    def build(
        cls,
        source: ir.Value,
        offset: Index,
        sizes: Sequence[Index],
        strides: Sequence[Index],
        type: ir.Type | None = None,
    ) -> Self:
        if type is None:
            layout = ir.StridedLayout(unmixed(strides)[0], unmixed([offset])[0][0])
            element, space = ir.element_type(source.type), memory_space(source.type)
            type = ir.MemRefType(unmixed(sizes)[0], element, layout, space)
        return cls(source, result=type, attrs=None, **cls.slice_fields([offset], sizes, strides))

    @property
    def offset(self) -> Index:
        return self.offsets[0]

    @property
    def result_sizes(self) -> Sequence[Index]:
        return self.sizes

    def verify(self) -> None:
        require_same_memory_space(self)
        require_same_elements(self, self.source, self.result)
        type = type_of(self.result)
        for what, given, typed in (
            ("an offset", self.static_offsets, [layout_of(type).offset]),
            ("sizes", self.static_sizes, type.shape),
            ("strides", self.static_strides, layout_of(type).strides),
        ):
            self.require(says_as_much(given, typed), f"needs {what} as in {type}")


class AssumeAlignment(ViewLike, KeepsShape, Pure, name="memref.assume_alignment"):
    """The same view, with the promise that its buffer's address is a multiple of `alignment`."""

    _type = Same(RANKED_MEMREF)
    memref = Operand(_type)
    alignment = Prop(kinds.I32_POWER_OF_TWO)
    result = Result(_type, hint="assume_align")
    syntax = "$memref `,` $alignment attr-dict `:` type($memref)"

    def fold(self) -> Folded:
        inner = self.memref.op
        is_known = isinstance(inner, AssumeAlignment) and inner.alignment >= self.alignment
        return self.memref if is_known else None


class DistinctObjects(Pure, name="memref.distinct_objects"):
    """The same views, with the promise that no two of them overlap."""

    memrefs = Operands(RANKED_MEMREF)
    outputs = Results(Derived(tuple, "memrefs"))
    syntax = "$memrefs attr-dict `:` type($memrefs)"

    def verify(self) -> None:
        self.require(self.memrefs, "needs at least one memref")
