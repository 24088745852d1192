"""`generate-runtime-verification`: run-time assertions of what the verifier cannot check.

The messages are the same as MLIR's, because existing tests match on them.
"""

from collections.abc import Callable, Iterator, Sequence
from functools import reduce
from typing import Any, Literal

from lamina import ir
from lamina.dialects import arith, cf, linalg, memref, tensor
from lamina.dialects._shaped.extents import DimQuery, rank, ranked
from lamina.dialects._shaped.slices import Subset
from lamina.dialects.affine.expansion import expand
from lamina.ir.location import location_attr
from lamina.rewrite import define_pass
from lamina.spec import Index, as_value, constant, constant_int, folded
from lamina.text.files import printer_for
from lamina.text.printer import Style

#: Each condition that must hold, with what to say if it does not.
Checks = Iterator[tuple[ir.Value, str]]
Checker = Callable[[Any, ir.Builder], Checks]
_CHECKERS: list[tuple[tuple[type[ir.Op], ...], Checker]] = []


def _checks(*classes: type[ir.Op]) -> Callable[[Checker], None]:
    return lambda checker: _CHECKERS.append((classes, checker))


def _compare(b: ir.Builder, left: Index, predicate: str, right: Index) -> ir.Value:
    return folded(b, arith.CmpI(predicate, as_value(b, left), as_value(b, right)))


def _all(b: ir.Builder, conditions: Sequence[ir.Value]) -> ir.Value:
    return reduce(lambda x, y: folded(b, arith.AndI(x, y)), conditions, constant(b, 1, ir.I1))


def _either(b: ir.Builder, left: ir.Value, right: ir.Value) -> ir.Value:
    return folded(b, arith.OrI(left, right))


def _is_below(b: ir.Builder, index: Index, end: Index) -> ir.Value:
    """Whether 0 <= index < end."""
    return _all(b, [_compare(b, index, "sge", 0), _compare(b, index, "slt", end)])


def _size(b: ir.Builder, value: ir.Value, dim: int) -> ir.Value:
    query = memref.Dim if ir.is_memref(value.type) else tensor.Dim
    return folded(b, query(value, constant(b, dim)))


@_checks(
    *(memref.Load, memref.Store, memref.AtomicRMW, memref.GenericAtomicRMW),
    *(tensor.Extract, tensor.Insert),
)
def _access(op: Any, b: ir.Builder) -> Checks:
    container = op.operands[op.span("indices").start - 1]
    within = [_is_below(b, index, _size(b, container, dim)) for dim, index in enumerate(op.indices)]
    yield _all(b, within), "out-of-bounds access"


@_checks(DimQuery)
def _dim(op: DimQuery, b: ir.Builder) -> Checks:
    yield _is_below(b, op.operands[1], rank(b, op.operands[0])), "index is out of bounds"


@_checks(memref.Copy)
def _copy(op: memref.Copy, b: ir.Builder) -> Checks:
    is_ranked = all(isinstance(type, ir.MemRefType) for type in op.operand_types)
    for dim in range(ranked(op.source).rank) if is_ranked else ():
        same = _compare(b, _size(b, op.source, dim), "eq", _size(b, op.target, dim))
        yield same, f"size of {dim}-th source/target dim does not match"


@_checks(memref.AssumeAlignment)
def _alignment(op: memref.AssumeAlignment, b: ir.Builder) -> Checks:
    address = b(memref.ExtractAlignedPointerAsIndex(op.memref))
    rest = b(arith.RemUI(address, constant(b, op.alignment)))
    yield _compare(b, rest, "eq", 0), f"memref is not aligned to {op.alignment}"


@_checks(memref.Cast, tensor.Cast)
def _cast(op: memref.Cast | tensor.Cast, b: ir.Builder) -> Checks:
    source, type = op.source, op.result.type
    if not isinstance(type, ir.ShapedType):
        return
    yield _compare(b, rank(b, source), "eq", type.rank), "rank mismatch"
    for dim, size in enumerate(type.shape):
        if size != ir.DYNAMIC:
            yield _compare(b, _size(b, source, dim), "eq", size), f"size mismatch of dim {dim}"
    if isinstance(type, ir.MemRefType) and (layout := type.strided):
        # Cast to a fully dynamic type first, so that the layout is read from the descriptor.
        unknown = (ir.DYNAMIC,) * type.rank
        vague = type.replace(shape=unknown, layout=ir.StridedLayout(unknown, ir.DYNAMIC))
        actual = b.insert(memref.ExtractStridedMetadata(b(memref.Cast(source, vague))))
        if layout.offset != ir.DYNAMIC:
            yield _compare(b, actual.offset, "eq", layout.offset), "offset mismatch"
        for dim, stride in enumerate(layout.strides):
            if stride != ir.DYNAMIC:
                same = _compare(b, actual.strides[dim], "eq", stride)
                yield same, f"stride mismatch of dim {dim}"


@_checks(memref.ExpandShape, tensor.ExpandShape)
def _expand(op: memref.ExpandShape | tensor.ExpandShape, b: ir.Builder) -> Checks:
    sizes = op.result_sizes
    for dim, group in enumerate(op.groups):
        factor = ir.multiply_sizes(*(n for at in group if isinstance(n := sizes[at], int)))
        if factor:
            rest = folded(b, arith.RemSI(_size(b, op.source, dim), constant(b, factor)))
            message = "static result dims in reassoc group do not divide src dim evenly"
            yield _compare(b, rest, "eq", 0), message


@_checks(memref.SubView, tensor.ExtractSlice, tensor.InsertSlice)
def _slice(op: Subset, b: ir.Builder) -> Checks:
    d0, d1, d2 = ir.affine_dims(3)
    for dim, box in enumerate(zip(*op.box, strict=True)):
        offset, size, _ = numbers = [as_value(b, index) for index in box]
        end, is_empty = _size(b, op.whole, dim), _compare(b, size, "eq", 0)
        # An empty slice may start just past the end.
        at_end = _all(b, [is_empty, _compare(b, offset, "eq", end)])
        yield _either(b, _is_below(b, offset, end), at_end), f"offset {dim} is out-of-bounds"
        fits = _is_below(b, expand(b, d0 + (d1 - 1) * d2, numbers), end)
        name = op.name.partition(".")[2]
        yield _either(b, is_empty, fits), f"{name} runs out-of-bounds along dimension {dim}"


@_checks(linalg.Structured)
def _structured(op: linalg.Structured, b: ir.Builder) -> Checks:
    one, sizes = constant(b, 1), [_size(b, *dims[0]) for dims in op.loop_dims()]
    is_idle = constant(b, 0, ir.I1)
    for size in sizes:
        is_idle = _either(b, is_idle, _compare(b, size, "sle", 0))
    corners = [constant(b, 0)] * len(sizes), [folded(b, arith.SubI(size, one)) for size in sizes]
    for number, (operand, map) in enumerate(zip(op.operands, op.indexing_maps, strict=True)):
        for dim, expr in enumerate(map.results):
            ends = [expand(b, expr, corner) for corner in corners]
            place = f"dimension #{dim} of input/output operand #{number}"
            is_valid = _compare(b, folded(b, arith.MinSI(*ends)), "sge", 0)
            yield _either(b, is_idle, is_valid), f"unexpected negative result on {place}"
            needed = folded(b, arith.AddI(folded(b, arith.MaxSI(*ends)), one))
            relation = "eq" if isinstance(expr, ir.AffineDim) else "sle"
            fits = _either(b, is_idle, _compare(b, needed, relation, _size(b, operand, dim)))
            yield fits, f"{place} is incompatible with inferred dimension size"


@define_pass("generate-runtime-verification")
def generate_checks(root: ir.Op, *, verbose_level: Literal["0", "1"] = "1") -> None:
    """Insert assertions that indices, slices, casts and shapes are valid.

    With `verbose-level=0`, a message gives the op's location but not its text.
    """
    printer = printer_for(root, Style(inline=True, skip_regions=True, most_elements=16))
    work = [
        (op, checker, printer.text_of(op) if verbose_level == "1" else "")
        for op in root.walk()
        for classes, checker in _CHECKERS
        if isinstance(op, classes)
    ]
    for op, checker, text in work:
        b = ir.Builder.before(op)
        with ir.Transaction() as transaction:
            for holds, fault in checker(op, b):
                if not constant_int(holds):
                    lines = "ERROR: Runtime op verification failed", text, f"^ {fault}"
                    message = "\n".join(filter(None, lines))
                    b.insert(cf.Assert(holds, f"{message}\nLocation: {location_attr(op.loc)}"))
            for new in reversed(transaction.changes().inserted):
                if new.results and not new.is_used:
                    ir.edit.erase(new)
