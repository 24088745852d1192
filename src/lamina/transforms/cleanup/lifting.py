"""`lift-cf-to-scf`: rewrites any control-flow graph, even an irreducible one, as scf ops.

A block with one predecessor moves into the arm of the conditional that leads to it. Any other block
is guarded by a test of a variable that holds the number of the next block. While the blocks move,
the values that pass between them live in stack slots.
"""

from collections.abc import Iterator, Sequence

from lamina import ir
from lamina.analysis.dominance import reverse_postorder
from lamina.build.loops import Values, choose
from lamina.dialects import arith, cf, func, memref, scf
from lamina.rewrite import CANONICAL, apply_greedily, define_pass
from lamina.spec import Branch, constant
from lamina.transforms.cleanup.dead_values import remove_dead_values
from lamina.transforms.cleanup.regions import erase_unreachable_blocks
from lamina.transforms.memory.promotion import promote_chosen

#: A block that would be nested in more conditionals than this is placed after them instead.
_MAX_DEPTH = 12
#: The blocks that may run next. None stands for the function's exit.
Next = set[ir.Block | None]


def _components(blocks: Sequence[ir.Block], heads: Next) -> Iterator[list[ir.Block]]:
    """Yield the strongly connected components in topological order, ignoring edges into `heads`."""
    inside, seen, order = {*blocks} - heads, set[ir.Block](), list[ir.Block]()
    pending = [(block, False) for block in blocks if block in heads]
    while pending:
        block, is_done = pending.pop()
        if is_done:
            order.append(block)
        elif block not in seen:
            seen.add(block)
            pending += [(block, True), *((x, False) for x in block.successors if x in inside)]
    for block in reversed(order):
        if block in seen:
            seen.remove(block)
            for member in (component := [block]):
                earlier = [*dict.fromkeys(member.predecessors)] if member in inside else []
                component += [x for x in earlier if x in seen]
                seen.difference_update(earlier)
            yield component


class _Lifting:
    """Builds the structured body of one function in a new block, `entry`."""

    def __init__(self, function: func.Func) -> None:
        self._blocks = reverse_postorder(function.body)
        self._numbers = {block: n for n, block in enumerate([None, *self._blocks])}
        self._sources = {block: block.predecessors for block in self._blocks}
        self.entry, self.slots = ir.Block(function.signature.inputs), list[ir.Op]()
        self._b = ir.Builder(self.entry, None, function.loc)
        self._next, self._results = (
            self._slot(ir.INDEX),
            [*map(self._slot, function.signature.results)],
        )
        self._homes = {x: self._slot(x.type) for block in self._blocks for x in block.arguments}
        self._inlined = set[ir.Block]()

    def _slot(self, type: ir.Type) -> ir.Value:
        self.slots.append(self._b.insert(memref.Alloca(memref=ir.MemRefType((), type))))
        return self.slots[-1].results[0]

    def _demote(self, block: ir.Block) -> None:
        b = ir.Builder.at_start(block)
        for argument in block.arguments:
            ir.replace_uses(argument, b(memref.Load(self._homes[argument], [])))
        for value in [result for op in block.ops for result in op.results]:
            if uses := [(x.op, x.index) for x in value.uses if not block.ancestor_of(x.op)]:
                ir.Builder.after_value(value).insert(
                    memref.Store(value, slot := self._slot(value.type), [])
                )
                for op, index in uses:
                    top = next(x for x in (op, *op.ancestors()) if x.parent_region is block.region)
                    ir.edit.set_operand(op, index, ir.Builder.before(top)(memref.Load(slot, [])))

    def _jump(self, b: ir.Builder, target: ir.Block | None, values: Values, depth: int) -> Next:
        slots = [self._homes[x] for x in target.arguments] if target else self._results
        for value, slot in zip(values, slots, strict=True):
            b.insert(memref.Store(value, slot, []))
        if target is not None and target in self._inlined and depth < _MAX_DEPTH:
            return self._block(b, target, depth)
        b.insert(memref.Store(constant(b, self._numbers[target]), self._next, []))
        return {target}

    def _block(self, b: ir.Builder, block: ir.Block, depth: int) -> Next:
        end, found = block.terminator, Next()
        for op in block.ops[:-1]:
            ir.edit.move(op, b.block, b.anchor)

        def take(b: ir.Builder, number: int) -> Values:
            assert isinstance(end, Branch)
            found.update(self._jump(b, end.successors[number], end.flow(number).sources, depth + 1))
            return ()

        if isinstance(end, cf.CondBr):
            choose(b, end.condition, lambda b: take(b, 0), lambda b: take(b, 1))
        elif isinstance(end, cf.Switch):
            numbers = {case: n for n, (case, _) in reversed([*enumerate(end.cases, 1)])}
            index = arith.convert(b, end.flag, ir.INDEX, end.flag.type is ir.I1)
            switch = b.insert(scf.IndexSwitch.build(index, [*numbers]))
            for number, region in zip((0, *numbers.values()), switch.regions, strict=True):
                take(arm := ir.Builder.at_end(region.entry, b.loc), number)
                arm.insert(scf.Yield())
        else:
            found = self._jump(b, next(iter(end.successors), None), end.operands, depth + 1)
        return found

    def _is_next(self, b: ir.Builder, blocks: Sequence[ir.Block]) -> ir.Value:
        holds, number = constant(b, 0, ir.I1), b(memref.Load(self._next, []))
        for block in blocks:
            holds = b(
                arith.OrI(holds, b(arith.CmpI("eq", number, constant(b, self._numbers[block]))))
            )
        return holds

    def _loop(self, b: ir.Builder, blocks: Sequence[ir.Block]) -> Next:
        members = {*blocks}
        heads = [x for x in blocks if not members.issuperset(self._sources[x])]
        loop = b.insert(scf.While.build([], []))
        inner = ir.Builder.at_end(loop.before.entry, b.loc)
        found = self._sequence(inner, blocks, {*heads})
        inner.insert(scf.Condition(self._is_next(inner, heads), []))
        ir.Builder.at_end(loop.after.entry, b.loc).insert(scf.Yield())
        return found - members

    def _sequence(self, b: ir.Builder, blocks: Sequence[ir.Block], heads: Next) -> Next:
        components, possible = [*_components(blocks, heads)], {*heads}
        singles = {
            x for x, *rest in components if not rest and (x in heads or x not in x.successors)
        }
        sources = {x: self._sources[x] for x in singles if x not in heads}
        self._inlined |= {x for x, own in sources.items() if len(own) == 1 and own[0] in singles}
        for component in components:
            if not (entries := [block for block in component if block in possible]):
                continue
            inner, possible = b, possible.difference(entries)
            if is_guarded := bool(possible):
                branch = b.insert(scf.If.build(self._is_next(b, entries)))
                inner = ir.Builder.at_end(branch.then_block, b.loc)
            is_single = component[0] in singles
            possible |= (
                self._block(inner, component[0], 0) if is_single else self._loop(inner, component)
            )
            if is_guarded:
                inner.insert(scf.Yield())
        return possible

    def run(self) -> None:
        for block in self._blocks:
            self._demote(block)
        self._jump(self._b, self._blocks[0], self.entry.arguments, 0)
        self._sequence(self._b, self._blocks, {self._blocks[0]})
        self._b.insert(func.Return([self._b(memref.Load(slot, [])) for slot in self._results]))


@define_pass("lift-cf-to-scf", on=func.Func)
def lift(function: func.Func) -> None:
    """Rewrite a function's branches as scf ops, whatever graph they form."""
    if len(function.body.blocks) < 2:
        return
    erase_unreachable_blocks(function.body)
    old = function.body.blocks
    for end in (block.terminator for block in old):
        if not isinstance(end, cf.Br | cf.CondBr | cf.Switch | func.Return):
            raise end.error("cannot be lifted: only the branches of cf and func.return can")
    lifting = _Lifting(function)
    ir.edit.place_block(lifting.entry, function.body, old[0])
    lifting.run()
    ir.edit.erase_blocks(old)
    promote_chosen(lifting.slots)
    remove_dead_values(function)
    apply_greedily(function, CANONICAL)
