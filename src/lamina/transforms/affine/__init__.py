"""Restructuring affine loops. Each change is legal by `ranges.dependences`, or is refused."""
