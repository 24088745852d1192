"""A model's tensors as constants, which refer to PyTorch's memory rather than copy it."""

import torch
from torch._subclasses.fake_tensor import FakeTensor, unset_fake_temporarily

from lamina import ir
from lamina.build.dtypes import signless
from lamina.build.scope import here
from lamina.build.tensors import Tensor, empty
from lamina.frontends.torch.dtypes import dense, dtype_of, is_plain, memory_of
from lamina.spec import constant

#: Tensors with at most this many elements are inline constants, so that they can fold.
_MAX_INLINE_ELEMENTS = 8


def identity_of(tensor: torch.Tensor) -> object:
    """Return a key that is equal for tensors that view the same data, such as tied weights."""
    return tensor.data_ptr(), tensor.shape, tensor.stride(), tensor.dtype, tensor.is_conj()


def data_of(tensor: torch.Tensor) -> memoryview:
    if isinstance(tensor, FakeTensor) or not tensor.is_cpu or tensor.layout != torch.strided:
        where = "has no data" if tensor.is_meta or tensor.is_cpu else f"is on {tensor.device}"
        fault = where if tensor.layout == torch.strided else f"is {tensor.layout}"
        raise ir.Refusal(f"Lamina takes dense weights on the CPU, but one {fault}")
    if not is_plain(tensor):
        raise ir.Refusal(f"Lamina takes plain tensors as weights, not a {type(tensor).__name__}")
    with unset_fake_temporarily():
        return memory_of(dense(tensor))


class Weights:
    def __init__(self) -> None:
        self._resources: dict[object, ir.Resource] = {}

    def elements(self, tensor: torch.Tensor, name: str = "") -> ir.ElementsAttr:
        type = ir.TensorType(tuple(tensor.shape), signless(dtype_of(tensor.dtype)))
        if tensor.numel() <= _MAX_INLINE_ELEMENTS:
            return ir.DenseAttr(type, bytes(data_of(tensor)))
        if (key := identity_of(tensor)) not in self._resources:
            name = name or f"constant.{len(self._resources)}"
            self._resources[key] = ir.Resource(name, data_of(tensor), tensor.element_size())
        return ir.DenseResourceAttr(type, self._resources[key])

    def constant(self, tensor: torch.Tensor, name: str = "") -> Tensor:
        dtype = dtype_of(tensor.dtype)
        if not tensor.numel():
            return empty(tensor.shape, dtype)
        elements = self.elements(tensor, name)
        return Tensor(constant(here(), elements, elements.type), dtype)
