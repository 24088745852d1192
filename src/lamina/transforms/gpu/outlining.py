"""Moving the body of each `gpu.launch` to a kernel in a module of its own."""

from collections.abc import Callable, Sequence

from lamina import ir
from lamina.dialects import arith, builtin, gpu, memref
from lamina.rewrite import define_pass, replace
from lamina.spec import (
    ConstantLike,
    FunctionLike,
    SymbolResolver,
    SymbolTable,
    constant_int,
    symbol_name,
    symbol_references,
)

#: What the arguments of a launch's body stand for, three at a time.
_COORDINATES = gpu.BlockId, gpu.ThreadId, gpu.GridDim, gpu.BlockDim, gpu.ClusterId, gpu.ClusterDim
_CHEAP = ConstantLike, memref.Dim, arith.Select, arith.CmpI


def _sink(launch: gpu.Launch, is_wanted: Callable[[ir.Op], bool]) -> None:
    """Clone wanted ops into a launch's body, where that adds no new captured values."""
    captured, b = launch.body.captured_values(), ir.Builder.at_start(launch.body.entry)
    available, mapping = set(captured), dict[ir.Value, ir.Value]()

    def sunk(value: ir.Value, depth: int = 16) -> bool:
        op = value.op
        if value in mapping:
            return True
        if op is None or not depth or not is_wanted(op):
            return False
        if not all(sunk(operand, depth - 1) or operand in available for operand in op.operands):
            return False
        b.clone(op, mapping)
        return True

    for value in filter(sunk, captured):
        ir.replace_uses(value, mapping[value], lambda use: launch in use.op.ancestors())


@define_pass("gpu-launch-sink-index-computations")
def sink_index_computations(root: ir.Op) -> None:
    """Repeat constants, sizes, comparisons and selects inside the launches that use them."""
    for launch in root.collect(gpu.Launch):
        _sink(launch, lambda op: isinstance(op, _CHEAP))


def sink_constants(launch: gpu.Launch) -> None:
    _sink(launch, lambda op: isinstance(op, ConstantLike))


def share_globals(launch: gpu.Launch, symbols: SymbolResolver) -> None:
    """Hoist each `get_global` of a mutable global out of a launch, so it becomes an argument.

    Otherwise the kernel's module would get a copy, which the host's writes would not reach.
    """
    for op in launch.collect(memref.GetGlobal):
        found = symbols.lookup(op, op.symbol)
        is_variable = isinstance(found, memref.Global) and not found.constant
        if is_variable and gpu.address_space(op.result.type) is not gpu.WORKGROUP:
            ir.move_before(op, launch)


def known_sizes(sizes: Sequence[ir.Value]) -> tuple[int, ...] | None:
    numbers = tuple(n for n in map(constant_int, sizes) if n is not None and 0 <= n < 2**31)
    return numbers if len(numbers) == 3 else None


def _kernel(launch: gpu.Launch, name: str, captured: Sequence[ir.Value]) -> gpu.Func:
    """Build a kernel function, and move the launch's body into it."""
    types = tuple([value.type for value in captured])
    for last in (block.terminator for block in launch.body.blocks):
        if isinstance(last, gpu.Terminator):
            replace(last, gpu.Return())
    entry = launch.body.entry
    b, coordinates = ir.Builder.at_start(entry), entry.arguments[: launch.first_buffer]
    for number, argument in enumerate(coordinates):
        ir.replace_uses(argument, b(_COORDINATES[number // 3](gpu.AXES[number % 3])))
    ir.edit.erase_arguments(entry, coordinates)
    inside = set(launch.body.walk())
    for index, value in enumerate(captured):
        parameter = ir.edit.insert_argument(entry, index, value.type)
        ir.replace_uses(value, parameter, lambda use: use.op in inside)
    return gpu.Func(
        sym_name=name,
        function_type=ir.FunctionType(types, ()),
        workgroup_count=launch.workgroup_count,
        is_kernel=True,
        known_block_size=known_sizes(launch.block_size),
        known_grid_size=known_sizes(launch.grid_size),
        body=ir.take_region(launch.body),
    )


def _copy_symbols(module: gpu.Module, outer: dict[str, ir.Op]) -> None:
    """Copy in the outer symbols that a GPU module uses, since it cannot refer outside itself."""
    b, pending = ir.Builder.at_end(module.body.entry), module.body.entry.ops
    present = set(module.symbols())
    for holder in pending:  # The list grows during the loop.
        for name in (found.root for op in holder.walk() for found in symbol_references(op)):
            if name not in present and name in outer:
                present.add(name)
                pending.append(b.clone(outer[name]))


def _outline(launch: gpu.Launch, symbols: SymbolResolver, last: dict[ir.Op, ir.Op]) -> None:
    """Move a launch's body into a kernel in a new module, and launch that.

    `last` maps each function to its newest module, after which the next one is placed.
    """
    function, container = launch.enclosing(FunctionLike), launch.enclosing(SymbolTable)
    if function is None or not isinstance(container, builtin.Module):
        raise launch.error("must be in a function of the host, and not in another launch")
    name, captured = f"{symbol_name(function)}_kernel", launch.body.captured_values()
    module_name = symbols.fresh_name(container, launch.module or launch.function or name)
    module = gpu.Module(sym_name=module_name, body=ir.new_body())
    module.loc = launch.loc
    ir.move_after(symbols.define(container, module), last.get(function, function))
    last[function] = module
    kernel = _kernel(launch, launch.function or name, captured)
    ir.Builder.at_end(module.body.entry, launch.loc).insert(kernel)
    _copy_symbols(module, symbols.table(container))
    ir.set_attr(container, gpu.CONTAINER, ir.UNIT)
    new = gpu.LaunchFunc(
        **gpu.size_fields(launch.grid_size, launch.block_size, launch.cluster_size),
        dependencies=launch.dependencies,
        shared_bytes=launch.shared_bytes,
        token=gpu.TOKEN if launch.is_async else None,
        kernel=ir.SymbolRefAttr(module_name, (kernel.sym_name,)),
        arguments=captured,
    )
    replace(launch, new)


@define_pass("gpu-kernel-outlining")
def outline_kernels(root: ir.Op) -> None:
    """Move the body of each gpu.launch to a gpu.func in a new gpu.module, and launch that."""
    symbols, last = SymbolResolver(), dict[ir.Op, ir.Op]()
    for launch in root.collect(gpu.Launch):
        _outline(launch, symbols, last)
