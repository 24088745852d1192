"""Checking and reordering SciPy's sparse arrays. The caller's own is never changed."""

from collections.abc import Sequence
from typing import Any, TypeAlias

import numpy as np
import scipy.sparse

from lamina import ir
from lamina.runtime.arguments import Array
from lamina.runtime.dtypes import dtype_of
from lamina.runtime.sparse.levels import Entries

#: A SciPy sparse array or matrix.
Matrix: TypeAlias = Any
COMPRESSED_FORMATS = ("csr", "csc", "bsr")


def scipy_dtype(element: ir.Type) -> np.dtype[Any]:
    """Return the dtype that SciPy uses for an element type: float32 for any narrower float."""
    return dtype_of(ir.F32 if isinstance(element, ir.FloatType) and element.bits < 32 else element)


def _require(condition: object, cause: str) -> None:
    if not condition:
        raise ir.Error(f"is not a valid sparse array: {cause}")


def _check_range(indices: Array, size: int) -> None:
    # One pass then checks both bounds.
    unsigned = indices.view(indices.dtype.str.replace("i", "u"))
    is_plain = size <= np.iinfo(indices.dtype).max and unsigned.max(initial=0) < size
    for index in (indices.min(), indices.max()) if indices.size and not is_plain else ():
        _require(0 <= index < size, f"the index {index} is out of range for a size of {size}")


def _extents(matrix: Matrix) -> tuple[int, int]:
    """Return the sizes of a compressed matrix's major and minor axes, in blocks for BSR."""
    rows, columns = (1, *matrix.shape)[-2:]
    if matrix.format == "bsr":
        return -(-rows // matrix.blocksize[0]), -(-columns // matrix.blocksize[1])
    return (columns, rows) if matrix.format == "csc" else (rows, columns)


def compressed_arrays(matrix: Matrix) -> list[Array]:
    """Return the used parts of `indptr`, `indices` and `data`, without checking each entry."""
    indptr, indices, data = matrix.indptr, matrix.indices, matrix.data
    _require(
        indptr.dtype.kind in "iu" and indices.dtype.kind in "iu", "its indices are not integers"
    )
    _require(indptr.shape == (_extents(matrix)[0] + 1,), "indptr has the wrong length")
    count = int(indptr[-1])
    _require(
        indptr[0] == 0 and 0 <= count <= min(len(indices), len(data)),
        "indptr must run from 0 to the number of entries",
    )
    return [indptr, indices[:count], data[:count].reshape(-1)]


def coordinate_arrays(matrix: Matrix) -> Sequence[Array]:
    """Return a COO array's `coords`. Compiled code checks the range of each index that it uses."""
    coords: Sequence[Array] = matrix.coords
    for indices, size in zip(coords, matrix.shape, strict=True):
        _require(indices.dtype.kind in "iu", "its indices are not integers")
        _require(indices.shape == matrix.data.shape, "coords and data differ in length")
        if size > np.iinfo(indices.dtype).max:  # A negative index would pass as unsigned.
            _check_range(indices, size)
    return coords


def check(matrix: Matrix) -> None:
    """Validate a matrix's indices. Call this before any SciPy routine, since those trust them."""
    if matrix.format in COMPRESSED_FORMATS:
        indptr, indices, _ = compressed_arrays(matrix)
        _require((indptr[1:] >= indptr[:-1]).all(), "indptr must not decrease")
        _check_range(indices, _extents(matrix)[1])
    elif matrix.format == "coo":
        for indices, size in zip(coordinate_arrays(matrix), matrix.shape, strict=True):
            _check_range(indices, size)


def is_canonical(matrix: Matrix) -> bool:
    """Return whether a compressed matrix is sorted and has no duplicates.

    SciPy caches the answer, so the entries are visited only once.
    """
    if not hasattr(matrix, "_has_canonical_format"):
        check(matrix)
    return bool(matrix.has_canonical_format)


def canonical(matrix: Matrix, format: str) -> Matrix:
    """Return the matrix in `format`, "csr" or "csc", sorted and with its duplicates summed."""
    if matrix.format == format and is_canonical(matrix):
        return matrix
    check(matrix)
    converted = matrix.asformat(format, copy=True)
    converted.sum_duplicates()
    return converted


def entries_of(matrix: Matrix) -> Entries:
    check(matrix)
    listed = matrix if matrix.format == "coo" else matrix.copy().tocoo()
    return Entries(listed.coords, listed.data)


def index_dtype(shape: Sequence[int], arrays: Sequence[Array]) -> type:
    """Choose the SciPy index dtype for these unsigned arrays, avoiding a copy if possible."""
    is_short = max(*shape, *map(len, arrays)) < 2**31
    return np.int32 if is_short and all(array.itemsize <= 4 for array in arrays) else np.int64


def as_indices(array: Array, dtype: type) -> Array:
    return array.view(dtype) if array.itemsize == np.dtype(dtype).itemsize else array.astype(dtype)


def coo_array(entries: Entries, shape: tuple[int, ...]) -> Matrix:
    """Wrap entries in a COO array, bypassing the scan for bounds in SciPy's constructor."""
    matrix, dtype = scipy.sparse.coo_array(shape), index_dtype(shape, entries.coordinates)
    matrix.coords = tuple([as_indices(array, dtype) for array in entries.coordinates])
    matrix.data, matrix.has_canonical_format = entries.values, False
    return matrix
