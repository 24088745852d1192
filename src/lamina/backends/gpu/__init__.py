"""The back ends that run the kernels of the gpu dialect."""
