"""Bufferization, and the passes that place, reuse and free buffers."""
