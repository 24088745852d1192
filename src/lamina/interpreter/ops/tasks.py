"""The async dialect. Tasks take turns, and each starts as late as it can: when all others wait.

A suspended task must keep its Python stack, so each task has a thread. Only one runs at a time.
"""

import threading
from collections import deque
from collections.abc import Callable, Sequence
from typing import Any

from lamina import ir
from lamina.dialects import async_
from lamina.dialects.async_ import runtime
from lamina.interpreter.heap import Buffer
from lamina.interpreter.machine import AssertionFailure, Machine, semantics


class Handle:
    """An async token, value or group. It is ready once it has been set `pending` times."""

    def __init__(self, pending: int = 1) -> None:
        #: How many more times it must be set. A group is set by each of its members.
        self.pending = pending
        self.is_error = False
        self.members = 0
        self.payload: Any = None
        self._callbacks: list[Callable[[], object]] = []

    def set(self, is_error: bool) -> None:
        self.pending -= 1
        self.is_error |= is_error
        while self.pending <= 0 and self._callbacks:
            self._callbacks.pop(0)()

    def when_ready(self, callback: Callable[[], object]) -> None:
        if self.pending <= 0:
            callback()
        else:
            self._callbacks.append(callback)


class _Cancelled(BaseException):
    """Unwinds the tasks that still wait when the run has failed."""


class Scheduler:
    """Runs one task at a time. Each task is identified by the semaphore that it sleeps on."""

    def __init__(self, m: Machine) -> None:
        self._machine, self._main = m, threading.Semaphore(0)
        self._current = self._main
        self._ready: deque[Callable[[], object]] = deque()
        self._sleeping: set[threading.Semaphore] = set()
        self._unfinished = Handle(0)
        self._failure: BaseException | None = None
        #: The buffers that async values own. Handles have no reference counts here, so these
        #: buffers are freed when the run ends.
        self.held: list[Buffer] = []
        m.on_return.append(self._finish)

    @staticmethod
    def of(m: Machine) -> "Scheduler":
        if Scheduler not in m.shared:
            m.shared[Scheduler] = Scheduler(m)
        scheduler: Scheduler = m.shared[Scheduler]
        return scheduler

    def start(
        self, body: Callable[[], None], awaited: Sequence[Handle], *, at_once: bool = False
    ) -> None:
        def run() -> None:
            self._current = threading.Semaphore(0)
            try:
                body()
                self._unfinished.set(False)
                self._pass_turn()
            except _Cancelled:
                pass
            except BaseException as failure:
                self.cancel(failure)

        self._unfinished.pending += 1
        launch = threading.Thread(target=run, daemon=True).start
        if at_once:
            caller = self._current
            self._ready.appendleft(caller.release)
            self._ready.appendleft(launch)
            self._sleep()
            return
        inputs = Handle(len(awaited))
        for handle in awaited:
            handle.when_ready(lambda: inputs.set(False))
        inputs.when_ready(lambda: self._ready.append(launch))

    def wait(self, handle: Handle) -> None:
        if handle.pending > 0:
            turn = self._current
            handle.when_ready(lambda: self._ready.append(turn.release))
            self._sleep()

    def _pass_turn(self) -> None:
        if not self._ready:
            raise ir.Error("deadlock: every task waits, and none is left to wake it")
        try:
            self._ready.popleft()()
        except RuntimeError:
            raise ir.Error("the system has no thread left for tasks") from None

    def _sleep(self) -> None:
        turn = self._current
        self._sleeping.add(turn)
        self._pass_turn()
        turn.acquire()
        if self._failure:
            raise self._failure if turn is self._main else _Cancelled
        self._sleeping.remove(turn)
        self._current = turn

    def cancel(self, failure: BaseException) -> None:
        self._failure = self._failure or failure
        for turn in list(self._sleeping):
            turn.release()

    def _finish(self, failure: BaseException | None) -> None:
        if failure:
            self.cancel(failure)
            return
        try:
            self.wait(self._unfinished)
        except ir.Error as error:
            self.cancel(error)
            raise
        for buffer in self.held:
            self._machine.heap.free(buffer.allocation, ir.UNKNOWN)


def _run_task(
    m: Machine, owner: ir.Op, inputs: Callable[[], Sequence[Any] | None], outcomes: Sequence[Handle]
) -> None:
    """Run a task's body, and set its result handles.

    `inputs` returns the body's arguments, or None if a dependency is in the error state.
    """
    results = None
    try:
        with m.allocation_scope(owner):
            arguments = inputs()
            results = None if arguments is None else m.run(owner.regions[0], arguments)
    except AssertionFailure as failure:
        if not async_.fails_only_its_task(failure.op):
            raise
    for outcome, result in zip(reversed(outcomes), reversed(results or ()), strict=False):
        outcome.payload = result
    for outcome in outcomes:
        outcome.set(results is None)


@semantics(async_.Execute)
def execute(op: async_.Execute, m: Machine) -> list[Any]:
    awaited, values = m.all(op.operands), m.all(op.inputs)
    task, outcomes = m.fork(op.body.captured_values()), [Handle() for _ in op.results]

    def inputs() -> list[Any] | None:
        return None if any(h.is_error for h in awaited) else [value.payload for value in values]

    Scheduler.of(m).start(lambda: _run_task(task, op, inputs, outcomes), awaited)
    return outcomes


@semantics(async_.Call)
def call(op: async_.Call, m: Machine) -> list[Any]:
    function = m.symbols.lookup(op, op.callee)
    if not isinstance(function, async_.Func) or function.is_declaration:
        raise op.error(f"needs the external function '@{op.callee}'")
    arguments, task, outcomes = (
        m.all_carried(op.operands),
        m.fork(()),
        [Handle() for _ in op.results],
    )
    Scheduler.of(m).start(
        lambda: _run_task(task, function, lambda: arguments, outcomes), (), at_once=True
    )
    return outcomes


@semantics(async_.Await, async_.AwaitAll)
def checked_await(op: async_.Await | async_.AwaitAll, m: Machine) -> list[Any]:
    handle = m[op.operand]
    Scheduler.of(m).wait(handle)
    if handle.is_error:
        raise AssertionFailure("what is awaited here is in the error state", op)
    return [handle.payload] * len(op.results)


@semantics(runtime.Await)
def plain_await(op: runtime.Await, m: Machine) -> None:
    Scheduler.of(m).wait(m[op.operand])


@semantics(runtime.Create)
def create(op: runtime.Create, m: Machine) -> Handle:
    return Handle()


@semantics(async_.CreateGroup, runtime.CreateGroup)
def create_group(op: async_.CreateGroup, m: Machine) -> Handle:
    return Handle(m[op.size])


@semantics(async_.AddToGroup, runtime.AddToGroup)
def add_to_group(op: async_.AddToGroup, m: Machine) -> Any:
    member, group = m.all(op.operands)
    member.when_ready(lambda: group.set(member.is_error))
    group.members += 1
    return group.members - 1


@semantics(runtime.SetAvailable, runtime.SetError)
def set_state(op: runtime.SetAvailable, m: Machine) -> None:
    m[op.operand].set(isinstance(op, runtime.SetError))


@semantics(runtime.IsError)
def is_error(op: runtime.IsError, m: Machine) -> Any:
    return ir.I1.wrap(int(m[op.operand].is_error))


@semantics(runtime.Store)
def store(op: runtime.Store, m: Machine) -> None:
    m[op.storage].payload = payload = m.carried(op.value)
    if runtime.SHARED in op.attrs:
        m.heap.other_owners[payload.allocation] += 1
        Scheduler.of(m).held.append(payload)


@semantics(runtime.Load)
def load(op: runtime.Load, m: Machine) -> list[Any]:
    payload = m[op.storage].payload
    if payload is None:
        raise op.error("reads a value that holds nothing yet")
    if runtime.SHARED in op.attrs:
        m.heap.other_owners[payload.allocation] += 1
    return [payload]


@semantics(runtime.Counting)
def count(op: runtime.Counting, m: Machine) -> None:
    """Ignore reference counting, since Python's garbage collector frees the handles."""


@semantics(runtime.NumWorkerThreads)
def workers(op: runtime.NumWorkerThreads, m: Machine) -> int:
    return 1
