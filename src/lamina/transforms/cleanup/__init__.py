"""Clean-ups that know only interfaces: canonicalization, CSE and the like."""
