"""Runs the steps of a transform script. Each kind of step is registered by a module of `steps`.

A step that raises `ir.Refusal` is undone, and the script may ignore its failure.
Any other `ir.Error` ends the script.
"""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypeVar

from lamina import ir
from lamina.dialects.transform.base import Targeted, TransformOp
from lamina.dialects.transform.control import NamedSequence
from lamina.schedule.scripts.state import Handles, Item
from lamina.spec import OpDef

#: The payload of each of several handles, such as a step's results.
Payloads = Sequence[Sequence[Item]]
Step = Callable[[Any, "Script"], Payloads | None]
StepT = TypeVar("StepT", bound=Callable[..., Any])
_MAX_NESTED_SEQUENCES = 100
_steps: dict[type[ir.Op], Step] = {}


def step(*classes: type[TransformOp]) -> Callable[[StepT], StepT]:
    """Register `function(op, script)` as the implementation of some transform ops."""

    def register(function: StepT) -> StepT:
        _steps.update(dict.fromkeys(classes, function))
        return function

    return register


def each_target(cls: type[Targeted], accepted: Any = ir.Op) -> Callable[[StepT], StepT]:
    """Register `function(op, target)`, to be called on each payload op of the op's target handle.

    The function returns an item, a list or None for each result of the op.
    """

    def register(function: StepT) -> StepT:
        step(cls)(lambda op, script: script.map(op, accepted, lambda t, _: function(op, t)))
        return function

    return register


def is_implemented(cls: type[ir.Op]) -> bool:
    return cls in _steps


def refuse_unknown_attrs(op: ir.Op) -> None:
    """Reject an op's undeclared attributes, except discardable ones with a dialect prefix."""
    for key in op.extra_attrs if isinstance(op, OpDef) else ():
        if "." not in key:
            raise op.error(f"has the attribute '{key}', which Lamina does not support")


class Script:
    """The interpreter of one transform script."""

    def __init__(
        self, root: ir.Op, sequences: Mapping[str, NamedSequence], successors: dict[ir.Op, ir.Op]
    ) -> None:
        self.root = root
        self.handles = Handles(successors)
        self._sequences = sequences
        self._depth = 0

    def map(self, op: Targeted, accepted: Any, function: Callable[[Any, int], Any]) -> Payloads:
        """Call `function(target, position)` on each target, and concatenate each result's items."""
        results: list[list[Item]] = [[] for _ in op.results]
        for position, original in enumerate(self.handles[op.target]):
            for target in self.handles.alive([original]):
                if not isinstance(target, accepted):
                    error = ir.Refusal(f"does not apply to '{target.name}'")
                    raise error.note("the target is here", target.loc)
                made = function(target, position)
                for result, items in zip(results, made if op.results else (), strict=True):
                    result += items if isinstance(items, list) else filter(None, [items])
        return results

    def call(
        self, name: ir.SymbolRefAttr, arguments: Payloads, *, ignores_failures: bool = False
    ) -> Payloads:
        sequence = self._sequences.get((name.root, *name.nested)[-1])
        if sequence is None:
            raise ir.Error(f"needs {name}, which neither the file nor a library defines")
        if len(arguments) != len(sequence.arguments):
            raise ir.Error(f"gives {len(arguments)} arguments to {name}")
        return self.run(sequence.body.entry, arguments, ignores_failures=ignores_failures)

    def run(
        self,
        block: ir.Block,
        arguments: Payloads,
        *,
        ignores_failures: bool = False,
        stops_quietly: bool = False,
    ) -> Payloads:
        """Run the steps of a block, and return the payloads that it yields.

        With `stops_quietly`, a failure skips the remaining steps and leaves their handles empty.
        """
        if self._depth > _MAX_NESTED_SEQUENCES:
            raise ir.Error("nests too deeply; a sequence may not include itself")
        self._depth += 1
        try:
            for argument, items in zip(block.arguments, arguments, strict=True):
                self.handles.bind(argument, items)
            has_stopped = False
            for op in block.ops:
                assert isinstance(op, TransformOp)
                self.handles.check_usable(op)
                if has_stopped:
                    self._give_nothing(op)
                elif op.next and not self._run_step(op, ignores_failures or stops_quietly):
                    has_stopped = stops_quietly
            return [self.handles[value] for value in block.terminator.operands]
        finally:
            self._depth -= 1
            self.handles.forget([*block.arguments, *(v for op in block.ops for v in op.results)])

    def _give_nothing(self, op: TransformOp) -> None:
        for result in op.results:
            self.handles.bind(result, ())

    def _run_step(self, op: TransformOp, ignores_failures: bool) -> bool:
        """Return whether the step succeeded."""
        ended, succeeds = self.handles.ended_by(op.consumed) if op.consumed else [], True
        try:
            with ir.Transaction():
                if type(op) not in _steps:
                    raise ir.Error("is not supported")
                refuse_unknown_attrs(op)
                results = _steps[type(op)](op, self) or ()
                if len(results) != len(op.results):
                    raise ir.Error(f"has {len(op.results)} results, but {len(results)} are given")
                for result, items in zip(op.results, results, strict=True):
                    self.handles.bind(result, items)
        except ir.Error as error:
            if not (ignores_failures and isinstance(error, ir.Refusal)):
                raise _blamed_on(op, error) from None
            self._give_nothing(op)
            succeeds = False
        self.handles.end(ended, op)
        return succeeds


def _blamed_on(op: TransformOp, error: ir.Error) -> ir.Error:
    """Return the error located at the innermost failing step, with a note at the payload."""
    if error.message.startswith("'transform."):
        return error
    if error.loc is ir.UNKNOWN:
        blamed = type(error)(f"'{op.name}' op {error.message}", op.loc)
    else:
        blamed = type(error)(f"'{op.name}' op failed: {error.message}", op.loc)
        blamed.note("this is the place", error.loc)
    blamed.notes += error.notes
    return blamed
