"""Measures the time of each kernel of a program, and the processor's peak rates for comparison."""

import time
from collections.abc import Callable, Sequence
from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np

from lamina.runtime.program import Image, Program
from lamina.targets.abi import PROFILE_READER
from lamina.targets.host import host_machine

_SECONDS, _MAX_CALLS = 0.5, 1000
#: This many independent sums keep two pipelines busy, at any latency up to six cycles.
_CHAINS = 12
#: Larger than the last-level cache of most processors.
_MEMORY_BYTES = 256 * 2**20


class KernelTime(NamedTuple):
    """One kernel's totals over one call. A multiplication and an addition are two operations."""

    file: str
    line: int
    description: str
    seconds: float
    runs: float
    operations: float
    #: The size of its inputs and outputs.
    bytes: float


class Limits(NamedTuple):
    """The peak rates of one core of this machine: f32 operations and bytes read per second."""

    operations: float
    bytes: float


class Profile(NamedTuple):
    """The kernels that ran, slowest first. `str` gives a table."""

    kernels: Sequence[KernelTime]
    #: The time of one whole call.
    seconds: float
    limits: Limits

    @property
    def summary(self) -> str:
        inside, (operations, bytes) = sum(each.seconds for each in self.kernels), self.limits
        return (
            f"A call takes {self.seconds * 1e3:.3f} ms, {inside * 1e3:.3f} of them in kernels. One "
            f"core here does {operations / 1e9:.0f} GFLOP/s in f32, and reads memory at "
            f"{bytes / 1e9:.0f} GB/s."
        )

    def cells(self, kernel: KernelTime) -> list[str]:
        """Return a kernel's time, share, runs, GFLOP/s and GB/s as text."""
        work = kernel.operations, kernel.bytes
        rates = [f"{x / kernel.seconds / 1e9:.1f}" if x and kernel.seconds else "-" for x in work]
        share = kernel.seconds / self.seconds
        return [f"{kernel.seconds * 1e3:.3f}", f"{share:.1%}", f"{kernel.runs:.0f}", *rates]

    def __str__(self) -> str:
        rows = [["line", "ms", "share", "runs", "GFLOP/s", "GB/s", "kernel"]]
        for each in self.kernels:
            rows.append(
                [f"{Path(each.file).name}:{each.line}", *self.cells(each), each.description]
            )
        first, *widths = (max(map(len, column)) for column in zip(*rows, strict=True))
        lines = (
            "  ".join([place.ljust(first), *map(str.rjust, numbers, widths), text])
            for place, *numbers, text in rows
        )
        return "\n".join([*lines, self.summary])


def _least_seconds(call: Callable[[], object]) -> float:
    times = []
    for _ in range(3):
        start = time.perf_counter()
        call()
        times.append(time.perf_counter() - start)
    return min(times)


def _loop(name: str, lanes: int, step: str) -> str:
    """Return the MLIR of a function whose loop runs `step` on each of several vectors.

    In `step`, `#` stands for the vector's number and `TYPE` for its type.
    """
    type, each = f"vector<{lanes}xf32>", [*map(str, range(_CHAINS))]

    def listed(text: str, separator: str = ", ") -> str:
        return separator.join(text.replace("#", n) for n in each).replace("TYPE", type)

    return f"""func.func @{name}(%data: memref<?xf32>, %count: index) {{
      %zero = arith.constant 0 : index
      %step = arith.constant {_CHAINS * lanes} : index
      {listed(f"%at# = affine.apply affine_map<() -> (# * {lanes})>()", " ")}
      {listed("%first# = vector.load %data[%at#] : memref<?xf32>, TYPE", " ")}
      {listed("%last#")} = scf.for %i = %zero to %count step %step
          iter_args({listed("%x# = %first#")}) -> ({listed("TYPE")}) {{
        {listed(step, " ")}
        scf.yield {listed("%y#")} : {listed("TYPE")}
      }}
      {listed("vector.store %last#, %data[%at#] : memref<?xf32>, TYPE", " ")}
      return
    }}"""


@cache
def core_limits() -> Limits:
    """Measure a core's peak rates with two small programs, in about a third of a second."""
    from lamina.driver.compilation import build
    from lamina.driver.options import Options
    from lamina.text import parse_module

    machine = host_machine()
    lanes, count = machine.vector_bits // 32, _MEMORY_BYTES // 4
    read = """%j# = arith.addi %i, %at# : index
        %v# = vector.load %data[%j#] : memref<?xf32>, TYPE
        %y# = arith.addf %x#, %v# : TYPE"""
    text = _loop("compute", lanes, "%y# = vector.fma %x#, %first0, %first0 : TYPE")
    program = build(parse_module(text + _loop("read", lanes, read)), Options(machine, checks=False))
    data = np.full(count + _CHAINS * lanes, 0.5, np.float32)
    computing = _least_seconds(lambda: program.compute(data, 8 * count))
    reading = _least_seconds(lambda: program.read(data, count))
    return Limits(16 * count / computing, _MEMORY_BYTES / reading)


def measure(image: Image, program: Program, call: Callable[[], object], repeats: bool) -> Profile:
    """Profile `call`, which runs `program`, the loaded form of `image`.

    With `repeats`, make one warm-up call and then average over several calls.
    """
    if repeats:
        call()
    before, start, calls = program[PROFILE_READER](), time.perf_counter(), 0
    while not calls or (repeats and time.perf_counter() - start < _SECONDS and calls < _MAX_CALLS):
        call()
        calls += 1
    seconds = (time.perf_counter() - start) / calls
    totals = ((program[PROFILE_READER]() - before) / calls).tolist()
    kernels = [
        KernelTime(*x, *row) for x, row in zip(image.kernels, totals, strict=False) if row[1]
    ]
    return Profile(sorted(kernels, key=lambda each: -each.seconds), seconds, core_limits())
