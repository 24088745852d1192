"""Compiling a program for this machine."""

from collections.abc import Collection, Mapping

from lamina import ir
from lamina.analysis.calls import CallGraph
from lamina.api import pipeline
from lamina.api.function import Code, Entry, Function, entry_symbol
from lamina.api.module import Source, load
from lamina.api.pipeline import Options
from lamina.backends.host import host_machine
from lamina.backends.linking import link, locator
from lamina.dialects import func, llvm
from lamina.ir.errors import suggestion
from lamina.lowering.entries import add_entry
from lamina.rewrite import run_pipeline
from lamina.schedule.erasure import erase_schedule
from lamina.spec import FunctionLike, SymbolTable
from lamina.text import room_for_ir
from lamina.transforms.memory.out_params import move_results


class Program:
    """Compiled code. Each public function is an attribute, and an item under its name."""

    def __init__(self, functions: Mapping[str, Function]) -> None:
        self._functions = functions

    def __getitem__(self, name: str) -> Function:
        if name not in self._functions:
            raise KeyError(missing_function(name, self._functions))
        return self._functions[name]

    def __getattr__(self, name: str) -> Function:
        functions: Mapping[str, Function] = vars(self).get("_functions", {})
        if name not in functions:
            raise AttributeError(missing_function(name, functions))
        return functions[name]

    def __dir__(self) -> list[str]:
        return [*self._functions]

    def __repr__(self) -> str:
        return f"<lamina.Program with {', '.join(f'@{name}' for name in self._functions) or 'no functions'}>"


def missing_function(name: str, names: Collection[str]) -> str:
    listed = f"; it has {', '.join(f'@{each}' for each in names)}" * bool(names)
    return f"the program has no public function @{name}{suggestion(name, names) or listed}"


def compile(
    source: Source,
    threads: int | None = None,
    sanitize: bool = False,
    cache: bool = True,
    target: str = "host",
) -> Program:
    """Compiles MLIR text, the file at a path, or a module.

    `threads` is the most that a call may use, and `cache` allows compiled code to be reused; a call
    runs on one thread, and nothing is reused. With `sanitize`, a misuse of memory raises `Error`.
    """
    if threads is not None and (not isinstance(threads, int) or threads < 1):
        raise ValueError(f"threads must be a positive integer or None, not {threads!r}")
    check_target(target)
    return build(load(source), Options(host_machine(), sanitize, optimize=not sanitize))


def check_target(target: str) -> None:
    if target != "host":
        raise ir.Error(f"there is no target '{target}'; the one target is 'host'")


def public_functions(module: ir.Op) -> dict[str, FunctionLike]:
    functions = (op for op in module.regions[0].entry.ops if isinstance(op, FunctionLike))
    return {op.sym_name: op for op in functions if op.is_public and not op.is_declaration}


def prepare(module: ir.Op, options: Options) -> list[Entry]:
    """Takes a module as far as buffers that are freed."""
    signatures = {name: function.signature for name, function in public_functions(module).items()}
    erase_schedule(module)
    pipeline.protect_arguments(module)
    pipeline.apply_schedule(module, options.schedule)
    run_pipeline(module, pipeline.to_buffers(options), verify_each=False)
    graph, entries = CallGraph(module), []
    for name, function in public_functions(module).items():
        outputs = []
        # A result that NumPy allocates needs no copy to own its memory.
        if (
            isinstance(function, func.Func)
            and options.optimize
            and not options.sanitize
            and function not in graph.escaping
        ):
            types = signatures[name].results
            outputs = [
                i
                for i, type in enumerate(types)
                if isinstance(type, ir.TensorType) and type.is_static
            ]
            move_results(graph, function, outputs, marks=False, hoists=True)
        entries.append(Entry(name, function.loc, signatures[name], function.signature, outputs))
    run_pipeline(module, pipeline.to_frees(options), verify_each=False)
    return entries


@room_for_ir()
def build(module: ir.Op, options: Options) -> Program:
    """Compiles a module, which is lowered on the way."""
    assert isinstance(module, SymbolTable)
    locate, entries = locator(module), prepare(module, options)
    run_pipeline(module, pipeline.to_loops(options) + pipeline.to_llvm(options), verify_each=False)
    symbols = module.symbols()
    for entry in entries:
        assert isinstance(function := symbols[entry.name], llvm.Func)
        add_entry(entry_symbol(entry.name), function, entry.lowered)
    exported = [entry_symbol(entry.name) for entry in entries]
    linked = link(
        module,
        exported,
        sanitize=options.sanitize,
        level=options.level,
        vectorize=options.vectorize,
    )
    code = Code(linked.library, options, locate, linked.prints)
    return Program({entry.name: Function(entry, code) for entry in entries})
