"""The automatic schedule of loop nests. It keeps every bit of their results."""
