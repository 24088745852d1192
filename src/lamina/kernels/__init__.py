"""Emits the code of one kernel from its plan. The `schedule` package makes the plans."""
