"""The runner utilities that exist once for each element type, as LLVM IR over library/buffers.ll.

There are over a hundred, so only those that a program uses are written, and linked into it.
"""

import re
from collections.abc import Callable, Iterable
from typing import NamedTuple

from lamina.codegen.llvm_ir.constants import quoted
from lamina.targets.abi import C_PREFIX

_DECLARATIONS = """
declare i32 @fprintf(ptr, ptr, ...)
declare void @qsort(ptr, i64, i64, ptr)
declare ptr @lamina_first_element(i64, ptr)
declare void @lamina_print_layout(ptr, i64, ptr)
declare void @lamina_print_buffer(ptr, i64, ptr, i64, ptr)
declare i64 @lamina_verify_buffer(i64, ptr, i64, ptr, i64, ptr, ptr)
"""


class _Element(NamedTuple):
    """An element type, as `parts` numbers of the LLVM type `number`, with its printf format."""

    number: str
    bytes: int
    format: str
    parts: int = 1
    #: The relative error that a comparison allows.
    tolerance: str | None = None

    @property
    def is_float(self) -> bool:
        return not self.number.startswith("i")


_ROW = "(%g, %g, %g, %g)"
_ELEMENTS = {
    "I8": _Element("i8", 1, "%c"),  # C++ streams take these for characters.
    "I16": _Element("i16", 2, "%lld"),
    "I32": _Element("i32", 4, "%lld"),
    "I64": _Element("i64", 8, "%lld"),
    "Ind": _Element("i64", 8, "%llu"),
    "F16": _Element("half", 2, "%g"),
    "BF16": _Element("bfloat", 2, "%g"),
    "F32": _Element("float", 4, "%g", tolerance="0x3EB0C6F7A0000000"),
    "F64": _Element("double", 8, "%g", tolerance="1.0e-12"),
    "C32": _Element("float", 8, "(%g,%g)", 2),
    "C64": _Element("double", 16, "(%g,%g)", 2),
    "Vector4x4xf32": _Element("float", 64, f"({_ROW},   {_ROW},   {_ROW},   {_ROW})", 16),
}
_KIND = "|".join(_ELEMENTS)


def _string(name: str, text: str) -> str:
    return f"@{name} = private constant [{len(text) + 1} x i8] c{quoted(text + chr(0))}"


def _loads(element: _Element, pointer: str) -> list[str]:
    """Return loads of an element's parts, which define `%POINTER.0` and so on."""
    return [
        f"%{pointer}.at{i} = getelementptr {element.number}, ptr %{pointer}, i64 {i}\n"
        f"%{pointer}.{i} = load {element.number}, ptr %{pointer}.at{i}, align 1"
        for i in range(element.parts)
    ]


def _show(name: str, element: _Element) -> list[str]:
    wide, lines = "double" if element.is_float else "i64", _loads(element, "x")
    cast = "bitcast" if element.number == wide else "fpext" if element.is_float else "sext"
    lines += (f"%w{i} = {cast} {element.number} %x.{i} to {wide}" for i in range(element.parts))
    numbers = "".join(f", {wide} %w{i}" for i in range(element.parts))
    return [
        _string(f"{name}.format", element.format),
        f"define internal void @{name}.show(ptr %stream, ptr %x) {{",
        *lines,
        f"call i32 (ptr, ptr, ...) @fprintf(ptr %stream, ptr @{name}.format{numbers})",
        "ret void }",
    ]


def _agree(name: str, element: _Element) -> list[str]:
    if element.tolerance:
        type = element.number
        lines = [
            *_loads(element, "x"),
            *_loads(element, "y"),
            f"%difference = fsub {type} %x.0, %y.0",
            f"%error = call {type} @llvm.fabs({type} %difference)",
            f"%size = call {type} @llvm.fabs({type} %y.0)",
            f"%allowed = fmul {type} %size, {element.tolerance}",
            f"%is_close = fcmp ole {type} %error, %allowed",
            f"%is_finite = fcmp one {type} %size, 0x7FF0000000000000",
            "%agree = and i1 %is_close, %is_finite",
        ]
    else:
        is_complex = element.parts > 1
        type = f"<{element.parts} x {element.number if is_complex else f'i{8 * element.bytes}'}>"
        lines = [
            *(f"%{side}.all = load {type}, ptr %{side}, align 1" for side in "xy"),
            f"%same = {'fcmp oeq' if is_complex else 'icmp eq'} {type} %x.all, %y.all",
            f"%agree = call i1 @llvm.vector.reduce.and(<{element.parts} x i1> %same)",
        ]
    return [f"define internal i1 @{name}.agree(ptr %x, ptr %y) {{", *lines, "ret i1 %agree }"]


def _opened(pointer: str) -> str:
    """Return IR that loads `%POINTER.rank` and `%POINTER.buffer` from an unranked descriptor."""
    return (
        f"%{pointer}.pair = load {{i64, ptr}}, ptr %{pointer}\n"
        f"%{pointer}.rank = extractvalue {{i64, ptr}} %{pointer}.pair, 0\n"
        f"%{pointer}.buffer = extractvalue {{i64, ptr}} %{pointer}.pair, 1"
    )


def _printer(name: str, element: _Element, form: str) -> list[str]:
    """Define a `printMemref` function. `form` is `shape`, a rank such as `2d`, or empty."""
    rank = form[0] if form.endswith("d") else "2" if element.parts > 2 else None
    if rank:
        parameters, start = "ptr %m.buffer", f"%m.rank = add i64 0, {rank}"
    elif name.startswith(C_PREFIX):
        parameters, start = "ptr %m", _opened("m")
    else:
        parameters, start = "i64 %m.rank, ptr %m.buffer", ""
    buffer = f"ptr @{name}.title, i64 %m.rank, ptr %m.buffer"
    return [
        _string(f"{name}.title", "Memref " if rank else "Unranked Memref "),
        *_show(name, element),
        f"define linkonce_odr void @{name}({parameters}) {{",
        start,
        f"call void @lamina_print_layout({buffer})"
        if form == "shape"
        else f"call void @lamina_print_buffer({buffer}, i64 {element.bytes}, ptr @{name}.show)",
        "ret void }",
    ]


def _verifier(name: str, element: _Element, form: str) -> list[str]:
    if name.startswith(C_PREFIX):
        parameters, start = "ptr %x, ptr %y", f"{_opened('x')}\n{_opened('y')}"
    else:
        parameters, start = (
            "i64 %x.rank, ptr %x.buffer, ptr %y.buffer",
            "%y.rank = freeze i64 %x.rank",
        )
    return [
        *_show(name, element),
        *_agree(name, element),
        f"define linkonce_odr i64 @{name}({parameters}) {{",
        start,
        "%count = call i64 @lamina_verify_buffer(i64 %x.rank, ptr %x.buffer, i64 %y.rank,"
        f" ptr %y.buffer, i64 {element.bytes}, ptr @{name}.show, ptr @{name}.agree)",
        "ret i64 %count }",
    ]


def _sorter(name: str, element: _Element, form: str) -> list[str]:
    less = f"{'fcmp olt' if element.is_float else 'icmp slt'} {element.number}"
    return [
        f"define internal i32 @{name}.order(ptr %x, ptr %y) {{",
        *_loads(element, "x"),
        *_loads(element, "y"),
        f"%is_before = {less} %x.0, %y.0",
        f"%is_after = {less} %y.0, %x.0",
        "%unless_before = zext i1 %is_after to i32",
        "%order = select i1 %is_before, i32 -1, i32 %unless_before",
        "ret i32 %order }",
        f"define linkonce_odr void @{name}(i64 %count, ptr %buffer) {{",
        f"%first = call ptr @lamina_first_element(i64 {element.bytes}, ptr %buffer)",
        f"call void @qsort(ptr %first, i64 %count, i64 {element.bytes}, ptr @{name}.order)",
        "ret void }",
    ]


def _filler(name: str, element: _Element, form: str) -> list[str]:
    """Define a `fillResource` function of rank `form`, as one loop with a delinearized index."""
    dims = range(int(form))
    fields = ["ptr %allocated", "ptr %aligned", "i64 %offset0"]
    fields += (f"i64 %{what}{dim}" for what in ("size", "stride") for dim in dims)
    is_indirect = name.startswith(C_PREFIX)
    parameters = "ptr %buffer" if is_indirect else ", ".join(fields)
    lines = [f"define linkonce_odr void @{name}({parameters}, {element.number} %value) {{ entry:"]
    for at, (type, field) in enumerate(map(str.split, fields)) if is_indirect else ():
        lines.append(f"{field}.at = getelementptr i64, ptr %buffer, i64 {at}")
        lines.append(f"{field} = load {type}, ptr {field}.at")
    lines.append("%count0 = freeze i64 1")
    lines += (f"%count{dim + 1} = mul i64 %count{dim}, %size{dim}" for dim in dims)
    lines += "br label %head", "head:", "%n0 = phi i64 [0, %entry], [%next, %body]"
    lines += f"%goes_on = icmp slt i64 %n0, %count{form}", "br i1 %goes_on, label %body, label %end"
    lines.append("body:")
    for step, dim in enumerate(reversed(dims)):
        lines += (
            f"%index{dim} = urem i64 %n{step}, %size{dim}",
            f"%n{step + 1} = udiv i64 %n{step}, %size{dim}",
            f"%part{dim} = mul i64 %index{dim}, %stride{dim}",
            f"%offset{step + 1} = add i64 %offset{step}, %part{dim}",
        )
    return [
        *lines,
        f"%at = getelementptr {element.number}, ptr %aligned, i64 %offset{form}",
        f"store {element.number} %value, ptr %at",
        "%next = add i64 %n0, 1",
        "br label %head",
        "end: ret void }",
    ]


#: Maps a name pattern, which captures a form and an element type, to its generator. The snake_case
#: names are MLIR 14's.
_FAMILIES: dict[str, Callable[[str, _Element, str], list[str]]] = {
    rf"(?:{C_PREFIX})?printMemref(Shape|)({_KIND})": _printer,
    rf"{C_PREFIX}printMemref(\dd)({_KIND})": _printer,
    rf"(?:{C_PREFIX})?print_memref_(shape_|)({_KIND.lower()}|vector_4x4xf32)": _printer,
    rf"{C_PREFIX}print_memref_(\dd_)({_KIND.lower()})": _printer,
    rf"(?:{C_PREFIX})?verifyMemRef()({_KIND})": _verifier,
    rf"{C_PREFIX}stdSort()(I64|F32|F64)": _sorter,
    rf"(?:{C_PREFIX})?fillResource([123])D(Float|Int|Int8)": _filler,
}
_BY_LOWER_CASE = {kind.lower(): element for kind, element in _ELEMENTS.items()}
_BY_LOWER_CASE |= {"float": _ELEMENTS["F32"], "int": _ELEMENTS["I32"], "int8": _ELEMENTS["I8"]}


def definition(name: str) -> str | None:
    """Return the LLVM IR of the runner utility with this name, or None if there is none."""
    for pattern, family in _FAMILIES.items():
        if match := re.fullmatch(pattern, name):
            form, kind = (part.replace("_", "").lower() for part in match.groups())
            return "\n".join(family(name, _BY_LOWER_CASE[kind], form))
    return None


def takes_unranked(name: str) -> bool:
    pattern = rf"(printMemref(Shape)?|verifyMemRef)(?!Vector)({_KIND})"
    return bool(re.fullmatch(pattern, name))


def modules_for(names: Iterable[str]) -> list[str]:
    """Return a list with one module that defines the utilities among `names`, or an empty list."""
    texts = [text for text in map(definition, names) if text]
    return ["\n".join([_DECLARATIONS, *texts])] if texts else []
