"""Fusing an elementwise producer into the structured op that reads it."""

from collections.abc import Callable, Sequence

from lamina import ir
from lamina.analysis.effects import has_no_effects
from lamina.dialects import affine, func, linalg
from lamina.dialects.linalg.structured import shape_of
from lamina.rewrite import Outcome, Rewriter, RuleSet, apply_greedily, define_pass
from lamina.spec import as_value
from lamina.transforms.linalg.generalization import gives_all_loop_sizes

#: Takes a consumer, an input's number and its producer, and says whether fusion is profitable.
Policy = Callable[[linalg.Structured, int, linalg.Structured], bool]
#: Fusing copies the body, so an unbounded chain would take quadratic time.
_MAX_FUSED_OPS = 64


def elementwise_producer(consumer: linalg.Structured, operand: int) -> linalg.Structured | None:
    """Return the op that produces an input, if it can compute each element independently."""
    producer = consumer.operands[operand].op
    if not isinstance(producer, linalg.Structured) or len(producer.results) != 1:
        return None
    if any(ir.is_memref(type) for type in (*producer.operand_types, *consumer.operand_types)):
        return None
    if "reduction" in producer.iterator_types or not producer.indexing_maps[-1].is_permutation:
        return None
    is_plain = all(not op.regions and has_no_effects(op) for op in producer.body.entry.ops)
    return producer if is_plain else None


def only_moves_data(op: linalg.Structured) -> bool:
    """Whether the op's body only yields, as that of a transpose, broadcast, copy or fill does."""
    return op.body.entry.first is op.body.entry.last


def _would_resize_a_loop(
    consumer: linalg.Structured, producer: linalg.Structured, source: int, loops: ir.AffineMap
) -> bool:
    """Whether fusion would make a loop take its size from an operand of a different size.

    Subscripts such as `i floordiv 2` and `i * 2` compose to a plain loop index, which then looks as
    if it gave the loop's size.
    """
    own, sizes = producer.indexing_maps[source], consumer.static_loop_sizes
    dims = zip(
        own.positions,
        own.compose(loops).positions,
        shape_of(producer.operands[source]),
        strict=True,
    )
    return any(
        loop is not None and old is None and (size == ir.DYNAMIC or size != sizes[loop])
        for old, loop, size in dims
    )


def fuse_producer(consumer: linalg.Structured, operand: int) -> linalg.Generic:
    """Build a copy of the consumer that computes an input's elements instead of reading them."""
    producer = elementwise_producer(consumer, operand)
    to_producer_loops = producer.indexing_maps[-1].inverse() if producer else None
    if producer is None or to_producer_loops is None:
        raise ir.Refusal("this input is not computed element by element", consumer.loc)
    loops = to_producer_loops.compose(consumer.indexing_maps[operand])
    read = [i for i, argument in enumerate(producer.body.entry.arguments) if argument.is_used]
    inputs, maps = list(consumer.inputs), list(consumer.indexing_maps)
    inputs[operand : operand + 1] = [producer.operands[i] for i in read]
    maps[operand : operand + 1] = [producer.indexing_maps[i].compose(loops) for i in read]
    if not gives_all_loop_sizes(maps):
        raise ir.Refusal("no operand would be left to give a loop its size", consumer.loc)

    if any(_would_resize_a_loop(consumer, producer, i, loops) for i in read):
        raise ir.Refusal("an input of another size would give a loop its size", consumer.loc)

    def body(b: ir.Builder, arguments: Sequence[ir.Value]) -> Sequence[ir.Value]:
        before, after = arguments[:operand], arguments[operand + len(read) :]
        sources = (producer.body.entry.arguments[i] for i in read)
        mapping = dict(zip(sources, arguments[operand:], strict=False))
        for op in producer.body.entry.ops[:-1]:
            if isinstance(op, linalg.Index):
                indices = [b(linalg.Index(loop)) for loop in range(loops.dim_count)]
                index = affine.apply(b, loops.results[op.dim], *indices)
                mapping[op.results[0]] = as_value(b, index)
            else:
                b.clone(op, mapping)
        (element,) = producer.body.entry.terminator.operands
        return b.clone_body(consumer.body.entry, [*before, mapping.get(element, element), *after])

    return linalg.Generic.build(inputs, consumer.outputs, maps, consumer.iterator_types, body)


def adds_no_work(consumer: linalg.Structured, operand: int, producer: linalg.Structured) -> bool:
    """Whether the producer only moves data, or fusion removes it and recomputes no element."""
    if only_moves_data(producer):
        return True
    sizes, read_along = consumer.static_loop_sizes, consumer.indexing_maps[operand].positions
    reads_each_once = all(size == 1 or loop in read_along for loop, size in enumerate(sizes))
    is_small = len(producer.body.entry.ops) + len(consumer.body.entry.ops) <= _MAX_FUSED_OPS
    return reads_each_once and is_small and producer.results[0].has_one_use


def fuse_all(root: ir.Op, pays: Policy) -> None:
    """Fuse elementwise producers into their consumers wherever the policy `pays` agrees."""
    rules = RuleSet()

    @rules.add(linalg.Structured)
    def fuse_an_input(op: linalg.Structured, rw: Rewriter) -> Outcome:
        for operand in range(len(op.inputs)):
            producer = elementwise_producer(op, operand)
            if producer and pays(op, operand, producer):
                with rw.attempt():
                    return fuse_producer(op, operand)
        return None

    apply_greedily(root, rules)


@define_pass("linalg-fuse-elementwise-ops", on=func.Func)
def fuse_elementwise(function: func.Func) -> None:
    """Fuse elementwise ops on tensors into their consumers, where that adds no work."""
    fuse_all(function, adds_no_work)
