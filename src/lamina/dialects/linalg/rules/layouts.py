"""Rules for transposes, broadcasts, packs and unpacks."""

from lamina import ir
from lamina.dialects import linalg, tensor
from lamina.dialects._shaped.casting import cast_to, replacing, uncast
from lamina.dialects._shaped.extents import ranked
from lamina.dialects.linalg.relayout import Relayout
from lamina.dialects.linalg.structured import shape_of
from lamina.rewrite import Outcome, Rewriter, canonical_rules
from lamina.spec import DestinationStyle, Index, constant_int, unmixed

rule = canonical_rules("linalg").add


@rule(linalg.Transpose)
def join_transposes(op: linalg.Transpose, rw: Rewriter) -> Outcome:
    inner = op.input.op
    if not isinstance(inner, linalg.Transpose):
        return None
    return op.build(inner.input, op.init, [inner.permutation[dim] for dim in op.permutation])


@rule(linalg.Broadcast)
def join_broadcasts(op: linalg.Broadcast, rw: Rewriter) -> Outcome:
    inner = op.input.op
    if not isinstance(inner, linalg.Broadcast):
        return None
    kept = [dim for dim in range(ranked(op.init).rank) if dim not in op.dimensions]
    added = sorted([*op.dimensions, *(kept[dim] for dim in inner.dimensions)])
    return op.build(inner.input, op.init, added)


@rule(linalg.Pack)
def drop_needless_padding(op: linalg.Pack, rw: Rewriter) -> Outcome:
    if op.padding_value is None or not op.has_whole_tiles:
        return None
    op.update(padding_value=None)
    return True


@rule(Relayout)
def undo_relayout(op: Relayout, rw: Rewriter) -> Outcome:
    """As the ops' folds do, where the types take a cast."""
    original = op.fold()
    return cast_to(rw, original, op.dest.type) if isinstance(original, ir.Value) else None


@rule(Relayout)
def sharpen_relayout(op: Relayout, rw: Rewriter) -> Outcome:
    """A tile is static exactly if the packed type says so."""
    source, dest = uncast(op.source), uncast(op.dest)
    packed, rank = uncast(op.packed), len(shape_of(op.plain))
    tiles: list[Index] = []
    for tile, extent in zip(op.inner_tiles, shape_of(packed)[rank:], strict=True):
        known = constant_int(tile) or 0
        is_free = isinstance(op, linalg.Pack) and isinstance(dest.op, tensor.Empty) and known > 0
        tiles.append(extent if extent != ir.DYNAMIC else known if is_free else tile)
    if (source, dest, tiles) == (op.source, op.dest, op.inner_tiles):
        return None
    if isinstance(op, linalg.Pack):
        shape = *shape_of(dest)[:rank], *unmixed(tiles)[0]
        dest = cast_to(rw, dest, ranked(dest).with_shape(shape))
    layout = op.layout_fields(op.inner_dims_pos, tiles, op.outer_dims_perm)
    return replacing(rw, op, op.rebuilt(source=source, dest=dest, result=dest.type, **layout))


@rule(Relayout)
def skip_overwritten_dest(op: Relayout, rw: Rewriter) -> Outcome:
    writer = op.dest.op
    if not isinstance(writer, DestinationStyle) or not op.dest.has_one_use:
        return None
    op.update(dest=writer.operands[writer.tied_operand(op.dest)])
    return True
