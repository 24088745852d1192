"""Freeing buffers, on any control flow.

At run time each heap buffer has one owner: a value whose flag is true. Other values borrow, and
keep their possible owners alive. `origins` says where buffers come from, `ownership` decides who
hands over to whom and where each owner dies, and `emitter` writes the flags and frees that are
needed. Buffers whose life cannot be followed, such as stored ones, go to a `pool`.
"""
