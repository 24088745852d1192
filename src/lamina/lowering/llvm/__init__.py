"""Conversions of each dialect to the llvm dialect, and their shared helpers."""
