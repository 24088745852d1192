"""Folds the scalar ops of a long block on paper first, so that most are edited only to be erased.

Folding an op at once would redirect its users, which mostly fold or die next. Here a forward scan
only notes what each result stands for, and a backward scan redirects the users that survive.
"""

from collections.abc import Mapping, Sequence

from lamina import ir
from lamina.spec import ConstantLike, NoEffects, Scalar
from lamina.spec.constants import constant_op

#: The greedy driver is quick enough for a shorter block.
MIN_OPS = 200


class _Folder:
    def __init__(self) -> None:
        #: The value that replaces each folded result. A new constant is in no block yet.
        self.stand_ins: dict[ir.Value, ir.Value] = {}
        self._constants: dict[object, ir.Value] = {}

    def _folded(self, op: Scalar, operands: Sequence[ir.Value]) -> ir.Value | None:
        written, op.operands = op.operands, tuple(operands)
        try:
            outcome = op.fold()
        finally:
            op.operands = written
        outcome, result = (
            outcome[0] if isinstance(outcome, (list, tuple)) else outcome,
            op.results[0],
        )
        if isinstance(outcome, ir.Attribute):
            if (key := (outcome, result.type)) not in self._constants:
                if (new := constant_op(outcome, result.type, type(op))) is None:
                    return None
                new.loc, self._constants[key] = op.loc, new.results[0]
            return self._constants[key]
        if not isinstance(outcome, ir.Value) or outcome.type is not result.type:
            return None
        # In a graph region or unreachable code, it may be defined later.
        maker = (outcome := self.stand_ins.get(outcome, outcome)).op
        return None if maker and maker.parent is op.parent and not maker.is_before(op) else outcome

    def scan(self, ops: Sequence[ir.Op]) -> None:
        stand_ins, known = self.stand_ins, dict[object, ir.Value | None]()
        for op in ops:
            if isinstance(op, Scalar) and len(op.results) == 1:
                operands, result = [*map(stand_ins.get, op.operands, op.operands)], op.results[0]
                key = type(op), id(op.attrs), result.type, *operands
                if (found := known.get(key, result)) is result:
                    found = known[key] = self._folded(op, operands)
                if found is not None:
                    stand_ins[result] = found
            elif isinstance(op, ConstantLike):
                result = op.results[0]
                if (
                    first := self._constants.setdefault((op.constant, result.type), result)
                ) is not result:
                    stand_ins[result] = first


def _sweep(block: ir.Block, stand_ins: Mapping[ir.Value, ir.Value]) -> None:
    """Erase the ops that are dead or folded, last first."""
    for op in reversed(block.ops):
        if len(op.results) != 1:
            continue
        if (result := op.results[0]).first_use is not None:
            if (new := stand_ins.get(result)) is None:
                continue
            if new.op and new.op.parent is None:
                ir.edit.insert(new.op, block, block.first)
            ir.replace_uses(result, new)
        elif result not in stand_ins and (op.regions or not isinstance(op, NoEffects)):
            continue
        ir.edit.erase(op)


def prefold(block: ir.Block) -> None:
    _sweep(block, {})
    (folder := _Folder()).scan(block.ops)
    if folder.stand_ins:
        _sweep(block, folder.stand_ins)
