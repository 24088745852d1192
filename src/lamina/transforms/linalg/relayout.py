"""Running a structured op on packed operands, and lowering `linalg.pack` and `linalg.unpack`."""

from collections.abc import Mapping, Sequence

from lamina import ir
from lamina.analysis.effects import is_pure
from lamina.dialects import affine, arith, linalg, tensor
from lamina.dialects._shaped.extents import ranked, sizes
from lamina.rewrite import replace
from lamina.spec import Index, as_value, constant, static_if_known
from lamina.transforms.linalg.generalization import as_generic
from lamina.transforms.linalg.padding import leading_part, pad_to, typed_sizes
from lamina.transforms.linalg.vectorization import summed_factors

d0, d1 = ir.affine_dims(2)


def strip_mined(op: linalg.Relayout) -> list[list[int]]:
    """Return, for each unpacked dimension, the packed dimensions that it is split into."""
    rank = len(op.outer_order)
    inner = {dim: [rank + at] for at, dim in enumerate(op.inner_dims_pos)}
    return [[op.outer_order.index(dim), *inner.get(dim, [])] for dim in range(rank)]


def _order_and_groups(op: linalg.Relayout) -> tuple[list[int], list[list[int]]]:
    groups = strip_mined(op)
    order = [dim for group in groups for dim in group]
    return order, [[order.index(dim) for dim in group] for group in groups]


def lower_pack(op: linalg.Pack) -> tuple[tensor.Pad, tensor.ExpandShape, linalg.Transpose]:
    b, (order, groups) = ir.Builder.before(op), _order_and_groups(op)
    packed, extents = typed_sizes(b, op.dest), list[Index]()
    for outer, *inner in strip_mined(op):
        extents.append(packed[outer])
        for tile in inner:
            product = affine.apply(b, d0 * d1, packed[outer], packed[tile])
            is_static = isinstance(packed[outer], int) and isinstance(packed[tile], int)
            extents[-1] = product if is_static else as_value(b, product)
    value = op.padding_value or constant(b, 0, ranked(op.source).element_type)
    pad = pad_to(b, op.source, extents, value)
    expand = b.insert(tensor.ExpandShape.build(pad.result, groups, [packed[d] for d in order]))
    inverse = [order.index(dim) for dim in range(len(order))]
    transpose = b.insert(linalg.Transpose.build(expand.result, op.dest, inverse))
    replace(op, transpose)
    return pad, expand, transpose


def lower_unpack(
    op: linalg.Unpack,
) -> tuple[tensor.Empty, linalg.Transpose, tensor.CollapseShape, tensor.ExtractSlice]:
    b, (order, groups) = ir.Builder.before(op), _order_and_groups(op)
    packed, element = typed_sizes(b, op.source), ranked(op.source).element_type
    empty = b.insert(tensor.Empty.build([packed[dim] for dim in order], element))
    transpose = b.insert(linalg.Transpose.build(op.source, empty.result, order))
    collapse = b.insert(tensor.CollapseShape.build(transpose.results[0], groups))
    part = leading_part(b, collapse.result, op.dest)
    replace(op, linalg.Copy.build(part.result, op.dest))
    return empty, transpose, collapse, part


def _pack(
    b: ir.Builder,
    source: ir.Value,
    tiles: Mapping[int, Index],
    padding: ir.Value | None,
    outer_order: Sequence[int] = (),
) -> linalg.Pack:
    counts = sizes(b, source)
    for dim, tile in tiles.items():
        counts[dim] = affine.apply(b, d0.ceildiv(d1), counts[dim], tile)
    shape = [*(counts[dim] for dim in outer_order or range(len(counts))), *tiles.values()]
    blank = b(tensor.Empty.build(shape, ranked(source).element_type))
    layout = list(tiles), list(tiles.values())
    return b.insert(linalg.Pack.build(source, blank, *layout, padding, outer_order))


def _unpack_like(b: ir.Builder, packed: ir.Value, pack: linalg.Pack) -> linalg.Unpack:
    layout = pack.inner_dims_pos, pack.inner_tiles, pack.outer_dims_perm
    return b.insert(linalg.Unpack.build(packed, pack.source, *layout))


def pack(op: linalg.Structured, tiles: Mapping[int, Index]) -> linalg.Structured:
    """Pack an op's operands, splitting each given loop into a tile loop and a new innermost one."""
    if not op.is_on_tensors or any(op.collect(linalg.Index)):
        raise ir.Refusal("only an op on tensors that uses no indices can be packed", op.loc)
    b, extents = ir.Builder.before(op), op.static_loop_sizes
    tiles = {loop: static_if_known(tile) for loop, tile in tiles.items()}
    ragged = {
        loop
        for loop, tile in tiles.items()
        if tile != 1 and (not isinstance(tile, int) or extents[loop] < 0 or extents[loop] % tile)
    }
    if ragged and not all(
        is_pure(x) and not any(x.collect(tensor.Extract)) for x in op.body.entry.ops
    ):
        raise ir.Refusal("the body could fail on the zeros that fill the last tiles", op.loc)
    for loop in ragged:
        if op.iterator_types[loop] == "reduction" and not _ignores_zeros(op, loop):
            raise ir.Refusal(f"padding loop {loop} with zeros would change the result", op.loc)
    inner = dict(zip(tiles, ir.affine_dims(len(tiles), len(extents)), strict=True))
    operands, maps, packs = list(op.operands), [], {}
    for index, (operand, map) in enumerate(zip(op.operands, op.indexing_maps, strict=True)):
        loops = [loop for loop in tiles if loop in map.dims]
        for loop in loops:
            if [expr for expr in map.results if loop in expr.dims] != [ir.AffineDim(loop)]:
                raise ir.Refusal(f"loop {loop} is not one plain subscript of an operand", op.loc)
        results = [*map.results, *(inner[loop] for loop in loops)]
        maps.append(ir.AffineMap.of(len(extents) + len(tiles), results))
        if loops:
            padding = constant(b, 0, ir.element_type(operand.type)) if ragged & {*loops} else None
            layout = {map.positions.index(loop): tiles[loop] for loop in loops}
            packs[index] = _pack(b, operand, layout, padding)
            operands[index] = packs[index].result
    iterators = [*op.iterator_types, *(op.iterator_types[loop] for loop in tiles)]
    packed = b.insert(as_generic(op, operands, maps, iterators))
    replace(
        op,
        [
            _unpack_like(b, result, packs[index]).result if index in packs else result
            for index, result in zip(op.destination_span, packed.results, strict=True)
        ],
    )
    return packed


def _ignores_zeros(op: linalg.Structured, loop: int) -> bool:
    """Whether padding the inputs with zeros along a reduction loop leaves the outputs unchanged.

    Each output must be a sum of products with a padded factor. For floats both factors must be
    padded, since zero times an infinity is NaN.
    """

    def is_padded(value: ir.Value) -> bool:
        while isinstance(value.op, arith.Cast) and not isinstance(value.op, arith.Bitcast):
            value = value.op.operands[0]
        return value.owner is op.body.entry and loop in op.indexing_maps[value.index].dims

    def adds_zero(output: int) -> bool:
        factors = summed_factors(op, output)
        is_float = factors and isinstance(factors[0].type, ir.FloatType)
        return bool(factors) and (all if is_float else any)(map(is_padded, factors or ()))

    return all(map(adds_zero, range(len(op.outputs))))


def transpose_packed(
    old: linalg.Pack, op: linalg.Structured, outer: Sequence[int], inner: Sequence[int]
) -> tuple[linalg.Structured, linalg.Pack, linalg.Unpack | None]:
    """Permute the outer and the inner dimensions of a packed operand, preserving the results."""
    rank, tiles = len(old.outer_order), old.inner_tiles
    outer, inner = outer or range(rank), inner or range(len(tiles))
    if (sorted(outer), sorted(inner)) != (list(range(rank)), list(range(len(tiles)))):
        raise ir.Refusal("these are not permutations of the packed dimensions", old.loc)
    if not old.result.has_one_use or old.result not in op.operands:
        raise ir.Refusal(f"the pack must have '{op.name}' as its only use", old.loc)
    index, b = op.operands.index(old.result), ir.Builder.before(op)
    layout = {old.inner_dims_pos[at]: tiles[at] for at in inner}
    new = _pack(b, old.source, layout, old.padding_value, [old.outer_order[at] for at in outer])
    operands, maps = list(op.operands), list(op.indexing_maps)
    order = [*outer, *(rank + at for at in inner)]
    operands[index] = new.result
    maps[index] = maps[index].with_results([maps[index].results[at] for at in order])
    permuted, unpack = b.insert(as_generic(op, operands, maps)), None
    if result := op.tied_result(index):
        for user in result.users:
            if not isinstance(user, linalg.Unpack) or not user.has_layout_of(old):
                raise ir.Refusal("a packed result may only be unpacked", user.loc)
            fields = new.layout_fields(new.inner_dims_pos, new.inner_tiles, new.outer_dims_perm)
            unpack = user.rebuilt(source=permuted.results[result.index], **fields)
            replace(user, unpack)
    replace(op, permuted)
    ir.edit.erase(old)
    return permuted, new, unpack
