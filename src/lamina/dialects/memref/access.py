"""Reading and writing buffers."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple, Self

from lamina import ir
from lamina.analysis.effects import has_no_effects
from lamina.dialects._shaped.extents import require_indices, require_same_elements, shapes_agree
from lamina.dialects.arith.attributes import ATOMIC_KIND
from lamina.dialects.arith.building import ATOMIC_OPS
from lamina.spec import (
    FLOAT,
    INTEGER,
    MEMREF,
    RANKED_MEMREF,
    READ,
    WRITE,
    Body,
    Derived,
    Effect,
    OpDef,
    Operand,
    Operands,
    OptionalProp,
    Prop,
    Pure,
    Result,
    Terminator,
    kinds,
)
from lamina.text import CustomSyntax, Parser, Printer

_ELEMENT = Derived(ir.element_type, "memref")
_ATOMIC_MEMREF = RANKED_MEMREF.of(INTEGER | FLOAT)


class ElementAccess(OpDef):
    """Touches the one element of its `memref` that its `indices` name."""

    def verify(self) -> None:
        indices = self.span("indices")
        require_indices(
            self, self.operands[indices.start - 1], self.operands[indices.start : indices.stop]
        )


class Load(ElementAccess, name="memref.load"):
    """Reads an element."""

    memref = Operand(RANKED_MEMREF, READ)
    indices = Operands(ir.INDEX)
    nontemporal = Prop(kinds.BOOL, False, stored=False)
    alignment = OptionalProp(kinds.ALIGNMENT)
    result = Result(_ELEMENT)
    syntax = "$memref `[` $indices `]` attr-dict `:` type($memref)"


class Store(ElementAccess, name="memref.store"):
    """Writes an element."""

    value = Operand(_ELEMENT)
    memref = Operand(RANKED_MEMREF, WRITE)
    indices = Operands(ir.INDEX)
    nontemporal = Prop(kinds.BOOL, False, stored=False)
    alignment = OptionalProp(kinds.ALIGNMENT)
    syntax = "$value `,` $memref `[` $indices `]` attr-dict `:` type($memref)"


class Copy(OpDef, name="memref.copy"):
    """Copies all elements to a buffer of the same shape and any layout."""

    source = Operand(MEMREF, READ)
    target = Operand(MEMREF, WRITE)
    syntax = "$source `,` $target attr-dict `:` type($source) `to` type($target)"

    def verify(self) -> None:
        require_same_elements(self, self.source, self.target)
        self.require(shapes_agree(*self.operand_types), "needs buffers of one shape")


class Prefetch(CustomSyntax, ElementAccess, name="memref.prefetch"):
    """Asks for an element to be brought into a cache. It counts as a write, so that it stays."""

    memref = Operand(RANKED_MEMREF, WRITE)
    indices = Operands(ir.INDEX)
    is_write = Prop(kinds.BOOL, key="isWrite")
    locality = Prop(kinds.I32.where("from 0 to 3", range(4).__contains__), key="localityHint")
    is_data_cache = Prop(kinds.BOOL, key="isDataCache")

    @classmethod
    def parse(cls, p: Parser) -> Self:
        memref, indices = p.operand(), p.delimited("[", p.value)
        p.expect(",")
        use = p.one_of(["read", "write"])
        p.expect(",", "locality", "<")
        locality = p.integer()
        p.expect(">", ",")
        cache, attrs = p.one_of(["data", "instr"]), p.attr_dict()
        p.expect(":")
        buffer = p.resolve(memref, p.type())
        return cls(buffer, indices, use == "write", locality, cache == "data", attrs=attrs)

    def print(self, p: Printer) -> None:
        p.write(
            f" {p.value(self.memref)}[{p.values(self.indices)}], "
            f"{'write' if self.is_write else 'read'}, locality<{self.locality}>, "
            f"{'data' if self.is_data_cache else 'instr'}"
            f"{p.dictionary(self.extra_attrs)} : {p.show(self.memref.type)}"
        )


class AtomicRMW(ElementAccess, name="memref.atomic_rmw"):
    """Combines a value into an element in one indivisible step, and gives the old element."""

    kind = Prop(ATOMIC_KIND)
    value = Operand(_ELEMENT)
    memref = Operand(_ATOMIC_MEMREF, READ | WRITE)
    indices = Operands(ir.INDEX)
    result = Result(_ELEMENT)
    syntax = (
        "$kind $value `,` $memref `[` $indices `]` attr-dict "
        "`:` `(` type($value) `,` type($memref) `)` `->` type($result)"
    )

    def with_body(self) -> "GenericAtomicRMW":
        """A new op that does the same."""
        b = ir.Builder.at_end(ir.new_body([self.value.type]).entry)
        combiner = ATOMIC_OPS.get(self.kind)
        updated = b(combiner(*b.block.arguments, self.value)) if combiner else self.value
        b.insert(AtomicYield(updated))
        return GenericAtomicRMW(self.memref, self.indices, b.block.region)

    def verify(self) -> None:
        fits = self.kind.endswith("f") == isinstance(self.value.type, ir.FloatType)
        self.require(fits or self.kind == "assign", f"cannot do {self.kind} on {self.value.type}")


class GenericAtomicRMW(CustomSyntax, ElementAccess, name="memref.generic_atomic_rmw"):
    """Replaces an element, in one indivisible step, by what the body makes of it."""

    memref = Operand(_ATOMIC_MEMREF, READ | WRITE)
    indices = Operands(ir.INDEX)
    body = Body(terminator="memref.atomic_yield")
    result = Result(_ELEMENT)

    @classmethod
    def parse(cls, p: Parser) -> Self:
        memref, indices = p.operand(), p.delimited("[", p.value)
        p.expect(":")
        return cls(p.resolve(memref, p.type()), indices, p.region(), attrs=p.attr_dict())

    def print(self, p: Printer) -> None:
        p.write(f" {p.value(self.memref)}[{p.values(self.indices)}] : {p.show(self.memref.type)} ")
        p.region(self.body)
        p.write(p.attr_dict(self))

    def verify(self) -> None:
        takes_element = self.body.entry.argument_types == self.result_types
        self.require(takes_element, f"needs a body that takes one {self.result.type}")

    def verify_regions(self) -> None:
        for op in self.body.entry.ops:
            if not has_no_effects(op):
                raise op.error(f"has side effects, so it cannot be in a {self.name}")


class AtomicYield(Terminator, Pure, name="memref.atomic_yield"):
    """Gives the new element of a `memref.generic_atomic_rmw`."""

    value = Operand()
    syntax = "$value attr-dict `:` type($value)"
    parents = ("memref.generic_atomic_rmw",)

    def verify(self) -> None:
        assert self.parent_op is not None
        self.require(self.operand_types == self.parent_op.result_types, "must yield an element")


class _Place(NamedTuple):
    memref: ir.Value
    indices: Sequence[ir.Value]

    def text(self, p: Printer) -> str:
        return f"{p.value(self.memref)}[{p.values(self.indices)}]"


class _Transfer(NamedTuple):
    source: _Place
    target: _Place
    element_count: ir.Value
    tag: _Place
    striding: Sequence[ir.Value]


class DmaStart(CustomSyntax, name="memref.dma_start"):
    """Starts copying elements in the background. A `memref.dma_wait` on the tag awaits the end."""

    arguments = Operands()

    @property
    def transfer(self) -> _Transfer:
        """The operands by role. The rank of each buffer says how many indices follow it."""
        rest = list(reversed(self.operands))

        def index() -> ir.Value:
            self.require(rest and rest[-1].type is ir.INDEX, "lacks an operand of type index")
            return rest.pop()

        def place() -> _Place:
            if not rest or not isinstance(type := rest[-1].type, ir.MemRefType):
                raise self.error("needs a source, a target and a tag that are ranked memrefs")
            return _Place(rest.pop(), [index() for _ in type.shape])

        return _Transfer(place(), place(), index(), place(), [index() for _ in range(len(rest))])

    @classmethod
    def parse(cls, p: Parser) -> Self:
        mentions = p.separated(lambda: (p.operand(), p.operands("[") if p.token == "[" else None))
        attrs = p.attr_dict()
        p.expect(":")
        types, operands = p.types()[::-1], list[ir.Value]()
        if [indices is None for _, indices in mentions[:4]] != [False, False, True, False]:
            raise ir.Error("expected a source, a target, a number of elements and a tag")
        if len(types) != 3 or any(indices is not None for _, indices in mentions[4:]):
            raise ir.Error("expected three buffers and their three types")
        for ref, indices in mentions:
            operands.append(p.resolve(ref, ir.INDEX if indices is None else types.pop()))
            operands += p.resolve_all(indices or [], ir.INDEX)
        return cls(operands, attrs=attrs)

    def print(self, p: Printer) -> None:
        source, target, count, tag, striding = self.transfer
        words = [
            source.text(p),
            target.text(p),
            p.value(count),
            tag.text(p),
            *map(p.value, striding),
        ]
        types = p.types([source.memref, target.memref, tag.memref])
        p.write(f" {', '.join(words)}{p.attr_dict(self)} : {types}")

    def verify(self) -> None:
        paired = len(self.transfer.striding) in (0, 2)
        self.require(paired, "needs a stride and a number of elements for each, or neither")

    def effects(self) -> Iterable[Effect] | None:
        source, target, _, tag, _ = self.transfer
        return Effect(READ, source.memref), Effect(WRITE, target.memref), Effect(WRITE, tag.memref)


class DmaWait(ElementAccess, name="memref.dma_wait"):
    """Waits for the transfer that was started with this tag."""

    memref = Operand(RANKED_MEMREF)
    indices = Operands(ir.INDEX)
    element_count = Operand(ir.INDEX)
    syntax = "$memref `[` $indices `]` `,` $element_count attr-dict `:` type($memref)"
