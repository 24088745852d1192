"""The tensor dialect: making, slicing and reshaping immutable arrays."""

from lamina.dialects._shaped.extents import size, sizes
from lamina.dialects.tensor.creation import Concat, Empty, FromElements, Generate, Pad, Splat, Yield
from lamina.dialects.tensor.elements import Extract, Gather, Insert, Scatter
from lamina.dialects.tensor.shapes import (
    Bitcast,
    Cast,
    CollapseShape,
    Dim,
    ExpandShape,
    Rank,
    Reshape,
)
from lamina.dialects.tensor.slices import ExtractSlice, Insertion, InsertSlice, ParallelInsertSlice

__all__ = [
    "Bitcast",
    "Cast",
    "CollapseShape",
    "Concat",
    "Dim",
    "Empty",
    "ExpandShape",
    "Extract",
    "ExtractSlice",
    "FromElements",
    "Gather",
    "Generate",
    "Insert",
    "InsertSlice",
    "Insertion",
    "Pad",
    "ParallelInsertSlice",
    "Rank",
    "Reshape",
    "Scatter",
    "Splat",
    "Yield",
    "size",
    "sizes",
]
