"""Decides which transformations to apply: the automatic schedule, or a transform script."""
