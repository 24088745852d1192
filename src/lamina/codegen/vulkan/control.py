"""Loops, conditionals and branches, as WGSL's structured statements."""

from collections.abc import Sequence

from lamina import ir
from lamina.analysis.dominance import reverse_postorder
from lamina.codegen.vulkan.numbers import compared, wrapped
from lamina.codegen.vulkan.writer import Lanes, Writer, literal, translates
from lamina.dialects import cf, memref, scf
from lamina.spec import Branch, CallLike


def run(w: Writer, region: ir.Region, arguments: Lanes, results: Lanes) -> None:
    """Emit a region, and assign what it yields to the variables `results`."""
    if region.is_empty:
        return
    entry = region.entry
    w.bind(entry.arguments, arguments)
    w.write(entry.ops[:-1])
    if region.has_one_block:
        w.assign(results, w.all(entry.terminator.operands))
    else:
        _Blocks(w, region, results).write()


@translates(scf.If)
def _if(op: scf.If, w: Writer) -> Lanes:
    results = w.variables(op.result_types)
    for head, region in zip((f"if {w.one(op.condition)} != 0u", "else"), op.regions, strict=True):
        with w.block(head):
            run(w, region, (), results)
    return results


@translates(scf.IndexSwitch)
def _switch(op: scf.IndexSwitch, w: Writer) -> Lanes:
    results, index = w.variables(op.result_types), w.one(op.index)
    tests = [f"({index} == {literal(case, w.index_bits)})" for case in op.cases]
    otherwise = f"!({' | '.join(['false', *tests])})"
    for test, region in zip([otherwise, *tests], op.regions, strict=True):
        with w.block(f"if {test}"):
            run(w, region, (), results)
    return results


@translates(scf.ExecuteRegion, memref.AllocaScope)
def _scope(op: ir.Op, w: Writer) -> Lanes:
    results = w.variables(op.result_types)
    run(w, op.regions[0], (), results)
    return results


@translates(scf.For)
def _for(op: scf.For, w: Writer) -> Lanes:
    starts, bits = [op.lower, *op.inits], w.bits(op.lower.type)
    counter, *carried = w.variables((value.type for value in starts), w.all(starts))
    with w.block("loop"):
        is_over = compared("uge" if op.is_unsigned else "sge", counter, w.one(op.upper), bits)
        w.line(f"if {is_over} {{ break; }}")
        run(w, op.body, w.lets([counter, *carried]), carried)
        # Exit before the last increment, which could overflow the counter.
        left = wrapped(f"{w.one(op.upper)} - {counter}", bits)
        w.line(f"if ({left}) <= {w.one(op.step)} {{ break; }}")
        w.assign([counter], [wrapped(f"{counter} + {w.one(op.step)}", bits)])
    return carried


@translates(scf.While)
def _while(op: scf.While, w: Writer) -> Lanes:
    carried = w.variables(op.operand_types, w.all(op.inits))
    goes_on, *results = w.variables([ir.I1, *op.result_types])
    with w.block("loop"):
        run(w, op.before, w.lets(carried), [goes_on, *results])
        w.line(f"if {goes_on} == 0u {{ break; }}")
        run(w, op.after, w.lets(results), carried)
    return results


@translates(CallLike)
def _call(op: ir.Op, w: Writer) -> Lanes:
    raise ir.Refusal("a shader cannot call a function that is recursive or external")


class _Blocks:
    """Emits a region's later blocks in order, each guarded by a test that it is the next to run.

    Blocks that form a cycle are wrapped in a loop. Divergent threads thus reconverge wherever their
    paths join, as a barrier requires.
    """

    def __init__(self, w: Writer, region: ir.Region, results: Lanes) -> None:
        self._w, self._results = w, results
        self._order = reverse_postorder(region)
        self._numbers = {block: f"{number}u" for number, block in enumerate(self._order)}
        (self._next,) = w.variables([ir.I32])
        later = self._order[1:]
        self._incoming = {block: w.variables(block.argument_types) for block in later}
        #: A `let` goes out of scope with its guard, so values that other blocks use are kept in
        #: variables.
        self._kept = {
            value: w.variables([value.type])
            for block in later
            for value in (*block.arguments, *(v for op in block.ops for v in op.results))
            if any(block.ancestor_of(user) is None for user in value.users)
        }

    def write(self) -> None:
        self._leave(self._order[0].terminator)
        self._write_all(self._order[1:])

    def _write_all(self, blocks: Sequence[ir.Block]) -> None:
        w, unwritten = self._w, set(blocks)
        for head in (block for block in blocks if block in unwritten):
            cycle = _leading_to(head, unwritten)
            unwritten -= cycle | {head}
            if not cycle:
                self._write_block(head)
                continue
            members = [block for block in blocks if block in cycle]
            with w.block("loop"):
                self._write_block(head)
                self._write_all(members[1:])
                tests = (f"({self._next} != {self._numbers[block]})" for block in members)
                w.line(f"if {' & '.join(tests)} {{ break; }}")

    def _write_block(self, block: ir.Block) -> None:
        w = self._w
        with w.block(f"if {self._next} == {self._numbers[block]}"):
            w.bind(block.arguments, w.lets(self._incoming[block]))
            w.write(block.ops[:-1])
            self._leave(block.terminator)
            for value in (*block.arguments, *(v for op in block.ops for v in op.results)):
                if variables := self._kept.get(value):
                    w.assign(variables, w[value])
                    w.lanes[value] = variables

    def _leave(self, exit: ir.Op) -> None:
        w = self._w
        if not isinstance(exit, Branch):
            w.assign([self._next], ["0u"])  # No branch leads to the first block.
            if exit.operands:
                w.assign(self._results, w.all(exit.operands))
            return
        tests = ["true"]
        if isinstance(exit, cf.CondBr):
            tests = [f"{w.one(exit.condition)} {relation} 0u" for relation in ("!=", "==")]
        elif isinstance(exit, cf.Switch):
            flag, bits = w.one(exit.flag), w.bits(exit.flag.type)
            tests += (f"{flag} == {literal(case, bits)}" for case, _ in exit.cases)
        for index, (test, target) in enumerate(zip(tests, exit.successors, strict=True)):
            with w.block(f"if {test}"):
                w.assign(self._incoming[target], w.all(exit.flow(index).sources))
                w.assign([self._next], [self._numbers[target]])


def _leading_to(head: ir.Block, among: set[ir.Block]) -> set[ir.Block]:
    """Return the blocks of `among` that can reach `head` without leaving `among`.

    If `head` comes first in reverse postorder, these are the blocks of its cycles.
    """
    found, pending = set[ir.Block](), [head]
    while pending:
        new = among.intersection(pending.pop().predecessors) - found
        found |= new
        pending += new
    return found
