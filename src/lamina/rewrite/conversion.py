"""Dialect conversion: rewrites illegal ops into legal ones, changing types on the way.

The IR stays valid throughout, because casts stand wherever a converted value meets an unconverted
user. Those that cancel are removed at the end.
"""

from collections.abc import Callable, Iterable, Sequence

from lamina import ir
from lamina.ir.graph import ErasedOp
from lamina.rewrite.casts import cast, reconcile_casts
from lamina.rewrite.rewriter import Rewriter
from lamina.rewrite.rules import RuleSet

#: How many rules in a row may lead from an op to legal ones. Longer chains are taken for cycles.
_MAX_CHAIN = 64


class TypeConverter:
    """Override `conversion_of`. A type may become several types, or none."""

    def __init__(self) -> None:
        self._converted: dict[ir.Type, tuple[ir.Type, ...]] = {}

    def conversion_of(self, type: ir.Type) -> ir.Type | Sequence[ir.Type]:
        """Raises `ir.Refusal` for a type that has no conversion."""
        return type

    def expand(self, type: ir.Type) -> tuple[ir.Type, ...]:
        if type not in self._converted:
            new = self.conversion_of(type)
            self._converted[type] = (new,) if isinstance(new, ir.Type) else tuple(new)
        return self._converted[type]

    def expand_all(self, types: Iterable[ir.Type]) -> tuple[ir.Type, ...]:
        return tuple([new for type in types for new in self.expand(type)])

    def __call__(self, type: ir.Type) -> ir.Type:
        """For a type that becomes exactly one."""
        (new,) = self.expand(type)
        return new

    def keeps(self, types: Iterable[ir.Type]) -> bool:
        return all(self.expand(type) == (type,) for type in types)


class Converter(Rewriter):
    """The rewriter of conversion rules. An op still has its old types; ask here for the new values.

    A replacement may have other types than the results that it replaces.
    """

    types: TypeConverter

    def expanded(self, value: ir.Value) -> Sequence[ir.Value]:
        types = self.types.expand(value.type)
        if types == (value.type,):
            return [value]
        return cast(self, [value], types) if types else ()

    def converted(self, value: ir.Value) -> ir.Value:
        """For a value that becomes exactly one."""
        (new,) = self.expanded(value)
        return new

    def all_converted(self, values: Iterable[ir.Value]) -> list[ir.Value]:
        return [new for value in values for new in self.expanded(value)]

    def replace_value(self, old: ir.Value, new: ir.Value) -> None:
        if new.type is not old.type:
            (new,) = cast(ir.Builder.after_value(new), [new], [old.type])
        ir.replace_uses(old, new)

    def replace_expanded(self, op: ir.Op, values: Sequence[ir.Value]) -> None:
        """Replaces the results by values that have, all in a row, their converted types."""
        rest, joined = iter(values), list[ir.Value]()
        for type in op.result_types:
            joined += cast(self, [next(rest) for _ in self.types.expand(type)], [type])
        self.replace(op, joined)

    def convert_arguments(self, block: ir.Block) -> None:
        """Gives a block arguments of the converted types. Its predecessors are not touched."""
        if self.types.keeps(block.argument_types):
            return
        b, old_arguments = ir.Builder.at_start(block), block.arguments
        for old in old_arguments:
            new = [ir.add_argument(block, type) for type in self.types.expand(old.type)]
            if old.is_used:
                ir.replace_uses(old, cast(b, new, [old.type])[0])
        ir.edit.erase_arguments(block, old_arguments)


def convert(
    root: ir.Op,
    rules: RuleSet,
    types: TypeConverter | None = None,
    *,
    is_illegal: Callable[[ir.Op], bool] | None = None,
    order: Callable[[ir.Op], Iterable[ir.Op]] = ir.Op.walk,
) -> None:
    """Converts each illegal op nested in `root`. By default, those are the ops that have a rule.

    A rule counts only if the ops that it makes are legal or can be converted in turn; if not, it is
    undone and the next is tried. If an op is left, all is undone and an `ir.Refusal` names the op.
    """
    with ir.Transaction() as transaction:
        driver = _Driver(rules, types or TypeConverter(), is_illegal, transaction.journal)
        for op in order(root):
            if op is not root and type(op) is not ErasedOp:
                driver.legalize(op, 0)
        reconcile_casts(transaction.journal.inserted_since(transaction.savepoint))


class _Driver:
    def __init__(
        self,
        rules: RuleSet,
        types: TypeConverter,
        is_illegal: Callable[[ir.Op], bool] | None,
        journal: ir.journal.Journal,
    ) -> None:
        self._rules_for = rules.snapshot()
        self._types = types
        self._is_illegal = is_illegal or (lambda op: bool(self._rules_for(type(op))))
        self._journal = journal

    def legalize(self, op: ir.Op, chain: int) -> None:
        if not self._is_illegal(op):
            return
        if chain > _MAX_CHAIN:
            raise ir.MisuseError(f"the conversion rules go round in a circle at {op!r}")
        savepoint, cause = len(self._journal), None
        for rule in self._rules_for(type(op)):
            rw = Converter(op.block, op, op.loc)
            rw.types = self._types
            try:
                if rule.apply(op, rw):
                    made = self._journal.inserted_since(savepoint)
                    for new in [*made, op]:
                        if type(new) is not ErasedOp:
                            self.legalize(new, chain + 1)
                    return
            except ir.Refusal as refusal:
                cause = refusal.message
            self._journal.roll_back(savepoint)
        raise ir.Refusal(f"cannot convert '{op.name}'" + (f": {cause}" if cause else ""), op.loc)
