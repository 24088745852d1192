"""The bufferization dialect."""

from lamina.dialects.bufferization.buffers import Clone, Dealloc
from lamina.dialects.bufferization.tensors import (
    AllocTensor,
    DeallocTensor,
    MaterializeInDestination,
    ToBuffer,
    ToTensor,
)

__all__ = [
    "AllocTensor",
    "Clone",
    "Dealloc",
    "DeallocTensor",
    "MaterializeInDestination",
    "ToBuffer",
    "ToTensor",
]
