"""The ops of the arm_neon and arm_sve dialects, on registers of 128 bits."""

from collections.abc import Iterable, Sequence
from typing import Any

from lamina import ir
from lamina.dialects import arith, arm_neon, arm_sve, vector
from lamina.interpreter.machine import Machine, semantics
from lamina.interpreter.ops.scalars import first_poison, function_of
from lamina.interpreter.values import Array, array_of, defined
from lamina.spec import fit_number

_INSTRUCTIONS = {
    "add": arith.AddI,
    "sub": arith.SubI,
    "mul": arith.MulI,
    "sdiv": arith.DivSI,
    "udiv": arith.DivUI,
    "fadd": arith.AddF,
    "fsub": arith.SubF,
    "fmul": arith.MulF,
    "fdiv": arith.DivF,
}


def _like(value: ir.Value, lanes: Iterable[Any]) -> Array:
    return array_of(vector.type_of(value).shape, lanes)


def _dot(op: ir.Op, total: Any, lhs: Sequence[Any], rhs: Sequence[Any]) -> Any:
    """Add a dot product to `total`, rounding floats once. The op's name gives the signedness."""
    if poison := first_poison([total, *lhs, *rhs]):
        return poison
    name, element = op.name.rpartition(".")[2], ir.element_type(op.operands[-1].type)
    if isinstance(element, ir.IntegerType):
        unsigned = name.startswith("u"), name.startswith("u") and not name.startswith("us")
        lhs, rhs = (
            [n % 2**element.width if is_unsigned else element.signed(n) for n in numbers]
            for numbers, is_unsigned in zip((lhs, rhs), unsigned, strict=True)
        )
    total += sum(x * y for x, y in zip(lhs, rhs, strict=True))
    return fit_number(total, ir.element_type(op.results[0].type))


@semantics(arm_neon.SMull)
def widening_product(op: arm_neon.SMull, m: Machine) -> Array:
    pairs = zip(m[op.lhs].flat, m[op.rhs].flat, strict=True)
    return _like(op.result, (_dot(op, 0, [x], [y]) for x, y in pairs))


@semantics(arm_neon.SDot, arm_neon.SDot2D, arm_sve.Product)
def dot_products(op: ir.Op, m: Machine) -> Array:
    acc, lhs, rhs = m.all(op.operands)
    rows = zip(acc.flat, lhs.reshape(acc.size, -1), rhs.reshape(acc.size, -1), strict=True)
    return _like(op.results[0], (_dot(op, *row) for row in rows))


@semantics(
    *(arm_neon.SMMLA, arm_neon.UMMLA, arm_neon.USMMLA, arm_neon.BFMMLA),
    *(arm_sve.SMMLA, arm_sve.UMMLA, arm_sve.USMMLA, arm_sve.BFMMLA),
)
def matrix_product(op: ir.Op, m: Machine) -> Array:
    acc, lhs, rhs = (each.reshape(2, -1) for each in m.all(op.operands))
    cells = (_dot(op, acc[i, j], lhs[i], rhs[j]) for i in (0, 1) for j in (0, 1))
    return _like(op.results[0], cells)


@semantics(arm_sve.Masked)
def masked(op: arm_sve.Masked, m: Machine) -> Array:
    compute = function_of(_INSTRUCTIONS[op.instruction], ir.element_type(op.results[0].type))
    lanes = zip(*(each.flat for each in m.all(op.operands)), strict=True)
    return _like(op.results[0], (compute(x, y) if defined(is_set) else x for is_set, x, y in lanes))


@semantics(arm_sve.ConvertToSvbool)
def to_svbool(op: arm_sve.ConvertToSvbool, m: Machine) -> Array:
    gap = [0] * (16 // m[op.source].shape[-1] - 1)
    return _like(op.result, (bit for lane in m[op.source].flat for bit in (lane, *gap)))


@semantics(arm_sve.ConvertFromSvbool)
def from_svbool(op: arm_sve.ConvertFromSvbool, m: Machine) -> Any:
    return m[op.source][..., :: 16 // vector.type_of(op.result).shape[-1]]


@semantics(arm_sve.Zip)
def zip_registers(op: arm_sve.Zip, m: Machine) -> list[Array]:
    lanes = (lane for group in zip(*m.all(op.operands), strict=True) for lane in group)
    return list(array_of((len(op.results), *vector.type_of(op.results[0]).shape), lanes))


@semantics(arm_sve.PSel)
def select_predicate(op: arm_sve.PSel, m: Machine) -> Any:
    mask, selector = m[op.mask], m[op.selector]
    is_set = defined(selector[m[op.lane] % selector.size])
    return mask if is_set else _like(op.result, [0] * mask.size)


@semantics(arm_sve.DupQLane)
def repeat_segment(op: arm_sve.DupQLane, m: Machine) -> Any:
    source, zero = m[op.source], fit_number(0, ir.element_type(op.result.type))
    return _like(op.result, [zero] * source.size) if op.lane else source
