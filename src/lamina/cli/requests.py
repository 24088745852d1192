"""The compiler's options, from the flags that the commands share."""

import argparse

from lamina.driver.requests import Request, thread_count
from lamina.runtime.gpu.choice import asked_backend


def request_of(flags: argparse.Namespace) -> Request:
    return Request(
        thread_count(flags.threads),
        flags.target,
        getattr(flags, "sanitize", False),
        flags.as_written,
        flags.strict_order,
        asked_backend(flags.gpu),
        getattr(flags, "profile", False),
    )
