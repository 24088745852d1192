"""From a module of the llvm dialect to machine code."""

from collections.abc import Callable, Collection
from typing import NamedTuple

from lamina import ir
from lamina.codegen import utilities
from lamina.codegen.llvm_ir import bfloat, masked_loads
from lamina.codegen.llvm_ir.capabilities import check_capabilities, check_float_types
from lamina.codegen.llvm_ir.large_splats import fill_on_load
from lamina.codegen.llvm_ir.modules import is_definition, translate
from lamina.codegen.weights import take_weights
from lamina.dialects import llvm
from lamina.lowering.llvm.symbols import VERBATIM
from lamina.lowering.vector.lengths import sets_vector_length
from lamina.runtime import jit, parts
from lamina.runtime.binaries import Binary
from lamina.runtime.blobs import Weight
from lamina.spec import SymbolTable, symbol_references
from lamina.targets.instructions import dot_instructions
from lamina.targets.machine_code import function_attributes, optimized, set_matrix_layout
from lamina.targets.named import Target, target_named

#: The TBAA tag for the program's own loads and stores, in the type hierarchy of library/checks.ll.
_DATA_TAG = '!tbaa !{!{!"data", !{!"lamina"}}, !{!"data", !{!"lamina"}}, i64 0}'
_PRINTERS = ("print", "put", "_mlir_ciface_print", "lamina_print", "mlirAsyncRuntimePrint")
_INSTRUCTIONS = llvm.CallIntrinsic, llvm.InlineAsm


class Translation(NamedTuple):
    #: Modules of LLVM IR: the program, and then what is to be inlined into it.
    texts: list[str]
    #: The functions to call when the program starts, and when it ends. They keep their names.
    constructors: list[str]
    destructors: list[str]
    external: list[str]
    #: False if the program sets the vector length, which LLVM's vectorizer assumes to be constant.
    may_vectorize: bool
    #: The globals that the texts only declare.
    weights: list[Weight]


def translated(
    module: SymbolTable,
    exported: Collection[str],
    target: Target,
    *,
    sanitize: bool = False,
    matrix_layout: str = "column-major",
    has_libraries: bool = False,
    spells_weights: bool = False,
) -> Translation:
    """Translate a module to LLVM IR for a target. This edits the module.

    With `has_libraries`, undefined symbols are left for the linker to find. With `spells_weights`,
    the weights are written into the IR.
    """
    fill_on_load(module)
    if target.architecture == "x86_64":
        bfloat.expand(module)
        if target.machine.vector_bits == 256:
            masked_loads.split(module)
    start, stop = (_gather(module, cls) for cls in (llvm.GlobalCtors, llvm.GlobalDtors))
    external, machine = _external_names(module, not has_libraries), target.machine
    weights = [] if spells_weights else take_weights(module)
    text = translate(
        module,
        exported=[*exported, *start, *stop],
        attributes=function_attributes(machine),
        access_tag=_DATA_TAG * sanitize,
    )
    if "vscale x" in text or "@llvm.aarch64." in text:
        check_capabilities(module, target)
    if "x86_fp80" in text:
        check_float_types(module, target)
    if "@llvm.matrix." in text:
        set_matrix_layout(matrix_layout)
    if machine.scalable:  # See library/scalable.ll.
        kind = "sme" if machine.sme else "sve"
        text = text.replace('@"lamina_parallel"(', f'@"lamina_parallel_{kind}"(')
    extras = utilities.modules_for(external) + [parts.text_of("checks")] * sanitize
    return Translation(
        [text, *extras], start, stop, external, not sets_vector_length(module), weights
    )


def generated(emit: Callable[[], bytes], module: SymbolTable, target: Target) -> bytes:
    """Run LLVM's code generator through `emit`, in a child process if it might abort.

    For x86, it can abort only on inline assembly and intrinsics that the program names itself.
    """
    own = {row.intrinsic for row in dot_instructions(target.machine)}
    names_instructions = any(
        isinstance(op, _INSTRUCTIONS)
        and getattr(op, "asm_string", True)
        and getattr(op, "intrin", "") not in own
        for op in module.walk()
    )
    if target.architecture != "aarch64" and not names_instructions:
        return emit()
    from lamina.codegen.isolation import isolated

    return isolated(emit, module, target.name)


def assemble(
    module: SymbolTable,
    exported: Collection[str],
    *,
    sanitize: bool = False,
    level: int = 3,
    vectorize: bool = True,
    matrix_layout: str = "column-major",
    target: str = "host",
    has_libraries: bool = False,
) -> Binary:
    chosen = target_named(target)
    texts, start, stop, external, may_vectorize, weights = translated(
        module,
        exported,
        chosen,
        sanitize=sanitize,
        matrix_layout=matrix_layout,
        has_libraries=has_libraries,
    )
    vectorize = vectorize and may_vectorize
    unit, machine = optimized(*texts, level=level, vectorize=vectorize, processor=chosen.processor)
    code = generated(lambda: bytes(machine.emit_object(unit)), module, chosen)
    imported, prints = (
        parts.needed_by(code),
        any(name.startswith(_PRINTERS) for name in external),
    )
    needed = [*imported, "lamina_call", *["lamina_checked_finish"] * sanitize]
    needed += ["lamina_interruptible_call"] * chosen.is_native
    runtime = parts.objects_for(needed, None if chosen.is_native else chosen.processor)
    if not chosen.is_native:
        runtime["guest"] = parts.foreign_object("guest", chosen.processor)
    return Binary(
        code, [*exported, *start, *stop], start, stop, prints, imported, runtime, target, weights
    )


def _gather(module: SymbolTable, cls: type[llvm.Structors]) -> list[str]:
    """Replace the constructor or destructor lists with one function, and list its name, if any."""
    ops = [op for op in module.regions[0].entry.ops if isinstance(op, cls)]
    if not ops:
        return []
    name, type = f"lamina.{cls.name}", llvm.FunctionType(llvm.VOID, ())
    function = llvm.Func(sym_name=name, function_type=type, body=ir.new_body())
    b = ir.Builder.at_end(ir.Builder.before(ops[0]).insert(function).body.entry)
    entries = sorted((entry for op in ops for entry in op.entries), key=lambda entry: entry[0])
    for _, callee in entries if cls is llvm.GlobalCtors else reversed(entries):
        b.insert(llvm.Call(callee, [], None))
    b.insert(llvm.Return())
    for op in ops:
        ir.edit.erase(op)
    return [name]


def _external_names(module: SymbolTable, must_exist: bool) -> list[str]:
    """Return the symbols that the module uses but does not define.

    With `must_exist`, raise an error unless the runtime or this process defines each one.
    """
    symbols, found = module.symbols(), dict[str, ir.Op]()
    for op in module.walk():
        if isinstance(op, llvm.Call | llvm.AddressOf):
            for reference in symbol_references(op):
                symbol = symbols.get(reference.root)
                if isinstance(symbol, llvm.Func | llvm.Global) and not is_definition(symbol):
                    found.setdefault(reference.root.removeprefix(VERBATIM), op)
    for name, user in found.items():
        if must_exist and not (jit.is_defined(name) or utilities.definition(name)):
            raise ir.Error(f"@{name} is declared, but no library defines it", user.loc)
    return [*found]
