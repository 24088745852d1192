"""Timing several jobs side by side."""

import statistics
import time
from collections.abc import Callable, Mapping


def interleaved(
    jobs: Mapping[str, Callable[[], object]],
    rounds: int,
    clock: Callable[[], float] = time.perf_counter,
    pause: float = 0,
    calls: int = 1,
) -> dict[str, float]:
    """The median seconds of each job. They take turns, so a change in load hits them alike.

    The pause lets the idle threads of the last job stop spinning.
    """
    samples: dict[str, list[float]] = {name: [] for name in jobs}
    for _ in range(rounds):
        for name, job in jobs.items():
            time.sleep(pause)
            job()  # Refills the caches that the others emptied.
            for _ in range(calls):
                start = clock()
                job()
                samples[name].append(clock() - start)
    return {name: statistics.median(seconds) for name, seconds in samples.items()}
