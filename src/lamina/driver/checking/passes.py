"""Runs a program on random arguments after each pass, and reports the first faulty pass."""

from bisect import bisect_left
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from lamina import ir
from lamina.driver.checking.behaviour import Behaviour, difference
from lamina.driver.checking.draws import Kind, Style, drawn, milder, styles
from lamina.driver.checking.observers import Callee, Compiled, Interpreted
from lamina.interpreter import MemoryFault
from lamina.interpreter.machine import OutOfSteps, semantics_of
from lamina.rewrite import Step, run_pipeline
from lamina.runtime.arguments import Array
from lamina.runtime.sparse import flattened, has_sparse
from lamina.spec import FunctionLike, constant_of

_FREEING = (
    "ownership-based-buffer-deallocation",
    "buffer-deallocation",
    "buffer-deallocation-pipeline",
)
#: A program that executes more blocks than this, or has a value with more elements, is compiled
#: instead of interpreted.
_MAX_STEPS = 5000
#: The limit after passes have run is higher, since lowering turns one step into many.
_MAX_LOWERED_STEPS = 200 * _MAX_STEPS
#: A draw of few elements tests few values, so a program with small arguments gets more draws.
_MIN_DRAWS, _MAX_DRAWS, _WANTED_ELEMENTS = 4, 40, 1000
_SUMMING = "vector.reduction", "vector.multi_reduction", "vector.contract", "linalg.softmax"


class _Case(NamedTuple):
    arguments: Sequence[Array]
    expected: Behaviour
    style: Style

    @property
    def description(self) -> str:
        if all(x.size <= 4 for x in self.arguments) and len(self.arguments) <= 8:
            return f"the arguments are {', '.join(str(x.tolist()) for x in self.arguments)}"
        return f"this draw has {self.style.integers} integers and {self.style.floats} floats"


def _has_tensors(module: ir.Op) -> bool:
    return any(ir.is_tensor(type) for op in module.walk() for type in op.result_types)


def _is_large(module: ir.Op, arguments: Sequence[Array]) -> bool:
    types = (x for op in module.walk() for x in op.result_types if isinstance(x, ir.ShapedType))
    sizes = [*(x.element_count for x in types if x.is_static), *(x.size for x in arguments)]
    return max(sizes, default=0) > _MAX_STEPS


def _kinds(module: ir.Op, sees_poison: bool) -> tuple[Sequence[Kind], Sequence[Kind]]:
    """Return the kinds of integers and of floats on which a sound pass keeps the result."""
    integers: list[Kind] = ["signed", "extreme"]
    floats: list[Kind] = ["signed", "non-finite", "extreme"]
    for op in module.walk():
        is_sum = op.name in _SUMMING or "reduction" in getattr(op, "iterator_types", ())
        if is_sum:  # In another order, extremes would overflow or cancel in another way.
            floats = [kind for kind in floats if kind == "non-finite"]
        is_shift = op.name.startswith(("arith.sh", "index.sh")) and not constant_of(op.operands[1])
        if not sees_poison and (is_shift or getattr(op, "overflow", None)):
            integers = []
        if getattr(op, "fastmath", None) or (not sees_poison and op.name.startswith("arith.fpto")):
            floats = []
    return integers or ["ordinary"], floats if len(floats) > 1 else ["ordinary", *floats]


class Checker:
    """Checks that passes preserve the behaviour of one function.

    `given` holds its leading arguments, and the others are drawn at random with `types`. `tell`
    receives progress messages.
    """

    def __init__(
        self,
        module: ir.Op,
        function: FunctionLike,
        given: Sequence[Any],
        types: Sequence[ir.Type],
        tell: Callable[[str], object],
    ) -> None:
        self._module, self._given, self._types, self._tell = module, given, types, tell
        self._signature, self._loc = function.signature, function.loc
        inputs = flattened(function.signature).inputs
        self._callee = Callee(
            function.sym_name, [n for n, x in enumerate(inputs) if ir.is_memref(x)]
        )
        self._last_line = list[str]()
        self._cases, self._is_compiled, self._is_clean = (
            list[_Case](),
            False,
            not _has_tensors(module),
        )

    def _arguments(self, style: Style) -> list[Array]:
        values = [*self._given, *drawn(self._types, style)]
        if has_sparse(self._signature):
            from lamina.runtime.sparse.function import SparseSignature

            values = SparseSignature(self._callee.name, self._signature, self._loc).fields_of(
                values
            )
        return [*map(np.asarray, values)]

    def _original(
        self, first: Sequence[Array]
    ) -> tuple[Interpreted | Compiled, Behaviour | ir.Error]:
        """Choose how to run the program, and return what it does with the first draw."""
        observer: Interpreted | Compiled = Interpreted(self._module, self._callee, _MAX_STEPS)
        try:
            if not _is_large(self._module, first):
                with suppress(OutOfSteps):
                    return observer, observer.observe(first)
            self._is_compiled = True
            self._tell("the program is too large to interpret, so it is compiled")
            try:
                observer = Compiled(self._module, self._callee, self._is_clean)
                return observer, observer.observe(first)
            except MemoryFault as fault:
                if "leak" not in fault.message:
                    raise
            self._is_clean, observer = False, Compiled(self._module, self._callee, False)
            return observer, observer.observe(first)
        except ir.Error as error:
            return observer, error

    def _draw(self) -> None:
        observer, outcome = self._original(first := self._arguments(Style()))
        if isinstance(outcome, Behaviour):
            self._cases.append(_Case(first, outcome, Style()))
        elif isinstance(outcome, MemoryFault) or self._is_compiled or not self._types:
            raise outcome.note("this happens before any pass has run", ir.UNKNOWN)
        largest = max([1, *(x.size for x in first)])
        count = min(max(_WANTED_ELEMENTS // largest, _MIN_DRAWS), _MAX_DRAWS)
        count = 1 if not self._types else _MIN_DRAWS if self._is_compiled else count

        def accepts(style: Style) -> bool:
            with suppress(ir.Error, TypeError, ValueError):
                arguments = self._arguments(style)
                self._cases.append(_Case(arguments, observer.observe(arguments, True), style))
                return True
            return False

        for style in styles(*_kinds(self._module, not self._is_compiled), count):
            if self._is_compiled:
                self._tell(f"running the original on draw {style.seed + 1} of {count}")
            if not accepts(style):
                for other in milder(style, self._types):
                    accepts(other)
        if not self._cases:
            assert isinstance(outcome, ir.Error)
            raise outcome.note("this happens before any pass has run", ir.UNKNOWN)

    def _fault(
        self, module: ir.Op, step: Step, must_not_leak: bool
    ) -> tuple[ir.Error | None, bool]:
        """Run the module after a step. Return an error if it misbehaves, and whether it leaks."""
        case, leak, what = None, None, "changes the result"
        try:
            observer = (
                Compiled(module, self._callee, must_not_leak)
                if self._is_compiled
                else Interpreted(module, self._callee, _MAX_LOWERED_STEPS)
            )
            for case in self._cases:
                found = observer.observe(case.arguments)
                if text := difference(case.expected, found):
                    error = ir.Error(text, self._loc)
                    break
                if (leak := leak or found.leak) and must_not_leak:
                    raise leak
            else:
                return None, bool(leak)
        except ir.Error as raised:
            is_memory = isinstance(raised, MemoryFault) or raised is leak
            error, what = raised, "breaks memory safety" if is_memory else "breaks the program"
        error.message = f"the pass '{step.definition.name}' {what}: {error.message}"
        if case and self._types:
            error.note(case.description, ir.UNKNOWN)
        return error, True

    def _applied(self, steps: Sequence[Step]) -> Iterator[tuple[Step, bool]]:
        """Run the steps, and yield each with whether it changed the module."""
        for step in steps:
            with ir.Transaction() as transaction:
                run_pipeline(self._module, [step])
                is_changed = transaction.has_edits
            ops = self._module.walk() if is_changed else ()
            if any(op.dialect == "llvm" and not semantics_of(type(op)) for op in ops):
                reason = "reaches the llvm dialect, which is not interpreted, so checking ends"
                self._last_line = [f"{step.definition.name}: {reason}"]
                return
            yield step, is_changed

    def _in_turn(self, steps: Sequence[Step]) -> Iterator[str]:
        leaks = any(case.expected.leak for case in self._cases)
        had_tensors = _has_tensors(self._module)
        for step, is_changed in self._applied(steps):
            frees = step.definition.name in _FREEING
            if is_changed or frees:
                error, leaks = self._fault(self._module, step, frees or not (leaks or had_tensors))
                if error:
                    raise error
            had_tensors = _has_tensors(self._module)
            yield f"{step.definition.name}: ok"

    def _by_bisection(self, steps: Sequence[Step]) -> Iterator[str]:
        """Check the final module only, since compiled runs are slow, and bisect if it is faulty."""
        stages, names, is_clean = list[tuple[int, ir.Op, Step, bool]](), list[str](), self._is_clean
        for step, is_changed in self._applied(steps):
            is_clean = (is_clean or step.definition.name in _FREEING) and not _has_tensors(
                self._module
            )
            if is_changed:
                stages.append((len(names), ir.clone(self._module), step, is_clean))
            names.append(step.definition.name)

        @cache
        def fault(stage: int) -> ir.Error | None:
            self._tell(f"running the program as '{names[stages[stage][0]]}' leaves it")
            return self._fault(*stages[stage][1:])[0]

        error = fault(last := len(stages) - 1) if stages else None
        if error:
            first = bisect_left(range(last), True, key=lambda stage: bool(fault(stage)))
            error, names = fault(first), names[: stages[first][0]]
        yield from (f"{name}: ok" for name in names)
        if error:
            raise error

    def check(self, steps: Sequence[Step]) -> Iterator[str]:
        """Yield a line for each sound pass, and raise `ir.Error` at the first unsound one.

        A leak is an error only after a deallocation pass, or if the program had neither leaks nor
        tensors before the pass.
        """
        self._draw()
        yield from (self._by_bisection if self._is_compiled else self._in_turn)(steps)
        yield from self._last_line
