"""What an op does with its tensors. Operands are given by position."""

from collections.abc import Collection, Sequence
from enum import Enum, auto
from typing import NamedTuple

from lamina import ir
from lamina.ranges.windows import Window
from lamina.spec import Flow
from lamina.transforms.memory.bufferize.places import Step


class Old(Enum):
    """What an update does with the contents that it finds."""

    IGNORED = auto()
    #: Some pass into the result.
    KEPT = auto()
    READ = auto()


class Read(NamedTuple):
    operand: int


class Update(NamedTuple):
    """Writes to an operand's buffer, which the result then has."""

    operand: int
    result: ir.Value | None
    old: Old
    #: The part that is overwritten, if it is known.
    window: Window | None = None
    #: The operand that is copied there, if that is all that the op does.
    source: int | None = None
    #: Operands of which each element is read only just before the same element is written.
    lockstep: Collection[int] = ()
    #: Whether the op sets every element to one scalar, so that it can be redone for any buffer.
    is_fill: bool = False
    #: Whether another buffer will not do.
    is_bound: bool = False
    #: The block argument that stands for the buffer in the op's region.
    inside: ir.Value | None = None


class Publish(NamedTuple):
    """One trip of a parallel loop copies `source` to its part of one of the `shared` tensors."""

    source: int
    dest: int
    window: Window
    shared: Sequence[ir.Value]


class View(NamedTuple):
    operand: int
    result: ir.Value
    step: Step | None = None


class New(NamedTuple):
    """Results with storage that nothing else has, though several may share it."""

    result: ir.Value
    is_defined: bool = True
    read_only: str | None = None
    is_dense: bool = True
    is_allocated: bool = True


class Share(NamedTuple):
    """Results that have the buffer of one of the operands.

    If not `is_exact`, they may also be parts of those or of each other, or be new.
    """

    results: Sequence[ir.Value]
    operands: Sequence[int]
    is_exact: bool = True
    read_only: str | None = None
    is_dense: bool = True


class Escape(NamedTuple):
    """The operand's buffer stays in sight of code that the analysis cannot follow."""

    operand: int


class Release(NamedTuple):
    operand: int


class Forward(NamedTuple):
    """Control passes the operand on to a block argument or to an enclosing op's result."""

    operand: int
    target: ir.Value


class Branches(NamedTuple):
    """The op's regions run one at a time. Those of an op without this role may run in parallel."""

    flows: Sequence[Flow] = ()
    repeats: bool = False


Role = Read | Update | Publish | View | New | Share | Escape | Release | Forward | Branches


def tensor_operands(op: ir.Op) -> list[int]:
    return [index for index, value in enumerate(op.operands) if ir.is_tensor(value.type)]


def tensors(values: Sequence[ir.Value]) -> list[ir.Value]:
    return [value for value in values if ir.is_tensor(value.type)]
