"""Applies folds and rules until none applies."""

from collections.abc import Callable

from lamina import ir
from lamina.analysis.effects import is_needed_only_for_results
from lamina.ir.graph import ErasedOp
from lamina.rewrite.prefolding import MIN_OPS, prefold
from lamina.rewrite.rewriter import Rewriter
from lamina.rewrite.rules import Candidates, RuleSet
from lamina.spec import ConstantLike, Isolated, OpDef, Scalar, UnregisteredOp, fold_to_values

#: Rules that undo each other would never finish. No real set comes near this many rewrites an op.
_REWRITES_PER_OP = 1000


def apply_greedily(
    root: ir.Op,
    rules: RuleSet | None = None,
    *,
    fold: bool = True,
    between_sweeps: Callable[[ir.Op], object] | None = None,
    max_sweeps: int = 10,
) -> bool:
    """Rewrites the ops nested in `root`, erases dead ones, and says whether anything changed.

    With `fold`, ops are also folded, and constants are merged at the start of their function.
    """
    with ir.Transaction() as transaction:
        journal, candidates = transaction.journal, Candidates(rules or RuleSet())
        settled: set[ir.Op] = set()
        for block in _long_blocks(root) if fold else ():
            prefold(block)
        for _ in range(max_sweeps):
            savepoint = len(journal)
            _Sweep(root, candidates, fold, journal, settled).run()
            if between_sweeps:
                swept = len(journal)
                between_sweeps(root)
                if len(journal) > swept:
                    settled.clear()
            if len(journal) == savepoint:
                break
        return transaction.has_edits


def _long_blocks(root: ir.Op) -> list[ir.Block]:
    blocks = (block for op in root.walk() for region in op.regions for block in region.blocks)
    return [block for block in blocks if len(block.ops) >= MIN_OPS]


class _Sweep:
    """`settled` holds the scalar ops that no rule fits, and that no later edit has fed into.

    Their rules look only at what feeds them, so the next sweep can pass over them.
    """

    def __init__(
        self,
        root: ir.Op,
        rules: Candidates,
        fold: bool,
        journal: ir.journal.Journal,
        settled: set[ir.Op],
    ) -> None:
        self._settled = settled
        self._root = root
        self._rules = rules
        self._fold = fold
        self._journal = journal
        self._pending = {op: None for op in root.walk()[:0:-1] if op not in settled}
        self._rewriter = Rewriter(ir.Block())
        self._constants: dict[object, ir.Op] = {}

    def run(self) -> None:
        pending, journal = self._pending, self._journal
        budget = _REWRITES_PER_OP * (len(pending) + 10)
        while pending:
            op, _ = pending.popitem()
            if type(op) is ErasedOp:
                continue
            savepoint = len(journal)
            name = self._visit(op, savepoint)
            if len(journal) > savepoint:
                self._revisit(journal.changes_since(savepoint))
                if (budget := budget - 1) == 0:
                    raise ir.MisuseError(f"the rules do not converge; the last was '{name}'")
            elif isinstance(op, Scalar):
                self._settled.add(op)

    def _visit(self, op: ir.Op, savepoint: int) -> str | None:
        """Makes at most one rewrite, and names its rule."""
        if not op.is_used and is_needed_only_for_results(op):
            ir.edit.erase(op)
            return None
        rw = self._rewriter
        rw.block, rw.anchor, rw.loc = place = op.block, op, op.loc
        if self._fold and isinstance(op, OpDef):
            if isinstance(op, ConstantLike):
                self._merge_constant(op, rw)
                return None
            if (values := fold_to_values(rw, op)) is not None:
                rw.replace(op, values)
                return "a fold"
        for rule in self._rules.for_op(op):
            try:
                if rule.apply(op, rw):
                    return rule.name
            except ir.Refusal:
                pass
            if len(self._journal) > savepoint:
                self._journal.roll_back(savepoint)
            rw.block, rw.anchor, rw.loc = place
        return None

    def _merge_constant(self, op: ConstantLike, rw: Rewriter) -> None:
        home = op.block.region
        while home.parent is not self._root and not isinstance(
            home.parent, (Isolated, UnregisteredOp)
        ):
            assert home.parent is not None
            home = home.parent.block.region
        key = home, type(op), op.constant, op.results[0].type
        first = self._constants.get(key)
        if first is None or first is op or first.is_erased or first.parent is not home.entry:
            self._constants[key] = op
            if op.parent is not home.entry or not isinstance(op.prev, (ConstantLike, type(None))):
                ir.edit.move(op, home.entry, home.entry.first)
            return
        if op.parent is first.parent and op.is_before(first):
            ir.move_before(first, op)
        rw.replace(op, first)

    def _revisit(self, changes: ir.journal.Changes) -> None:
        ops: list[ir.Op] = []
        for value in changes.released:
            if (use := value.first_use) is None or use.next is None:
                if isinstance(value.owner, ir.Op):
                    ops.append(value.owner)
                if use is not None:
                    ops.append(use.op)
        for op in changes.modified:
            if not isinstance(op, ConstantLike):
                ops += (user for result in op.results for user in result.users)
            ops.append(op)
        for op in ops + changes.inserted[::-1]:
            if op not in self._pending and op is not self._root and self._root.contains(op):
                self._pending[op] = None
        ops += changes.inserted
        self._unsettle(ops)

    def _unsettle(self, ops: list[ir.Op]) -> None:
        settled = self._settled
        while ops:
            settled.discard(op := ops.pop())
            for result in op.results:
                use = result.first_use
                while use is not None:
                    if use.op in settled:
                        ops.append(use.op)
                    use = use.next
