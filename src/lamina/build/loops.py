"""Building scf loops and conditionals from Python functions."""

from collections.abc import Callable, Collection, Sequence

from lamina import ir
from lamina.build.terms import Term
from lamina.dialects import scf
from lamina.dialects._structured import CountedLoop
from lamina.spec import Index, as_value

Values = Sequence[ir.Value]
#: Builds a loop's body from the induction variables and the loop-carried values, and returns the
#: next loop-carried values.
Trip = Callable[[ir.Builder, Values, Values], Values]
Arm = Callable[[ir.Builder], Values]
#: Marks a parallel loop that runs on the thread pool, however little work it seems to have.
WORTHWHILE = "lamina.worthwhile"
#: On a parallel loop, the maximum number of threads that may run it.
MAX_PARTS = "lamina.max_parts"
#: Marks a loop that is already tiled and vectorized, so that LLVM does not unroll it again.
FINAL_LOOP = "lamina.final"


def loop_nest(
    b: ir.Builder, bounds: Sequence[tuple[Index, Index, Index]], trip: Trip, inits: Values = ()
) -> Values:
    """Emit one `scf.for` for each (lower, upper, step), outermost first. Return the results."""
    loops, carried = [], inits
    for lower, upper, step in [[as_value(b, index) for index in triple] for triple in bounds]:
        loops.append(b.insert(scf.For.build(lower, upper, step, carried)))
        b, carried = ir.Builder.at_end(loops[-1].body.entry, b.loc), loops[-1].iter_args
    carried = trip(b, [loop.induction_var for loop in loops], carried)
    for loop in reversed(loops):
        ir.Builder.at_end(loop.body.entry).insert(scf.Yield(carried))
        carried = loop.results
    return carried


def for_each_index(
    b: ir.Builder, sizes: Sequence[Index], visit: Callable[[ir.Builder, Values], object]
) -> None:
    def trip(b: ir.Builder, indices: Values, _: Values) -> Values:
        visit(b, indices)
        return ()

    loop_nest(b, [(0, size, 1) for size in sizes], trip)


def when(b: ir.Builder, condition: ir.Value, then: Callable[[ir.Builder], object]) -> None:
    inside = ir.Builder.at_end(b.insert(scf.If.build(condition)).then_block)
    then(inside)
    inside.insert(scf.Yield())


def choose(b: ir.Builder, condition: ir.Value, then: Arm, otherwise: Arm) -> Values:
    regions, types = [ir.new_body(), ir.new_body()], list[ir.Type]()
    for region, arm in zip(regions, (then, otherwise), strict=True):
        inside = ir.Builder.at_end(region.entry, b.loc)
        types = list(inside.insert(scf.Yield(arm(inside))).operand_types)
    return b.insert(scf.If(types, condition, *regions)).results


def iterate(
    start: Sequence[Term], goes_on: Callable[..., Term], step: Callable[..., Sequence[Term]]
) -> list[Term]:
    """Emit an `scf.while` that applies `step` to some terms for as long as `goes_on` holds."""
    b, inits = start[0].b, [x.value for x in start]
    loop = b.insert(scf.While.build(inits, [value.type for value in inits]))
    test, body = (ir.Builder.at_end(region.entry, b.loc) for region in loop.regions)
    carried = test.block.arguments
    test.insert(scf.Condition(goes_on(*(Term(test, value) for value in carried)).value, carried))
    body.insert(scf.Yield([x.value for x in step(*(Term(body, v) for v in body.block.arguments))]))
    return [Term(b, result) for result in loop.results]


def stop_carrying(loop: CountedLoop, positions: Collection[int]) -> CountedLoop:
    """Rebuild a loop without the loop-carried values at `positions`, which must be invariant."""
    kept = [position for position in range(len(loop.inits)) if position not in positions]
    body, values = loop.regions[0].entry, list(loop.inits)
    ir.edit.set_operands(body.terminator, [loop.yielded[position] for position in kept])
    for position in positions:
        ir.replace_uses(loop.iter_args[position], values[position])
    ir.edit.erase_arguments(body, [loop.iter_args[position] for position in positions])
    inits = [values[position] for position in kept]
    new = ir.Builder.before(loop).insert(loop.rebuilt(inits=inits, outputs=[v.type for v in inits]))
    for position, result in zip(kept, new.results, strict=True):
        values[position] = result
    for old, value in zip(loop.results, values, strict=True):
        ir.replace_uses(old, value)
    ir.edit.erase(loop)
    return new
