"""`linalg-block-pack-matmul`: packs the operands of each matmul into a blocked layout."""

from collections.abc import Sequence

from lamina import ir
from lamina.dialects import linalg
from lamina.rewrite import define_pass
from lamina.transforms.linalg.generalization import interchange
from lamina.transforms.linalg.relayout import pack, transpose_packed
from lamina.transforms.linalg.vectorization import summed_factors


def _loops(op: linalg.Structured) -> list[int]:
    """Return the loops m, n and k of a product of matrices, which may have a batch."""
    maps = op.indexing_maps
    if len(maps) == 3 and all(x.is_projected_permutation() for x in maps) and summed_factors(op):
        lhs, rhs, output = (x.dims for x in maps)
        roles = lhs & output - rhs, rhs & output - lhs, lhs & rhs - output
        if all(len(role) == 1 for role in roles):
            return [min(role) for role in roles]
    raise ir.Refusal("it is no product of matrices", op.loc)


def _oriented(
    op: linalg.Structured, operand: int, loops: Sequence[int], outer: bool, inner: bool
) -> linalg.Structured:
    """Order a packed operand by two loops. `outer` transposes its blocks, `inner` their insides."""
    old = op.operands[operand].op
    assert isinstance(old, linalg.Pack)
    walked = op.indexing_maps[operand].positions[: len(old.outer_order)]
    dims = [*map(walked.index, loops)]
    order = [dim for dim in range(len(walked)) if dim not in dims] + dims[:: -1 if outer else 1]
    within = [old.inner_dims_pos.index(dim) for dim in dims[:: -1 if inner else 1]]
    return transpose_packed(old, op, order, within)[0]


@define_pass("linalg-block-pack-matmul")
def block_pack(
    root: ir.Op,
    *,
    block_factors: tuple[int, ...] = (),
    allow_padding: bool = True,
    mnk_padded_multiples: tuple[int, ...] = (),
    mnk_order: tuple[int, ...] = (0, 1, 2),
    lhs_transpose_outer_blocks: bool = False,
    lhs_transpose_inner_blocks: bool = False,
    rhs_transpose_outer_blocks: bool = True,
    rhs_transpose_inner_blocks: bool = True,
) -> None:
    """Pack the operands of each product of matrices on tensors into blocks of m, n and k."""
    multiples = mnk_padded_multiples or (1, 1, 1)
    if {len(block_factors), len(multiples)} != {3} or min(*block_factors, *multiples) < 1:
        raise ir.Error("block-factors and mnk-padded-multiples each take three positive numbers")
    if sorted(mnk_order) != [0, 1, 2]:
        raise ir.Error("mnk-order takes a permutation of 0, 1 and 2")
    sizes = [-(-size // each) * each for size, each in zip(block_factors, multiples, strict=True)]
    for op in list(root.collect(linalg.Structured)):
        with ir.Attempt():
            loops, extents = _loops(op), op.static_loop_sizes
            fits = all(
                extents[x] > 0 and extents[x] % n == 0 for x, n in zip(loops, sizes, strict=True)
            )
            if not fits and not allow_padding:
                raise ir.Refusal("the blocks do not divide the sizes", op.loc)
            batch = [loop for loop in range(len(extents)) if loop not in loops]
            op = interchange(op, [*batch, *(loops[mnk_order.index(at)] for at in range(3))])
            m, n, k = loops = [len(batch) + place for place in mnk_order]
            op = pack(op, dict(sorted(zip(loops, sizes, strict=True))))
            op = _oriented(op, 0, (m, k), lhs_transpose_outer_blocks, lhs_transpose_inner_blocks)
            _oriented(op, 1, (k, n), rhs_transpose_outer_blocks, rhs_transpose_inner_blocks)
