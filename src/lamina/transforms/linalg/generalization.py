"""Rewriting a structured op as a `linalg.generic`, and permuting or dropping its loops."""

from collections.abc import Sequence

from lamina import ir
from lamina.dialects import linalg, memref, tensor
from lamina.dialects._shaped.extents import ranked
from lamina.dialects.linalg.specialization import specialize_all
from lamina.rewrite import define_pass, replace
from lamina.spec import constant
from lamina.transforms.linalg.padding import typed_sizes


def as_generic(
    op: linalg.Structured,
    operands: Sequence[ir.Value] | None = None,
    maps: Sequence[ir.AffineMap] | None = None,
    iterators: Sequence[str] | None = None,
) -> linalg.Generic:
    """Build a generic op with the same body. Each argument that is omitted is taken from `op`."""
    operands, count = op.operands if operands is None else operands, len(op.inputs)
    return linalg.Generic.build(
        operands[:count],
        operands[count:],
        op.indexing_maps if maps is None else maps,
        op.iterator_types if iterators is None else iterators,
        lambda b, elements: b.clone_body(op.body.entry, elements),
    )


def gives_all_loop_sizes(maps: Sequence[ir.AffineMap]) -> bool:
    """Whether each loop is a plain subscript of some operand, whose shape then gives its size."""
    walked = {loop for map in maps for loop in map.positions}
    return all(walked.issuperset(range(map.dim_count)) for map in maps)


def _renumber_indices(op: linalg.Structured, loops: Sequence[int]) -> None:
    """Renumber the body's `linalg.index` ops. `loops` has the old number of each new loop.

    A loop that is not listed ran once, so its index becomes 0.
    """
    for index in op.collect(linalg.Index):
        if index.enclosing(linalg.Structured) is not op:
            continue
        if index.dim in loops:
            index.update(dim=loops.index(index.dim))
        else:
            replace(index, constant(ir.Builder.before(index), 0))


def _maps_over(op: linalg.Structured, loops: Sequence[int]) -> list[ir.AffineMap]:
    dims = [
        ir.AffineDim(loops.index(old)) if old in loops else 0
        for old in range(len(op.iterator_types))
    ]
    return [
        ir.AffineMap.of(len(loops), [expr.substitute(dims) for expr in map.results])
        for map in op.indexing_maps
    ]


def interchange(op: linalg.Structured, order: Sequence[int]) -> linalg.Generic:
    """Permute an op's loops, so that loop `i` of the new op is loop `order[i]` of the old."""
    if sorted(order) != list(range(len(op.iterator_types))):
        raise ir.Refusal(f"{list(order)} is not a permutation of the op's loops", op.loc)
    new = as_generic(op, None, _maps_over(op, order), [op.iterator_types[at] for at in order])
    replace(op, new)
    _renumber_indices(new, order)
    return new


def drop_unit_loops(op: linalg.Structured) -> bool:
    """Drop the loops that run once and the unit dimensions that they index. Return whether any."""
    loops = [loop for loop, size in enumerate(op.static_loop_sizes) if size != 1]
    if len(loops) == len(op.iterator_types):
        return False
    b, operands, maps = ir.Builder.before(op), list(op.operands), _maps_over(op, loops)
    boxes = {}
    for index, (operand, map) in enumerate(zip(op.operands, maps, strict=True)):
        dropped = frozenset(
            dim
            for dim, expr in enumerate(map.results)
            if expr is ir.AffineConstant(0) and ranked(operand).shape[dim] == 1
        )
        # Without a window of size 1, a subscript becomes a plain loop index. The operand may be
        # longer than that loop, so it is sliced to match.
        pairs = enumerate(zip(op.indexing_maps[index].positions, map.positions, strict=True))
        cut = {dim: loops[new] for dim, (old, new) in pairs if old is None and new is not None}
        if dropped or cut:
            slicer = tensor.ExtractSlice if ir.is_tensor(operand.type) else memref.SubView
            lengths, extents = typed_sizes(b, operand), op.loop_sizes(b) if cut else []
            lengths = [extents[cut[dim]] if dim in cut else n for dim, n in enumerate(lengths)]
            box = boxes[index] = [0] * len(map.results), lengths
            operands[index] = b(slicer.build(operand, *box, dropped=dropped))
            maps[index] = map.with_results(e for d, e in enumerate(map.results) if d not in dropped)
    new = b.insert(as_generic(op, operands, maps, [op.iterator_types[at] for at in loops]))
    _renumber_indices(new, loops)
    results = list(new.results)
    for at, (part, index) in enumerate(zip(new.results, op.destination_span, strict=False)):
        if index in boxes:
            results[at] = b(tensor.InsertSlice.build(part, op.operands[index], *boxes[index]))
    replace(op, results)
    return True


@define_pass("linalg-generalize-named-ops")
def generalize_named_ops(root: ir.Op) -> None:
    """Rewrite each named structured op as a linalg.generic."""
    for op in reversed(list(root.collect(linalg.Structured))):
        if not isinstance(op, linalg.Generic | linalg.Map):
            replace(op, as_generic(op))


@define_pass("linalg-specialize-generic-ops")
def specialize_generic_ops(root: ir.Op) -> None:
    """Rewrite each linalg.generic that does what a named op does as that op."""
    specialize_all(root.walk())
