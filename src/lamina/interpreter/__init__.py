"""The reference semantics of each op, with a checked heap."""
