"""How deep input may nest, and the interpreter settings that work on large IR needs."""

import gc
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager

MAX_REGION_DEPTH = 1024
#: For types, attributes and affine expressions, whose recursion does use the C stack.
MAX_TERM_DEPTH = 200
MAX_NUMBER_LENGTH = 3000
_FRAMES_PER_REGION = 16

_lock = threading.Lock()
_saved: list[tuple[int, bool]] = []


@contextmanager
def room_for_ir() -> Iterator[None]:
    """Allows recursion over nested regions and pauses the collector, which halves parse time.

    Both are restored when the last of any nested or concurrent users leaves.
    """
    with _lock:
        _saved.append((sys.getrecursionlimit(), gc.isenabled()))
        sys.setrecursionlimit(_saved[0][0] + MAX_REGION_DEPTH * _FRAMES_PER_REGION)
        gc.disable()
    try:
        yield
    finally:
        with _lock:
            limit, collecting = _saved.pop()
            sys.setrecursionlimit(limit)
            if collecting:
                gc.enable()
