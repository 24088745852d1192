"""A record of the sizes of a sparse tensor's levels and arrays."""

from typing import Any, Self

from lamina import ir
from lamina.dialects.sparse_tensor.attributes import SpecifierKind
from lamina.dialects.sparse_tensor.encoding import Encoding
from lamina.dialects.sparse_tensor.levels import Format
from lamina.spec import (
    Folded,
    Operand,
    OptionalOperand,
    OptionalProp,
    Prop,
    Pure,
    Result,
    Same,
    instance_of,
    kinds,
)
from lamina.text import AttributeParser, DialectType


class _RecordEncoding(Encoding):
    """In MLIR it has no map, so it never shares an alias with a tensor's encoding."""


class StorageSpecifierType(DialectType, name="sparse_tensor.storage_specifier"):
    encoding: Encoding

    @classmethod
    def normalize(cls, *parameters: Any) -> tuple[Any, ...]:
        """Only what changes the record is kept."""
        (encoding,) = parameters
        levels = [level._replace(unique=True, ordered=True) for level in encoding.levels]
        return (_RecordEncoding.of(levels).replace(slices=encoding.slices),)

    @classmethod
    def parse_body(cls, p: AttributeParser) -> Self:
        p.expect("<")
        encoding = p.attribute_of(Encoding)
        p.expect(">")
        return cls(encoding)

    def body(self, show: ir.Show) -> str:
        return f"<{show(self.encoding)}>"


_SPECIFIER = instance_of("a storage specifier", StorageSpecifierType)
_SAME = Same(_SPECIFIER)


class StorageSpecifierInit(Pure, name="sparse_tensor.storage_specifier.init"):
    """A record of empty arrays, or that of a slice of the tensor that `source` describes."""

    source = OptionalOperand(_SPECIFIER)
    result = Result(_SPECIFIER)
    syntax = "attr-dict (`with` $source^)? `:` (`from` type($source)^ `to`)? type($result)"


class _Access(Pure):
    specifier = Operand(_SAME)
    specifier_kind = Prop(SpecifierKind.kind(), key="specifierKind")
    level = OptionalProp(kinds.INDEX)

    @property
    def entry(self) -> tuple[str, int | None]:
        return self.specifier_kind, self.level

    def verify(self) -> None:
        assert isinstance(self.specifier.type, StorageSpecifierType)
        encoding, (kind, level) = self.specifier.type.encoding, self.entry
        if kind == "val_mem_sz":
            self.require(level is None, "takes no level for the size of the values")
            return
        self.require(encoding.slices or not kind.startswith("dim"), f"needs a slice for '{kind}'")
        if level is None or not 0 <= level < encoding.lvl_rank:
            raise self.error(f"needs a level below {encoding.lvl_rank} for '{kind}'")
        self.require(
            kind != "pos_mem_sz" or encoding.levels[level].format is not Format.SINGLETON,
            "finds no positions in a singleton level",
        )


class GetStorageSpecifier(_Access, name="sparse_tensor.storage_specifier.get"):
    """One entry of the record."""

    result = Result(ir.INDEX)
    syntax = "$specifier $specifier_kind (`at` $level^)? attr-dict `:` type($specifier)"

    def fold(self) -> Folded:
        source = self.specifier.op
        while isinstance(source, SetStorageSpecifier):
            if source.entry == self.entry:
                return source.value
            source = source.specifier.op
        return None


class SetStorageSpecifier(_Access, name="sparse_tensor.storage_specifier.set"):
    """The record with one entry changed."""

    value = Operand(ir.INDEX)
    result = Result(_SAME)
    syntax = "$specifier $specifier_kind (`at` $level^)? `with` $value attr-dict `:` type($result)"
