"""Which ops of a function run on the device."""

from collections.abc import Iterator

from lamina import ir
from lamina.analysis.aliasing import Aliasing, buffers
from lamina.analysis.effects import effects_of
from lamina.dialects import func, gpu, linalg, memref
from lamina.kernels.geometry import reductions_of
from lamina.schedule.auto.grouping import FROM_TENSORS
from lamina.spec import WRITE

_DIALECTS = {"affine", "arith", "cf", "complex", "index", "math", "scf", "ub"}
_OPS = linalg.Index, linalg.Yield, memref.Dim, memref.Load


def _is_in_host_code(op: ir.Op) -> bool:
    return not any(isinstance(outer, linalg.Structured | gpu.Launch) for outer in op.ancestors())


def device_ops(function: func.Func) -> list[linalg.Structured]:
    """Return the linalg ops that can run on the device, unlike those that call or print."""
    return [
        op
        for op in function.collect(linalg.Structured)
        if op.outputs and op.is_on_buffers and _is_in_host_code(op)
        if not any(ir.is_memref(type) for type in op.body.entry.argument_types)
        if all(inner.dialect in _DIALECTS or isinstance(inner, _OPS) for inner in op.body.walk())
        if not any(e.value and e.access & WRITE for i in op.body.entry.ops for e in effects_of(i))
    ]


def used_buffers(op: ir.Op) -> list[ir.Value]:
    return buffers([*op.operands, *op.regions[0].captured_values()])


def overlaps(op: linalg.Structured, aliasing: Aliasing) -> Iterator[tuple[ir.Value, ir.Value]]:
    """Yield (buffer, output) pairs through which one iteration might see another's writes."""
    operands, maps = op.operands, op.indexing_maps
    for output in () if FROM_TENSORS in op.attrs else op.destination_span:
        written = operands[output]
        others = [
            value
            for index, value in enumerate(operands[:output])
            if not (value is written and maps[index] is maps[output] and not reductions_of(op))
        ]
        for value in buffers([*others, *op.body.captured_values()]):
            if aliasing.may_alias(value, written):
                yield value, written


def adopt_copies(function: func.Func) -> None:
    """Rewrite each copy to or from a buffer that the device uses as a `linalg.generic`."""
    aliasing = Aliasing(function)
    copies: dict[ir.Value, list[memref.Copy]] = {}
    for op in filter(_is_in_host_code, function.collect(memref.Copy)):
        if all(isinstance(type, ir.MemRefType) for type in op.operand_types):
            for value in op.operands:
                copies.setdefault(aliasing.base(value), []).append(op)
    pending = [value for op in device_ops(function) for value in used_buffers(op)]
    seen, adopted = set[ir.Value](), dict[memref.Copy, None]()
    while pending:
        if (value := pending.pop()) not in seen:
            seen.add(value)
            pending += aliasing.sources(value)
            for op in copies.get(value, ()):
                adopted[op] = None
                pending += op.operands
    for op in adopted:
        rank = memref.type_of(op.source).rank
        maps = [ir.AffineMap.selecting(rank, range(rank))] * 2
        new = linalg.Generic.build(
            [op.source], [op.target], maps, ["parallel"] * rank, lambda _, x: x[:1]
        )
        # The source and the target of a `memref.copy` never overlap.
        ir.set_attr(ir.Builder.before(op).insert(new), FROM_TENSORS, ir.UNIT)
        ir.edit.erase(op)
