"""Maps a running script's handles and parameters to their payloads."""

from collections.abc import Iterable, Sequence
from typing import Any

from lamina import ir
from lamina.dialects.arith import MulI
from lamina.dialects.transform.base import Size, TransformOp
from lamina.dialects.transform.types import ScriptType
from lamina.dialects.vector import VScale
from lamina.spec import Index, constant

Item = ir.Op | ir.Value | ir.Attribute


class Handles:
    """The payload of each handle, and which handles have been invalidated.

    A handle tracks an op that is replaced by one of the same kind, and drops one that is erased.
    Consuming a handle invalidates it, and every other handle to the same ops or to IR nested in
    them.
    """

    def __init__(self, successors: dict[ir.Op, ir.Op]) -> None:
        self._successors = successors
        self._items: dict[ir.Value, list[Item]] = {}
        #: For each invalidated handle, the op that consumed it or its payload.
        self._consumers: dict[ir.Value, TransformOp] = {}

    def bind(self, handle: ir.Value, items: Iterable[Item]) -> None:
        self._items[handle] = alive = self.alive(items)
        self._consumers.pop(handle, None)
        assert isinstance(handle.type, ScriptType)
        for item in alive:
            if not handle.type.holds(item):
                what = f"'{item.name}'" if isinstance(item, ir.Op) else "this payload"
                raise ir.Refusal(f"a {handle.type} cannot stand for {what}", handle.loc)

    def forget(self, handles: Iterable[ir.Value]) -> None:
        for handle in handles:
            self._items.pop(handle, None)

    def alive(self, items: Iterable[Item]) -> list[Any]:
        found = []
        for item in items:
            while isinstance(item, ir.Op) and item.is_erased and item in self._successors:
                item = self._successors[item]
            if isinstance(item, ir.Attribute) or not item.is_erased:
                found.append(item)
        return found

    def __getitem__(self, handle: ir.Value) -> list[Any]:
        return self.alive(self._items[handle])

    def check_usable(self, op: TransformOp) -> None:
        for handle in op.operands:
            if consumer := self._consumers.get(handle):
                error = op.error("uses a handle that was invalidated by an earlier transform op")
                how = "the handle" if handle in consumer.operands else "ops that it points into"
                error.note("the handle is defined here", handle.loc)
                raise error.note(f"this op consumed {how}", consumer.loc)
        for handle in op.consumed:
            ops = [item for item in self[handle] if isinstance(item, ir.Op)]
            if len(set(ops)) < len(ops):
                raise op.error("consumes a handle that points at one op more than once")

    def ended_by(self, consumed: Sequence[ir.Value]) -> list[ir.Value]:
        """Return the handles that consuming these invalidates. Call it before any payload edit."""
        doomed = {item for handle in consumed for item in self[handle] if isinstance(item, ir.Op)}

        def is_doomed(item: Item) -> bool:
            op = (item.op or item.block.parent_op) if isinstance(item, ir.Value) else item
            return isinstance(op, ir.Op) and not doomed.isdisjoint([op, *op.ancestors()])

        aliases = (h for h in self._items if doomed and any(map(is_doomed, self[h])))
        return [*consumed, *aliases]

    def end(self, handles: Iterable[ir.Value], consumer: TransformOp) -> None:
        for handle in handles:
            self._consumers.setdefault(handle, consumer)

    def single(self, handle: ir.Value) -> Any:
        if len(items := self[handle]) != 1:
            raise ir.Refusal(f"needs a handle to one op or value, not to {len(items)}")
        return items[0]

    def amounts(self, sizes: Sequence[Size], target: ir.Op, position: int) -> list[Index]:
        """Resolve sizes for the target at `position` in its handle.

        A scalable size is multiplied by `vscale`, in ops inserted before the target.
        """
        found = []
        for size, is_scalable in sizes:
            amount = size if isinstance(size, int) else self._amount(size, position)
            if is_scalable and amount != 0:
                b = ir.Builder.before(target)
                factor = constant(b, amount) if isinstance(amount, int) else amount
                amount = b(MulI(b(VScale()), factor))
            found.append(amount)
        return found

    def all_amounts(self, handle: ir.Value) -> list[Index]:
        return list(map(_as_size, self[handle]))

    def _amount(self, handle: ir.Value, position: int) -> Index:
        items = self[handle]
        if len(items) != 1 and position >= len(items):
            raise ir.Refusal("needs one size, or one for each target")
        return _as_size(items[position % len(items)])


def _as_size(item: Item) -> Index:
    if isinstance(item, ir.IntegerAttr) and item.value >= 0:
        return item.value
    if isinstance(item, ir.Op) and item.result_types == (ir.INDEX,):
        return item.results[0]
    raise ir.Refusal("needs each size to be a count, or an op that gives one index")
