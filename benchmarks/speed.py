"""Matrix products against OpenBLAS, and the example models against IREE and PyTorch."""

import argparse
import statistics
import time
from collections.abc import Callable
from functools import partial

import eager
import iree.compiler
import iree.runtime
import numpy as np
import threadpoolctl
import torch
from inputs import NAMES, aligned, draw_arguments, model_path
from timing import interleaved

import lamina

Job = Callable[[], object]
#: The element type, and M, N and K.
MATMULS = {
    f"{element} {m}x{n}x{k}": (element, m, n, k)
    for element, m, n, k in [
        *(("f32", size, size, size) for size in (256, 1024, 2048)),
        ("f32", 128, 3072, 768),
        ("f32", 777, 1001, 515),
        ("f64", 1024, 1024, 1024),
    ]
}
#: Of other architectures than the six that the speed goals name, so they are reported apart.
OTHERS = [name for name in NAMES if name in ("mobilenet_block", "llama_block")]
#: With data tiling, IREE refuses these for exceeding its limit on stack allocations.
WITHOUT_DATA_TILING = {"llama_block"}
GROUPS = {
    "matmul": [*MATMULS],
    "models": [name for name in NAMES if name not in OTHERS],
    "other models": OTHERS,
}


def matmul_jobs(name: str, threads: int) -> dict[str, Job]:
    element, m, n, k = MATMULS[name]
    a, b, c = (f"tensor<{rows}x{columns}x{element}>" for rows, columns in ((m, k), (k, n), (m, n)))
    source = f"""func.func @f(%a: {a}, %b: {b}) -> {c} {{
      %zero = arith.constant 0.0 : {element}
      %empty = tensor.empty() : {c}
      %c = linalg.fill ins(%zero : {element}) outs(%empty : {c}) -> {c}
      %r = linalg.matmul ins(%a, %b : {a}, {b}) outs(%c : {c}) -> {c}
      return %r : {c}
    }}"""
    rng, dtype = np.random.default_rng(0), f"float{element[1:]}"
    x, y = (aligned(rng.uniform(-0.2, 0.2, shape).astype(dtype)) for shape in ((m, k), (k, n)))
    return {"Lamina": partial(lamina.compile(source, threads).f, x, y), "NumPy": lambda: x @ y}


def model_jobs(name: str, threads: int) -> dict[str, Job]:
    arguments, path, start = draw_arguments(name), model_path(name), time.perf_counter()
    forward = lamina.compile(path, threads, cache=False).forward
    middle = time.perf_counter()
    flags = ["--iree-opt-level=O3", "--iree-opt-data-tiling", "--iree-llvmcpu-target-cpu=host"]
    if name in WITHOUT_DATA_TILING:
        flags.remove("--iree-opt-data-tiling")
    binary = iree.compiler.compile_file(str(path), target_backends=["llvm-cpu"], extra_args=flags)
    print(
        f"  (compiled in {middle - start:.1f} s, by IREE in {time.perf_counter() - middle:.1f} s)"
    )
    config = iree.runtime.Config("local-sync" if threads == 1 else "local-task")
    module = iree.runtime.VmModule.copy_buffer(config.vm_instance, binary)
    resident = [iree.runtime.asdevicearray(config.device, array) for array in arguments]
    x, *parameters = map(torch.from_numpy, arguments)
    jobs: dict[str, Job] = {
        "Lamina": partial(forward, *arguments),
        "IREE": partial(iree.runtime.load_vm_module(module, config).forward, *resident),
        "PyTorch": lambda: getattr(eager, name)(x, iter(parameters)),
    }
    return jobs | ({"NumPy": partial(numpy_mlp, *arguments)} if name == "mlp" else {})


def numpy_mlp(x: np.ndarray, *parameters: np.ndarray) -> np.ndarray:
    w1, b1, w2, b2, w3, b3 = parameters
    return np.maximum(np.maximum(x @ w1.T + b1, 0) @ w2.T + b2, 0) @ w3.T + b3


def as_list(results: object) -> list[np.ndarray]:
    return [*map(np.asarray, results if isinstance(results, tuple | list) else [results])]


def compare(name: str, threads: int, rounds: int) -> float:
    """Prints a row, and gives Lamina's speed as a multiple of the fastest peer's."""
    jobs = (matmul_jobs if name in MATMULS else model_jobs)(name, threads)
    expected = as_list(jobs.get("PyTorch", jobs.get("NumPy"))())
    for job in jobs.values():
        for got, wanted in zip(as_list(job()), expected, strict=True):
            np.testing.assert_allclose(got, wanted, rtol=1e-4, atol=1e-4)
    seconds = interleaved(jobs, rounds, pause=0.15 * (threads > 1), calls=3)
    ratio = min(each for peer, each in seconds.items() if peer != "Lamina") / seconds["Lamina"]
    times = ", ".join(f"{peer} {each * 1e3:.2f} ms" for peer, each in seconds.items())
    print(f"  {name:20} {ratio:.2f}  {times}", flush=True)
    return ratio


def run(names: list[str], threads: int, rounds: int) -> None:
    torch.set_num_threads(threads)
    threadpoolctl.threadpool_limits(threads)
    ratios = {}
    for group, members in GROUPS.items():
        chosen = [name for name in members if not names or name in names or group in names]
        if chosen:
            print(f"{group}, {threads} thread{'s' * (threads > 1)}")
            ratios |= {name: compare(name, threads, rounds) for name in chosen}
            found = [ratios[name] for name in chosen]
            print(
                f"  geometric mean {statistics.geometric_mean(found):.2f}, worst {min(found):.2f}"
            )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help="models, products, or 'matmul' or 'models'")
    parser.add_argument("--threads", type=int, nargs="+", default=[1, 2])
    parser.add_argument("--rounds", type=int, default=8)
    options = parser.parse_args()
    iree.runtime.flags.parse_flags(f"--task_topology_group_count={max(options.threads)}")
    with torch.inference_mode():
        for threads in options.threads:
            run(options.names, threads, options.rounds)
    kernels = {info.get("architecture") for info in threadpoolctl.threadpool_info()} - {None}
    print(f"OpenBLAS kernel: {', '.join(kernels)}")


if __name__ == "__main__":
    main()
