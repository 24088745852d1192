"""The `control-flow-sink` pass."""

from lamina import ir
from lamina.analysis.effects import has_no_effects
from lamina.dialects import scf
from lamina.dialects._structured import Conditional
from lamina.rewrite import define_pass


def _only_arm(op: ir.Op) -> ir.Block | None:
    """Return the arm of a later conditional in which all uses of an op's results lie."""
    arms = set()
    for user in (user for result in op.results for user in result.users):
        holder = op.block.ancestor_of(user)
        blocks = (
            [x.first for x in holder.regions]
            if isinstance(holder, Conditional | scf.IndexSwitch)
            else []
        )
        arms.add(next((block for block in blocks if block and block.ancestor_of(user)), None))
    return arms.pop() if len(arms) == 1 else None


@define_pass("control-flow-sink")
def sink(root: ir.Op) -> None:
    """Move each op without effects into the one arm of a conditional that uses it."""
    for op in reversed(root.walk()[1:]):
        while has_no_effects(op) and (arm := _only_arm(op)):
            if any(user.dialect == "affine" for result in op.results for user in result.users):
                break  # Inside the arm, the result would not be a valid affine symbol.
            ir.edit.move(op, arm, arm.first)
