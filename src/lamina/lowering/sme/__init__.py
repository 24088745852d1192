"""From vectors with two scalable dimensions, through the tiles of ZA, to intrinsics."""
