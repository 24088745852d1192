"""Transformations within the gpu dialect."""
