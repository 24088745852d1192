"""Builds a program into a unit that C can call, with its header."""
