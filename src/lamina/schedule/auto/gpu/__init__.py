"""The automatic schedule for GPUs: linalg ops as `gpu.launch`, with buffers on the device."""
