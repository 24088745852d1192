"""Analyses of indices and other integers: intervals, bounds, footprints and dependences."""
