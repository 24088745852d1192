"""From the llvm dialect to running code."""
