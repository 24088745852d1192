"""The `canonicalize` pass."""

from lamina import ir
from lamina.rewrite import CANONICAL, apply_greedily, define_pass


@define_pass("canonicalize")
def canonicalize(root: ir.Op, *, max_iterations: int = 10) -> None:
    """Fold ops, apply each dialect's canonical rules, and erase what is dead."""
    apply_greedily(root, CANONICAL, max_sweeps=max_iterations)
