"""`lamina check`: names the first pass that changes a program's result or misuses its memory."""

import argparse
from collections.abc import Iterator

from lamina.api.module import load, read
from lamina.cli.inputs import choose_entry, read_arguments
from lamina.cli.reporting import read_program
from lamina.driver import pipeline
from lamina.driver.catalog import announce_builtin_passes
from lamina.driver.checking import check_passes
from lamina.driver.options import Options
from lamina.rewrite import Pipeline, Step, parse_pipeline
from lamina.targets.host import host_machine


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
    steps = steps or pipeline.steps(Options(host_machine()), pipeline.Stage.LOOPS)
    for line in check_passes(module, function, arguments, steps):
        print(line, flush=True)
    return 0
