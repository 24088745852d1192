"""A random sparse array that fits a type."""

import math

import numpy as np
import scipy.sparse

from lamina import ir
from lamina.dialects.sparse_tensor import Format, encoding_of
from lamina.runtime.sparse.matrices import Matrix, scipy_dtype

#: A quarter of the elements are stored, up to these limits for each row and in total.
_MAX_IN_ROW, _MAX_ENTRIES = 16, 4_000_000


def drawn_matrix(rng: np.random.Generator, type: ir.Type, shape: tuple[int, ...]) -> Matrix:
    """Return a random sparse array for a type. Floats are from -1 to 1, and integers are 1."""
    encoding, element = encoding_of(type), ir.element_type(type)
    assert encoding
    count = min(-(-math.prod(shape) // 4), _MAX_IN_ROW * max(shape), _MAX_ENTRIES)
    coordinates = [rng.integers(0, max(size, 1), count) for size in shape]
    if (last := encoding.levels[-1]).format is Format.STRUCTURED:
        dim, block, is_inner = encoding.axes[-1]
        is_allowed = (coordinates[dim] % block if is_inner else coordinates[dim]) < last.n
        coordinates = [array[is_allowed] for array in coordinates]
    dtype = scipy_dtype(element)
    matrix = scipy.sparse.coo_array((np.ones(len(coordinates[0]), dtype), coordinates), shape)
    matrix.sum_duplicates()
    matrix.data[:] = 1 if isinstance(element, ir.IntegralType) else rng.uniform(-1, 1, matrix.nnz)
    return matrix
