"""The builder that rules get: it also replaces and erases ops."""

from collections.abc import Sequence

from lamina import ir

#: What takes the place of an op's results. An op that is not yet inserted is inserted first.
Replacement = ir.Value | Sequence[ir.Value] | ir.Op


class Rewriter(ir.Builder):
    """Every edit is journalled whoever makes it, so any `ir.Builder` may be used beside this."""

    def attempt(self) -> ir.Attempt:
        """`with rw.attempt():` undoes its block if that raises, and swallows an `ir.Refusal`."""
        return ir.Attempt()

    def erase(self, op: ir.Op) -> None:
        if op is self.anchor:
            ir.journal.on_roll_back(lambda: setattr(self, "anchor", op))
            self.anchor = op.next
        ir.edit.erase(op)

    def replace(self, op: ir.Op, replacement: Replacement) -> None:
        if isinstance(replacement, ir.Op):
            ir.journal.note_successor(op, replacement)
            replacement = (replacement if replacement.parent else self.insert(replacement)).results
        values = [replacement] if isinstance(replacement, ir.Value) else replacement
        if len(values) != len(op.results):
            raise ir.MisuseError(
                f"{op!r} has {len(op.results)} results, and is given {len(values)}"
            )
        ir.journal.note_successor(op, values[0].op if values else None)
        for old, new in zip(op.results, values, strict=True):
            if old.is_used:
                self.replace_value(old, new)
        self.erase(op)

    def replace_value(self, old: ir.Value, new: ir.Value) -> None:
        if new.type is not old.type:
            raise ir.MisuseError(f"{old!r} cannot be replaced by a value of type {new.type}")
        ir.replace_uses(old, new)


def replace(op: ir.Op, replacement: Replacement) -> None:
    """Replaces an op's results and erases it."""
    Rewriter.before(op).replace(op, replacement)
