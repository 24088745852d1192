"""From a module of the llvm dialect to code that is loaded in this process."""

from collections.abc import Collection
from typing import Any, NamedTuple

from lamina import ir
from lamina.backends import jit, utilities
from lamina.backends.calls import Locate
from lamina.backends.host import compile_object, function_attributes
from lamina.backends.llvm_text import is_definition, translate
from lamina.dialects import llvm
from lamina.ir.location import FileLoc, file_position
from lamina.spec import SymbolTable, symbol_references

#: The program's own accesses, in the scheme of runtime/checks.ll.
_DATA_TAG = '!tbaa !{!{!"data", !{!"lamina"}}, !{!"data", !{!"lamina"}}, i64 0}'
_PRINTERS = ("print", "put", "_mlir_ciface_print", "lamina_print")


class Linked(NamedTuple):
    #: Maps each exported name to its address, and keeps the code loaded.
    library: Any
    #: The object file.
    code: bytes
    prints: bool


def link(
    module: SymbolTable,
    exported: Collection[str],
    *,
    sanitize: bool = False,
    level: int = 3,
    vectorize: bool = True,
) -> Linked:
    external = _external_names(module)
    text = translate(
        module, exported=exported, attributes=function_attributes(), access_tag=_DATA_TAG * sanitize
    )
    extras = utilities.modules_for(external) + [jit.runtime_text("checks")] * sanitize
    code = compile_object(text, *extras, level=level, vectorize=vectorize)
    try:
        library = jit.load(code, exported, jit.runtime_symbols(jit.needed_by(code)))
    except RuntimeError as error:
        raise ir.Error(f"the program cannot be loaded: {error}") from None
    return Linked(library, code, any(name.startswith(_PRINTERS) for name in external))


def _external_names(module: SymbolTable) -> list[str]:
    """What the module uses and does not define. Each must be in the runtime or in this process."""
    symbols, found = module.symbols(), dict[str, ir.Op]()
    for op in module.walk():
        if isinstance(op, llvm.Call | llvm.AddressOf):
            for reference in symbol_references(op):
                symbol = symbols.get(reference.root)
                if isinstance(symbol, llvm.Func | llvm.Global) and not is_definition(symbol):
                    found.setdefault(reference.root, op)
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
