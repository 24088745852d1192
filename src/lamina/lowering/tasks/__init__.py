"""Lowers the async dialect, from tasks down to calls of the runtime's `library/tasks.ll`."""
