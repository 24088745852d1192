"""Rewrites a module's kernels until they hold only the ops that have a translation."""

from typing import Any

from lamina import ir
from lamina.build.loops import Values, for_each_index
from lamina.build.terms import Term
from lamina.codegen.vulkan.collectives import expand_collectives
from lamina.codegen.vulkan.formulas import expand_functions
from lamina.codegen.vulkan.writer import unsupported
from lamina.dialects import arith, complex, gpu, index, math, memref, vector
from lamina.dialects.vector.base import positions, shape_of
from lamina.lowering.gpu.printing import c_arguments
from lamina.lowering.loops.affine_to_scf import lower_affine
from lamina.lowering.loops.scf_to_cf import SEQUENTIAL
from lamina.lowering.math import complex_to_arith, small_floats
from lamina.lowering.vector import arithmetic
from lamina.rewrite import Outcome, Rewriter, RuleSet, convert, replace
from lamina.spec import Elementwise, SymbolResolver, constant
from lamina.transforms.cleanup.cse import cse
from lamina.transforms.memref.metadata import expand_reshapes, expand_strided_metadata

_RULES = RuleSet(complex_to_arith.RULES, arithmetic.RULES)
_HALVES = ir.F16, ir.BF16


@_RULES.add(index.LikeArith)
def _index_arithmetic(op: index.LikeArith, rw: Rewriter) -> Outcome:
    return op.as_arith()


@_RULES.add(index.Cast)
def _index_cast(op: index.Cast, rw: Rewriter) -> Outcome:
    return arith.convert(rw, op.input, op.result.type, op.reads_unsigned)


@_RULES.add(index.SizeOf)
def _index_width(op: index.SizeOf, rw: Rewriter) -> Outcome:
    return constant(rw, ir.INDEX.bits)


@_RULES.add(complex.Bitcast)
def _complex_bitcast(op: ir.Op, rw: Rewriter) -> Outcome:
    (value,), (type,) = op.operands, op.result_types
    if isinstance(value.type, ir.ComplexType):
        halves = [rw(cls(value)) for cls in (complex.Re, complex.Im)]
        lanes = rw(vector.FromElements(halves, ir.VectorType((2,), halves[0].type)))
    else:
        lanes = rw(vector.Broadcast(value, ir.VectorType((1,), value.type)))
    parts = [type.element_type] * 2 if isinstance(type, ir.ComplexType) else [type]
    lanes = rw(vector.BitCast(lanes, ir.VectorType((len(parts),), parts[0])))
    found = [rw(vector.Extract.build(lanes, [lane])) for lane in range(len(parts))]
    return complex.Create(*found) if len(found) == 2 else found


@_RULES.add(vector.Reduction)
def _reduce_in_order(op: vector.Reduction, rw: Rewriter) -> Outcome:
    total: Any = op.acc
    for at in positions(shape_of(op.source.type)):
        lane = rw(vector.Extract.build(op.source, at))
        total = vector.combine(rw, op.kind, total, lane) if total else lane
    return [total]


@_RULES.add(memref.AtomicRMW)
def _atomic_with_body(op: memref.AtomicRMW, rw: Rewriter) -> Outcome:
    return op.with_body()


@_RULES.add(memref.Copy)
def _copy(op: memref.Copy, rw: Rewriter) -> Outcome:
    def copy(b: ir.Builder, at: Values) -> None:
        b.insert(memref.Store(b(memref.Load(op.source, at)), op.target, at))

    if not all(isinstance(type, ir.MemRefType) for type in op.operand_types):
        raise unsupported(op, "its buffers need a rank")
    for_each_index(rw, memref.sizes(rw, op.source), copy)
    return []


def _copy_constants_in(kernel: gpu.Func) -> None:
    """Copy constant globals into private arrays, since a shader has no initialized memory."""
    symbols, b = SymbolResolver(), ir.Builder.at_start(kernel.body.entry)
    copies: dict[str, ir.Value] = {}
    for op in kernel.collect(memref.GetGlobal):
        found = symbols.lookup(op, op.symbol)
        if not isinstance(found, memref.Global) or not found.constant:
            continue
        if op.symbol not in copies and isinstance(elements := found.initial_value, ir.ElementsAttr):
            type = memref.type_of(op.result)
            copies[op.symbol] = array = b(memref.Alloca([], memref=type))
            for at, element in zip(positions(type.shape), elements.dense().elements(), strict=True):
                value = constant(b, element, type.element_type)
                b.insert(memref.Store(value, array, [constant(b, each) for each in at]))
        if op.symbol in copies:
            b = ir.Builder.after(op) if b.anchor is op else b
            replace(op, copies[op.symbol])


def _to_f32(x: Term) -> Term:
    """Convert to f32. An f64 is rounded to odd, which avoids a later double-rounding error."""
    near = x.to(ir.F32)
    if not x.is_float or x.bits < 64:
        return near
    back = near.to(ir.F64)
    cut = near.cast(arith.Bitcast, ir.I32) - (abs(back) > abs(x)).to(ir.I32, unsigned=True)
    return (cut | ((back < x) | (back > x)).to(ir.I32, unsigned=True)).cast(arith.Bitcast, ir.F32)


def _is_half(type: ir.Type) -> bool:
    return ir.element_type(type) in _HALVES


def _compute_in_f32(op: ir.Op) -> None:
    """Compute an op on f16 or bf16 in f32, leaving only conversions to and from f32."""
    b = ir.Builder.before(op)
    elements = set(map(ir.element_type, op.operand_types + op.result_types))
    if isinstance(op, arith.ExtF | arith.TruncF):
        if ir.F32 not in elements:
            replace(op, op.rebuilt(input=_to_f32(Term(b, op.input)).value))
    elif isinstance(op, math.IsNormal):
        size = abs(Term(b, op.operands[0]).to(ir.F32))
        least = 2.0**-14 if ir.F16 in elements else 2.0**-126
        replace(op, (size.is_finite() & size.compare("sge", least)).value)
    else:
        operands = [arith.convert(b, x, ir.F32) if _is_half(x.type) else x for x in op.operands]
        types = [ir.with_element_type(t, ir.F32) if _is_half(t) else t for t in op.result_types]
        results = b.insert(op.create(operands, types, op.attrs)).results
        replace(
            op, [arith.convert(b, *pair) for pair in zip(results, op.result_types, strict=True)]
        )


def _widen_floats(kernel: gpu.Func) -> None:
    def computes_on(op: ir.Op, is_narrow: Any) -> bool:
        is_blind = not isinstance(op, Elementwise) or isinstance(op, arith.Bitcast | arith.Select)
        return not is_blind and any(map(is_narrow, op.operand_types + op.result_types))

    in_f64 = RuleSet()
    in_f64.add(ir.Op)(small_floats.computed_in_f64)
    rules = RuleSet(small_floats.RULES, in_f64)
    convert(kernel, rules, is_illegal=lambda op: computes_on(op, small_floats.is_small))
    for op in kernel.walk():
        if computes_on(op, _is_half):
            _compute_in_f32(op)


def _fit_to_format(op: gpu.Printf) -> None:
    """Convert a printf's arguments to C's types, but leave the widening to f64 to the host."""
    b = ir.Builder.before(op)
    format, numbers = c_arguments(b, op)
    for at, (given, number) in enumerate(zip(op.arguments, numbers, strict=False)):
        if number.op and number.type is ir.F64 and given.type is not ir.F64:
            numbers[at] = arith.convert(b, given, ir.F32)
            ir.edit.erase(number.op)
    op.update(format=format, arguments=numbers)


def prepare(kernel: gpu.Func) -> None:
    for op in kernel.collect(gpu.Printf):
        _fit_to_format(op)
    _copy_constants_in(kernel)
    convert(kernel, SEQUENTIAL)
    expand_collectives(kernel)
    convert(kernel, _RULES)
    expand_reshapes(kernel)
    expand_strided_metadata(kernel)
    lower_affine(kernel)
    _widen_floats(kernel)
    expand_functions(kernel)
    cse(kernel)
