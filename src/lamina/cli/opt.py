"""`lamina-opt`: reads MLIR, runs passes on it, and prints it."""

import gc
import os
import re
import sys
from collections.abc import Iterator, Sequence
from functools import partial

from lamina import ir, plugins
from lamina.api.module import read_module
from lamina.cli import tracing
from lamina.cli.flags import PLUGIN_FLAGS, Flags, load_plugins
from lamina.cli.reporting import exit_status, read_input, report, version_text, write_output
from lamina.driver.catalog import announce_builtin_passes
from lamina.ir.sources import Bytecode
from lamina.rewrite.passes import DEBUG_TOPICS, find_pass, pass_names
from lamina.rewrite.pipeline import (
    Nested,
    Pipeline,
    Step,
    parse_pipeline,
    pipeline_text,
    run_pipeline,
)
from lamina.spec import registry
from lamina.text import print_op, raised_recursion_limit

_MARKER = "// -----"
#: The flags that take a value only after `=`, if at all.
_OPTIONAL = {
    "split-input-file": f"Treat the parts between '{_MARKER}', or another marker, as files",
    "verify-each": "Verify the IR after each pass that changes it; on unless it is =0",
}
SWITCHES = {
    **_OPTIONAL,
    "allow-unregistered-dialect": "Keep ops, types and attributes of unknown dialects",
    "emit-bytecode": "Write bytecode, not text",
    "verify-diagnostics": "Succeed only if the diagnostics match the 'expected-*' comments",
    "verify-roundtrip": "Check that the input, once printed, reads back the same",
    "mlir-print-op-generic": "Print the generic form",
    "mlir-print-debuginfo": "Print the location of each op and block argument",
    "mlir-print-local-scope": "Print types, attributes and locations in place, with no aliases",
    "mlir-print-skip-regions": "Print each region as {...}",
    **tracing.SWITCHES,
    "mlir-disable-threading": "Run passes on one thread, as Lamina always does",
    "dump-pass-pipeline": "Print the passes in nested form to standard error, before running them",
    "list-passes": "Print the passes and their options",
    "show-dialects": "Print the names of the dialects",
    "version": "Print Lamina's version",
}
VALUED = {
    "o": "Write to this file, not to standard output",
    "pass-pipeline": "Passes in nested form, such as 'builtin.module(func.func(cse))'",
    "p": "Short for -pass-pipeline",
    "output-split-marker": "What to print between the parts of a split file",
    "mlir-elide-elementsattrs-if-larger": "Leave out constants with more elements than this",
    "mlir-elide-resource-strings-if-larger": "Leave out resources whose text is longer than this",
    "debug-only": "Print the PTX of passes (serialize-to-isa), or calls of ptxas (...-to-binary)",
    **tracing.VALUED,
    **PLUGIN_FLAGS,
}


def _pipeline(flags: Flags) -> Pipeline:
    steps = [Step.named(*given) for given in flags.sequence if given[0] not in _OPTIONAL]
    if not (text := flags.value("pass-pipeline", flags.value("p", ""))):
        return steps
    if steps:
        raise ir.Error("-pass-pipeline cannot be combined with passes that are given as flags")
    match parse_pipeline(text):
        case [Nested("builtin.module" | "any", nested)]:
            return nested
    raise ir.Error("a pass pipeline must be wrapped in 'builtin.module(...)'")


class Invocation:
    """What a command line asks for."""

    def __init__(self, flags: Flags) -> None:
        self._switches, self.pipeline = flags.switches, _pipeline(flags)
        self._verifies_each = dict(flags.sequence).get("verify-each") not in ("0", "false")
        self._print = partial(
            print_op,
            generic="mlir-print-op-generic" in self._switches,
            locations="mlir-print-debuginfo" in self._switches,
            inline="mlir-print-local-scope" in self._switches,
            skip_regions="mlir-print-skip-regions" in self._switches,
            most_elements=flags.count("mlir-elide-elementsattrs-if-larger"),
            longest_resource=flags.count("mlir-elide-resource-strings-if-larger"),
        )
        self.tracer = tracing.Tracer(flags, self._print)

    def process(self, source: ir.Source) -> bytes:
        if "verify-diagnostics" not in self._switches:
            return self._optimize(source)
        from lamina.cli.expectations import expectations_of

        outputs = []  # It stays empty after an error that was expected.
        with expectations_of(source):
            outputs.append(self._optimize(source))
        return b"".join(outputs)

    def _read(self, source: ir.Source) -> ir.Op:
        return read_module(source, "allow-unregistered-dialect" in self._switches)

    @raised_recursion_limit()
    def _optimize(self, source: ir.Source) -> bytes:
        with self.tracer.timed("Parser"):
            module = self._read(source)
        for generic in (False, True) if "verify-roundtrip" in self._switches else ():
            again = self._read(ir.Source(print_op(module, generic=generic), "<printed>"))
            if print_op(again, generic=True) != print_op(module, generic=True):
                raise ir.Error("this reads back differently once it is printed", module.loc)
        observer = self.tracer.observe
        run_pipeline(module, self.pipeline, verify_each=self._verifies_each, observer=observer)
        with self.tracer.timed("Output"):
            if "emit-bytecode" in self._switches:
                from lamina.text.bytecode.writer import bytecode_of

                return bytecode_of(module)
            return f"{self._print(module)}\n".encode(errors="surrogateescape")


def split_source(source: ir.Source, marker: str = _MARKER) -> Iterator[ir.Source]:
    """Split a source at the markers. The parts keep their original line numbers."""
    line = source.first_line
    for text in re.split(rf"{re.escape(marker)}(?![-/])", source.text):
        yield ir.Source(text, source.name, line)
        line += text.count("\n")


def _pass_list() -> str:
    lines = []
    for definition in map(find_pass, pass_names()):
        lines.append(f"  -{definition.name:<36} {definition.summary}\n")
        lines += (f"      {definition.usage(option)}\n" for option in definition.option_types)
    return "".join(lines)


def _information(flags: Flags) -> str | None:
    """Return the text for a flag such as `-help` or `-version`, which is printed instead of IR."""
    if {"help", "list-passes", "show-dialects"} & {*flags.switches}:
        plugins.load_installed()
    if "help" in flags.switches:
        return (
            f"{flags.help}\nPasses, with options as in -name='option=value flag':\n{_pass_list()}"
        )
    if "list-passes" in flags.switches:
        return _pass_list()
    if "show-dialects" in flags.switches:
        return f"Available Dialects: {','.join(registry.dialect_names())}\n"
    return version_text() if "version" in flags.switches else None


def _flags(arguments: Sequence[str]) -> Flags:
    return Flags("lamina-opt", arguments, SWITCHES, VALUED, {*_OPTIONAL, *pass_names()})


def _run(arguments: Sequence[str]) -> int:
    announce_builtin_passes()
    load_plugins(arguments)
    try:
        flags = _flags(arguments)
    except ir.Error:  # An unknown flag may be an installed pass.
        plugins.load_installed()
        flags = _flags(arguments)
    if text := _information(flags):
        write_output("-", text)
        return 0
    DEBUG_TOPICS.set(tuple(flags.listed("debug-only")))
    invocation, marker = Invocation(flags), dict(flags.sequence).get("split-input-file")
    if "dump-pass-pipeline" in flags.switches:
        print(f"builtin.module({pipeline_text(invocation.pipeline)})", file=sys.stderr)
    source, outputs, status = read_input(flags.input), [], 0
    for part in (
        [source]
        if marker is None or isinstance(source, Bytecode)
        else split_source(source, marker or _MARKER)
    ):
        try:
            outputs.append(invocation.process(part))
        except ir.Error as error:
            report(error)
            outputs.append(b"")
            status = 1
    destination, between = flags.value("o", "-"), flags.value("output-split-marker", _MARKER)
    if status == 0 or destination == "-":
        write_output(destination, os.fsencode(between and f"{between}\n").join(outputs))
    invocation.tracer.report_times()
    return status


def main(arguments: Sequence[str] | None = None) -> int:
    if arguments is not None:
        return exit_status(lambda: _run(arguments))
    # The process ends with this command, so collecting the IR, now or on exit, would only take
    # time.
    if not any("split-input-file" in word for word in sys.argv):
        gc.disable()
    status = exit_status(lambda: _run(sys.argv[1:]))
    gc.freeze()
    return status
