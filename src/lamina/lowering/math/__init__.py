"""Rewrites arithmetic that a machine lacks in terms of arithmetic that it has."""
