"""The affine dialect: index arithmetic, loops and accesses that are described by affine maps."""

from lamina.dialects.affine.algebra import Indices
from lamina.dialects.affine.arithmetic import Apply, Max, Min
from lamina.dialects.affine.base import Application, is_valid_dim, is_valid_symbol
from lamina.dialects.affine.building import apply, apply_map, maximum, minimum
from lamina.dialects.affine.control import For, If, Parallel, Yield
from lamina.dialects.affine.indexing import DelinearizeIndex, LinearizeIndex
from lamina.dialects.affine.memory import (
    DmaStart,
    DmaWait,
    Load,
    Prefetch,
    Store,
    VectorLoad,
    VectorStore,
)

__all__ = [
    "Application",
    "Apply",
    "DelinearizeIndex",
    "DmaStart",
    "DmaWait",
    "For",
    "If",
    "Indices",
    "LinearizeIndex",
    "Load",
    "Max",
    "Min",
    "Parallel",
    "Prefetch",
    "Store",
    "VectorLoad",
    "VectorStore",
    "Yield",
    "apply",
    "apply_map",
    "is_valid_dim",
    "is_valid_symbol",
    "maximum",
    "minimum",
]
