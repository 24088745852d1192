"""`lamina-runner`: finishes lowering a program, and calls one function that has no arguments."""

import ctypes
import re
import sys
from collections.abc import Sequence
from pathlib import Path

from lamina import ir
from lamina.api.module import load
from lamina.cli.flags import PLUGIN_FLAGS, Flags, load_plugins
from lamina.cli.reporting import default_signals, exit_status, read_input, write_output
from lamina.codegen.linking import assemble
from lamina.dialects import builtin, llvm
from lamina.driver.options import Options
from lamina.driver.pipeline import Stage, advance
from lamina.ir.errors import diagnostic, suggestion
from lamina.ir.sources import Bytecode
from lamina.lowering.llvm.entries import add_entry
from lamina.lowering.vector.fixed_vectors import fix_vector_scale
from lamina.runtime import binaries, calls, jit
from lamina.runtime.emulation import Guest
from lamina.runtime.gpu.choice import backend_of_library, choose_backend
from lamina.spec import FunctionLike, SymbolTable
from lamina.targets.arm import set_vector_bits
from lamina.targets.named import Target, checked_vector_bits, target_for_flags
from lamina.targets.toolchain import runnable
from lamina.text import raised_recursion_limit

_VALUED = {
    "e": "The function to call; main by default",
    "entry-point-result": "What it returns, which is printed: f32 (the default), i32, i64 or void",
    "shared-libs": "Libraries to load. Those of MLIR's runner are built in, and need no files",
    "object-filename": "Where -dump-object-file writes; by default the input's name and .o",
    "gpu": "Where kernels run: cuda, vulkan or host; by default LAMINA_GPU or a library picks",
    "march": "The architecture: this machine's, or aarch64, which is emulated if need be",
    "matrix-default-layout": "Of LLVM's matrix intrinsics: column-major (the default) or row-major",
    "mattr": "Features of aarch64, such as +sve,+sme. Other code uses all that this processor has",
    "vector-bits": "The length of SVE and SME vectors when the program starts",
    **PLUGIN_FLAGS,
}
_SWITCHES = {
    **{f"O{level}": f"Optimize at LLVM's level {level}" for level in range(4)},
    "dump-object-file": "Write the machine code to a file",
    "enable-matrix": "Accepted; LLVM's matrix intrinsics are always lowered",
    "matrix-allow-contract": "Accepted; products of matrices are rounded at each step",
    "no-implicit-module": "The input must be one module",
    "sanitize": "Stop at a misuse of memory, and report leaks",
}
_RESULTS = {"f32": ctypes.c_float, "i32": ctypes.c_int32, "i64": ctypes.c_int64, "void": None}
_BUILT_IN = re.compile(
    r"(lib)?mlir_(c_runner_utils|runner_utils|float16_utils|async_runtime|apfloat_wrappers"
    r"|cuda_runtime|vulkan_runtime|arm_runner_utils|arm_sme_abi_stubs)\..*"
)
_ENTRY = "lamina.entry"
_DEFAULT_LEVEL = 2


def _refusal(summary: str, detail: str, loc: ir.Location) -> ir.Error:
    """Return an error whose note is `summary`, the upstream wording that scripts look for."""
    return ir.Error(detail, loc).note(f"Error: {summary}", ir.UNKNOWN)


def _find_entry(module: SymbolTable, name: str, result: str) -> FunctionLike:
    symbols = module.symbols()
    function = symbols.get(name)
    if not isinstance(function, FunctionLike) or function.is_declaration:
        detail = f"no function @{name} is defined{suggestion(name, symbols.keys() - {name})}"
        raise _refusal("entry point not found", detail, (function or module).loc)
    signature = function.signature
    detail = f"@{name} has the type {signature}, and -entry-point-result is {result}"
    if signature.inputs:
        summary = "JIT can't invoke a main function expecting arguments"
    elif (",".join(map(str, signature.results)).replace("index", "i64") or "void") == result:
        return function
    elif result == "void":
        summary = "expected void function"
    else:
        summary = f"only single {result} function result supported"
    raise _refusal(summary, detail, function.loc)


def _load_libraries(paths: Sequence[str], target: Target) -> list[str]:
    """Load the shared libraries. For an emulated target, return their paths for the linker."""
    foreign = []
    for path in paths:
        if _BUILT_IN.fullmatch(Path(path).name):
            continue
        found = str(Path(path).resolve()) if Path(path).exists() else None
        try:
            if target.is_native:
                ctypes.CDLL(found or path, ctypes.RTLD_GLOBAL)
            else:
                foreign.append(str(Path(path).resolve(strict=True)))
        except OSError as error:
            message = f"cannot load the library '{path}': {error}"
            if found:
                raise ir.Error(message) from None
            # Upstream's runner goes on without it, and RUN lines rely on that.
            print(diagnostic("warning", message, ir.UNKNOWN), file=sys.stderr)
    return foreign


def _lower(module: ir.Op, options: Options) -> None:
    advance(module, options, Stage.PREPARED)
    ops = module.walk()
    if all(op.name.startswith("llvm.") or isinstance(op, builtin.Module) for op in ops):
        if not options.machine.scalable:
            fix_vector_scale(module)
        return
    # Once a buffer is taken apart into pointers, no analysis can tell who frees it.
    as_written = any(
        isinstance(op, builtin.UnrealizedConversionCast)
        and any(map(ir.is_memref, (*op.operand_types, *op.result_types)))
        for op in ops
    )
    if options.sanitize and as_written:
        raise ir.Error("the sanitizer cannot check buffers that are half lowered", module.loc)
    advance(module, options._replace(as_written=as_written), since=Stage.PREPARED)


def _options(flags: Flags, target: Target) -> Options:
    sanitize, libraries = "sanitize" in flags.switches, flags.listed("shared-libs")
    # Programs that are written for one of MLIR's GPU runtimes rely on what that runtime prints.
    named = set(map(backend_of_library, libraries))
    return Options(
        target.machine,
        sanitize,
        caller="runner",
        optimize=not sanitize,
        gpu=choose_backend(flags.value("gpu", "") or None, target.name, libraries),
        reports_assertions="cuda" in named,
        prints_launch_times="vulkan" in named,
    )


def _read(flags: Flags) -> SymbolTable:
    source = read_input(flags.input)
    module = load(source)
    assert isinstance(module, SymbolTable)
    if "no-implicit-module" in flags.switches and not _states_its_module(source):
        summary = "top-level op must be a symbol table."
        raise _refusal(summary, "with -no-implicit-module, the input must be a module", module.loc)
    return module


def _states_its_module(source: ir.Source) -> bool:
    found = re.search(r'^\s*("?builtin\.)?module\b', source.text, re.M)
    return bool(found) or isinstance(source, Bytecode)


@raised_recursion_limit()
def _run(arguments: Sequence[str]) -> int:
    load_plugins(arguments)
    flags = Flags("lamina-runner", arguments, _SWITCHES, _VALUED)
    if "help" in flags.switches:
        write_output("-", flags.help)
        return 0
    name, result = flags.value("e", "main"), flags.choice("entry-point-result", [*_RESULTS])
    layout = flags.choice("matrix-default-layout", ["column-major", "row-major"])
    target = runnable(target_for_flags(flags.value("march", ""), flags.listed("mattr")))
    bits = checked_vector_bits(target, flags.value("vector-bits", "") or None)
    module, sanitize = _read(flags), "sanitize" in flags.switches
    entry, locate = _find_entry(module, name, result), binaries.locator(module.loc)
    entry.update(sym_visibility=None)
    signature = entry.signature
    libraries = _load_libraries(flags.listed("shared-libs"), target)
    _lower(module, _options(flags, target))
    function = module.symbols()[name]
    assert isinstance(function, llvm.Func)
    add_entry(_ENTRY, function, signature)
    levels = [int(switch[1]) for switch in flags.switches if switch[0] == "O"]
    dumps = "dump-object-file" in flags.switches
    exported = [_ENTRY, *(_visible_names(module) if dumps else ())]
    binary = assemble(
        module,
        exported,
        sanitize=sanitize,
        level=[_DEFAULT_LEVEL, *levels][-1],
        matrix_layout=layout,
        target=target.name,
        has_libraries=bool(libraries),
    )
    if dumps:
        write_output(flags.value("object-filename", f"{flags.input}.o"), binary.code)
    frame = (_RESULTS[result] or ctypes.c_int64)()
    if target.is_native:
        set_vector_bits(target.machine, bits, jit.process().prctl)
        library = binaries.load(binary, locate)
        for function_name in _ENTRY, *binary.destructors:
            _call(library[function_name], ctypes.addressof(frame), locate)
    else:
        with Guest(binary, locate, bits, libraries) as guest, default_signals():
            for function_name in _ENTRY, *binary.destructors:
                guest.run(function_name, frame)
    if result != "void":
        print(f"{frame.value:e}" if result == "f32" else frame.value)
    return 0


def _visible_names(module: SymbolTable) -> list[str]:
    return [
        name
        for name, op in module.symbols().items()
        if isinstance(op, llvm.Func) and not op.is_declaration and op.linkage == "external"
        if name != _ENTRY
    ]


def _call(function: int, frame: int, locate: calls.Locate) -> None:
    call = calls.Call()
    try:
        with default_signals():
            call.run(function, frame, locate)
        call.check_for_leaks((), locate)
    finally:
        jit.process().fflush(None)


def main(arguments: Sequence[str] | None = None) -> int:
    return exit_status(lambda: _run(sys.argv[1:] if arguments is None else arguments))
