"""The names of values and blocks while a file is parsed."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from lamina import ir
from lamina.text.lexer import Lexer


class Ref(NamedTuple):
    """A mention of a value, `%name#number`, that is resolved once its type is known."""

    name: str
    number: int
    offset: int

    def __str__(self) -> str:
        return f"{self.name}#{self.number}" if self.number else self.name


class _RegionScope:
    def __init__(self) -> None:
        self.value_names: list[str] = []
        self.blocks: dict[str, ir.Block] = {}
        #: Blocks that are mentioned and not yet defined, with where they were first mentioned.
        self.awaited_blocks: dict[str, int] = {}


class Scopes:
    """A name is visible in the region that defines it, also before that, and in nested regions."""

    def __init__(self, lexer: Lexer) -> None:
        self._lexer = lexer
        #: What each name in scope stands for, and where it was defined.
        self.values: dict[str, tuple[Sequence[ir.Value], int]] = {}
        #: Stand-ins for values that are used before they are defined.
        self._awaited: dict[str, dict[int, tuple[ir.Value, int]]] = {}
        self._regions = [_RegionScope()]
        #: What each stand-in turned out to be.
        self.settled: dict[ir.Value, ir.Value] = {}

    @property
    def depth(self) -> int:
        return len(self._regions)

    def enter_region(self) -> None:
        self._regions.append(_RegionScope())

    def leave_region(self) -> None:
        scope = self._regions.pop()
        for name, offset in scope.awaited_blocks.items():
            raise self._lexer.error(f"the block '{name}' is not defined in this region", offset)
        for name in scope.value_names:
            del self.values[name]

    def finish(self) -> None:
        self.leave_region()
        for name, uses in self._awaited.items():
            offset = min(offset for _, offset in uses.values())
            raise self._lexer.error(f"the value '{name}' is not defined", offset)

    def are_free(self, names: Iterable[str]) -> bool:
        """Whether defining the names would neither clash nor settle an earlier use."""
        return not self._awaited and self.values.keys().isdisjoint(names)

    def resolve(self, ref: Ref, type: ir.Type) -> ir.Value:
        name, number, offset = ref
        if defined := self.values.get(name):
            values, origin = defined
            if number >= len(values):
                raise self._lexer.error(f"'{name}' has no result {number}", offset)
            value = values[number]
        else:
            stand_in = ir.Block([type]).arguments[0], offset
            value, origin = self._awaited.setdefault(name, {}).setdefault(number, stand_in)
        if value.type is not type:
            error = self._lexer.error(
                f"'{ref}' is used as {type}, but has the type {value.type}", offset
            )
            raise error.note("its type is given here", self._lexer.loc(origin))
        return value

    def define(self, name: str, offset: int, values: Sequence[ir.Value]) -> None:
        if name in self.values:
            error = self._lexer.error(f"the value '{name}' is defined twice", offset)
            raise error.note("the first definition is here", self._lexer.loc(self.values[name][1]))
        self.values[name] = values, offset
        self._regions[-1].value_names.append(name)
        if name not in self._awaited:
            return
        for number, (stand_in, used_at) in self._awaited.pop(name).items():
            if number < len(values) and values[number].type is not stand_in.type:
                message = (
                    f"'{name}' has the type {values[number].type}, but was used as {stand_in.type}"
                )
                raise self._lexer.error(message, offset).note(
                    "the use is here", self._lexer.loc(used_at)
                )
            value = self.resolve(Ref(name, number, used_at), stand_in.type)
            ir.replace_uses(stand_in, value)
            # An op whose regions are still being read is not yet among the stand-in's users.
            self.settled[stand_in] = value

    def block(self, name: str, offset: int) -> ir.Block:
        scope = self._regions[-1]
        if name not in scope.blocks:
            scope.blocks[name] = ir.Block()
            scope.awaited_blocks[name] = offset
        return scope.blocks[name]

    def define_block(self, name: str, offset: int) -> ir.Block:
        scope = self._regions[-1]
        block = self.block(name, offset)
        if scope.awaited_blocks.pop(name, None) is None:
            raise self._lexer.error(f"the block '{name}' is defined twice", offset)
        return block
