"""Rules for transfers, and for loads and stores under a mask."""

from lamina import ir
from lamina.dialects import vector
from lamina.dialects._rewriting import require_valid
from lamina.dialects._shaped.casting import absorb_casts
from lamina.dialects.vector.base import UNIT_DIM, Dim, dims_of, type_of, vector_of
from lamina.dialects.vector.rules.shapes import broadcast, reshape
from lamina.rewrite import Outcome, Rewriter, canonical_rules
from lamina.spec import Index, constant_int, constant_of, static_if_known

rule = canonical_rules("vector").add

#: How many writes to other blocks a transfer looks past.
_MAX_WRITES = 16
#: For each dimension of a base, where a transfer starts and how many lanes lie along it.
_Block = list[tuple[Index, Dim]]


@rule(vector.Access)
def access_before_cast(op: vector.Access, rw: Rewriter) -> Outcome:
    """A masked write to a tensor keeps its type, since no cast can go in the mask."""
    keeps_type = isinstance(op, vector.TransferWrite) and op.is_masked and op.results
    return None if keeps_type else absorb_casts(op, rw)


@rule(vector.Transfer)
def drop_needless_checks(op: vector.Transfer, rw: Rewriter) -> Outcome:
    if op.mask and vector.uniform_mask(op.mask):
        op.update(mask=None)
        return True
    if all(op.in_bounds) or isinstance(op.base_type.element_type, ir.VectorType):
        return None
    pairs = list(zip(op.permutation_map.positions, op.in_bounds, strict=True))
    flags = [flag or (dim is not None and op.fits(dim)) for dim, flag in pairs]
    spanned = [flag for flag, (dim, _) in zip(flags, pairs, strict=True) if dim is not None]
    if spanned and all(spanned):
        flags = [True] * len(flags)
    if tuple(flags) == op.in_bounds:
        return None
    op.update(in_bounds=flags)
    return True


def _block(op: vector.Transfer) -> _Block:
    along = dict(zip(op.permutation_map.positions, dims_of(op.vector_type), strict=False))
    return [(static_if_known(at), along.get(dim, UNIT_DIM)) for dim, at in enumerate(op.indices)]


def _is_disjoint(left: _Block, right: _Block) -> bool:
    for (a, a_dim), (b, b_dim) in zip(left, right, strict=True):
        if isinstance(a, int) and isinstance(b, int):
            first = a_dim if a < b else b_dim
            if not first.is_scalable and first.size <= abs(a - b):
                return True
    return False


def _has_plain_lanes(op: vector.Transfer) -> bool:
    return op.vector_type.element_type is op.base_type.element_type


def _writes_since_same_block(op: vector.Transfer) -> list[vector.TransferWrite]:
    """The writes that made the tensor, back to one of the op's block, if no other overlaps."""
    write, writes = op.base.op, list[vector.TransferWrite]()
    if not isinstance(write, vector.TransferWrite) or not _has_plain_lanes(op):
        return []
    block = _block(op)
    while isinstance(write, vector.TransferWrite) and len(writes) < _MAX_WRITES:
        writes.append(write)
        if not _has_plain_lanes(write):
            break
        if not _is_disjoint(block, written := _block(write)):
            return writes if written == block else []
        write = write.base.op
    return []


def _as_read(b: ir.Builder, write: vector.TransferWrite, read: vector.TransferRead) -> ir.Value:
    """The written vector with the dimensions in which the read sees it."""
    wanted, dims = read.permutation_map.positions, dims_of(read.vector_type)
    kept = [wanted.index(dim) for dim in write.permutation_map.positions if dim in wanted]
    order = [dim for dim in range(len(wanted)) if dim not in kept] + kept
    element = read.vector_type.element_type
    value = reshape(b, write.value, vector_of((dims[dim] for dim in kept), element))
    value = broadcast(b, value, vector_of((dims[dim] for dim in order), element))
    return b(vector.Transpose(value, [order.index(dim) for dim in range(len(order))]))


@rule(vector.TransferRead)
def forward_written_vector(op: vector.TransferRead, rw: Rewriter) -> Outcome:
    writes = [] if op.mask or op.is_masked else _writes_since_same_block(op)
    return _as_read(rw, writes[-1], op) if writes and writes[-1].is_unconditional else None


@rule(vector.TransferWrite)
def skip_writing_back(op: vector.TransferWrite, rw: Rewriter) -> Outcome:
    read = op.value.op
    if not op.results or op.is_masked or not isinstance(read, vector.TransferRead):
        return None
    if read.permutation_map is not op.permutation_map or read.mask not in (None, op.mask):
        return None
    if read.base.type is not op.base.type or _block(op) != _block(read):
        return None
    is_copy = read.base is op.base or (op.overwrites_all and _has_plain_lanes(op))
    return read.base if is_copy else None


@rule(vector.TransferWrite)
def drop_overwritten_write(op: vector.TransferWrite, rw: Rewriter) -> Outcome:
    if op.is_masked or not (writes := _writes_since_same_block(op)):
        return None
    *between, hidden = writes
    if op.mask not in (None, hidden.mask) or not all(w.results[0].has_one_use for w in between):
        return None
    [op, *between][-1].update(base=hidden.base)
    return True


_MaskedRead = vector.MaskedLoad | vector.ExpandLoad | vector.Gather
_MaskedWrite = vector.MaskedStore | vector.CompressStore | vector.Scatter


@rule(vector.MaskedLoad, vector.ExpandLoad, vector.Gather)
def skip_read_of_nothing(op: _MaskedRead, rw: Rewriter) -> Outcome:
    is_masked = isinstance(op, vector.Gather) and op.is_masked
    return op.pass_thru if vector.uniform_mask(op.mask) is False and not is_masked else None


@rule(vector.MaskedStore, vector.CompressStore, vector.Scatter)
def skip_write_of_nothing(op: _MaskedWrite, rw: Rewriter) -> Outcome:
    return [op.base] * len(op.results) if vector.uniform_mask(op.mask) is False else None


@rule(vector.MaskedLoad, vector.ExpandLoad, vector.MaskedStore, vector.CompressStore)
def drop_full_mask(op: _MaskedRead | _MaskedWrite, rw: Rewriter) -> Outcome:
    is_packed = isinstance(op, vector.ExpandLoad | vector.CompressStore)
    if not vector.uniform_mask(op.mask) or (is_packed and op.vector_type.rank > 1):
        return None
    new: vector.Access
    if isinstance(op, vector.Storing):
        new = vector.Store(op.value, op.base, op.indices, alignment=op.alignment)
    else:
        new = vector.Load(op.base, op.indices, op.vector_type, alignment=op.alignment)
    require_valid(rw.insert(new))
    return new


def _counts_up(offsets: ir.Value) -> bool:
    known, type = constant_of(offsets), type_of(offsets)
    if not isinstance(known, ir.DenseAttr) or type.is_scalable or type.rank != 1:
        return isinstance(offsets.op, vector.Step)
    is_short = not known.is_splat or type.element_count == 1
    return is_short and known.values() == list(range(type.element_count))


def _stays_in_row(op: vector.Gather | vector.Scatter) -> bool:
    """Offsets may run on into the next row, which the lanes of a load may not."""
    first, lanes = constant_int(op.indices[-1]), op.vector_type
    is_known = first is not None and not lanes.is_scalable
    return is_known and (first or 0) + lanes.element_count <= op.base_type.shape[-1]


@rule(vector.Gather, vector.Scatter)
def access_consecutive_elements(op: vector.Gather | vector.Scatter, rw: Rewriter) -> Outcome:
    layout = op.base.type.strided if isinstance(op.base.type, ir.MemRefType) else None
    if layout is None or layout.strides[-1:] != (1,) or not _counts_up(op.offsets):
        return None
    if not op.base_type.rank or (op.base_type.rank > 1 and not _stays_in_row(op)):
        return None
    if isinstance(op, vector.Scatter):
        return vector.MaskedStore(op.base, op.indices, op.mask, op.value)
    return None if op.is_masked else vector.MaskedLoad(op.base, op.indices, op.mask, op.pass_thru)
