"""Branches and loops as scf ops, and variables as globals."""

from lamina import ir
from lamina.dialects import ml_program, scf, tensor
from lamina.dialects.ml_program.ops import GlobalLoad, GlobalStore
from lamina.dialects.tosa import control
from lamina.rewrite import replace
from lamina.spec import constant


def as_type(b: ir.Builder, value: ir.Value, type: ir.Type) -> ir.Value:
    return value if value.type is type else b(tensor.Cast(value, type))


def _truth(b: ir.Builder, value: ir.Value) -> ir.Value:
    if not isinstance(value.type, ir.TensorType):
        raise ir.Error("the rank of a condition must be known", b.loc)
    return b(tensor.Extract(value, [constant(b, 0)] * value.type.rank))


def _move(
    graph: ir.Region, block: ir.Block, given: tuple[ir.Value, ...]
) -> tuple[ir.Builder, list[ir.Value]]:
    """Inline a region at the end of a block. Return a builder there, and the yielded values."""
    b, end = ir.Builder.at_end(block, graph.entry.terminator.loc), graph.entry.terminator
    arguments = [as_type(b, *pair) for pair in zip(given, graph.entry.argument_types, strict=True)]
    ir.inline_block(graph.entry, block, None, arguments)
    yielded = [*end.operands]
    ir.edit.erase(end)
    return b, yielded


def _yield(b: ir.Builder, values: list[ir.Value], types: tuple[ir.Type, ...]) -> None:
    b.insert(scf.Yield([as_type(b, *pair) for pair in zip(values, types, strict=True)]))


def lower_control(root: ir.Op) -> None:
    for op in root.walk_inner_first():
        b, types = ir.Builder.before(op) if op is not root else None, op.result_types
        if b and isinstance(op, control.If):
            branch = b.insert(scf.If.build(_truth(b, op.condition), types, with_else=True))
            for graph, region in zip(op.regions, branch.regions, strict=True):
                _yield(*_move(graph, region.entry, op.inputs), types)
            replace(op, branch.results)
        elif b and isinstance(op, control.While):
            inits = [as_type(b, *pair) for pair in zip(op.inputs, types, strict=True)]
            loop = b.insert(scf.While.build(inits, types))
            before, after = loop.before.entry, loop.after.entry
            end, (holds,) = _move(op.cond_graph, before, before.arguments)
            end.insert(scf.Condition(_truth(end, holds), before.arguments))
            _yield(*_move(op.body_graph, after, after.arguments), types)
            replace(op, loop.results)


def lower_variables(root: ir.Op) -> None:
    types = {op.sym_name: op.type for op in root.collect(control.Variable)}
    for op in root.walk():
        if isinstance(op, control.VariableRead | control.VariableWrite):
            b, name, type = ir.Builder.before(op), ir.SymbolRefAttr(op.variable), types[op.variable]
            if op.results:
                replace(op, as_type(b, b(GlobalLoad(symbol=name, result=type)), op.results[0].type))
            else:
                replace(op, GlobalStore(symbol=name, value=as_type(b, op.operands[0], type)))
        elif isinstance(op, control.Variable):
            new = ml_program.Global(
                sym_name=op.sym_name,
                sym_visibility="public",
                type=op.type,
                is_mutable=True,
                value=op.initial_value,
            )
            replace(op, new)
