"""The async dialect: tasks, and the tokens, values and groups that stand for their outcomes."""

from lamina.dialects.async_ import coroutines, runtime
from lamina.dialects.async_.ops import (
    AddToGroup,
    Await,
    AwaitAll,
    Call,
    CreateGroup,
    Execute,
    Func,
    Return,
    Yield,
    fails_only_its_task,
    task_of,
)
from lamina.dialects.async_.types import GROUP, HANDLE, TOKEN, ValueType, payload_of

__all__ = [
    "GROUP",
    "HANDLE",
    "TOKEN",
    "AddToGroup",
    "Await",
    "AwaitAll",
    "Call",
    "CreateGroup",
    "Execute",
    "Func",
    "Return",
    "ValueType",
    "Yield",
    "coroutines",
    "fails_only_its_task",
    "payload_of",
    "runtime",
    "task_of",
]
