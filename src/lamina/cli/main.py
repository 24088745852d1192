"""`lamina`: reads the command line, and loads the one command that it names."""

import argparse
import importlib
import keyword
import sys
from collections.abc import Sequence

from lamina.cli.flags import PLUGIN_FLAGS, load_plugins
from lamina.cli.reporting import exit_status, version_text


def _positive(text: str) -> int:
    if not text.isdecimal() or not int(text):
        raise argparse.ArgumentTypeError(f"'{text}' is not a positive integer")
    return int(text)


def _add_entry_options(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "-e", "--entry", metavar="NAME", help="the function to run (default: main, or the only one)"
    )
    add(
        "--input",
        action="append",
        default=[],
        metavar="X",
        help="the next argument: a .npy, .mtx or .tns file, or a number",
    )
    add("--random", action="store_true", help="draw the arguments that --input does not give")


def _add_compiler_options(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--as-written", action="store_true", help="insert no frees")
    add("--schedule", metavar="FILE", help="apply this transform script first")
    add("--strict-order", action="store_true", help="sum floats in the written order, without FMA")
    add("--threads", type=_positive, metavar="N", help="the most threads to use (default: all)")
    add("--target", default="host", help="host (the default), or one that `lamina targets` lists")
    add("--gpu", metavar="B", help="run kernels on cuda, vulkan or host (default: LAMINA_GPU)")


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        "lamina", description="Runs models and MLIR as fast native code."
    )
    parser.add_argument("--version", action="store_true", help="print Lamina's version")
    commands = parser.add_subparsers(dest="command", metavar="COMMAND")

    def command(name: str, text: str) -> argparse.ArgumentParser:
        new = commands.add_parser(name, help=text, description=text, allow_abbrev=False)
        new.add_argument(
            "file", metavar="FILE", help="a .mlir, .mlirbc or .pt2 file, or - for standard input"
        )
        spellings = (f"--{flag}" for flag in PLUGIN_FLAGS)
        new.add_argument(*spellings, metavar="PLUGIN", help="a Python file or module to load first")
        return new

    _add_entry_options(run := command("run", "Compile a file and run one of its functions."))
    add = run.add_argument
    add(
        "--output",
        action="append",
        default=[],
        metavar="Y.npy",
        help="where the next result goes (or .mtx, .tns); without this, results are printed",
    )
    add("--sanitize", action="store_true", help="report leaks and each misuse of memory")
    add("--interpret", action="store_true", help="use the reference interpreter")
    _add_compiler_options(run)
    add("--vector-bits", type=_positive, metavar="N", help="the length of SVE and SME vectors")
    add("--no-cache", action="store_true", help="neither reuse nor store compiled code")
    add("--time", action="store_true", help="print the time of compiling and of a call")
    add("--profile", action="store_true", help="print the time and the speed of each kernel")

    build = command("build", "Compile a file ahead of time, and write a C header for it.")
    add = build.add_argument
    add("-o", dest="output", required=True, metavar="OUT", help="a .o, .so, .s, .ll or .ptx file")
    add("--header", metavar="FILE", help="where the header goes (default: OUT, ending in .h)")
    add("--prefix", default="", metavar="P", help="put this before each exported name")
    _add_compiler_options(build)

    text = "List what this machine can run, natively or emulated, and what it lacks for the rest."
    commands.add_parser("targets", help=text, description=text)

    text = "Name the first pass that changes the result, or the first op that departs from PyTorch."
    _add_entry_options(check := command("check", text))
    check.add_argument(
        "passes",
        nargs="*",
        metavar="PASS",
        help="as lamina-opt takes them (default: those of lamina run)",
    )

    explain = command("explain", "Say how each kernel is planned, and what is allocated and why.")
    _add_entry_options(explain)
    explain.add_argument("--no-run", action="store_true", help="time no kernels for the page")
    _add_compiler_options(explain)
    explain.add_argument(
        "-o", dest="output", default="-", metavar="OUT", help="write here; a .html file gets a page"
    )

    add = command("import", "Write a model as linalg on tensors, with its weights.").add_argument
    add(
        "-o",
        dest="output",
        default="-",
        metavar="OUT",
        help="write here, to a .mlir or .mlirbc file",
    )

    add = command("upgrade", "Print a file of MLIR 14 to 21 as MLIR 22.").add_argument
    add("-o", dest="output", default="-", metavar="OUT", help="write here, which may be FILE")
    add("--allow-unregistered-dialect", action="store_true", help="keep ops of unknown dialects")
    return parser


def _with_inputs_joined(arguments: Sequence[str]) -> list[str]:
    """Join each `--input` to its value, since argparse would take -1e-3 or -inf for a flag."""
    words = iter(arguments)
    return [f"{word}={next(words, '')}" if word == "--input" else word for word in words]


def _run(arguments: Sequence[str]) -> int:
    parser = _parser()
    options, rest = parser.parse_known_args(_with_inputs_joined(arguments))
    if options.version:
        print(version_text(), end="")
        return 0
    if options.command is None:
        parser.print_help(sys.stderr)
        return 2
    if options.command == "check":
        # Passes may be written as flags, and argparse loses their order among the other words.
        options.passes = [word for word in arguments if word in options.passes or word in rest]
    elif rest:
        parser.error(f"unrecognized arguments: {' '.join(rest)}")
    load_plugins(arguments)
    name = options.command + "_" * keyword.iskeyword(options.command)
    status: int = importlib.import_module(f"lamina.cli.{name}").main(options)
    return status


def main(arguments: Sequence[str] | None = None) -> int:
    return exit_status(lambda: _run(sys.argv[1:] if arguments is None else arguments))
