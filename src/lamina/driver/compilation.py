"""Compiling a program that Python will call."""

from lamina import ir
from lamina.analysis.aliasing import buffers, is_only_read
from lamina.codegen.linking import assemble
from lamina.dialects import func, llvm
from lamina.driver.boundary import aliases_of, donated_to, outputs_of, public_functions
from lamina.driver.options import Options
from lamina.driver.pipeline import Stage, advance
from lamina.lowering.instrument.faults import files_of
from lamina.lowering.instrument.timing import take_kernels
from lamina.lowering.llvm.entries import add_entry, frame_offsets
from lamina.runtime.function import Entry, entry_symbol
from lamina.runtime.program import Image, Program
from lamina.runtime.sparse import flattened
from lamina.spec import FunctionLike, SymbolTable
from lamina.text import raised_recursion_limit


def _entry(function: FunctionLike, stated: ir.FunctionType) -> Entry:
    signature = flattened(stated)
    unwritten = frozenset(v.index for v in buffers(function.arguments) if is_only_read(v))
    aliases = aliases_of(function)
    return Entry(
        function.sym_name,
        function.loc,
        signature,
        function.signature,
        outputs_of(function),
        sparse_signature=None if signature is stated else stated,
        unwritten=unwritten,
        donated=frozenset(donated_to(function)) - unwritten | {*aliases.values()},
        aliases=aliases,
    )


def prepare(module: ir.Op, options: Options) -> list[Entry]:
    """Take a module to `Stage.FREED`, and describe how each public function is called."""
    stated = {name: func.stated_type(each) for name, each in public_functions(module).items()}
    advance(module, options, Stage.BUFFERS)
    entries = [
        _entry(function, stated.get(name, function.signature))
        for name, function in public_functions(module).items()
    ]
    advance(module, options, Stage.FREED, since=Stage.BUFFERS)
    return entries


@raised_recursion_limit()
def build_image(module: ir.Op, options: Options) -> Image:
    """Compile a module to a loadable image. The module is lowered in place."""
    assert isinstance(module, SymbolTable)
    entries = prepare(module, options)
    kernels = take_kernels(module) if options.profile else []
    advance(module, options, since=Stage.FREED)
    symbols, exported = module.symbols(), []
    for number, entry in enumerate(entries):
        function, types = symbols[entry.name], entry.lowered.inputs + entry.lowered.results
        # A vector cannot be passed from Python, and a scalable one has no place in a frame.
        if not any(isinstance(type, ir.VectorType) for type in types):
            assert isinstance(function, llvm.Func)
            exported.append(entry_symbol(entry.name))
            add_entry(exported[-1], function, entry.lowered)
            entries[number] = entry._replace(offsets=frame_offsets(types))
    binary = assemble(
        module,
        exported,
        sanitize=options.sanitize,
        level=options.level,
        vectorize=options.vectorize,
        target=options.target,
    )
    files = files_of(module)
    return Image(binary, entries, module.loc, options.sanitize, options.as_written, files, kernels)


def build(module: ir.Op, options: Options) -> Program:
    return build_image(module, options).load()
