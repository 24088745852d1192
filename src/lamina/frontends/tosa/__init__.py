"""TOSA, lowered to linalg through the tensor builder."""
