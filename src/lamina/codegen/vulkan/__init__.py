"""Compiles each kernel to a compute shader in WGSL."""
