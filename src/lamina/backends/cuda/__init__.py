"""NVIDIA's devices: PTX from LLVM, loaded and launched through the driver."""

from typing import TYPE_CHECKING

from lamina.backends.gpu.interface import Backend, Device

if TYPE_CHECKING:
    from lamina.dialects import gpu


class Cuda(Backend):
    def compile(self, module: "gpu.Module") -> bytes:
        from lamina.backends.cuda.ptx import compile_modules

        return compile_modules([module]).encode()

    def open(self, index: int) -> Device:
        from lamina.backends.cuda.device import CudaDevice

        return CudaDevice(index)

    def describe(self) -> str:
        from lamina.backends.cuda.driver import device_name

        return device_name(0)


BACKEND = Cuda()
