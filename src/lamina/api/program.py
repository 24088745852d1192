"""Compiling a program for this machine."""

from lamina import ir
from lamina.analysis.aliasing import buffers, is_only_read
from lamina.analysis.calls import CallGraph
from lamina.api import pipeline
from lamina.api.function import Entry, entry_symbol
from lamina.api.images import Image, Program
from lamina.api.pipeline import Options
from lamina.api.precomputation import evaluate
from lamina.api.sparse import flattened
from lamina.backends.linking import assemble
from lamina.backends.utilities import takes_unranked
from lamina.dialects import func, llvm
from lamina.lowering.entries import add_entry, frame_offsets
from lamina.lowering.faults import files_of
from lamina.lowering.vector_lengths import keep_calls_apart
from lamina.rewrite import run_pipeline
from lamina.schedule.erasure import erase_schedule
from lamina.spec import FunctionLike, SymbolResolver, SymbolTable
from lamina.text import room_for_ir
from lamina.transforms.memory.out_params import move_results, unalign_results

#: The program allocates a result of so many elements itself, and names the line if that fails.
_LARGEST_OUTPUT = 2**32


def public_functions(module: ir.Op) -> dict[str, FunctionLike]:
    functions = (op for op in module.regions[0].entry.ops if isinstance(op, FunctionLike))
    return {op.sym_name: op for op in functions if op.is_public and not op.is_declaration}


def _refuse_ranked_arguments(module: ir.Op) -> None:
    """A utility would take the address in a ranked descriptor for a rank."""
    symbols = SymbolResolver()
    for call in module.collect(func.Call):
        ranked = [type for type in call.operand_types if isinstance(type, ir.ShapedType)]
        is_external = getattr(symbols.lookup(call, call.callee), "is_declaration", False)
        if ranked and is_external and takes_unranked(call.callee):
            message = f"@{call.callee} takes no {ranked[0]}: cast it to an unranked type, with '*'"
            raise ir.Error(message, call.loc)


def prepare(module: ir.Op, options: Options, moves_results: bool = True) -> list[Entry]:
    """Takes a module as far as buffers that are freed."""
    signatures = {name: function.signature for name, function in public_functions(module).items()}
    _refuse_ranked_arguments(module)
    erase_schedule(module)
    keep_calls_apart(module)
    pipeline.protect_arguments(module)
    run_pipeline(module, pipeline.before_schedule(options), verify_each=False)
    pipeline.apply_schedule(module, options.schedule)
    run_pipeline(module, pipeline.to_buffers(options), verify_each=False)
    graph, entries = CallGraph(module), []
    for name, function in public_functions(module).items():
        outputs, signature = [], flattened(stated := signatures[name])
        # A result that NumPy allocates needs no copy to own its memory.
        if (
            moves_results
            and isinstance(function, func.Func)
            and options.optimize
            and not options.sanitize
            and function not in graph.escaping
        ):
            types = signature.results
            outputs = [
                i
                for i, type in enumerate(types)
                if isinstance(type, ir.TensorType)
                and type.is_static
                and type.element_count < _LARGEST_OUTPUT
            ]
            move_results(graph, function, outputs, marks=False, hoists=True)
            unalign_results(function)
        entry = Entry(name, function.loc, signature, function.signature, outputs)
        unwritten = (v.index for v in buffers(function.arguments) if is_only_read(v))
        entry = entry._replace(unwritten=frozenset(unwritten))
        entries.append(entry if signature is stated else entry._replace(sparse_signature=stated))
    run_pipeline(module, pipeline.to_frees(options), verify_each=False)
    return entries


@room_for_ir()
def build_image(module: ir.Op, options: Options) -> Image:
    """Compiles a module, which is lowered on the way."""
    assert isinstance(module, SymbolTable)
    entries = prepare(module, options)
    evaluate(module, options.threads)
    run_pipeline(module, pipeline.to_loops(options) + pipeline.to_llvm(options), verify_each=False)
    symbols = module.symbols()
    # A vector cannot be passed from Python, and a scalable one has no place in a frame.
    framed = {
        entry.name: entry
        for entry in entries
        if not any(
            isinstance(t, ir.VectorType) for t in entry.lowered.inputs + entry.lowered.results
        )
    }
    for entry in framed.values():
        function = symbols[entry.name]
        assert isinstance(function, llvm.Func)
        add_entry(entry_symbol(entry.name), function, entry.lowered)
    exported = [*map(entry_symbol, framed)]
    binary = assemble(
        module,
        exported,
        sanitize=options.sanitize,
        level=options.level,
        vectorize=options.vectorize,
        target=options.target,
    )
    entries = [
        entry._replace(offsets=frame_offsets(entry.lowered.inputs + entry.lowered.results))
        if entry.name in framed
        else entry
        for entry in entries
    ]
    return Image(
        binary, entries, module.loc, options.sanitize, options.as_written, files_of(module)
    )


def build(module: ir.Op, options: Options) -> Program:
    return build_image(module, options).load()
