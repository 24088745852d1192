"""What the `lamina` package offers to Python programs."""
