"""Runs parallel loops on the thread pool of the runtime's `library/pool.ll`."""
