"""Runs ops one at a time. The modules in `ops` say what each op does."""

import copy
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple, TypeVar

from lamina import ir
from lamina.interpreter.heap import Allocation, Buffer, Heap
from lamina.interpreter.values import Undefined, UndefinedUseError
from lamina.spec import FunctionLike, Index, SymbolResolver

#: Runs an op. Returns its one result, a list for any other number of results, or a branch's `Jump`.
Semantics = Callable[[Any, "Machine"], Any]
SemanticsT = TypeVar("SemanticsT", bound=Semantics)
_MAX_CALL_DEPTH = 1000
_semantics: dict[type, Semantics] = {}
_inherited: dict[type, Semantics | None] = {}


def semantics(*classes: type[ir.Op]) -> Callable[[SemanticsT], SemanticsT]:
    """Register the semantics of these op classes or interfaces. The most specific entry wins."""

    def register(function: SemanticsT) -> SemanticsT:
        _semantics.update(dict.fromkeys(classes, function))
        return function

    return register


def semantics_of(cls: type[ir.Op]) -> Semantics | None:
    if cls not in _inherited:
        _inherited[cls] = next((_semantics[c] for c in cls.__mro__ if c in _semantics), None)
    return _inherited[cls]


class AssertionFailure(ir.Error):
    """A failed assertion. In an async task, it may only put that task in the error state."""

    def __init__(self, message: str, op: ir.Op) -> None:
        super().__init__(message, op.loc)
        self.op = op


class OutOfSteps(ir.Error):
    """The run has entered more blocks than its caller allowed."""


class Jump(NamedTuple):
    block: ir.Block
    arguments: Sequence[Any]


class Machine:
    """The state of one run. `m[value]` is what a value of the IR holds now."""

    def __init__(self, write: Callable[[str], object], max_steps: int | None = None) -> None:
        self.write = write
        self._steps = iter(range(max_steps or 2**63 - 1))
        self.heap = Heap()
        self.symbols = SymbolResolver()
        self.globals: dict[ir.Op, Buffer] = {}
        #: The current loop indices of each running linalg op, innermost op last.
        self.iterations: list[Sequence[int]] = []
        self.stack: list[Allocation] = []
        self._values: dict[ir.Value, Any] = {}
        self._call_depth = 0
        #: State that a dialect keeps for the whole run, under a key of its own.
        self.shared: dict[object, Any] = {}
        #: Called when the outermost function ends, with any exception that ends it.
        self.on_return: list[Callable[[BaseException | None], None]] = []

    def fork(self, captured: Sequence[ir.Value]) -> "Machine":
        """Return the state for another thread of control, which sees only the captured values."""
        other = copy.copy(self)
        other.iterations, other.stack = [], []
        other._values = {value: self._values[value] for value in captured}
        return other

    def __getitem__(self, index: Index) -> Any:
        """Return a value that the op's behaviour depends on. Raise if it is `Undefined`."""
        if isinstance(index, int):
            return index
        value = self._values[index]
        if type(value) is Undefined:
            raise UndefinedUseError(value)
        return value

    def all(self, indices: Sequence[Index]) -> list[Any]:
        return [self[index] for index in indices]

    def carried(self, value: ir.Value) -> Any:
        """Return a value that the op only passes on, and that may therefore be `Undefined`."""
        return self._values[value]

    def all_carried(self, values: Sequence[ir.Value]) -> list[Any]:
        held = self._values
        return [held[value] for value in values]

    def call(self, function: FunctionLike, arguments: Sequence[Any]) -> list[Any]:
        if self._call_depth == _MAX_CALL_DEPTH:
            raise ir.Error(f"the interpreter nests at most {_MAX_CALL_DEPTH} calls")
        caller_values, self._values = self._values, {}
        self._call_depth += 1
        with self.allocation_scope(function):
            results = self.run(function.body, arguments)
        self._call_depth -= 1
        self._values = caller_values
        return results

    @contextmanager
    def allocation_scope(self, op: ir.Op) -> Iterator[None]:
        depth = len(self.stack)
        yield
        while len(self.stack) > depth:
            self.stack.pop().release(op.loc)

    def run(self, region: ir.Region, arguments: Sequence[Any] = ()) -> list[Any]:
        """Run a region, and return the operands of the terminator that leaves it."""
        block = region.entry
        while True:
            if next(self._steps, None) is None:
                raise OutOfSteps("the program runs for too long to interpret")
            self._values.update(zip(block.arguments, arguments, strict=True))
            op = block.first
            while op is not None and op.next is not None:
                self.execute(op)
                op = op.next
            terminator = block.terminator
            meaning = semantics_of(type(terminator))
            if meaning is None and not terminator.successors:
                return self.all_carried(terminator.operands)
            block, arguments = self.located(terminator, meaning)

    def execute(self, op: ir.Op) -> None:
        outcome = self.located(op, semantics_of(type(op)))
        if isinstance(outcome, list):
            self._values.update(zip(op.results, outcome, strict=True))
        elif op.results:
            self._values[op.results[0]] = outcome

    def located(self, op: ir.Op, meaning: Semantics | None) -> Any:
        """Run an op's semantics, and give any error the op's location."""
        if meaning is None:
            raise ir.Error(f"the interpreter cannot run '{op.name}'", op.loc)
        try:
            return meaning(op, self)
        except ir.Error as error:
            if error.loc is ir.UNKNOWN:
                error.loc = op.loc
            raise
        except UndefinedUseError as use:
            raise use.value.error(op.loc) from None
        except (MemoryError, OverflowError):
            raise op.error("is too large to interpret") from None
        except ZeroDivisionError:
            raise op.error("divides by zero") from None
