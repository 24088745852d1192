"""Kernels for GPUs, as `gpu.launch` ops."""
