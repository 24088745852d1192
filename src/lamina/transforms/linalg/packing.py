"""Packing: copying an operand into panels that a vectorized loop reads in order."""

from collections.abc import Sequence

from lamina import ir
from lamina.dialects import affine, linalg, tensor, vector
from lamina.rewrite import replace
from lamina.spec import Index, as_value, constant
from lamina.transforms.loops.building import Values, loop_nest

d0, d1 = ir.affine_dims(2)


def pack_input(
    op: linalg.Structured, operand: int, loop: int, width: int, most_trips: Sequence[int]
) -> tuple[linalg.Pack, linalg.Generic]:
    """Makes the op read an input from zero-padded panels that are `width` wide along `loop`.

    Within a panel, dimensions come in the order of the op's loops, so any transposition that the
    indexing map holds is done while packing. `most_trips` bounds each loop, or is DYNAMIC: bounded
    panels have a static size, so that one buffer can serve every tile.
    """
    source, map = op.inputs[operand], op.indexing_maps[operand]
    if not ir.is_tensor(source.type) or not map.is_projected_permutation(allow_zeros=True):
        raise ir.Refusal("only a tensor that is indexed by plain loops can be packed", op.loc)
    b, loops, dim = ir.Builder.before(op), map.positions, map.positions.index(loop)
    order = sorted(range(len(loops)), key=lambda d: (d != dim, loops[d] is not None, loops[d]))
    sizes = tensor.sizes(b, source)
    capacity = [
        size
        if isinstance(size, int) or along is None or most_trips[along] < 0
        else most_trips[along]
        for size, along in zip(sizes, loops, strict=True)
    ]

    def panel_sizes(extents: Sequence[Index]) -> list[Index]:
        count = affine.apply(b, d0.ceildiv(width), extents[dim])
        return [count, *(extents[d] for d in order[1:]), width]

    element = ir.element_type(source.type)
    panels = b(tensor.Empty.build(panel_sizes(capacity), element))
    if capacity != sizes:
        panels = b(tensor.ExtractSlice.build(panels, [0] * (len(order) + 1), panel_sizes(sizes)))
    pack = b.insert(
        linalg.Pack.build(source, panels, [dim], [width], constant(b, 0, element), order)
    )
    inputs, maps, along = list(op.inputs), list(op.indexing_maps), ir.AffineDim(loop)
    inputs[operand] = pack.results[0]
    maps[operand] = map.with_results(
        [along // width, *(map.results[d] for d in order[1:]), along % width]
    )
    packed = linalg.Generic.build(
        inputs,
        op.outputs,
        maps,
        op.iterator_types,
        lambda b, args: b.clone_body(op.body.entry, args),
    )
    replace(op, packed)
    return pack, packed


def vectorize_pack(pack: linalg.Pack, lanes: int) -> None:
    """Rewrites a pack with one static tile as loops of vector copies, or of square transposes."""
    source, dest = pack.source, pack.dest
    if len(pack.inner_dims_pos) != 1 or not isinstance(width := pack.inner_tiles[0], int):
        raise ir.Refusal(
            "only a pack along one dimension, by a static size, is vectorized", pack.loc
        )
    assert isinstance(source.type, ir.TensorType)
    b, dim, rank = ir.Builder.before(pack), pack.inner_dims_pos[0], source.type.rank
    order, shape, element = (
        pack.outer_dims_perm or range(rank),
        source.type.shape,
        source.type.element_type,
    )
    padding = pack.padding_value or constant(b, 0, element)
    extents = tensor.sizes(b, source)
    extents[dim] = affine.apply(b, d0 * width, tensor.size(b, dest, order.index(dim)))
    # The vector's dimensions, in the source: it is read along the last that is not trivial.
    along = max([dim, *(d for d in range(rank) if shape[d] != 1)])
    if along == dim:
        block = {dim: width}
    else:
        side = lanes if width % lanes == 0 else width
        block = {dim: side, along: lanes if shape[along] < 0 else min(lanes, shape[along])}
    type = ir.VectorType(tuple(block.values()), element)
    divides = {
        d: shape[d] >= 0 and shape[d] % (width if d == dim else n) == 0 for d, n in block.items()
    }

    def copy(b: ir.Builder, at: Values, carried: Values) -> Values:
        reading = ir.AffineMap.selecting(rank, block)
        value = b(
            vector.TransferRead.build(source, at, type, padding, reading, [*divides.values()])
        )
        indices: list[Index] = [at[d] for d in order]
        indices[order.index(dim)] = affine.apply(b, d0 // width, at[dim])
        indices.append(0 if block[dim] == width else affine.apply(b, d0 % width, at[dim]))
        written, in_bounds = [rank], [True]
        if along != dim:
            value = b(vector.Transpose(value, [1, 0]))
            written, in_bounds = [order.index(along), rank], [divides[along], True]
        writing, values = (
            ir.AffineMap.selecting(rank + 1, written),
            [as_value(b, i) for i in indices],
        )
        return [b(vector.TransferWrite.build(value, carried[0], values, writing, in_bounds))]

    bounds = [(0, extent, block.get(d, 1)) for d, extent in enumerate(extents)]
    replace(pack, loop_nest(b, bounds, copy, [dest]))
