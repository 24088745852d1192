"""The async dialect, from tasks to calls of `library/tasks.ll`."""
