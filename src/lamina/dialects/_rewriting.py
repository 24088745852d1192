"""What the canonical rules of several dialects share."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import islice

from lamina import ir
from lamina.rewrite import Rewriter
from lamina.spec import OpDef, constant

#: How many ops a rule may look through. A bound keeps canonicalization linear.
REACH = 64


def require_valid(op: OpDef) -> None:
    """Refuses a rewrite that has made a fault of the program visible to the op's verifier."""
    try:
        for hook in (*op.hooks["verify"], *op.hooks["verify_regions"]):
            hook(op)
    except ir.Error as error:
        raise ir.Refusal(error.message) from None


def insert_valid(b: ir.Builder, op: OpDef) -> ir.Value:
    value = b(op)
    require_valid(op)
    return value


def each_use(value: ir.Value | ir.Block) -> Iterator[ir.Use]:
    """As `value.uses`, for a search that may stop early."""
    use = value.first_use
    while use is not None:
        yield use
        use = use.next


def _uses_in(value: ir.Value, block: ir.Block) -> list[tuple[ir.Op, int]]:
    """The uses at any depth in a block, without going through many that are elsewhere."""
    uses = list(islice(each_use(value), REACH))
    if len(uses) < REACH:
        return [(use.op, use.index) for use in uses if block.ancestor_of(use.op)]
    ops = (inner for op in block.ops for inner in op.walk())
    return [(op, at) for op in ops for at, operand in enumerate(op.operands) if operand is value]


def assume_condition(rw: Rewriter, condition: ir.Value, arms: Sequence[ir.Block | None]) -> bool:
    """Makes a condition true in one block and false in another, and says whether either used it."""
    changed = False
    for block, truth in zip(arms, (1, 0), strict=True):
        if uses := block and _uses_in(condition, block):
            known, changed = constant(rw, truth, ir.I1), True
            for user, index in uses:
                ir.edit.set_operand(user, index, known)
    return changed


def following(op: ir.Op) -> Iterator[ir.Op]:
    """The later ops of the block that are within reach."""
    for _ in range(REACH):
        if op.next is None:
            return
        yield (op := op.next)


def inline_body(
    rw: Rewriter, block: ir.Block, arguments: Sequence[ir.Value] = ()
) -> list[ir.Value]:
    """Moves a block's ops to the insertion point, and gives the operands of its terminator."""
    terminator = block.terminator
    ir.inline_block(block, rw.block, rw.anchor, arguments)
    values = list(terminator.operands)
    ir.edit.erase(terminator)
    return values


def replace_used(replacements: Mapping[ir.Value, ir.Value]) -> bool:
    """Replaces values, and says whether any had a use."""
    used = [(old, new) for old, new in replacements.items() if old.is_used and old is not new]
    for old, new in used:
        ir.replace_uses(old, new)
    return bool(used)


def keep_results(rw: Rewriter, op: OpDef, kept: Sequence[int], **changes: object) -> OpDef:
    """Rebuilds an op with some of its `outputs`. The others must be unused."""
    new = rw.insert(op.rebuilt(outputs=[op.results[at].type for at in kept], **changes))
    for at, result in zip(kept, new.results, strict=True):
        ir.replace_uses(op.results[at], result)
    rw.erase(op)
    return new


def keep_operands(op: ir.Op, kept: Sequence[int]) -> None:
    ir.edit.set_operands(op, [op.operands[at] for at in kept])
