"""A program together with the runtime, as one unit that needs only the C library."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from lamina.codegen.c.guards import guard
from lamina.codegen.linking import Translation, generated, translated
from lamina.codegen.llvm_ir.constants import quoted
from lamina.codegen.llvm_ir.modules import hidden_name
from lamina.dialects import llvm
from lamina.ir.location import file_position
from lamina.runtime import parts
from lamina.runtime.weight_objects import filled_in, placeholders
from lamina.spec import SymbolTable
from lamina.targets import arm, toolchain
from lamina.targets.host import Processor
from lamina.targets.machine_code import optimized
from lamina.targets.named import Target

#: A variable that all units of a process share. See library/exports.ll.
FAULT_HANDLER = "lamina_fault_handler"
#: The lowest constructor priority that is not reserved, so that other constructors may call the
#: unit.
_PRIORITY = 101


class Export(NamedTuple):
    symbol: str
    #: The symbol of the variant that returns a status.
    checked_symbol: str
    #: The function of the llvm dialect that both call.
    callee: str


def _run_at(section: str, functions: Sequence[str]) -> str:
    """Return a global that lists functions in the section `.init_array` or `.fini_array`.

    LLVM's own lists would go to `.ctors`, which not every linker honours.
    """
    place = f'section ".{section}.{_PRIORITY:05}", align 8'
    return f"@lamina.{section} = private global {_pointers(functions)}, {place}"


def _pointers(names: Sequence[str]) -> str:
    return f"[{len(names)} x ptr] [{', '.join(f'ptr @{quoted(name)}' for name in names)}]"


def _with_processor(text: str, processor: Processor) -> str:
    """Add the processor to the function attributes, so that compiling the IR needs no flags."""
    stated = f'"target-cpu"="{processor.cpu}" "target-features"="{processor.features}"'
    return re.sub(r"^(attributes #\d+ = {.*) }$", rf"\1 {stated} }}", text, flags=re.M)


def _directive(target: Target) -> bytes:
    """Return an `.arch` directive, since an Arm assembler rejects undeclared features."""
    features = target.machine.features
    return f"\t.arch {arm.assembler_name(features)}\n".encode() if "neon" in features else b""


def _interface(module: SymbolTable, exports: Sequence[Export], program: Translation) -> str:
    """Return LLVM IR for the unit's exported functions, constructors and destructors."""
    position, symbols, guards = file_position(module.loc), module.symbols(), []
    start, stop = (
        {f"{name}.guarded": name for name in names}
        for names in (program.constructors, program.destructors)
    )
    for name, checked, callee in *exports, *((x, None, y) for x, y in {**start, **stop}.items()):
        function = symbols[callee]
        assert isinstance(function, llvm.Func)
        guards.append(guard(name, hidden_name(callee) if checked else callee, function, checked))
    file = Path(position.file if position else "<unknown>").name + "\0"
    size = len(file.encode(errors="surrogateescape"))
    lists = ["lamina.init_array", *["lamina.fini_array"] * bool(stop)]
    head = [
        f"@lamina.file = private constant [{size} x i8] c{quoted(file)}",
        "declare i32 @lamina_call_from_c(ptr, ptr, ptr, i1, ptr)",
        "declare void @lamina_start()",
        _run_at("init_array", ["lamina_start", *start]),
        _run_at("fini_array", [*stop]) * bool(stop),
        f'@llvm.used = appending global {_pointers(lists)}, section "llvm.metadata"',
    ]
    return "\n".join([*head, *guards])


def _called_unseen(text: str, target: Target) -> list[str]:
    """Return the runtime functions that the IR does not call, but LLVM's code generator may."""
    helps_sme = target.machine.sme and '"aarch64_' in text
    return [
        name
        for name in parts.all_names()
        if (name.startswith("__arm_") and helps_sme)
        or (name.endswith("bf2") and "bfloat" in text)
        or (name.endswith("hf2") and "half" in text)
    ]


def _shared_library(code: bytes, target: Target) -> bytes:
    # The threads of the pool outlast a call, so the library must stay loaded.
    with toolchain.linked(target, [code], ["-shared", "-Wl,-z,nodelete"]) as library:
        return library.read_bytes()


def emit(module: SymbolTable, exports: Sequence[Export], target: Target, suffix: str) -> bytes:
    """Compile a program and the runtime to a `.ll`, `.s`, `.o` or `.so` file, as `suffix` says.

    Everything but the exports is internal, so any number of units can be linked into one program.
    """
    is_text = suffix in (".ll", ".s")
    program = translated(module, (), target, has_libraries=True, spells_weights=is_text)
    text = program.texts[0] + _interface(module, exports, program)
    texts, unseen = [text, *program.texts[1:]], _called_unseen(text, target)
    called = {name for each in texts for name in re.findall(r"^declare [^@]*@\"?(\w+)", each, re.M)}
    # A verbatim symbol name is resolved only in the object file, so its definition must be kept.
    kept = [*unseen, *(name for name in parts.all_names() if f'@"\\01{name}"' in text)]
    if kept:
        lines = [f"declare void @{name}()" for name in kept]
        lines.append(f'@llvm.used = appending global {_pointers(kept)}, section "llvm.metadata"')
        texts.append("\n".join(lines))
    texts.append(placeholders(program.weights))
    texts += map(parts.text_of, parts.parts_for([*called, *kept]))
    unit, machine = optimized(
        *texts,
        vectorize=program.may_vectorize,
        processor=target.processor,
        visible={*(name for export in exports for name in export[:2]), FAULT_HANDLER},
    )
    if suffix == ".ll":
        return _with_processor(str(unit), target.processor).encode()
    if suffix == ".s":
        return _directive(target) + generated(
            lambda: machine.emit_assembly(unit).encode(), module, target
        )
    code = generated(lambda: bytes(machine.emit_object(unit)), module, target)
    code = filled_in(code, program.weights)
    return code if suffix == ".o" else _shared_library(code, target)
