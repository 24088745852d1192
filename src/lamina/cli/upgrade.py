"""`lamina upgrade`: prints MLIR 14 to 21 as MLIR 22."""

from argparse import Namespace

from lamina.cli.reporting import read_input, write_output
from lamina.frontends.legacy.files import upgrade
from lamina.text import print_op


def main(options: Namespace) -> int:
    module = upgrade(read_input(options.file), options.allow_unregistered_dialect)
    write_output(options.output, print_op(module) + "\n")
    return 0
