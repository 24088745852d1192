"""Accesses to memory at affine subscripts."""

from collections.abc import Sequence
from typing import Any, ClassVar, Self

from lamina import ir
from lamina.dialects.affine.base import Application, InlineMap, StrictlyAffine
from lamina.spec import (
    RANKED_MEMREF,
    READ,
    VECTOR,
    WRITE,
    Derived,
    Operand,
    Operands,
    Prop,
    Result,
    kinds,
)
from lamina.text import Parser, Printer, Ref

_ELEMENT = Derived(ir.element_type, "memref")
_VECTOR = VECTOR.where("a vector of rank 1 or more", lambda type: type.rank > 0)


def _parse_place(p: Parser) -> tuple[Ref, Application]:
    """`%buffer[%i + 1, symbol(%n)]`."""
    ref, inline = p.operand(), InlineMap(p)
    return ref, inline.application(p.delimited("[", inline.expr))


def _place_text(p: Printer, memref: ir.Value, subscripts: Application) -> str:
    return f"{p.value(memref)}[{subscripts.inline_text(p)}]"


class Access(StrictlyAffine):
    """Touches `memref` at the subscripts that `map` gives for `indices`."""

    memref: Operand
    indices: Operands
    map: Prop[ir.AffineMap]

    @property
    def subscripts(self) -> Application:
        return Application(self.map, self.indices)

    @property
    def applications(self) -> Sequence[Application]:
        return (self.subscripts,)

    def set_applications(self, applications: Sequence[Application]) -> None:
        self.update(map=applications[0].map, indices=applications[0].operands)

    def verify(self) -> None:
        type = self.memref.type
        self.require(
            isinstance(type, ir.MemRefType) and type.rank == len(self.map.results),
            "needs one subscript for each dimension of its memref",
        )
        for value in (*self.results, *self.operands[: self.span("memref").start]):
            is_vector = isinstance(self, VectorLoad | VectorStore)
            self.require(
                not is_vector or ir.element_type(value.type) is ir.element_type(type),
                "needs a vector of its memref's element type",
            )

    @classmethod
    def _parse_tail(cls, p: Parser, memref: Ref, subscripts: Application) -> dict[str, Any]:
        attrs = p.attr_dict()
        p.expect(":")
        buffer = p.resolve(memref, p.type_of(ir.MemRefType))
        return {
            "memref": buffer,
            "indices": subscripts.operands,
            "map": subscripts.map,
            "attrs": attrs,
        }

    def _print(self, p: Printer, before: str = "", after: str = "") -> None:
        p.write(f" {before}{_place_text(p, self.memref, self.subscripts)}{after}")
        p.write(f"{p.attr_dict(self, self.schema.inherent)} : {p.show(self.memref.type)}")


class _Read(Access):
    memref, indices, map = Operand(RANKED_MEMREF, READ), Operands(ir.INDEX), Prop(kinds.AFFINE_MAP)


class Load(_Read, name="affine.load"):
    """Reads an element."""

    result = Result(_ELEMENT)

    @classmethod
    def parse(cls, p: Parser) -> Self:
        return cls(**cls._parse_tail(p, *_parse_place(p)))

    def print(self, p: Printer) -> None:
        self._print(p)


class VectorLoad(_Read, name="affine.vector_load"):
    """Reads a vector of consecutive elements."""

    result = Result(_VECTOR)

    @classmethod
    def parse(cls, p: Parser) -> Self:
        fields = cls._parse_tail(p, *_parse_place(p))
        p.expect(",")
        return cls(result=p.type(), **fields)

    def print(self, p: Printer) -> None:
        self._print(p)
        p.write(f", {p.show(self.result.type)}")


class Store(Access, name="affine.store"):
    """Writes an element."""

    value = Operand(_ELEMENT)
    memref, indices, map = Operand(RANKED_MEMREF, WRITE), Operands(ir.INDEX), Prop(kinds.AFFINE_MAP)

    @classmethod
    def parse(cls, p: Parser) -> Self:
        value = p.operand()
        p.expect(",")
        fields = cls._parse_tail(p, *_parse_place(p))
        return cls(p.resolve(value, ir.element_type(fields["memref"].type)), **fields)

    def print(self, p: Printer) -> None:
        self._print(p, f"{p.value(self.value)}, ")


class VectorStore(Access, name="affine.vector_store"):
    """Writes a vector to consecutive elements."""

    value = Operand(_VECTOR)
    memref, indices, map = Operand(RANKED_MEMREF, WRITE), Operands(ir.INDEX), Prop(kinds.AFFINE_MAP)

    @classmethod
    def parse(cls, p: Parser) -> Self:
        value = p.operand()
        p.expect(",")
        fields = cls._parse_tail(p, *_parse_place(p))
        p.expect(",")
        return cls(p.resolve(value, p.type()), **fields)

    def print(self, p: Printer) -> None:
        self._print(p, f"{p.value(self.value)}, ")
        p.write(f", {p.show(self.value.type)}")


class Prefetch(Access, name="affine.prefetch"):
    """Hints that an element will soon be read or written."""

    memref, indices, map = Operand(RANKED_MEMREF), Operands(ir.INDEX), Prop(kinds.AFFINE_MAP)
    is_write = Prop(kinds.BOOL, key="isWrite")
    locality = Prop(
        kinds.I32.where("an i32 from 0 to 3", range(4).__contains__), key="localityHint"
    )
    is_data = Prop(kinds.BOOL, key="isDataCache")

    @classmethod
    def parse(cls, p: Parser) -> Self:
        place = _parse_place(p)
        p.expect(",")
        is_write = p.one_of(("read", "write")) == "write"
        p.expect(",", "locality", "<")
        locality = p.integer()
        p.expect(">", ",")
        is_data = p.one_of(("data", "instr")) == "data"
        fields = cls._parse_tail(p, *place)
        return cls(is_write=is_write, locality=locality, is_data=is_data, **fields)

    def print(self, p: Printer) -> None:
        use, cache = "write" if self.is_write else "read", "data" if self.is_data else "instr"
        self._print(p, after=f", {use}, locality<{self.locality}>, {cache}")


class _Dma(StrictlyAffine):
    """The operands are each memref followed by its map's inputs, and then some counts."""

    values = Operands()
    #: For each memref, the attribute that holds its map.
    map_keys: ClassVar[tuple[str, ...]]
    count_lengths: ClassVar[tuple[int, ...]]

    @property
    def places(self) -> list[tuple[ir.Value, Application]]:
        found, rest = [], self.operands
        for key in self.map_keys:
            map = self.attrs.get(key)
            if not isinstance(map, ir.AffineMap) or not rest:
                raise self.error(f"needs a memref, with an affine map in '{key}'")
            found.append((rest[0], Application(map, rest[1 : 1 + map.input_count])))
            rest = rest[1 + map.input_count :]
        return found

    @property
    def counts(self) -> tuple[ir.Value, ...]:
        return self.operands[sum(1 + len(at.operands) for at in self.applications) :]

    @property
    def applications(self) -> Sequence[Application]:
        return [subscripts for _, subscripts in self.places]

    def set_applications(self, applications: Sequence[Application]) -> None:
        new = self.build(
            list(zip((m for m, _ in self.places), applications, strict=True)), self.counts
        )
        ir.edit.set_operands(self, new.operands)
        ir.edit.set_attrs(self, {**self.attrs, **new.attrs})

    @classmethod
    def build(
        cls, places: Sequence[tuple[ir.Value, Application]], counts: Sequence[ir.Value]
    ) -> Self:
        operands = [value for memref, at in places for value in (memref, *at.operands)]
        maps = {key: at.map for key, (_, at) in zip(cls.map_keys, places, strict=True)}
        return cls([*operands, *counts], attrs=maps)

    def verify(self) -> None:
        for memref, _ in self.places:
            self.require(isinstance(memref.type, ir.MemRefType), "needs memrefs to work on")
        self.require(
            len(self.counts) in self.count_lengths and all(v.type is ir.INDEX for v in self.counts),
            f"needs {' or '.join(map(str, self.count_lengths))} indices after its memrefs",
        )

    @classmethod
    def parse(cls, p: Parser) -> Self:
        places = []
        for _ in cls.map_keys:
            places.append(_parse_place(p))
            p.expect(",")
        counts = [p.value()]
        while p.accept(",") and p.at_operand:  # MLIR lets a comma trail.
            counts.append(p.value())
        p.expect(":")
        memrefs = p.resolve_all([ref for ref, _ in places], p.types())
        return cls.build([(m, at) for m, (_, at) in zip(memrefs, places, strict=True)], counts)

    def print(self, p: Printer) -> None:
        places = ", ".join(_place_text(p, *place) for place in self.places)
        p.write(f" {places}, {p.values(self.counts)} : {p.types(m for m, _ in self.places)}")


class DmaStart(_Dma, name="affine.dma_start"):
    """Starts copying a number of elements, optionally with a stride and a run length."""

    map_keys = ("src_map", "dst_map", "tag_map")
    count_lengths = (1, 3)


class DmaWait(_Dma, name="affine.dma_wait"):
    """Waits for the copy that was started with a tag."""

    map_keys = ("tag_map",)
    count_lengths = (1,)
