"""Records the observable behaviour of a call, and describes how two such records differ."""

import math
from itertools import zip_longest
from typing import Any, NamedTuple

import ml_dtypes
import numpy as np

from lamina import ir

#: Passes may reassociate sums, so floats may differ by this share of an array's largest element.
TOLERANCE = 1e-4


class Behaviour(NamedTuple):
    printed: str
    #: The results and the final contents of buffer arguments, by a label such as "result 0".
    arrays: dict[str, Any]
    leak: ir.Error | None


def _same_word(old: str, new: str) -> bool:
    try:
        is_float = not (old + new).replace("-", "").replace(",", "").isdecimal()
        return old == new or (
            is_float
            and math.isclose(float(old.rstrip(",")), float(new.rstrip(",")), rel_tol=TOLERANCE)
        )
    except ValueError:
        return False


def array_difference(what: str, was: Any, now: Any, epsilon: float = 0) -> str | None:
    """Describe the first difference between two arrays, or return None if they agree.

    `epsilon` is the machine epsilon of a narrow float type, which widens the tolerance.
    """
    was, now = np.asarray(was), np.asarray(now)
    if was.shape != now.shape:
        return f"{what} had the shape {was.shape}, and now has {now.shape}"
    if was.dtype.kind in "biu":
        is_same = was == now
    else:
        old, new = was.astype(complex), now.astype(complex)
        bound = max(TOLERANCE, 4 * epsilon) * np.abs(old[np.isfinite(old)]).max(initial=0)
        with np.errstate(all="ignore"):
            is_same = np.isclose(new, old, rtol=0, atol=bound, equal_nan=True)
    if is_same.all():
        return None
    at = tuple(int(index) for index in np.argwhere(np.atleast_1d(~is_same))[0][: was.ndim])
    return f"{what}{list(at) or ''} was {was[at]}, and is now {now[at]}"


def _epsilon(array: Any) -> float:
    """Return the machine epsilon of an array of floats of 16 bits or fewer, and otherwise 0."""
    dtype = np.asarray(array).dtype
    is_narrow = "float" in dtype.name and dtype.itemsize <= 2
    return float(ml_dtypes.finfo(dtype).eps) if is_narrow else 0  # type: ignore[no-untyped-call]


def difference(before: Behaviour, after: Behaviour) -> str | None:
    lines = zip_longest(before.printed.splitlines(), after.printed.splitlines(), fillvalue="")
    for number, (old, new) in enumerate(lines, 1):
        if not all(
            _same_word(*pair) for pair in zip_longest(old.split(), new.split(), fillvalue="")
        ):
            return f"line {number} of the output was '{old}', and is now '{new}'"
    if before.arrays.keys() != after.arrays.keys():
        return "the number of results differs"
    found = (
        array_difference(what, was, after.arrays[what], _epsilon(was))
        for what, was in before.arrays.items()
    )
    return next(filter(None, found), None)
