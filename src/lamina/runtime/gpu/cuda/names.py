"""The names of kernels in PTX."""

import re

#: The names that ptxas reserves or rejects.
_RESERVED = re.compile(r"WARP_SZ|vprintf|malloc|free|__\w*|\d\w*|_?")


def entry_name(name: str) -> str:
    """Escape a kernel's name as a PTX identifier.

    An unreserved name of letters, digits and underscores is unchanged. Distinct names stay
    distinct.
    """
    escaped = re.sub(
        rb"\W", lambda found: b"$" + found[0].hex().encode(), name.encode(errors="surrogateescape")
    )
    return (
        "$k" * bool(_RESERVED.fullmatch(name) or not re.match(rb"[A-Za-z_]", escaped))
        + escaped.decode()
    )
