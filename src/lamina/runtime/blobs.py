"""Weights and other bulk data, which are stored separately from compiled code."""

import pickle
from typing import Any, NamedTuple, SupportsIndex

import numpy as np

#: The alignment of every weight, in bytes. It is the size of a cache line and of the widest vector.
ALIGNMENT = 64


class Blob:
    """Bytes that pickle can store out of band, so that a reader can memory-map them."""

    def __init__(self, data: Any) -> None:
        self.array = np.frombuffer(data, np.uint8)

    @classmethod
    def zeros(cls, size: int) -> "Blob":
        room = np.zeros(size + ALIGNMENT, np.uint8)
        return cls(room[-room.ctypes.data % ALIGNMENT :][:size])

    def copy(self) -> "Blob":
        new = Blob.zeros(self.array.size)
        new.array[:] = self.array
        return new

    @property
    def address(self) -> int:
        return int(self.array.ctypes.data)

    def __reduce_ex__(self, protocol: SupportsIndex) -> tuple[Any, ...]:
        is_buffered = int(protocol) >= 5
        return Blob, (
            pickle.PickleBuffer(self.array.data) if is_buffered else self.array.tobytes(),
        )


class Weight(NamedTuple):
    """A global that is kept outside the object file, with its initial contents."""

    symbol: str
    blob: Blob
    is_constant: bool

    def loaded(self) -> Blob:
        """Return the memory for one loaded program. Programs share an aligned constant."""
        is_usable = self.is_constant and self.blob.address % ALIGNMENT == 0
        return self.blob if is_usable else self.blob.copy()
