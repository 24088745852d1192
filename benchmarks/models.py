"""The example models: Lamina against IREE and PyTorch, and for mlp also NumPy."""

import argparse
import statistics
import time
from collections.abc import Callable, Sequence

import eager
import iree.compiler
import iree.runtime
import numpy as np
import threadpoolctl
import torch
from inputs import NAMES, draw_arguments, model_path
from timing import interleaved

import lamina

Job = Callable[[], object]
Arrays = Sequence[np.ndarray]


def as_list(results: object) -> list[np.ndarray]:
    return [
        np.asarray(each) for each in (results if isinstance(results, tuple | list) else [results])
    ]


def with_lamina(name: str, arguments: Arrays, threads: int) -> Job:
    forward = lamina.compile(model_path(name), threads=threads).forward
    return lambda: forward(*arguments)


def with_pytorch(name: str, arguments: Arrays, threads: int) -> Job:
    x, *parameters = map(torch.from_numpy, arguments)
    return lambda: getattr(eager, name)(x, iter(parameters))


def with_numpy(name: str, arguments: Arrays, threads: int) -> Job:
    x, w1, b1, w2, b2, w3, b3 = arguments
    return lambda: np.maximum(np.maximum(x @ w1.T + b1, 0) @ w2.T + b2, 0) @ w3.T + b3


def with_iree(name: str, arguments: Arrays, threads: int) -> Job:
    flags = ["--iree-opt-level=O3", "--iree-opt-data-tiling", "--iree-llvmcpu-target-cpu=host"]
    binary = iree.compiler.compile_file(
        str(model_path(name)), target_backends=["llvm-cpu"], extra_args=flags
    )
    config = iree.runtime.Config("local-sync" if threads == 1 else "local-task")
    module = iree.runtime.VmModule.copy_buffer(config.vm_instance, binary)
    forward = iree.runtime.load_vm_module(module, config).forward
    resident = [iree.runtime.asdevicearray(config.device, array) for array in arguments]
    return lambda: forward(*resident)


def compare(name: str, threads: int, rounds: int) -> float:
    """Prints a row, and gives Lamina's speed as a multiple of the fastest peer's."""
    makers = {"Lamina": with_lamina, "IREE": with_iree, "PyTorch": with_pytorch}
    arguments, jobs, compiling = draw_arguments(name), {}, {}
    for peer, make in (makers | ({"NumPy": with_numpy} if name == "mlp" else {})).items():
        start = time.perf_counter()
        jobs[peer] = make(name, arguments, threads)
        compiling[peer] = time.perf_counter() - start
    for job in jobs.values():
        for got, expected in zip(as_list(job()), as_list(jobs["PyTorch"]()), strict=True):
            np.testing.assert_allclose(got, expected, rtol=1e-4, atol=1e-4)
    seconds = interleaved(jobs, rounds)
    ratio = min(each for peer, each in seconds.items() if peer != "Lamina") / seconds["Lamina"]
    times = ", ".join(f"{peer} {each * 1e3:.2f} ms" for peer, each in seconds.items())
    print(
        f"{name:17} {ratio:.2f}  {times}; compiling: Lamina {compiling['Lamina']:.1f} s, IREE {compiling['IREE']:.1f} s"
    )
    return ratio


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", default=NAMES)
    parser.add_argument("--threads", type=int, default=1)
    parser.add_argument("--rounds", type=int, default=40)
    options = parser.parse_args()
    torch.set_num_threads(options.threads)
    threadpoolctl.threadpool_limits(options.threads)
    iree.runtime.flags.parse_flags(f"--task_topology_group_count={options.threads}")
    with torch.inference_mode():
        ratios = [compare(name, options.threads, options.rounds) for name in options.names]
    kernels = {info.get("architecture") for info in threadpoolctl.threadpool_info()} - {None}
    print(
        f"geometric mean {statistics.geometric_mean(ratios):.2f}; OpenBLAS kernel: {', '.join(kernels)}"
    )


if __name__ == "__main__":
    main()
