"""Recognises attention in linalg: a product, ops along the rows of its result, and a product.

Each op of such a chain has a loop over the queries, and loops over the batch. No op mixes two
queries, so any block of them can go through the whole chain alone, with the same result.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from lamina import ir
from lamina.dialects import arith, linalg, tensor
from lamina.dialects import math as math_ops
from lamina.dialects._shaped.extents import ranked
from lamina.dialects._shaped.reassociation import Reassociating
from lamina.kernels.geometry import (
    ContractionLoops,
    has_vector_body,
    is_plain_contraction,
    reductions_of,
    sizes_of,
)
from lamina.spec import scalar_constant_of
from lamina.transforms.linalg.vectorization import accumulation
from lamina.transforms.weights.constants import is_weight

_MAX_OPS = 24
#: With fewer queries, most lanes would be idle. With fewer keys, there is little to gain.
_MIN_QUERIES, _MIN_KEYS = 12, 32


class Axes(NamedTuple):
    """The loops of an op, or dimensions of a tensor, by role. Those of size 1 have no role."""

    query: int
    key: int | None
    #: The batch axes, in the order in which they are linearized into one index.
    batch: tuple[int, ...]


class Chain(NamedTuple):
    #: The structured ops in order, from the first product to the second.
    steps: dict[linalg.Structured, Axes]
    #: Maps each tensor in the chain to the step's result that it equals, up to reshapes and casts.
    sources: dict[ir.Value, ir.Value]

    def users(self, value: ir.Value) -> list[tuple[linalg.Structured, ir.Value]]:
        """Return the steps that read a result, each with the block argument for that operand."""
        return [
            (op, element)
            for op in self.steps
            for operand, element in zip(op.operands, op.body.entry.arguments, strict=True)
            if self.sources.get(operand) is value
        ]


def _require(condition: object) -> None:
    if not condition:
        raise ir.Refusal("the ops are not those of attention")


def _following(first: linalg.Structured) -> list[ir.Op]:
    """Return the ops that depend on a product, in order, up to and including the next product."""
    found, pending = dict[ir.Op, None](), list[ir.Op]([first])
    while pending:
        for user in {user for result in pending.pop().results for user in result.users}:
            _require(isinstance(user, linalg.Structured | Reassociating | tensor.Cast))
            _require(user.parent is first.parent and len(found) < _MAX_OPS)
            is_product = isinstance(user, linalg.Structured) and is_plain_contraction(user)
            pending += [user] * (user not in found and not is_product)
            found[user] = None
    return sorted(found, key=lambda op: sum(other.is_before(op) for other in found))


def _reshaped(op: ir.Op, axes: Axes) -> Axes:
    old, new = ranked(op.operands[0]).shape, ranked(op.results[0]).shape
    _require([*axes.batch] == sorted(axes.batch))
    groups = op.groups if isinstance(op, Reassociating) else [[n] for n in range(len(old))]
    pairs = [
        ([n], group) if len(new) > len(old) else (group, [n]) for n, group in enumerate(groups)
    ]

    def moved(dim: int) -> int:
        before, after = next(pair for pair in pairs if dim in pair[0])
        kept = [n for n in after if new[n] != 1]
        _require(len(kept) == 1 and sum(old[n] != 1 for n in before) == 1)
        return kept[0]

    query, key = moved(axes.query), None if axes.key is None else moved(axes.key)
    return Axes(query, key, tuple(n for n, x in enumerate(new) if x != 1 and n not in (query, key)))


def _loops(op: linalg.Structured, known: dict[ir.Value, Axes]) -> Axes:
    found = set[Axes]()
    for value, map in zip(op.operands, op.indexing_maps, strict=True):
        if axes := known.get(value):
            loops = [-1 if loop is None else loop for loop in map.positions]
            key = None if axes.key is None else loops[axes.key]
            found.add(Axes(loops[axes.query], key, tuple(loops[dim] for dim in axes.batch)))
    keys = {axes.key for axes in found} - {None}
    _require(len({(axes.query, axes.batch) for axes in found}) == 1 and len(keys) <= 1)
    return found.pop()._replace(key=keys.pop() if keys else None)


def _traced(first: linalg.Structured, ops: Sequence[ir.Op], loops: Axes) -> Chain:
    chain, known = Chain({}, {}), dict[ir.Value, Axes]()
    for op in first, *ops:
        if not isinstance(op, linalg.Structured):
            known[op.results[0]] = _reshaped(op, known[op.operands[0]])
            chain.sources[op.results[0]] = chain.sources[op.operands[0]]
            continue
        own = chain.steps[op] = loops if op is first else _loops(op, known)
        real = {loop for loop, size in enumerate(op.static_loop_sizes) if size != 1}
        summed, roles = real.intersection(reductions_of(op)), {own.query, own.key, *own.batch}
        _require(has_vector_body(op) and op.is_on_tensors and -1 not in roles)
        _require(all(map.is_projected_permutation(allow_zeros=True) for map in op.indexing_maps))
        _require(summed.isdisjoint(roles) if op is first else summed <= {own.key})
        _require(op in (first, ops[-1]) or (real <= roles and not is_plain_contraction(op)))
        _require(op is not first or real <= roles | summed)
        for result, map in zip(op.results, op.indexing_maps[len(op.inputs) :], strict=True):
            _require(map.dims >= real - summed)
            dim = map.positions.index
            key = dim(own.key) if own.key in map.dims else None
            known[result] = Axes(dim(own.query), key, tuple(dim(loop) for loop in own.batch))
            chain.sources[result] = result
    return chain


def find_chain(first: linalg.Structured) -> Chain | None:
    """Return the attention chain whose first product is this op, if there is one."""
    if not first.results or not is_plain_contraction(first) or any(map(is_weight, first.inputs)):
        return None
    for side in 0, 1:
        try:
            ops, loops, sizes = _following(first), ContractionLoops.of(first), sizes_of(first)
            last = ops[-1] if ops else None
            _require(isinstance(last, linalg.Structured) and is_plain_contraction(last))
            _require(all(loops.own) and any(map(_is_reduction, ops[:-1])))
            query, key = (max(loops.own[n], key=sizes.__getitem__) for n in (side, 1 - side))
            _require(sizes[query] >= _MIN_QUERIES and sizes[key] >= _MIN_KEYS)
            kept = (n for n in first.indexing_maps[-1].positions if n is not None and sizes[n] != 1)
            batch = tuple(n for n in kept if n not in (query, key))
            chain = _traced(first, ops, Axes(query, key, batch))
            assert isinstance(last, linalg.Structured)
            _require(chain.steps[last].key in reductions_of(last))
            _require(sum(operand in chain.sources for operand in last.operands) == 1)
            return chain
        except ir.Refusal:
            continue
    return None


def _is_reduction(op: ir.Op) -> bool:
    return isinstance(op, linalg.Structured) and bool(reductions_of(op))


class Softmax(NamedTuple):
    """The parts of a softmax that lies between the two products."""

    #: The op that computes the scores, with any mask.
    scores: linalg.Structured
    #: The op that normalizes, followed by its operands: the exponentials and their row sums.
    division: linalg.Structured
    powers: ir.Value
    sums: ir.Value


def _yielded(op: linalg.Structured) -> ir.Op | None:
    return op.body.entry.terminator.operands[0].op if len(op.results) == 1 else None


def _reduces(user: tuple[linalg.Structured, ir.Value], *combiners: type[ir.Op]) -> bool:
    found = accumulation(user[0], 0) if len(user[0].results) == 1 else None
    return found is not None and isinstance(found[0], combiners) and found[1] is user[1]


def _source(chain: Chain, op: linalg.Structured, element: ir.Value) -> ir.Value | None:
    is_operand = element.owner is op.body.entry
    return chain.sources.get(op.operands[element.index]) if is_operand else None


def _others(
    chain: Chain, value: ir.Value, op: ir.Op
) -> Iterator[tuple[linalg.Structured, ir.Value]]:
    return (user for user in chain.users(value) if user[0] is not op)


def softmax_of(chain: Chain) -> Softmax | None:
    *_, last = chain.steps
    weights = next(chain.sources[x] for x in last.inputs + last.outputs if x in chain.sources)
    division, start = weights.op, last.outputs[0].op
    zero = scalar_constant_of(start.value) if isinstance(start, linalg.Fill) else None
    if not isinstance(division, linalg.Structured) or getattr(zero, "value", 1) != 0:
        return None
    quotient = _yielded(division)
    if not isinstance(quotient, arith.DivF) or len(last.body.entry.ops) != 3:
        return None
    powers, sums = (_source(chain, division, x) for x in quotient.operands)
    raising = powers and powers.op
    if not isinstance(raising, linalg.Structured) or powers is None or sums is None:
        return None
    power = _yielded(raising)
    shifted = power.operands[0].op if isinstance(power, math_ops.Exp) else None
    scores = _source(chain, raising, shifted.lhs) if isinstance(shifted, arith.SubF) else None
    if scores is None or not isinstance(scores.op, linalg.Structured):
        return None
    pairs = zip(division.operands, division.indexing_maps, strict=True)
    by_key = (chain.sources.get(x) for x, map in pairs if chain.steps[division].key in map.dims)
    if sums in by_key or len(chain.users(weights)) > 1:
        return None
    is_plain = all(_reduces(user, arith.AddF) for user in _others(chain, powers, division))
    maxima = [*_others(chain, scores, raising)]
    is_plain &= all(_reduces(user, arith.MaximumF, arith.MaxNumF) for user in maxima)
    return Softmax(scores.op, division, powers, sums) if is_plain and maxima else None
