"""Stack allocation, addresses, loads, stores and atomics."""

from collections.abc import Iterable, Sequence
from typing import Self

from lamina import ir
from lamina.dialects.llvm import types
from lamina.dialects.llvm.attributes import (
    ADDRESS_FLAGS,
    ALIGNMENT,
    ATOMIC_UPDATE,
    NO_FLAGS,
    ORDERING,
)
from lamina.spec import (
    ALLOCATE,
    INTEGER,
    READ,
    WRITE,
    Access,
    Derived,
    Effect,
    Flag,
    Index,
    OpDef,
    Operand,
    Operands,
    OptionalProp,
    Prop,
    Pure,
    Result,
    Same,
    kinds,
)
from lamina.text import Parser, Printer, Ref

_SCOPE = "(`syncscope` `(` $syncscope^ `)`)?"
_VOLATILE = "(`volatile` $volatile^)?"
_UPDATED = Same(types.SCALARS)
#: Among the constant indices of a `GEP`, this marks the place of an operand.
_DYNAMIC_INDEX = -(2**31)


class Alloca(OpDef, name="llvm.alloca"):
    """Room for `count` values on the stack, until the function returns."""

    count = Operand(INTEGER)
    element_type = Prop(kinds.type_of(types.VALUE), key="elem_type")
    result = Result(types.POINTER, ALLOCATE | Access.STACK)
    alignment = OptionalProp(ALIGNMENT)
    syntax = "$count `x` $element_type attr-dict `:` functional-type($count, $result)"


class GEP(Pure, name="llvm.getelementptr"):
    """The address of a part of the values of `element_type` that lie at `base`."""

    base, dynamic_indices = Operand(types.POINTERS), Operands(types.INTEGERS)
    static_indices = Prop(kinds.I32_ARRAY, key="rawConstantIndices")
    element_type = Prop(kinds.type_of(types.VALUE), key="elem_type")
    result = Result(types.POINTERS)
    flags = Prop(ADDRESS_FLAGS, NO_FLAGS, key="noWrapFlags")
    syntax = (
        "custom<flags>($flags) `` $base `[` custom<indices>($dynamic_indices, $static_indices) `]`"
        " attr-dict `:` functional-type(operands, results) `,` $element_type"
    )

    @classmethod
    def build(
        cls,
        base: ir.Value,
        element_type: ir.Type,
        indices: Sequence[Index],
        flags: Iterable[str] = (),
    ) -> Self:
        """Numbers must fit in 32 bits. A vector among the indices gives a vector of pointers."""
        dynamic = [index for index in indices if isinstance(index, ir.Value)]
        static = [index if isinstance(index, int) else _DYNAMIC_INDEX for index in indices]
        widest = next((v.type for v in dynamic if isinstance(v.type, ir.VectorType)), base.type)
        result = ir.with_element_type(widest, ir.element_type(base.type))
        return cls(base, dynamic, static, element_type, result, flags)

    @property
    def indices(self) -> list[Index]:
        values = iter(self.dynamic_indices)
        return [next(values) if i == _DYNAMIC_INDEX else i for i in self.static_indices]

    @property
    def flag_names(self) -> list[str]:
        """Without those that others imply."""
        return sorted(self.flags - {"nusw"} if "inbounds" in self.flags else self.flags)

    @classmethod
    def parse_flags(cls, p: Parser) -> list[str]:
        flags: list[str] = []
        while p.accept("|") if flags else p.at_keyword:
            flags.append(p.one_of(("inbounds", "nusw", "nuw")))
        return flags

    def print_flags(self, p: Printer) -> None:
        p.write(f"{'|'.join(self.flag_names)} " if self.flags else "")

    @classmethod
    def parse_indices(cls, p: Parser) -> tuple[list[Ref], list[int]]:
        def index() -> Ref | int:
            offset, parsed = p.offset, p.operand() if p.at_operand else p.integer()
            if isinstance(parsed, int) and abs(parsed) >= 2**31:
                raise p.error("a constant index must fit in 32 bits", offset)
            return parsed

        indices = [] if p.token == "]" else p.separated(index)
        static = [i if isinstance(i, int) else _DYNAMIC_INDEX for i in indices]
        return [i for i in indices if isinstance(i, Ref)], static

    def print_indices(self, p: Printer) -> None:
        p.write(p.mixed_indices(self.indices)[1:-1])

    def verify(self) -> None:
        matches = self.static_indices.count(_DYNAMIC_INDEX) == len(self.dynamic_indices)
        self.require(matches, "needs one operand for each dynamic index")
        type = self.element_type
        for index in self.static_indices[1:]:
            if isinstance(type, types.StructType):
                self.require(
                    0 <= index < len(type.fields), f"needs the number of a field of {type}"
                )
                type = type.fields[index]
            else:
                indexable = isinstance(type, types.ArrayType | ir.VectorType)
                self.require(indexable, f"cannot index into {type}")
                type = type.element_type


class MemoryAccess(OpDef):
    """These fields follow an op's own."""

    alignment, syncscope = OptionalProp(ALIGNMENT), OptionalProp(kinds.STRING)
    volatile = Flag(key="volatile_")


class _Plain(MemoryAccess):
    ordering, nontemporal = Prop(ORDERING, "not_atomic"), Flag()

    def verify(self) -> None:
        aligned = self.ordering == "not_atomic" or self.alignment is not None
        self.require(aligned, "needs an alignment, since it is atomic")

    def effects(self) -> Iterable[Effect] | None:
        return None if self.volatile or self.ordering != "not_atomic" else super().effects()


class _Loading(OpDef):
    address, result = Operand(types.POINTER, READ), Result(types.VALUE)


class Load(_Plain, _Loading, name="llvm.load"):
    """The value at an address."""

    invariant = Flag()
    syntax = (
        f"{_VOLATILE} $address (`atomic` {_SCOPE} $ordering^)? (`invariant` $invariant^)?"
        " attr-dict `:` type($address) `->` type($result)"
    )


class _Storing(OpDef):
    value, address = Operand(types.VALUE), Operand(types.POINTER, WRITE)


class Store(_Plain, _Storing, name="llvm.store"):
    """Writes a value at an address."""

    syntax = (
        f"{_VOLATILE} $value `,` $address (`atomic` {_SCOPE} $ordering^)?"
        " attr-dict `:` type($value) `,` type($address)"
    )


class _Updating(OpDef):
    kind = Prop(ATOMIC_UPDATE, key="bin_op")
    address, value, ordering = Operand(types.POINTER), Operand(_UPDATED), Prop(ORDERING)
    result = Result(_UPDATED)


class AtomicRMW(MemoryAccess, _Updating, name="llvm.atomicrmw"):
    """Combines a value into memory in one step, and gives what was there."""

    syntax = (
        f"{_VOLATILE} $kind $address `,` $value {_SCOPE} $ordering"
        " attr-dict `:` type($address) `,` type($value)"
    )

    def verify(self) -> None:
        allowed = (
            types.SCALAR
            if self.kind == "xchg"
            else types.FLOATS
            if self.kind[0] == "f"
            else INTEGER
        )
        self.require(allowed.accepts(self.value.type), f"needs {allowed.description}")
        self.require(self.ordering not in ("not_atomic", "unordered"), "needs a stronger ordering")


class _Exchanging(OpDef):
    address, expected, value = Operand(types.POINTER), Operand(_UPDATED), Operand(_UPDATED)
    success_ordering, failure_ordering = Prop(ORDERING), Prop(ORDERING)
    result = Result(Derived(lambda type: types.StructType((type, ir.I1)), "value"))


class CmpXchg(MemoryAccess, _Exchanging, name="llvm.cmpxchg"):
    """Stores a value if memory holds the expected one. Gives what was there, and whether it did."""

    weak = Flag()
    syntax = (
        f"(`weak` $weak^)? {_VOLATILE} $address `,` $expected `,` $value {_SCOPE}"
        " $success_ordering $failure_ordering attr-dict `:` type($address) `,` type($value)"
    )

    def verify(self) -> None:
        comparable = isinstance(self.value.type, ir.IntegerType | types.PointerType)
        self.require(comparable, "needs integers or pointers")


class Fence(OpDef, name="llvm.fence"):
    """Orders the memory accesses around it."""

    ordering, syncscope = Prop(ORDERING), OptionalProp(kinds.STRING)
    syntax = f"{_SCOPE} $ordering attr-dict"
