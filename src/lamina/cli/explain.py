"""`lamina explain`: says what a program allocates and copies, and why."""

import argparse

from lamina.api.memory_page import as_page
from lamina.api.memory_report import as_text, report
from lamina.api.module import load
from lamina.api.pipeline import Options
from lamina.backends.gpu.choice import asked_backend
from lamina.backends.targets import machine_of
from lamina.cli.reporting import read_program, write_output


def main(options: argparse.Namespace) -> int:
    source = read_program(options.file)
    machine, gpu = machine_of(options.target), asked_backend(options.gpu)
    functions = report(load(source), Options(machine, target=options.target, gpu=gpu))
    is_page = options.output.lower().endswith((".html", ".htm"))
    write_output(options.output, as_page(functions, source) if is_page else as_text(functions))
    return 0
