"""Returning buffers through arguments that the caller allocates."""

from collections.abc import Collection

from lamina import ir
from lamina.analysis.aliasing import Aliasing
from lamina.analysis.calls import CallGraph
from lamina.dialects import func, memref
from lamina.rewrite import define_pass, replace
from lamina.transforms.memory import buffers
from lamina.transforms.memory.reasons import reason_of

RESULT = "bufferize.result"


def _fits_an_allocation(type: ir.Type) -> bool:
    is_static = isinstance(type, ir.MemRefType) and type.is_static
    return is_static and buffers.always_fits(buffers.row_major(type), type)


def _allocation_of(value: ir.Value, function: func.Func) -> memref.Alloc | None:
    """Return the entry-block allocation that a result covers entirely, perhaps reshaped."""
    op = value.op
    while isinstance(op, memref.CollapseShape | memref.ExpandShape):
        op = op.operands[0].op
    if not isinstance(op, memref.Alloc) or op.parent is not function.body.entry:
        return None
    return op if op.memref is value or (op.type.is_static and not op.type.layout) else None


def _reshaped(b: ir.Builder, buffer: ir.Value, type: ir.MemRefType) -> ir.Value:
    if buffer.type is type:
        return buffer
    strides = ir.row_major_strides(type.shape)
    return buffers.cast(b, b(memref.ReinterpretCast.build(buffer, 0, type.shape, strides)), type)


def _move_results(function: func.Func, moved: list[int], marks: bool, hoists: bool) -> None:
    signature, empty = function.signature, ir.DictAttr(())
    kept = [index for index in range(len(signature.results)) if index not in moved]
    types = [signature.results[index] for index in moved]
    mark = {RESULT: ir.UNIT} if marks else {}
    old_attrs = function.res_attrs or [empty] * len(signature.results)
    arg_attrs = [
        *(function.arg_attrs or [empty] * len(signature.inputs)),
        *(ir.DictAttr.of({**old_attrs[index].mapping, **mark}) for index in moved),
    ]
    function.update(
        function_type=ir.FunctionType(
            (*signature.inputs, *types), tuple(signature.results[i] for i in kept)
        ),
        arg_attrs=arg_attrs if any(each.entries for each in arg_attrs) else None,
        res_attrs=(function.res_attrs and [old_attrs[index] for index in kept]) or None,
    )
    if function.is_declaration:
        return
    outputs = [ir.add_argument(function.body.entry, type) for type in types]
    exits = function.returns
    for exit in exits:
        for index, output in zip(moved, outputs, strict=True):
            value = exit.operands[index]
            # With other exits, the same allocation might also stand for another result.
            is_movable = hoists and len(exits) == 1 and value.type is output.type
            if is_movable and (alloc := _allocation_of(value, function)):
                output.block.argument_locs = {**output.block.argument_locs, output: alloc.loc}
                replace(alloc, _reshaped(ir.Builder.before(alloc), output, alloc.type))
            else:
                buffers.copy(
                    ir.Builder.before(exit), value, output, "the result goes to its caller's buffer"
                )
        exit.set_forwarded([exit.operands[index] for index in kept])


def drop_results(function: func.Func, dropped: Collection[int]) -> None:
    """Remove results from a function. The caller must update the function's call sites."""
    if not dropped:
        return
    inputs, results = function.signature.inputs, function.signature.results
    kept = [index for index in range(len(results)) if index not in dropped]
    function.update(
        function_type=ir.FunctionType(inputs, tuple(results[index] for index in kept)),
        res_attrs=(function.res_attrs and [function.res_attrs[index] for index in kept]) or None,
    )
    for exit in function.returns:
        exit.set_forwarded([exit.operands[index] for index in kept])


def _pass_results(call: func.Call, moved: list[int]) -> None:
    b, values = ir.Builder.before(call), dict[int, ir.Value]()
    for index in moved:
        type = call.results[index].type
        if not _fits_an_allocation(type):
            raise call.error(f"cannot allocate its result of type {type} beforehand")
        values[index] = buffers.allocate(b, type, [], f"it receives a result of @{call.callee}")
    kept = [result for result in call.results if result.index not in moved]
    new = b.insert(
        func.Call(call.callee, [*call.operands, *values.values()], [v.type for v in kept])
    )
    values |= {old.index: result for old, result in zip(kept, new.results, strict=True)}
    replace(call, [values[index] for index in sorted(values)])


@define_pass("buffer-results-to-out-params")
def results_to_out_params(
    root: ir.Op,
    *,
    add_result_attr: bool = False,
    hoist_static_allocs: bool = False,
    modify_public_functions: bool = False,
) -> None:
    """Rewrite the memref results of private functions as arguments that their callers allocate."""
    graph = CallGraph(root)
    for function in graph.callees_first():
        if not isinstance(function, func.Func) or (
            function.is_public and not modify_public_functions
        ):
            continue
        moved = [
            i
            for i, type in enumerate(function.signature.results)
            if isinstance(type, ir.MemRefType)
        ]
        if moved and function in graph.escaping:
            raise function.error("is used other than by a call, so its signature cannot change")
        move_results(graph, function, moved, marks=add_result_attr, hoists=hoist_static_allocs)


def move_results(
    graph: CallGraph, function: func.Func, moved: list[int], *, marks: bool, hoists: bool
) -> None:
    """Turn the results at the positions `moved` into out-parameters, and update all calls.

    `marks` tags the new arguments with `bufferize.result`. `hoists` replaces a returned allocation
    with the argument where possible, which avoids a copy.
    """
    if moved:
        _move_results(function, moved, marks, hoists)
        for call in graph.calls_of.get(function, ()):
            assert isinstance(call, func.Call)
            _pass_results(call, moved)


def unalign_results(function: func.Func) -> None:
    """Drop the alignment of the allocations that a function may return.

    A result then starts at the start of its heap block, as NumPy's own arrays do, so its ownership
    can be transferred. Only an alignment that bufferization chose is dropped, never one that the
    program wrote.
    """
    pending = [v for exit in function.returns for v in exit.operands if ir.is_memref(v.type)]
    if not pending:
        return
    aliasing, seen = Aliasing(function), set(pending)
    while pending:
        sources = set(aliasing.sources(pending.pop())) - seen
        seen |= sources
        pending += sources
    for value in seen:
        if isinstance(value.op, memref.Alloc) and reason_of(value.op):
            value.op.update(alignment=None)


def _argument_behind(value: ir.Value, function: func.Func) -> int | None:
    while isinstance(value.op, memref.Cast):
        value = value.op.operands[0]
    return value.index if ir.is_memref(value.type) and value.owner is function.body.entry else None


@define_pass("drop-equivalent-buffer-results")
def drop_equivalent_results(root: ir.Op) -> None:
    """Drop each result of a private function that is always one of its memref arguments."""
    graph = CallGraph(root)
    for function in graph.callees_first():
        calls = graph.calls_of.get(function, [])
        if not isinstance(function, func.Func) or not graph.has_known_callers(function):
            continue
        columns = zip(*(end.operands for end in function.returns), strict=True)
        sources = [{_argument_behind(value, function) for value in column} for column in columns]
        same = {
            n: x for n, own in enumerate(sources) for x in own if len(own) == 1 and x is not None
        }
        if same and all(isinstance(call, func.Call) for call in calls):
            drop_results(function, same)
            for call in calls:
                b, types = ir.Builder.before(call), function.signature.results
                kept = iter(b.insert(call.rebuilt(outputs=types, res_attrs=None)).results)
                values = [
                    buffers.cast(b, call.operands[same[n]], type) if n in same else next(kept)
                    for n, type in enumerate(call.result_types)
                ]
                replace(call, values)
