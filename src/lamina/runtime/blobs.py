"""Data that lies beside compiled code."""

import pickle
from typing import Any, NamedTuple, SupportsIndex

import numpy as np

#: Of the memory of every weight: a cache line, and the widest vector.
ALIGNMENT = 64


class Blob:
    """Bytes that a pickle may keep out of band, so that a reader can map them."""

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
    """A global with its first contents."""

    symbol: str
    blob: Blob
    is_constant: bool

    def loaded(self) -> Blob:
        """Memory for one loaded program. All of them share that of a constant."""
        is_usable = self.is_constant and self.blob.address % ALIGNMENT == 0
        return self.blob if is_usable else self.blob.copy()
