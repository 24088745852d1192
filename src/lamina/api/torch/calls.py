"""Passes PyTorch's tensors to a compiled function and back, without copies."""

from collections.abc import Sequence
from functools import cache
from typing import Any, NamedTuple

import numpy as np
import torch

from lamina.frontends.torch.dtypes import DTYPES, dense, memory_of
from lamina.runtime.arguments import Array
from lamina.runtime.dtypes import dtype_of

_SIGNED = {getattr(torch, f"uint{bits}"): getattr(torch, f"int{bits}") for bits in (8, 16, 32, 64)}


class Slot(NamedTuple):
    """How one argument or result is passed between PyTorch and compiled code."""

    #: None for a number.
    dtype: torch.dtype | None
    #: The order of its dimensions in memory, if that is not row-major.
    order: Sequence[int] | None = None
    is_written: bool = False


@cache
def _numpy_dtype(dtype: torch.dtype) -> np.dtype[Any]:
    return dtype_of(DTYPES[_SIGNED.get(dtype, dtype)])


def _as_array(tensor: torch.Tensor) -> Array:
    return np.ndarray(tensor.shape, _numpy_dtype(tensor.dtype), memory_of(tensor))


def as_tensor(array: Array, dtype: torch.dtype) -> torch.Tensor:
    if array.dtype.isbuiltin == 1:
        return torch.from_numpy(array)
    return torch.from_numpy(array.view(f"i{array.itemsize}")).view(dtype)


def is_ready(x: Any, dtype: torch.dtype | None) -> bool:
    """Whether a value is a tensor whose memory can be passed as it is."""
    is_plain = (
        type(x) is torch.Tensor and x.dtype is dtype and x.is_cpu and x.layout is torch.strided
    )
    return is_plain and x.is_contiguous() and not (x.is_neg() or x.is_conj())


class Caller(NamedTuple):
    """Calls a compiled function on PyTorch tensors, converting their layouts where needed."""

    #: A `lamina.runtime.function.Function`.
    function: Any
    arguments: Sequence[Slot]
    results: Sequence[Slot]
    #: Whether the function also takes a seed, which is drawn from PyTorch's generator.
    draws: bool = False

    def direct(self, values: Sequence[torch.Tensor]) -> list[Any] | None:
        """Take the fast path for tensors that pass `is_ready`. Return None if it does not apply."""
        returned = self.function.call_dense(values)
        if returned is NotImplemented:
            return None
        return [
            *map(_result, [returned] if len(self.results) == 1 else returned or (), self.results)
        ]

    def __call__(self, *values: Any) -> list[Any]:
        passed, copies = [], []
        for value, (dtype, order, is_written) in zip(values, self.arguments, strict=True):
            if dtype is None:
                passed.append(value)
                continue
            stated = value.permute(order) if order else value
            passed.append(plain := dense(stated))
            if is_written and plain is not stated:
                copies.append((stated, plain))
        if self.draws:
            passed.append(int(torch.randint(2**62, ())))
        returned = self.function.call_dense(passed)
        if returned is NotImplemented:
            arrays = (_as_array(x) if isinstance(x, torch.Tensor) else x for x in passed)
            returned = self.function(*arrays)
        for stated, plain in copies:
            stated.detach().copy_(plain)
        results = [returned] if len(self.results) == 1 else returned or ()
        return [*map(_result, results, self.results)]


def _result(array: Any, slot: Slot) -> Any:
    if slot.dtype is None:
        return array.item()
    tensor = as_tensor(array, slot.dtype)
    return tensor.permute(np.argsort(slot.order).tolist()) if slot.order else tensor
