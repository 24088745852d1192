"""The tm_tensor dialect, in which torch-mlir leaves what linalg cannot say."""

from lamina.dialects.tm_tensor.ops import Attention, Operation, Scan, Scatter, Sort, Topk

__all__ = ["Attention", "Operation", "Scan", "Scatter", "Sort", "Topk"]
