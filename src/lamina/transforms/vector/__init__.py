"""Transformations of vector ops."""
