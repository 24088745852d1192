"""Conversions to lower-level dialects, one to a module, ending in the llvm dialect."""
