"""Times `lamina.jax.jit` against `jax.jit` on one core: python benchmarks/xla.py [NAME ...]"""

import os
import statistics
import sys
import time

import jax
import jax.numpy as jnp
from jax_programs import PROGRAMS, difference
from timing import interleaved

import lamina.jax

SIZE = 8


def waited(function, arguments):
    return lambda: jax.block_until_ready(function(*arguments))


def donating(jit, megabytes):
    def update(cache, row, position):
        return jax.lax.dynamic_update_slice(cache, row, (0, position, 0))

    step, row, position = jit(update, donate_argnums=0), jnp.ones((8, 1, 128)), jnp.int32(5)
    held = [jnp.zeros((8, 256 * megabytes, 128))]
    return lambda: held.append(step(held.pop(), row, position).block_until_ready())


def main():
    os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])  # Before XLA starts its threads.
    ratios = []
    print(f"{'program':22}{'compile s':>10}{'Lamina ms':>11}{'XLA ms':>9}{'ratio':>7}")
    for name in sys.argv[1:] or PROGRAMS:
        function, arguments = PROGRAMS[name](SIZE)
        ours = waited(lamina.jax.jit(function, cache=False), arguments)
        theirs, start = waited(jax.jit(function), arguments), time.perf_counter()
        result, compiling = ours(), time.perf_counter() - start
        assert difference(result, theirs()) < 1e-4, name
        times = interleaved({"Lamina": ours, "XLA": theirs}, 7, calls=3)
        ratios.append(times["XLA"] / times["Lamina"])
        print(f"{name:22}{compiling:10.2f}{times['Lamina'] * 1e3:11.3f}", end="")
        print(f"{times['XLA'] * 1e3:9.3f}{ratios[-1]:7.2f}", flush=True)
    print(f"geometric mean {statistics.geometric_mean(ratios):.2f}, worst {min(ratios):.2f}")
    for size in () if sys.argv[1:] else (1, 32, 512):
        times = interleaved(
            {"Lamina": donating(lamina.jax.jit, size), "XLA": donating(jax.jit, size)}, 7, calls=30
        )
        shown = ", ".join(f"{name} {seconds * 1e3:.3f} ms" for name, seconds in times.items())
        print(f"one token into a donated cache of {size} MiB: {shown}")


if __name__ == "__main__":
    main()
