"""`lamina import`: writes a model as linalg on tensors, which then runs without its framework."""

import argparse
import os

from lamina import ir
from lamina.api.module import load
from lamina.cli.reporting import read_program, write_output
from lamina.ir.sources import Model
from lamina.text import print_op
from lamina.text.bytecode.writer import bytecode_of


def main(options: argparse.Namespace) -> int:
    if options.output.lower().endswith(".pt2"):
        raise ir.Error(f"cannot write '{options.output}': name a .mlirbc or a .mlir file")
    if options.file != "-" and os.path.realpath(options.file) == os.path.realpath(options.output):
        raise ir.Error(f"'{options.file}' would be overwritten: give the output another name")
    source = read_program(options.file)
    if options.output.lower().endswith(".mlirbc"):
        write_output(options.output, bytecode_of(load(source)))
    else:
        write_output(options.output, print_op(load(source), locations=isinstance(source, Model)))
    return 0
