"""`tosa-infer-shapes`, and the replacement of quantized types by the integers that store them."""

from collections.abc import Sequence
from functools import reduce

from lamina import ir
from lamina.dialects.quant import storage_of
from lamina.dialects.tosa import control
from lamina.dialects.tosa.base import Operation, Shape, shape_of
from lamina.frontends.tosa.control import as_type
from lamina.spec import FunctionLike, registry


def _either(first: Shape, second: Shape) -> Shape:
    if first is None or second is None or len(first) != len(second):
        return None
    return [x if x == y else ir.DYNAMIC for x, y in zip(first, second, strict=True)]


def _refine(value: ir.Value, shape: Shape) -> None:
    """Refine a value's type to a shape. Users outside TOSA get a cast back to the old type."""
    old, own = value.type, shape_of(value)
    if (
        shape is None
        or not ir.is_tensor(old)
        or (own is not None and not ir.sizes_agree(own, shape))
    ):
        return
    sizes = shape if own is None else [*map(max, own, shape)]
    if sizes == (own and [*own]) or any(size <= 0 and size != ir.DYNAMIC for size in sizes):
        return
    new = ir.TensorType(tuple(sizes), ir.element_type(old), getattr(old, "encoding", None))
    foreign = [(use.op, use.index) for use in value.uses if use.op.dialect != "tosa"]
    ir.edit.set_type(value, new)
    cast = as_type(ir.Builder.after_value(value), value, old) if foreign else value
    for op, index in foreign:
        ir.edit.set_operand(op, index, cast)


def _through(region: ir.Region, given: Sequence[Shape]) -> list[Shape]:
    for argument, shape in zip(region.entry.arguments, given, strict=True):
        _refine(argument, shape)
    infer_shapes(region.entry)
    return [*map(shape_of, region.entry.terminator.operands)]


def _loop_shapes(op: control.While) -> list[Shape]:
    """Infer a loop's shapes as a fixed point. A size that an iteration changes becomes dynamic."""
    shapes = [*map(shape_of, op.inputs)]
    while True:
        with ir.Attempt():
            found = [*map(_either, shapes, _through(op.body_graph, shapes))]
            is_stable = found == [shape if shape is None else [*shape] for shape in shapes]
            if not is_stable:
                raise ir.Refusal("a shape changes")
            _through(op.cond_graph, shapes)
            return shapes
        shapes = found


def infer_shapes(block: ir.Block) -> None:
    for op in block.ops:
        shapes: Sequence[Shape] = ()
        if isinstance(op, control.If):
            arms = [_through(region, [*map(shape_of, op.inputs)]) for region in op.regions]
            shapes = [reduce(_either, pair) for pair in zip(*arms, strict=True)]
        elif isinstance(op, control.While):
            shapes = _loop_shapes(op)
        elif isinstance(op, Operation):
            shapes = op.infer_shapes()
        else:
            for inner in (inner for region in op.regions for inner in region.blocks):
                infer_shapes(inner)
        for result, shape in zip(op.results, shapes, strict=False):
            _refine(result, shape)


def _stored(type: ir.Type) -> ir.Type:
    return ir.with_element_type(type, storage_of(ir.element_type(type)))


def drop_quantization(root: ir.Op) -> None:
    """Replace quantized types by their storage types.

    Nothing is lost, since TOSA's ops take their scales and zero points as operands.
    """
    for op in root.walk() if registry.is_loaded("quant") else ():
        arguments = [x for region in op.regions for block in region.blocks for x in block.arguments]
        for value in (*op.results, *arguments):
            if (stored := _stored(value.type)) is not value.type:
                ir.edit.set_type(value, stored)
        if isinstance(op, FunctionLike) and op.name == "func.func":
            inputs, results = (tuple(map(_stored, x)) for x in op.signature.parameters)
            op.update(function_type=ir.FunctionType(inputs, results))
        elif isinstance(op, control.Variable):
            op.update(element=storage_of(op.element))
