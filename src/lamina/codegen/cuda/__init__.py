"""Compiles kernels to PTX, with LLVM."""
