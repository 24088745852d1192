"""What the ops of a script share: consuming handles, and the syntax of sizes."""

from collections.abc import Mapping, Sequence
from typing import ClassVar, NamedTuple

from lamina import ir
from lamina.dialects.transform.types import OPS
from lamina.spec import Flag, OpDef, Operand, Prop, Result, kinds
from lamina.text import Parser, Printer, Ref

SIGNATURE = "attr-dict `:` functional-type(operands, results)"
INTEGERS = kinds.array_of(kinds.I64)


class TransformOp(OpDef):
    #: The operand fields whose handles may not be used afterwards.
    consumes: ClassVar[tuple[str, ...]] = ()
    #: The attributes that cannot matter in Lamina's design, each with the reason.
    inert: ClassVar[Mapping[str, str]] = {}

    @property
    def consumed(self) -> Sequence[ir.Value]:
        return [self.operands[i] for name in self.consumes for i in self.span(name)]


class Targeted(TransformOp):
    target = Operand(OPS)
    syntax: ClassVar[str | None] = f"$target {SIGNATURE}"


class InPlace(Targeted):
    """Edits within the targets, whose handle stays valid."""

    syntax = "$target attr-dict `:` type($target)"


class Consuming(Targeted):
    consumes: ClassVar[tuple[str, ...]] = ("target",)


class Replacing(Consuming):
    """Gives a handle to what took the targets' place."""

    transformed = Result(OPS)


class Positions(OpDef):
    """Spells `0, -1`, `all` or `except(0)` as `custom<positions>`."""

    raw_position_list: Prop[tuple[int, ...]]
    is_inverted: Flag
    is_all: Flag

    @classmethod
    def parse_positions(cls, p: Parser) -> tuple[list[int], bool, bool]:
        if p.accept("all"):
            return [], False, True
        if p.accept("except"):
            return p.delimited("(", p.integer), True, False
        return p.separated(p.integer), False, False

    def print_positions(self, p: Printer) -> None:
        listed = ", ".join(map(str, self.raw_position_list))
        p.write("all" if self.is_all else f"except({listed})" if self.is_inverted else listed)

    def selected(self, count: int) -> list[int]:
        if any(not -count <= position < count for position in self.raw_position_list):
            raise ir.Refusal(f"names a position past the {count} that there are")
        listed = [position % count for position in self.raw_position_list]
        if self.is_all or self.is_inverted:
            return [position for position in range(count) if position not in listed]
        return listed


def switch(default: bool = False, key: str | None = None) -> Prop[bool]:
    return Prop(kinds.BOOL, default, stored=False, key=key)


def numbers(kind: kinds.Kind[tuple[int, ...]] = kinds.I64_ARRAY) -> Prop[tuple[int, ...]]:
    return Prop(kind, (), stored=False)


class Size(NamedTuple):
    """A number, or a handle or parameter that gives one. A scalable one counts `vscale` times."""

    amount: int | ir.Value
    is_scalable: bool = False


def join_sizes(
    dynamic: Sequence[ir.Value], static: Sequence[int], scalable: Sequence[int] = ()
) -> list[Size]:
    if len(dynamic) != static.count(ir.DYNAMIC) or len(scalable) not in (0, len(static)):
        raise ir.Error("has lists of sizes that do not agree in length")
    values = iter(dynamic)
    return [
        Size(next(values) if size == ir.DYNAMIC else size, bool(scalable and scalable[position]))
        for position, size in enumerate(static)
    ]


def parse_scalable_sizes(p: Parser) -> tuple[list[Ref], list[int], list[bool]]:
    """`[2, [4], %size]`."""
    dynamic: list[Ref] = []

    def size() -> tuple[int, bool]:
        is_scalable, static = p.accept("["), ir.DYNAMIC
        if p.at_operand:
            dynamic.append(p.operand())
        else:
            static = p.integer()
        p.expect(*"]" * is_scalable)
        return static, is_scalable

    sizes = p.delimited("[", size)
    return dynamic, [size for size, _ in sizes], [flag for _, flag in sizes]


def parse_sizes(p: Parser) -> tuple[list[Ref], list[int]]:
    offset, (dynamic, static, scalable) = p.offset, parse_scalable_sizes(p)
    if any(scalable):
        raise p.error("these sizes cannot be scalable", offset)
    return dynamic, static


def print_sizes(p: Printer, sizes: Sequence[Size]) -> None:
    texts = [str(n) if isinstance(n, int) else p.value(n) for n, _ in sizes]
    marked = (f"[{t}]" if size.is_scalable else t for t, size in zip(texts, sizes, strict=True))
    p.write(f"[{', '.join(marked)}]")
