"""`lamina check`: names the first pass, or the first op of a model, that gives a wrong result."""

import argparse
import sys
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from lamina.api import models
from lamina.api.module import load, read
from lamina.cli.inputs import choose_entry, read_argument_files, read_arguments, stated_signature
from lamina.cli.reporting import read_program
from lamina.driver import pipeline
from lamina.driver.catalog import announce_builtin_passes
from lamina.driver.checking.passes import Checker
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


def _tell(activity: str) -> None:
    print(f"lamina: {activity}", file=sys.stderr, flush=True)


def main(options: argparse.Namespace) -> int:
    announce_builtin_passes()
    steps = [step for word in options.passes for step in _steps(word)]
    if options.file.lower().endswith(".pt2") and not steps:
        model = models.read_program(Path(options.file), needs_interface=True)
        from lamina.api.torch.checking import check_model

        print(check_model(model, partial(read_argument_files, options.input), _tell))
        return 0
    module = (read if steps else load)(read_program(options.file))
    function, count = choose_entry(module, options.entry), len(options.input)
    options.random = True
    given, types = read_arguments(function, options)[:count], stated_signature(function).inputs
    steps = steps or pipeline.steps(Options(host_machine()), pipeline.Stage.LOOPS)
    for line in Checker(module, function, given, types[count:], _tell).check(steps):
        print(line, flush=True)
    return 0
