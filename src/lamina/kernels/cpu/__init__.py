"""Kernels for processors: register tiles, packed panels and threads."""
