"""The spellings and pass names of MLIR 14 to 21. Nothing else in Lamina knows of them."""
