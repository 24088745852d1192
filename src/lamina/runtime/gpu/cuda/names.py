"""The names of kernels in PTX."""

import re

#: ptxas takes these for its own.
_RESERVED = re.compile(r"WARP_SZ|vprintf|malloc|free|__\w*|\d\w*|_?")


def entry_name(name: str) -> str:
    """A name of letters, digits and underscores stays. No two names give the same result."""
    escaped = re.sub(
        rb"\W", lambda found: b"$" + found[0].hex().encode(), name.encode(errors="surrogateescape")
    )
    return (
        "$k" * bool(_RESERVED.fullmatch(name) or not re.match(rb"[A-Za-z_]", escaped))
        + escaped.decode()
    )
