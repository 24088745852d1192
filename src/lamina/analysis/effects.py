"""What an op does to memory, with all that is nested in it."""

from collections.abc import Iterator

from lamina import ir
from lamina.spec import Access, Effect, NoEffects, OpDef, RecursiveEffects, Symbol, Terminator

#: What an op is taken to do when nothing is known of it.
ANYTHING = Effect(Access.READ | Access.WRITE | Access.ALLOCATE | Access.FREE)


def _with_nested(op: ir.Op) -> Iterator[ir.Op]:
    pending = [op]
    while pending:
        yield (op := pending.pop())
        if isinstance(op, RecursiveEffects):
            pending += op.children()


def effects_of(op: ir.Op) -> Iterator[Effect]:
    for inner in _with_nested(op) if op.regions else (op,):
        effects = inner.effects() if isinstance(inner, OpDef) else None
        yield from (ANYTHING,) if effects is None else effects


def has_no_effects(op: ir.Op) -> bool:
    if isinstance(op, NoEffects) and not op.regions:
        return True
    return next(effects_of(op), None) is None


def only_reads(op: ir.Op) -> bool:
    return all(effect.access == Access.READ for effect in effects_of(op))


def is_pure(op: ir.Op) -> bool:
    """Whether the op may be moved, even to where it would not have run."""
    speculatable = all(
        isinstance(inner, OpDef) and inner.is_speculatable() for inner in _with_nested(op)
    )
    return speculatable and has_no_effects(op)


def is_dead(op: ir.Op) -> bool:
    """Whether erasing the op changes nothing."""
    return not op.is_used and is_needed_only_for_results(op)


def is_needed_only_for_results(op: ir.Op) -> bool:
    if isinstance(op, (Terminator, Symbol)):
        return False
    if isinstance(op, NoEffects) and not op.regions:
        return True
    effects = []
    for effect in effects_of(op):
        if effect.access != Access.READ:
            if effect.value is None or not (effect.value.owner is op or op.defines(effect.value)):
                return False
            effects.append(effect)
    # Writing to or freeing memory that the op itself allocated is invisible outside it.
    own = {effect.value for effect in effects if Access.ALLOCATE in effect.access}
    return all(effect.value in own for effect in effects)
