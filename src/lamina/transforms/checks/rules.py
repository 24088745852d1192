"""Which ops are checked, and the table of rules that check them."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

from lamina import ir
from lamina.analysis.effects import is_dead
from lamina.build.assertions import IN_BOUNDS, Subject
from lamina.ranges.sizes import Sizes
from lamina.spec import FunctionLike
from lamina.transforms.checks.checker import Checker, Places

Rule = Callable[[Any, Checker], None]


class Rules:
    """A table of rules, by op class, that state the preconditions of ops to a `Checker`."""

    def __init__(self, subject: Subject) -> None:
        self._subject = subject
        self._rules: list[tuple[tuple[type[ir.Op], ...], Rule]] = []
        self._by_class: dict[type[ir.Op], list[Rule]] = {}

    def add(self, *classes: type[ir.Op]) -> Callable[[Rule], None]:
        return lambda rule: self._rules.append((classes, rule))

    def _for(self, cls: type[ir.Op]) -> list[Rule]:
        if cls not in self._by_class:
            self._by_class[cls] = [rule for kinds, rule in self._rules if issubclass(cls, kinds)]
        return self._by_class[cls]

    def apply(self, root: ir.Op, kernels: bool = False) -> None:
        ops, sizes = root.walk(), Sizes()
        places = Places(ops)
        with ir.Transaction() as transaction:
            for op in checked(ops, kernels):
                for rule in self._for(type(op)):
                    rule(op, Checker(op, sizes, places, self._subject))
            for new in reversed(transaction.changes().inserted):
                if not new.is_erased and new.results and is_dead(new):
                    ir.edit.erase(new)


def checked(ops: Sequence[ir.Op], kernels: bool) -> Iterator[ir.Op]:
    """Yield the ops of a walk that are in functions and are not exempt from checks.

    GPU code is exempt unless `kernels` is set.
    """
    exempt, running = set[ir.Op | None](), set[ir.Op | None]()
    for op in ops:
        holder = op.parent_op
        is_on_device = not kernels and op.regions and op.dialect == "gpu"
        if IN_BOUNDS in op.attrs or holder in exempt or is_on_device:
            exempt.add(op)
        elif holder in running or isinstance(op, FunctionLike):
            if op.regions:
                running.add(op)
            if holder in running:
                yield op
