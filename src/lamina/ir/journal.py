"""The log of edits: what undoes them, and the only way that drivers learn of them."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from types import TracebackType
from typing import Literal, NamedTuple, Self

from lamina.ir.errors import Refusal
from lamina.ir.graph import ErasedOp, Op, Region, Value

EditKind = Literal["inserted", "erased", "modified", "other"]
#: (kind, the op concerned, the values that lost a use, what undoes the edit, where it was made)
Entry = tuple[EditKind, Op | None, tuple[Value, ...], Callable[[], None], Region | None]


class Changes(NamedTuple):
    """What a run of edits did, leaving out whatever has been erased since."""

    inserted: list[Op]
    modified: list[Op]
    #: Values that lost a use.
    released: list[Value]


class Journal(list[Entry]):
    """The edits of the open transaction, oldest first. A position in it is a savepoint."""

    #: Set by whoever has to follow ops across edits: what took the place of each.
    successors: dict[Op, Op] | None = None

    def roll_back(self, savepoint: int) -> None:
        while len(self) > savepoint:
            *_, undo, region = self.pop()
            undo()
            if region is not None:
                region.touch()

    def changes_since(self, savepoint: int) -> Changes:
        inserted: list[Op] = []
        modified: list[Op] = []
        released = []
        for kind, op, values, _, _ in self[savepoint:]:
            # Asking for the class is far quicker than `is_erased` on what is erased.
            if op is not None and type(op) is not ErasedOp:
                (inserted if kind == "inserted" else modified).append(op)
            for value in values:
                if type(value) is Value:
                    released.append(value)
        return Changes(inserted, modified, released)

    def inserted_since(self, savepoint: int) -> list[Op]:
        """`changes_since(savepoint).inserted`."""
        ops = [entry[1] for entry in self[savepoint:] if entry[0] == "inserted"]
        return [op for op in ops if op is not None and type(op) is not ErasedOp]


#: The journal belongs to the thread, not to a builder, so no edit can be made behind its back.
OPEN_JOURNAL: ContextVar[Journal | None] = ContextVar("journal", default=None)


def on_roll_back(undo: Callable[[], None]) -> None:
    """Lets state that is kept beside the IR be undone with it."""
    if (journal := OPEN_JOURNAL.get()) is not None:
        journal.append(("other", None, (), undo, None))


def note_successor(old: Op, new: Op | None) -> None:
    """Says that `new`, or the op behind the casts that it ends, stands in for `old`."""
    journal = OPEN_JOURNAL.get()
    if journal is None or (successors := journal.successors) is None:
        return
    while new and new.name != old.name and new.name.endswith(".cast"):
        new = new.operands[0].op
    if new and new.name == old.name and old not in successors:
        successors[old] = new
        on_roll_back(lambda: successors.__delitem__(old))


@contextmanager
def suspended() -> Iterator[None]:
    """Leaves edits out of the journal. Only for new IR that refers to nothing outside itself."""
    token = OPEN_JOURNAL.set(None)
    try:
        yield
    finally:
        OPEN_JOURNAL.reset(token)


class Transaction:
    """A block whose edits are all undone if it raises. Transactions nest."""

    journal: Journal

    def __enter__(self) -> Self:
        journal = OPEN_JOURNAL.get()
        self.journal = Journal() if journal is None else journal
        self._token = OPEN_JOURNAL.set(self.journal)
        self.savepoint = len(self.journal)
        return self

    def __exit__(
        self, kind: type[BaseException] | None, error: BaseException | None, _: TracebackType | None
    ) -> None:
        if error is not None:
            self.roll_back()
        OPEN_JOURNAL.reset(self._token)

    def roll_back(self) -> None:
        self.journal.roll_back(self.savepoint)

    @property
    def has_edits(self) -> bool:
        return len(self.journal) > self.savepoint

    def changes(self) -> Changes:
        return self.journal.changes_since(self.savepoint)


class Attempt:
    """A transaction that swallows a `Refusal`, and keeps it to say why it did nothing."""

    def __init__(self) -> None:
        self.refusal: Refusal | None = None
        self._transaction = Transaction()

    def __enter__(self) -> Self:
        self._transaction.__enter__()
        return self

    def __exit__(
        self,
        kind: type[BaseException] | None,
        error: BaseException | None,
        trace: TracebackType | None,
    ) -> bool:
        self._transaction.__exit__(kind, error, trace)
        if isinstance(error, Refusal):
            self.refusal = error.with_traceback(None)
        return self.refusal is not None
