"""Random loop nests, with skewed and triangular bounds, carried dependences and aliasing.

Each keeps every bit through a few passes, and through the default pipeline.

python -m tests.fuzz.loop_nests COUNT [--first SEED]
"""

import argparse
import random
import signal
import traceback

import numpy as np

import lamina
from lamina.api.module import load
from lamina.driver.catalog import announce_builtin_passes
from lamina.interpreter import interpret
from lamina.rewrite import parse_pipeline, run_pipeline
from lamina.text import print_op

#: Each subscript stays within a side: the counters are below 12, and it adds at most two.
SIDE, MAX_SIZE = 28, 11
SECONDS_PER_SEED = 60
MATRIX, VIEW = (
    f"memref<{SIDE + 1}x{SIDE + 1}xf64>",
    f"memref<{SIDE}x{SIDE}xf64, strided<[{SIDE + 1}, 1], offset: {SIDE + 2}>>",
)
BUFFERS = {"a": MATRIX, "b": MATRIX, "c": MATRIX, "v": f"memref<{SIDE}xf64>", "view": VIEW}
PASSES = [
    "affine-loop-tile{tile-size=3}",
    "affine-loop-tile{tile-sizes=2,4 separate}",
    "affine-loop-fusion",
    "affine-loop-unroll{unroll-factor=3}",
    "affine-loop-unroll-jam{unroll-jam-factor=2}",
    "affine-loop-coalescing",
    "affine-loop-normalize",
    "affine-loop-invariant-code-motion",
    "affine-scalrep",
    "affine-parallelize",
    "affine-super-vectorize{virtual-vector-size=4}",
    "affine-super-vectorize{virtual-vector-size=2,2}",
    "affine-data-copy-generate{generate-dma=false fast-mem-space=0}",
    "affine-simplify-structures",
    "affine-loop-coalescing, affine-expand-index-ops",
    "lower-affine, affine-raise-from-memref",
    "lower-affine, scf-for-loop-peeling, scf-for-loop-canonicalization",
    "lower-affine, scf-for-loop-range-folding, scf-for-to-while",
    "affine-loop-tile{tile-size=4}, lower-affine, scf-for-loop-specialization",
    "affine-parallelize, lower-affine, scf-parallel-loop-fusion, scf-parallel-for-to-nested-fors",
    "affine-parallelize, lower-affine, scf-parallel-loop-tiling{parallel-loop-tile-sizes=2,3}",
    "mem2reg, remove-dead-values",
]


class Generator:
    def __init__(self, seed):
        self.rng, self.lines, self.counters = random.Random(seed), [], []
        self.names = [*BUFFERS][: self.rng.choice([2, 4, 4, 5])]
        #: Plain subscripts leave more for the schedule to do.
        self.oddness = self.rng.choice([0, 0.1, 0.4])

    def emit(self, text):
        self.lines.append(f"%{len(self.lines)} = {text}")
        return f"%{len(self.lines) - 1}"

    def subscript(self, counter):
        rng = self.rng
        if rng.random() >= self.oddness:
            return f"{counter} + 1"
        other = rng.choice(self.counters)
        return rng.choice(
            [
                counter,
                f"{counter} + 2",
                f"{counter} + {other}",
                f"12 + {counter} - {other}",
                f"symbol(%n) - {counter} + 12",
                f"2 * {counter}",
                f"{counter} floordiv 2",
                f"{counter} mod 3",
                "3",
            ]
        )

    def place(self, name=None):
        rng, name = self.rng, name or self.rng.choice(self.names)
        if name == "s" or rng.random() < 0.05:
            return "%s[] : memref<f64>"
        counters = rng.sample(self.counters * (1 + (len(self.counters) < 2)), 2)
        counters = sorted(counters) if rng.random() < 0.6 else counters
        subscripts = map(self.subscript, counters[name == "v" :])
        return f"%{name}[{', '.join(subscripts)}] : {BUFFERS[name]}"

    def statement(self):
        rng, target = self.rng, self.place()
        if len(self.counters) == 3 and rng.random() < 0.3:
            i, j, k = rng.sample(self.counters, 3)
            target = f"%c[{i}, {j}] : {MATRIX}"
            places = f"%a[{i}, {k}] : {MATRIX}", f"%b[{k}, {j}] : {MATRIX}"
        else:
            places = self.place(), self.place()
        left, right = (self.emit(f"affine.load {place}") for place in places)
        value = self.emit(f"arith.{rng.choice(['mulf', 'mulf', 'subf'])} {left}, {right} : f64")
        other = self.emit(f"affine.load {target}") if rng.random() < 0.7 else "%half"
        self.lines.append(
            f"affine.store {self.emit(f'arith.addf {other}, {value} : f64')}, {target}"
        )

    def bounds(self):
        rng, starts, stops = self.rng, ["0", "0", "0", "1"], ["%n", "%n", "%m", "%m", "7"]
        for outer in self.counters[-2:] if rng.random() < 0.4 else ():
            starts += [f"affine_map<(d) -> (d{plus})>({outer})" for plus in ("", " + 1")]
            stops += [f"affine_map<(d) -> (d)>({outer})"] * 2
            starts.append(f"max affine_map<(d) -> (d - 3, 0)>({outer})")
            stops.append(f"min affine_map<(d)[s] -> (d + 4, s)>({outer})[%n]")
        step = rng.choice([2, 3]) if rng.random() < self.oddness / 2 else 1
        return f"{rng.choice(starts)} to {rng.choice(stops)} step {step}"

    def loop(self, depth):
        rng, counter = self.rng, f"%i{len(self.counters)}"
        is_sum = bool(self.counters) and depth == 1 and rng.random() < 0.15
        head = f"affine.for {counter} = {self.bounds()}"
        total = self.emit(f"{head} iter_args(%t = %half) -> f64 {{") if is_sum else None
        self.lines += [] if is_sum else [f"{head} {{"]
        self.counters.append(counter)
        if is_sum:
            term = self.emit(f"affine.load {self.place()}")
            self.lines.append(f"affine.yield {self.emit(f'arith.addf %t, {term} : f64')} : f64")
        for number in range(0 if is_sum else rng.choice([1, 1, 2, 3])):
            if depth > 1 and (number == 0 or rng.random() < 0.4):
                if rng.random() < 0.2:
                    self.statement()
                self.loop(depth - 1)
            elif rng.random() < self.oddness / 2:
                test = f"affine_set<(d)[s] : (s - 2 * d >= 0)>({rng.choice(self.counters)})[%m]"
                self.lines.append(f"affine.if {test} {{")
                self.statement()
                self.lines.append("}")
            else:
                self.statement()
        self.counters.pop()
        self.lines.append("}")
        self.lines += [f"affine.store {total}, {self.place()}"] if is_sum else []


def generate(seed):
    generator = Generator(seed)
    for _ in range(generator.rng.choice([1, 1, 2])):
        generator.loop(generator.rng.choice([1, 2, 2, 3, 3]))
    arguments = ", ".join(f"%{name}: {BUFFERS[name]}" for name in "abcv")
    body = "\n".join(generator.lines)
    return f"""func.func @f(%n: index, %m: index, {arguments}) -> f64 {{
        %half = arith.constant 0.5 : f64
        %s = memref.alloca() : memref<f64>
        affine.store %half, %s[] : memref<f64>
        %view = memref.subview %a[1, 1] [{SIDE}, {SIDE}] [1, 1] : {MATRIX} to {VIEW}
        {body}
        %last = affine.load %s[] : memref<f64>
        return %last : f64
    }}"""


def outcome(call, seed):
    """Return all bits after a call. A NaN's own bits are not specified."""
    rng = np.random.default_rng(seed)
    sizes = [int(size) for size in rng.choice([0, 1, 5, 7, 8, 9, 9, MAX_SIZE], 2)]
    arrays = [rng.random((SIDE + 1,) * 2) - 0.5 for _ in "abc"] + [rng.random(SIDE)]
    values = np.concatenate([np.ravel(x) for x in (call(*sizes, *arrays), *arrays)])
    return np.where(np.isnan(values), 0, values).tobytes()


def interpreted(module, seed):
    return outcome(lambda *arguments: interpret(module, "f", arguments, write=print), seed)


def check(seed, compiles=True):
    announce_builtin_passes()
    source = generate(seed)
    expected, module = interpreted(load(source), seed), load(source)
    first, second = PASSES[seed % len(PASSES)], random.Random(seed).choice(PASSES)
    for passes in first, second:
        run_pipeline(module, parse_pipeline(f"func.func({passes})"))
    assert interpreted(module, seed) == expected, f"{first}, {second}"
    if compiles:
        module = load(source)
        if seed % 5 == 0:
            run_pipeline(module, parse_pipeline("lower-affine"))
        program = lamina.compile(print_op(module), threads=1 + seed % 2, cache=False)
        assert outcome(program.f, seed) == expected, "the default pipeline"


def _time_out(*_):
    raise TimeoutError(f"a program took more than {SECONDS_PER_SEED} seconds")


def main():
    signal.signal(signal.SIGVTALRM, _time_out)
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("count", type=int)
    parser.add_argument("--first", type=int, default=0)
    options, failures = parser.parse_args(), 0
    for seed in range(options.first, options.first + options.count):
        signal.setitimer(signal.ITIMER_VIRTUAL, SECONDS_PER_SEED)
        try:
            check(seed)
        except Exception:
            failures += 1
            print(f"seed {seed}:", traceback.format_exc(-2), flush=True)
    print(f"{options.count - failures} of {options.count} programs kept every bit")
    raise SystemExit(failures > 0)


if __name__ == "__main__":
    main()
