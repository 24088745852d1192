"""Converts between SciPy arrays and the storage fields of a sparse tensor type."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import scipy.sparse

from lamina import ir
from lamina.dialects.sparse_tensor import Axis, Encoding, FieldKind, Format, fields
from lamina.runtime.arguments import Array, checked_array
from lamina.runtime.dtypes import dtype_of
from lamina.runtime.sparse import matrices
from lamina.runtime.sparse.levels import Entries, is_rising, pack, unpack
from lamina.runtime.sparse.matrices import Matrix, scipy_dtype

_WIDTH_NAMES = {FieldKind.POSITIONS: "posWidth", FieldKind.COORDINATES: "crdWidth"}


def _scipy_format(encoding: Encoding) -> str | None:
    """Return the SciPy format whose arrays are exactly those of the encoding, if there is one."""
    formats = [Format.DENSE if level.is_dense else level.format for level in encoding.levels]
    axes = encoding.axes
    if formats == [Format.COMPRESSED, *[Format.SINGLETON] * (encoding.dim_rank - 1)]:
        return "coo" if len(formats) == 1 or not encoding.levels[0].unique else None
    if encoding.dim_rank != 2 or formats[:2] != [Format.DENSE, Format.COMPRESSED]:
        return None
    if len(axes) == 2:
        return "csc" if axes[0].dim else "csr"
    outer = [Axis(0, axes[0].block), Axis(1, axes[1].block)]
    inner = [axis._replace(is_inner=True) for axis in outer if axis.block > 1]
    return "bsr" if list(axes) == outer + inner and set(formats[2:]) == {Format.DENSE} else None


def checked_matrix(what: str, type: ir.Type, given: Any) -> Matrix:
    """Check an argument against a sparse tensor type. A dense array is converted to COO."""
    assert isinstance(type, ir.TensorType)
    dtype = scipy_dtype(type.element_type)
    if not scipy.sparse.issparse(given):
        return scipy.sparse.coo_array(checked_array(what, type, given).astype(dtype, copy=False))
    if given.dtype != dtype:
        is_signless = getattr(type.element_type, "sign", None) == "" and dtype.kind == "i"
        if not (is_signless and given.dtype == np.dtype(f"u{dtype.itemsize}")):
            raise TypeError(f"{what} must have the dtype {dtype} for {type}, not {given.dtype}")
    if not ir.sizes_agree(given.shape, type.shape):
        raise ValueError(f"{what} must have the shape of {type}, not {given.shape}")
    return given


class Passing:
    """Converts the values of one sparse tensor type to and from its storage fields."""

    def __init__(self, type: ir.Type) -> None:
        assert isinstance(type, ir.TensorType) and isinstance(type.encoding, Encoding)
        self._type, self._encoding = type, type.encoding
        self._format, levels = _scipy_format(type.encoding), type.encoding.levels
        self._dtype, self._scipy_dtype = dtype_of(type), scipy_dtype(type.element_type)
        self._dynamic_dims = type.dynamic_dims
        self._index_fields = [
            (f.kind, dtype_of(f.type)) for f in fields(type) if f.kind in _WIDTH_NAMES
        ]
        self._is_ordered = all(level.ordered for level in levels)
        self._is_unique = levels[1 if self._format == "bsr" else -1].unique
        self._takes_any_order = not (self._is_unique or any(level.ordered for level in levels))
        self.field_count = len(fields(type))

    @property
    def _block(self) -> tuple[int, ...]:
        return tuple([axis.block for axis in self._encoding.axes[:2]])

    def to_fields(self, what: str, given: Any) -> list[Any]:
        """Convert an argument to its storage fields.

        An `ir.Error` from here has no location, and the caller puts `what` before its message.
        """
        matrix = checked_matrix(what, self._type, given)
        shape, arrays = matrix.shape, self._own_arrays(matrix)
        *indices, values = arrays or pack(self._encoding, shape, matrices.entries_of(matrix))
        if values.dtype != self._dtype:
            is_view = values.dtype.kind == "u"
            values = values.view(self._dtype) if is_view else values.astype(self._dtype)
        pairs = zip(indices, self._index_fields, strict=True)
        fitted = [_fitted(array, *field) for array, field in pairs]
        return [*fitted, values, *[shape[dim] for dim in self._dynamic_dims]]

    def _own_arrays(self, matrix: Matrix) -> list[Array] | None:
        """Return the arrays of the matrix, or of SciPy's conversion, if they suit the encoding."""
        if self._format in ("csr", "csc"):
            return matrices.compressed_arrays(matrices.canonical(matrix, self._format))
        if self._format != matrix.format:
            return None
        if self._format == "bsr":
            if matrix.blocksize == self._block and not matrices.is_canonical(matrix):
                matrices.check(matrix)
                matrix = matrix.sorted_indices()
            fits = matrix.blocksize == self._block and matrices.is_canonical(matrix)
            return matrices.compressed_arrays(matrix) if fits else None
        coords = matrices.coordinate_arrays(matrix)
        keys = [coords[axis.dim] for axis in self._encoding.axes]
        if not self._takes_any_order:
            matrices.check(matrix)  # A merge loop could skip an index without checking it.
        # SciPy calls some COO arrays canonical that are not sorted, so its flag is of no use.
        fits = self._takes_any_order or is_rising(keys)
        return [np.array([0, len(matrix.data)]), *keys, matrix.data] if fits else None

    def from_fields(self, given: Sequence[Any]) -> Matrix:
        count, sizes = len(self._index_fields), list(self._type.shape)
        for dim, size in zip(self._dynamic_dims, given[count + 1 :], strict=True):
            sizes[dim] = int(size)
        indices = [array.view(f"u{array.itemsize}") for array in given[:count]]
        shape, values = tuple(sizes), given[count].astype(self._scipy_dtype, copy=False)
        axes, format = self._encoding.axes, self._format
        if format == "coo":
            by_dim = dict(zip([axis.dim for axis in axes], indices[1:], strict=True))
            matrix = matrices.coo_array(Entries([by_dim[d] for d in sorted(by_dim)], values), shape)
            if not self._encoding.dim_to_lvl.is_identity:
                return matrix
        elif format and not any(shape[dim] % block for dim, block, _ in axes):
            dtype = matrices.index_dtype(shape, indices)
            indptr, columns = (matrices.as_indices(array, dtype) for array in indices)
            data = values.reshape(-1, *self._block) if format == "bsr" else values
            matrix = getattr(scipy.sparse, f"{format}_array")((data, columns, indptr), shape)
        else:
            return self._nearest(unpack(self._encoding, shape, [*indices, values]), shape)
        if self._is_ordered and self._is_unique:
            matrix.has_canonical_format = True
        return matrix

    def _nearest(self, entries: Entries, shape: tuple[int, ...]) -> Matrix:
        """Return entries as CSR or CSC if they are a matrix with a dense first level, or else COO.

        CSR and CSC take memory for every row or column, as only a dense level does.
        """
        matrix = matrices.coo_array(entries, shape)
        if len(shape) != 2 or not self._encoding.levels[0].is_dense:
            return matrix
        return matrix.tocsc() if self._encoding.axes[0].dim else matrix.tocsr()


def _fitted(indices: Array, kind: FieldKind, dtype: np.dtype[Any]) -> Array:
    if indices.dtype == dtype:
        return indices
    bits = 8 * dtype.itemsize
    if indices.itemsize > dtype.itemsize:
        # As unsigned, a negative index is huge, so it cannot wrap around into range.
        most, width = int(indices.astype(np.uint64).max(initial=0)), _WIDTH_NAMES[kind]
        if most >> bits:
            raise ir.Error(f"has {kind.value} up to {most}, which overflow a {width} of {bits}")
    return indices.astype(dtype)
