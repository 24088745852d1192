"""An f32 matrix product on an NVIDIA device, against cuBLAS without TF32, through PyTorch."""

import argparse
import statistics
import time
from collections.abc import Callable
from typing import Any
from unittest.mock import patch

import numpy as np

import lamina
from lamina.runtime.gpu.cuda.device import CudaDevice


def source(size: int) -> str:
    matrix = f"tensor<{size}x{size}xf32>"
    return f"""func.func @f(%a: {matrix}, %b: {matrix}) -> {matrix} {{
      %zero = arith.constant 0.0 : f32
      %empty = tensor.empty() : {matrix}
      %c = linalg.fill ins(%zero : f32) outs(%empty : {matrix}) -> {matrix}
      %d = linalg.matmul ins(%a, %b : {matrix}, {matrix}) outs(%c : {matrix}) -> {matrix}
      return %d : {matrix}
    }}"""


def timed(job: Callable[[], object], synchronize: Callable[[], object]) -> float:
    synchronize()
    start = time.perf_counter()
    job()
    synchronize()
    return time.perf_counter() - start


def kernel_seconds(call: Callable[[], Any]) -> float:
    """The time of all launches of one call, without its copies."""
    seconds, launch = [], CudaDevice.launch

    def timed_launch(device: CudaDevice, *arguments: Any) -> None:
        seconds.append(timed(lambda: launch(device, *arguments), device.synchronize))

    with patch.object(CudaDevice, "launch", timed_launch):
        call()
    return sum(seconds)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--size", type=int, default=4096)
    parser.add_argument("--rounds", type=int, default=20)
    options = parser.parse_args()
    try:
        lamina.compile("", gpu="cuda")
    except lamina.Error as error:
        print(f"skipped: {error.message}")
        return
    import torch

    if not torch.cuda.is_available():
        print("skipped: cuBLAS is reached through PyTorch, and this PyTorch has no CUDA")
        return
    torch.backends.cuda.matmul.allow_tf32 = False
    product = lamina.compile(source(options.size), gpu="cuda").f
    a, b = np.random.default_rng(0).standard_normal((2, options.size, options.size), np.float32)
    x, y = torch.from_numpy(a).cuda(), torch.from_numpy(b).cuda()
    np.testing.assert_allclose(product(a, b), (x @ y).cpu().numpy(), atol=1e-5 * options.size)
    samples = [
        (kernel_seconds(lambda: product(a, b)), timed(lambda: x @ y, torch.cuda.synchronize))
        for _ in range(options.rounds)
    ]
    ours, theirs = (
        2e-12 * options.size**3 / statistics.median(s) for s in zip(*samples, strict=True)
    )
    print(f"{torch.cuda.get_device_name()}, f32 {options.size} cubed, without copies")
    print(f"Lamina {ours:.2f} TFLOP/s, cuBLAS {theirs:.2f} TFLOP/s, ratio {ours / theirs:.2f}")


if __name__ == "__main__":
    main()
