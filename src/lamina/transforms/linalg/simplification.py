"""Rules that clear the way for fusion: unused results, reshapes of unit dimensions, and pads."""

from lamina import ir
from lamina.analysis.dominance import Dominance
from lamina.analysis.effects import is_dead
from lamina.analysis.slices import backward_slice
from lamina.build.loops import Values
from lamina.dialects import arith, linalg, tensor
from lamina.dialects._shaped.extents import ranked
from lamina.dialects._shaped.reassociation import Reassociating
from lamina.rewrite import Outcome, Rewriter, RuleSet, replace
from lamina.spec import Index, constant, constant_of
from lamina.transforms.linalg.generalization import as_generic, gives_all_loop_sizes
from lamina.transforms.memory.empty_tensors import is_written

RULES = RuleSet()


@RULES.add(linalg.Generic, linalg.Reduce)
def drop_unused_results(op: linalg.Structured, rw: Rewriter) -> Outcome:
    body, first = op.body.entry, len(op.inputs)
    kept = [result.index for result in op.results if result.is_used]
    if len(kept) in (0, len(op.results)) or any(
        inner.regions or not inner.results for inner in body.ops[:-1]
    ):
        return None
    needed = backward_slice(body, [body.terminator.operands[n] for n in kept])
    if any(body.arguments[first + n] in needed for n in range(len(op.results)) if n not in kept):
        return None
    positions = [*range(first), *(first + n for n in kept)]
    maps = [op.indexing_maps[position] for position in positions]
    if not gives_all_loop_sizes(maps):
        return None

    def compute(b: ir.Builder, elements: Values) -> Values:
        mapping = {
            body.arguments[position]: value
            for position, value in zip(positions, elements, strict=True)
        }
        for inner in body.ops[:-1]:
            if needed.intersection(inner.results):
                b.clone(inner, mapping)
        return [mapping.get(value := body.terminator.operands[n], value) for n in kept]

    new = rw.insert(
        linalg.Generic.build(
            op.inputs, [op.outputs[n] for n in kept], maps, op.iterator_types, compute
        )
    )
    for n, result in zip(kept, new.results, strict=True):
        ir.replace_uses(op.results[n], result)
    rw.erase(op)
    return True


@RULES.add(linalg.Structured)
def read_through_unit_reshape(op: linalg.Structured, rw: Rewriter) -> Outcome:
    """Fold an input's reshape into its indexing map, if it only adds or drops unit dimensions."""
    for index, value in enumerate(op.inputs):
        if not isinstance(reshape := value.op, Reassociating) or not ir.is_tensor(value.type):
            continue
        old, new = ranked(value).shape, ranked(reshape.operands[0]).shape
        maps = list(op.indexing_maps)
        if [n for n in old if n != 1] != [n for n in new if n != 1]:
            continue
        subscripts = iter(
            expr for expr, size in zip(maps[index].results, old, strict=True) if size != 1
        )
        maps[index] = maps[index].with_results(0 if size == 1 else next(subscripts) for size in new)
        if gives_all_loop_sizes(maps):
            inputs = [
                reshape.operands[0] if i == index else each for i, each in enumerate(op.inputs)
            ]
            return as_generic(op, [*inputs, *op.outputs], maps)
    return None


@RULES.add(tensor.Splat)
def fill_for_splat(op: tensor.Splat, rw: Rewriter) -> Outcome:
    return linalg.Fill.build(op.input, rw(tensor.Empty(op.dynamic_sizes, op.result.type)))


def fill_constant_destinations(root: ir.Op) -> None:
    """Replace each splat constant that is used as a destination by a fill.

    Otherwise the constant would be stored in the program, and then copied.
    """
    for op in root.collect(arith.Constant):
        splat = op.value.splat_value if isinstance(op.value, ir.DenseAttr) else None
        if not isinstance(splat, ir.IntegerAttr | ir.FloatAttr) or not ir.is_tensor(op.result.type):
            continue
        for use in filter(is_written, op.result.uses):
            b = ir.Builder.before(use.op)
            fill = linalg.Fill.build(
                constant(b, splat, splat.type), b(tensor.Empty((), op.result.type))
            )
            ir.edit.set_operand(use.op, use.index, b(fill))


def compute_into_pads(root: ir.Op) -> None:
    """Make each pad's producer write directly into the padded tensor, and fill only the border."""
    dominance, chosen = Dominance(root), dict[ir.Value, tuple[tensor.Pad, ir.Op]]()
    for op in root.collect(tensor.Pad):
        first, padding = op.source.op, op.padding_value
        if (
            not isinstance(first, linalg.Structured)
            or len(first.results) != 1
            or first.parent is not op.parent
        ):
            continue
        if (
            isinstance(fill := first.outputs[0].op, linalg.Fill)
            and fill.results[0].has_one_use
            and fill.parent is op.parent
        ):
            first = fill
        amounts = [*op.static_low, *op.static_high]
        is_plain = ranked(op.source).is_static and min(amounts, default=-1) >= 0
        is_at_hand = padding and (constant_of(padding) or dominance.is_available(padding, first))
        if is_plain and is_at_hand and isinstance(first.outputs[0].op, tensor.Empty):
            chosen.setdefault(op.source, (op, first))
    for op, first in chosen.values():
        _compute_into(op, first)


def _compute_into(op: tensor.Pad, first: ir.Op) -> None:
    b = ir.Builder(first.block, first, op.loc)
    padding, inner = op.padding_value, ranked(op.source).shape
    assert padding is not None
    padding = b.clone(padding.op).results[0] if padding.op and constant_of(padding) else padding
    whole = b(tensor.Empty((), op.result.type))
    offsets: list[Index] = [0] * len(inner)
    sizes: list[Index] = list(ranked(op.result).shape)
    for dim, (low, size, high) in enumerate(zip(op.static_low, inner, op.static_high, strict=True)):
        for offsets[dim], sizes[dim] in ((0, low), (low + size, high)):
            if sizes[dim]:
                border = b(
                    linalg.Fill.build(padding, b(tensor.ExtractSlice.build(whole, offsets, sizes)))
                )
                whole = b(tensor.InsertSlice.build(border, whole, offsets, sizes))
        offsets[dim], sizes[dim] = low, size
    blank = first.operands[-1].op
    ir.edit.set_operand(
        first, len(first.operands) - 1, b(tensor.ExtractSlice.build(whole, offsets, sizes))
    )
    replace(op, tensor.InsertSlice.build(op.source, whole, offsets, sizes))
    if blank and is_dead(blank):
        ir.edit.erase(blank)
