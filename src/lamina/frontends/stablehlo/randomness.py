"""Rules for random numbers. `rng_bit_generator` lays its bits out as XLA does on CPUs."""

import math
from collections.abc import Sequence
from typing import Any

from lamina import ir
from lamina.build import random
from lamina.build.dtypes import is_integral, signless
from lamina.build.functions import bitcast, cos, log, minimum, remainder, sqrt, where
from lamina.build.random import U64, halves, joined
from lamina.build.scope import emit, here, unsupported
from lamina.build.shapes import ravel, replaced
from lamina.build.special import next_after
from lamina.build.tensors import (
    Scalar,
    Shape,
    Size,
    Tensor,
    as_tensor,
    element_count,
    equal,
    generate,
)
from lamina.dialects import memref
from lamina.frontends.stablehlo.translator import Translator, lowers, result_type
from lamina.spec import SymbolTable

_COUNTER = "stablehlo_rng_counter"


def _wide(size: Size) -> Scalar:
    return as_tensor(size, ir.INDEX).to(U64)


def _pick(words: Sequence[Scalar], number: Size) -> Scalar:
    chosen = words[0]
    for n, word in enumerate(words[1:], 1):
        chosen = where(equal(_wide(number), n), word, chosen)
    return chosen


def _threefry(state: Tensor, shape: Shape, dtype: ir.Type) -> list[Tensor]:
    """Return the new state and the random bits of the THREE_FRY algorithm.

    Elements of fewer than 64 bits are drawn in pairs, along the first dimension of even size, or
    else the longest.
    """
    is_wide, sizes = ir.bit_width(dtype) == 64, [*shape] or [1]
    static = [size for size in sizes if isinstance(size, int)]
    if len(static) < len(sizes) > 1 and not is_wide:
        raise unsupported("THREE_FRY needs a static shape, or one dimension")
    even = [dim for dim, size in enumerate(static) if size % 2 == 0]
    axis = even[0] if even else static.index(max(static)) if static else 0
    draws = sizes if is_wide else replaced(sizes, axis, (sizes[axis] + 1) // 2)
    key, counter = halves(state[0]), state[1]

    def element(*given: Size) -> Scalar:
        at = [*given] or [0]
        number = ravel(at if is_wide else replaced(at, axis, at[axis] // 2), draws)
        words = random.threefry(key, halves(counter + _wide(number)))
        return _as(joined(*words) if is_wide else _pick(words, at[axis] & 1), dtype)

    return [
        state.with_element([1], counter + _wide(element_count(draws))),
        generate(shape, element),
    ]


def _philox(state: Tensor, shape: Shape, dtype: ir.Type) -> list[Tensor]:
    """Return the new state and the random bits of the PHILOX algorithm.

    The counter has 128 bits. If the state has only two words, the key is also the counter's high
    half.
    """
    each, is_long = 2 if ir.bit_width(dtype) == 64 else 4, state.shape != (2,)
    key, low, high = halves(state[0]), state[1], state[2 if is_long else 0]

    def advanced(count: Size) -> tuple[Scalar, Scalar]:
        return (total := low + _wide(count)), high + (total < low).to(U64)

    def element(*at: Size) -> Scalar:
        number = ravel(at, shape)
        words = random.philox(
            key, [word for half in advanced(number // each) for word in halves(half)]
        )
        words = [joined(*words[:2]), joined(*words[2:])] if each == 2 else words
        return _as(_pick(words, number & each - 1), dtype)

    bits, after = generate(shape, element), advanced((element_count(shape) + each - 1) // each)
    state = state.with_element([1], after[0])
    return [state.with_element([2], after[1]) if is_long else state, bits]


def _as(bits: Scalar, dtype: ir.Type) -> Scalar:
    return bitcast(bits.to(ir.IntegerType(ir.bit_width(dtype))), dtype)


def random_bits(algorithm: str, state: Tensor, shape: Shape, dtype: ir.Type) -> list[Tensor]:
    if state.shape not in ((2,), (3,)) or signless(state.dtype) is not ir.I64:
        raise unsupported("the state must be two or three integers of 64 bits")
    new, bits = (_threefry if algorithm == "THREE_FRY" else _philox)(state.to(U64), shape, dtype)
    return [new.to(state.dtype), bits]


@lowers("rng_bit_generator")
def _bits(t: Translator, op: Any, state: Tensor) -> list[Tensor]:
    type = result_type(op, 1)
    return random_bits(op.rng_algorithm, state, type.shape, type.element_type)


def _next_key(t: Translator, op: ir.Op) -> Scalar:
    """Return a fresh key, by incrementing a global counter of the draws."""
    type, module = ir.MemRefType((), ir.I64), op.enclosing(SymbolTable)
    if module is not None and t.symbols.lookup(op, _COUNTER) is None:
        zero = ir.DenseAttr.splat(ir.TensorType((), ir.I64), 0)
        counter = memref.Global(
            sym_name=_COUNTER, sym_visibility="private", type=type, initial_value=zero
        )
        t.symbols.define(module, counter)
    buffer = emit(memref.GetGlobal(_COUNTER, type))
    count = Tensor(emit(memref.Load(buffer, [])))
    here().insert(memref.Store((count + 1).value, buffer, []))
    return count


@lowers("rng")
def _rng(t: Translator, op: Any, a: Scalar, b: Scalar, sizes: Tensor) -> Tensor:
    shape, key = t.shape(op, sizes), halves(_next_key(t, op))

    def element(*at: Size) -> Scalar:
        words = random.philox(key, [*halves(_wide(ravel(at, shape))), *key])
        first, second = joined(*words[:2]), joined(*words[2:])
        if is_integral(a.dtype):
            span = b.to(U64) - a.to(U64)
            return (a.to(U64) + remainder(first, where(span, span, 1))).to(a.dtype)
        u, v = ((bits >> 11).to(ir.F64) * 2.0**-53 for bits in (first, second))
        if op.rng_distribution == "NORMAL":
            return (a + sqrt(log(1 - u) * -2) * cos(v * math.tau) * b).to(a.dtype)
        return minimum((a + u * (b.to(ir.F64) - a)).to(a.dtype), next_after(b, a))

    return generate(shape, element)
