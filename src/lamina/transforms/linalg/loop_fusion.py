"""Fusion into loops: computing a producer's tile where a loop takes a slice of its result."""

from lamina import ir
from lamina.analysis.effects import has_no_effects, is_dead
from lamina.dialects import affine, linalg, scf, tensor
from lamina.dialects._shaped.extents import is_size, ranked
from lamina.dialects.affine.algebra import Indices
from lamina.ir.affine_linear import linear_form
from lamina.rewrite import replace
from lamina.spec import LoopLike, constant_int, same_index
from lamina.transforms.linalg.tiling import Nest
from lamina.transforms.linalg.tiling_interface import IterationRange, Tileable, compute_tile


def fuse_slice(slice: tensor.ExtractSlice, value: ir.Value, dest: ir.Value | None = None) -> ir.Op:
    """Replace a slice of `value` by a tile of its producer, which writes to `dest` if given."""
    producer, b = value.op, ir.Builder.before(slice)
    if not isinstance(producer, Tileable) or not has_no_effects(producer):
        raise ir.Refusal("the producer cannot be computed tile by tile", value.loc)
    loops = _result_loops(producer, value)
    spans = {}
    for dim, (offset, size) in enumerate(zip(slice.offsets, slice.sizes, strict=True)):
        if not (same_index(offset, 0) and is_size(size, value, dim)):
            if (loop := loops[dim]) is None or not slice.has_unit_strides:
                raise ir.Refusal("the slice is not a tile of its producer", slice.loc)
            spans[loop] = IterationRange(offset, size)
    outputs = list(producer.destinations)
    outputs[value.index] = dest or outputs[value.index]
    tile = compute_tile(b, producer, spans, outputs)
    part = tile.parts[value.index][0]
    if part.type is not slice.result.type:
        whole = ranked(part).with_shape(slice.static_sizes)
        part = part if part.type is whole else b(tensor.Cast(part, whole))
    if slice.dropped_dims:
        zeros, dropped = [0] * len(loops), slice.dropped_dims
        part = b(tensor.ExtractSlice.build(part, zeros, slice.sizes, dropped=dropped))
    replace(slice, part)
    return tile.op


def _result_loops(op: Tileable, result: ir.Value) -> list[int | None]:
    """Return the loop that indexes each dimension of a result, or None where no one loop does."""
    if not isinstance(op, linalg.Structured):
        return [d if d < len(op.outer_order) else None for d in range(ranked(result).rank)]
    map = op.indexing_maps[op.tied_operand(result)]
    return list(map.positions) if map.is_projected_permutation() else [None] * len(map.results)


def fuse_into(producer: ir.Op, container: ir.Op) -> list[ir.Op]:
    """Recompute the producer at each of its uses in the container, and return the new ops."""
    if not has_no_effects(producer) or producer.contains(container):
        raise ir.Refusal(f"'{producer.name}' cannot be computed again elsewhere", producer.loc)
    fused = []
    for value in producer.results:
        for use in value.uses:
            if use.op is container and isinstance(container, scf.Forall):
                fused += _fuse_shared_output(container, use.index)
        for user in value.users:
            if user is container or not container.contains(user):
                continue
            if isinstance(user, tensor.ExtractSlice):
                with ir.Attempt():
                    fused.append(fuse_slice(user, value))
                    continue
            anchor = user.parent_op if isinstance(user.parent_op, scf.InParallel) else user
            fused.append(copy := ir.Builder.before(anchor).clone(producer))
            new = copy.results[value.index]
            ir.edit.set_operands(user, [new if v is value else v for v in user.operands])
    if not fused:
        raise ir.Refusal(f"'{producer.name}' has no use in '{container.name}'", producer.loc)
    if is_dead(producer):
        ir.edit.erase(producer)
    return fused


def _fuse_shared_output(loop: scf.Forall, operand: int) -> list[ir.Op]:
    position = operand - loop.destination_span.start
    shared, value = loop.iter_args[position], loop.operands[operand]
    slices = [user for user in shared.users if isinstance(user, tensor.ExtractSlice)]
    updates = [user for user in shared.users if isinstance(user, tensor.ParallelInsertSlice)]
    others = {*shared.users} - {*slices, *updates}
    if (
        len(slices) == len(updates) == 1
        and all(isinstance(user, tensor.Dim) for user in others)
        and slices[0].has_box_of(updates[0])
        and _covers_once(loop, slices[0])
    ):
        return [_fuse_init(loop, operand, slices[0])]
    return [fuse_slice(slice, value) for slice in slices]


def _fuse_init(loop: LoopLike, operand: int, slice: tensor.ExtractSlice) -> ir.Op:
    """Fuse the producer of a loop's init operand into the loop.

    Together, the iterations must take each part of the carried tensor exactly once, through
    `slice`.
    """
    value = loop.operands[operand]
    fused = fuse_slice(slice, value, slice.source)
    assert isinstance(value.op, Tileable)
    ir.edit.set_operand(loop, operand, value.op.destinations[value.index])
    return fused


def _covers_once(loop: scf.Forall, slice: tensor.ExtractSlice) -> bool:
    """Whether the slices of all iterations partition a tensor of static shape."""
    indices, shape = Indices(), ranked(slice.source).shape
    unseen = dict(zip(map(indices.expr, loop.induction_vars), loop.bounds, strict=True))
    for offset, size, extent in zip(slice.offsets, slice.sizes, shape, strict=True):
        start = indices.expr(offset)
        match list(linear_form(start).items()):
            case [] if same_index(size, extent):
                pass
            case [(variable, stride)] if variable in unseen and extent >= 0:
                lower, upper, step = map(constant_int, unseen.pop(variable))
                lengths = [indices.expr(size)]
                if isinstance(size, ir.Value) and isinstance(size.op, affine.Min):
                    lengths = indices.results(size.op.application)
                allowed = [ir.as_expr(stride), extent - start]
                if (lower, upper, step) != (0, -(-extent // stride), 1) or not all(
                    any(not linear_form(n - full) for full in allowed) for n in lengths
                ):
                    return False
            case _:
                return False
    return not unseen and slice.has_unit_strides


def fuse_producers(nest: Nest, *, into_outputs: bool) -> None:
    """Fuse the producers of a newly tiled op's operands into its nest, transitively.

    Set `into_outputs` if the iterations write disjoint parts of the outputs. The producers of the
    outputs' initial values are then fused too.
    """
    outer, pending = nest.loops[0], list[ir.Op]([nest.inner])
    carried = {value: at for at, value in enumerate(nest.loops[-1].iter_args)}
    while pending:
        for operand in dict.fromkeys(pending.pop().operands):
            if not isinstance(slice := operand.op, tensor.ExtractSlice):
                continue
            if not outer.contains(slice):
                continue
            with ir.Attempt():
                if slice.source in carried and into_outputs:
                    index = len(outer.operands) - len(carried) + carried[slice.source]
                    producer = outer.operands[index].op
                    pending.append(_fuse_init(outer, index, slice))
                else:
                    producer = slice.source.op
                    pending.append(fuse_slice(slice, slice.source))
                if producer and is_dead(producer):
                    ir.edit.erase(producer)
