"""From an exported program to its first result: time, memory and error, each in a new process."""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import torch
from pretrained import SCORED, error, load

MAX_COLD_SECONDS, MAX_WARM_SECONDS, MAX_ERROR = 15, 2, 1e-4


def memory(field: str) -> int:
    """In bytes."""
    lines = Path("/proc/self/status").read_text().splitlines()
    return next(int(line.split()[1]) for line in lines if line.startswith(field)) * 1024


def layers(count: int) -> tuple[torch.nn.Module, dict[str, torch.Tensor]]:
    stack = (torch.nn.TransformerEncoderLayer(384, 6, 1536, batch_first=True) for _ in range(count))
    return torch.nn.Sequential(*stack).eval(), {"input": torch.randn(1, 128, 384)}


def measure(name: str, through_dynamo: bool) -> dict[str, float]:
    model, inputs = layers(int(name)) if name.isdecimal() else load(name)
    exported = None if through_dynamo else torch.export.export(model, (), inputs)
    with torch.no_grad():
        want = model(**inputs)
        Path("/proc/self/clear_refs").write_text("5")  # Resets the peak.
        before, start = memory("VmRSS"), time.perf_counter()
        if exported is None:
            got = torch.compile(model, backend="lamina")(**inputs)
        else:
            import lamina

            got = lamina.compile(exported).forward(**inputs)
        seconds, added = time.perf_counter() - start, memory("VmHWM") - before
    weights = sum(parameter.nbytes for parameter in model.parameters())
    return {"seconds": seconds, "added": added, "weights": weights, "error": error(got, want)}


def in_new_process(name: str, cache: str, *flags: str) -> dict[str, float]:
    command = [sys.executable, __file__, "--one", name, *flags]
    return json.loads(
        subprocess.check_output(command, env=os.environ | {"LAMINA_CACHE_DIR": cache})
    )


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="*", default=[*SCORED], help=", ".join(SCORED))
    parser.add_argument("--dynamo", action="store_true", help="also go through torch.compile")
    parser.add_argument("--one", help=argparse.SUPPRESS)
    options, misses = parser.parse_args(), 0
    if options.one:
        print(json.dumps(measure(options.one, options.dynamo)))
        return 0
    print("model       cold s  warm s  weights MB  added MB  limit MB    error")
    for name in options.models:
        with tempfile.TemporaryDirectory() as cache:
            cold, warm = in_new_process(name, cache), in_new_process(name, cache)
            dynamo = in_new_process(name, cache, "--dynamo") if options.dynamo else None
        added, limit = max(cold["added"], warm["added"]), 1.3 * cold["weights"] + 400e6
        worst = max(each["error"] for each in (cold, warm, dynamo) if each)
        is_slow = cold["seconds"] > MAX_COLD_SECONDS or warm["seconds"] > MAX_WARM_SECONDS
        misses += is_slow or added > limit or not worst <= MAX_ERROR
        print(
            f"{name:10} {cold['seconds']:7.1f} {warm['seconds']:7.1f} {cold['weights'] / 1e6:11.0f}"
            f" {added / 1e6:9.0f} {limit / 1e6:9.0f} {worst:8.0e}"
            + (f"  torch.compile: {dynamo['seconds']:.1f} s" if dynamo else ""),
            flush=True,
        )
    for count in 2, 12:
        with tempfile.TemporaryDirectory() as cache:
            print(f"{count} layers, cold: {in_new_process(str(count), cache)['seconds']:.1f} s")
    return int(bool(misses))


if __name__ == "__main__":
    sys.exit(main())
