"""The interface of ops that only move elements, and following elements back through them."""

from collections.abc import Sequence

from lamina import ir
from lamina.dialects.ub import POISON, is_poison
from lamina.dialects.vector.base import Position, linearize, positions
from lamina.spec import Folded, Pure, constant_of

#: A value, and the leading indices of a part of it. None of them is the whole value.
Part = tuple[ir.Value, Position]
#: Larger constants are not worth computing element by element, or keeping twice.
_MAX_FOLDED_ELEMENTS = 256
#: Bounds the time that each op of a very long chain takes to look back along it.
_MAX_TRACE_LENGTH = 256


class Rearranging(Pure):
    """Each element of the one result is an element of an operand."""

    @property
    def sources(self) -> Sequence[ir.Value]:
        """The operands that the elements come from."""
        return self.operands

    def origin(self, position: Position) -> Part | None:
        """Where a part of the result comes from, if that is one part of an operand."""
        raise NotImplementedError

    def simplify(self) -> Folded:
        return None

    def fold(self) -> Folded:
        return self.simplify() or self._fold_constants()

    def _fold_constants(self) -> ir.Attribute | None:
        type = self.results[0].type
        element = ir.element_type(type)
        constants = list(map(constant_of, self.sources))
        if None in constants:
            return None
        if all(constant is POISON for constant in constants):
            return POISON
        if not isinstance(element, ir.IntegralType | ir.FloatType):
            return None
        splats = {c.splat_value if isinstance(c, ir.DenseAttr) else c for c in constants}
        if len(splats) == 1 and isinstance(splat := splats.pop(), ir.IntegerAttr | ir.FloatAttr):
            return ir.DenseAttr.splat(type, splat) if isinstance(type, ir.VectorType) else splat
        if not isinstance(type, ir.VectorType):
            return _constant_element(self.origin(()))
        if type.is_scalable or type.element_count > _MAX_FOLDED_ELEMENTS:
            return None
        elements = [_constant_element(self.origin(at)) for at in positions(type.shape)]
        known = [each for each in elements if each is not None and each is not POISON]
        if None in elements or not known:
            return None
        return ir.DenseAttr.of(type, [e if e and e is not POISON else known[0] for e in elements])


def _constant_element(part: Part | None) -> ir.Attribute | None:
    if part is None:
        return None
    constant = constant_of(part[0])
    if isinstance(constant, ir.DenseAttr):
        return constant.element(linearize(part[1], constant.type.shape))
    return None if isinstance(constant, ir.ElementsAttr) else constant


def trace(value: ir.Value, position: Position) -> Part:
    """The earliest value that holds a part of this one, with the same shape."""
    for _ in range(_MAX_TRACE_LENGTH):
        op = value.owner
        if not isinstance(op, Rearranging) or (origin := op.origin(position)) is None:
            break
        value, position = origin
    return value, position


def whole_value(part: Part, type: ir.Type) -> Folded:
    """The part as a value or a constant of that type, if it needs no op to extract it."""
    value, position = part
    if is_poison(value):
        return POISON
    if not position and value.type is type:
        return value
    return _constant_element(part) if type is ir.element_type(type) else None
