"""Vulkan devices, through the wgpu package."""

from lamina import ir
from lamina.runtime.gpu.interface import Device
from lamina.runtime.gpu.vulkan.device import VulkanDevice, adapters


def open_device(index: int) -> Device:
    if not 0 <= index < len(found := adapters()):
        raise ir.Error(f"there is no Vulkan device {index}: this machine has {len(found)}")
    return VulkanDevice(found[index])


def describe() -> str:
    return str(adapters()[0].info["device"])
