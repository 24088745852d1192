"""Generates LLVM IR, PTX and WGSL from lowered modules, and links the results."""
