"""The outcome of the analysis of one function."""

from typing import NamedTuple

from lamina import ir
from lamina.dialects import bufferization
from lamina.transforms.memory.bufferize.demand import Demand, Slot
from lamina.transforms.memory.bufferize.places import Place


class Copy(NamedTuple):
    """The decision to give an operand a new buffer just before its op runs."""

    reason: str
    needs_contents: bool
    #: The fill that produced the operand, if any. Repeating it is cheaper than copying.
    fill: ir.Op | None


class Plan:
    def __init__(self, demand: Demand) -> None:
        self.demand = demand
        self.places: dict[ir.Value, Place] = {}
        self.copies: dict[Slot, Copy] = {}
        #: The ops that would copy elements to where they already are.
        self.redundant: set[ir.Op] = set()
        #: The ops that release a buffer which nothing else will use.
        self.final_releases: set[ir.Op] = set()
        #: Each `to_tensor` whose memref is written directly while the tensor is still live.
        self.overwritten: set[bufferization.ToTensor] = set()

    def is_dense(self, value: ir.Value) -> bool:
        """Return whether the value's buffer is certain to have the row-major layout."""
        place = self.places[value]
        return place.is_whole and place.root.is_dense

    def is_invariant(self, argument: ir.Value) -> bool:
        """Return whether a loop's argument is the same buffer in every iteration."""
        return self.places[argument].root.binding is not None
