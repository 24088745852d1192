"""Loads compiled code, calls it, and passes arrays in and out. It imports no compiler stage."""
