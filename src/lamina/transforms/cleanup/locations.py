"""The `strip-debuginfo` pass."""

from lamina import ir
from lamina.rewrite import define_pass


@define_pass("strip-debuginfo")
def strip_locations(root: ir.Op) -> None:
    """Make the location of each op and block argument unknown."""
    for op in root.walk():
        op.loc = ir.UNKNOWN
        for block in (block for region in op.regions for block in region.blocks):
            block.argument_locs = {}
