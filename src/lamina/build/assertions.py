"""The run-time checks that the compiler inserts, and how later passes recognise them."""

from typing import Literal

from lamina import ir
from lamina.dialects import arith, cf

#: Exempts an op, and all that is nested in it, from checks.
IN_BOUNDS = "lamina.in_bounds"
#: Marks an inserted cf.assert, and says what it checks.
CHECK = "lamina.check"
Subject = Literal["sizes", "values"]
#: The message for a failed comparison, by its predicate.
_FAILURES = {"eq": "{} != {}", "sle": "{} > {}", "ult": "{} is out of range for the size {}"}
_MIRRORED = {"sge": "sle", "ugt": "ult"}


def insert_check(b: ir.Builder, holds: ir.Value, fault: str, subject: Subject = "values") -> None:
    """Insert a `cf.assert` that fails with the message `fault`, and mark it as a check."""
    ir.set_attr(b.insert(cf.Assert(holds, fault)), CHECK, ir.StringAttr(subject))


def is_check(op: ir.Op) -> bool:
    return isinstance(op, cf.Assert) and CHECK in op.attrs


def with_numbers(fault: str, predicate: str, left: object, right: object) -> str:
    """Append the failed comparison of `left` and `right` to a check's message."""
    return f"{fault}: {_FAILURES[predicate].format(left, right)}"


def comparison_of(check: cf.Assert) -> tuple[str, ir.Value, ir.Value] | None:
    """Return the predicate and the two indices that a failed check should report.

    The condition must be a comparison of indices, or an `arith.ori` with one on its right.
    Otherwise the result is None.
    """
    op = check.condition.op
    if isinstance(op, arith.OrI):
        op = op.rhs.op
    if not isinstance(op, arith.CmpI) or op.lhs.type is not ir.INDEX:
        return None
    if op.predicate in _MIRRORED:
        return _MIRRORED[op.predicate], op.rhs, op.lhs
    return (op.predicate, op.lhs, op.rhs) if op.predicate in _FAILURES else None
