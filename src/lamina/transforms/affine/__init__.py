"""Restructuring affine loops. A change is refused unless `ranges.dependences` shows it legal."""
