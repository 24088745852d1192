"""Lowering contractions of i8 and bf16 to Arm's `smmla`, `ummla`, `usmmla` and `bfmmla`.

In each 128-bit segment, these multiply two rows of each factor, and add the products to a 2 x 2
block. A Neon register has one such segment. An SVE register has `vscale` of them, which hold
adjacent pairs of columns.
"""

from collections.abc import Sequence
from functools import cache
from typing import Any, NamedTuple

from lamina import ir
from lamina.dialects import arith, arm_neon, arm_sve, ub, vector
from lamina.dialects.vector.base import Dim, dims_of, shape_of, vector_of
from lamina.rewrite import Outcome, Rewriter, RuleSet
from lamina.spec import folded

_SEGMENT_BITS = 128


class _Factor(NamedTuple):
    value: ir.Value
    #: The loop along each dimension.
    loops: Sequence[int]
    is_unsigned: bool


def _factor(value: ir.Value, loops: Sequence[int], narrow: ir.Type) -> _Factor | None:
    """Return a factor without its extension, or None if the instruction cannot take that type.

    A factor with no explicit extension is signed, since `vector.contract` sign-extends.
    """
    maker = value.op
    if isinstance(maker, arith.ExtSI | arith.ExtUI | arith.ExtF):
        value = maker.operands[0]
    element = ir.element_type(value.type)
    is_byte = isinstance(element, ir.IntegerType) and element.width <= 8
    fits = is_byte if narrow is ir.I8 else element is narrow
    return _Factor(value, loops, isinstance(maker, arith.ExtUI)) if fits else None


def _arranged(b: ir.Builder, value: ir.Value, own: Sequence[int], loops: Sequence[int]) -> ir.Value:
    return vector.transposed(b, value, [own.index(loop) for loop in loops if loop in own])


def _rows(b: ir.Builder, value: ir.Value) -> list[ir.Value]:
    if vector.type_of(value).rank == 1:
        return [value]
    return [folded(b, vector.Extract.build(value, [at])) for at in range(shape_of(value.type)[0])]


def _reshaped(b: ir.Builder, value: ir.Value, element: ir.Type) -> ir.Value:
    """Bitcast a 1-D vector to elements of another width."""
    type = vector.type_of(value)
    lanes = type.shape[0] * ir.bit_width(type.element_type) // ir.bit_width(element)
    return folded(b, vector.BitCast(value, vector_of([Dim(lanes, type.is_scalable)], element)))


def _registers(b: ir.Builder, row: ir.Value) -> list[ir.Value]:
    type = vector.type_of(row)
    lanes = _SEGMENT_BITS // ir.bit_width(type.element_type)
    if lanes == type.shape[0]:
        return [row]
    return [
        b(vector.ScalableExtract(row, start, type.with_shape([lanes])))
        if type.is_scalable
        else b(vector.ExtractStridedSlice.build(row, [start], [lanes]))
        for start in range(0, type.shape[0], lanes)
    ]


def _joined(b: ir.Builder, registers: Sequence[ir.Value]) -> ir.Value:
    if len(registers) == 1:
        return registers[0]
    type = vector.type_of(registers[0])
    row = b(ub.Poison(type.with_shape([type.shape[0] * len(registers)])))
    for number, register in enumerate(registers):
        start = number * type.shape[0]
        row = b(
            vector.ScalableInsert(register, row, start)
            if type.is_scalable
            else vector.InsertStridedSlice.build(register, row, [start])
        )
    return row


class _Product:
    """Emits a product, where `lhs` is M x K or K, `rhs` is N x K, and the result is M x N or N."""

    def __init__(self, b: ir.Builder, lhs: _Factor, rhs: _Factor, narrow: ir.Type) -> None:
        self._b, self._is_scalable = b, vector.is_scalable(rhs.value.type)
        self._lhs, self._rhs = (
            arith.convert(b, each.value, narrow, unsigned=each.is_unsigned) for each in (lhs, rhs)
        )
        self._depth = _SEGMENT_BITS // 2 // ir.bit_width(narrow)
        unsigned = lhs.is_unsigned + rhs.is_unsigned
        name = "BFMMLA" if narrow is ir.BF16 else ("SMMLA", "USMMLA", "UMMLA")[unsigned]
        self._instruction: Any = getattr(arm_sve if self._is_scalable else arm_neon, name)
        # With the factors exchanged, each block comes out transposed. That is the only way to
        # multiply signed by unsigned, and it needs no `vector<[1]xi64>`, which LLVM cannot zip.
        is_narrow = dims_of(rhs.value.type)[0] == Dim(2, True)
        self._is_swapped = rhs.is_unsigned if unsigned == 1 else is_narrow
        if is_narrow and not self._is_swapped:
            raise ir.Refusal("there are too few columns")

    def _column_registers(self, start: int) -> list[ir.Value]:
        b, columns = self._b, dims_of(self._rhs.type)[0]
        sizes = [columns.size, self._depth]
        part = folded(b, vector.ExtractStridedSlice.build(self._rhs, [0, start], sizes))
        flat = [Dim(columns.size * self._depth, columns.is_scalable)]
        type = vector_of(flat, ir.element_type(part.type))
        return _registers(b, folded(b, vector.ShapeCast(part, type)))

    def _row_register(self, pair: Sequence[ir.Value], start: int) -> ir.Value:
        b, length = self._b, shape_of(pair[0].type)[0]
        lanes = [row * length + start + k for row in (0, 1) for k in range(self._depth)]
        segment = b(vector.Shuffle(pair[0], pair[1], lanes))
        if not self._is_scalable:
            return segment
        type = vector_of([Dim(len(lanes), True)], ir.element_type(segment.type))
        return b(arm_sve.DupQLane(b(vector.ScalableInsert(segment, b(ub.Poison(type)), 0)), 0))

    def added_to(self, acc: ir.Value) -> ir.Value:
        b, element = self._b, ir.element_type(acc.type)
        starts = range(0, shape_of(self._rhs.type)[1], self._depth)
        columns = {start: self._column_registers(start) for start in starts}
        factors, totals = _rows(b, self._lhs), _rows(b, acc)
        # A block interleaves two rows by pairs of columns, and a transposed block by single
        # columns.
        unit = element if self._is_swapped else ir.I64
        for first in range(0, len(totals), 2):
            pair = first, min(first + 1, len(totals) - 1)  # An odd row is paired with itself.
            zipped = b(vector.Interleave(*(_reshaped(b, totals[at], unit) for at in pair)))
            blocks = _registers(b, _reshaped(b, zipped, element))
            for start in starts:
                rows = self._row_register([factors[at] for at in pair], start)
                for number, column in enumerate(columns[start]):
                    operands = (column, rows) if self._is_swapped else (rows, column)
                    blocks[number] = b(self._instruction(blocks[number], *operands))
            halves = b.insert(vector.Deinterleave(_reshaped(b, _joined(b, blocks), unit))).results
            for at, half in zip(pair, halves, strict=True):
                totals[at] = _reshaped(b, half, element)
        if vector.type_of(acc).rank == 1:
            return totals[0]
        for at, total in enumerate(totals):
            acc = b(vector.Insert.build(total, acc, [at]))
        return acc


def _suits_columns(dim: Dim, is_scalable: bool) -> bool:
    is_even = dim.size.bit_count() == 1 and dim.size > 1 if is_scalable else dim.size % 2 == 0
    return is_even and dim.is_scalable == is_scalable


@cache
def matrix_rules(narrow: ir.Type, *, is_scalable: bool) -> RuleSet:
    """Return the rules for factors of type `narrow`, i8 or bf16, on SVE or on Neon."""
    rules = RuleSet()

    @rules.add(vector.Contract)
    def use_instruction(op: vector.Contract, rw: Rewriter) -> Outcome:
        wide = ir.I32 if narrow is ir.I8 else ir.F32
        if op.is_masked or op.kind != "add" or ir.element_type(op.acc.type) is not wide:
            return None
        (*own, kept), dims = op.operand_loops, op.loop_dims
        factors = [_factor(*pair, narrow) for pair in zip(op.operands, own, strict=False)]
        reduced = [loop for loop in dims if loop not in kept]
        if len(reduced) != 1 or sum(dim.is_scalable for dim in dims.values()) != is_scalable:
            return None
        (k,) = reduced
        for lhs, rhs in factors, factors[::-1]:
            if not lhs or not rhs or dims[k].size * ir.bit_width(narrow) % (_SEGMENT_BITS // 2):
                return None
            m, n = ([loop for loop in each.loops if loop != k] for each in (lhs, rhs))
            if len(m) > 1 or len(n) != 1 or m == n or not _suits_columns(dims[n[0]], is_scalable):
                continue
            lhs, rhs = (
                each._replace(value=_arranged(rw, each.value, each.loops, [*m, *n, k]))
                for each in (lhs, rhs)
            )
            total = _Product(rw, lhs, rhs, narrow).added_to(_arranged(rw, op.acc, kept, m + n))
            return _arranged(rw, total, m + n, kept)
        return None

    return rules
