"""MLIR's binary format. Versions 0 to 6 are read, and version 6 is written."""
