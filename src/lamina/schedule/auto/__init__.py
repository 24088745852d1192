"""The automatic schedule: it groups ops into kernels, and makes a plan for each."""
