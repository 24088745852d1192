"""The rules for ATen's ops, by family. Importing this package registers them all."""

from lamina.frontends.torch.rules import (
    creation,
    indexing,
    norms,
    pointwise,
    pooling,
    products,
    reductions,
    resampling,
    views,
)

__all__ = [
    "creation",
    "indexing",
    "norms",
    "pointwise",
    "pooling",
    "products",
    "reductions",
    "resampling",
    "views",
]
