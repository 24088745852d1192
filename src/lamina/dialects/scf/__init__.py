"""The scf dialect: structured control flow."""

from lamina.dialects.scf.branches import ExecuteRegion, If, IndexSwitch, Yield
from lamina.dialects.scf.loops import Condition, For, While
from lamina.dialects.scf.parallel import Forall, InParallel, Parallel, Reduce, ReduceReturn

__all__ = [
    "Condition",
    "ExecuteRegion",
    "For",
    "Forall",
    "If",
    "InParallel",
    "IndexSwitch",
    "Parallel",
    "Reduce",
    "ReduceReturn",
    "While",
    "Yield",
]
