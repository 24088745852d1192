"""`async.runtime.*`: the single steps that tasks are lowered to."""

from lamina import ir
from lamina.dialects.async_.types import GROUP, HANDLE, OUTCOME, VALUE, ValueType, payload_of
from lamina.spec import Derived, OpDef, Operand, Prop, Result, kinds
from lamina.text import Parser, Printer

#: On a store or a load of a buffer: the value or the result is one more owner of that buffer.
SHARED = "lamina.shared"
_PAYLOAD = Derived(payload_of, "storage")


class Create(OpDef, name="async.runtime.create"):
    """A token or value that is not ready."""

    result = Result(OUTCOME)
    syntax = "attr-dict `:` type($result)"


class CreateGroup(OpDef, name="async.runtime.create_group"):
    """As `async.create_group`."""

    size, result = Operand(ir.INDEX), Result(GROUP)
    syntax = "$size `:` type($result) attr-dict"


class AddToGroup(OpDef, name="async.runtime.add_to_group"):
    """As `async.add_to_group`."""

    operand, group, rank = Operand(OUTCOME), Operand(GROUP), Result(ir.INDEX)
    syntax = "$operand `,` $group attr-dict `:` type($operand)"


class _OnHandle(OpDef):
    operand = Operand(HANDLE)
    syntax = "$operand attr-dict `:` type($operand)"


class SetAvailable(_OnHandle, name="async.runtime.set_available"):
    """Makes a token or value ready."""

    operand = Operand(OUTCOME)


class SetError(_OnHandle, name="async.runtime.set_error"):
    """Makes a token or value ready, as an error."""

    operand = Operand(OUTCOME)


class IsError(_OnHandle, name="async.runtime.is_error"):
    """Whether a token or value is an error, or a member of a group is."""

    result = Result(ir.I1)


class Await(_OnHandle, name="async.runtime.await"):
    """Blocks until a handle is ready, whether as an error or not."""


class _OnValue(OpDef):
    """Writes the value's type as just `<f32>`."""

    storage: Operand

    @classmethod
    def parse_type(cls, p: Parser) -> ir.Type:
        return p.stripped_type(ValueType)

    def print_type(self, p: Printer) -> None:
        p.write(f"<{p.show(payload_of(self.storage.type) or ir.NONE)}>")


class Store(_OnValue, name="async.runtime.store"):
    """Puts what a value is to hold into it."""

    value, storage = Operand(_PAYLOAD), Operand(VALUE)
    syntax = "$value `,` $storage attr-dict `:` custom<type>(type($storage))"


class Load(_OnValue, name="async.runtime.load"):
    """What a value holds."""

    storage, result = Operand(VALUE), Result(_PAYLOAD)
    syntax = "$storage attr-dict `:` custom<type>(type($storage))"


class Counting(_OnHandle):
    count = Prop(kinds.I64.where("a positive integer of type i64", lambda count: count > 0))


class AddRef(Counting, name="async.runtime.add_ref"):
    """Adds to the count of a handle's references."""


class DropRef(Counting, name="async.runtime.drop_ref"):
    """Takes from the count of a handle's references, and frees it at 0."""


class NumWorkerThreads(OpDef, name="async.runtime.num_worker_threads"):
    """How many tasks may run at once."""

    result = Result(ir.INDEX)
    syntax = "attr-dict `:` type($result)"
