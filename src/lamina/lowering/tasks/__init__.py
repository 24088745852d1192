"""The async dialect, from tasks to calls of `backends/runtime/tasks.ll`."""
