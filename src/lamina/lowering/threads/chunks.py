"""Numbers the iterations of a loop nest in row-major order, and loops over chunks of them."""

from collections.abc import Sequence
from functools import reduce

from lamina import ir
from lamina.build.loops import Trip, Values, loop_nest
from lamina.dialects import arith
from lamina.spec import Index, as_value, constant, folded


def trip_count(b: ir.Builder, lower: ir.Value, upper: ir.Value, step: ir.Value) -> ir.Value:
    length = folded(b, arith.MaxSI(folded(b, arith.SubI(upper, lower)), constant(b, 0)))
    return folded(b, arith.CeilDivUI(length, step))


class Trips:
    """The iterations of a loop nest, numbered from 0 to `total` in row-major order."""

    def __init__(self, b: ir.Builder, bounds: Sequence[tuple[Index, Index, Index]]) -> None:
        self._bounds = [[as_value(b, index) for index in triple] for triple in bounds]
        self._counts = [trip_count(b, *triple) for triple in self._bounds]
        self.total = reduce(lambda left, right: folded(b, arith.MulI(left, right)), self._counts)

    def _position(self, b: ir.Builder, dim: int, trip: ir.Value) -> ir.Value:
        lower, _, step = self._bounds[dim]
        return folded(b, arith.AddI(folded(b, arith.MulI(trip, step)), lower))

    def indices(self, b: ir.Builder, number: ir.Value, rank: int | None = None) -> list[ir.Value]:
        """Return the induction variables of iteration `number`, over the `rank` outer loops."""
        found: list[ir.Value] = []
        for dim, count in reversed(list(enumerate(self._counts[:rank]))):
            found.append(self._position(b, dim, b(arith.RemUI(number, count)) if dim else number))
            number = b(arith.DivUI(number, count)) if dim else number
        return found[::-1]

    def run(
        self, b: ir.Builder, first: ir.Value, end: ir.Value, trip: Trip, inits: Values = ()
    ) -> Values:
        """Emit loops over the iterations from `first` up to `end`. The nest must not be empty.

        Divisions are needed only at the start of each row, not at each iteration.
        """
        width = self._counts[-1]

        def run_columns(
            b: ir.Builder, outer: Values, start: ir.Value, stop: ir.Value, carried: Values
        ) -> Values:
            def column(b: ir.Builder, at: Values, carried: Values) -> Values:
                return trip(b, [*outer, self._position(b, -1, at[0])], carried)

            return loop_nest(b, [(start, stop, 1)], column, carried)

        def run_row(b: ir.Builder, row: Values, carried: Values) -> Values:
            offset = b(arith.MulI(row[0], width))
            start = b(arith.MaxSI(b(arith.SubI(first, offset)), constant(b, 0)))
            stop = b(arith.MinSI(b(arith.SubI(end, offset)), width))
            return run_columns(b, self.indices(b, row[0], -1), start, stop, carried)

        if len(self._counts) == 1:
            return run_columns(b, (), first, end, inits)
        rows = b(arith.DivUI(first, width)), b(arith.CeilDivUI(end, width)), 1
        return loop_nest(b, [rows], run_row, inits)
