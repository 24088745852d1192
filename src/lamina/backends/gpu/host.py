"""The back end that runs kernels on this processor, as part of the program."""

from typing import TYPE_CHECKING

from lamina.backends.gpu.interface import Runner

if TYPE_CHECKING:
    from lamina.spec import SymbolTable


class Host(Runner):
    def lower(self, container: "SymbolTable", reports_failures: bool) -> None:
        from lamina.lowering.gpu.emulation import emulate_kernels, emulate_memory

        emulate_kernels(container, reports_failures)
        emulate_memory(container)

    def describe(self) -> str:
        return "this processor, with subgroups of 32"


BACKEND = Host()
