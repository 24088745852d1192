"""The stablehlo dialect, which JAX and other users of XLA emit."""

from lamina.dialects.stablehlo import control, elementwise, movement, products, regions
from lamina.dialects.stablehlo.base import Operation

__all__ = ["Operation", "control", "elementwise", "movement", "products", "regions"]
