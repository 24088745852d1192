"""Rules for the elementwise ops, casts, rescaling and reductions."""

import math
import operator
from collections.abc import Callable, Sequence
from functools import reduce
from typing import Any

from lamina import ir
from lamina.build import dtypes, functions
from lamina.build.control import check, cond
from lamina.build.functions import clamp, is_nan, maximum, minimum, where
from lamina.build.reductions import beats, reduce_many
from lamina.build.reductions import reduce as reduce_axes
from lamina.build.scope import here, unsupported
from lamina.build.tensors import (
    Operand,
    Scalar,
    Shape,
    Size,
    Tensor,
    as_tensor,
    elementwise,
    equal,
    generate,
    loop_index,
    pointwise,
    with_shape,
)
from lamina.build.terms import Term
from lamina.dialects import arith
from lamina.frontends.tosa.lowering import is_zero, lowers, only_element, result_dtype


def _unsigned(dtype: ir.Type) -> ir.Type:
    return ir.IntegerType(ir.bit_width(dtype), "u")


def _common_size(sizes: Sequence[Size]) -> Size:
    others = [*dict.fromkeys(size for size in sizes if size != 1)]
    static = [size for size in others if isinstance(size, int)]
    if static or not others:
        return static[0] if static else 1
    return reduce(lambda size, other: where(equal(size, 1), other, size), others)


def _spread(x: Tensor, shape: Shape) -> Tensor:
    """Broadcast each dynamic dimension whose size turns out at run time to be 1."""
    open_dims = [
        dim
        for dim, size in enumerate(x.shape)
        if isinstance(size, Tensor) and size is not shape[dim]
    ]
    if not open_dims:
        return x
    target = [shape[dim] if dim in open_dims else size for dim, size in enumerate(x.shape)]
    for dim in open_dims:
        fits = equal(x.shape[dim], shape[dim]) | equal(x.shape[dim], 1)
        check(fits, f"the operands' sizes in dimension {dim} do not broadcast", "sizes")

    def element(*position: Scalar) -> Scalar:
        pairs = enumerate(zip(position, x.shape, strict=True))
        return x[[minimum(at, size - 1) if dim in open_dims else at for dim, (at, size) in pairs]]

    is_whole = reduce(operator.and_, (equal(x.shape[dim], shape[dim]) for dim in open_dims))
    (spread,) = cond(is_whole, lambda: [with_shape(x, target)], lambda: [generate(target, element)])
    return with_shape(spread, target)


def broadcast(function: Callable[..., Operand], *operands: Tensor) -> Tensor:
    shape = [*map(_common_size, zip(*(x.shape for x in operands), strict=True))]
    return pointwise(function, *(_spread(x, shape) for x in operands))


def _in_f32(function: Callable[..., Tensor]) -> Callable[..., Tensor]:
    def apply(*operands: Scalar) -> Scalar:
        if operands[0].kind != "float":
            raise unsupported(f"it is not defined for {operands[0].dtype}")
        return function(*(x.widened() for x in operands)).to(operands[0].dtype)

    return apply


_PLAIN: dict[str, Callable[..., Operand]] = {
    "abs": functions.absolute,
    "add": operator.add,
    "sub": operator.sub,
    "intdiv": functions.quotient,
    "clz": functions.leading_zeros,
    "equal": equal,
    "greater": operator.gt,
    "greater_equal": operator.ge,
    "select": where,
    "logical_left_shift": operator.lshift,
    "logical_right_shift": elementwise("shift", integer=arith.ShRUI),
    "reciprocal": _in_f32(lambda x: 1 / x),
    "sigmoid": _in_f32(lambda x: 1 / (1 + functions.exp(-x))),
    "pow": _in_f32(functions.power),
    **{
        name: _in_f32(getattr(functions, name))
        for name in ("ceil", "cos", "erf", "exp", "floor", "log", "rsqrt", "sin", "tanh")
    },
    **{
        f"{kind}_{name}": function
        for kind in ("bitwise", "logical")
        for name, function in (
            ("and", operator.and_),
            ("or", operator.or_),
            ("xor", operator.xor),
            ("not", operator.invert),
        )
    },
}


@lowers("linalg", *_PLAIN)
def _plain(op: ir.Op, *operands: Tensor) -> Tensor:
    return broadcast(_PLAIN[op.name.removeprefix("tosa.")], *operands)


@lowers("linalg", "identity")
def _identity(op: ir.Op, x: Tensor) -> Tensor:
    return x


def extremum(op: Any, dtype: ir.Type, is_largest: bool) -> tuple[Callable[..., Tensor], Operand]:
    """Return the max or min function for an op's NaN mode, and that function's identity."""
    if op.nan_mode == "IGNORE" and isinstance(dtype, ir.FloatType):
        return elementwise(
            "extremum", float=arith.MaxNumF if is_largest else arith.MinNumF
        ), math.nan
    return (maximum, dtypes.lowest(dtype)) if is_largest else (minimum, dtypes.highest(dtype))


@lowers("linalg", "maximum", "minimum")
def _extreme(op: ir.Op, x: Tensor, y: Tensor) -> Tensor:
    return broadcast(extremum(op, x.dtype, op.name == "tosa.maximum")[0], x, y)


@lowers("linalg", "clamp")
def _clamp(op: Any, x: Tensor) -> Tensor:
    low, high = (as_tensor(bound.value, x.dtype) for bound in (op.min_val, op.max_val))
    (at_least, _), (at_most, _) = (extremum(op, x.dtype, end) for end in (True, False))
    return pointwise(lambda x: at_most(at_least(x, low), high), x)


@lowers("linalg", "arithmetic_right_shift")
def _shift_right(op: Any, x: Tensor, y: Tensor) -> Tensor:
    shift = elementwise("shift", integer=arith.ShRSI)

    def rounded(x: Scalar, amount: Scalar) -> Scalar:
        return shift(x, amount) + where(amount > 0, shift(x, maximum(amount, 1) - 1) & 1, 0)

    return broadcast(rounded if op.round else shift, x, y)


def scaled(value: Term, multiplier: Term, shift: Term, rounds_twice: bool) -> Term:
    """Return `value * multiplier / 2^shift` in 64 bits, with halves rounded up."""
    wide, amount = value.to(ir.I64), shift.to(ir.I64, unsigned=True).min(63)
    half = (wide.like(1) << amount).apply(arith.ShRUI, 1)
    if rounds_twice:
        half += (amount > 31).choose((wide >= 0).choose(wide.like(1 << 30), -(1 << 30)), 0)
    return (wide * multiplier.to(ir.I64) + half).apply(arith.ShRSI, amount)


def scale(value: Scalar, multiplier: Scalar, shift: Scalar, rounds_twice: bool = False) -> Scalar:
    terms = [Term(here(), x.value) for x in (value, multiplier, shift)]
    return Tensor(scaled(terms[0], terms[1], terms[2], rounds_twice).value)


def saturated(x: Scalar, dtype: ir.Type) -> Scalar:
    return clamp(x, dtypes.lowest(dtype), dtypes.highest(dtype)).to(dtype)


@lowers("scaling", "apply_scale")
def _apply_scale(op: Any, *_: Tensor) -> Tensor:
    if op.rounding_mode == "INEXACT_ROUND":
        raise unsupported("INEXACT_ROUND has no one right result")
    value, multiplier, shift = (Term(here(), x) for x in op.operands)
    wide = scaled(value, multiplier, shift, op.rounding_mode == "DOUBLE_ROUND")
    return Tensor(wide.to(result_dtype(op)).value)


@lowers("linalg", "mul")
def _multiply(op: Any, x: Tensor, y: Tensor, shift: Tensor) -> Tensor:
    dtype, amount = result_dtype(op), only_element(op, shift, "shift")
    if x.kind == "float" or is_zero(op.shift):
        return broadcast(lambda x, y: x.to(dtype) * y.to(dtype), x, y)
    return broadcast(lambda x, y: scale(x.to(ir.I64), y.to(ir.I64), amount).to(dtype), x, y)


@lowers("linalg", "negate")
def _negate(op: Any, x: Tensor, input_zp: Tensor, output_zp: Tensor) -> Tensor:
    if x.kind == "float":
        return -x
    wide = ir.IntegerType(min(64, max(32, 2 * ir.bit_width(x.dtype))))
    zero_points = only_element(op, input_zp, "input_zp"), only_element(op, output_zp, "output_zp")
    offset = zero_points[0].to(wide) + zero_points[1].to(wide)
    return pointwise(lambda each: saturated(offset - each.to(wide), x.dtype), x)


@lowers("linalg", "rescale")
def _rescale(op: Any, x: Tensor, multiplier: Tensor, shift: Tensor, *zeros: Tensor) -> Tensor:
    """Rescale integers. INEXACT_ROUND is computed as SINGLE_ROUND, which it permits."""
    source, target = (
        _unsigned(dtype) if is_unsigned else dtypes.signless(dtype)
        for dtype, is_unsigned in (
            (x.dtype, op.input_unsigned),
            (result_dtype(op), op.output_unsigned),
        )
    )
    before = only_element(op, zeros[0], "input_zp").to(source).to(ir.I64)
    after = only_element(op, zeros[1], "output_zp").to(target).to(ir.I64)
    rounds_twice = op.rounding_mode == "DOUBLE_ROUND" and op.scale32

    def element(x: Scalar, multiplier: Scalar, shift: Scalar) -> Scalar:
        value = x.to(source).to(ir.I64) - before
        return saturated(scale(value, multiplier, shift, rounds_twice) + after, target)

    if not op.per_channel:
        multiplier, shift = (
            only_element(op, multiplier, "multiplier"),
            only_element(op, shift, "shift"),
        )
    return pointwise(element, x, multiplier, shift)


@lowers("linalg", "table")
def _table(op: ir.Op, x: Tensor, table: Tensor) -> Tensor:
    def interpolated(x: Scalar) -> Scalar:
        wide = x.to(ir.I32) + 2**15
        base, following = (table[(wide >> 7) + n].to(ir.I32) for n in (0, 1))
        return (base << 7) + (following - base) * (wide & 127)

    if x.dtype not in (ir.I8, ir.I16):
        raise unsupported(f"it is not defined for {x.dtype}")
    return pointwise(interpolated if x.dtype is ir.I16 else lambda x: table[x.to(ir.I32) + 128], x)


@lowers("linalg", "cast")
def _cast(op: ir.Op, x: Tensor) -> Tensor:
    dtype = result_dtype(op)

    def rounded(x: Scalar) -> Scalar:
        """Round and saturate. Both limits are 0 or powers of two, so comparisons are exact."""
        low, high, near = (
            dtypes.lowest(dtype),
            dtypes.highest(dtype),
            functions.round_even(x.widened()),
        )
        is_inside = (near >= low) & (near < high + 1)
        end = where(near > 0, as_tensor(high, dtype), where(near < 0, as_tensor(low, dtype), 0))
        return where(is_inside, where(is_inside, near, 0).to(dtype), end)

    is_rounded = x.kind == "float" and dtypes.kind_of(dtype) in ("signed", "unsigned")
    return pointwise(rounded, x) if is_rounded else x.to(dtype)


_REDUCTIONS: dict[str, tuple[Callable[..., Tensor], Operand]] = {
    "tosa.reduce_sum": (operator.add, 0),
    "tosa.reduce_product": (operator.mul, 1),
    "tosa.reduce_all": (operator.and_, True),
    "tosa.reduce_any": (operator.or_, False),
}


@lowers("linalg", *(f"reduce_{name}" for name in ("sum", "product", "all", "any", "max", "min")))
def _reduce(op: Any, x: Tensor) -> Tensor:
    combine, start = _REDUCTIONS.get(op.name) or extremum(op, x.dtype, op.name.endswith("max"))
    return x if x.shape[op.axis] == 1 else reduce_axes(x, [op.axis], combine, start, keepdims=True)


@lowers("linalg", "argmax")
def _argmax(op: Any, x: Tensor) -> Tensor:
    skips_nan = op.nan_mode == "IGNORE" and x.kind == "float"

    def body(element: Scalar, best: Scalar, place: Scalar) -> Sequence[Operand]:
        wins = (
            (element > best) | (is_nan(best) & ~is_nan(element))
            if skips_nan
            else beats(element, best, True)
        )
        return where(wins, element, best), where(wins, loop_index(op.axis).to(place.dtype), place)

    starts = (extremum(op, x.dtype, True)[1], x.dtype), (0, result_dtype(op))
    return reduce_many(body, [x], [op.axis], starts)[1]
