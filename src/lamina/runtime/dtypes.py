"""The NumPy type that stands for each element type of the IR."""

from functools import lru_cache
from typing import Any

import numpy as np

from lamina import ir

_DTYPES: dict[str, Any] = {
    "index": np.int64,
    "i1": np.bool_,
    **{f"{sign}i{bits}": f"int{bits}" for sign in ("", "s") for bits in (8, 16, 32, 64)},
    **{f"ui{bits}": f"uint{bits}" for bits in (8, 16, 32, 64)},
    **{f"f{bits}": f"float{bits}" for bits in (16, 32, 64)},
    "complex<f32>": np.complex64,
    "complex<f64>": np.complex128,
}
#: The dtypes that come from ml_dtypes. It is imported lazily, since it loads more slowly than
#: NumPy.
_SMALL_TYPES = {
    "bf16": "bfloat16",
    **{f"{sign}i{bits}": f"{sign}int{bits}" for sign in ("", "u") for bits in (2, 4)},
    "f4E2M1FN": "float4_e2m1fn",
    "f6E2M3FN": "float6_e2m3fn",
    "f6E3M2FN": "float6_e3m2fn",
    "f8E3M4": "float8_e3m4",
    "f8E4M3": "float8_e4m3",
    "f8E4M3FN": "float8_e4m3fn",
    "f8E4M3FNUZ": "float8_e4m3fnuz",
    "f8E4M3B11FNUZ": "float8_e4m3b11fnuz",
    "f8E5M2": "float8_e5m2",
    "f8E5M2FNUZ": "float8_e5m2fnuz",
    "f8E8M0FNU": "float8_e8m0fnu",
}


@lru_cache(1024)
def dtype_of(type: ir.Type) -> np.dtype[Any]:
    """Return the dtype of a scalar type, or of the elements of a tensor, memref or vector."""
    while isinstance(type, ir.ShapedType):
        type = type.element_type
    if str(type) in _SMALL_TYPES:
        import ml_dtypes

        small: np.dtype[Any] = np.dtype(getattr(ml_dtypes, _SMALL_TYPES[str(type)]))
        return small
    if str(type) not in _DTYPES:
        raise ir.Error(f"NumPy has no type for '{type}'")
    dtype: np.dtype[Any] = np.dtype(_DTYPES[str(type)])
    return dtype
