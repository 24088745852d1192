"""Simplifying and lowering `bufferization.dealloc`, which programs and upstream's passes write."""

from lamina import ir
from lamina.analysis.aliasing import Aliasing
from lamina.dialects import bufferization, func
from lamina.rewrite import define_pass, replace
from lamina.transforms.memory.free import flags
from lamina.transforms.memory.free.flags import Flag

#: For each operand that a dealloc frees, whether it aliases each earlier such operand, and each
#: retained operand. None means that this is only known at run time.
_Relations = list[tuple[list[bool | None], list[bool | None]]]


def _relations(function: func.Func) -> dict[bufferization.Dealloc, _Relations]:
    ops = list(function.collect(bufferization.Dealloc))
    if not ops:
        return {}
    aliasing = Aliasing(function)

    def relation(a: ir.Value, b: ir.Value) -> bool | None:
        is_same = aliasing.base(a) is aliasing.base(b)
        return True if is_same else None if aliasing.may_alias(a, b) else False

    return {
        op: [
            (
                [relation(v, other) for other in op.memrefs[:i]],
                [relation(v, other) for other in op.retained],
            )
            for i, v in enumerate(op.memrefs)
        ]
        for op in ops
    }


@define_pass("buffer-deallocation-simplification")
def simplify_deallocations(root: ir.Op) -> None:
    """Split each bufferization.dealloc by what is known of aliasing, to spare run-time checks."""
    for function in root.collect(func.Func):
        for op, relations in _relations(function).items():
            _simplify(op, relations)


def _simplify(op: bufferization.Dealloc, relations: _Relations) -> None:
    b = ir.Builder.before(op)
    updated: list[Flag] = [False] * len(op.retained)
    groups: list[set[int]] = []
    for index, (earlier, retained) in enumerate(relations):
        if True in retained and None not in retained and earlier.count(None) == 0:
            for position in (position for position, same in enumerate(retained) if same):
                updated[position] = flags.either(b, updated[position], op.conditions[index])
            continue
        related = [group for group in groups if any(earlier[other] is not False for other in group)]
        groups = [group for group in groups if group not in related] + [{index}.union(*related)]
    for group in map(sorted, groups):
        kept = [
            p
            for p in range(len(op.retained))
            if any(relations[i][1][p] is not False for i in group)
        ]
        parts = (
            [op.memrefs[i] for i in group],
            [op.conditions[i] for i in group],
            [op.retained[p] for p in kept],
        )
        for position, result in zip(
            kept, b.insert(bufferization.Dealloc(*parts)).results, strict=True
        ):
            updated[position] = flags.either(b, updated[position], result)
    replace(op, [flags.as_value(b, flag) for flag in updated])


@define_pass("bufferization-lower-deallocations")
def lower_deallocations(root: ir.Op) -> None:
    """Rewrite each bufferization.dealloc as memref.dealloc ops, under conditions."""
    for function in root.collect(func.Func):
        for op, relations in _relations(function).items():
            _lower(op, relations)


def _lower(op: bufferization.Dealloc, relations: _Relations) -> None:
    b = ir.Builder.before(op)
    updated: list[Flag] = [False] * len(op.retained)
    frees = []
    for buffer, condition, (earlier, retained) in zip(
        op.memrefs, op.conditions, relations, strict=True
    ):
        is_spared: Flag = False
        for other, its_condition, known in zip(op.memrefs, op.conditions, earlier, strict=False):
            same = flags.same_allocation(b, buffer, other) if known is None else known
            is_spared = flags.either(b, is_spared, flags.both(b, same, its_condition))
        for position, known in enumerate(retained):
            same = (
                flags.same_allocation(b, buffer, op.retained[position]) if known is None else known
            )
            updated[position] = flags.either(b, updated[position], flags.both(b, same, condition))
            is_spared = flags.either(b, is_spared, same)
        frees.append((buffer, flags.both(b, condition, flags.negated(b, is_spared))))
    for buffer, is_freed in frees:
        flags.free(b, buffer, is_freed)
    replace(op, [flags.as_value(b, flag) for flag in updated])
