"""`lamina-opt`: reads MLIR, runs passes on it, and prints it."""

import re
import sys
import time
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from lamina import ir
from lamina.analysis.verifier import verify
from lamina.api.catalog import announce_builtin_passes
from lamina.cli.expectations import check_expectations
from lamina.cli.reporting import exit_status, read_input, report, write_output
from lamina.ir.errors import suggestion
from lamina.rewrite.passes import find_pass, pass_names
from lamina.rewrite.pipeline import Nested, Step, parse_pipeline, run_pipeline
from lamina.text import parse_module, print_op, room_for_ir

_SPLIT_MARKER = "// -----"
_SWITCHES = {
    "allow-unregistered-dialect": "Keep ops, types and attributes of unknown dialects",
    "split-input-file": f"Treat each part between '{_SPLIT_MARKER}' lines as a file of its own",
    "verify-diagnostics": "Succeed only if the errors match the 'expected-error' comments",
    "mlir-print-op-generic": "Print the generic form",
    "mlir-print-ir-before-all": "Print the IR to standard error before each pass",
    "mlir-print-ir-after-all": "Print the IR to standard error after each pass",
    "mlir-timing": "Print the time that each pass took to standard error",
    "help": "Show this text",
}
_VALUED = {
    "o": "Write to this file, not to standard output",
    "pass-pipeline": "Passes in nested form, such as 'builtin.module(func.func(cse))'",
}


class Invocation:
    """A command line. Flags take one dash or two, and passes run in the order given."""

    def __init__(self, arguments: Sequence[str]) -> None:
        self.switches: set[str] = set()
        self.values: dict[str, str] = {}
        self.pipeline: list[Step | Nested] = []
        self.nanoseconds: Counter[str] = Counter()
        inputs, words, passes = [], iter(arguments), pass_names()
        for word in words:
            name, equals, value = word.removeprefix("-").removeprefix("-").partition("=")
            if word == "-" or not word.startswith("-"):
                inputs.append(word)
            elif name in _SWITCHES:
                self.switches.update([name] * (value.lower() not in ("false", "0")))
            elif name in _VALUED:
                self.values[name] = value if equals else next(words, "")
            elif name in passes:
                self.pipeline.append(Step.named(name, value))
            else:
                advice = suggestion(name, [*_SWITCHES, *_VALUED, *passes])
                raise ir.Error(f"lamina-opt has no flag or pass '{name}'{advice}")
        if len(inputs) > 1:
            raise ir.Error(f"lamina-opt reads one file, but was given {' and '.join(inputs)}")
        self.input = inputs[0] if inputs else "-"
        if "pass-pipeline" in self.values:
            self._take_pipeline(self.values["pass-pipeline"])

    def _take_pipeline(self, text: str) -> None:
        if self.pipeline:
            raise ir.Error("-pass-pipeline cannot be combined with passes that are given as flags")
        match parse_pipeline(text):
            case [Nested("builtin.module" | "any", steps)]:
                self.pipeline += steps
            case _:
                raise ir.Error("a pass pipeline must be wrapped in 'builtin.module(...)'")

    def process(self, source: ir.Source) -> str:
        if "verify-diagnostics" not in self.switches:
            return self._optimize(source)
        try:
            output = self._optimize(source)
        except ir.Error as error:
            check_expectations(source, error)
            return ""
        check_expectations(source, None)
        return output

    @room_for_ir()
    def _optimize(self, source: ir.Source) -> str:
        module = parse_module(
            source, allow_unregistered="allow-unregistered-dialect" in self.switches
        )
        verify(module)
        run_pipeline(module, self.pipeline, observer=self._observe)
        return self._print(module) + "\n"

    def _print(self, op: ir.Op) -> str:
        return print_op(op, generic="mlir-print-op-generic" in self.switches)

    @contextmanager
    def _observe(self, step: Step, op: ir.Op) -> Iterator[None]:
        def dump(when: str) -> None:
            if f"mlir-print-ir-{when.lower()}-all" in self.switches:
                print(
                    f"// -----// IR Dump {when} {name} //----- //\n{self._print(op)}",
                    file=sys.stderr,
                )

        name = step.definition.name
        dump("Before")
        start = time.perf_counter_ns()
        yield
        self.nanoseconds[name] += time.perf_counter_ns() - start
        dump("After")


def split_source(source: ir.Source) -> Iterator[ir.Source]:
    """The parts between marker lines, which keep their line numbers."""
    line = source.first_line
    for text in re.split(rf"{_SPLIT_MARKER}(?![-/])", source.text):
        yield ir.Source(text, source.name, line)
        line += text.count("\n")


def _help() -> str:
    lines = ["Usage: lamina-opt [FLAG | PASS]... [FILE]", "", "Flags:"]
    lines += (f"  -{name:<32} {text}" for name, text in (_VALUED | _SWITCHES).items())
    lines += "", "Passes, with options as in -name='option=value flag':"
    for definition in map(find_pass, pass_names()):
        lines.append(f"  -{definition.name:<32} {definition.summary}")
        lines += (f"      {option}" for option in definition.option_types)
    return "\n".join(lines) + "\n"


def _run(arguments: Sequence[str]) -> int:
    announce_builtin_passes()
    invocation = Invocation(arguments)
    if "help" in invocation.switches:
        write_output("-", _help())
        return 0
    source, outputs, status = read_input(invocation.input), [], 0
    for part in split_source(source) if "split-input-file" in invocation.switches else [source]:
        try:
            outputs.append(invocation.process(part))
        except ir.Error as error:
            report(error)
            outputs.append("")
            status = 1
    destination = invocation.values.get("o", "-")
    if status == 0 or destination == "-":
        write_output(destination, f"{_SPLIT_MARKER}\n".join(outputs))
    if "mlir-timing" in invocation.switches:
        for name, nanoseconds in invocation.nanoseconds.items():
            print(f"{nanoseconds / 1e9:10.4f} s  {name}", file=sys.stderr)
    return status


def main(arguments: Sequence[str] | None = None) -> int:
    return exit_status(lambda: _run(sys.argv[1:] if arguments is None else arguments))
