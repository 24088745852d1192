"""Takes embedded scripts out of a program. It does not load the transform dialect."""

from lamina import ir
from lamina.rewrite import define_pass


@define_pass("test-transform-dialect-erase-schedule")
def erase_schedule(root: ir.Op) -> None:
    """Erase every transform script, applied or not."""
    modules = [root]
    while modules:
        for block in (block for region in modules.pop().regions for block in region.blocks):
            for op in reversed(block.ops):
                if op.name.startswith("transform."):
                    ir.edit.erase(op)
                elif op.name == "builtin.module":
                    modules.append(op)
