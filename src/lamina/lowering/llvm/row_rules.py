"""Rules for elementwise ops, which are written for one row and lower n-D vectors row by row."""

from collections.abc import Callable, Sequence
from typing import Any

from lamina import ir
from lamina.lowering.llvm import values
from lamina.lowering.math import small_floats
from lamina.rewrite import Converter, Outcome, RuleSet

#: `function(op, b, *rows)` gives the row of the result, or a list with one for each result.
RowFunction = Callable[..., ir.Value | Sequence[ir.Value]]


def add_by_rows(rules: RuleSet, *classes: type[ir.Op]) -> Callable[[RowFunction], RowFunction]:
    """Return a decorator that registers a function of 1-D rows as the rule for `classes`."""

    def register(function: RowFunction) -> RowFunction:
        def lower(op: ir.Op, rw: Converter) -> Outcome:
            if emulated := small_floats.computed_in_f64(op, rw):
                return emulated
            columns = [values.rows(rw, value) for value in rw.all_converted(op.operands)]
            computed = [function(op, rw, *row) for row in zip(*columns, strict=True)]
            rows = [[row] if isinstance(row, ir.Value) else row for row in computed]
            pairs = zip(op.result_types, zip(*rows, strict=True), strict=True)
            return [values.from_rows(rw, rw.types(type), column) for type, column in pairs]

        rules.add(*classes)(lower)
        return function

    return register


def flags(op: ir.Op, cls: Any) -> dict[str, object]:
    """Return those of an op's flags that an llvm op of class `cls` can carry."""
    names = cls.schema.fields.keys() & {"fastmath", "overflow"}
    found: dict[str, object] = {name: getattr(op, name, None) for name in names}
    return found | {"exact": True} if getattr(op, "is_exact", False) else found
