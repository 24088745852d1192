"""Rewrites of views and accesses of buffers."""
