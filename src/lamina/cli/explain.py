"""`lamina explain`: says what a program allocates and copies, and why."""

import argparse

from lamina.api.module import load
from lamina.cli.memory_page import as_page
from lamina.cli.memory_report import as_text, report
from lamina.cli.reporting import read_input, read_program, write_output
from lamina.cli.requests import request_of


def main(options: argparse.Namespace) -> int:
    source = read_program(options.file)
    script = load(read_input(options.schedule)) if options.schedule else None
    functions = report(load(source), request_of(options).options(script))
    is_page = options.output.lower().endswith((".html", ".htm"))
    write_output(options.output, as_page(functions, source) if is_page else as_text(functions))
    return 0
