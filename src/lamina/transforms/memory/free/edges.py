"""Inserts frees on the outgoing edges of branches that have several successors."""

from collections import Counter
from collections.abc import Sequence
from itertools import groupby

from lamina import ir
from lamina.dialects import cf
from lamina.spec import Branch
from lamina.transforms.memory.free.flags import Flag, free

#: A buffer, and whether to free it.
Free = tuple[ir.Value, Flag]
#: A branch, the index of one of its successors, and the frees on that edge.
EdgeFrees = tuple[Branch, int, Sequence[Free]]
#: Edges share cleanup blocks once separate blocks would repeat each free about this many times.
_MAX_REPEATS = 4


def free_on_edges(target: ir.Block, edges: Sequence[EdgeFrees]) -> None:
    counts = Counter(each for _, _, frees in edges for each in frees)
    if target.has_one_use:
        _free_all(ir.Builder.at_start(target, edges[0][0].loc), edges[0][2])
    elif counts.total() > _MAX_REPEATS * (len(counts) + len(edges)):
        _share_blocks(target, edges, counts)
    else:
        for branch, choice, frees in edges:
            block = _cleanup_block(target, frees, branch.loc, branch.flow(choice).sources)
            branch.set_successor(choice, block, ())


def _share_blocks(target: ir.Block, edges: Sequence[EdgeFrees], counts: Counter[Free]) -> None:
    """Route the edges through a tree of shared cleanup blocks, which keeps many early exits cheap.

    The most common frees are nearest to the target.
    """
    rank = {each: number for number, (each, _) in enumerate(counts.most_common())}
    blocks: dict[tuple[ir.Block, tuple[Free, ...]], ir.Block] = {}
    for branch, choice, frees in edges:
        block = target
        for _, group in groupby(sorted(frees, key=rank.__getitem__), counts.__getitem__):
            if (key := (block, tuple(group))) not in blocks:
                blocks[key] = _cleanup_block(*key, branch.loc)
            block = blocks[key]
        branch.set_successor(choice, block, branch.flow(choice).sources)


def _free_all(b: ir.Builder, frees: Sequence[Free]) -> None:
    for buffer, condition in frees:
        free(b, buffer, condition)


def _cleanup_block(
    target: ir.Block,
    frees: Sequence[Free],
    loc: ir.Location,
    values: Sequence[ir.Value] | None = None,
) -> ir.Block:
    """Create a block that performs the frees and then branches to `target` with `values`.

    If `values` is None, the block takes the target's arguments and forwards them.
    """
    block = ir.Block(target.argument_types if values is None else ())
    ir.edit.place_block(block, target.region, target)
    _free_all(b := ir.Builder.at_end(block, loc), frees)
    b.insert(cf.Br(target, block.arguments if values is None else values))
    return block
