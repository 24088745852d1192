"""A line on the terminal that shows that a long compilation goes on."""

import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

QUIET_SECONDS, _TICK_SECONDS = 2.0, 0.25
_CLEAR_LINE = "\r\x1b[K"


@contextmanager
def progress(activity: str) -> Iterator[None]:
    """The line is gone when the block ends. Where standard error is no terminal, it never shows."""
    stream, start, finished = sys.stderr, time.monotonic(), threading.Event()
    if stream is None or stream.closed or not stream.isatty():
        yield
        return

    def show() -> None:
        if finished.wait(QUIET_SECONDS):
            return
        while not finished.is_set():
            line = f"{_CLEAR_LINE}{activity}: {time.monotonic() - start:.0f} s"
            print(line, end="", file=stream, flush=True)
            finished.wait(_TICK_SECONDS)
        print(_CLEAR_LINE, end="", file=stream, flush=True)

    (thread := threading.Thread(target=show, daemon=True)).start()
    try:
        yield
    finally:
        finished.set()
        thread.join()
