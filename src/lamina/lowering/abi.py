"""The numbers that lowered code, the runtime and Python agree on."""

#: The seats of the pool.
MOST_THREADS = 256
