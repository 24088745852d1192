"""What a program allocates and copies, where and why, and how much it holds at once."""

from collections.abc import Iterator
from itertools import accumulate
from typing import NamedTuple

from lamina import ir
from lamina.analysis.aliasing import Aliasing, buffers
from lamina.dialects import func, gpu, linalg, memref
from lamina.driver.options import Options
from lamina.driver.pipeline import Stage, advance
from lamina.ir.location import file_position
from lamina.spec import LoopLike
from lamina.text import raised_recursion_limit
from lamina.transforms.memory.arena import Life, arena_layout, arena_size, size_in_bytes
from lamina.transforms.memory.reasons import KERNEL_NOTE, reason_at, reason_of


class Item(NamedTuple):
    """An allocation or a copy."""

    is_copy: bool
    file: str
    line: int
    type: ir.Type
    #: The size in bytes, or None if it is dynamic.
    size: int | None
    reason: str
    #: The steps of its function during which it holds data.
    span: range
    #: How a buffer's life ends, such as "returned". It is empty for a copy.
    fate: str
    is_in_loop: bool
    is_temporary: bool


class FunctionReport(NamedTuple):
    name: str
    items: list[Item]
    #: The size of the one allocation that the static temporaries share, or 0.
    arena: int
    #: The file and the line of each kernel, and how it was scheduled.
    kernels: list[tuple[str, int, str]]

    def live_bytes(self, *, only_temporaries: bool = False) -> list[int]:
        """Return the bytes that are live at each step, counting only buffers of static size."""
        changes = [0] * (1 + max((item.span.stop for item in self.items), default=0))
        for item in self.items:
            if not item.is_copy and (item.is_temporary or not only_temporaries):
                changes[item.span.start] += item.size or 0
                changes[item.span.stop] -= item.size or 0
        return list(accumulate(changes))[:-1]

    @property
    def summary(self) -> str:
        copies = sum(item.is_copy for item in self.items)
        made = len(self.items) - copies
        dynamic = sum(item.size is None and not item.is_copy for item in self.items)
        text = f"{made} buffer{'s' * (made != 1)}, {copies} cop{'y' if copies == 1 else 'ies'}"
        text += f"; peak {size_text(max(self.live_bytes(), default=0))}"
        text += f" plus {dynamic} of dynamic size" * bool(dynamic)
        return text + f"; the temporaries share an arena of {size_text(self.arena)}" * bool(
            self.arena
        )


def size_text(size: int | None) -> str:
    if size is None:
        return "dynamic size"
    power = min(max(0, size.bit_length() - 1) // 10, 4)
    return f"{size / 1024**power:.1f} {' KMGT'[power]}iB" if power else f"{size} B"


@raised_recursion_limit()
def report(module: ir.Op, options: Options) -> list[FunctionReport]:
    """Run the default pipeline on a module through deallocation, and report on its functions."""
    written = {op.sym_name for op in module.collect(func.Func)}
    advance(module, options, Stage.FREED)
    reports = (_Reporter(op).report() for op in module.collect(func.Func) if not op.is_declaration)
    return [each for each in reports if each.name in written or each.items or each.kernels]


def _line(op: ir.Op | ir.Value) -> int:
    at = file_position(op.loc)
    return at.line if at else 0


def _file(op: ir.Op | ir.Value) -> str:
    at = file_position(op.loc)
    return at.file if at else "<unknown>"


def _item(op: ir.Op | ir.Value, span: range, fate: str, *, is_copy: bool) -> Item:
    type = (op if isinstance(op, ir.Value) else (op.results or op.operands)[0]).type
    return Item(
        is_copy=is_copy,
        file=_file(op),
        line=_line(op),
        type=type,
        size=size_in_bytes(type.replace(layout=None)) if isinstance(type, ir.MemRefType) else None,
        reason=reason_at(op.loc) or "the program asks for it",
        span=span,
        fate=fate,
        is_in_loop=isinstance(op, ir.Op) and bool(op.enclosing(LoopLike)),
        is_temporary=not is_copy and fate != "returned",
    )


class _Reporter:
    def __init__(self, function: func.Func) -> None:
        self._function, self._aliasing = function, Aliasing(function)
        self._order = {op: number for number, op in enumerate(function.walk())}
        self._offsets = arena_layout(function)
        self._lives = {life.alloc: life for life in self._offsets}
        self._ends = [op for op in self._order if isinstance(op, memref.Dealloc | func.Return)]

    def report(self) -> FunctionReport:
        items = list(self._items())
        # Only the order of events matters, so the steps between them are left out.
        steps = {
            at: step
            for step, at in enumerate(sorted({at for i in items for at in (i.span[0], i.span[-1])}))
        }
        items = [
            item._replace(span=range(steps[item.span[0]], steps[item.span[-1]] + 1))
            for item in items
        ]
        arena = arena_size(self._offsets)
        notes = ((op, reason_of(op) or "") for op in self._order)
        kernels = dict.fromkeys(
            (_file(op), _line(op), text) for op, text in notes if text.startswith(KERNEL_NOTE)
        )
        items.sort(key=lambda item: item.span.start)
        return FunctionReport(self._function.sym_name, items, arena, list(kernels))

    def _items(self) -> Iterator[Item]:
        for output in self._function.arguments:
            if reason_at(output.loc):  # This is an output, which the Python caller allocates.
                first = min((self._order[user] for user in output.users), default=0)
                yield _item(output, range(first, len(self._order)), "returned", is_copy=False)
        for op, at in self._order.items():
            if isinstance(op, memref.Alloc | gpu.Alloc):
                yield _item(op, *self._fate(op), is_copy=False)
            elif isinstance(op, memref.Copy | linalg.Copy | gpu.Memcpy):
                yield _item(op, range(at, at + 1), "", is_copy=True)

    def _fate(self, op: memref.Alloc | gpu.Alloc) -> tuple[range, str]:
        life: Life | None = self._lives.get(op) if isinstance(op, memref.Alloc) else None
        if life:
            return (
                life.span,
                f"at byte {self._offsets[life]} of the arena until line {_line(life.free)}",
            )
        ends = [
            end
            for end in self._ends
            if any(self._aliasing.may_alias(op.memref, value) for value in buffers(end.operands))
        ]
        last = ends[-1] if ends else self._function.walk()[-1]
        start = self._order[op]
        span = range(start, max(start, self._order[last]) + 1)
        if any(isinstance(end, func.Return) for end in ends):
            return span, "returned"
        lines = ", ".join(map(str, sorted({_line(end) for end in ends})))
        return span, f"freed after line {lines}" if ends else "not freed in this function"


def as_text(functions: list[FunctionReport]) -> str:
    lines = []
    for function in functions:
        lines.append(f"@{function.name}: {function.summary}")
        for item in function.items:
            facts = [
                size_text(item.size),
                *["in a loop"] * item.is_in_loop,
                *filter(None, [item.fate]),
            ]
            action = "copies" if item.is_copy else "allocates"
            lines += (
                f"{item.file}:{item.line}: {action} {item.type} ({', '.join(facts)})",
                f"    because {item.reason}",
            )
        lines += (f"{file}:{line}: {text}" for file, line, text in function.kernels)
        lines.append("")
    return "\n".join(lines)
