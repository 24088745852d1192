"""The exported wrappers of a built program, as LLVM IR. Each reports the faults of its callee.

The runtime calls an entry point with one pointer, so values are passed in stack slots. That pointer
is to the frame, an array with a slot's address for each scalar or vector of the arguments, and then
of the result.
"""

from collections.abc import Iterator
from itertools import count

from lamina import ir
from lamina.codegen.llvm_ir.constants import member_types, quoted, type_text
from lamina.dialects import llvm

#: The C ABI expects these result types to be extended to a full register.
_EXTENSIONS = {"i1": "zeroext", "i8": "signext", "i16": "signext"}


def _members(type: ir.Type) -> list[ir.Type] | None:
    return member_types(type) if isinstance(type, llvm.ArrayType | llvm.StructType) else None


def _stored(type: ir.Type) -> str:
    """Return the LLVM type of a value's slot. Most SVE masks cannot be stored without widening."""
    text = type_text(type)
    return text.replace(" x i1>", " x i8>") if text.startswith("<vscale") else text


def _leaves(type: ir.Type) -> Iterator[ir.Type]:
    members = _members(type)
    if members is None and type is not llvm.VOID:
        yield type
    for member in members or ():
        yield from _leaves(member)


class _Body:
    """The instructions of a function body. Each `put` and `take` uses the frame's next slots."""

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


def _call(entry: str, type: llvm.FunctionType, catching: str) -> tuple[_Body, str, list[str]]:
    """Return a body that calls the entry, the status, and the parameters that it passes on."""
    body = _Body()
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
    status = body.add(
        f"call i32 @lamina_call_from_c(ptr {entry}, ptr %frame, ptr @lamina.file, {catching})"
    )
    return body, status, [f"{type_text(each)} %a{i}" for i, each in enumerate(type.inputs)]


def _checked(name: str, entry: str, type: llvm.FunctionType) -> list[str]:
    """Define the variant that returns a status, and stores any result through its first pointer."""
    body, status, parameters = _call(entry, type, "i1 true, ptr %error")
    if type.result is not llvm.VOID:
        value, stored = body.take(type.result), type_text(type.result)
        if stored == "i1":
            value, stored = body.add(f"zext i1 {value} to i8"), "i8"
        body.lines.append(f"store {stored} {value}, ptr %result, align 1")
        parameters.insert(0, "ptr %result")
    head = f"define i32 @{quoted(name)}({', '.join([*parameters, 'ptr %error'])}) nounwind {{"
    return [head, *body.lines, f"ret i32 {status} }}"]


def guard(name: str, callee: str, function: llvm.Func, checked_name: str | None = None) -> str:
    """Return LLVM IR that defines `name` as a wrapper of `function`, whose symbol is `callee`.

    With `checked_name`, also define a variant that returns a status.
    """
    type, entry = function.function_type, f"@{quoted(f'lamina.entry.{name}')}"
    body, _, parameters = _call(entry, type, "i1 false, ptr null")
    result = type_text(type.result)
    value = "" if type.result is llvm.VOID else body.take(type.result)
    extension = _EXTENSIONS.get(result, "")
    head = f"define {extension} {result} @{quoted(name)}({', '.join(parameters)}) nounwind {{"
    lines = [*_entry(entry, callee, function), head, *body.lines, f"ret {result} {value} }}"]
    return "\n".join([*lines, *(_checked(checked_name, entry, type) if checked_name else ())])
