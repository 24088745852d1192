"""Lowers the gpu dialect to host code, to requests to a device, and to code for NVIDIA GPUs."""
