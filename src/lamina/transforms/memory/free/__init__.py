"""Ownership-based buffer deallocation, for any control flow.

At run time each heap buffer has one owner: a value whose ownership flag is true. Other values
borrow the buffer, and keep its possible owners alive. `origins` finds where buffers come from,
`ownership` decides where ownership is transferred and where each owner dies, and `emitter` inserts
the flags and frees that are needed. A buffer whose lifetime cannot be tracked, such as one stored
in another buffer, goes to a `pool` that is freed when a function returns.
"""
