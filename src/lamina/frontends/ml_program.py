"""`convert-ml-program-to-func`: functions of the func dialect, and globals in buffers."""

from graphlib import CycleError, TopologicalSorter

from lamina import ir
from lamina.dialects import bufferization, func, memref, ml_program, tensor
from lamina.rewrite import define_pass, replace
from lamina.spec import SymbolResolver, constant


def _put_in_order(function: ml_program.Subgraph) -> None:
    block = function.body.entry
    needs = {
        op: [v.op for v in (*op.operands, *op.captured_values()) if v.op and v.block is block]
        for op in block.ops[:-1]
    }
    try:
        for op in TopologicalSorter(needs).static_order():
            ir.move_before(op, block.terminator)
    except CycleError:
        raise function.error("has ops that depend on each other in a cycle") from None


def _buffer_type(op: ml_program.Global) -> ir.MemRefType:
    type = op.type
    if isinstance(type, ir.TensorType) and type.is_static and not type.encoding:
        return ir.MemRefType(type.shape, type.element_type)
    if not isinstance(type, ir.IntegralType | ir.FloatType):
        raise op.error(f"is mutable, so Lamina needs a number or a static tensor, not {type}")
    return ir.MemRefType((), type)


def _initial_value(op: ml_program.Global) -> ir.ElementsAttr | ir.IntegerAttr | ir.FloatAttr:
    value = op.value
    if not isinstance(value, ir.ElementsAttr | ir.IntegerAttr | ir.FloatAttr):
        raise op.error(f"has a value that the file does not hold: {value}")
    shapes = [getattr(type, "shape", ()) for type in (value.type, op.type)]
    is_alike = type(value.type) is type(op.type) and ir.sizes_agree(*shapes)
    if not is_alike or ir.element_type(value.type) is not ir.element_type(op.type):
        raise op.error(f"cannot start as a {value.type}")
    return value


def _load(b: ir.Builder, source: ml_program.Global) -> ir.Value:
    if not source.is_mutable:
        value = constant(b, elements := _initial_value(source), elements.type)
        return value if value.type is source.type else b(tensor.Cast(value, source.type))
    buffer = b(memref.GetGlobal(source.sym_name, type := _buffer_type(source)))
    if not ir.is_tensor(source.type):
        return b(memref.Load(buffer, []))
    # A later store must not change the value.
    b.insert(memref.Copy(buffer, copy := b(memref.Alloc.build(type.shape, type.element_type))))
    return b(bufferization.ToTensor(copy, True, True, source.type))


def _store(b: ir.Builder, target: ml_program.Global, value: ir.Value) -> None:
    buffer = b(memref.GetGlobal(target.sym_name, _buffer_type(target)))
    if ir.is_tensor(value.type):
        b.insert(bufferization.MaterializeInDestination(value, buffer, writable=True))
    else:
        b.insert(memref.Store(value, buffer, []))


def _as_buffer(op: ml_program.Global) -> memref.Global:
    type, value = _buffer_type(op), _initial_value(op) if op.value else ir.UNIT
    if isinstance(value, ir.IntegerAttr | ir.FloatAttr):
        value = ir.DenseAttr.splat(ir.TensorType((), op.type), value)
    return memref.Global(
        sym_name=op.sym_name, sym_visibility="private", type=type, initial_value=value
    )


@define_pass("convert-ml-program-to-func")
def convert_ml_program(root: ir.Op) -> None:
    """Rewrite ml_program's functions as func.func, and its globals as constants or buffers."""
    symbols, used = SymbolResolver(), set[ir.Op]()
    for graph in root.collect(ml_program.Subgraph):
        if not graph.is_declaration:
            _put_in_order(graph)
    for op in root.walk():
        if isinstance(op, ml_program.Load | ml_program.Store):
            b, found = ir.Builder.before(op), symbols.lookup(op, op.symbol)
            if not isinstance(found, ml_program.Global) or op.symbol.nested:
                raise op.error(f"needs {op.symbol} to be in its own module for Lamina")
            used.add(found)
            # The ops are in order by now, so any value can stand for a token.
            tokens = [
                b(ml_program.Token()) for type in op.result_types[-1:] if type is ml_program.TOKEN
            ]
            if isinstance(op, ml_program.Store):
                _store(b, found, op.value)
                replace(op, tokens)
            else:
                replace(op, [_load(b, found), *tokens])
    for op in root.walk():
        if isinstance(op, ml_program.Return | ml_program.Output):
            replace(op, func.Return(op.operands))
        elif isinstance(op, ml_program.Token) and not op.is_used:
            ir.edit.erase(op)
        elif isinstance(op, ml_program.Global):
            replace(op, _as_buffer(op) if op.is_mutable and op in used else [])
    for op in root.walk():
        if isinstance(op, ml_program.Func | ml_program.Subgraph):
            replace(op, func.Func.create(attrs=op.attrs, regions=[ir.take_region(op.body)]))
