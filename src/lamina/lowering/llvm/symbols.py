"""The external functions and strings that lowered code refers to, each defined once."""

from collections.abc import Sequence
from hashlib import sha1

from lamina import ir
from lamina.dialects import llvm
from lamina.lowering.llvm.values import in_space
from lamina.spec import SymbolTable, symbol_name

#: LLVM strips this prefix from a symbol, so it names a library function whose plain name the
#: program has taken.
VERBATIM = "\x01"


def _module_of(b: ir.Builder) -> SymbolTable:
    holder = b.block.parent_op
    module = holder if isinstance(holder, SymbolTable) else holder and holder.enclosing(SymbolTable)
    if not isinstance(module, SymbolTable):
        raise ir.Refusal("there is no module to declare a symbol in", b.loc)
    return module


def _find(module: SymbolTable, name: str) -> ir.Op | None:
    """Find a symbol by linear search, which is quick for those that `_define` puts first."""
    op = module.regions[0].entry.first
    while op is not None and symbol_name(op) != name:
        op = op.next
    return op


def _define(module: SymbolTable, op: ir.Op, loc: ir.Location) -> None:
    ir.Builder.at_start(module.regions[0].entry, loc).insert(op)


def call_external(
    b: ir.Builder,
    name: str,
    arguments: Sequence[ir.Value] = (),
    result: ir.Type | None = None,
    *,
    allocates: bool = False,
    overridable: bool = True,
) -> llvm.Call:
    """Inserts a call of a function of the C library or the runtime, declaring it if need be.

    If it is `overridable`, a function of the program that has its name and type is called instead.
    """
    arguments = [in_space(b, x) if isinstance(x.type, llvm.PointerType) else x for x in arguments]
    module, inputs = _module_of(b), tuple(value.type for value in arguments)
    type, found = llvm.FunctionType(result or llvm.VOID, inputs), _find(module, name)
    fits = isinstance(found, llvm.Func) and found.function_type is type
    if found and not (fits and (overridable or getattr(found, "is_declaration", False))):
        found = _find(module, name := VERBATIM + name)
    if found is None:
        attrs = [ir.DictAttr.of({"llvm.noalias": ir.UNIT})] if allocates else None
        _define(module, llvm.Func(sym_name=name, function_type=type, res_attrs=attrs), b.loc)
    elif not isinstance(found, llvm.Func) or found.function_type is not type:
        raise ir.Refusal(f"it needs @{name} to be an llvm.func of the type {type}")
    return b.insert(llvm.Call(name, arguments, result))


def call_variadic(
    b: ir.Builder, name: str, fixed: Sequence[ir.Value], rest: Sequence[ir.Value]
) -> None:
    """Call a variadic function of the C library that returns an int, such as `printf`."""
    module, inputs = _module_of(b), tuple(value.type for value in fixed)
    type, found = llvm.FunctionType(ir.I32, inputs, is_variadic=True), _find(module, name)
    if found and not (isinstance(found, llvm.Func) and found.function_type is type):
        found = _find(module, name := VERBATIM + name)
    if not isinstance(found, llvm.Func):
        _define(module, found := llvm.Func(sym_name=name, function_type=type), b.loc)
    b.insert(llvm.Call.build(found, [*fixed, *rest]))


def string_constant(b: ir.Builder, text: str) -> ir.Value:
    """Return a pointer to a null-terminated global that holds the text."""
    module, text = _module_of(b), f"{text}\0"
    name = f"__string_{sha1(text.encode(errors='surrogateescape')).hexdigest()[:16]}"
    if _find(module, name) is None:
        definition = llvm.Global(
            sym_name=name,
            global_type=llvm.string_type(text),
            value=ir.StringAttr(text),
            linkage="private",
            constant=True,
        )
        _define(module, definition, b.loc)
    return b(llvm.AddressOf(name, llvm.PTR))
