"""The choices that `one-shot-bufferize` offers."""

from typing import Literal, NamedTuple

from lamina import ir
from lamina.transforms.memory.buffers import with_any_layout

Layout = Literal["identity-layout-map", "fully-dynamic-layout-map", "infer-layout-map"]


class Options(NamedTuple):
    crosses_functions: bool
    boundary_layout: Layout
    unknown_layout: Layout
    #: The dialects to bufferize. An empty tuple means all of them.
    dialects: tuple[str, ...]
    alignment: int | None
    encoding_is_memory_space: bool

    def buffer_type(self, tensor: ir.Type, layout: Layout = "identity-layout-map") -> ir.Type:
        """Return the memref type for a tensor type. Any other type is returned unchanged."""
        if isinstance(tensor, ir.UnrankedTensorType):
            return ir.UnrankedMemRefType(tensor.element_type)
        if not isinstance(tensor, ir.TensorType):
            return tensor
        space = tensor.encoding if self.encoding_is_memory_space else None
        type = ir.MemRefType(tensor.shape, tensor.element_type, None, space)
        return type if layout == "identity-layout-map" else with_any_layout(type)
