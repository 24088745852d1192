"""Matrix Market, FROSTT and .npz files, for `--input` and `--output`.

The first two are read by the runtime, as for `sparse_tensor.new`. SciPy's own reader takes "1,5"
for 1, and crashes on a file that ends in a space.
"""

import gzip
import io
import re
import shutil
import tempfile
import zlib
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any
from zipfile import BadZipFile

import numpy as np
import scipy.sparse

from lamina import ir
from lamina.runtime.arguments import Array
from lamina.runtime.dtypes import dtype_of
from lamina.runtime.sparse import is_sparse
from lamina.runtime.sparse.levels import Entries
from lamina.runtime.sparse.matrices import Matrix, coo_array, scipy_dtype
from lamina.runtime.tensor_files import read_tensor_file

_MATRIX_BANNER = re.compile(rb"%MatrixMarket\s+matrix\s", re.IGNORECASE)


def _is_matrix_file(path: str) -> bool:
    with suppress(OSError):  # The reader reports it.
        if Path(path).is_file():
            with Path(path).open("rb") as file:
                return bool(_MATRIX_BANNER.search(file.read(256)))
    return False


def _values(path: str, words: Array, element: ir.Type) -> Array:
    if isinstance(element, ir.ComplexType):
        return words.copy().view(np.complex128)[:, 0].astype(scipy_dtype(element))
    if isinstance(element, ir.FloatType):
        return words[:, 0].view(np.float64).astype(scipy_dtype(element))
    values, sign = words[:, 0].astype(dtype_of(element)), getattr(element, "sign", "")
    if sign and values.itemsize < 8 and (misfits := words[:, 0][values != words[:, 0]]).size:
        raise ir.Error(f"{path}: it has the value {misfits[0]}, which {element} cannot hold")
    return values


def _read_text(path: str, type: ir.ShapedType) -> Matrix:
    """Read a .mtx or .tns file. A vector may be stored as a one-column Matrix Market matrix."""
    shape = (*type.shape, 1) if type.rank == 1 and _is_matrix_file(path) else type.shape
    file = read_tensor_file(path, shape, type.element_type)
    words = np.frombuffer(file.entries, np.int64).reshape(-1, len(shape) + 2)
    with np.errstate(over="ignore"):
        values = _values(path, words[:, -2:], type.element_type)
    coordinates = [words[:, dim].copy() for dim in range(len(shape))]
    return coo_array(Entries(coordinates[: type.rank], values), file.shape[: type.rank])


def _dense(path: str, matrix: Matrix, dtype: np.dtype[Any]) -> Array:
    try:
        return np.asarray(matrix.toarray(), dtype)
    except (MemoryError, ValueError):
        raise ir.Error(f"{path}: a dense array of shape {matrix.shape} is too large") from None


def _read_compressed(path: str, type: ir.ShapedType) -> Matrix:
    with tempfile.NamedTemporaryFile(suffix=Path(path).with_suffix("").suffix) as plain:
        try:
            with gzip.open(path) as packed:
                shutil.copyfileobj(packed, plain)
            plain.flush()
        except (OSError, EOFError, zlib.error) as error:
            raise ir.Error(
                f"cannot read '{path}': {getattr(error, 'strerror', None) or error}"
            ) from None
        try:
            return _read_text(plain.name, type)
        except ir.Error as error:
            raise ir.Error(error.message.replace(plain.name, path), error.loc) from None


def read_tensor(path: str, type: ir.Type) -> Matrix | Array:
    if not isinstance(type, ir.ShapedType) or not type.rank:
        raise ir.Error(f"{path}: such a file holds an array with a rank, not a {type}")
    if not path.lower().endswith(".npz"):
        matrix = (_read_compressed if path.lower().endswith(".gz") else _read_text)(path, type)
        return matrix if is_sparse(type) else _dense(path, matrix, dtype_of(type))
    try:
        return scipy.sparse.load_npz(path)
    except OSError as error:
        raise ir.Error(f"cannot read '{path}': {error.strerror or error}") from None
    except (
        ValueError,
        TypeError,
        KeyError,
        EOFError,
        MemoryError,
        BadZipFile,
        zlib.error,
    ) as error:
        raise ir.Error(f"cannot read '{path}' as a sparse array of SciPy: {error}") from None


def _text(matrix: Matrix, suffix: str) -> str:
    values = matrix.data.astype(int) if matrix.dtype == bool else matrix.data
    field = {"c": "complex", "f": "real"}.get(values.dtype.kind, "integer")
    parts = [values.real, values.imag] if field == "complex" else [values]
    header: tuple[Sequence[object], ...]
    if suffix == ".tns":
        header = ["# extended FROSTT format"], (matrix.ndim, matrix.nnz), matrix.shape
    else:
        matrix = matrix if matrix.ndim == 2 else matrix.reshape(-1, 1)
        banner = f"%%MatrixMarket matrix coordinate {field} general"
        header = [banner], ["%"], (*matrix.shape, matrix.nnz)
    columns = [*(np.int64(1) + indices for indices in matrix.coords), *parts]
    return "".join(
        f"{' '.join(map(str, line))}\n" for line in (*header, *zip(*columns, strict=True))
    )


def file_of(path: str, result: Any) -> bytes:
    """Encode a result as .npz, .mtx or .tns, by the path's suffix, or else as a dense .npy file."""
    suffix, data = Path(path).suffix.lower(), io.BytesIO()
    if suffix == ".npz":
        scipy.sparse.save_npz(data, result)
        return data.getvalue()
    if suffix not in (".mtx", ".tns"):
        np.save(data, _dense(path, result, result.dtype))
        return data.getvalue()
    if not (rank := np.ndim(result)) or (suffix == ".mtx" and rank > 2):
        raise ir.Error(f"cannot write '{path}': such a file cannot hold a result of rank {rank}")
    is_small_float = result.dtype.kind not in "biuc" and result.dtype.itemsize < 4
    matrix = scipy.sparse.coo_array(result.astype(np.float32) if is_small_float else result)
    return _text(matrix, suffix).encode()
