"""What an op does to memory."""

from enum import Flag, auto
from typing import NamedTuple

from lamina import ir


class Access(Flag):
    NONE = 0
    READ = auto()
    WRITE = auto()
    ALLOCATE = auto()
    FREE = auto()
    #: With ALLOCATE: the memory goes away by itself at the end of the allocation scope.
    STACK = auto()


class Effect(NamedTuple):
    access: Access
    #: The buffer, or None for any memory at all, or for the outside world.
    value: ir.Value | None = None


READ, WRITE, ALLOCATE, FREE = Access.READ, Access.WRITE, Access.ALLOCATE, Access.FREE
