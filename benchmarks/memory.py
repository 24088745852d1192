"""The arena's size, the sanitizer's cost, and how the memory passes scale."""

import time
from collections.abc import Callable
from functools import partial

from inputs import draw_arguments, model_path
from timing import interleaved

from lamina import ir
from lamina.api.module import load
from lamina.cli.memory_report import report
from lamina.dialects import memref
from lamina.driver import pipeline
from lamina.driver.compilation import build, prepare
from lamina.driver.options import Options
from lamina.rewrite import parse_pipeline, run_pipeline
from lamina.targets.host import host_machine
from lamina.transforms.memory.arena import size_in_bytes

DEFAULT = Options(host_machine())
T = "tensor<64xf32>"


def arena(name: str) -> None:
    """What a call allocates, against the most that its temporaries hold at one time."""
    (function,) = report(load(model_path(name)), DEFAULT)
    live = max(function.live_bytes(only_temporaries=True))
    prepare(module := load(model_path(name)), DEFAULT)
    pipeline.advance(module, DEFAULT, pipeline.Stage.LOOPS, since=pipeline.Stage.FREED)
    sizes = [size_in_bytes(op.type) for op in module.collect(memref.Alloc)]
    print(
        f"{name:12} {sum(sizes) / live:.2f}  "
        f"{len(sizes)} allocation of {sum(sizes)} bytes; {live} live"
    )


def sanitizer(name: str) -> None:
    scalar, arguments = DEFAULT._replace(optimize=False, vectorize=False), draw_arguments(name)
    jobs = {
        label: partial(build(load(model_path(name)), options).forward, *arguments)
        for label, options in (
            ("plain", scalar),
            ("checked", DEFAULT._replace(optimize=False, sanitize=True)),
        )
    }
    plain, checked = interleaved(jobs, 1, time.process_time).values()
    print(f"{name:12} {checked / plain:.2f}  {checked:.2f} s checked, {plain:.2f} s unchecked")


def straight(step: int, last: str, next: str) -> str:
    """The old value is read after the update, so each step needs a copy and a free."""
    return f"""{next} = tensor.insert %x into {last}[%i] : {T}
        %old{step} = tensor.extract {last}[%n] : {T}
        vector.print %old{step} : f32"""


def loops(step: int, last: str, next: str) -> str:
    return f"""{next} = scf.for %j{step} = %i to %n step %i iter_args(%a{step} = {last}) -> {T} {{
        %r{step} = scf.if %c -> {T} {{
          {straight(step, f"%a{step}", f"%b{step}")}
          scf.yield %b{step} : {T}
        }} else {{
          scf.yield %a{step} : {T}
        }}
        scf.yield %r{step} : {T}
    }}"""


def blocks(step: int, last: str, next: str) -> str:
    return f"""cf.br ^head{step}({last} : {T})
    ^head{step}(%a{step}: {T}):
        cf.cond_br %c, ^body{step}, ^exit{step}(%a{step} : {T})
    ^body{step}:
        {straight(step, f"%a{step}", f"%b{step}")}
        cf.cond_br %c, ^head{step}(%b{step} : {T}), ^exit{step}(%b{step} : {T})
    ^exit{step}({next}: {T}):"""


def scaling(step: Callable[[int, str, str], str], count: int = 200) -> None:
    passes = parse_pipeline(
        "one-shot-bufferize{bufferize-function-boundaries}, buffer-deallocation-pipeline"
    )

    def job(steps: int, rounds: int) -> Callable[[], object]:
        body = "\n".join(step(n, f"%t{n}", f"%t{n + 1}") for n in range(steps))
        head = f"func.func @f(%t0: {T}, %x: f32, %i: index, %n: index, %c: i1) -> {T}"
        module = load(f"{head} {{\n{body}\nreturn %t{steps} : {T}\n}}")
        copies = [ir.clone(module) for _ in range(2 * rounds)]
        return lambda: run_pipeline(copies.pop(), passes)

    jobs = {"small": job(count, 3), "large": job(10 * count, 3)}
    small, large = interleaved(jobs, 3, time.process_time).values()
    print(
        f"{step.__name__:12} {large / small:.1f}  "
        f"{small:.2f} s for {count} steps, {large:.2f} s for {10 * count}"
    )


def main() -> None:
    print("Temporary memory over the largest set live at once")
    for name in ("resnet18", "bert_layer"):
        arena(name)
    print("Time to bufferize and free a function ten times the size")
    for step in (straight, loops, blocks):
        scaling(step)
    print("Run time with --sanitize over that of the same scalar loops")
    for name in ("mlp", "bert_layer", "resnet18", "lstm_scan", "dynamic_batch", "embedding_argmax"):
        sanitizer(name)


if __name__ == "__main__":
    main()
