"""The Vulkan back end: each kernel becomes a compute shader in WGSL, which wgpu runs."""

from typing import TYPE_CHECKING

from lamina import ir
from lamina.backends.gpu.interface import Backend, Device
from lamina.backends.vulkan.device import VulkanDevice, adapters
from lamina.backends.vulkan.shaders import encode

if TYPE_CHECKING:
    from lamina.dialects import gpu
    from lamina.spec import SymbolTable


class Vulkan(Backend):
    def lower(self, container: "SymbolTable", reports_failures: bool) -> None:
        from lamina.backends.vulkan.threads import REPORTED
        from lamina.dialects import cf, gpu

        for module in container.collect(gpu.Module) if reports_failures else ():
            for op in module.collect(cf.Assert):
                ir.set_attr(op, REPORTED, ir.UNIT)
        super().lower(container, reports_failures)

    def compile(self, module: "gpu.Module") -> bytes:
        from lamina.backends.vulkan.translation import translate

        return encode(map(translate, module.kernels))

    def open(self, index: int) -> Device:
        if not 0 <= index < len(found := adapters()):
            raise ir.Error(f"there is no Vulkan device {index}: this machine has {len(found)}")
        return VulkanDevice(found[index])

    def describe(self) -> str:
        return str(adapters()[0].info["device"])


BACKEND = Vulkan()
