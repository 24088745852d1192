"""Compiling a program ahead of time, to be called from C."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

from lamina import ir
from lamina.codegen import utilities
from lamina.codegen.c import standalone
from lamina.codegen.c.header import Declaration, c_header
from lamina.dialects import func, gpu
from lamina.driver.boundary import public_functions
from lamina.driver.compilation import prepare
from lamina.driver.options import Options
from lamina.driver.pipeline import Stage, advance
from lamina.runtime import parts
from lamina.runtime.gpu.choice import has_devices
from lamina.spec import SymbolTable
from lamina.targets import toolchain
from lamina.targets.abi import C_INTERFACE, C_PREFIX
from lamina.targets.named import target_named
from lamina.text import raised_recursion_limit

_CHECKED_PREFIX = "lamina_try_"


class Product(NamedTuple):
    data: bytes
    header: str | None = None


def _imports(module: ir.Op) -> list[Declaration]:
    """Return the C interfaces that the program declares and the runtime does not provide."""
    functions = (op for op in module.regions[0].entry.ops if isinstance(op, func.Func))
    return [
        Declaration(symbol, op.sym_name, op.signature, op.signature)
        for op in functions
        if op.is_declaration and C_INTERFACE in op.attrs
        if (symbol := C_PREFIX + op.sym_name) not in parts.all_names()
        if not utilities.definition(symbol)
    ]


@raised_recursion_limit()
def _for_processor(suffix: str, module: ir.Op, options: Options, prefix: str = "") -> Product:
    assert isinstance(module, SymbolTable)
    target = target_named(options.target)
    if options.gpu and has_devices(options.gpu):
        message = f"{options.gpu} is driven from Python, so a {suffix} file cannot use it"
        raise ir.Error(f"{message}; build a .ptx file, or give --gpu host")
    if suffix == ".so":
        toolchain.linker(target)  # Report a missing linker before the slow compilation.
    if not public_functions(module):
        raise ir.Error("the program has no public function to build", module.loc)
    entries = prepare(module, options := options._replace(caller="c"))
    symbols, exports, declarations = module.symbols(), list[standalone.Export](), []
    for entry in entries:
        function, symbol = symbols[entry.name], C_PREFIX + entry.name
        if not entry.name.isprintable():
            raise ir.Error("a linker cannot take a name with control characters", entry.loc)
        if isinstance(function, func.Func):
            if symbol in symbols:
                raise ir.Error(f"@{symbol} is in the way of the C interface", symbols[symbol].loc)
            ir.edit.set_attrs(function, {**function.attrs, C_INTERFACE: ir.UNIT})
            callee = symbol
        elif symbol not in symbols:  # An llvm.func may already have a C interface, or be one.
            symbol, callee = C_PREFIX + entry.name.removeprefix(C_PREFIX), entry.name
        else:
            continue
        stated = entry.sparse_signature or entry.signature
        checked = prefix + _CHECKED_PREFIX + symbol.removeprefix(C_PREFIX)
        exports.append(standalone.Export(prefix + symbol, checked, callee))
        declarations.append(
            Declaration(prefix + symbol, entry.name, stated, entry.lowered, checked)
        )
    header = c_header([*declarations, *_imports(module)], target.name)
    advance(module, options, since=Stage.FREED)
    return Product(standalone.emit(module, exports, target, suffix), header)


@raised_recursion_limit()
def _ptx(module: ir.Op, options: Options, prefix: str = "") -> Product:
    """Compile to PTX the program's own kernels, and those scheduled from its linalg ops."""
    from lamina.codegen.cuda.ptx import compile_modules
    from lamina.lowering.gpu.program import prepare_kernels

    if prefix:
        raise ir.Error("--prefix is for the functions that C calls, and a .ptx file has none")
    if options.gpu not in (None, "cuda"):
        raise ir.Error(f"PTX is for --gpu cuda, not {options.gpu}")
    prepare(module, options._replace(gpu="cuda"))
    prepare_kernels(module)
    if not (modules := list(module.collect(gpu.Module))):
        raise ir.Error("the program has no kernel, and no linalg op to make one of", module.loc)
    return Product(compile_modules(modules).encode())


#: For each file suffix, the function that builds such a file. It may edit the module.
KINDS: dict[str, Callable[[ir.Op, Options, str], Product]] = {
    suffix: partial(_for_processor, suffix) for suffix in (".o", ".so", ".s", ".ll")
} | {".ptx": _ptx}
