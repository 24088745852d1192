"""Values, ops, blocks and regions. This module reads the graph; only `edit` changes it."""

from collections.abc import Iterator, Mapping, Sequence
from operator import attrgetter
from types import MappingProxyType
from typing import Any, ClassVar, Self, TypeVar

from lamina.ir.base import Attribute, Type
from lamina.ir.errors import Error, MisuseError
from lamina.ir.location import UNKNOWN, Location

OpT = TypeVar("OpT", bound="Op")
NO_ATTRS: Mapping[str, Attribute] = MappingProxyType({})
_type_of = attrgetter("type")


class Use:
    """An op's mention of a value as operand `index`, or of a block as successor `index`."""

    __slots__ = ("index", "next", "op", "prev")
    op: "Op"
    index: int
    prev: "Use | None"
    next: "Use | None"


class Used:
    """What ops refer to: a value or a block. It heads a linked list of uses, newest first."""

    __slots__ = ("first_use",)
    first_use: Use | None
    is_erased: ClassVar[bool] = False

    @property
    def uses(self) -> list[Use]:
        found = []
        use = self.first_use
        while use is not None:
            found.append(use)
            use = use.next
        return found

    @property
    def users(self) -> list["Op"]:
        """Each op that uses this, once."""
        found: dict[Op, None] = {}
        use = self.first_use
        while use is not None:
            found[use.op], use = None, use.next
        return [*found]

    @property
    def is_used(self) -> bool:
        return self.first_use is not None

    @property
    def has_one_use(self) -> bool:
        return self.first_use is not None and self.first_use.next is None


class Value(Used):
    """Result `index` of an op, or argument `index` of a block."""

    __slots__ = ("index", "owner", "type")

    def __init__(self, type: Type, owner: "Op | Block", index: int) -> None:
        self.first_use = None
        self.type = type
        self.owner = owner
        self.index = index

    @property
    def op(self) -> "Op | None":
        """The op that defines the value, or None for a block argument."""
        owner = self.owner
        return owner if isinstance(owner, Op) else None

    @property
    def block(self) -> "Block":
        return self.owner.block if isinstance(self.owner, Op) else self.owner

    @property
    def loc(self) -> Location:
        if isinstance(self.owner, Op):
            return self.owner.loc
        return self.owner.argument_locs.get(self) or self.owner.loc

    def __repr__(self) -> str:
        owner = f"result {self.index} of {self.op.name}" if self.op else f"argument {self.index}"
        return f"<{owner}: {self.type}>"


def new_values(types: Sequence[Type], owner: "Op | Block") -> tuple[Value, ...]:
    return tuple([Value(type, owner, index) for index, type in enumerate(types)])


class Op:
    """An operation. Making one changes nothing: it becomes a user only when it is inserted."""

    __slots__ = (
        *("attrs", "loc", "next", "operand_uses", "operands", "order", "parent", "prev"),
        *("regions", "results", "successor_uses", "successors", "__weakref__"),
    )
    name: ClassVar[str]
    is_erased: ClassVar[bool] = False
    operands: tuple[Value, ...]
    results: tuple[Value, ...]
    #: Both the attributes that the op declares and those that anyone may attach.
    attrs: Mapping[str, Attribute]
    regions: tuple["Region", ...]
    successors: tuple["Block", ...]
    loc: Location
    parent: "Block | None"
    prev: "Op | None"
    next: "Op | None"
    order: float
    operand_uses: Sequence[Use]
    successor_uses: Sequence[Use]

    @classmethod
    def create(
        cls,
        operands: Sequence[Value] = (),
        result_types: Sequence[Type] = (),
        attrs: Mapping[str, Attribute] = NO_ATTRS,
        regions: Sequence["Region"] = (),
        successors: Sequence["Block"] = (),
    ) -> Self:
        """An op from its bare parts, with nothing inferred or filled in."""
        op = object.__new__(cls)
        op._assemble(operands, result_types, attrs, regions, successors)
        return op

    def _assemble(
        self,
        operands: Sequence[Value],
        result_types: Sequence[Type],
        attrs: Mapping[str, Attribute],
        regions: Sequence["Region"],
        successors: Sequence["Block"],
    ) -> None:
        self.operands = tuple(operands)
        is_single = len(result_types) == 1
        self.results = (
            (Value(result_types[0], self, 0),) if is_single else new_values(result_types, self)
        )
        self.attrs = attrs
        self.regions = tuple(regions)
        self.successors = tuple(successors)
        self.loc = UNKNOWN
        self.parent = self.prev = self.next = None
        self.operand_uses = self.successor_uses = ()
        for region in regions:
            if region.parent is not None:
                raise MisuseError("a region belongs to one op: move its blocks with `take_region`")
            region.parent = self

    @property
    def dialect(self) -> str:
        return self.name.partition(".")[0]

    @property
    def operand_types(self) -> tuple[Type, ...]:
        return tuple(map(_type_of, self.operands))

    @property
    def result_types(self) -> tuple[Type, ...]:
        return tuple(map(_type_of, self.results))

    def blueprint(self) -> tuple[object, ...]:
        """A key that is equal for ops that differ only in their values, regions and successors."""
        values = self.operands + self.results
        if len(values) == 3:  # Most ops, and twice as quick.
            x, y, z = values
            return type(self), len(self.results), x.type, y.type, z.type, *self.attrs.items()
        return type(self), len(self.results), *map(_type_of, values), *self.attrs.items()

    @property
    def is_used(self) -> bool:
        for result in self.results:  # noqa: SIM110 (a generator takes five times as long)
            if result.first_use is not None:
                return True
        return False

    @property
    def block(self) -> "Block":
        """`parent`, for an op that is known to be inserted."""
        if self.parent is None:
            raise MisuseError(f"this {self.name} is in no block")
        return self.parent

    @property
    def parent_region(self) -> "Region | None":
        return self.parent.parent if self.parent else None

    @property
    def parent_op(self) -> "Op | None":
        block = self.parent
        return None if block is None or block.parent is None else block.parent.parent

    def ancestors(self) -> Iterator["Op"]:
        """The enclosing ops, innermost first."""
        op = self.parent_op
        while op is not None:
            yield op
            op = op.parent_op

    def outermost(self) -> "Op":
        """The op that holds this one and is in no other, which may be this one."""
        return [self, *self.ancestors()][-1]

    def captured_values(self) -> list[Value]:
        """What each of the op's regions uses and does not define."""
        return [value for region in self.regions for value in region.captured_values()]

    def enclosing(self, kind: type[OpT]) -> OpT | None:
        return next((op for op in self.ancestors() if isinstance(op, kind)), None)

    def contains(self, other: "Op") -> bool:
        """Whether `other` is this op or is nested in it."""
        inner: Op | None = other
        while inner is not None and inner is not self:
            inner = inner.parent_op
        return inner is self

    def defines(self, value: Value) -> bool:
        """Whether the value is defined somewhere in this op's regions."""
        holder = value.block.parent_op
        return holder is not None and self.contains(holder)

    def is_before(self, other: "Op") -> bool:
        """The order of two ops of one block, in amortized constant time."""
        block = self.block
        if block is not other.parent:
            raise MisuseError("only ops of one block have an order")
        if not block.is_numbered:
            for number, op in enumerate(block.ops):
                op.order = number
            block.is_numbered = True
        return self.order < other.order

    def children(self) -> list["Op"]:
        """The ops that lie directly in this op's regions. The list is a snapshot."""
        found: list[Op] = []
        for region in self.regions:
            for block in region.blocks:
                found += block.ops
        return found

    def walk(self) -> list["Op"]:
        """This op and all nested in it, each before its regions. The list is a snapshot."""
        found = [self]
        #: The op with which each unfinished block goes on.
        pending = self._first_ops()
        while pending:
            op = pending.pop()
            while op is not None:
                found.append(op)
                if op.regions:
                    pending.append(op.next)
                    pending += op._first_ops()
                    break
                op = op.next
        return found

    def _first_ops(self) -> list["Op | None"]:
        """Of each block, from the last block backwards."""
        found = []
        for region in self.regions[::-1]:
            block = region.last
            while block is not None:
                found.append(block.first)
                block = block.prev
        return found

    def walk_inner_first(self) -> list["Op"]:
        """As `walk`, with each op after its regions."""
        found, pending = [], [self]
        while pending:
            op = pending.pop()
            found.append(op)
            if op.regions:
                pending += op.children()
        return found[::-1]

    def collect(self, kind: type[OpT]) -> Iterator[OpT]:
        """The ops of a class in `walk` order, skipping any that are erased on the way."""
        return (op for op in self.walk() if isinstance(op, kind))

    def error(self, message: str) -> Error:
        return Error(f"'{self.name}' op {message}", self.loc)

    def __repr__(self) -> str:
        return f"<{self.name} at {self.loc}>"


class Block(Used):
    """A linked list of ops, with arguments."""

    __slots__ = (
        *("argument_locs", "arguments", "first", "is_numbered", "last", "next", "parent", "prev"),
    )

    def __init__(self, argument_types: Sequence[Type] = ()) -> None:
        self.first_use = None
        self.arguments = new_values(argument_types, self) if argument_types else ()
        self.argument_locs: dict[Value, Location] = {}
        self.parent: Region | None = None
        self.prev: Block | None = None
        self.next: Block | None = None
        self.first: Op | None = None
        self.last: Op | None = None
        self.is_numbered = False

    @property
    def ops(self) -> list[Op]:
        """A snapshot, so the block may be edited while it is iterated."""
        found = []
        op = self.first
        while op is not None:
            found.append(op)
            op = op.next
        return found

    @property
    def terminator(self) -> Op:
        """`last`, for a block that is known to have ops."""
        if self.last is None:
            raise MisuseError("an empty block has no terminator")
        return self.last

    @property
    def argument_types(self) -> tuple[Type, ...]:
        return tuple(map(_type_of, self.arguments))

    @property
    def region(self) -> "Region":
        """`parent`, for a block that is known to be inserted."""
        if self.parent is None:
            raise MisuseError("this block is in no region")
        return self.parent

    @property
    def parent_op(self) -> Op | None:
        return self.parent.parent if self.parent else None

    @property
    def loc(self) -> Location:
        holder = self.parent_op
        return holder.loc if holder else UNKNOWN

    @property
    def is_entry(self) -> bool:
        return self.prev is None

    @property
    def successors(self) -> tuple["Block", ...]:
        return self.last.successors if self.last else ()

    @property
    def predecessors(self) -> list["Block"]:
        """One entry for each edge, so a block may be listed twice."""
        return [use.op.block for use in self.uses]

    def ancestor_of(self, op: Op) -> Op | None:
        """The op of this block that is `op` or contains it."""
        inner: Op | None = op
        while inner is not None and inner.parent is not self:
            inner = inner.parent_op
        return inner


class Region:
    """A linked list of blocks. `version` grows with each edit inside it, at any depth."""

    __slots__ = ("first", "last", "parent", "version")

    def __init__(self) -> None:
        self.parent: Op | None = None
        self.first: Block | None = None
        self.last: Block | None = None
        self.version = 0

    @property
    def blocks(self) -> list[Block]:
        """A snapshot, so the region may be edited while it is iterated."""
        found = []
        block = self.first
        while block is not None:
            found.append(block)
            block = block.next
        return found

    @property
    def entry(self) -> Block:
        """`first`, for a region that is known to have blocks."""
        if self.first is None:
            raise MisuseError("an empty region has no entry block")
        return self.first

    def touch(self) -> None:
        """Notes an edit here."""
        region: Region | None = self
        while region is not None:
            region.version += 1
            if (op := region.parent) is None or (block := op.parent) is None:
                return
            region = block.parent

    @property
    def is_empty(self) -> bool:
        return self.first is None

    @property
    def has_one_block(self) -> bool:
        return self.first is not None and self.first is self.last

    def walk(self) -> list[Op]:
        return [inner for block in self.blocks for op in block.ops for inner in op.walk()]

    def captured_values(self) -> list[Value]:
        """The values that the region uses and does not define, in order of first use."""
        ops = self.walk()
        inside = {op.parent for op in ops}
        inside.update(self.blocks)
        return list(dict.fromkeys(v for op in ops for v in op.operands if v.block not in inside))


def _refuse_erased(self: object, name: str) -> Any:
    if name in ("is_erased", "__class__"):
        return object.__getattribute__(self, name)
    raise MisuseError(f"{self!r} was used after it was erased")


# Erasing swaps an object's class for one of these, so that live ones pay nothing for the check.
class ErasedOp(Op):
    is_erased = True
    __getattribute__ = _refuse_erased

    def __repr__(self) -> str:
        return f"<erased op at {object.__getattribute__(self, 'loc')}>"


class ErasedValue(Value):
    __slots__ = ()
    is_erased = True
    __getattribute__ = _refuse_erased

    def __repr__(self) -> str:
        return "<erased value>"


class ErasedBlock(Block):
    __slots__ = ()
    is_erased = True
    __getattribute__ = _refuse_erased

    def __repr__(self) -> str:
        return "<erased block>"
