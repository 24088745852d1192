"""Rules that compose and simplify maps, and decide the loops and conditions that use them."""

from lamina import ir
from lamina.dialects import _structured_rules as structured
from lamina.dialects import affine
from lamina.dialects._rewriting import inline_body, require_valid
from lamina.dialects._shaped.casting import absorb_casts
from lamina.dialects.affine.algebra import Indices, node_count
from lamina.dialects.affine.base import Application, UsesMaps
from lamina.dialects.affine.memory import Access
from lamina.dialects.affine.rules.indexing import with_digits_rejoined
from lamina.dialects.memref.rules import constant_element
from lamina.rewrite import Outcome, Rewriter, canonical_rules
from lamina.spec import as_value

rule = canonical_rules("affine").add

#: Composing stops at this many nodes a result, since the work of simplifying grows fast with them.
_MAX_RESULT_SIZE = 40
#: Nor may a map grow beyond this many, as one that takes in nested minima could.
_MAX_MAP_SIZE = 192


def _composed_size(application: Application) -> int:
    """Roughly, of the largest result."""
    sizes = [
        node_count(v.op.map.results) if isinstance(v.op, affine.Apply) else 1
        for v in application.operands
    ]
    map = application.map
    variables = *ir.affine_dims(map.dim_count), *ir.affine_symbols(map.symbol_count)
    size_of = dict(zip(variables, sizes, strict=True))
    return max((sum(size_of.get(part, 1) for part in r.walk()) for r in map.results), default=0)


def _improved(old: Application, extreme: type[affine.Min | affine.Max] | None) -> Application:
    """Composed and simplified, if that is progress. `extreme` says which result matters."""
    # One step will do, since the producers have been composed as far as they can be.
    indices = Indices(depth=int(_composed_size(old) <= _MAX_RESULT_SIZE))
    exprs = [with_digits_rejoined(indices, expr) for expr in indices.results(old)]
    exprs = indices.contenders(exprs, extreme) if extreme else list(map(indices.simplified, exprs))
    new = indices.application(exprs)
    if new is None:
        return old
    size, old_size = node_count(new.map.results), node_count(old.map.results)
    has_other_operands = len(new.operands) < len(old.operands) or {*new.operands} != {*old.operands}
    return new if size < old_size or (has_other_operands and size <= _MAX_MAP_SIZE) else old


@rule(UsesMaps)
def simplify_maps(op: UsesMaps, rw: Rewriter) -> Outcome:
    old = list(op.applications)
    if isinstance(op, affine.For):
        new = [_improved(old[0], affine.Max), _improved(old[1], affine.Min)]
    else:
        extreme = type(op) if isinstance(op, affine.Min | affine.Max) else None
        new = [_improved(application, extreme) for application in old]
    if new == old:
        return None
    op.set_applications(new)
    require_valid(op)
    return True


@rule(affine.Min, affine.Max)
def apply_only_result(op: affine.Min | affine.Max, rw: Rewriter) -> Outcome:
    if len(op.map.results) > 1:
        return None
    require_valid(new := rw.insert(affine.Apply(*op.application)))
    return new


rule(Access, affine.DmaStart, affine.DmaWait)(absorb_casts)


@rule(affine.For)
def unroll_trivial_loop(op: affine.For, rw: Rewriter) -> Outcome:
    count, lower = op.trip_count, op.applications[0]
    if count == 0:
        return op.inits
    if count == 1 and len(lower.map.results) == 1:
        start = as_value(rw, affine.apply_map(rw, *lower)[0])
        return inline_body(rw, op.body.entry, [start, *op.inits])
    return structured.forward_invariant_results(op, count)


rule(affine.For)(structured.drop_needless_carried_values)
rule(affine.If)(structured.drop_needless_results)
rule(affine.If)(structured.drop_empty_else)


@rule(affine.If)
def decide_constraints(op: affine.If, rw: Rewriter) -> Outcome:
    indices, (application,) = Indices(), op.applications
    undecided: dict[tuple[ir.AffineExpr, bool], None] = {}
    rows = indices.results(application), application.map.results, op.condition.equalities
    for expr, written, is_equality in zip(*rows, strict=True):
        low, high = indices.least(expr), indices.greatest(expr)
        if (high is not None and high < 0) or (is_equality and low is not None and low > 0):
            return structured.take_branch(op, rw, False)
        if low is None or low < 0 or (is_equality and high != 0):
            undecided[written, is_equality] = None
    if not undecided:
        return structured.take_branch(op, rw, True)
    if len(undecided) == len(application.map.results):
        return None
    constraints, equalities = zip(*undecided, strict=True)
    op.set_condition(application.with_results(constraints), equalities)
    return True


@rule(affine.Load)
def load_constant(op: affine.Load, rw: Rewriter) -> Outcome:
    known = [r.value for r in op.map.results if isinstance(r, ir.AffineConstant)]
    return constant_element(rw, op.memref, known if len(known) == len(op.map.results) else None)
