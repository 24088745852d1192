"""Converting `scf.forall` to other loops, and outlining an op into a function of its own."""

from lamina import ir
from lamina.build.loops import Values, loop_nest
from lamina.dialects import func, scf, tensor
from lamina.rewrite import replace
from lamina.spec import SymbolResolver, SymbolTable, as_value


def forall_to_for(forall: scf.Forall) -> list[ir.Op]:
    """Replace an `scf.forall` by a nest of `scf.for` loops, and return them outermost first."""
    body, loops = forall.body.entry, list[ir.Op]()

    def trip(b: ir.Builder, indices: Values, carried: Values) -> Values:
        loops.extend(filter(None, (index.block.parent_op for index in indices)))
        exit, current = body.terminator, dict(zip(carried, carried, strict=True))
        assert isinstance(exit, scf.InParallel)
        ir.inline_block(body, b.block, b.anchor, [*indices, *carried])
        for update in exit.updates:
            assert isinstance(update, tensor.ParallelInsertSlice)
            dest = current[update.dest]
            current[update.dest] = b(tensor.InsertSlice.build(update.source, dest, *update.box))
        ir.edit.erase(exit)
        return list(current.values())

    replace(forall, loop_nest(ir.Builder.before(forall), forall.bounds, trip, forall.inits))
    return loops


def forall_to_parallel(forall: scf.Forall) -> scf.Parallel:
    if forall.results or not forall.bounds:
        raise ir.Refusal("an scf.parallel needs a dimension, and shares no tensors", forall.loc)
    b, body = ir.Builder.before(forall), forall.body.entry
    columns = ([as_value(b, bound) for bound in c] for c in zip(*forall.bounds, strict=True))
    parallel = b.insert(scf.Parallel.build(*columns))
    ir.edit.erase(body.terminator)
    ir.inline_block(body, parallel.body.entry, None, parallel.induction_vars)
    ir.Builder.at_end(parallel.body.entry).insert(scf.Reduce())
    ir.edit.erase(forall)
    return parallel


def outline(op: ir.Op, name: str) -> tuple[func.Func, func.Call]:
    """Move an op into a new function, whose arguments are the values that it uses from outside."""
    module, symbols = op.enclosing(SymbolTable), SymbolResolver()
    if module is None or op.enclosing(func.Func) is None:
        raise ir.Refusal("only an op in a function can be outlined", op.loc)
    inputs = list(dict.fromkeys([*op.operands, *op.captured_values()]))
    name, types = symbols.fresh_name(module, name), [value.type for value in inputs]
    function = func.Func.build(name, types, op.result_types, "private")
    function.loc = op.loc
    b = ir.Builder.at_end(symbols.define(module, function).body.entry, op.loc)
    b.insert(func.Return(b.clone(op, dict(zip(inputs, function.arguments, strict=True))).results))
    replace(op, call := func.Call(name, inputs, op.result_types))
    return function, call
