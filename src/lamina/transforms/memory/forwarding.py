"""Forwards a stored element to the next iteration of a loop, which then need not load it."""

from lamina import ir
from lamina.analysis.effects import only_reads
from lamina.dialects import memref, scf
from lamina.rewrite import define_pass, replace
from lamina.spec import as_value, same_index, static_if_known
from lamina.transforms.loops.trips import guard


def _accumulator(loop: scf.For) -> tuple[memref.Load, memref.Store] | None:
    """Return the load and the store of a loop-invariant element that the loop accumulates into.

    The store must be the loop's only write, and the load must precede it.
    """
    ops = loop.body.entry.ops
    if loop.results or any(op.regions for op in ops):
        return None
    writers = [op for op in ops if not only_reads(op)]
    if len(writers) != 1 or not isinstance(store := writers[0], memref.Store):
        return None
    if any(
        isinstance(v, ir.Value) and loop.defines(v)
        for v in map(static_if_known, store.operands[1:])
    ):
        return None
    for op in ops[: ops.index(store)]:
        if (
            isinstance(op, memref.Load)
            and op.memref is store.memref
            and all(map(same_index, op.indices, store.indices))
        ):
            return op, store
    return None


def _carry(loop: scf.For, load: memref.Load, store: memref.Store) -> None:
    if not loop.trip_count:  # If the loop never runs, the hoisted load may be out of bounds.
        guard(loop)
    b = ir.Builder(loop.block, loop, load.loc)
    first = b(memref.Load(load.memref, [as_value(b, static_if_known(i)) for i in load.indices]))
    carried = loop.with_extra_values([first.type], [first])
    ir.edit.set_operands(carried.body.entry.terminator, [store.value])
    replace(load, carried.iter_args[0])


@define_pass("forward-stores-across-trips")
def forward_stores(root: ir.Op) -> None:
    """Keep in a register the element that an innermost loop accumulates into.

    The store stays in the loop, so this holds whatever else aliases the buffer.
    """
    for loop in root.collect(scf.For):
        if pair := _accumulator(loop):
            _carry(loop, *pair)
