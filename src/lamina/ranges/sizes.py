"""Tracing the dynamic sizes of tensors and buffers back to where they come from."""

from lamina import ir
from lamina.dialects import bufferization, scf
from lamina.dialects._shaped.extents import KeepsShape, ranked, size, stated_size
from lamina.dialects._structured import CountedLoop
from lamina.spec import DestinationStyle, Index, KnowsShape

_COPIES = (KeepsShape, bufferization.ToTensor, bufferization.ToBuffer, bufferization.Clone)


def after_definition(value: ir.Value) -> ir.Builder:
    return ir.Builder.after(value.op) if value.op else ir.Builder.at_start(value.block)


class Sizes:
    """Finds one index value for all dynamic sizes that are known to be equal. It may insert ops."""

    def __init__(self) -> None:
        self._origins: dict[tuple[ir.Value, int], ir.Value] = {}
        self._found: dict[tuple[ir.Value, int], Index] = {}
        self._kept: dict[tuple[ir.Value, int], bool] = {}

    def of(self, value: ir.Value, dim: int) -> Index:
        origin = self._origin(value, dim)
        if (stated := stated_size(origin, dim)) is not None:
            return stated
        if (origin, dim) not in self._found:
            b, found = after_definition(origin), None
            if isinstance(origin.op, KnowsShape) and not isinstance(origin.op, _COPIES):
                with ir.Attempt():
                    found = origin.op.result_size(b, origin.index, dim)
            self._found[origin, dim] = size(b, origin, dim) if found is None else found
        return self._found[origin, dim]

    def _origin(self, value: ir.Value, dim: int, stop: ir.Value | None = None) -> ir.Value:
        """Trace a size back to the earliest value that has it.

        With `stop`, the search ends at that value, and the result is not cached.
        """
        path = {value: None}
        while value is not stop and ranked(value).shape[dim] == ir.DYNAMIC:
            earlier = (not stop and self._origins.get((value, dim))) or self._before(value, dim)
            if earlier is None or earlier in path:
                break
            path[value := earlier] = None
        if not stop:
            self._origins.update({(each, dim): value for each in path})
        return value

    def _before(self, value: ir.Value, dim: int) -> ir.Value | None:
        """Return the value from which this one inherits its size in a dimension, if any."""
        op, holder = value.op, value.block.parent_op
        if isinstance(op, DestinationStyle):
            return op.operands[op.tied_operand(value)]
        if isinstance(op, _COPIES):
            return op.operands[0] if isinstance(op.operands[0].type, ir.ShapedType) else None
        if isinstance(op, CountedLoop):
            return op.inits[value.index] if self._keeps(op, value.index, dim) else None
        if op is None and isinstance(holder, CountedLoop | scf.Forall):
            place = list(holder.iter_args).index(value)
            if isinstance(holder, scf.Forall) or self._keeps(holder, place, dim):
                return holder.inits[place]
        return None

    def _keeps(self, loop: CountedLoop, place: int, dim: int) -> bool:
        """Whether a loop-carried value has the same size in every iteration."""
        carried = loop.iter_args[place]
        if (carried, dim) not in self._kept:
            self._kept[carried, dim] = False
            self._kept[carried, dim] = self._origin(loop.yielded[place], dim, carried) is carried
        return self._kept[carried, dim]
