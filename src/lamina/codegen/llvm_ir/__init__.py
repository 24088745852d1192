"""Writes a module of the llvm dialect as LLVM IR that suits its target."""
