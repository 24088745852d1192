"""Lowers the arithmetic and memory accesses of vectors to llvm ops on rows."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from lamina import ir
from lamina.dialects import llvm, memref, vector
from lamina.lowering.llvm import values
from lamina.lowering.llvm.descriptors import Descriptor
from lamina.lowering.llvm.types import layout_of, stored_type
from lamina.lowering.llvm.values import call_intrinsic, resize
from lamina.lowering.math.small_floats import is_small
from lamina.rewrite import Converter, Outcome, RuleSet
from lamina.spec import Index
from lamina.transforms.vector.accesses import BLOCK_ACCESSES, has_adjacent_lanes

RULES = RuleSet()
rule = RULES.add
ACCESSES = (
    *(vector.Load, vector.MaskedLoad, vector.ExpandLoad, vector.Gather),
    *(vector.Store, vector.MaskedStore, vector.CompressStore, vector.Scatter),
)
_REDUCTIONS = {
    "minui": "umin",
    "minsi": "smin",
    "maxui": "umax",
    "maxsi": "smax",
    "minnumf": "fmin",
    "maxnumf": "fmax",
    "minimumf": "fminimum",
    "maximumf": "fmaximum",
}


@rule(vector.FMA)
def _fma(op: vector.FMA, rw: Converter) -> Outcome:
    operands = rw.all_converted(op.operands)
    return values.map_rows(rw, lambda *row: call_intrinsic(rw, "fmuladd", *row), operands)


@rule(vector.Reduction)
def _reduction(op: vector.Reduction, rw: Converter) -> Outcome:
    row, type = rw.converted(op.source), op.result.type
    flags = {"fastmath": op.fastmath} if isinstance(type, ir.FloatType) else {}
    if vector.is_scalable(row.type) and (op.kind == "mul" or type is ir.BF16 or is_small(type)):
        return None
    if flags and op.kind in ("add", "mul"):
        start = op.acc or values.constant(rw, -0.0 if op.kind == "add" else 1, type)
        return call_intrinsic(rw, f"vector.reduce.f{op.kind}", start, row, **flags)
    if op.acc:
        return vector.combine(rw, op.kind, op.acc, rw(op.rebuilt(acc=None)))
    return call_intrinsic(rw, f"vector.reduce.{_REDUCTIONS.get(op.kind, op.kind)}", row, **flags)


@rule(vector.BitCast)
def _bitcast(op: vector.BitCast, rw: Converter) -> Outcome:
    old, new = vector.type_of(op.source), vector.type_of(op.result)
    if any(old.scalable[:-1]) and old.shape != new.shape:
        return None
    type = values.row_type(rw.types(new))
    return values.map_rows(rw, lambda row: _reread(rw, row, type), [rw.converted(op.source)])


def _reread(b: ir.Builder, row: ir.Value, type: ir.Type) -> ir.Value:
    assert isinstance(type, ir.VectorType)
    old, new = (ir.bit_width(ir.element_type(each)) for each in (row.type, type))
    if max(old, new) % min(old, new) == 0 or type.is_scalable:
        return b(llvm.Bitcast(row, type))
    # LLVM 22 folds a constant to the wrong length if its lanes straddle the new ones.
    whole = ir.IntegerType(new * type.element_count)
    copies = type.replace(element_type=whole)
    bits = values.splat(b, b(llvm.Bitcast(b(llvm.Freeze(row)), whole)), copies)
    shifts = values.constant(b, ir.DenseAttr.of(copies, range(0, whole.bits, new)), copies)
    return b(llvm.Bitcast(resize(b, b(llvm.LShr(bits, shifts)), new, signed=False), type))


@rule(vector.Step)
def _step(op: vector.Step, rw: Converter) -> Outcome:
    return llvm.intrinsic("stepvector")(rw.types(op.result.type))


class Row(NamedTuple):
    """One row of an access. Its values have LLVM types."""

    indices: list[Index]
    #: The address of the element at `indices`, or for a gather or a scatter, that of each lane.
    address: ir.Value
    mask: ir.Value | None


def _require_rows(op: vector.Access) -> None:
    if op.vector_type.rank > max(1, op.base_type.rank):
        raise ir.Refusal(f"{op.vector_type} has more dimensions than {op.base.type}")
    if has_adjacent_lanes(op):
        return
    if isinstance(op, BLOCK_ACCESSES):
        raise ir.Refusal("-convert-vector-to-scf must first make loops over its lanes")
    raise ir.Refusal("it needs a memref whose last stride is 1")


def _offsets_in_memory(
    rw: Converter, base: Descriptor, starts: Sequence[Index], lanes: ir.Value
) -> ir.Value:
    """Convert the offsets of a gather or scatter to element offsets in a strided buffer.

    The op's offsets count elements in row-major order, so they may cross the gaps between rows.
    """
    lanes, dims, first = resize(rw, lanes, 64, signed=True), range(base.type.rank), starts[0]

    def spread(number: Index) -> ir.Value:
        return values.splat(rw, values.as_value(rw, number), vector.type_of(lanes))

    for dim in dims[1:]:
        first = values.add(rw, values.multiply(rw, first, base.size(dim)), starts[dim])
    rest, total = rw(llvm.Add(lanes, spread(first))), spread(0)
    for dim in reversed(dims[1:]):
        size = values.call_intrinsic(rw, "umax", spread(base.size(dim)), spread(1))
        step = rw(llvm.Mul(rw(llvm.URem(rest, size)), spread(base.stride(dim))))
        rest, total = rw(llvm.UDiv(rest, size)), rw(llvm.Add(total, step))
    return rw(llvm.Add(total, rw(llvm.Mul(rest, spread(base.stride(0))))))


def rows_of(op: vector.Access, rw: Converter) -> Iterator[Row]:
    if not isinstance(op, vector.Gather | vector.Scatter):
        _require_rows(op)
    base, starts = Descriptor.of(rw, op.base), rw.all_converted(op.indices)
    positions = values.row_positions(rw.types(op.vector_type))
    masks, offsets = (
        values.rows(rw, rw.converted(value)) if value else [None] * len(positions)
        for value in (getattr(op, "mask", None), getattr(op, "offsets", None))
    )
    for position, mask, lanes in zip(positions, masks, offsets, strict=True):
        indices: list[Index] = list(starts)
        if lanes and base.type.rank > 1 and not base.type.is_contiguous:
            lanes = _offsets_in_memory(rw, base, starts, lanes)
            first = base.address([0] * base.type.rank)
            yield Row(indices, rw(llvm.GEP.build(first, base.element_type, [lanes])), mask)
            continue
        if lanes:
            if base.type.rank and (stride := base.stride(base.type.rank - 1)) != 1:
                lanes = resize(rw, lanes, 64, signed=True)
                strides = values.splat(rw, values.as_value(rw, stride), vector.type_of(lanes))
                lanes = rw(llvm.Mul(lanes, strides))
            address = rw(llvm.GEP.build(base.address(indices), base.element_type, [lanes]))
            yield Row(indices, address, mask)
            continue
        for dim, step in enumerate(position, len(indices) - 1 - len(position)):
            indices[dim] = values.add(rw, indices[dim], step)
        yield Row(indices, base.address(indices), mask)


def _stored_rows(rw: Converter, value: ir.Value) -> list[ir.Value]:
    rows = values.rows(rw, rw.converted(value))
    return [values.refit(rw, row, stored_type(row.type)) for row in rows]


def _alignment(op: Any, rw: Converter) -> int:
    return op.alignment or layout_of(rw.types(op.vector_type.element_type)).alignment


@rule(vector.Load, vector.Store)
def _whole_element(op: vector.Load | vector.Store, rw: Converter) -> Outcome:
    if not isinstance(op.base_type.element_type, ir.VectorType):
        return None
    return (
        memref.Load(op.base, op.indices)
        if op.results
        else memref.Store(*op.operands[:2], op.indices)
    )


@rule(*ACCESSES[:4])
def read(op: Any, rw: Converter) -> Outcome:
    type, alignment = rw.types(op.result.type), _alignment(op, rw)
    row_type, rows = values.row_type(type), list(rows_of(op, rw))
    if isinstance(op, vector.Load):
        stored = stored_type(row_type)
        loads = [llvm.Load(r.address, stored, alignment, nontemporal=op.nontemporal) for r in rows]
    else:
        name = "gather" if isinstance(op, vector.Gather) else "load"
        props = {} if isinstance(op, vector.ExpandLoad) else {"alignment": alignment}
        cls: Any = llvm.intrinsic(f"masked.{name if props else 'expandload'}")
        pairs = zip(rows, _stored_rows(rw, op.pass_thru), strict=True)
        loads = [cls(row.address, row.mask, idle, **props) for row, idle in pairs]
    loaded = [rw(load) for load in loads]
    return values.from_rows(rw, type, [values.refit(rw, row, row_type) for row in loaded])


@rule(*ACCESSES[4:])
def write(op: Any, rw: Converter) -> Outcome:
    alignment, name = _alignment(op, rw), "scatter" if isinstance(op, vector.Scatter) else "store"
    props = {} if isinstance(op, vector.CompressStore) else {"alignment": alignment}
    cls: Any = llvm.intrinsic(f"masked.{name if props else 'compressstore'}")
    for row, value in zip(rows_of(op, rw), _stored_rows(rw, op.value), strict=True):
        if row.mask:
            rw.insert(cls(value, row.address, row.mask, **props))
        else:
            rw.insert(llvm.Store(value, row.address, alignment, nontemporal=op.nontemporal))
    return []
