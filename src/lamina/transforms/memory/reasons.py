"""Records why an allocation or a copy exists.

The reason is stored in the op's location, because rewrites preserve locations.
"""

from lamina import ir
from lamina.ir.location import FusedLoc

#: The prefix of a reason that describes how a kernel was scheduled.
KERNEL_NOTE = "kernel: "
_KEY = "lamina.reason"


class _ExplainedLoc(ir.SourceLoc):
    __slots__ = ("reason",)

    def __init__(self, loc: ir.SourceLoc, reason: str) -> None:
        super().__init__(loc.source, loc.offset)
        self.written = loc.written
        self.reason = reason


def explained(loc: ir.Location, reason: str) -> ir.Location:
    """Return a location for the same source position that also carries `reason`."""
    if isinstance(loc, ir.SourceLoc):
        return _ExplainedLoc(loc, reason)
    return FusedLoc((loc,), ir.DictAttr.of({_KEY: ir.StringAttr(reason)}))


def because(b: ir.Builder, reason: str) -> ir.Builder:
    """Return a builder at the same insertion point whose new ops carry `reason`."""
    return ir.Builder(b.block, b.anchor, explained(b.loc, reason))


def reason_of(op: ir.Op) -> str | None:
    return reason_at(op.loc)


def reason_at(loc: ir.Location) -> str | None:
    if isinstance(loc, FusedLoc) and isinstance(loc.metadata, ir.DictAttr):
        reason = loc.metadata.mapping.get(_KEY)
        return reason.value if isinstance(reason, ir.StringAttr) else None
    return loc.reason if isinstance(loc, _ExplainedLoc) else None
