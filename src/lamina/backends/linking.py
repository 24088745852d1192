"""From a module of the llvm dialect to code that is loaded in this process."""

from collections.abc import Collection
from typing import Any, NamedTuple

from lamina import ir
from lamina.backends import jit, utilities
from lamina.backends.calls import Call, Locate
from lamina.backends.host import compile_object, function_attributes, set_matrix_layout
from lamina.backends.llvm_text import is_definition, translate
from lamina.dialects import llvm
from lamina.ir.location import FileLoc, file_position
from lamina.lowering.llvm_symbols import VERBATIM
from lamina.spec import SymbolTable, symbol_references

#: The program's own accesses, in the scheme of runtime/checks.ll.
_DATA_TAG = '!tbaa !{!{!"data", !{!"lamina"}}, !{!"data", !{!"lamina"}}, i64 0}'
_PRINTERS = ("print", "put", "_mlir_ciface_print", "lamina_print", "mlirAsyncRuntimePrint")


class Linked(NamedTuple):
    #: Maps each exported name to its address, and keeps the code loaded.
    library: Any
    #: The object file.
    code: bytes
    prints: bool
    #: The exported functions to call when the program ends.
    destructors: list[str]


def link(
    module: SymbolTable,
    exported: Collection[str],
    *,
    sanitize: bool = False,
    level: int = 3,
    vectorize: bool = True,
    matrix_layout: str = "column-major",
) -> Linked:
    start, stop = (_gather(module, cls) for cls in (llvm.GlobalCtors, llvm.GlobalDtors))
    exported, external = [*exported, *start, *stop], _external_names(module)
    text = translate(
        module, exported=exported, attributes=function_attributes(), access_tag=_DATA_TAG * sanitize
    )
    if "@llvm.matrix." in text:
        set_matrix_layout(matrix_layout)
    extras = utilities.modules_for(external) + [jit.runtime_text("checks")] * sanitize
    code = compile_object(text, *extras, level=level, vectorize=vectorize)
    try:
        library = jit.load(code, exported, jit.runtime_symbols(jit.needed_by(code)))
    except RuntimeError as error:
        raise ir.Error(f"the program cannot be loaded: {error}") from None
    for name in start:
        Call().run(library[name], 0, locator(module))
    return Linked(library, code, any(name.startswith(_PRINTERS) for name in external), stop)


def _gather(module: SymbolTable, cls: type[llvm.Structors]) -> list[str]:
    """Replaces the lists of constructors, or of destructors, by one function. Gives its name."""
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


def _external_names(module: SymbolTable) -> list[str]:
    """What the module uses and does not define. Each must be in the runtime or in this process."""
    symbols, found = module.symbols(), dict[str, ir.Op]()
    for op in module.walk():
        if isinstance(op, llvm.Call | llvm.AddressOf):
            for reference in symbol_references(op):
                symbol = symbols.get(reference.root)
                if isinstance(symbol, llvm.Func | llvm.Global) and not is_definition(symbol):
                    found.setdefault(reference.root.removeprefix(VERBATIM), op)
    for name, user in found.items():
        if not jit.is_defined(name) and not utilities.definition(name):
            raise ir.Error(f"@{name} is declared, but no library defines it", user.loc)
    return [*found]


def locator(module: ir.Op) -> Locate:
    """Turns the sites that compiled code reports into locations in the module's file."""
    loc, position = module.loc, file_position(module.loc)

    def locate(line: int, column: int) -> ir.Location:
        if isinstance(loc, ir.SourceLoc):
            return ir.SourceLoc(loc.source, loc.source.offset_of(line, column))
        return FileLoc(position.file if position else "<unknown>", line, column)

    return locate
