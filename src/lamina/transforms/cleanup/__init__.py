"""Dialect-independent cleanups: canonicalization, CSE and the like."""
