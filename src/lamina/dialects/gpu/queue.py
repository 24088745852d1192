"""What the host asks of a device, other than launches: memory, copies and waits."""

from collections.abc import Iterable, Sequence
from typing import Any, Self

from lamina import ir
from lamina.dialects._shaped.extents import StatesSizes, require_dynamic_sizes
from lamina.dialects.gpu.attributes import TOKEN
from lamina.dialects.memref.allocation import require_symbols
from lamina.spec import (
    ALLOCATE,
    FREE,
    RANKED_MEMREF,
    READ,
    WRITE,
    Derived,
    Effect,
    Flag,
    Index,
    OpDef,
    Operand,
    Operands,
    OptionalResult,
    Result,
    instance_of,
    mixed,
    unmixed,
)
from lamina.text import Parser, Printer

_UNRANKED = instance_of("an unranked memref", ir.UnrankedMemRefType)
_ORDER = "custom<order>(type($token), $dependencies)"


class Queued(OpDef):
    """Starts once its dependencies are done. With a `token`, the host need not wait for it."""

    dependencies = Operands(TOKEN)
    token: OptionalResult

    def __init__(self, *ordered: Any, token: ir.Type | None = None, **given: Any) -> None:
        super().__init__(*ordered, token=token, **given)

    @classmethod
    def parse_order(cls, p: Parser) -> tuple[ir.Type | None, list[ir.Value]]:
        token = TOKEN if p.accept("async") else None
        return token, p.resolve_all(p.operands("["), TOKEN) if p.token == "[" else []

    @property
    def is_async(self) -> bool:
        return TOKEN in self.result_types

    def order_text(self, p: Printer) -> str:
        listed = f"[{p.values(self.dependencies)}]" * bool(self.dependencies)
        return " ".join(filter(None, ("async" * self.is_async, listed)))

    def print_order(self, p: Printer) -> None:
        p.write(self.order_text(p))


class Wait(Queued, name="gpu.wait"):
    """Waits for its dependencies, or gives a token that stands for them all."""

    token = OptionalResult(TOKEN)
    syntax = f"{_ORDER} attr-dict"


class Alloc(Queued, StatesSizes, name="gpu.alloc"):
    """A buffer on the device. The host may touch it only if it is `host_shared`."""

    dynamic_sizes, symbols = Operands(ir.INDEX), Operands(ir.INDEX)
    host_shared = Flag(key="hostShared")
    memref = Result(RANKED_MEMREF, ALLOCATE, hint="memref")
    token = OptionalResult(TOKEN, hint="asyncToken")
    syntax = (
        f"{_ORDER} (` ` `host_shared` $host_shared^)? ` ` `(` $dynamic_sizes `)`"
        " (`` `[` $symbols^ `]`)? attr-dict `:` type($memref)"
    )

    @classmethod
    def build(
        cls, sizes: Sequence[Index], element_type: ir.Type, host_shared: bool = False
    ) -> Self:
        shape, dynamic = unmixed(sizes)
        type = ir.MemRefType(shape, element_type)
        return cls(dynamic_sizes=dynamic, host_shared=host_shared, memref=type)

    @property
    def type(self) -> ir.MemRefType:
        assert isinstance(self.memref.type, ir.MemRefType)
        return self.memref.type

    @property
    def result_sizes(self) -> Sequence[Index]:
        return mixed(self.type.shape, self.dynamic_sizes)

    def verify(self) -> None:
        require_dynamic_sizes(self, self.dynamic_sizes)
        require_symbols(self, self.type, self.symbols)


class Dealloc(Queued, name="gpu.dealloc"):
    """Frees a buffer from `gpu.alloc`."""

    memref, token = Operand(RANKED_MEMREF, FREE), OptionalResult(TOKEN)
    syntax = f"{_ORDER} $memref attr-dict `:` type($memref)"


class Memcpy(Queued, name="gpu.memcpy"):
    """Copies between two buffers of one shape, each on the host or the device."""

    target, source = Operand(RANKED_MEMREF, WRITE), Operand(RANKED_MEMREF, READ)
    token = OptionalResult(TOKEN)
    syntax = f"{_ORDER} $target `,` $source `:` type($target) `,` type($source) attr-dict"

    def verify(self) -> None:
        target, source = self.target.type, self.source.type
        assert isinstance(target, ir.MemRefType) and isinstance(source, ir.MemRefType)
        self.require(target.element_type is source.element_type, "needs one element type")
        self.require(ir.sizes_agree(target.shape, source.shape), "needs buffers of one shape")


class Memset(Queued, name="gpu.memset"):
    """Sets each element of a buffer."""

    target, value = Operand(RANKED_MEMREF, WRITE), Operand(Derived(ir.element_type, "target"))
    token = OptionalResult(TOKEN)
    syntax = f"{_ORDER} $target `,` $value `:` type($target) `,` type($value) attr-dict"


class _Registration(OpDef):
    memref = Operand(_UNRANKED)
    syntax = "$memref attr-dict `:` type($memref)"

    def effects(self) -> Iterable[Effect] | None:
        return [Effect(READ, self.memref), Effect(WRITE)]


class HostRegister(_Registration, name="gpu.host_register"):
    """Lets kernels use a buffer of the host."""


class HostUnregister(_Registration, name="gpu.host_unregister"):
    """Undoes `gpu.host_register`."""


class SetDefaultDevice(OpDef, name="gpu.set_default_device"):
    """Picks the device that this thread's later ops use."""

    number = Operand(ir.I32)
    syntax = "attr-dict $number"

    def effects(self) -> Iterable[Effect] | None:
        return [Effect(WRITE)]
