"""Rewrite rules, indexed by the class of the op that they start from."""

import importlib
import importlib.util
from collections.abc import Callable, Sequence
from functools import cache
from operator import attrgetter
from typing import Any, NamedTuple, TypeVar

from lamina import ir
from lamina.rewrite.matching import could_match, match_op
from lamina.rewrite.rewriter import Replacement, Rewriter
from lamina.spec.patterns import OpPattern

#: What a rule gives: a replacement for the op, True if it made its own edits, or None or False if
#: it does not apply. Then, or if it raises `ir.Refusal`, whatever it did is undone.
Outcome = Replacement | bool | None
RuleT = TypeVar("RuleT", bound=Callable[..., Outcome])
OpClasses = type[ir.Op] | tuple[type[ir.Op], ...]
_owner_of = attrgetter("owner")


class Rule(NamedTuple):
    name: str
    roots: tuple[type[ir.Op], ...]
    rewrite: Callable[[Any, Any], Outcome]
    pattern: OpPattern | None = None
    #: The rule gives up unless an op of such a class defines an operand.
    fed_by: OpClasses = ()

    def could_apply(self, cls: type[ir.Op], owners: Sequence[type]) -> bool:
        """To an op whose operands are defined by ops or blocks of the classes `owners`."""
        if self.pattern is not None:
            return could_match(self.pattern, cls, owners)
        return not self.fed_by or any(issubclass(owner, self.fed_by) for owner in owners)

    def apply(self, op: ir.Op, rw: Rewriter) -> bool:
        """Runs the rule. The caller undoes the edits if this gives False or raises."""
        outcome = self.rewrite(op, rw)
        if outcome is None or isinstance(outcome, bool):
            return outcome is True
        rw.replace(op, outcome)
        return True


class RuleSet:
    """Rules are tried in the order added, then those of the included sets."""

    def __init__(self, *included: "RuleSet") -> None:
        self._included = included
        self._rules: list[Rule] = []
        self._by_class: dict[type[ir.Op], list[Rule]] = {}

    def add(
        self, *roots: type[ir.Op] | OpPattern, fed_by: OpClasses = ()
    ) -> Callable[[RuleT], RuleT]:
        """Decorates a rule.

        For op classes or interfaces, the function takes `(op, rw)`, with `rw` just before the op.
        For a pattern, it takes any of the names that the pattern binds, `op` and `rw`.
        `fed_by` lets a driver skip the ops that have no operand from an op of such a class.
        """

        def register(function: RuleT) -> RuleT:
            if classes := tuple(root for root in roots if not isinstance(root, OpPattern)):
                self._rules.append(Rule(function.__name__, classes, function, None, fed_by))
            self._rules += (
                _pattern_rule(root, function) for root in roots if isinstance(root, OpPattern)
            )
            self._by_class.clear()
            return function

        return register

    def for_class(self, cls: type[ir.Op]) -> Sequence[Rule]:
        if cls not in self._by_class:
            self._by_class[cls] = [rule for rule in self._rules if issubclass(cls, rule.roots)]
        if not self._included:
            return self._by_class[cls]
        return self._by_class[cls] + [
            rule for other in self._included for rule in other.for_class(cls)
        ]

    def snapshot(self) -> Callable[[type[ir.Op]], Sequence[Rule]]:
        """A quicker `for_class` for one run of a driver. It misses rules that are added later."""
        return cache(self.for_class)  # type: ignore[return-value]  # Classes are hashable.


class Candidates:
    """The rules that could apply to an op, by its class and by those that define its operands."""

    def __init__(self, rules: RuleSet) -> None:
        self._for_class = rules.snapshot()
        self._known: dict[tuple[type, ...], list[Rule]] = {}

    def for_op(self, op: ir.Op) -> list[Rule]:
        operands = op.operands
        if len(operands) == 2:  # Most ops, and three times as quick.
            key: tuple[type, ...] = type(op), type(operands[0].owner), type(operands[1].owner)
        else:
            key = type(op), *map(type, map(_owner_of, operands))
        if (found := self._known.get(key)) is None:
            found = self._known[key] = [
                rule for rule in self._for_class(type(op)) if rule.could_apply(type(op), key[1:])
            ]
        return found


def _pattern_rule(pattern: OpPattern, function: Callable[..., Outcome]) -> Rule:
    parameters = function.__code__.co_varnames[: function.__code__.co_argcount]

    def rewrite(op: ir.Op, rw: Rewriter) -> Outcome:
        for bound in match_op(pattern, op, {"op": op, "rw": rw}):
            return function(*[bound[name] for name in parameters])
        return None

    return Rule(function.__name__, (pattern.op_class,), rewrite, pattern)


@cache
def canonical_rules(dialect: str) -> RuleSet:
    """The rules that `canonicalize` applies to a dialect's ops. Its module `rules` adds them."""
    return RuleSet()


class _AllCanonicalRules(RuleSet):
    def for_class(self, cls: type[ir.Op]) -> Sequence[Rule]:
        return _loaded_rules(cls.name.partition(".")[0], cls.__module__).for_class(cls)


@cache
def _loaded_rules(dialect: str, op_module: str) -> RuleSet:
    package = f"lamina.dialects.{dialect}"
    if op_module.startswith(f"{package}.") and importlib.util.find_spec(f"{package}.rules"):
        importlib.import_module(f"{package}.rules")
    return canonical_rules(dialect)


#: The canonical rules of every dialect, each loaded when one of its ops is first met.
CANONICAL: RuleSet = _AllCanonicalRules()
