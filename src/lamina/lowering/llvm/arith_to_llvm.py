"""Lowers the arith and ub dialects to llvm ops."""

from collections.abc import Sequence
from functools import partial
from typing import Any

from lamina import ir
from lamina.dialects import arith, llvm, ub, vector
from lamina.lowering.llvm import values
from lamina.lowering.llvm.row_rules import add_by_rows, flags
from lamina.lowering.llvm.types import stored_type
from lamina.lowering.llvm.values import resize
from lamina.rewrite import Converter, Outcome, RuleSet
from lamina.spec import scalar_constant_of

RULES = RuleSet()
rule, by_rows = RULES.add, partial(add_by_rows, RULES)


_SAME: dict[type[ir.Op], Any] = {
    arith.AddI: llvm.Add,
    arith.SubI: llvm.Sub,
    arith.MulI: llvm.Mul,
    arith.ShLI: llvm.Shl,
    arith.DivSI: llvm.SDiv,
    arith.DivUI: llvm.UDiv,
    arith.RemSI: llvm.SRem,
    arith.RemUI: llvm.URem,
    arith.ShRSI: llvm.AShr,
    arith.ShRUI: llvm.LShr,
    arith.AndI: llvm.And,
    arith.OrI: llvm.Or,
    arith.XOrI: llvm.XOr,
    arith.NegF: llvm.FNeg,
    arith.AddF: llvm.FAdd,
    arith.SubF: llvm.FSub,
    arith.MulF: llvm.FMul,
    arith.DivF: llvm.FDiv,
    arith.RemF: llvm.FRem,
}
_INTRINSICS: dict[type[ir.Op], str] = {
    arith.MaxSI: "smax",
    arith.MaxUI: "umax",
    arith.MinSI: "smin",
    arith.MinUI: "umin",
    arith.MaximumF: "maximum",
    arith.MinimumF: "minimum",
    arith.MaxNumF: "maxnum",
    arith.MinNumF: "minnum",
}
_CASTS: dict[type[ir.Op], type[llvm.Cast]] = {
    arith.ExtSI: llvm.SExt,
    arith.ExtUI: llvm.ZExt,
    arith.TruncI: llvm.Trunc,
    arith.ExtF: llvm.FPExt,
    arith.TruncF: llvm.FPTrunc,
    arith.SIToFP: llvm.SIToFP,
    arith.UIToFP: llvm.UIToFP,
    arith.FPToSI: llvm.FPToSI,
    arith.FPToUI: llvm.FPToUI,
}


@by_rows(*_SAME, *_INTRINSICS)
def _same(op: ir.Op, b: ir.Builder, *rows: ir.Value) -> ir.Value:
    cls: Any = _SAME.get(type(op)) or llvm.intrinsic(_INTRINSICS[type(op)])
    if isinstance(op, arith.RemF) and vector.is_scalable(rows[0].type):
        return values.map_lanes(b, lambda *lanes: b(cls(*lanes, **flags(op, cls))), *rows)
    return b(cls(*rows, **flags(op, cls)))


def _needs_lanes(cast: type[llvm.Cast], old: ir.Type, new: ir.Type) -> bool:
    """Whether a cast of a scalable vector must be done lane by lane.

    SVE cannot round f64 to bf16 in one step, and LLVM cannot sign-extend lanes of odd widths.
    """
    is_odd = old is not ir.I1 and stored_type(old) is not old
    return (old, new) == (ir.F64, ir.BF16) or (is_odd and cast in (llvm.SExt, llvm.SIToFP))


@by_rows(*_CASTS)
def _cast(op: ir.Op, b: Converter, row: ir.Value) -> ir.Value:
    if getattr(op, "rounding_mode", None) not in (None, "to_nearest_even"):
        raise ir.Refusal("to f64 or wider, only rounding to the nearest even number is compiled")
    cls, target = _CASTS[type(op)], values.row_type(b.types(op.results[0].type))
    if vector.is_scalable(row.type) and _needs_lanes(
        cls, ir.element_type(row.type), ir.element_type(target)
    ):
        new = ir.element_type(target)
        return values.map_lanes(b, lambda lane: b(cls(lane, new)), row, result=target)
    return b(cls(row, target))


@by_rows(arith.IndexCast, arith.IndexCastUI)
def _index_cast(op: ir.Op, b: ir.Builder, row: ir.Value) -> ir.Value:
    if ir.is_memref(op.results[0].type):
        if {ir.bit_width(ir.element_type(x.type)) for x in (*op.operands, *op.results)} != {64}:
            raise ir.Refusal("a buffer's elements cannot change their size in place")
        return row
    bits = ir.bit_width(ir.element_type(op.results[0].type))
    return resize(b, row, bits, signed=isinstance(op, arith.IndexCast))


@by_rows(arith.CmpI)
def _compare_integers(op: arith.CmpI, b: ir.Builder, x: ir.Value, y: ir.Value) -> ir.Value:
    return b(llvm.ICmp(op.predicate, x, y))


@by_rows(arith.CmpF)
def _compare_floats(op: arith.CmpF, b: ir.Builder, x: ir.Value, y: ir.Value) -> ir.Value:
    predicate = "_" * (op.predicate in ("true", "false")) + op.predicate
    return b(llvm.FCmp(predicate, x, y, fastmath=op.fastmath))


@by_rows(arith.CeilDivSI, arith.CeilDivUI, arith.FloorDivSI)
def _rounded_quotient(op: ir.Op, b: ir.Builder, x: ir.Value, y: ir.Value) -> ir.Value:
    is_unsigned, is_floor = isinstance(op, arith.CeilDivUI), isinstance(op, arith.FloorDivSI)
    quotient = b((llvm.UDiv if is_unsigned else llvm.SDiv)(x, y))
    is_off = b(llvm.ICmp("ne", b(llvm.Mul(quotient, y)), x))
    if not is_unsigned:
        signs, zero = b(llvm.XOr(x, y)), values.constant(b, 0, x.type)
        is_off = b(llvm.And(is_off, b(llvm.ICmp("slt" if is_floor else "sge", signs, zero))))
    step = values.constant(b, -1 if is_floor else 1, x.type)
    return b(llvm.Select(is_off, b(llvm.Add(quotient, step)), quotient))


@by_rows(arith.AddUIExtended)
def _add_extended(op: ir.Op, b: ir.Builder, x: ir.Value, y: ir.Value) -> Sequence[ir.Value]:
    total = b(llvm.Add(x, y))
    return [total, b(llvm.ICmp("ult", total, x))]


@by_rows(arith.MulSIExtended, arith.MulUIExtended)
def _multiply_extended(op: ir.Op, b: ir.Builder, x: ir.Value, y: ir.Value) -> Sequence[ir.Value]:
    bits, signed = ir.bit_width(ir.element_type(x.type)), isinstance(op, arith.MulSIExtended)
    product = b(llvm.Mul(*[resize(b, factor, 2 * bits, signed=signed) for factor in (x, y)]))
    high = b(llvm.LShr(product, values.constant(b, bits, product.type)))
    return [b(llvm.Trunc(half, x.type)) for half in (product, high)]


@rule(arith.Bitcast)
def _bitcast(op: arith.Bitcast, rw: Converter) -> Outcome:
    source, row = rw.converted(op.input), values.row_type(rw.types(op.result.type))
    if source.type is rw.types(op.result.type):
        return source
    return values.map_rows(rw, lambda each: rw(llvm.Bitcast(each, row)), [source])


@rule(arith.Select)
def _select(op: arith.Select, rw: Converter) -> Outcome:
    return values.map_rows(rw, lambda *row: rw(llvm.Select(*row)), rw.all_converted(op.operands))


@rule(arith.Constant)
def _constant(op: arith.Constant, rw: Converter) -> Outcome:
    if ir.is_memref(op.result.type):
        raise ir.Refusal("a constant buffer must be a 'memref.global'")
    type = rw.types(op.result.type)
    if any(getattr(op.result.type, "scalable", ())[:-1]) and (
        lane := scalar_constant_of(op.result)
    ):
        return values.constant(rw, lane, type)
    return llvm.Constant(
        op.value.dense() if isinstance(op.value, ir.ElementsAttr) else op.value, type
    )


@rule(ub.Poison)
def _poison(op: ub.Poison, rw: Converter) -> Outcome:
    return llvm.Poison(rw.types(op.result.type))


@rule(ub.Unreachable)
def _unreachable(op: ub.Unreachable, rw: Converter) -> Outcome:
    return llvm.Unreachable()
