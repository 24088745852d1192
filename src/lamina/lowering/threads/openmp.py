"""Lowers parallel loops to omp ops, and omp ops to work for Lamina's own thread pool."""

from lamina import ir
from lamina.analysis.effects import is_pure
from lamina.build.loops import MAX_PARTS, WORTHWHILE
from lamina.build.neutral import neutral
from lamina.dialects import arith, llvm, memref, omp, scf
from lamina.lowering.llvm import values
from lamina.lowering.llvm.partial_conversions import lower_chosen
from lamina.lowering.loops.scf_to_cf import SEQUENTIAL
from lamina.lowering.threads.regions import share_loops
from lamina.rewrite import convert, define_pass, replace
from lamina.spec import FunctionLike, SymbolResolver, SymbolTable, constant, constant_int
from lamina.targets.abi import MAX_THREADS
from lamina.targets.host import processor_count
from lamina.transforms.memory.promotion import promote_chosen


def _declared(reduction: ir.Region, symbols: SymbolResolver) -> ir.SymbolRefAttr:
    (step, *rest), block = reduction.entry.ops, reduction.entry
    type, module = block.arguments[0].type, step.enclosing(SymbolTable)
    is_plain = (
        {*step.operands} == {*block.arguments}
        and len(rest) == 1
        and rest[0].operands == step.results
    )
    if not is_plain or not isinstance(step, arith.Binary) or not module:
        raise ir.Refusal("the reduction has no known neutral element")
    if not isinstance(type, ir.IntegerType | ir.FloatType):
        raise ir.Refusal("the total has no type of LLVM")
    init, combiner = ir.new_body([type]), ir.new_body([type, type])
    b = ir.Builder.at_end(init.entry, step.loc)
    b.insert(omp.Yield([neutral(b, step.__class__, type)]))
    b = ir.Builder.at_end(combiner.entry, step.loc)
    b.insert(omp.Yield(b.clone_body(block, combiner.entry.arguments)))
    name = symbols.fresh_name(module, "__scf_reduction")
    symbols.define(
        module, omp.DeclareReduction(sym_name=name, type=type, init=init, combiner=combiner)
    )
    return ir.SymbolRefAttr(name)


def _to_openmp(loop: scf.Parallel, threads: int, symbols: SymbolResolver) -> None:
    b, end, function = ir.Builder.before(loop), loop.reduce, loop.enclosing(FunctionLike)
    if function is None:
        raise ir.Refusal("the loop is in no function")
    names = [_declared(region, symbols) for region in end.reductions]
    entry = ir.Builder.at_start(function.body.entry, loop.loc)
    slots = [values.stack_slot(entry, seed.type) for seed in loop.seeds]
    for seed, slot in zip(loop.seeds, slots, strict=True):
        b.insert(llvm.Store(seed, slot))
    count = constant(b, threads, ir.I32) if threads else None
    team = b.insert(omp.Parallel(num_threads=count, body=ir.new_body()))
    inner = ir.Builder.at_end(team.body.entry, loop.loc)
    body = ir.new_body([llvm.PTR] * len(slots))
    inner.insert(omp.WorkshareLoop.build([*zip(names, slots, strict=True)], body))
    inner.insert(omp.Terminator())
    last = ir.Builder.before(end)
    for region, term, private in zip(end.reductions, end.values, body.entry.arguments, strict=True):
        (total,) = last.clone_body(region.entry, [last(llvm.Load(private, term.type)), term])
        last.insert(llvm.Store(total, private))
    ir.edit.erase(end)
    rank, limits = len(loop.step), [*loop.lower, *loop.upper, *loop.step]
    nest = omp.LoopNest(limits, rank, False, ir.new_body([ir.INDEX] * rank))
    ir.Builder.at_end(body.entry, loop.loc).insert(nest)
    inner, block = ir.Builder.at_end(nest.body.entry, loop.loc), nest.body.entry
    if any(loop.collect(memref.Alloca)):  # Each iteration releases its stack buffers.
        block = inner.insert(memref.AllocaScope([], ir.new_body())).body.entry
        ir.Builder.at_end(block, loop.loc).insert(memref.AllocaScopeReturn())
    inner.insert(omp.Yield())
    ir.inline_block(loop.body.entry, block, block.terminator, nest.body.entry.arguments)
    replace(loop, [b(llvm.Load(slot, x.type)) for slot, x in zip(slots, loop.seeds, strict=True)])


@define_pass("convert-scf-to-openmp")
def convert_to_openmp(root: ir.Op, *, num_threads: int = 0) -> None:
    """Rewrite each scf.parallel as an omp.wsloop in an omp.parallel. 0 threads mean all."""
    if not 0 <= num_threads <= MAX_THREADS:
        raise ir.Error(f"num-threads must be from 0 to {MAX_THREADS}, not {num_threads}")
    symbols = SymbolResolver()
    for loop in list(root.collect(scf.Parallel)):
        with ir.Attempt():
            _to_openmp(loop, num_threads, symbols)


def _to_parallel(op: omp.WorkshareLoop, symbols: SymbolResolver) -> None:
    """Rewrite an omp.wsloop as an scf.parallel, which reduces each iteration's private totals."""
    b, nest, team = ir.Builder.before(op), op.body.entry.terminator, op.parent_op
    assert isinstance(nest, omp.LoopNest)
    found = [symbols.lookup(op, name) for name in op.reduction_syms or ()]
    reductions = [x for x in found if isinstance(x, omp.DeclareReduction)]
    types = [reduction.type for reduction in reductions]
    lower, upper, step = (
        [arith.convert(b, x, ir.INDEX) for x in column] for column in zip(*nest.bounds, strict=True)
    )
    if any((constant_int(x) or 1) < 0 for _, _, x in nest.bounds):
        raise nest.error("must count upwards in Lamina")
    upper = [b(arith.AddI(x, constant(b, 1))) for x in upper] if nest.is_inclusive else upper
    seeds = [b(llvm.Load(*pair)) for pair in zip(op.operands, types, strict=True)]
    loop = b.insert(scf.Parallel.build(lower, upper, step, seeds))
    for total, slot in zip(loop.results, op.operands, strict=True):
        b.insert(llvm.Store(total, slot))
    if isinstance(team, omp.Parallel):
        ir.set_attr(loop, WORTHWHILE, ir.UNIT)
        if team.num_threads and (count := constant_int(team.num_threads)) is None:
            raise team.error("needs a constant number of threads in Lamina")
        ir.set_attr(loop, MAX_PARTS, ir.IntegerAttr(count) if team.num_threads and count else None)
    b, entry = ir.Builder.at_end(loop.body.entry, op.loc), nest.body.entry
    for old, new in zip(entry.arguments, loop.induction_vars, strict=True):
        ir.replace_uses(old, arith.convert(b, new, old.type))
    ir.edit.erase_arguments(entry, entry.arguments)
    start = ir.Builder.at_start(entry, op.loc)
    slots = [values.stack_slot(start, type) for type in types]
    for private, slot, seed, reduction in zip(
        op.body.entry.arguments, slots, seeds, reductions, strict=True
    ):
        start.insert(llvm.Store(start.clone_body(reduction.init.entry, [seed])[0], slot))
        ir.replace_uses(private, slot)
    for end in [x.last for x in nest.body.blocks if isinstance(x.last, omp.Yield)]:
        last = ir.Builder.before(end)
        replace(end, scf.Yield([last(llvm.Load(*pair)) for pair in zip(slots, types, strict=True)]))
    trip = b.insert(scf.ExecuteRegion(types, ir.take_region(nest.body)))
    promote_chosen(slot.op for slot in slots if slot.op)
    regions = [ir.clone_region(reduction.combiner) for reduction in reductions]
    for reduced in b.insert(scf.Reduce(trip.results, regions)).regions:
        replace(last_op := reduced.entry.terminator, scf.ReduceReturn(last_op.operands[0]))
    ir.edit.erase(op)


@define_pass("convert-openmp-to-scf")
def convert_from_openmp(root: ir.Op) -> None:
    """Rewrite each omp.wsloop as an scf.parallel."""
    symbols, teams = SymbolResolver(), list(root.collect(omp.Parallel))
    for team in teams:
        ops = team.children()
        if not team.body.has_one_block or not all(
            is_pure(x) or isinstance(x, omp.WorkshareLoop) for x in ops
        ):
            raise team.error("can hold only omp.wsloop and ops without effects in Lamina")
    for op in root.walk_inner_first():
        if isinstance(op, omp.WorkshareLoop):
            _to_parallel(op, symbols)
    for team in teams:
        ir.edit.erase(team.body.entry.terminator)
        ir.inline_block(team.body.entry, team.block, team)
        ir.edit.erase(team)
    for reduction in root.collect(omp.DeclareReduction):
        ir.edit.erase(reduction)


@define_pass("convert-openmp-to-llvm")
def convert_to_llvm(root: ir.Op) -> None:
    """Rewrite omp ops as calls of Lamina's pool of threads, so that no libomp is needed."""
    old = set(root.walk())
    convert_from_openmp(root)
    loops = [op for op in root.collect(scf.Parallel) if op not in old]
    share_loops(root, [op for op in loops if WORTHWHILE in op.attrs], processor_count())
    convert(root, SEQUENTIAL, is_illegal=lambda op: isinstance(op, scf.Parallel) and op not in old)
    lower_chosen(root, lambda op: op not in old)
