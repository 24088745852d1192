"""Reads the binary form that MLIR gives quantized types."""

from typing import Any

from lamina import ir
from lamina.dialects.quant import AnyQuantized, Calibrated, Uniform
from lamina.text.bytecode.encoding import Cursor
from lamina.text.bytecode.terms import Terms

_ANY, _ANY_EXPRESSED, _CALIBRATED, _UNIFORM, _PER_AXIS = range(1, 6)


def read_type(at: Cursor, terms: Terms) -> ir.Type:
    def real() -> float:
        return ir.FloatAttr(at.bits(64), ir.F64).value

    def bounds() -> tuple[int, int]:
        return at.signed(), at.signed()

    if (code := at.number()) == _CALIBRATED:
        return Calibrated(terms.type(at), real(), real())
    sign, width = at.number() & 1, terms.type(at, ir.IntegerType).width
    storage = ir.IntegerType(at.index(width, 33, "storage of the width"), "" if sign else "u")
    expressed = None if code == _ANY else terms.type(at)
    if code in (_ANY, _ANY_EXPRESSED):
        return AnyQuantized(storage, bounds(), expressed)
    if code == _UNIFORM:
        scale = real(), at.signed()
        return Uniform(storage, bounds(), expressed, None, scale)
    axis, ends = at.number() if code == _PER_AXIS else None, bounds()
    if axis is not None:
        pairs = tuple(zip(at.counted(real), at.counted(at.signed), strict=False))
        return Uniform(storage, ends, expressed, axis, pairs or (0.0, 0))
    blocks = tuple(zip(at.counted(at.signed), at.counted(at.signed), strict=False))
    scales, zero_points = (terms.attribute(at, ir.DenseAttr) for _ in range(2))
    rows: Any = tuple(zip(scales.values(), zero_points.values(), strict=False))
    if not rows or scales.type.shape != zero_points.type.shape:
        raise at.error("the scales and the zero points do not agree")
    for size in reversed(scales.type.shape[1:]):
        rows = tuple(rows[n : n + size] for n in range(0, len(rows), size))
    return Uniform(storage, ends, expressed, blocks, rows)
