"""`linalg-widen-accumulators`: reductions of narrow floats run in f32, and round once."""

from collections.abc import Sequence
from functools import cache, partial

from lamina import ir
from lamina.analysis.aliasing import Aliasing, buffers
from lamina.dialects import arith, func, linalg, math, memref, tensor
from lamina.dialects._shaped.extents import sizes
from lamina.rewrite import convert, define_pass, replace
from lamina.spec import constant, scalar_constant_of
from lamina.transforms.linalg.decomposition import AGGREGATES
from lamina.transforms.memory.reasons import because

_ROUNDING = arith.AddF, arith.SubF, arith.MulF, math.Fma
_EXACT = arith.NegF, arith.Select, arith.ExtF, arith.TruncF


def _is_narrow(type: ir.Type) -> bool:
    return isinstance(type, ir.FloatType) and type.bits < 32


def _steps(op: linalg.Structured, output: int) -> list[ir.Op]:
    """Return the ops that update a narrow float accumulator, or none if it cannot be widened.

    It can be widened if at least one of the ops rounds, and no other output depends on them.
    """
    body = op.body.entry
    total, steps = body.arguments[len(op.inputs) + output], list[ir.Op]()
    carried = {total}
    for inner in body.ops[:-1] if _is_narrow(total.type) else ():
        if carried.intersection(value for nested in inner.walk() for value in nested.operands):
            if not isinstance(inner, _ROUNDING + _EXACT):
                return []
            if inner.results[0].type not in (total.type, ir.F32):
                return []
            steps.append(inner)
            carried.update(inner.results)
    yielded = [value in carried for value in body.terminator.operands]
    is_own = yielded[output] and sum(yielded) == 1
    return steps if is_own and any(isinstance(step, _ROUNDING) for step in steps) else []


def _body(
    old: ir.Block, steps: set[ir.Op], b: ir.Builder, elements: Sequence[ir.Value]
) -> list[ir.Value]:
    mapping = dict(zip(old.arguments, elements, strict=True))

    def wide(value: ir.Value) -> ir.Value:
        new = mapping.get(value, value)
        return b(arith.ExtF(new, ir.F32)) if _is_narrow(new.type) else new

    for op in old.ops[:-1]:
        is_term = isinstance(op, arith.MulF) and all(user in steps for user in op.result.users)
        if op not in steps and not (is_term and _is_narrow(op.results[0].type)):
            b.clone(op, mapping)
        elif isinstance(op, arith.ExtF | arith.TruncF):
            mapping[op.results[0]] = mapping[op.operands[0]]
        else:
            new = type(op).create([*map(wide, op.operands)], [ir.F32], op.attrs)
            new.loc = op.loc
            mapping[op.results[0]] = b(new)
    return [mapping.get(value, value) for value in old.terminator.operands]


def _converted(b: ir.Builder, source: ir.Value, dest: ir.Value) -> ir.Value:
    assert isinstance(dest.type, ir.ShapedType)
    rank, element = dest.type.rank, dest.type.element_type
    maps, loops = [ir.AffineMap.identity(rank)] * 2, ["parallel"] * rank
    op = linalg.Generic.build(
        [source], [dest], maps, loops, lambda b, x: [arith.convert(b, x[0], element)]
    )
    return (*b.insert(op).results, dest)[0]


def _blank_like(b: ir.Builder, value: ir.Value, element: ir.Type) -> ir.Value:
    if ir.is_memref(value.type):
        alloc = memref.Alloc.build(sizes(b, value), element)
        return because(b, "it holds sums of narrow floats in f32")(alloc)
    assert isinstance(value.type, ir.TensorType)
    dynamic = [b(tensor.Dim(value, constant(b, dim))) for dim in value.type.dynamic_dims]
    return b(tensor.Empty(dynamic, ir.with_element_type(value.type, element)))


def _widened(b: ir.Builder, output: ir.Value) -> ir.Value:
    blank, splat = _blank_like(b, output, ir.F32), scalar_constant_of(output)
    if isinstance(output.op, linalg.Fill):
        start = arith.convert(b, output.op.value, ir.element_type(output.type))
    elif isinstance(splat, ir.FloatAttr):
        start = constant(b, splat, splat.type)
    else:
        return _converted(b, output, blank)
    return b(linalg.Fill.build(arith.convert(b, start, ir.F32), blank))


def _widen(op: linalg.Structured, steps: Sequence[Sequence[ir.Op]]) -> None:
    b = ir.Builder.before(op)
    outputs = [_widened(b, x) if own else x for x, own in zip(op.outputs, steps, strict=True)]
    body = partial(_body, op.body.entry, {step for own in steps for step in own})
    new = linalg.Generic.build(op.inputs, outputs, op.indexing_maps, op.iterator_types, body)
    results = [*b.insert(new).results]
    for number, (old, wide) in enumerate(zip(op.outputs, outputs, strict=True)):
        if old is not wide and results:
            blank = _blank_like(b, results[number], ir.element_type(old.type))
            results[number] = _converted(b, results[number], blank)
        elif old is not wide:
            _converted(b, wide, old)
            b.insert(memref.Dealloc(wide))
    replace(op, results)


@define_pass("linalg-widen-accumulators", on=func.Func)
def widen_accumulators(function: func.Func) -> None:
    """Make each linalg reduction that adds or multiplies floats of under 32 bits do so in f32."""

    def is_narrow_softmax(op: ir.Op) -> bool:
        return isinstance(op, linalg.Softmax) and _is_narrow(ir.element_type(op.input.type))

    if any(map(is_narrow_softmax, function.collect(linalg.Softmax))):
        convert(function, AGGREGATES, is_illegal=is_narrow_softmax)
    aliasing, chosen = cache(partial(Aliasing, function)), []
    for op in function.collect(linalg.Structured):
        if "reduction" not in op.iterator_types or op.enclosing(linalg.Structured):
            continue
        steps = [_steps(op, number) for number in range(len(op.outputs))]
        if not any(steps) or any(getattr(x.type, "encoding", None) for x in op.outputs):
            continue
        # An op that reads its own output as an input must see each update, so it is skipped.
        pairs = ((x, y) for x in buffers(op.inputs) for y in op.outputs)
        if not any(aliasing().base(x) is aliasing().base(y) for x, y in pairs):
            chosen.append((op, steps))
    for op, steps in chosen:
        _widen(op, steps)
