"""NVIDIA's devices: PTX from LLVM, loaded and launched through the driver."""

from typing import TYPE_CHECKING

from lamina.backends.gpu.interface import Backend, Device

if TYPE_CHECKING:
    from lamina.dialects import gpu
    from lamina.spec import SymbolTable


class Cuda(Backend):
    def lower(self, container: "SymbolTable", reports_failures: bool) -> None:
        from lamina.lowering.gpu.to_nvvm import number_assertions

        if not reports_failures:
            number_assertions(container)
        super().lower(container, reports_failures)

    def compile(self, module: "gpu.Module") -> bytes:
        from lamina.backends.cuda.ptx import compile_for_device

        return compile_for_device(module)

    def open(self, index: int) -> Device:
        from lamina.backends.cuda.device import CudaDevice

        return CudaDevice(index)

    def describe(self) -> str:
        from lamina.backends.cuda.driver import device_name

        return device_name(0)


BACKEND = Cuda()
