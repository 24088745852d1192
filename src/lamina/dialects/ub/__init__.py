"""The ub dialect."""

from lamina.dialects.ub.ops import POISON, Poison, PoisonAttr, Unreachable, is_poison

__all__ = ["POISON", "Poison", "PoisonAttr", "Unreachable", "is_poison"]
