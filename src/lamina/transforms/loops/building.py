"""Building scf loops and conditionals from Python functions."""

from collections.abc import Callable, Sequence

from lamina import ir
from lamina.dialects import scf
from lamina.spec import Index, as_value

Values = Sequence[ir.Value]
#: Inserts one trip, given the induction variables and the carried values. Gives the next of those.
Trip = Callable[[ir.Builder, Values, Values], Values]
Arm = Callable[[ir.Builder], Values]


def loop_nest(
    b: ir.Builder, bounds: Sequence[tuple[Index, Index, Index]], trip: Trip, inits: Values = ()
) -> Values:
    """One `scf.for` for each (lower, upper, step), outermost first."""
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
