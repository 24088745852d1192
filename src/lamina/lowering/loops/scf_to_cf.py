"""Lowers structured control flow to blocks and branches."""

from collections.abc import Container, Sequence

from lamina import ir
from lamina.build.loops import FINAL_LOOP, Values, loop_nest
from lamina.dialects import arith, cf, llvm, memref, scf
from lamina.lowering.options import Rollback
from lamina.ranges.intervals import Interval, Intervals
from lamina.rewrite import Outcome, Rewriter, RuleSet, convert, define_pass, replace
from lamina.spec import AllocationScope, FunctionLike, NoTerminator, constant_int, region_exits

SEQUENTIAL, _BRANCHES = RuleSet(), RuleSet()
#: How many values the search for a bound may visit.
_MAX_EFFORT = 32
#: Limits for `limit-loop-unrolling`, where a point is one copy of an innermost loop body. A loop
#: with at most `_MIN_INNER_POINTS` in each iteration is left alone, since LLVM may vectorize it.
_MAX_UNROLLED_TRIPS, _MAX_UNROLLED_POINTS, _MIN_INNER_POINTS = 64, 256, 32


@SEQUENTIAL.add(scf.Parallel)
def _parallel(op: scf.Parallel, rw: Rewriter) -> Outcome:
    def trip(b: ir.Builder, indices: Values, totals: Values) -> Values:
        reduce = op.reduce
        ir.inline_block(op.body.entry, b.block, b.anchor, indices)
        parts = zip(reduce.reductions, totals, reduce.values, strict=True)
        updated = [b.clone_body(region.entry, pair)[0] for region, *pair in parts]
        ir.edit.erase(reduce)
        return updated

    return loop_nest(rw, op.bounds, trip, op.seeds)


@SEQUENTIAL.add(scf.Forall)
def _forall(op: scf.Forall, rw: Rewriter) -> Outcome:
    def trip(b: ir.Builder, indices: Values, _: Values) -> Values:
        ir.edit.erase(op.in_parallel)
        ir.inline_block(op.body.entry, b.block, b.anchor, indices)
        return ()

    if op.results:
        raise ir.Refusal("its shared tensors must be bufferized first")
    return loop_nest(rw, op.bounds, trip)


def _open(op: ir.Op) -> tuple[ir.Builder, ir.Block]:
    """Split the block after `op`. Return a builder at the first half's end, and the second half."""
    if op.next is None or isinstance(op.parent_op, NoTerminator):
        raise ir.Refusal("it is not in a function")
    after = ir.split_block(op.next, op.result_types)
    return ir.Builder.at_end(op.block, op.loc), after


def _inline(region: ir.Region, after: ir.Block, target: ir.Block) -> ir.Block:
    """Inline a region before `after`, branching from its exits to `target`. Return its entry."""
    entry = region.first or target
    for exit in region_exits(region):
        replace(exit, cf.Br(target, exit.operands))
    ir.inline_region(region, after.region, after)
    return entry


@_BRANCHES.add(scf.If)
def _if(op: scf.If, rw: Rewriter) -> Outcome:
    b, after = _open(op)
    then, otherwise = (_inline(region, after, after) for region in op.regions)
    b.insert(cf.CondBr(op.condition, then, (), otherwise, ()))
    return after.arguments


@_BRANCHES.add(scf.IndexSwitch)
def _switch(op: scf.IndexSwitch, rw: Rewriter) -> Outcome:
    b, after = _open(op)
    default, *others = (cf.Edge(_inline(region, after, after)) for region in op.regions)
    flag = b(arith.IndexCast(op.index, ir.I64))
    b.insert(cf.Switch.build(flag, default, list(zip(op.cases, others, strict=True))))
    return after.arguments


@_BRANCHES.add(scf.ExecuteRegion, memref.AllocaScope)
def _once(op: ir.Op, rw: Rewriter) -> Outcome:
    b, after = _open(op)
    b.insert(cf.Br(_inline(op.regions[0], after, after)))
    return after.arguments


@_BRANCHES.add(scf.While)
def _while(op: scf.While, rw: Rewriter) -> Outcome:
    b, after = _open(op)
    (test,) = region_exits(op.before)
    head, values = op.before.entry, test.forwarded
    replace(test, cf.CondBr(test.operands[0], op.after.entry, values, after, values))
    ir.inline_region(op.before, after.region, after)
    _inline(op.after, after, head)
    b.insert(cf.Br(head, op.inits))
    return after.arguments


def _may_wrap(op: scf.For) -> bool:
    """Whether the increment after the last iteration might overflow the induction variable."""
    if constant_int(op.step) == 1 or FINAL_LOOP in op.attrs:
        return False
    effort = iter(range(_MAX_EFFORT))

    def known(value: ir.Value) -> Interval | None:
        if isinstance(value.op, memref.Dim):
            return Interval(0, 2**62)
        return Interval.of_type(value.type) if next(effort, None) is None else None

    intervals = Intervals(known)
    step, upper = intervals[op.step], intervals[op.upper]
    if op.is_unsigned and min(step.low, upper.low) < 0:
        return True
    return upper.high + step.high > Interval.of_type(op.step.type).high + 1


def _points(op: ir.Op) -> int:
    """Count the copies of the op's innermost bodies that unrolling all short loops would make."""
    inner = [x for region in op.regions for block in region.blocks for x in block.ops if x.regions]
    trips = (op.trip_count or 1) if isinstance(op, scf.For) else 1
    return max(1, sum(map(_points, inner))) * (trips if trips <= _MAX_UNROLLED_TRIPS else 1)


@define_pass("limit-loop-unrolling")
def limit_unrolling(root: ir.Op) -> None:
    """Keep LLVM from unrolling a nest of short loops into thousands of statements."""
    for op in root.collect(scf.For):
        trips = op.trip_count or 0
        is_short = 1 < trips <= _MAX_UNROLLED_TRIPS and not _may_wrap(op)
        if is_short and _points(op) > max(_MAX_UNROLLED_POINTS, trips * _MIN_INNER_POINTS):
            ir.set_attr(op, FINAL_LOOP, ir.UNIT)


@_BRANCHES.add(scf.For)
def _for(op: scf.For, rw: Rewriter) -> Outcome:
    """Lower an scf.for to a header block that tests whether to run the body.

    If the induction variable may overflow, each iteration instead decides whether there is another,
    by comparing the step with the distance to the upper bound.
    """
    (b, after), may_wrap = _open(op), _may_wrap(op)
    head = ir.Block([*op.body.entry.argument_types, *[ir.I1] * may_wrap])
    ir.edit.place_block(head, after.region, after)
    counter, *carried = head.arguments[: len(op.body.entry.arguments)]

    def is_inside(b: ir.Builder, index: ir.Value) -> ir.Value:
        return b(arith.CmpI("ult" if op.is_unsigned else "slt", index, op.upper))

    for exit in region_exits(op.body):
        end = ir.Builder.before(exit)
        passed = [end(arith.AddI(counter, op.step)), *exit.operands]
        if may_wrap:
            passed.append(end(arith.CmpI("ugt", end(arith.SubI(op.upper, counter)), op.step)))
        exit.set_forwarded(passed)
    body = _inline(op.body, after, head)
    for back_edge in head.users if FINAL_LOOP in op.attrs else ():
        ir.set_attr(back_edge, FINAL_LOOP, ir.UNIT)
    for old, new in zip(body.arguments, head.arguments, strict=False):
        ir.replace_uses(old, new)
    ir.edit.erase_arguments(body, body.arguments)
    b.insert(cf.Br(head, [op.lower, *op.inits, *([is_inside(b, op.lower)] if may_wrap else [])]))
    b = ir.Builder.at_end(head, op.loc)
    goes_on = head.arguments[-1] if may_wrap else is_inside(b, counter)
    b.insert(cf.CondBr(goes_on, body, (), after, carried))
    return after.arguments


def _end_stack_scopes(root: ir.Op, chosen: Container[ir.Op]) -> None:
    """Save and restore the stack pointer around the bodies of the chosen ops that hold allocas.

    Once a region is inlined, nothing else marks where its stack buffers are released.
    """
    scopes = dict.fromkeys(op.enclosing(AllocationScope) for op in root.collect(memref.Alloca))
    for scope in scopes:
        # Programs do yield stack buffers from loops, and upstream keeps them valid.
        is_loop = isinstance(scope, scf.For) and not any(map(ir.is_memref, scope.result_types))
        if (
            scope is not None
            and scope in chosen
            and (is_loop or isinstance(scope, memref.AllocaScope))
        ):
            body = scope.regions[0].entry
            saved = ir.Builder.at_start(body)(llvm.intrinsic("stacksave")(llvm.PTR))
            ir.Builder.before(body.terminator).insert(llvm.intrinsic("stackrestore")(saved))


def _last_first(root: ir.Op) -> Sequence[ir.Op]:
    """Order ops outer before inner and later before earlier, so that each moves only once."""
    return root.walk_inner_first()[::-1]


def _to_branches(root: ir.Op, chosen: Container[ir.Op]) -> None:
    _end_stack_scopes(root, chosen)
    convert(root, _BRANCHES, is_illegal=chosen.__contains__, order=_last_first)


def lower_new_regions(root: ir.Op, spared: Container[ir.Op]) -> None:
    """Lower to branches the scf ops that are not in `spared`.

    An op nested in one that stays structured is left alone, since that region must remain one
    block.
    """
    chosen: set[ir.Op] = set()
    for op in root.walk():
        may_branch = isinstance(op.parent_op, FunctionLike) or op.parent_op in chosen
        if may_branch and op not in spared and _BRANCHES.for_class(type(op)):
            chosen.add(op)
    _to_branches(root, chosen)


@define_pass("convert-scf-to-cf")
def convert_scf_to_cf(root: ir.Op, *, allow_pattern_rollback: Rollback = True) -> None:
    """Rewrite scf ops and memref.alloca_scope as branches. Parallel loops run in order."""
    convert(root, SEQUENTIAL)
    _to_branches(root, {op for op in root.walk() if _BRANCHES.for_class(type(op))})
