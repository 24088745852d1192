"""Lowers vectors with two scalable dimensions to tiles of SME's ZA array, then to intrinsics."""
