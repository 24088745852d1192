"""Coalescing the outer loops of very deep nests, whose compile time in LLVM is cubic in depth."""

from lamina import ir
from lamina.dialects import scf
from lamina.rewrite import define_pass
from lamina.spec import ConstantLike
from lamina.transforms.affine.normal_forms import coalesce

#: The innermost loops are kept, so the divisions that recover the outer induction variables run
#: rarely.
_MAX_DEPTH, _KEPT_LEVELS = 8, 4


def _nest(outer: scf.For) -> list[scf.For]:
    """Return the perfect nest that starts at a loop. Constants may lie between its loops."""
    nest = [outer]
    while True:
        ops = [op for op in nest[-1].body.entry.ops[:-1] if not isinstance(op, ConstantLike)]
        if len(ops) != 1 or not isinstance(ops[0], scf.For):
            return nest
        nest.append(ops[0])


@define_pass("coalesce-deep-nests")
def coalesce_deep_nests(root: ir.Op) -> None:
    """Merge the outer loops of each perfect nest that has over 8 loops of unknown length."""
    seen = set[scf.For]()
    for outer in list(root.collect(scf.For)):
        if outer in seen:
            continue
        seen.update(nest := _nest(outer))
        if sum(loop.trip_count is None for loop in nest) > _MAX_DEPTH:
            with ir.Attempt():
                for op in (x for loop in nest[:-1] for x in loop.body.entry.ops):
                    if isinstance(op, ConstantLike):
                        ir.move_before(op, outer)
                coalesce(outer, len(nest) - _KEPT_LEVELS)
