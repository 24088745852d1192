"""Rewrites scf loops and memref accesses as affine ones, where their indices are affine."""

from lamina import ir
from lamina.dialects import affine, arith, memref, scf
from lamina.dialects.affine import Application
from lamina.ranges.accesses import Subscripts
from lamina.rewrite import replace
from lamina.spec import constant_int


def _affine(values: tuple[ir.Value, ...]) -> Application | None:
    indices = Subscripts()
    found = indices.application([indices.simplified(indices.expr(value)) for value in values])
    if found is None or not all(map(affine.is_valid_dim, found.operands)):
        return None
    return found if affine.is_valid_symbol(*found.symbols) else None


def raise_access(op: memref.Load | memref.Store) -> None:
    if not op.attrs.keys() - op.schema.defaults.keys() and (at := _affine(op.indices)):
        place = op.memref, at.operands, at.map
        is_store = isinstance(op, memref.Store)
        replace(op, affine.Store(op.operands[0], *place) if is_store else affine.Load(*place))


def raise_loop(loop: scf.For) -> affine.For | None:
    """Rewrite an `scf.for` as an `affine.for` and return that, or return None if it is not affine.

    An induction variable of another type becomes an index, which the body casts back as needed.
    """
    step, b, type = constant_int(loop.step), ir.Builder.before(loop), loop.induction_var.type
    if loop.is_unsigned or not step or not 0 < step < 2**16 or ir.bit_width(type) > 64:
        return None
    if type is not ir.INDEX and step != 1:  # The induction variable might overflow.
        return None
    with ir.Attempt():
        lower, upper = (_affine((_as_index(bound),)) for bound in (loop.lower, loop.upper))
        if lower is None or upper is None:
            raise ir.Refusal("the bounds are not affine")
        new = b.insert(affine.For.build(lower, upper, step, loop.inits))
        counter = arith.convert(
            ir.Builder.at_end(new.body.entry, loop.loc), new.induction_var, type
        )
        for user in loop.induction_var.users:
            if isinstance(user, arith.IndexCast) and user.results[0].type is ir.INDEX:
                replace(user, new.induction_var)
        ir.inline_block(loop.body.entry, new.body.entry, None, [counter, *new.iter_args])
        replace(end := new.body.entry.terminator, affine.Yield(end.operands))
        replace(loop, new.results)
        return new
    return None


def _as_index(value: ir.Value) -> ir.Value:
    return arith.convert(ir.Builder.after_value(value), value, ir.INDEX)


def raise_all(root: ir.Op) -> ir.Op:
    """Raise all loops and accesses that are affine. Return the root, or its replacement."""
    for op in root.walk():
        if not op.is_erased and isinstance(op, scf.For) and (new := raise_loop(op)):
            root = new if op is root else root
        elif not op.is_erased and isinstance(op, memref.Load | memref.Store):
            raise_access(op)
    return root
