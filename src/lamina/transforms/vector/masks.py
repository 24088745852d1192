"""Moving the mask of a `vector.mask` onto the transfer in it."""

from lamina import ir
from lamina.dialects import arith, vector
from lamina.rewrite import define_pass, replace


@define_pass("lower-vector-mask")
def unwrap_masked_transfers(root: ir.Op) -> None:
    """Rewrite each vector.mask around a transfer as a transfer with a mask operand."""
    for op in root.collect(vector.Mask):
        if isinstance(transfer := op.masked, vector.Transfer):
            if ir.is_tensor(transfer.base.type) and not op.is_used:
                ir.edit.erase(op)  # Once bufferized, it could read uninitialised memory.
                continue
            b = ir.Builder.before(op)
            mask = b(arith.AndI(op.mask, transfer.mask)) if transfer.mask else op.mask
            new = b.insert(transfer.rebuilt(mask=mask))
            replace(op, arith.Select(op.mask, new.results[0], op.passthru) if op.passthru else new)
