"""PyTorch's dtypes as Lamina's, and the bytes of its tensors."""

import ctypes

import torch

from lamina import ir
from lamina.build.dtypes import C64, C128

DTYPES: dict[torch.dtype, ir.Type] = {
    torch.bool: ir.I1,
    **{getattr(torch, f"int{bits}"): ir.IntegerType(bits) for bits in (8, 16, 32, 64)},
    **{getattr(torch, f"uint{bits}"): ir.IntegerType(bits, "u") for bits in (8, 16, 32, 64)},
    torch.float8_e4m3fn: ir.FloatType("f8E4M3FN"),
    torch.float8_e4m3fnuz: ir.FloatType("f8E4M3FNUZ"),
    torch.float8_e5m2: ir.FloatType("f8E5M2"),
    torch.float8_e5m2fnuz: ir.FloatType("f8E5M2FNUZ"),
    torch.bfloat16: ir.BF16,
    torch.float16: ir.F16,
    torch.float32: ir.F32,
    torch.float64: ir.F64,
    torch.complex64: C64,
    torch.complex128: C128,
}
TORCH_DTYPES = {dtype: name for name, dtype in DTYPES.items()}


def dtype_of(dtype: torch.dtype) -> ir.Type:
    if dtype not in DTYPES:
        raise ir.Refusal(f"Lamina has no {dtype}")
    return DTYPES[dtype]


def is_plain(tensor: torch.Tensor) -> bool:
    """Return whether a tensor's memory can be read directly.

    That is not so for a subclass that dispatches its own ops, as quantized weights do.
    """
    return not torch._C._dispatch_keys(tensor).has(torch._C.DispatchKey.Python)


def dense(tensor: torch.Tensor) -> torch.Tensor:
    """Return the tensor if its memory holds just its values in row-major order, or else a copy."""
    if tensor.is_conj() or tensor.is_neg():
        tensor = tensor.resolve_conj().resolve_neg()
    return tensor if tensor.is_contiguous() else tensor.detach().contiguous()


def memory_of(tensor: torch.Tensor) -> memoryview:
    """Return a view of a dense tensor's bytes, which keeps the tensor alive.

    `Tensor.numpy` is not used, since it lacks some dtypes and would forbid ever resizing the
    tensor.
    """
    data = (ctypes.c_char * tensor.nbytes).from_address(tensor.data_ptr())
    data.owner = tensor
    return memoryview(data).cast("B") if tensor.nbytes else memoryview(b"")
