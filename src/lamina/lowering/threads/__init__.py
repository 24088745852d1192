"""Parallel loops on the pool of `backends/runtime/pool.ll`."""
