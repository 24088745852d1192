"""Adds the code that detects and reports faults at run time."""
