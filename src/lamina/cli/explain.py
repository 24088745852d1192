"""`lamina explain`: says how each kernel is planned, and what is allocated and copied."""

import argparse

from lamina import ir
from lamina.api.module import load
from lamina.cli.inputs import choose_entry, read_arguments
from lamina.cli.memory_report import as_text, report
from lamina.cli.report_page import as_page
from lamina.cli.reporting import default_signals, read_input, read_program, write_output
from lamina.cli.requests import request_of
from lamina.driver.profiling import Profile, measure
from lamina.targets.named import target_named


def _profile(module: ir.Op, script: ir.Op | None, options: argparse.Namespace) -> Profile | str:
    """Run the program as `lamina run --random --profile` does, or return why it cannot be run."""
    if options.no_run:
        return "--no-run was given"
    if not target_named(options.target).is_native:
        return f"this processor does not run code for {options.target}"
    options.random, module = True, ir.clone(module)
    try:
        function = choose_entry(module, options.entry)
        name, arguments = function.sym_name, read_arguments(function, options)
        request = request_of(options)._replace(profile=True)
        image = request.compile(module, script and ir.clone(script))
        program = image.load()
        with default_signals():
            return measure(
                image, program, lambda: program[name](*arguments), not image.binary.prints
            )
    except ir.Error as error:
        if options.entry or options.input:  # The user asked for this run explicitly.
            raise
        return error.message


def main(options: argparse.Namespace) -> int:
    module = load(source := read_program(options.file))
    script = load(read_input(options.schedule)) if options.schedule else None
    is_page = options.output.lower().endswith((".html", ".htm"))
    if not is_page and (options.entry or options.input or options.random):
        raise ir.Error("only the page runs the program; name one with -o FILE.html")
    profile = _profile(module, script, options) if is_page else ""
    functions = report(module, request_of(options).options(script))
    write_output(
        options.output, as_page(functions, profile, source) if is_page else as_text(functions)
    )
    return 0
