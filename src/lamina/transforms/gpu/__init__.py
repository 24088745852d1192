"""Rewrites that keep to the gpu dialect."""
