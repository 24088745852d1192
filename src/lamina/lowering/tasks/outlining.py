"""Outlines each task into a function, and replaces the task by a launch of that function.

The function sets the task's outcomes, which are its token and its async values. A launch is an
`async.execute` that holds just the call. Buffers and tensors reach the function in async values, so
no analysis of memory has to look into a task.
"""

from collections.abc import Sequence

from lamina import ir
from lamina.dialects import arith, async_, cf, func
from lamina.dialects.async_ import runtime
from lamina.lowering.loops.affine_to_scf import lower_affine
from lamina.lowering.loops.scf_to_cf import lower_new_regions
from lamina.rewrite import replace
from lamina.spec import ConstantLike, SymbolResolver, SymbolTable, constant

#: Marks a launch, and says how many of its call's first arguments must be ready before it starts.
LAUNCH = "lamina.launch"
AWAITS = (async_.Await, async_.AwaitAll)


def _lower_await(op: ir.Op) -> None:
    b, (handle,) = ir.Builder.before(op), op.operands
    b.insert(runtime.Await(handle))
    is_fine = b(arith.XOrI(b(runtime.IsError(handle)), constant(b, 1, ir.I1)))
    b.insert(cf.Assert(is_fine, "what is awaited here is in the error state"))
    replace(op, [b(runtime.Load(handle)) for _ in op.results])


def _make_waits_explicit(task: async_.Execute) -> list[ir.Value]:
    """Turn a task's dependencies and inputs into awaits at the start of its body.

    Return the handles that the task awaits before it does any work.
    """
    body = task.body.entry
    b = ir.Builder.at_start(body, task.loc)
    for token in task.dependencies:
        b.insert(async_.Await(token))
    for input, argument in zip(task.inputs, body.arguments, strict=True):
        ir.replace_uses(argument, b(async_.Await(input)))
    ir.edit.erase_arguments(body, body.arguments)
    first: dict[ir.Value, None] = {}
    for op in body.ops:
        if isinstance(op, AWAITS) and not task.defines(op.operands[0]):
            first[op.operands[0]] = None
        elif not isinstance(op, ConstantLike):
            break
    return [*first]


def _boxed(b: ir.Builder, value: ir.Value) -> ir.Value:
    if not (ir.is_memref(value.type) or ir.is_tensor(value.type)):
        return value
    box = b(runtime.Create(async_.ValueType(value.type)))
    b.insert(runtime.Store(value, box))
    return box


def _leave_on_failure(
    function: func.Func, assertions: Sequence[cf.Assert], outcomes: Sequence[ir.Value]
) -> None:
    """Turn each assertion into a branch to a block that sets the outcomes to error and returns.

    With an ordinary branch, the task's buffers and handles are still freed on the way out.
    """

    def enclosing() -> set[ir.Op]:
        return {outer for op in assertions for outer in op.ancestors()}

    if any(op.dialect == "affine" for op in enclosing()):
        lower_affine(function)
    lower_new_regions(function, set(function.walk()) - enclosing())
    ir.edit.place_block(failure := ir.Block(), function.body)
    b = ir.Builder.at_end(failure, function.loc)
    for outcome in outcomes:
        b.insert(runtime.SetError(outcome))
    b.insert(func.Return())
    for op in reversed(assertions):
        assert op.next is not None
        rest = ir.split_block(op.next)
        ir.Builder.after(op).insert(cf.CondBr(op.condition, rest, (), failure, ()))
        ir.edit.erase(op)


def _move_body(
    task: async_.Execute,
    function: func.Func,
    captured: Sequence[ir.Value],
    outcomes: Sequence[ir.Value],
) -> None:
    entry = function.body.entry
    b, inner = ir.Builder.at_end(entry, task.loc), ir.ValueMap()
    for value in task.body.captured_values():
        if isinstance(value.op, ConstantLike):
            b.clone(value.op, inner)
    for value, argument in zip(captured, entry.arguments, strict=False):
        inner[value] = argument if argument.type is value.type else b(runtime.Load(argument))
    for op in task.body.walk():
        if not inner.keys().isdisjoint(op.operands):
            ir.edit.set_operands(op, [inner.get(value, value) for value in op.operands])
    ir.inline_block(task.body.entry, entry)
    end, (token, *values) = entry.terminator, outcomes
    b = ir.Builder.before(end)
    for result, value in zip(end.operands, values, strict=True):
        b.insert(runtime.Store(result, value))
    for outcome in (*values, token):
        b.insert(runtime.SetAvailable(outcome))
    b.insert(func.Return())
    ir.edit.erase(end)


def outline(task: async_.Execute, symbols: SymbolResolver, *, runs_at_once: bool = False) -> None:
    """Move a task's body into a new function, and launch it, or with `runs_at_once` call it."""
    module = task.enclosing(SymbolTable)
    if module is None:
        raise task.error("is in no module that could hold its function")
    awaited = _make_waits_explicit(task)
    for op in task.body.walk():
        if isinstance(op, AWAITS) and async_.task_of(op) is task:
            _lower_await(op)
    assertions = [
        op
        for op in task.collect(cf.Assert)
        if async_.task_of(op) is task and async_.fails_only_its_task(op)
    ]
    others = (v for v in task.body.captured_values() if not isinstance(v.op, ConstantLike))
    captured = list(dict.fromkeys([*awaited, *others]))
    b = ir.Builder.before(task)
    outcomes = [b(runtime.Create(type)) for type in task.result_types]
    arguments = [*(value if runs_at_once else _boxed(b, value) for value in captured), *outcomes]

    name = symbols.fresh_name(module, "async_task")
    function = func.Func.build(name, [value.type for value in arguments], [], "private")
    function.loc = task.loc
    symbols.define(module, function)
    function.update(no_inline=not runs_at_once)
    own_outcomes = function.arguments[len(captured) :]
    _move_body(task, function, captured, own_outcomes)
    if assertions:
        _leave_on_failure(function, assertions, own_outcomes)

    if not runs_at_once:
        launch = b.insert(async_.Execute.build())
        ir.set_attr(launch, LAUNCH, ir.IntegerAttr(len(awaited), ir.I64))
        b = ir.Builder.before(ir.Builder.at_end(launch.body.entry).insert(async_.Yield()))
    b.insert(func.Call(name, arguments, ()))
    replace(task, outcomes)


def lower_tasks(root: ir.Op) -> None:
    """Outline each task, and lower awaits and groups to runtime ops.

    An await directly in an async function is left for `async-func-to-async-runtime`.
    """
    symbols = SymbolResolver()
    for op in root.walk_inner_first():
        if op.is_erased:
            continue
        if isinstance(op, async_.Execute) and LAUNCH not in op.attrs:
            outline(op, symbols)
        elif isinstance(op, AWAITS) and async_.task_of(op) is None:
            _lower_await(op)
        elif isinstance(op, async_.CreateGroup):
            replace(op, ir.Builder.before(op)(runtime.CreateGroup(op.size)))
        elif isinstance(op, async_.AddToGroup):
            replace(op, ir.Builder.before(op)(runtime.AddToGroup(op.operand, op.group)))
