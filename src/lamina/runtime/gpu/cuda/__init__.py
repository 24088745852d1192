"""NVIDIA's devices, through their driver."""

from lamina.runtime.gpu.cuda.device import CudaDevice
from lamina.runtime.gpu.cuda.driver import device_name
from lamina.runtime.gpu.interface import Device


def open_device(index: int) -> Device:
    return CudaDevice(index)


def describe() -> str:
    return device_name(0)
