"""The exported functions of a built program, as LLVM IR. Each reports the faults of what it calls.

The runtime calls an entry point with one pointer, so values cross in slots on the stack. The frame
lists the slots: one for each number or vector of the arguments, and then of the result.
"""

from collections.abc import Iterator
from itertools import count

from lamina import ir
from lamina.codegen.llvm_ir.constants import member_types, quoted, type_text
from lamina.dialects import llvm

#: C expects these results to fill their register.
_EXTENSIONS = {"i1": "zeroext", "i8": "signext", "i16": "signext"}


def _members(type: ir.Type) -> list[ir.Type] | None:
    return member_types(type) if isinstance(type, llvm.ArrayType | llvm.StructType) else None


def _stored(type: ir.Type) -> str:
    """LLVM cannot store most masks of SVE as they are."""
    text = type_text(type)
    return text.replace(" x i1>", " x i8>") if text.startswith("<vscale") else text


def _leaves(type: ir.Type) -> Iterator[ir.Type]:
    members = _members(type)
    if members is None and type is not llvm.VOID:
        yield type
    for member in members or ():
        yield from _leaves(member)


class _Body:
    """Slots are taken in order, by each `put` and `take`."""

    def __init__(self) -> None:
        self.lines: list[str] = []
        self._values, self._slots = count(), count()

    def add(self, instruction: str) -> str:
        self.lines.append(f"{(name := f'%v{next(self._values)}')} = {instruction}")
        return name

    def _slot(self) -> str:
        place = self.add(f"getelementptr ptr, ptr %frame, i64 {next(self._slots)}")
        return self.add(f"load ptr, ptr {place}")

    def put(self, type: ir.Type, value: str) -> None:
        text, members = type_text(type), _members(type)
        for index, member in enumerate(members or ()):
            self.put(member, self.add(f"extractvalue {text} {value}, {index}"))
        if members is None:
            if _stored(type) != text:
                value = self.add(f"zext {text} {value} to {_stored(type)}")
            self.lines.append(f"store {_stored(type)} {value}, ptr {self._slot()}, align 16")

    def take(self, type: ir.Type) -> str:
        text, members, value = type_text(type), _members(type), "zeroinitializer"
        for index, member in enumerate(members or ()):
            part = f"{type_text(member)} {self.take(member)}"
            value = self.add(f"insertvalue {text} {value}, {part}, {index}")
        if members is None:
            value = self.add(f"load {_stored(type)}, ptr {self._slot()}, align 16")
            if _stored(type) != text:
                value = self.add(f"trunc {_stored(type)} {value} to {text}")
        return value


def _entry(name: str, callee: str, function: llvm.Func) -> list[str]:
    body, type = _Body(), function.function_type
    arguments = ", ".join(f"{type_text(each)} {body.take(each)}" for each in type.inputs)
    call = f"call {function.convention} {type_text(type.result)} @{quoted(callee)}({arguments})"
    if type.result is llvm.VOID:
        body.lines.append(call)
    else:
        body.put(type.result, body.add(call))
    return [f"define internal void {name}(ptr %frame) nounwind {{", *body.lines, "ret void }"]


def guard(name: str, callee: str, function: llvm.Func) -> str:
    """Defines `name`, which calls the function, whose symbol is `callee`."""
    body, type, entry = _Body(), function.function_type, f"@{quoted(f'lamina.entry.{name}')}"
    slots = [_stored(leaf) for each in (*type.inputs, type.result) for leaf in _leaves(each)]
    body.lines.append(f"%frame = alloca ptr, i64 {len(slots)}")
    for index, stored in enumerate(slots):
        slot = body.add(f"alloca {stored}, align 16")
        place = body.add(f"getelementptr ptr, ptr %frame, i64 {index}")
        # After a fault, the result is zero.
        body.lines += (
            f"store {stored} zeroinitializer, ptr {slot}, align 16",
            f"store ptr {slot}, ptr {place}",
        )
    for index, each in enumerate(type.inputs):
        body.put(each, f"%a{index}")
    body.lines.append(f"call void @lamina_call_from_c(ptr {entry}, ptr %frame, ptr @lamina.file)")
    result = type_text(type.result)
    value = "" if type.result is llvm.VOID else body.take(type.result)
    parameters = ", ".join(f"{type_text(each)} %a{i}" for i, each in enumerate(type.inputs))
    head = (
        f"define {_EXTENSIONS.get(result, '')} {result} @{quoted(name)}({parameters}) nounwind {{"
    )
    return "\n".join(
        [*_entry(entry, callee, function), head, *body.lines, f"ret {result} {value} }}"]
    )
