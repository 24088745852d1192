"""Lowers async functions. Each runs in its caller until it first waits, and then as a task."""

from lamina import ir
from lamina.dialects import async_, cf, func, memref, scf
from lamina.dialects.async_.types import payloads
from lamina.lowering.tasks.outlining import AWAITS, outline
from lamina.rewrite import replace
from lamina.spec import SymbolResolver


def _into_one_block(function: async_.Func) -> None:
    """Wrap all blocks but the entry in an scf.execute_region.

    The entry block's ops stay outside it, so that they can still run in the caller.
    """
    entry, types = function.body.entry, payloads(function.signature.results)
    for op in function.collect(async_.Return):
        ir.Builder.before(op).insert(scf.Yield(op.operands))
        ir.edit.erase(op)
    ir.split_block(entry.terminator)
    b = ir.Builder.at_end(entry, function.loc)
    rest = b.insert(scf.ExecuteRegion(types, ir.region_of(*function.body.blocks[1:])))
    b.insert(async_.Return(rest.results))


def _has(op: ir.Op, function: async_.Func, *classes: type[ir.Op]) -> bool:
    return any(isinstance(each, classes) and async_.task_of(each) is function for each in op.walk())


def _lower_body(function: async_.Func, symbols: SymbolResolver) -> None:
    if not function.body.has_one_block:
        _into_one_block(function)
    entry, results = function.body.entry, function.signature.results
    *ops, end = entry.ops
    waits = _has(function, function, *AWAITS)
    # The task also starts at an assert, whose failure must put the results in the error state, and
    # at an alloca, whose buffer must live as long as the task.
    stops = (*AWAITS, cf.Assert, memref.Alloca)
    start = next((i for i, op in enumerate(ops) if _has(op, function, *stops)), len(ops))
    b = ir.Builder.before(end)
    task = b.insert(async_.Execute.build(payloads(results)))
    for op in ops[start:]:
        ir.edit.move(op, task.body.entry)
    ir.Builder.at_end(task.body.entry, end.loc).insert(async_.Yield(end.operands))
    b.insert(func.Return(task.results[-len(results) :]))
    ir.edit.erase(end)
    outline(task, symbols, runs_at_once=not waits)


def lower_functions(root: ir.Op) -> None:
    symbols = SymbolResolver()
    for call in list(root.collect(async_.Call)):
        new = func.Call(call.callee, call.operands, call.result_types)
        replace(call, ir.Builder.before(call).insert(new).results)
    for function in list(root.collect(async_.Func)):
        if function is root:
            raise function.error("can be lowered only by a pass that runs on its module")
        if not function.is_declaration:
            _lower_body(function, symbols)
        plain = func.Func.create(attrs=function.attrs, regions=[ir.take_region(function.body)])
        ir.Builder.before(function).insert(plain)
        ir.edit.erase(function)
