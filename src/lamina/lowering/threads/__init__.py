"""Parallel loops on the pool of `library/pool.ll`."""
