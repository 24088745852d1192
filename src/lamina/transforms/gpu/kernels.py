"""Normalizing kernels to the one form that all back ends accept."""

from collections.abc import Sequence
from functools import cache

from lamina import ir
from lamina.analysis.aliasing import buffers, is_only_read
from lamina.analysis.calls import CallGraph
from lamina.dialects import cf, func, gpu, memref
from lamina.ir.location import CallSiteLoc, FileLoc, NameLoc, file_position, location_attr
from lamina.rewrite import replace
from lamina.spec import FunctionLike, SymbolResolver, SymbolTable
from lamina.transforms.cleanup.inlining import splice
from lamina.transforms.gpu.outlining import known_sizes
from lamina.transforms.memory.placement import is_confined

#: The attribute that holds an assertion's location, which it reports when it fails.
_ORIGIN = "gpu.origin"
#: Limits inlining, since a chain of functions that each call the next twice grows exponentially.
_MAX_OPS = 200_000
#: The most elements that a buffer may have to be promoted to a thread's stack.
_MAX_PROMOTED = 4096


def origin_of(assertion: cf.Assert) -> tuple[str, int, str]:
    """Return an assertion's file, line and function. As in MLIR, the innermost location is used."""
    loc, name = assertion.attrs.get(_ORIGIN) or location_attr(assertion.loc), None
    while isinstance(loc, CallSiteLoc | NameLoc):
        name = loc.name if isinstance(loc, NameLoc) else name
        loc = loc.child if isinstance(loc, NameLoc) else loc.callee
    assert isinstance(loc, ir.LocationAttr)
    at, function = (
        file_position(loc) or FileLoc("(unknown)", 0, 0),
        assertion.enclosing(FunctionLike),
    )
    return at.file, at.line, name or (function.sym_name if function else "(unknown)")


def keep_origins(module: gpu.Module) -> None:
    """Save each assertion's location in an attribute, since printing a module drops locations."""
    for op in module.collect(cf.Assert):
        ir.set_attr(op, _ORIGIN, op.attrs.get(_ORIGIN) or location_attr(op.loc))


def inline_calls(module: gpu.Module) -> None:
    """Inline all calls but those of recursive or external functions, and erase unused functions."""
    graph = CallGraph(module)
    recursive = graph.called_too_early()
    for callee in graph.callees_first():
        if not isinstance(callee, func.Func) or callee.is_declaration or callee in recursive:
            continue
        calls = [call for call in graph.calls_of.get(callee, ()) if isinstance(call, func.Call)]
        if len(calls) > 1 and len(calls) * len(callee.walk()) > _MAX_OPS:
            raise callee.error(f"cannot be inlined: a kernel may have at most {_MAX_OPS} ops")
        for call in calls:
            splice(call, ir.clone_region(callee.body))
    graph, needed = CallGraph(module), list[FunctionLike](module.kernels)
    needed += (function for function in graph.calls_in if function in graph.escaping)
    for function in needed:  # The list grows during the loop.
        called = (graph.callees[call] for call in graph.calls_in[function])
        needed += [callee for callee in dict.fromkeys(called) if callee not in needed]
    for function in graph.calls_in.keys() - needed:
        if isinstance(function, func.Func | gpu.Func):
            ir.edit.erase(function)


def add_workgroup_buffer(kernel: gpu.Func, type: ir.Type) -> ir.Value:
    end, count = kernel.first_buffer + kernel.workgroup_count, kernel.workgroup_count
    kernel.update(workgroup_count=count + 1)
    return ir.edit.insert_argument(kernel.body.entry, end, type)


def gather_workgroup_buffers(module: gpu.Module) -> None:
    """Turn workgroup allocations and globals into workgroup buffers of their kernels."""
    symbols = SymbolResolver()
    for kernel in module.kernels:
        of_globals: dict[str, ir.Value] = {}
        for op in kernel.walk():
            if isinstance(op, memref.Dealloc) and is_workgroup(op.memref):
                ir.edit.erase(op)
            elif isinstance(op, memref.AllocLike) and is_workgroup(op.results[0]):
                op.require(not op.operands, "needs a static size to be in workgroup memory")
                replace(op, add_workgroup_buffer(kernel, op.type))
            elif isinstance(op, memref.GetGlobal) and is_workgroup(op.result):
                value = getattr(symbols.lookup(op, op.symbol), "initial_value", None)
                op.require(value in (None, ir.UNIT), "cannot give workgroup memory initial values")
                if op.symbol not in of_globals:
                    of_globals[op.symbol] = add_workgroup_buffer(kernel, op.result.type)
                replace(op, of_globals[op.symbol])
        for buffer in (*kernel.workgroup_buffers, *kernel.private_buffers):
            if not getattr(buffer.type, "is_static", False):
                raise ir.Error(f"a kernel's own buffer cannot be a {buffer.type}", buffer.loc)
    for definition in module.collect(memref.Global):
        if gpu.address_space(definition.type) is gpu.WORKGROUP:
            ir.edit.erase(definition)


def pass_variables(module: gpu.Module, host: SymbolTable) -> None:
    """Move a module's mutable globals to the host, which passes them to each launch.

    A device would share them among the programs that load the module, and lose them at an unload.
    """
    symbols = SymbolResolver()
    launches = [op for op in host.collect(gpu.LaunchFunc) if op.kernel.root == module.sym_name]
    for variable in module.collect(memref.Global):
        if variable.constant or variable.initial_value is None:
            continue
        type, name = variable.type.replace(memory_space=None), variable.sym_name
        moved = ir.clone(variable)
        moved.update(sym_name=symbols.fresh_name(host, name), sym_visibility="private", type=type)
        symbols.define(host, moved)
        parameters: dict[gpu.Func, ir.Value] = {}
        for op in (op for op in module.collect(memref.GetGlobal) if op.symbol == name):
            kernel = op.enclosing(gpu.Func)
            if kernel is None or not kernel.is_kernel:
                raise op.error("cannot reach a variable from a recursive function on a device")
            if kernel not in parameters:
                parameters[kernel] = _add_parameter(kernel, type)
            value, b = parameters[kernel], ir.Builder.before(op)
            is_same = op.result.type is type
            replace(op, value if is_same else b(memref.MemorySpaceCast(value, op.result.type)))
        for launch in launches:
            if symbols.lookup(launch, launch.kernel) in parameters:
                buffer = ir.Builder.before(launch)(memref.GetGlobal(moved.sym_name, type))
                launch.update(arguments=[*launch.arguments, buffer])
        ir.edit.erase(variable)


def _add_parameter(kernel: gpu.Func, type: ir.Type) -> ir.Value:
    inputs = kernel.function_type.inputs
    attrs = kernel.arg_attrs and [*kernel.arg_attrs, ir.DictAttr(())]
    kernel.update(function_type=ir.FunctionType((*inputs, type), ()), arg_attrs=attrs)
    return ir.edit.insert_argument(kernel.body.entry, len(inputs), type)


def promote_small_buffers(kernel: gpu.Func) -> None:
    """Move a kernel's small, non-escaping allocations to the stack.

    Bufferization allocates on the heap, but a device's heap is small, and nothing frees it.
    """
    for op in kernel.collect(memref.Alloc):
        if not op.operands and op.type.element_count <= _MAX_PROMOTED and is_confined(op.memref):
            b = ir.Builder.at_start(kernel.body.entry, op.loc)
            replace(op, b(memref.Alloca(alignment=op.alignment, memref=op.type)))


def is_workgroup(buffer: ir.Value) -> bool:
    return gpu.address_space(buffer.type) is gpu.WORKGROUP


def note_block_size(kernel: gpu.Func, launches: Sequence[gpu.LaunchFunc]) -> None:
    """Record a kernel's block size if all launches agree, and reject one that contradicts it."""
    sizes = {known_sizes(launch.block_size): launch for launch in launches}
    stated = kernel.known_block_size
    for size, launch in sizes.items():
        if stated and size and size != stated:
            error = launch.error(f"has blocks of {size}, but the kernel needs {stated}")
            raise error.note("the kernel is here", kernel.loc)
    if len(sizes) == 1 and not stated:
        kernel.update(known_block_size=next(iter(sizes)))


def note_reads(root: ir.Op) -> None:
    """Record on each launch which of its arguments the kernel does not write."""
    symbols, written = SymbolResolver(), cache(written_parameters)
    for launch in root.collect(gpu.LaunchFunc):
        kernel, only_read = symbols.lookup(launch, launch.kernel), set[int]()
        if isinstance(kernel, gpu.Func):
            only_read = set(range(len(launch.arguments))) - written(kernel)
        ir.set_attr(launch, gpu.ONLY_READ, ir.DenseArrayAttr(tuple(sorted(only_read))))


def written_parameters(kernel: gpu.Func) -> set[int]:
    return {value.index for value in buffers(kernel.parameters) if not is_only_read(value)}
