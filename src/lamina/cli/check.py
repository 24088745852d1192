"""`lamina check`: names the first pass that changes a program's result or misuses its memory."""

import argparse
from collections.abc import Iterator

from lamina.api import pipeline
from lamina.api.catalog import announce_builtin_passes
from lamina.api.checking import check_passes
from lamina.api.module import load, read
from lamina.backends.host import host_machine
from lamina.cli.inputs import choose_entry, read_arguments
from lamina.cli.reporting import read_program
from lamina.rewrite import Pipeline, Step, parse_pipeline


def _flattened(steps: Pipeline) -> Iterator[Step]:
    for step in steps:
        yield from [step] if isinstance(step, Step) else _flattened(step.steps)


def _steps(word: str) -> Iterator[Step]:
    name, _, options = word.lstrip("-").partition("=")
    if name == "pass-pipeline" or "{" in name or "(" in name:
        return _flattened(parse_pipeline(options if name == "pass-pipeline" else word))
    return iter([Step.named(name, options)])


def main(options: argparse.Namespace) -> int:
    announce_builtin_passes()
    steps = [step for word in options.passes for step in _steps(word)]
    module = (read if steps else load)(read_program(options.file))
    function = choose_entry(module, options.entry)
    options.random = True
    arguments = read_arguments(function, options)
    if not steps:
        pipeline.protect_arguments(module)
        pipeline.widen_accumulators(module)
        settings = pipeline.Options(host_machine())
        steps = [
            *pipeline.to_buffers(settings),
            *pipeline.to_frees(settings),
            *pipeline.to_loops(settings),
        ]
    for line in check_passes(module, function, arguments, steps):
        print(line, flush=True)
    return 0
