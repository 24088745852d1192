"""Nests that are contractions become linalg ops, and so get the register-tile kernel."""

from collections.abc import Sequence
from typing import NamedTuple

from lamina import ir
from lamina.analysis.effects import is_pure
from lamina.dialects import affine, linalg, memref
from lamina.ir.affine_linear import simplify
from lamina.kernels.geometry import (
    ContractionLoops,
    has_polynomials,
    has_vector_body,
    is_plain_contraction,
)
from lamina.ranges.accesses import Subscripts
from lamina.ranges.dependences import Dependences, MayAlias
from lamina.schedule.auto.grouping import FROM_TENSORS, IN_WRITTEN_ORDER
from lamina.spec import Index
from lamina.transforms.affine.nests import band_of, new_if, new_loop, set_bounds

#: The number of rows in each block of a triangular contraction.
_BLOCK = 24


class _Operand(NamedTuple):
    access: affine.Load | affine.Store
    #: For each dimension, the loop that indexes it, if any, and the index when that loop is at 0.
    dims: Sequence[tuple[int | None, ir.AffineExpr]]


def _operand(
    op: affine.Load | affine.Store, band: Sequence[affine.For], indices: Subscripts
) -> _Operand:
    dims = []
    for expr in indices.results(op.subscripts):
        steps = {n: indices.step_of(expr, loop.induction_var) for n, loop in enumerate(band)}
        moving = [n for n, step in steps.items() if step != 0]
        if len(moving) > 1 or (moving and steps[moving[0]] != 1):
            raise ir.Refusal("a subscript is not one loop's variable")
        origin = expr - indices.expr(band[moving[0]].induction_var) if moving else expr
        dims.append((moving[0] if moving else None, simplify(origin)))
    loops = [loop for loop, _ in dims if loop is not None]
    if len({*loops}) < len(loops) or memref.type_of(op.memref).strided is None:
        raise ir.Refusal("a loop walks two dimensions")
    return _Operand(op, dims)


def _operands(
    band: Sequence[affine.For], may_alias: MayAlias
) -> tuple[Subscripts, list[_Operand], affine.Load]:
    """Return the two inputs and the output, and the load of the latter."""
    found, ops = Dependences(band[:1], may_alias), band[-1].body.entry.ops[:-1]
    loads, stores = (
        [op for op in ops if isinstance(op, kind)] for kind in (affine.Load, affine.Store)
    )
    others = [op for op in ops if op not in (*loads, *stores)]
    variables = {loop.induction_var for loop in band}
    if len(loads) != 3 or len(stores) != 1 or any(loop.step != 1 for loop in band):
        raise ir.Refusal("the nest is no contraction")
    if any(op.regions or not is_pure(op) or not variables.isdisjoint(op.operands) for op in others):
        raise ir.Refusal("the body does more than arithmetic")
    *inputs, output = (_operand(op, band, found.indices) for op in (*loads, *stores))
    totals = [
        x for x in inputs if x.access.memref is output.access.memref and x.dims == output.dims
    ]
    if len(totals) != 1 or any(band[0].defines(x.access.memref) for x in inputs):
        raise ir.Refusal("the nest does not add to its output")
    inputs.remove(totals[0])
    factors = [x.access for x in inputs]
    if found.find(lambda first, _: "true" if first.op in factors else None):
        raise ir.Refusal("an input overlaps the output")
    if found.find(lambda *_: _other_element(found, band, output)):
        raise ir.Refusal("the output's elements may share memory")
    assert isinstance(totals[0].access, affine.Load)
    return found.indices, [*inputs, output], totals[0].access


def _other_element(found: Dependences, band: Sequence[affine.For], output: _Operand) -> str:
    kept = [band[loop].induction_var for loop, _ in output.dims if loop is not None]
    return (
        " or ".join(map("{} != {}".format, found.names("x", kept), found.names("y", kept)))
        or "false"
    )


def _index(b: ir.Builder, indices: Subscripts, exprs: Sequence[ir.AffineExpr]) -> Index:
    return affine.minimum(b, exprs, *indices.values)


def _raise(band: Sequence[affine.For], may_alias: MayAlias) -> None:
    indices, operands, total = _operands(band, may_alias)
    ranges = [[*map(indices.results, loop.applications)] for loop in band]
    if any(len(starts) != 1 for starts, _ in ranges):
        raise ir.Refusal("a loop has several lower bounds")
    lengths = [[stop - starts[0] for stop in stops] for starts, stops in ranges]
    branch = new_if(ir.Builder.before(band[0]), indices, [n - 1 for own in lengths for n in own])
    b, views, maps = ir.Builder.before(branch.then_block.terminator), [], []
    for access, dims in operands:
        offsets = [
            _index(b, indices, [at if n is None else at + ranges[n][0][0]]) for n, at in dims
        ]
        sizes = [1 if n is None else _index(b, indices, lengths[n]) for n, _ in dims]
        dropped = frozenset(dim for dim, (n, _) in enumerate(dims) if n is None)
        views.append(b(memref.SubView.build(access.memref, offsets, sizes, dropped=dropped)))
        maps.append(ir.AffineMap.selecting(len(band), [n for n, _ in dims if n is not None]))
    if len(maps[0].dims | maps[1].dims | maps[2].dims) < len(band):
        raise ir.Refusal("a loop walks no operand")

    def body(b: ir.Builder, elements: Sequence[ir.Value]) -> list[ir.Value]:
        loads = operands[0].access, operands[1].access, total
        mapping = {load.results[0]: x for load, x in zip(loads, elements, strict=True)}
        for op in band[-1].body.entry.ops[:-1]:
            if not isinstance(op, affine.Load | affine.Store):
                b.clone(op, mapping)
        stored = operands[2].access.operands[0]
        return [mapping.get(stored, stored)]

    kinds = ["parallel" if n in maps[2].dims else "reduction" for n in range(len(band))]
    op = b.insert(linalg.Generic.build(views[:2], views[2:], maps, kinds, body))
    if not is_plain_contraction(op) or not has_vector_body(op) or has_polynomials(op):
        raise ir.Refusal("the nest is no contraction")
    if not all(ContractionLoops.of(op).own) or kinds.count("reduction") > 1:
        raise ir.Refusal("the nest has no two inputs to reuse, or several sums")
    floats = [x for x in op.body.entry.ops if hasattr(x, "fastmath")]
    if not all({"reassoc", "contract"} <= {*x.fastmath} or "fast" in x.fastmath for x in floats):
        ir.set_attr(op, IN_WRITTEN_ORDER, ir.UNIT)
    ir.set_attr(op, FROM_TENSORS, ir.UNIT)  # Its output overlaps no input.
    ir.edit.erase(band[0])


def _in_blocks(band: Sequence[affine.For], ragged: int, may_alias: MayAlias) -> list[affine.For]:
    """Tile a triangular nest into blocks of rows, and raise each block's rectangular part.

    Return the nests that remain for the triangular corners beside the rectangle.
    """
    _operands(band, may_alias)
    indices, outer = Subscripts(), band[0]
    (starts, stops), (lows, highs) = (
        map(indices.results, x.applications) for x in (outer, band[ragged])
    )
    if len(lows) != 1 or len(highs) != 1:
        raise ir.Refusal("a loop has several bounds")
    blocks = new_loop(ir.Builder.before(outer), indices, starts, stops, _BLOCK)
    corner, own = indices.expr(blocks.induction_var), indices.expr(outer.induction_var)

    def extreme(bound: ir.AffineExpr, sign: int) -> ir.AffineExpr:
        if (step := indices.step_of(bound, outer.induction_var)) is None:
            raise ir.Refusal("a bound is not linear")
        return simplify(bound + (corner + (_BLOCK - 1) * (step * sign > 0) - own) * step)

    low, high = extreme(lows[0], 1), extreme(highs[0], -1)
    ir.move_before(outer, blocks.body.entry.terminator)
    set_bounds(outer, indices, [corner], [corner + _BLOCK, *stops])
    corners = []
    for place, is_needed, ends in (
        (ir.Builder.before(outer), low != simplify(lows[0]), ([*lows], [low, *highs])),
        (ir.Builder.after(outer), high != simplify(highs[0]), ([low, high], [*highs])),
    ):
        if is_needed:
            corners.append(copy := place.clone(outer))
            renamed = outer.induction_var, indices.expr(copy.induction_var)
            set_bounds(
                band_of(copy)[ragged],
                indices,
                *([indices.substituted(x, *renamed) for x in end] for end in ends),
            )
    set_bounds(band[ragged], indices, [low], [high])
    _raise(band, may_alias)
    return corners


def raise_contraction(loop: affine.For, may_alias: MayAlias) -> list[affine.For]:
    """Raise a nest to a linalg contraction, or raise `ir.Refusal` if it is not one.

    Return the nests that remain for the corners, if the contraction is triangular.
    """
    if len(band := band_of(loop)) < 3:
        raise ir.Refusal("the nest is no contraction")
    ragged = [n for n, inner in enumerate(band) if any(map(loop.defines, inner.operands))]
    if not ragged:
        _raise(band, may_alias)
        return []
    inner = {x for x in band[ragged[0]].operands if loop.defines(x)}
    if len(ragged) > 1 or inner != {loop.induction_var}:
        raise ir.Refusal("the bounds depend on each other in several ways")
    return _in_blocks(band, ragged[0], may_alias)
