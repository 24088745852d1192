"""Ops that say where a tensor's buffer is."""

from collections.abc import Iterable
from typing import Self

from lamina import ir
from lamina.dialects._shaped.extents import (
    ranked,
    require_dynamic_sizes,
    require_same_elements,
    shapes_agree,
    size,
)
from lamina.spec import (
    ALLOCATE,
    MEMREF,
    READ,
    SHAPED,
    TENSOR,
    WRITE,
    DestinationStyle,
    Effect,
    Flag,
    Folded,
    Index,
    KnowsShape,
    OpDef,
    Operand,
    Operands,
    OptionalOperand,
    OptionalProp,
    OptionalResult,
    Result,
    kinds,
)
from lamina.text import CustomSyntax, Parser, Printer


class AllocTensor(CustomSyntax, KnowsShape, name="bufferization.alloc_tensor"):
    """A tensor with a buffer of its own, which is undefined or holds a copy of another tensor."""

    dynamic_sizes = Operands(ir.INDEX)
    copy = OptionalOperand(TENSOR)
    size_hint = OptionalOperand(ir.INDEX)
    memory_space = OptionalProp(kinds.ANY)
    result = Result(TENSOR)

    @classmethod
    def parse(cls, p: Parser) -> Self:
        sizes = p.delimited("(", p.value)
        copy = None
        if p.accept("copy"):
            p.expect("(")
            copy = p.operand()
            p.expect(")")
        size_hint = None
        if p.accept("size_hint"):
            p.expect("=")
            size_hint = p.value()
        attrs = p.attr_dict()
        p.expect(":")
        type = p.type()
        return cls(sizes, copy and p.resolve(copy, type), size_hint, result=type, attrs=attrs)

    def print(self, p: Printer) -> None:
        p.write(f"({p.values(self.dynamic_sizes)})")
        p.write(f" copy({p.value(self.copy)})" if self.copy else "")
        p.write(f" size_hint={p.value(self.size_hint)}" if self.size_hint else "")
        p.write(f"{p.attr_dict(self)} : {p.types(self.results)}")

    def verify(self) -> None:
        type = self.result.type
        if self.copy:
            self.require(not self.dynamic_sizes, "takes its sizes from the tensor that it copies")
            self.require(self.copy.type is type, "needs the type of the tensor that it copies")
        else:
            self.require(isinstance(type, ir.TensorType), "needs a rank, or a tensor to copy")
            require_dynamic_sizes(self, self.dynamic_sizes)

    def result_size(self, b: ir.Builder, result: int, dim: int) -> Index:
        if self.copy:
            return size(b, self.copy, dim)
        return self.dynamic_sizes[ranked(self.result).dynamic_dims.index(dim)]


class DeallocTensor(OpDef, name="bufferization.dealloc_tensor"):
    """Releases a tensor's storage."""

    tensor = Operand(TENSOR)
    syntax = "$tensor attr-dict `:` type($tensor)"


class MaterializeInDestination(
    DestinationStyle, KnowsShape, name="bufferization.materialize_in_destination"
):
    """Puts a tensor's elements in a buffer, or in the buffer that another tensor will have."""

    source = Operand(TENSOR)
    dest = Operand(SHAPED)
    restrict = Flag()
    writable = Flag()
    result = OptionalResult(TENSOR)
    syntax = (
        "$source `in` (`restrict` $restrict^)? (`writable` $writable^)? $dest "
        "attr-dict `:` functional-type(operands, results)"
    )

    @property
    def destination_span(self) -> range:
        return range(1, 2)

    def verify(self) -> None:
        require_same_elements(self, self.source, self.dest)
        source, dest = self.operand_types
        self.require(shapes_agree(source, dest), f"needs {source} and {dest} to have one shape")
        has_rank = {isinstance(type, ir.ShapedType) for type in self.operand_types}
        self.require(len(has_rank) == 1, "needs a rank for both operands or for neither")
        if ir.is_memref(self.dest.type):
            self.require(self.writable, "needs a memref destination to be 'writable'")
        else:
            self.require(
                not (self.writable or self.restrict),
                "allows 'restrict' and 'writable' only with a memref destination",
            )

    def effects(self) -> Iterable[Effect] | None:
        return [Effect(WRITE, self.dest)] if ir.is_memref(self.dest.type) else ()

    def result_size(self, b: ir.Builder, result: int, dim: int) -> Index:
        return size(b, self.dest, dim)


def _require_counterparts(op: OpDef) -> None:
    source, result = op.operands[0].type, op.results[0].type
    require_same_elements(op, op.operands[0], op.results[0])
    shapes = {type.shape if isinstance(type, ir.ShapedType) else None for type in (source, result)}
    op.require(len(shapes) == 1, f"needs {source} and {result} to have one shape")


class ToTensor(OpDef, name="bufferization.to_tensor"):
    """The contents of a buffer as a tensor, which bufferizes to that same buffer."""

    buffer = Operand(MEMREF, READ)
    restrict = Flag()
    writable = Flag()
    result = Result(TENSOR)
    syntax = (
        "$buffer (`restrict` $restrict^)? (`writable` $writable^)? attr-dict "
        "`:` type($buffer) `to` type($result)"
    )

    def verify(self) -> None:
        _require_counterparts(self)

    def fold(self) -> Folded:
        # Any op between the two might write to the buffer.
        source = self.buffer.op
        return source.tensor if isinstance(source, ToBuffer) and source.next is self else None


class ToBuffer(OpDef, name="bufferization.to_buffer"):
    """The buffer that a tensor will have."""

    #: Asks for a buffer that may be written with no change to any tensor that is read later. Only
    #: bufferization can tell if that takes a copy, so until then the op counts as an allocation.
    EXCLUSIVE = "lamina.exclusive"

    tensor = Operand(TENSOR)
    read_only = Flag()
    buffer = Result(MEMREF)
    syntax = "$tensor (`read_only` $read_only^)? attr-dict `:` type($tensor) `to` type($buffer)"

    def verify(self) -> None:
        _require_counterparts(self)

    @property
    def is_exclusive(self) -> bool:
        return self.EXCLUSIVE in self.attrs

    def effects(self) -> Iterable[Effect]:
        return [Effect(ALLOCATE, self.buffer)] * self.is_exclusive

    def is_speculatable(self) -> bool:
        return True

    def fold(self) -> Folded:
        source = self.tensor.op
        return source.buffer if isinstance(source, ToTensor) and not self.is_exclusive else None
