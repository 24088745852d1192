"""The `canonicalize` pass."""

from functools import partial
from typing import Annotated, Literal

from lamina import ir
from lamina.rewrite import CANONICAL, Inert, apply_greedily, define_pass
from lamina.transforms.cleanup.regions import simplify_regions


@define_pass("canonicalize")
def canonicalize(
    root: ir.Op,
    *,
    max_iterations: int = 10,
    region_simplify: Literal["disabled", "normal", "aggressive"] = "normal",
    test_convergence: bool = False,
    top_down: Annotated[bool, Inert("Lamina visits ops in one order")] = True,
) -> None:
    """Fold ops, apply each dialect's canonical rules, and erase what is dead.

    Normal region simplification erases unreachable blocks and dead block arguments. Aggressive
    also merges identical blocks and drops redundant arguments. With `test-convergence`, it is an
    error if more is left to do.
    """
    simplify = partial(simplify_regions, merge_blocks=region_simplify == "aggressive")
    if region_simplify != "disabled":
        simplify(root)  # This comes first, since in unreachable code an op may be its own operand.
    between_sweeps = None if region_simplify == "disabled" else simplify
    rewrite = partial(apply_greedily, root, CANONICAL, between_sweeps=between_sweeps)
    rewrite(max_sweeps=max_iterations if max_iterations >= 0 else 2**63 - 1)
    if test_convergence and rewrite(max_sweeps=1):
        raise root.error(f"is not yet canonical after {max_iterations} iterations")
