"""Runs attention as one loop over blocks of queries, so that it needs memory linear in the length.

Within a block, each vector lane holds one query. The keys and the values are then read as scalars
and need no packing, the softmax needs no sums across lanes, and its result is already laid out as
a packed panel for the second product.
"""

from collections.abc import Sequence

from lamina import ir
from lamina.analysis.slices import backward_slice
from lamina.build import shapes
from lamina.build.functions import maximum, where
from lamina.build.reductions import reduce_max
from lamina.build.scope import at, emit, here
from lamina.build.tensors import (
    Scalar,
    Size,
    Tensor,
    as_tensor,
    element_count,
    empty,
    equal,
    full,
    loop_index,
    mixed_indices,
    pointwise,
    structured,
    with_shape,
)
from lamina.dialects import arith, linalg, scf, tensor
from lamina.kernels.geometry import footprint, is_contraction, reductions_of
from lamina.kernels.notes import ops_on_lines
from lamina.rewrite import replace
from lamina.schedule.auto.attention_chains import Axes, Chain, find_chain, softmax_of
from lamina.spec import scalar_constant_of
from lamina.targets.machine import Machine
from lamina.transforms.linalg.fusion import elementwise_producer, fuse_producer
from lamina.transforms.memory.reasons import KERNEL_NOTE, explained

#: Marks an attention loop, in which layout assignment must leave the ops as they are.
_LAID_OUT = "lamina.laid_out"
#: A score this low counts as masked: its exponential is 0 beside that of any unmasked score.
_MASKED = -1e30
#: With fewer keys, finding the ones to skip costs more than it saves.
_MIN_SKIPPED_KEYS = 192
#: From this many blocks on, a copy that gathers each head's keys or values pays for itself.
_MIN_GATHERING_BLOCKS = 24


def is_laid_out(op: ir.Op) -> bool:
    return op.parent_op is not None and _LAID_OUT in op.parent_op.attrs


def _block_size(op: linalg.Structured, axes: Axes, machine: Machine) -> int:
    """Return the widest register tile among those that pad the queries least."""
    lanes = machine.typical.lanes(ir.element_type(op.outputs[0].type))
    count = op.static_loop_sizes[axes.query]
    widths = [lanes * vectors for vectors in range(2, 4 + (machine.vector_registers > 16))]
    return (
        widths[0] if count < 0 else min(widths, key=lambda n: (count + -count % n) * (1 + 0.5 / n))
    )


def _sizes(op: linalg.Structured) -> list[Size]:
    return [n if isinstance(n, int) else Tensor(n) for n in op.loop_sizes(here())]


def _by_head(x: Tensor, map: ir.AffineMap, axes: Axes) -> tuple[Tensor, list[int | None]]:
    """Move the batch dimensions to the front. Also return the loop of each dimension."""
    order = sorted(range(x.rank), key=lambda dim: map.positions[dim] not in axes.batch)
    return shapes.transpose(x, order), [map.positions[dim] for dim in order]


class _Blocks:
    """Emits an attention chain as a parallel loop over the batch and the blocks of queries."""

    def __init__(self, chain: Chain, machine: Machine) -> None:
        self._chain, self._softmax = chain, softmax_of(chain)
        (self._first, axes), *_, (self._last, _) = chain.steps.items()
        self._width = _block_size(self._first, axes, machine)
        self._loop_sizes = {op: _sizes(op) for op in chain.steps}
        sizes = self._loop_sizes[self._first]
        self._queries, self._keys = sizes[axes.query], sizes[axes.key or 0]
        self._batches = element_count([sizes[loop] for loop in axes.batch])
        self._count = (self._queries + (self._width - 1)) // self._width
        self._staged = {
            (op, index): self._stage(Tensor(value), op.indexing_maps[index], axes)
            for op, axes in chain.steps.items()
            for index, value in enumerate(op.operands)
            if value not in chain.sources and axes.query in op.indexing_maps[index].dims
            if op.body_reads(index) and not isinstance(value.op, linalg.Fill)
        }
        is_long = isinstance(self._count, int) and self._count >= _MIN_GATHERING_BLOCKS
        self._gathered = {
            (op, index): _by_head(Tensor(value), map, chain.steps[op])
            for op in (self._first, self._last) * is_long
            for index, (value, map) in enumerate(zip(op.inputs, op.indexing_maps, strict=False))
            if value not in chain.sources and (op, index) not in self._staged and map.results
        }
        #: Each result of the chain for the current block, with the key loop first if it has that.
        self._made: dict[ir.Value, Tensor] = {}
        self._at: tuple[Size, Size] = 0, 0
        self.skips = False

    def _stage(self, x: Tensor, map: ir.AffineMap, axes: Axes) -> tuple[Tensor, list[int | None]]:
        """Cut an input into blocks of queries. Also return the loop of each other dimension."""
        dim, none = map.positions.index(axes.query), [0] * x.rank
        padding = self._count * self._width - x.shape[dim]
        x = shapes.pad(x, none, shapes.replaced(none, dim, padding))
        x = shapes.reshape(x, shapes.replaced(x.shape, dim, self._count, self._width))
        others = [n for n in range(len(map.results)) if n != dim]
        others.sort(key=lambda n: map.positions[n] not in axes.batch)
        order = [dim, *(n + (n > dim) for n in others), dim + 1]
        return shapes.transpose(x, order), [map.positions[n] for n in others]

    def _fixed(self, op: linalg.Structured) -> dict[int | None, Size]:
        """Return the value of each loop that does not run within a block."""
        sizes, batch = self._loop_sizes[op], self._chain.steps[op].batch
        fixed: dict[int | None, Size] = {n: 0 for n, size in enumerate(sizes) if size == 1}
        places = shapes.unravel(self._at[0], [sizes[loop] for loop in batch])
        return fixed | {None: 0} | dict(zip(batch, places, strict=True))

    def _operand(self, op: linalg.Structured, index: int) -> tuple[Tensor, list[int]]:
        """Return the block's slice of an operand, and the loop that indexes each dimension."""
        axes, value, fixed = self._chain.steps[op], op.operands[index], self._fixed(op)
        x, loops, block = Tensor(value), [*op.indexing_maps[index].positions], list[Size]()
        if (op, index) in self._staged:
            (x, loops), block = self._staged[op, index], [self._at[1]]
            loops = [*loops, axes.query]
        x, loops = self._gathered.get((op, index), (x, loops))
        kept = [loop for loop in loops if loop is not None and loop not in fixed]
        if not block and axes.query in kept:
            kept.sort(key=lambda loop: loop == axes.query)
        extents = {axes.query: self._width, axes.key: self._keys}
        shape = [extents.get(loop, self._loop_sizes[op][loop]) for loop in kept]
        if value in self._chain.sources:
            return self._made[self._chain.sources[value]], kept
        if not ir.is_tensor(value.type):
            return x, []
        if isinstance(value.op, linalg.Fill):
            return full(shape, Tensor(value.op.value), x.dtype), kept
        if not op.body_reads(index):
            return empty(shape, x.dtype), kept
        offsets = [*block, *(fixed.get(loop, 0) for loop in loops)]
        sizes = [*[1] * len(block), *(shape[kept.index(n)] if n in kept else 1 for n in loops)]
        dropped = frozenset(
            n for n, loop in enumerate([*[None] * len(block), *loops]) if loop in fixed
        )
        first, counts = mixed_indices(offsets), mixed_indices(sizes)
        return Tensor(
            emit(tensor.ExtractSlice.build(x.value, first, counts, dropped=dropped)), None, shape
        ), kept

    def _body(
        self,
        op: linalg.Structured,
        loops: Sequence[int],
        mapping: ir.ValueMap,
        wanted: Sequence[ir.Value],
    ) -> list[Scalar]:
        """Emit the `wanted` values of an op's body. `mapping` gives the arguments they use."""
        body, fixed = op.body.entry, self._fixed(op)
        needed = backward_slice(body, wanted)
        for inner in (x for x in body.ops if needed.intersection(x.results)):
            if not isinstance(inner, linalg.Index):
                here().clone(inner, mapping)
                continue
            index = fixed[inner.dim] if inner.dim in fixed else loop_index(loops.index(inner.dim))
            if inner.dim == self._chain.steps[op].query:
                index += self._at[1] * self._width
            mapping[inner.results[0]] = as_tensor(index, ir.INDEX).value
        return [Tensor(mapping.get(value, value)) for value in wanted]

    def _run(self, op: linalg.Structured) -> None:
        fixed, query = self._fixed(op), self._chain.steps[op].query
        loops = [n for n in range(len(op.iterator_types)) if n not in fixed]
        loops.sort(key=lambda n: (n in reductions_of(op), n == query))
        parts = [self._operand(op, index) for index in range(len(op.operands))]
        operands = [(x, [ir.AffineDim(loops.index(n)) for n in own]) for x, own in parts]

        def body(*elements: Scalar) -> list[Scalar]:
            mapping = dict(zip(op.body.entry.arguments, (x.value for x in elements), strict=True))
            return self._body(op, loops, mapping, op.body.entry.terminator.operands)

        summed, count = (
            [n for n, loop in enumerate(loops) if loop in reductions_of(op)],
            len(op.inputs),
        )
        results = structured(body, operands[:count], operands[count:], len(loops), summed)
        self._made.update(zip(op.results, results, strict=True))

    def _mask(self, op: linalg.Structured) -> tuple[ir.Value, bool | None] | None:
        """Find the mask in the op that computes the scores.

        Return a condition and the truth value that means "masked", or an additive mask and None.
        """
        last = op.body.entry.terminator.operands[0].op
        found: list[tuple[ir.Value, bool | None]] = []
        if isinstance(last, arith.AddF):
            found = [(term, None) for term in last.operands]
        for side in (1, 2) if isinstance(last, arith.Select) else ():
            assert last is not None
            if getattr(scalar_constant_of(last.operands[side]), "value", 0) <= _MASKED:
                found = [(last.operands[0], side == 1)]
        pairs = zip(op.operands, op.body.entry.arguments, strict=True)
        scores = {element for operand, element in pairs if operand in self._chain.sources}
        free = (x for x in found if scores.isdisjoint(backward_slice(op.body.entry, [x[0]])))
        return next(free, None) if scores else None

    def _reach(self) -> Size:
        """Return how many leading keys the block needs. A fully masked row needs them all."""
        op = self._softmax and self._softmax.scores
        is_short = isinstance(self._keys, int) and self._keys < _MIN_SKIPPED_KEYS
        if op is None or is_short or not (mask := self._mask(op)):
            return self._keys
        axes, (value, when) = self._chain.steps[op], mask
        loops, needed = [axes.query, axes.key or 0], backward_slice(op.body.entry, [value])
        read = [element for element in op.body.entry.arguments if element in needed]
        parts = [self._operand(op, element.index) for element in read]
        inputs = [(x, [ir.AffineDim(loops.index(n)) for n in own]) for x, own in parts]

        def body(*elements: Scalar) -> Scalar:
            mapping = {old: new.value for old, new in zip(read, elements, strict=False)}
            (x,) = self._body(op, loops, mapping, [value])
            is_masked = x.widened() <= _MASKED if when is None else equal(x, when)
            return maximum(elements[-1], where(is_masked, 0, loop_index(1).to(ir.I32) + 1))

        extent = empty([self._keys], ir.I8), [ir.AffineDim(1)]  # It only gives the loop its size.
        start = full([self._width], 0, ir.I32), [ir.AffineDim(0)]
        (ends,), keys = structured(body, [*inputs, extent], [start], 2, [1]), self._keys
        ends = pointwise(lambda end: where(equal(end, 0), as_tensor(keys, ir.I32), end), ends)
        self.skips = True
        return maximum(reduce_max(ends, [0])[()], 0).to(ir.INDEX)

    def _block(self) -> Tensor:
        softmax, self._keys = self._softmax, self._reach()
        for op in self._chain.steps:
            if softmax and op is softmax.division:  # Divide the smaller final result instead.
                self._made[op.results[0]] = self._made[softmax.powers]
            else:
                self._run(op)
        result = self._made[self._last.results[0]]
        return result / self._made[softmax.sums] if softmax else result

    def emit(self) -> tuple[scf.Forall, Tensor]:
        last, axes = self._last, self._chain.steps[self._last]
        sizes, result = self._loop_sizes[last], Tensor(last.outputs[0])
        loops = [n for n in last.indexing_maps[-1].positions if n is not None and sizes[n] != 1]
        others = [loop for loop in loops if loop not in (axes.query, *axes.batch)]
        inner = [sizes[loop] for loop in others]
        blank = empty([self._batches, self._count, *inner, self._width], result.dtype)
        bounds = [(0, size, 1) for size in mixed_indices(blank.shape[:2])]
        forall = here().insert(scf.Forall.build(bounds, [blank.value]))
        ir.set_attr(forall, _LAID_OUT, ir.UNIT)
        end = ir.Builder.at_end(forall.body.entry, here().loc).insert(scf.InParallel.implicit())
        with at(ir.Builder.before(end)):
            self._at = Tensor(forall.induction_vars[0]), Tensor(forall.induction_vars[1])
            block = with_shape(self._block(), blank.shape[2:])
            box = mixed_indices([*self._at, *[0] * block.rank]), mixed_indices([1, 1, *block.shape])
            update = tensor.ParallelInsertSlice.build(block.value, forall.iter_args[0], *box)
        ir.Builder.at_end(end.body.entry, here().loc).insert(update)
        x, batch = blank.like(forall.results[0]), [sizes[loop] for loop in axes.batch]
        x = shapes.reshape(
            shapes.move_axis(x, -1, 2), [self._batches, self._count * self._width, *inner]
        )
        x = shapes.reshape(shapes.narrow(x, 1, 0, self._queries), [*batch, self._queries, *inner])
        order = [[*axes.batch, axes.query, *others].index(loop) for loop in loops]
        return forall, shapes.reshape(shapes.transpose(x, order), result.shape)


def _is_computed(op: linalg.Structured, operand: int) -> bool:
    """Whether an input, such as a causal mask, follows from indices and far smaller tensors."""
    producer, size = elementwise_producer(op, operand), footprint(op, operand)
    return producer is not None and all(
        8 * footprint(producer, n) <= size or _is_computed(producer, n)
        for n in range(len(producer.inputs))
    )


def _fuse_a_mask(chain: Chain) -> bool:
    """Fuse one mask's producer into its user, and return whether there was one to fuse.

    A materialized mask would be as large as the scores of one head.
    """
    for op, axes in chain.steps.items():
        for index, value in enumerate(() if is_contraction(op) else op.inputs):
            is_square = op.indexing_maps[index].dims >= {axes.query, axes.key}
            if is_square and value not in chain.sources and _is_computed(op, index):
                with ir.Attempt():
                    replace(op, fuse_producer(op, index))
                    return True
    return False


def fuse_attention(root: ir.Op, machine: Machine) -> None:
    for first in root.collect(linalg.Structured):
        chain = None if first.is_erased or is_laid_out(first) else find_chain(first)
        while chain and _fuse_a_mask(chain):
            chain = find_chain(first)
        if chain is None:
            continue
        *_, last = chain.steps
        with ir.Attempt(), at(b := ir.Builder.before(last)):
            blocks = _Blocks(chain, machine)
            loop, result = blocks.emit()
            sizes = "x".join(map(ir.size_text, first.static_loop_sizes))
            ops = ops_on_lines([*chain.steps])
            note = f"attention {sizes}: {ops} run together on blocks of queries"
            note += "; masked keys are skipped" * blocks.skips
            loop.loc = explained(first.loc, KERNEL_NOTE + note)
            value, type = result.value, last.results[0].type
            replace(last, value if value.type is type else b(tensor.Cast(value, type)))
