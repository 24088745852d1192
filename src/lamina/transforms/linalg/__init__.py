"""Transformations of structured ops: fusion, tiling, packing and vectorization."""
