"""Random arguments, from ordinary numbers to the ones that break careless rewrites."""

from collections.abc import Iterator, Sequence
from typing import Any, Literal, NamedTuple

import numpy as np

from lamina import ir
from lamina.runtime.arguments import Array
from lamina.runtime.dtypes import dtype_of
from lamina.runtime.sparse import is_sparse

Kind = Literal["ordinary", "signed", "extreme", "non-finite"]
_SIZES = 8, 5, 19, 8, 1


class Style(NamedTuple):
    """The kind of random arguments to draw.

    By default floats lie from -1 to 1, and integers are 0 or 1, since they may be indices.
    """

    integers: Kind = "ordinary"
    floats: Kind = "ordinary"
    #: What each dynamic size is taken to be.
    size: int = 8
    seed: int = 0
    #: If set, `integers` applies only to this argument, and the others get ordinary integers.
    only: int | None = None


def _mixed(rng: np.random.Generator, plain: Array, special: Array, count: float) -> Array:
    """Replace about `count` elements, but at most 70% on average, by random special values."""
    is_special = rng.random(plain.shape) < min(0.7, count / max(plain.size, 1))
    return np.where(is_special, rng.choice(special, plain.shape), plain)


def _integers(
    rng: np.random.Generator, shape: list[int], type: ir.IntegralType, kind: Kind
) -> Array:
    if kind == "ordinary" or type.bits < 2:
        return rng.integers(0, 2, shape)
    half = 1 << min(type.bits, 64) - 1
    small = rng.integers(-min(half, 20), min(half, 20), shape)
    if kind == "signed":
        return small
    wide = np.asarray(rng.integers(-half, half, shape))
    return _mixed(rng, wide, np.array([-half, 1 - half, -1, 0, half - 1]), wide.size / 2)


def _floats(rng: np.random.Generator, shape: list[int], type: ir.Type, kind: Kind) -> Array:
    plain = np.asarray(rng.uniform(-1, 1, shape))
    if kind == "non-finite":
        return _mixed(rng, plain, np.array([np.nan, np.inf, -np.inf]), 2)
    if kind == "extreme" and isinstance(type, ir.FloatType):
        import ml_dtypes  # Slow to load.

        limits = ml_dtypes.finfo(dtype_of(type))  # type: ignore[no-untyped-call]
        edges = np.array([limits.max, limits.tiny, limits.smallest_subnormal, 0, 1], float)
        return _mixed(rng, 100 * plain, np.concatenate([edges, -edges]), plain.size / 2)
    return plain * 10 if kind == "signed" else plain


def drawn(types: Sequence[ir.Type], style: Style = Style()) -> list[Any]:  # noqa: B008
    rng, arrays = np.random.default_rng(style.seed), []
    for number, type in enumerate(types):
        unranked = [ir.DYNAMIC] * isinstance(type, ir.UnrankedType)
        sizes = type.shape if isinstance(type, ir.ShapedType) else unranked
        shape, element = (
            [style.size if n == ir.DYNAMIC else n for n in sizes],
            ir.element_type(type),
        )
        if is_sparse(type):
            from lamina.runtime.sparse.drawing import drawn_matrix

            arrays.append(drawn_matrix(rng, type, tuple(shape)))
            continue
        try:
            if isinstance(element, ir.IntegralType):
                kind = style.integers if style.only in (None, number) else "ordinary"
                numbers = _integers(rng, shape, element, kind)
            else:
                numbers = _floats(rng, shape, element, style.floats)
        except (MemoryError, ValueError):
            raise ir.Error(f"there is not enough memory for a random {type}") from None
        with np.errstate(all="ignore"):
            arrays.append(np.asarray(numbers).astype(dtype_of(element)))
    return arrays


def styles(integers: Sequence[Kind], floats: Sequence[Kind], count: int) -> Iterator[Style]:
    """Yield `count - 1` non-default styles that mix the kinds of numbers and vary dynamic sizes."""
    for seed in range(1, count):
        own = integers[(seed - 1) % len(integers)], floats[(seed - 1 + seed // 4) % len(floats)]
        yield Style(*own, _SIZES[seed % len(_SIZES)], seed)


def milder(style: Style, types: Sequence[ir.Type]) -> list[Style]:
    """Return tamer styles to try if a program rejects a draw, say for a negative index."""
    places = [n for n, x in enumerate(types) if isinstance(ir.element_type(x), ir.IntegralType)]
    style = style._replace(size=Style().size)
    singles = [style._replace(only=place) for place in places[:8]] * (len(places) > 1)
    return [*singles, style._replace(integers="ordinary")]
