"""Passes matrices along control flow: as tiles within a function, and in memory across calls."""

from typing import Any

from lamina import ir
from lamina.build.loops import Values
from lamina.dialects import func, memref, vector
from lamina.lowering.sme.grids import is_matrix, scaled
from lamina.rewrite import Converter, Outcome, RuleSet, replace
from lamina.spec import Branch, RegionBranch, RegionExit, constant

RULES = RuleSet()


@RULES.add(RegionBranch)
def _regions(op: RegionBranch, rw: Converter) -> Outcome:
    changes: dict[str, Any] = {}
    for field in op.schema.values:
        if field.arity == "many":
            values = op.schema.items(op, field)
            is_operand = field.store == "operands"
            types = rw.types.expand_all(value.type for value in values)
            changes[field.name] = rw.all_converted(values) if is_operand else types
    new = rw.insert(op.rebuilt(**changes))
    for region in new.regions:
        for block in region.blocks[:1]:
            rw.convert_arguments(block)
    rw.replace_expanded(op, new.results)
    return True


@RULES.add(RegionExit)
def _exit(op: RegionExit, rw: Converter) -> Outcome:
    if not isinstance(op.parent_op, RegionBranch):
        return None
    op.set_forwarded(rw.all_converted(op.forwarded))
    return True


@RULES.add(Branch)
def _branch(op: Branch, rw: Converter) -> Outcome:
    for index, block in enumerate(op.successors):
        op.set_successor_operands(index, rw.all_converted(op.flow(index).sources))
        rw.convert_arguments(block)
    return True


def _buffer_type(type: ir.Type) -> ir.MemRefType:
    assert isinstance(type, ir.VectorType)
    pairs = zip(type.shape, type.scalable, strict=True)
    shape = tuple(ir.DYNAMIC if is_scalable else size for size, is_scalable in pairs)
    return ir.MemRefType(shape, type.element_type)


def _load(b: ir.Builder, buffer: ir.Value, type: ir.Type) -> ir.Value:
    return b(vector.Load(buffer, [constant(b, 0)] * memref.type_of(buffer).rank, type))


def _store(b: ir.Builder, value: ir.Value, buffer: ir.Value) -> ir.Value:
    b.insert(vector.Store(value, buffer, [constant(b, 0)] * memref.type_of(buffer).rank))
    return buffer


def _call_with_buffers(op: func.Call) -> None:
    function, b = op.enclosing(func.Func), ir.Builder.before(op)
    if function is None:
        raise ir.Error("a call that passes SME tiles must be in a 'func.func'", op.loc)
    entry = ir.Builder.at_start(function.body.entry, op.loc)

    def slot(type: ir.Type) -> ir.Value:
        assert isinstance(type, ir.VectorType)
        sizes = [scaled(entry, type.shape[dim]) for dim in _buffer_type(type).dynamic_dims]
        return entry(memref.Alloca(sizes, memref=_buffer_type(type)))

    inputs = [_store(b, v, slot(v.type)) if is_matrix(v.type) else v for v in op.operands]
    outputs = {result: slot(result.type) for result in op.results if is_matrix(result.type)}
    types = [result.type for result in op.results if result not in outputs]
    call = b.insert(func.Call.create([*inputs, *outputs.values()], types, _unannotated(op)))
    rest = iter(call.results)
    replace(op, [_load(b, outputs[v], v.type) if v in outputs else next(rest) for v in op.results])


def _unannotated(op: ir.Op) -> dict[str, ir.Attribute]:
    return {key: value for key, value in op.attrs.items() if key not in ("arg_attrs", "res_attrs")}


def _take_buffers(function: func.Func) -> None:
    old = function.signature
    outputs = tuple(_buffer_type(type) for type in old.results if is_matrix(type))
    inputs = tuple(_buffer_type(type) if is_matrix(type) else type for type in old.inputs)
    results = tuple(type for type in old.results if not is_matrix(type))
    ir.edit.set_attrs(function, _unannotated(function))
    function.update(function_type=ir.FunctionType(inputs + outputs, results))
    if function.is_declaration:
        return
    entry = function.body.entry
    b = ir.Builder.at_start(entry, function.loc)
    for argument in [value for value in entry.arguments if is_matrix(value.type)]:
        buffer = ir.edit.insert_argument(entry, argument.index, _buffer_type(argument.type))
        ir.replace_uses(argument, _load(b, buffer, argument.type))
        ir.edit.erase_arguments(entry, [argument])
    buffers: Values = [ir.add_argument(entry, type) for type in outputs]
    for exit in function.returns:
        matrices = [value for value in exit.operands if is_matrix(value.type)]
        for value, buffer in zip(matrices, buffers, strict=True):
            _store(ir.Builder.before(exit), value, buffer)
        ir.edit.set_operands(exit, [value for value in exit.operands if value not in matrices])


def pass_in_memory(root: ir.Op) -> None:
    """Pass each matrix argument and result in a buffer that the caller allocates.

    Tiles cannot cross a call, since each function has ZA to itself.
    """
    for op in root.walk():
        if isinstance(op, func.Func):
            if any(map(is_matrix, op.signature.inputs + op.signature.results)):
                _take_buffers(op)
        elif isinstance(op, func.Call) and any(map(is_matrix, op.operand_types + op.result_types)):
            _call_with_buffers(op)
