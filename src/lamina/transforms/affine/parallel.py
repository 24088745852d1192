"""Turning loops whose iterations are independent into `affine.parallel`."""

from lamina import ir
from lamina.dialects import affine, arith
from lamina.ranges.dependences import Dependences, MayAlias
from lamina.rewrite import replace
from lamina.transforms.affine.nests import refuse_if
from lamina.transforms.affine.vectorization import reductions_of


def require_parallel(loop: affine.For, may_alias: MayAlias) -> None:
    refuse_if(Dependences([loop], may_alias).carried_by(loop.induction_var))


def make_parallel(loop: affine.For) -> affine.Parallel:
    """Replace a loop by an `affine.parallel`. The caller must have checked that this is legal.

    Each loop-carried value must be a simple reduction.
    """
    combiners, (lower, upper), b = reductions_of(loop), loop.applications, ir.Builder.before(loop)
    names = {cls: name for name, cls in arith.ATOMIC_OPS.items()}
    kinds, classes = [names.get(type(op), "") for op in combiners], [*map(type, combiners)]
    # For min and max, the verifier requires signed or unsigned types, which arith does not take.
    if any(kind in ("", "maxs", "maxu", "mins", "minu") for kind in kinds):
        raise ir.Refusal("affine.parallel has no such reduction", loop.loc)
    groups = [len(lower.map.results)], [len(upper.map.results)]
    fields = kinds, lower.map, groups[0], upper.map, groups[1], [loop.step]
    operands, body = lower.operands + upper.operands, ir.new_body([ir.INDEX])
    new = b.insert(affine.Parallel(*fields, operands, loop.result_types, body))
    for op, total in zip(combiners, loop.iter_args, strict=True):
        replace(op, op.operands[1 - op.operands.index(total)])
    ir.inline_block(loop.body.entry, new.body.entry, None, [*new.induction_vars, *loop.inits])
    parts = zip(classes, loop.inits, new.results, strict=True)
    replace(loop, [b(cls(start, total)) for cls, start, total in parts])
    return new
