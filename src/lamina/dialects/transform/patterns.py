"""`apply_patterns`, and the base of the ops that name the sets of rules in it.

Each such op is declared beside its rules, in the module that `registry.EXTENSIONS` names.
"""

from collections.abc import Mapping
from types import new_class
from typing import Any, ClassVar

from lamina import ir
from lamina.dialects.transform.base import Targeted
from lamina.spec import Body, Flag, NoTerminator, OpDef

PREFIX = "transform.apply_patterns."


class PatternSet(OpDef):
    #: As for `TransformOp`.
    inert: ClassVar[Mapping[str, str]] = {}
    syntax = "attr-dict"


class ApplyPatterns(Targeted, NoTerminator, name="transform.apply_patterns"):
    """Applies the sets' rules within each target, until none applies."""

    apply_cse = Flag()
    patterns = Body("at most one")
    syntax = "`to` $target $patterns attr-dict `:` type($target)"

    @property
    def sets(self) -> list[ir.Op]:
        return [op for block in self.patterns.blocks for op in block.ops]

    def verify(self) -> None:
        for op in self.sets:
            if not isinstance(op, PatternSet):
                raise op.error("does not name a set of patterns")


def declare(name: str, spelled: bool = True, **options: Any) -> type[PatternSet]:
    """The options are written as `key = value` if `spelled`, and else in the dictionary."""
    clauses = " | ".join(f"`{key}` `=` ${key}" for key in options)
    body = options | ({"syntax": f"oilist({clauses}) attr-dict"} if options and spelled else {})
    return new_class(
        name, (PatternSet,), {"name": PREFIX + name}, lambda fields: fields.update(body)
    )
