"""Traits: facts about an op that need no methods. An op has one by inheriting from it."""

from collections.abc import Iterable
from typing import Self

from lamina import ir
from lamina.spec.effects import Effect
from lamina.spec.op import OpDef, once_per_blueprint


class NoEffects(OpDef):
    """Touches no memory, but may have undefined behaviour, as a division may."""

    def effects(self) -> Iterable[Effect] | None:
        return ()


class Pure(NoEffects):
    """Touches no memory, and is defined for all operands."""

    def is_speculatable(self) -> bool:
        return True


class RecursiveEffects(OpDef):
    """Has the effects of the ops in its regions, and is as speculatable, beside its own."""

    def effects(self) -> Iterable[Effect] | None:
        return super().effects() or ()


class Commutative(OpDef):
    """The order of the operands does not matter."""


class Terminator(OpDef):
    @classmethod
    def implicit(cls) -> Self:
        """The op that the parser adds where the text may leave this terminator out."""
        return cls()

    def verify(self) -> None:
        self.require(self.next is None, "must be the last op of its block")


class NoTerminator(OpDef):
    """The blocks of this op's regions need not end in a terminator."""


class GraphRegions(NoTerminator):
    """In this op's regions a value may be used before it is defined."""


class Isolated(OpDef):
    """The regions use no value from outside. The verifier checks that with dominance."""


class AllocationScope(OpDef):
    """Stack allocations in the regions end when control leaves them."""


class AffineScope(OpDef):
    """Values defined directly in the regions are valid affine symbols."""


class Elementwise(OpDef):
    """On vectors and tensors, does to each element what it does to scalars."""

    @once_per_blueprint
    def verify(self) -> None:
        types = (*self.operand_types, *self.result_types)
        shaped = [type for type in types if isinstance(type, (ir.ShapedType, ir.UnrankedType))]
        if not shaped:
            return
        self.require(
            all(type in shaped for type in self.result_types) and len(shaped) > len(self.results),
            "must have vector or tensor results exactly if it has such an operand",
        )
        ranked = [type for type in shaped if isinstance(type, ir.ShapedType)]
        agree = len({type(t) for t in shaped}) == 1 and all(
            ir.sizes_agree(a.shape, b.shape)
            and getattr(a, "scalable", None) == getattr(b, "scalable", None)
            for a in ranked
            for b in ranked
        )
        self.require(agree, "needs all its vectors or tensors to be of one kind and shape")
