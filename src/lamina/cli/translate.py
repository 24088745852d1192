"""`lamina-translate`: prints a module of the llvm dialect as LLVM IR."""

import sys
from collections.abc import Sequence

from lamina import ir
from lamina.api.module import load
from lamina.cli.flags import Flags
from lamina.cli.reporting import exit_status, read_input, write_output
from lamina.codegen.llvm_ir.modules import translate
from lamina.targets.machine_code import normalized
from lamina.text import raised_recursion_limit

_VALUED = {"o": "Write to this file, not to standard output"}
_SWITCHES = {"mlir-to-llvmir": "Translate the llvm dialect to LLVM IR"}


@raised_recursion_limit()
def _run(arguments: Sequence[str]) -> int:
    flags = Flags("lamina-translate", arguments, _SWITCHES, _VALUED)
    if "help" in flags.switches:
        write_output("-", flags.help)
    elif "mlir-to-llvmir" in flags.switches:
        module = load(read_input(flags.input))
        if other := next((op for op in module.regions[0].entry.ops if op.dialect == "func"), None):
            raise other.error(
                "is not of the llvm dialect; lower it with lamina-opt -test-lower-to-llvm"
            )
        write_output(flags.value("o", "-"), normalized(translate(module)))
    else:
        raise ir.Error("name a translation; the one that exists is -mlir-to-llvmir")
    return 0


def main(arguments: Sequence[str] | None = None) -> int:
    return exit_status(lambda: _run(sys.argv[1:] if arguments is None else arguments))
