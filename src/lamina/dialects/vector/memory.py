"""Loads and stores of vectors, and printing."""

from collections.abc import Iterable

from lamina import ir
from lamina.dialects.vector.attributes import Punctuation
from lamina.dialects.vector.base import MASK, WITH_DIMS, Maskable, dims_of, type_of, vector_of
from lamina.spec import (
    ANY_INTEGER,
    FLOAT,
    RANKED_MEMREF,
    RANKED_TENSOR,
    READ,
    VECTOR,
    WRITE,
    DestinationStyle,
    Effect,
    OpDef,
    Operand,
    Operands,
    OptionalOperand,
    OptionalProp,
    OptionalResult,
    Prop,
    Pure,
    Result,
    Same,
    ViewLike,
    kinds,
)

CONTAINER = RANKED_MEMREF | RANKED_TENSOR
_LOADED = Same(WITH_DIMS)
_FIXED_MASK = MASK.where("a mask of fixed size", lambda type: not type.is_scalable)
_OFFSETS = WITH_DIMS.of(ANY_INTEGER | ir.INDEX)
_MASKED_LOAD_SYNTAX = (
    "$base `[` $indices `]` `,` $mask `,` $pass_thru attr-dict"
    " `:` type($base) `,` type($mask) `,` type($pass_thru) `into` type($result)"
)
_MASKED_STORE_SYNTAX = (
    "$base `[` $indices `]` `,` $mask `,` $value attr-dict"
    " `:` type($base) `,` type($mask) `,` type($value)"
)


class Access(OpDef):
    """Moves a vector from or to `base`, starting at `indices`. A tensor base has no effects."""

    base: Operand
    indices: Operands

    @property
    def base_type(self) -> ir.ShapedType:
        assert isinstance(self.base.type, ir.ShapedType)
        return self.base.type

    @property
    def vector_type(self) -> ir.VectorType:
        return type_of(self.results[0])

    def effects(self) -> Iterable[Effect] | None:
        return super().effects() if ir.is_memref(self.base.type) else ()

    def verify(self) -> None:
        rank = self.base_type.rank
        self.require(len(self.indices) == rank, f"needs {rank} indices for {self.base.type}")


class Storing(Access):
    value: Operand

    @property
    def vector_type(self) -> ir.VectorType:
        return type_of(self.value)


class _Contiguous(Access):
    def verify(self) -> None:
        base, type = self.base_type, self.vector_type
        assert isinstance(base, ir.MemRefType)
        if isinstance(base.element_type, ir.VectorType):
            self.require(base.element_type is type, f"must move a whole element of {base}")
        else:
            self.require(base.element_type is type.element_type, f"needs the elements of {base}")
            self.require(type.rank <= base.rank, f"has a vector of higher rank than {base}")
        if type.is_scalable or type.element_count > 1:
            is_dense = base.strided is not None and base.strided.strides[-1:] in ((), (1,))
            self.require(is_dense, "needs a memref whose last stride is 1")


class Load(_Contiguous, name="vector.load"):
    """Reads a block of a buffer."""

    base, indices, result = Operand(RANKED_MEMREF, READ), Operands(ir.INDEX), Result(VECTOR)
    nontemporal, alignment = Prop(kinds.BOOL, False, stored=False), OptionalProp(kinds.ALIGNMENT)
    syntax = "$base `[` $indices `]` attr-dict `:` type($base) `,` type($result)"


class Store(_Contiguous, Storing, name="vector.store"):
    """Writes a block of a buffer."""

    value, base, indices = Operand(VECTOR), Operand(RANKED_MEMREF, WRITE), Operands(ir.INDEX)
    nontemporal, alignment = Prop(kinds.BOOL, False, stored=False), OptionalProp(kinds.ALIGNMENT)
    syntax = "$value `,` $base `[` $indices `]` attr-dict `:` type($base) `,` type($value)"


class _WithMask(Access):
    mask: Operand

    def verify(self) -> None:
        base, type = self.base_type, self.vector_type
        self.require(base.element_type is type.element_type, f"needs the elements of {base}")
        self.require(type_of(self.mask).shape == type.shape, f"needs a mask shaped like {type}")


class MaskedLoad(_WithMask, name="vector.maskedload"):
    """Reads the elements where the mask is true, and takes the others from `pass_thru`."""

    base, indices = Operand(RANKED_MEMREF, READ), Operands(ir.INDEX)
    mask, pass_thru, result = Operand(MASK), Operand(_LOADED), Result(_LOADED)
    alignment = OptionalProp(kinds.ALIGNMENT)
    syntax = _MASKED_LOAD_SYNTAX


class MaskedStore(_WithMask, Storing, name="vector.maskedstore"):
    """Writes the elements where the mask is true."""

    base, indices = Operand(RANKED_MEMREF, WRITE), Operands(ir.INDEX)
    mask, value, alignment = Operand(MASK), Operand(WITH_DIMS), OptionalProp(kinds.ALIGNMENT)
    syntax = _MASKED_STORE_SYNTAX


class ExpandLoad(_WithMask, name="vector.expandload"):
    """Reads consecutive elements into the lanes where the mask is true."""

    base, indices = Operand(RANKED_MEMREF, READ), Operands(ir.INDEX)
    mask, pass_thru, result = Operand(_FIXED_MASK), Operand(_LOADED), Result(_LOADED)
    alignment = OptionalProp(kinds.ALIGNMENT)
    syntax = _MASKED_LOAD_SYNTAX


class CompressStore(_WithMask, Storing, name="vector.compressstore"):
    """Writes the lanes where the mask is true to consecutive elements."""

    base, indices = Operand(RANKED_MEMREF, WRITE), Operands(ir.INDEX)
    mask, value, alignment = Operand(_FIXED_MASK), Operand(WITH_DIMS), OptionalProp(kinds.ALIGNMENT)
    syntax = _MASKED_STORE_SYNTAX


class _Scattered(_WithMask):
    offsets: Operand

    def verify(self) -> None:
        type = self.vector_type
        self.require(type_of(self.offsets).shape == type.shape, f"needs offsets shaped like {type}")


class Gather(_Scattered, Maskable, name="vector.gather"):
    """Reads, where the mask is true, the elements that lie `offsets` beyond `indices`."""

    base, indices, offsets = Operand(CONTAINER, READ), Operands(ir.INDEX), Operand(_OFFSETS)
    mask, pass_thru, result = Operand(MASK), Operand(_LOADED), Result(_LOADED)
    alignment = OptionalProp(kinds.ALIGNMENT)
    syntax = (
        "$base `[` $indices `]` `[` $offsets `]` `,` $mask `,` $pass_thru attr-dict `:`"
        " type($base) `,` type($offsets) `,` type($mask) `,` type($pass_thru) `into` type($result)"
    )
    takes_passthru = True

    @property
    def mask_type(self) -> ir.VectorType:
        return vector_of(dims_of(self.offsets.type), ir.I1)


class Scatter(_Scattered, Storing, DestinationStyle, name="vector.scatter"):
    """Writes, where the mask is true, the elements that lie `offsets` beyond `indices`."""

    base, indices, offsets = Operand(CONTAINER, WRITE), Operands(ir.INDEX), Operand(_OFFSETS)
    mask, value, result = Operand(MASK), Operand(WITH_DIMS), OptionalResult(RANKED_TENSOR)
    alignment = OptionalProp(kinds.ALIGNMENT)
    syntax = (
        "$base `[` $indices `]` `[` $offsets `]` `,` $mask `,` $value attr-dict `:` type($base)"
        " `,` type($offsets) `,` type($mask) `,` type($value) (`->` type($result)^)?"
    )

    @property
    def destination_span(self) -> range:
        return range(1)


def _joined_shape(type: ir.MemRefType) -> tuple[int, ...]:
    element = type.element_type
    return type.shape + (element.shape if isinstance(element, ir.VectorType) else ())


class TypeCast(ViewLike, Pure, name="vector.type_cast"):
    """Views a buffer's trailing dimensions as those of vector elements."""

    source = Operand(RANKED_MEMREF.where("a memref of static shape", lambda type: type.is_static))
    result = Result(RANKED_MEMREF)
    syntax = "$source attr-dict `:` type($source) `to` type($result)"

    def verify(self) -> None:
        old, new = self.source.type, self.result.type
        assert isinstance(old, ir.MemRefType)
        assert isinstance(new, ir.MemRefType)
        is_plain = old.strided is old.replace(layout=None).strided and new.layout is None
        self.require(is_plain, "needs memrefs with the row-major layout")
        self.require(old.memory_space is new.memory_space, "must keep the memory space")
        same = ir.element_type(old.element_type) is ir.element_type(new.element_type)
        self.require(same, "must keep the scalar type")
        self.require(_joined_shape(old) == _joined_shape(new), "must keep the overall shape")


class Print(OpDef, name="vector.print"):
    """Prints a number, a vector or a string, and then some punctuation."""

    source = OptionalOperand(VECTOR | ANY_INTEGER | ir.INDEX | FLOAT)
    punctuation = Prop(Punctuation.kind(), "newline")
    string = OptionalProp(kinds.STRING, key="stringLiteral")
    syntax = (
        "($source^ `:` type($source))? oilist(`str` $string | `punctuation` $punctuation) attr-dict"
    )

    def effects(self) -> Iterable[Effect]:
        return [Effect(WRITE)]

    def verify(self) -> None:
        is_alone = self.source is None and self.punctuation == "newline"
        self.require(self.string is None or is_alone, "prints a string with nothing else")
