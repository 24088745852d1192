"""Rewrites of arithmetic in terms of simpler arithmetic."""
