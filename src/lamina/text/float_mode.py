"""Compiling under the default floating-point mode, whatever a library has set."""

import math
from collections.abc import Iterator
from contextlib import contextmanager

_DEFAULT_ENVIRONMENT = -1  # C's FE_DFL_ENV.


def _is_default() -> bool:
    """Whether subnormal numbers are kept, and results are rounded to the nearest."""
    small, little = math.ldexp(1, -1022), math.ldexp(1, -60)
    return small / 2 * 2 == small and 1 + little == 1 == 1 - little


@contextmanager
def default_float_mode() -> Iterator[None]:
    """After `torch.set_flush_denormal(True)`, say, subnormal constants would be read as zero."""
    if _is_default():
        yield
        return
    import ctypes  # Slow to load, and seldom needed.

    libm, saved = ctypes.CDLL("libm.so.6"), ctypes.create_string_buffer(64)
    libm.fegetenv(saved)
    libm.fesetenv(ctypes.c_void_p(_DEFAULT_ENVIRONMENT))
    try:
        yield
    finally:
        libm.fesetenv(saved)
