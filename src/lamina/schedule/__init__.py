"""What decides which transformations to apply: the automatic schedule."""
