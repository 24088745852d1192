"""examples/mlp.mlir on one thread: Lamina against IREE, PyTorch and NumPy."""

import argparse
from collections.abc import Callable
from pathlib import Path

import iree.compiler
import iree.runtime
import numpy as np
import threadpoolctl
import torch
from timing import interleaved

import lamina

MODEL = Path(__file__).parents[1] / "examples" / "mlp.mlir"
BATCH, WIDTHS = 128, (784, 1024, 1024, 10)
Job = Callable[[], np.ndarray]


def draw_arguments() -> list[np.ndarray]:
    rng = np.random.default_rng(0)
    arrays = [rng.uniform(-1, 1, (BATCH, WIDTHS[0]))]
    for inputs, outputs in zip(WIDTHS, WIDTHS[1:], strict=False):
        arrays += rng.normal(0, inputs**-0.5, (outputs, inputs)), rng.normal(0, 0.1, outputs)
    # PyTorch's allocator aligns them to cache lines, as it would a real model's weights.
    return [torch.tensor(array, dtype=torch.float32).numpy() for array in arrays]


def with_lamina(arguments: list[np.ndarray]) -> Job:
    forward = lamina.compile(MODEL, threads=1).forward
    return lambda: forward(*arguments)


def with_numpy(arguments: list[np.ndarray]) -> Job:
    x, w1, b1, w2, b2, w3, b3 = arguments
    return lambda: np.maximum(np.maximum(x @ w1.T + b1, 0) @ w2.T + b2, 0) @ w3.T + b3


def with_pytorch(arguments: list[np.ndarray]) -> Job:
    x, w1, b1, w2, b2, w3, b3 = map(torch.from_numpy, arguments)
    linear = torch.nn.functional.linear
    return lambda: linear(linear(linear(x, w1, b1).relu_(), w2, b2).relu_(), w3, b3).numpy()


def with_iree(arguments: list[np.ndarray]) -> Job:
    flags = ["--iree-opt-level=O3", "--iree-opt-data-tiling", "--iree-llvmcpu-target-cpu=host"]
    binary = iree.compiler.compile_file(str(MODEL), target_backends=["llvm-cpu"], extra_args=flags)
    config = iree.runtime.Config("local-sync")
    module = iree.runtime.VmModule.copy_buffer(config.vm_instance, binary)
    forward = iree.runtime.load_vm_module(module, config).forward
    resident = [iree.runtime.asdevicearray(config.device, array) for array in arguments]
    return lambda: forward(*resident).to_host()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=200)
    rounds = parser.parse_args().rounds
    torch.set_num_threads(1)
    threadpoolctl.threadpool_limits(1)
    arguments = draw_arguments()
    makers = {
        "Lamina": with_lamina,
        "IREE": with_iree,
        "PyTorch": with_pytorch,
        "NumPy": with_numpy,
    }
    jobs = {name: make(arguments) for name, make in makers.items()}
    for job in jobs.values():
        np.testing.assert_allclose(job(), jobs["PyTorch"](), rtol=1e-4, atol=1e-4)
    with torch.inference_mode():
        seconds = interleaved(jobs, rounds)
    flops = 2 * BATCH * sum(a * b for a, b in zip(WIDTHS, WIDTHS[1:], strict=False))
    for name, each in seconds.items():
        print(f"{name:8} {each * 1e3:7.2f} ms {flops / each / 1e9:7.1f} GFLOP/s")
    ours = seconds.pop("Lamina")
    fastest = min(seconds, key=seconds.__getitem__)
    kernels = [info.get("architecture") for info in threadpoolctl.threadpool_info()]
    print(f"OpenBLAS kernel: {', '.join(filter(None, kernels))}")
    print(f"Lamina runs at {seconds[fastest] / ours:.2f} times the speed of {fastest}")


if __name__ == "__main__":
    main()
