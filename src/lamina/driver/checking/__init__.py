"""Finding the first pass that changes what a program does."""
