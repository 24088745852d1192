"""Making and releasing buffers: on the heap, on the stack and as globals."""

from collections.abc import Callable, Sequence
from typing import Self

from lamina import ir
from lamina.dialects._shaped.extents import (
    StatesSizes,
    require_dynamic_sizes,
    require_same_elements,
)
from lamina.dialects._structured import Yielding
from lamina.dialects.memref.layouts import require_row_major, require_same_memory_space, type_of
from lamina.spec import (
    ALLOCATE,
    FREE,
    MEMREF,
    RANKED_MEMREF,
    READ,
    Access,
    AllocationScope,
    Body,
    Flag,
    Index,
    OpDef,
    Operand,
    Operands,
    OptionalOperand,
    OptionalProp,
    Prop,
    Pure,
    RegionExit,
    Result,
    Results,
    Symbol,
    kinds,
    mixed,
    unmixed,
)
from lamina.text import CustomSyntax, Parser, Printer

_STATIC_MEMREF = RANKED_MEMREF.where("a memref of static shape", lambda type: type.is_static)


def require_symbols(op: OpDef, type: ir.MemRefType, symbols: Sequence[ir.Value]) -> None:
    if isinstance(layout := type.layout, ir.StridedLayout):
        needed = (layout.offset, *layout.strides).count(ir.DYNAMIC)
    else:
        needed = layout.symbol_count if layout else 0
    op.require(len(symbols) == needed, f"needs {needed} symbols for its layout")


class AllocLike(StatesSizes):
    """A new buffer with undefined contents. `symbols` are those of its layout."""

    dynamic_sizes = Operands(ir.INDEX)
    symbols = Operands(ir.INDEX)
    alignment = OptionalProp(kinds.ALIGNMENT)
    syntax = "`(` $dynamic_sizes `)` (`` `[` $symbols^ `]`)? attr-dict `:` type($memref)"

    @classmethod
    def build(
        cls,
        sizes: Sequence[Index],
        element_type: ir.Type,
        memory_space: ir.Attribute | None = None,
        alignment: int | None = None,
    ) -> Self:
        shape, dynamic = unmixed(sizes)
        type = ir.MemRefType(shape, element_type, None, memory_space)
        return cls(dynamic, alignment=alignment, memref=type)

    @property
    def type(self) -> ir.MemRefType:
        return type_of(self.results[0])

    @property
    def result_sizes(self) -> Sequence[Index]:
        return mixed(self.type.shape, self.dynamic_sizes)

    def verify(self) -> None:
        require_dynamic_sizes(self, self.dynamic_sizes)
        require_symbols(self, self.type, self.symbols)


class Alloc(AllocLike, name="memref.alloc"):
    """A buffer on the heap."""

    memref = Result(RANKED_MEMREF, ALLOCATE, hint="alloc")


class Alloca(AllocLike, name="memref.alloca"):
    """A buffer on the stack, which lasts until the nearest allocation scope ends."""

    memref = Result(RANKED_MEMREF, ALLOCATE | Access.STACK, hint="alloca")

    def verify(self) -> None:
        self.require(self.enclosing(AllocationScope), "must be inside an allocation scope")


class Realloc(StatesSizes, name="memref.realloc"):
    """Gives up a 1-D buffer for one of another size that starts with the same elements."""

    source = Operand(RANKED_MEMREF.of_rank(1), READ | FREE)
    dynamic_size = OptionalOperand(ir.INDEX)
    alignment = OptionalProp(kinds.ALIGNMENT)
    result = Result(RANKED_MEMREF.of_rank(1), ALLOCATE)
    syntax = "$source (`(` $dynamic_size^ `)`)? attr-dict `:` type($source) `to` type($result)"

    @property
    def result_sizes(self) -> Sequence[Index]:
        return mixed(type_of(self.result).shape, self.operands[1:])

    def verify(self) -> None:
        require_row_major(self)
        require_same_memory_space(self)
        require_same_elements(self, self.source, self.result)
        require_dynamic_sizes(self, self.operands[1:])


class Dealloc(OpDef, name="memref.dealloc"):
    """Frees a heap buffer."""

    memref = Operand(MEMREF, FREE)
    syntax = "$memref attr-dict `:` type($memref)"


class AllocaScope(CustomSyntax, AllocationScope, Yielding, name="memref.alloca_scope"):
    """Runs its body once, then releases the stack buffers that were made in it."""

    outputs = Results()
    body = Body(terminator="memref.alloca_scope.return", implicit=True)

    def next_regions(self, source: ir.Region | None) -> Sequence[ir.Region | None]:
        return [None if source else self.body]

    @classmethod
    def parse(cls, p: Parser) -> Self:
        types = p.optional_result_types()
        return cls(types, p.region(terminator=AllocaScopeReturn.name), attrs=p.attr_dict())

    def print(self, p: Printer) -> None:
        p.write(f"  -> ({p.types(self.results)}) " if self.results else "  ")
        p.region(self.body, terminator=bool(self.results))
        p.write(p.attr_dict(self))


class AllocaScopeReturn(RegionExit, Pure, name="memref.alloca_scope.return"):
    """Gives the results of a `memref.alloca_scope`."""

    values = Operands()
    syntax = "attr-dict ($values^ `:` type($values))?"
    parents = ("memref.alloca_scope",)


class Global(Symbol, name="memref.global"):
    """A buffer that lasts as long as the program.

    `initial_value` is its elements, `ir.UNIT` if they are undefined, or None if it is external.
    """

    sym_name = Prop(kinds.SYMBOL_NAME)
    type = Prop(kinds.type_of(_STATIC_MEMREF))
    initial_value = OptionalProp(kinds.ANY)
    constant = Flag()
    alignment = OptionalProp(kinds.ALIGNMENT)
    syntax = (
        "($sym_visibility^)? (`constant` $constant^)? $sym_name `:` "
        "custom<contents>($type, $initial_value) attr-dict"
    )

    @classmethod
    def parse_contents(cls, p: Parser) -> tuple[ir.Type, ir.Attribute | None]:
        type = p.type_of(ir.MemRefType)
        if not p.accept("="):
            return type, None
        if p.accept("uninitialized"):
            return type, ir.UNIT
        return type, p.attribute(ir.TensorType(type.shape, type.element_type))

    def print_contents(self, p: Printer) -> None:
        p.write(p.show(self.type))
        if isinstance(self.initial_value, ir.ElementsAttr):
            p.write(f" = {self.initial_value.literal(p.show)}")
        elif self.initial_value:
            p.write(" = uninitialized")

    def verify(self) -> None:
        value, type = self.initial_value, self.type
        if isinstance(value, ir.ElementsAttr):
            fits = (value.type.shape, value.type.element_type) == (type.shape, type.element_type)
            self.require(fits, f"cannot fill a {type} with a {value.type}")
        else:
            self.require(value in (None, ir.UNIT), "needs elements as its initial value")


class GetGlobal(Pure, name="memref.get_global"):
    """The buffer of a `memref.global`."""

    symbol = Prop(kinds.FLAT_SYMBOL_REF, key="name")
    result = Result(_STATIC_MEMREF)
    syntax = "$symbol `:` type($result) attr-dict"

    def verify_symbols(self, lookup: Callable[[str], ir.Op | None]) -> None:
        definition = lookup(self.symbol)
        if not isinstance(definition, Global):
            raise self.error(f"refers to @{self.symbol}, which is not a memref.global")
        self.require(definition.type is self.result.type, f"needs the type {definition.type}")
