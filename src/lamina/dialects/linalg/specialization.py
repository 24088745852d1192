"""Restates a `linalg.generic` as the named op that does exactly the same."""

from collections.abc import Hashable, Iterable, Iterator
from functools import cache
from typing import Any

from lamina import ir
from lamina.dialects import linalg
from lamina.dialects.linalg.elementwise import Pointwise
from lamina.dialects.linalg.named import Casting, Indexed, Named, maps_from_notation
from lamina.dialects.linalg.windows import Windowed
from lamina.ir.affine_linear import linear_form
from lamina.rewrite import replace
from lamina.spec import Commutative, constant_of, registry

#: No named op has a longer body.
_MAX_BODY_OPS = 12


@cache
def _named_ops() -> list[type[Named]]:
    ops = registry.loaded_ops().values()
    return [
        cls for cls in ops if issubclass(cls, Indexed | Pointwise) and cls.name != "linalg.fill"
    ]


def _tree(value: ir.Value, body: ir.Block) -> Hashable:
    """Return a key for what a body computes, in which commutative operands have no order."""
    op = value.op
    if constant_of(value) or value.block is not body or op is None:
        return constant_of(value) or (value.index if value.block is body else value)
    operands = [_tree(operand, body) for operand in op.operands]
    return op.blueprint(), frozenset(operands) if isinstance(op, Commutative) else tuple(operands)


def _body_key(op: linalg.Structured) -> Hashable:
    return _tree(op.body.entry.terminator.operands[0], op.body.entry)


def _windows(op: linalg.Generic, notation: str) -> dict[str, list[int]] | None:
    """Return the strides and dilations with which a notation has the op's maps, if any."""
    pattern, kinds = maps_from_notation(notation), op.iterator_types
    if [len(x.results) for x in pattern] != [len(x.results) for x in op.indexing_maps]:
        return None
    pairs, steps = set[tuple[int, int]](), {"strides": list[int](), "dilations": list[int]()}
    for wanted, given in zip(pattern, op.indexing_maps, strict=True):
        for model, expr in zip(wanted.results, given.results, strict=True):
            form = linear_form(expr)
            terms = [
                (kinds[x.position], x.position, n)
                for x, n in form.items()
                if isinstance(x, ir.AffineDim)
            ]
            loops = sorted(model.dims, key=lambda loop: loop not in pattern[-1].dims)
            if not len(form) == len(terms) == len(loops) or (len(loops) == 1 and terms[0][2] != 1):
                return None
            for loop, (_, own, factor), name in zip(loops, sorted(terms), steps, strict=False):
                pairs.add((loop, own))
                steps[name] += [factor] * (len(loops) == 2)
    summed = [own for loop, own in sorted(pairs) if loop not in pattern[-1].dims]
    is_renaming = len(pairs) == len({own for _, own in pairs}) == pattern[0].dim_count == len(kinds)
    keeps_order = summed == [loop for loop, kind in enumerate(kinds) if kind == "reduction"]
    return steps if is_renaming and keeps_order else None


def _candidates(op: linalg.Generic) -> Iterator[tuple[type[Named], dict[str, Any]]]:
    maps, is_parallel = op.indexing_maps, "reduction" not in op.iterator_types
    for cls in _named_ops():
        casts = [{}, {"cast": "cast_unsigned"}][: 1 + issubclass(cls, Casting)]
        if issubclass(cls, Indexed):
            steps = _windows(op, cls.notation)
            if steps is not None and issubclass(cls, Windowed):
                yield cls, steps
            elif steps is not None and {*steps["strides"], *steps["dilations"]} <= {1}:
                yield from ((cls, cast) for cast in casts)
        elif is_parallel and maps[-1].is_permutation and len({*maps}) == 1:
            yield from ((cls, cast) for cast in casts)
    if not is_parallel and len(maps) == 3 and all(x.is_projected_permutation() for x in maps):
        for cls in linalg.Matmul, linalg.BatchMatmul, linalg.Contract:
            yield cls, {"indexing_maps": maps}


def _movement(op: linalg.Generic) -> linalg.Structured | None:
    """Return a fill, a transpose or a broadcast, for an op that only moves elements."""
    value, body, written = op.body.entry.terminator.operands[0], op.body.entry, op.indexing_maps[-1]
    if len(body.ops) > 1 or "reduction" in op.iterator_types or not written.is_permutation:
        return None
    if value.block is not body:
        return linalg.Fill.build(value, op.outputs[0])
    if len(op.inputs) != 1 or value.index:
        return None
    if op.inputs[0].type is value.type:
        return linalg.Fill.build(*op.operands)
    read, order = op.indexing_maps[0].positions, written.positions
    if read == order or not op.indexing_maps[0].is_projected_permutation():
        return None
    if len(read) == len(order):
        return linalg.Transpose.build(op.inputs[0], op.outputs[0], [*map(read.index, order)])
    added = [dim for dim, loop in enumerate(order) if loop not in read]
    is_in_order = [loop for loop in order if loop in read] == [*read]
    return linalg.Broadcast.build(op.inputs[0], op.outputs[0], added) if is_in_order else None


def _is_valid(op: linalg.Structured) -> bool:
    try:
        for hook in (*op.hooks["verify"], *op.hooks["verify_regions"]):
            hook(op)
    except ir.Error:
        return False
    return True


def specialize(op: linalg.Generic) -> linalg.Structured:
    ops = op.body.entry.ops[:-1]
    is_plain = all(x.is_used and not x.regions and not isinstance(x, linalg.Index) for x in ops)
    if len(op.outputs) == 1 and len(ops) <= _MAX_BODY_OPS and is_plain:
        if new := _movement(op):
            replace(op, new)
            return new
        for cls, props in _candidates(op):
            try:
                named = cls.build(*op.operands, **props)
            except ir.Error:  # It takes other operands.
                continue
            if _body_key(named) == _body_key(op) and _is_valid(named):
                replace(op, named)
                return named
    raise ir.Refusal("no named op does the same", op.loc)


def specialize_all(ops: Iterable[ir.Op]) -> None:
    for op in [op for op in ops if isinstance(op, linalg.Generic)]:
        with ir.Attempt():
            specialize(op)
