"""Transformations that keep the level of the IR, and the passes that offer them."""
