"""Checking the indices that a structured op's body computes, in a loop nest before the op.

An index often varies along only a few of the op's loops, as in an embedding lookup. Checking it in
a nest of just those loops leaves the op's own body unchanged.
"""

from collections.abc import Callable, Mapping, Sequence

from lamina import ir
from lamina.analysis.effects import is_pure
from lamina.analysis.slices import backward_slice
from lamina.build.loops import Values, for_each_index, when
from lamina.dialects import affine, arith, linalg, tensor
from lamina.spec import as_value, constant, folded


def hoist_check(
    op: linalg.Structured,
    needed: Sequence[ir.Value],
    loc: ir.Location,
    use: Callable[[ir.Builder, Mapping[ir.Value, ir.Value]], None],
) -> bool:
    """Emit a nest before `op` that recomputes the `needed` values, and call `use` in its body.

    Return False, and emit nothing, if that is impossible or takes as many iterations as the op.
    """
    body, maps = op.body.entry, op.indexing_maps
    values = backward_slice(body, needed)
    steps = [step for step in body.ops if values.intersection(step.results)]
    read = [argument for argument in body.arguments if argument in values]
    if (
        not op.is_on_tensors
        or any(getattr(type, "encoding", None) for type in op.operand_types)
        or any(argument.index >= len(op.inputs) for argument in read)
        or any(step.regions or not is_pure(step) for step in steps)
    ):
        return False
    varying = {step.dim for step in steps if isinstance(step, linalg.Index)}
    loops = sorted(varying.union(*(maps[argument.index].dims for argument in read)))
    others = [loop for loop, n in enumerate(op.static_loop_sizes) if n != 1 and loop not in loops]
    if not others:
        return False

    def trip(b: ir.Builder, indices: Values) -> None:
        at = dict(zip(loops, indices, strict=True))
        point, mapping = [at.get(loop, 0) for loop in range(len(sizes))], {}
        for argument in read:
            mapping[argument] = operand = op.operands[argument.index]
            if ir.is_tensor(operand.type):
                subscripts = affine.apply_map(b, maps[argument.index], point)
                mapping[argument] = b(tensor.Extract(operand, [as_value(b, i) for i in subscripts]))
        for step in steps:
            if isinstance(step, linalg.Index):
                mapping[step.result] = at[step.dim]
            else:
                b.clone(step, mapping)
        use(b, mapping)

    b = ir.Builder(op.block, op, loc)
    sizes, runs = op.loop_sizes(b), constant(b, 1, ir.I1)
    for loop in others:
        has_trips = folded(b, arith.CmpI("sgt", as_value(b, sizes[loop]), constant(b, 0)))
        runs = folded(b, arith.AndI(runs, has_trips))
    when(b, runs, lambda b: for_each_index(b, [sizes[loop] for loop in loops], trip))
    return True
