"""Loop-invariant code motion."""

from lamina import ir
from lamina.analysis.effects import is_pure
from lamina.build.assertions import is_check
from lamina.rewrite import define_pass
from lamina.spec import LoopLike, Terminator


@define_pass("loop-invariant-code-motion")
def hoist_invariant_code(root: ir.Op) -> None:
    """Move pure ops whose operands do not change out of their loops."""
    for loop in root.walk_inner_first():
        if isinstance(loop, LoopLike):
            hoist_out_of(loop)


def hoist_out_of(loop: LoopLike) -> None:
    """Move the pure, loop-invariant ops of a loop's body to just before the loop."""
    ops = [op for region in loop.loop_regions for block in region.blocks for op in block.ops]
    # An op that a run-time check guards must stay after that check, even if it is pure. The two
    # have the same location.
    checked = {op.loc for op in ops if is_check(op)}
    for op in (op for op in ops if op.loc not in checked):
        if isinstance(op, Terminator) or any(map(loop.defines, op.operands)) or not is_pure(op):
            continue
        if not any(map(loop.defines, op.captured_values())):
            ir.move_before(op, loop)
