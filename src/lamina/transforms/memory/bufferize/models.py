"""The roles of each op that can be bufferized."""

from collections.abc import Iterable, Iterator, Sequence

from lamina import ir
from lamina.dialects import arith, bufferization, func, linalg, scf, tensor, vector
from lamina.dialects._shaped.reassociation import Reassociating
from lamina.dialects._shaped.slices import Subset
from lamina.spec import Branch, RegionBranch
from lamina.transforms.memory.bufferize.places import Rearranged, Window
from lamina.transforms.memory.bufferize.roles import (
    Branches,
    Escape,
    New,
    Old,
    Publish,
    Read,
    Release,
    Role,
    Share,
    Update,
    View,
    tensor_operands,
    tensors,
)


def _window(op: Subset) -> Window:
    return Window.of(op, op.whole.type, op.part.type)


def roles_of(op: ir.Op) -> Iterable[Role] | None:
    """None for an op that has no model. Calls get their roles from summaries."""
    reads: Sequence[Role] = [Read(index) for index in tensor_operands(op)]
    match op:
        case linalg.Structured():
            return _structured(op)
        case tensor.ExtractSlice():
            return [View(0, op.result, _window(op))]
        case tensor.InsertSlice():
            window = _window(op)
            return [
                Read(0),
                Update(1, op.result, Old.IGNORED if window.is_whole else Old.KEPT, window, 0),
            ]
        case tensor.ParallelInsertSlice():
            loop = op.enclosing(scf.Forall)
            return [Publish(0, 1, _window(op), loop.iter_args)] if loop else None
        case tensor.Insert():
            return [Update(1, op.result, Old.KEPT)]
        case vector.TransferWrite():
            return [Update(1, op.result, Old.IGNORED if op.overwrites_all else Old.KEPT)]
        case vector.Scatter():
            return [Update(0, op.result, Old.KEPT)]
        case tensor.Extract() | vector.Access() | func.Return():
            return reads
        case tensor.Dim() | tensor.Rank() | Branch():
            return []
        case tensor.Cast():
            return [View(0, op.result)]
        case Reassociating() | tensor.Reshape():
            return [*reads[1:], View(0, op.results[0], Rearranged())]
        case tensor.Empty() | bufferization.AllocTensor():
            return [*reads, New(op.results[0], is_defined=bool(reads))]
        case tensor.FromElements():
            return [New(op.result)]
        case arith.Constant():
            return [New(op.result, read_only="a constant", is_allocated=False)]
        case arith.Select():
            return [Share(op.results, [1, 2])]
        case bufferization.ToTensor() if op.restrict:
            read_only = None if op.writable else "a buffer that is not marked 'writable'"
            is_dense = getattr(op.buffer.type, "layout", ir.UNIT) is None
            return [New(op.result, read_only=read_only, is_dense=is_dense, is_allocated=False)]
        case bufferization.ToTensor():
            return [New(op.result)]
        case bufferization.ToBuffer():
            return [Read(0) if op.read_only else Update(0, None, Old.READ), Escape(0)]
        case bufferization.MaterializeInDestination():
            updates = [
                Update(1, result, Old.IGNORED, source=0, is_bound=True) for result in op.results
            ]
            return [Read(0), *updates]
        case bufferization.DeallocTensor():
            return [Release(0)]
        case scf.Forall():
            parts = zip(op.destination_span, op.results, op.iter_args, strict=True)
            return [
                Update(index, result, Old.READ, inside=inside) for index, result, inside in parts
            ]
        case scf.InParallel():
            return [Branches()]
        case RegionBranch():
            return [Branches(list(op.flows()), any(map(op.may_repeat, op.regions)))]
    blocks = (block for region in op.regions for block in region.blocks)
    has_tensors = reads or tensors(op.results) or any(tensors(block.arguments) for block in blocks)
    return None if has_tensors else []


def _structured(op: linalg.Structured) -> Iterator[Role]:
    maps, first_output = op.indexing_maps, len(op.inputs)
    for index in tensor_operands(op):
        if index < first_output:
            yield from [Read(index)] * op.body_reads(index)
            continue
        old = (
            Old.READ if op.body_reads(index) else Old.IGNORED if op.overwrites(index) else Old.KEPT
        )
        # Under a permutation, each element is visited once, and is read before it is written.
        lockstep = [
            i for i in range(first_output) if maps[i] is maps[index] and maps[i].is_permutation
        ]
        is_copy = isinstance(op, linalg.Copy) and len(set(op.operand_types)) == 1
        yield Update(
            index,
            op.tied_result(index),
            old,
            source=0 if is_copy else None,
            lockstep=lockstep,
            is_fill=isinstance(op, linalg.Fill),
        )
