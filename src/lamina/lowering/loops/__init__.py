"""Lowers linalg and affine ops to scf loops, and those to branches."""
