"""Folds a pad, a slice or a transpose into the `linalg.pack` or `linalg.unpack` next to it."""

from collections.abc import Sequence

from lamina import ir
from lamina.dialects import linalg, tensor
from lamina.dialects._shaped.extents import ranked
from lamina.rewrite import Outcome, Rewriter, RuleSet
from lamina.spec import Index, constant_of, same_index
from lamina.transforms.linalg.padding import blank_result, uniform_padding

RULES = RuleSet()
_Layout = tuple[Sequence[int], Sequence[Index], Sequence[int]]


def _has_same_tiles(op: linalg.Relayout, plain: ir.Value) -> bool:
    """Whether another unpacked tensor is known to pack to the same shape as the op's."""
    packed = op.packed_shape(ranked(plain).shape)
    return ir.DYNAMIC not in packed and packed == ranked(op.packed).shape


@RULES.add(linalg.Pack)
def _pack_of_pad(op: linalg.Pack, rw: Rewriter) -> Outcome:
    pad = op.source.op
    if not isinstance(pad, tensor.Pad) or pad.nofold or (value := pad.padding_value) is None:
        return None
    given, known = op.padding_value, constant_of(value)
    is_same = given is None or given is value or (known and constant_of(given) is known)
    if is_same and all(same_index(n, 0) for n in pad.low) and _has_same_tiles(op, pad.source):
        layout = op.inner_dims_pos, op.inner_tiles
        padding = uniform_padding(rw, pad)
        return linalg.Pack.build(pad.source, op.dest, *layout, padding, op.outer_dims_perm)
    return None


@RULES.add(tensor.ExtractSlice)
def _slice_of_unpack(op: tensor.ExtractSlice, rw: Rewriter) -> Outcome:
    unpack = op.source.op
    if not isinstance(unpack, linalg.Unpack) or ranked(op.result).rank != len(op.offsets):
        return None
    is_leading = op.has_unit_strides and all(same_index(offset, 0) for offset in op.offsets)
    if not is_leading or not _has_same_tiles(unpack, op.result):
        return None
    layout = unpack.inner_dims_pos, unpack.inner_tiles, unpack.outer_dims_perm
    return linalg.Unpack.build(unpack.source, blank_result(rw, op), *layout)


def _inverse(order: Sequence[int]) -> list[int]:
    return sorted(range(len(order)), key=order.__getitem__)


def _renamed(op: linalg.Relayout, names: Sequence[int]) -> _Layout:
    """Return the op's layout for an unpacked tensor in which its dimension `d` is `names[d]`."""
    inner, outer = ([names[dim] for dim in dims] for dims in (op.inner_dims_pos, op.outer_order))
    return inner, op.inner_tiles, outer


def _reordered(op: linalg.Relayout, order: Sequence[int]) -> _Layout | None:
    """Return the layout of the permuted packed tensor, or None unless the tiles stay innermost."""
    rank = len(op.outer_order)
    if max(order[:rank], default=-1) >= rank:
        return None
    inner = [at - rank for at in order[rank:]]
    outer = [op.outer_order[at] for at in order[:rank]]
    return [op.inner_dims_pos[at] for at in inner], [op.inner_tiles[at] for at in inner], outer


@RULES.add(linalg.Pack, linalg.Unpack)
def _relayout_of_transpose(op: linalg.Pack | linalg.Unpack, rw: Rewriter) -> Outcome:
    if not isinstance(turn := op.source.op, linalg.Transpose):
        return None
    if isinstance(op, linalg.Pack):
        dims, tiles, outer = _renamed(op, turn.permutation)
        return linalg.Pack.build(turn.input, op.dest, dims, tiles, op.padding_value, outer)
    layout = _reordered(op, _inverse(turn.permutation))
    return linalg.Unpack.build(turn.input, op.dest, *layout) if layout else None


@RULES.add(linalg.Transpose)
def _transpose_of_relayout(op: linalg.Transpose, rw: Rewriter) -> Outcome:
    source, (dest,) = op.input.op, op.outputs
    if isinstance(source, linalg.Unpack):
        layout = _renamed(source, _inverse(op.permutation))
        return linalg.Unpack.build(source.source, dest, *layout)
    if isinstance(source, linalg.Pack) and (found := _reordered(source, op.permutation)):
        return linalg.Pack.build(source.source, dest, *found[:2], source.padding_value, found[2])
    return None
