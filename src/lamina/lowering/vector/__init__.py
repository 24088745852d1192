"""Rewrites vector ops as simpler ones, before they are converted to the llvm dialect."""
