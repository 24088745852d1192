"""Roles, which describe what an op does with its tensors. Operands are given by position."""

from collections.abc import Collection, Sequence
from enum import Enum, auto
from typing import NamedTuple

from lamina import ir
from lamina.ranges.windows import Window
from lamina.spec import Flow
from lamina.transforms.memory.bufferize.places import Step


class Old(Enum):
    """What an `Update` does with the previous contents of its buffer."""

    IGNORED = auto()
    #: Some elements are not overwritten, and so become part of the result.
    KEPT = auto()
    READ = auto()


class Read(NamedTuple):
    operand: int


class Update(NamedTuple):
    """The op writes to an operand's buffer, which becomes the buffer of `result`."""

    operand: int
    result: ir.Value | None
    old: Old
    #: The part that is overwritten, if it is known.
    window: Window | None = None
    #: If the op is only a copy, the operand that it copies from.
    source: int | None = None
    #: Operands of which each element is read only just before the same element is written.
    lockstep: Collection[int] = ()
    #: Whether the op sets every element to one scalar, so that it can be redone for any buffer.
    is_fill: bool = False
    #: Whether the write must happen in place, so that a conflict is an error and not a copy.
    is_bound: bool = False
    #: The block argument that stands for the buffer in the op's region.
    inside: ir.Value | None = None


class Publish(NamedTuple):
    """An iteration of a parallel loop copies `source` to its window of a `shared` tensor."""

    source: int
    dest: int
    window: Window
    shared: Sequence[ir.Value]


class View(NamedTuple):
    """The result is a view of the operand's buffer. A `step` of None views all of it unchanged."""

    operand: int
    result: ir.Value
    step: Step | None = None


class New(NamedTuple):
    """The result has storage that no other tensor has yet."""

    result: ir.Value
    is_defined: bool = True
    read_only: str | None = None
    is_dense: bool = True
    is_allocated: bool = True


class Share(NamedTuple):
    """The results have the buffer of one of the operands.

    If not `is_exact`, they may also be views of the operands or of each other, or be new buffers.
    """

    results: Sequence[ir.Value]
    operands: Sequence[int]
    is_exact: bool = True
    read_only: str | None = None
    is_dense: bool = True


class Escape(NamedTuple):
    """The operand's buffer remains accessible to code that the analysis cannot follow."""

    operand: int


class Release(NamedTuple):
    """The program deallocates the operand explicitly."""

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
