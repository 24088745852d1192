"""`normalize-memrefs`: a buffer with an affine layout becomes a row-major one of another shape."""

from lamina import ir
from lamina.analysis.calls import CallGraph
from lamina.dialects import affine, func, memref
from lamina.dialects.affine.memory import Access
from lamina.rewrite import define_pass
from lamina.spec import as_value


def _extent(expr: ir.AffineExpr, shape: tuple[int, ...]) -> tuple[int, int] | None:
    """Return bounds on an expression over all indices of a shape."""
    if isinstance(expr, ir.AffineConstant):
        return expr.value, expr.value
    if isinstance(expr, ir.AffineDim):
        return (0, shape[expr.position] - 1) if shape[expr.position] > 0 else None
    if not isinstance(expr, ir.AffineBinary):
        return None
    left, right = _extent(expr.lhs, shape), _extent(expr.rhs, shape)
    if left is None or right is None or (expr.operator not in "+*" and right[0] <= 0):
        return None
    if expr.operator == "mod":
        return 0, right[1] - 1
    map = ir.AffineMap.of(2, [ir.affine_expr.combine(expr.operator, *ir.affine_dims(2))])
    corners = [map.evaluate([x, y])[0] for x in left for y in right]
    return min(corners), max(corners)


def _normalized(type: ir.Type) -> ir.Type:
    if not isinstance(type, ir.MemRefType) or not isinstance(type.layout, ir.AffineMap):
        return type
    extents = [_extent(expr, type.shape) for expr in type.layout.results]
    shape = tuple(extent[1] + 1 for extent in extents if extent and extent[0] >= 0)
    is_known = len(shape) == len(extents) and type.is_static
    return ir.MemRefType(shape, type.element_type, None, type.memory_space) if is_known else type


def _group(start: ir.Value, graph: CallGraph) -> set[ir.Value] | None:
    """Return the values whose type must change with that of `start`, or None if one cannot."""
    found, pending = set[ir.Value](), [start]

    def result_everywhere(function: ir.Op | None, number: int) -> bool:
        if (
            not isinstance(function, func.Func)
            or function in graph.escaping
            or function.is_declaration
        ):
            return False
        pending.extend(call.results[number] for call in graph.calls_of.get(function, ()))
        pending.extend(exit.operands[number] for exit in function.returns)
        return True

    def argument_everywhere(function: ir.Op | None, number: int) -> bool:
        if (
            not isinstance(function, func.Func)
            or function in graph.escaping
            or function.is_declaration
        ):
            return False
        pending.extend(call.operands[number] for call in graph.calls_of.get(function, ()))
        pending.append(function.arguments[number])
        return True

    while pending:
        if (value := pending.pop()) in found:
            continue
        found.add(value)
        if isinstance(value.op, func.Call):
            is_free = result_everywhere(graph.callees.get(value.op), value.index)
        elif value.op is None:
            is_free = value.block.is_entry and argument_everywhere(
                value.block.parent_op, value.index
            )
        else:
            is_free = isinstance(value.op, memref.AllocLike) and not value.op.operands
        for use in value.uses:
            if isinstance(use.op, func.Call):
                is_free &= argument_everywhere(graph.callees.get(use.op), use.index)
            elif isinstance(use.op, func.Return):
                is_free &= result_everywhere(use.op.parent_op, use.index)
            else:
                accesses = affine.Load | affine.Store | memref.Load | memref.Store | memref.Dealloc
                is_free &= isinstance(use.op, accesses) and use.op.memref is value
        if not is_free:
            return None
    return found


@define_pass("normalize-memrefs")
def normalize_memrefs(root: ir.Op) -> None:
    """Replace the affine layouts of static memrefs by subscripts into row-major ones."""
    graph, groups = CallGraph(root), set[ir.Value]()
    functions = [f for f in root.collect(func.Func) if not f.is_declaration]
    starts = [op.results[0] for op in root.collect(memref.AllocLike)]
    for value in (*starts, *(argument for f in functions for argument in f.arguments)):
        if value not in groups and _normalized(value.type) is not value.type:
            groups |= _group(value, graph) or set()
    for value in groups:
        layout = memref.type_of(value).layout
        assert isinstance(layout, ir.AffineMap)
        for op in value.users:
            if isinstance(op, Access):
                op.update(map=layout.compose(op.map).simplified())
            elif isinstance(op, memref.Load | memref.Store):
                b = ir.Builder.before(op)
                op.update(indices=[as_value(b, x) for x in affine.apply_map(b, layout, op.indices)])
        ir.edit.set_type(value, _normalized(value.type))
    for function in functions if groups else ():
        results = (
            function.returns[0].operand_types if function.returns else function.signature.results
        )
        function.update(function_type=ir.FunctionType(function.body.entry.argument_types, results))
