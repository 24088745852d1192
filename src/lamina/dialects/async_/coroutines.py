"""The ops of LLVM's coroutines. Lamina reads and prints them, but its tasks block instead."""

from lamina.dialects.async_.types import HANDLE
from lamina.spec import OpDef, Operand, Result, Successor, Terminator
from lamina.text import DialectType


class IdType(DialectType, name="async.coro.id"):
    pass


class FrameType(DialectType, name="async.coro.handle"):
    pass


class StateType(DialectType, name="async.coro.state"):
    pass


class CoroutineOp(OpDef):
    pass


class Id(CoroutineOp, name="async.coro.id"):
    """Identifies a coroutine."""

    id = Result(IdType())
    syntax = "attr-dict"


class Begin(CoroutineOp, name="async.coro.begin"):
    """Allocates a coroutine's frame."""

    id, frame = Operand(IdType()), Result(FrameType())
    syntax = "$id attr-dict"


class Free(CoroutineOp, name="async.coro.free"):
    """Frees a coroutine's frame."""

    id, frame = Operand(IdType()), Operand(FrameType())
    syntax = "$id `,` $frame attr-dict"


class _OnFrame(CoroutineOp):
    frame = Operand(FrameType())
    syntax = "$frame attr-dict"


class End(_OnFrame, name="async.coro.end"):
    """Marks where a coroutine returns to whoever resumed it."""


class Save(_OnFrame, name="async.coro.save"):
    """Makes a coroutine ready to be resumed."""

    state = Result(StateType())


class Resume(_OnFrame, name="async.runtime.resume"):
    """Resumes a coroutine on a worker."""


class Suspend(CoroutineOp, Terminator, name="async.coro.suspend"):
    """Goes to one block now, and to another when the coroutine is resumed or destroyed."""

    state = Operand(StateType())
    suspended, resumed, destroyed = Successor(), Successor(), Successor()
    syntax = "$state `,` $suspended `,` $resumed `,` $destroyed attr-dict"


class AwaitAndResume(CoroutineOp, name="async.runtime.await_and_resume"):
    """Resumes a coroutine once a handle is ready."""

    operand, frame = Operand(HANDLE), Operand(FrameType())
    syntax = "$operand `,` $frame attr-dict `:` type($operand)"
