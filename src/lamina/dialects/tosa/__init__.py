"""The tosa dialect, which exporters of TensorFlow Lite, ExecuTorch and others emit."""

from lamina.dialects.tosa import control, elementwise, movement, products, scaling, shapes
from lamina.dialects.tosa.base import Operation

__all__ = ["Operation", "control", "elementwise", "movement", "products", "scaling", "shapes"]
