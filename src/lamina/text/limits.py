"""How deep input may nest, and the interpreter settings that work on large IR needs."""

import gc
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager

from lamina import ir
from lamina.text.float_mode import default_float_mode

MAX_REGION_DEPTH = 1024
#: For types, attributes and affine expressions, whose recursion does use the C stack.
MAX_TERM_DEPTH = 200
MAX_NUMBER_LENGTH = 3000
MAX_RANK = 256
#: All uses of aliases may stand for this many characters, and so many more for each of the file.
MAX_ALIAS_TEXT, MAX_ALIAS_GROWTH = 2**24, 100
_FRAMES_PER_REGION = 16

_lock = threading.Lock()
_saved: list[tuple[int, bool]] = []


@contextmanager
def raised_recursion_limit(loc: ir.Location = ir.UNKNOWN) -> Iterator[None]:
    """Allows recursion over nested regions and pauses the collector, which halves parse time.

    Both are restored when the last of any nested or concurrent users leaves. Running out of
    memory or of stack is an error at `loc`.
    """
    with _lock:
        _saved.append((sys.getrecursionlimit(), gc.isenabled()))
        sys.setrecursionlimit(_saved[0][0] + MAX_REGION_DEPTH * _FRAMES_PER_REGION)
        gc.disable()
    try:
        with default_float_mode():
            yield
    except MemoryError:
        raise ir.Error("this program needs more than the limit of memory allows", loc) from None
    except RecursionError as error:
        raise ir.Error("this program nests past the limit of Python's stack", loc) from error
    finally:
        with _lock:
            limit, collecting = _saved.pop()
            sys.setrecursionlimit(limit)
            if collecting:
                gc.enable()
