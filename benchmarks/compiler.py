"""`lamina-opt` against single-threaded `mlir-opt`, as whole processes: time and peak memory."""

import argparse
import os
import random
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

MODELS = Path(__file__).parent.parent / "examples" / "models"
CLEANUP = ["-canonicalize", "-cse"]
#: The input, the passes, and the most that Lamina's time should be as a multiple of MLIR's.
CASES = {
    "one line": ("line", [], 3),
    "scalar": ("scalar", [], 3),
    "scalar, cleaned": ("scalar", CLEANUP, 4),
    "folding, cleaned": ("folding", CLEANUP, 5),
    "linalg": ("linalg", [], 3),
    "linalg, cleaned": ("linalg", CLEANUP, 4),
}
MAX_MEMORY = 1.5


def one_line() -> str:
    return "func.func @f(%a: i32) -> i32 { %0 = arith.addi %a, %a : i32 return %0 : i32 }\n"


def scalar_ops(functions: int = 100, length: int = 1000) -> str:
    """Chains of arithmetic with some constants, repeats and dead ends."""
    rng, lines = random.Random(0), []
    kinds = {"i32": ["addi", "muli", "subi", "xori"], "f32": ["addf", "mulf", "subf", "divf"]}
    for number in range(functions):
        lines.append(f"func.func @f{number}(%a: i32, %b: i32, %x: f32, %y: f32) -> (i32, f32) {{")
        values = {"i32": ["%a", "%b"], "f32": ["%x", "%y"]}
        for at in range(length):
            type = rng.choice(list(kinds))
            known = values[type]
            if rng.random() < 0.05:
                literal = f"{rng.randrange(100)}{'.5' * (type == 'f32')}"
                lines.append(f"  %{at} = arith.constant {literal} : {type}")
                known.insert(-1, f"%{at}")
            else:
                operands = f"{known[-1]}, {rng.choice(known[-8:-1])}"
                lines.append(f"  %{at} = arith.{rng.choice(kinds[type])} {operands} : {type}")
                known.insert(len(known) - (rng.random() < 0.05), f"%{at}")
        lines.append(f"  return {values['i32'][-1]}, {values['f32'][-1]} : i32, f32\n}}")
    return "\n".join(lines)


def folding_ops(functions: int = 100, length: int = 1000) -> str:
    """Chains of integer ops on recent values, many of which cancel or are constant."""
    rng, lines = random.Random(0), []
    for number in range(functions):
        lines.append(f"func.func @f{number}(%a: i32, %b: i32) -> i32 {{")
        known = ["%a", "%b"]
        for at in range(length):
            if rng.random() < 0.05:
                lines.append(f"  %{at} = arith.constant {rng.randrange(8)} : i32")
                known.insert(-1, f"%{at}")
            else:
                name, other = rng.choice(["addi", "muli", "xori", "subi"]), rng.choice(known[-8:])
                lines.append(f"  %{at} = arith.{name} {known[-1]}, {other} : i32")
                known.append(f"%{at}")
        lines.append(f"  return {known[-1]} : i32\n}}")
    return "\n".join(lines)


def linalg_ops(copies: int = 150) -> str:
    """The layers of a transformer, as its exporter wrote them."""
    aliases, _, rest = (MODELS / "bert_layer.mlir").read_text().partition("module {\n")
    function = rest[: rest.rindex("}")]
    return aliases + "".join(function.replace("@forward", f"@layer{n}") for n in range(copies))


def measure(command: list[str], environment: dict[str, str]) -> dict[str, float]:
    start = time.perf_counter()
    process = subprocess.Popen(command, stdout=subprocess.DEVNULL, env=environment)
    _, status, usage = os.wait4(process.pid, 0)
    process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode:
        sys.exit(f"{' '.join(command)} failed")
    wall, cpu = time.perf_counter() - start, usage.ru_utime + usage.ru_stime
    return {"wall": wall, "cpu": cpu, "memory": usage.ru_maxrss}


def warm_start(environment: dict[str, str], rounds: int, clock: str) -> None:
    """A small model from the cache, against the imports that any such command needs."""
    run = [str(Path(sys.executable).with_name("lamina")), "run", "--random"]
    commands = [
        [*run, str(MODELS / "dynamic_batch.mlir")],
        [sys.executable, "-c", "import numpy, llvmlite.binding"],
    ]
    runs = [[measure(command, environment)[clock] for command in commands] for _ in range(rounds)]
    ours, imports = map(statistics.median, zip(*runs[1:], strict=True))
    print(f"Warm lamina run: {ours:.3f}s, or {ours / imports:.2f} times the imports (2)")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("-k", default="", help="only the cases with this in their names")
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--clock", choices=["wall", "cpu"], default="wall")
    parser.add_argument("--mlir-opt", default="mlir-opt-22")
    options = parser.parse_args()
    ours = [str(Path(sys.executable).with_name("lamina-opt"))]
    theirs = [options.mlir_opt, "--mlir-disable-threading"]
    print(f"{'':16} {'Lamina':>9} {'MLIR':>9}  time (target)  memory (target)")
    with tempfile.TemporaryDirectory() as folder:
        inputs = {
            "line": one_line,
            "scalar": scalar_ops,
            "folding": folding_ops,
            "linalg": linalg_ops,
        }
        for name, generate in inputs.items():
            Path(folder, name).write_text(generate())
        # An installed package has its bytecode, so a first run may write that.
        environment = {**os.environ, "PYTHONPYCACHEPREFIX": folder, "PYTHONDONTWRITEBYTECODE": ""}
        for name, (input, passes, target) in CASES.items():
            if options.k not in name:
                continue
            commands = [[*tool, f"{folder}/{input}", *passes] for tool in (ours, theirs)]
            rounds = 1 + options.rounds * (5 if input == "line" else 1)
            runs = [[measure(command, environment) for command in commands] for _ in range(rounds)]
            seconds, memory = (
                [statistics.median(run[tool][key] for run in runs[1:]) for tool in (0, 1)]
                for key in (options.clock, "memory")
            )
            print(
                f"{name:16} {seconds[0]:8.3f}s {seconds[1]:8.3f}s"
                f" {seconds[0] / seconds[1]:8.2f} ({target})"
                f" {memory[0] / memory[1]:10.2f} ({MAX_MEMORY})"
            )
        environment["LAMINA_CACHE_DIR"] = f"{folder}/cache"
        warm_start(environment, 1 + 3 * options.rounds, options.clock)


if __name__ == "__main__":
    main()
