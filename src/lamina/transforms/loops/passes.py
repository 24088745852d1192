"""Passes that each apply one transformation to every scf loop."""

from lamina import ir
from lamina.build.loops import Values, choose
from lamina.dialects import affine, arith, scf, tensor
from lamina.dialects.affine.rules import maps
from lamina.rewrite import Outcome, Rewriter, RuleSet, apply_greedily, define_pass, replace
from lamina.spec import DestinationStyle, as_value, constant, constant_int, folded
from lamina.transforms.loops.restructuring import forall_to_for, forall_to_parallel
from lamina.transforms.loops.unrolling import peel_first, peel_last


@define_pass("scf-forall-to-for")
def convert_foralls_to_fors(root: ir.Op) -> None:
    """Rewrite each scf.forall as a nest of scf.for loops."""
    for op in root.collect(scf.Forall):
        forall_to_for(op)


@define_pass("scf-forall-to-parallel")
def convert_foralls_to_parallels(root: ir.Op) -> None:
    """Rewrite each scf.forall, which must share no tensors, as an scf.parallel."""
    for op in root.collect(scf.Forall):
        forall_to_parallel(op)


def _fold_range(loop: scf.For) -> bool:
    """Fold the induction variable's only use, an add or a positive multiply, into the bounds."""
    counter, b = loop.induction_var, ir.Builder.before(loop)
    op = counter.users[0] if counter.has_one_use and counter.type is ir.INDEX else None
    if not isinstance(op, arith.AddI | arith.MulI) or loop.is_unsigned:
        return False
    other = op.operands[1 - op.operands.index(counter)]
    if loop.defines(other) or (isinstance(op, arith.MulI) and (constant_int(other) or 0) <= 0):
        return False
    names = "lower", "upper", *["step"] * isinstance(op, arith.MulI)
    loop.update(**{name: folded(b, type(op)(getattr(loop, name), other)) for name in names})
    replace(op, counter)
    return True


@define_pass("scf-for-loop-range-folding")
def fold_ranges(root: ir.Op) -> None:
    """Fold a sum or a product that is the only use of a loop's counter into its bounds."""
    for loop in root.collect(scf.For):
        while _fold_range(loop):
            pass


@define_pass("scf-for-loop-peeling")
def peel_loops(root: ir.Op, *, peel_front: bool = False, skip_partial: bool = True) -> None:
    """Split off the partial last step of each scf.for, or with `peel-front` its first step."""
    pending = [op for op in root.walk() if isinstance(op, scf.For)][::-1]
    while pending:
        loop = pending.pop()
        with ir.Attempt():
            rest = peel_first(loop) if peel_front else peel_last(loop)
            if not skip_partial and not peel_front:
                pending += [op for op in rest.walk()[1:] if isinstance(op, scf.For)][::-1]


@define_pass("scf-for-loop-canonicalization")
def canonicalize_loops(root: ir.Op) -> None:
    """Simplify affine.min and affine.max by the ranges of loops, and sizes of carried values."""
    rules = RuleSet()
    rules.add(affine.Min, affine.Max)(maps.simplify_maps)
    rules.add(affine.Min, affine.Max)(maps.apply_only_result)
    rules.add(tensor.Dim)(_size_of_carried)
    apply_greedily(root, rules)


def _size_of_carried(op: tensor.Dim, rw: Rewriter) -> Outcome:
    """Take the size of a loop-carried tensor from its init, if it is only updated in place."""
    source = op.operands[0]
    loop = source.op or source.block.parent_op
    if not isinstance(loop, scf.For):
        return None
    number = source.index - (source.op is None)
    value = loop.yielded[number]
    while isinstance(maker := value.op, DestinationStyle):
        value = maker.operands[maker.tied_operand(value)]
    return (
        tensor.Dim(loop.inits[number], op.operands[1]) if value is loop.iter_args[number] else None
    )


def _specialize(loop: scf.For | scf.Parallel) -> None:
    stops = [stop for _, stop, _ in loop.bounds or ()]
    limits = [
        [x.value for x in stop.op.application.map.results if isinstance(x, ir.AffineConstant)]
        for stop in stops
        if isinstance(stop, ir.Value) and isinstance(stop.op, affine.Min)
    ]
    if len(limits) < len(stops) or not all(limits) or not stops:
        return
    b = ir.Builder.before(loop)
    fixed, is_whole = [constant(b, min(own)) for own in limits], constant(b, 1, ir.I1)
    for stop, limit in zip(stops, fixed, strict=True):
        is_whole = folded(b, arith.AndI(is_whole, b(arith.CmpI("eq", as_value(b, stop), limit))))

    def whole(b: ir.Builder) -> Values:
        (copy := b.clone(loop)).update(upper=fixed[0] if isinstance(loop, scf.For) else fixed)
        return copy.results

    replace(loop, choose(b, is_whole, whole, lambda b: b.clone(loop).results))


@define_pass("scf-for-loop-specialization")
def specialize_fors(root: ir.Op) -> None:
    """Version each scf.for whose upper bound is an affine.min, for its constant case."""
    for op in root.walk_inner_first():
        if isinstance(op, scf.For):
            _specialize(op)


@define_pass("scf-parallel-loop-specialization")
def specialize_parallels(root: ir.Op) -> None:
    """Version each scf.parallel whose upper bounds are affine.min ops, for their constant cases."""
    for op in root.walk_inner_first():
        if isinstance(op, scf.Parallel):
            _specialize(op)


@define_pass("scf-for-to-while")
def convert_fors_to_whiles(root: ir.Op) -> None:
    """Rewrite each scf.for as an scf.while."""
    for loop in list(root.collect(scf.For)):
        inits = [loop.lower, *loop.inits]
        new = ir.Builder.before(loop).insert(scf.While.build(inits, [x.type for x in inits]))
        b, (counter, *_) = ir.Builder.at_end(new.before.entry, loop.loc), new.before.entry.arguments
        holds = b(arith.CmpI("ult" if loop.is_unsigned else "slt", counter, loop.upper))
        b.insert(scf.Condition(holds, new.before.entry.arguments))
        body = new.after.entry
        ir.inline_block(loop.body.entry, body, None, body.arguments)
        b, counter = ir.Builder.before(body.terminator), body.arguments[0]
        following = b(arith.AddI(counter, loop.step))
        if constant_int(loop.step) != 1:  # Stepping past the upper bound could overflow.
            goes_on = b(arith.CmpI("ugt", b(arith.SubI(loop.upper, counter)), loop.step))
            following = b(arith.Select(goes_on, following, loop.upper))
        ir.edit.set_operands(body.terminator, [following, *body.terminator.operands])
        replace(loop, new.results[1:])
