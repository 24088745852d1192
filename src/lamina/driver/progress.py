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
    """Show the elapsed time on standard error during a slow block, and erase the line after it.

    Nothing is shown unless standard error is a terminal.
    """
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
