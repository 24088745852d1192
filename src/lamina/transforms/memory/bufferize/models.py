"""The roles of each op that can be bufferized."""

from collections.abc import Iterable, Iterator
from functools import singledispatch

from lamina import ir
from lamina.dialects import arith, bufferization, func, linalg, scf, tensor, vector
from lamina.dialects._shaped.reassociation import Reassociating
from lamina.dialects._shaped.slices import Subset
from lamina.ranges.windows import Window
from lamina.spec import Branch, RegionBranch
from lamina.transforms.memory.bufferize.places import Rearranged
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


def _reads(op: ir.Op) -> list[Role]:
    return [Read(index) for index in tensor_operands(op)]


@singledispatch
def roles_of(op: ir.Op) -> Iterable[Role] | None:
    """Return how an op reads, writes and aliases tensors. Each op class registers its own model.

    Return None for an op on tensors that has no model. Calls get their roles from summaries.
    """
    blocks = (block for region in op.regions for block in region.blocks)
    inner = any(tensors(block.arguments) for block in blocks)
    return None if _reads(op) or tensors(op.results) or inner else []


@roles_of.register
def _extract_slice(op: tensor.ExtractSlice) -> Iterator[Role]:
    yield View(0, op.result, _window(op))


@roles_of.register
def _insert_slice(op: tensor.InsertSlice) -> Iterator[Role]:
    window = _window(op)
    yield Read(0)
    yield Update(1, op.result, Old.IGNORED if window.is_whole else Old.KEPT, window, 0)


@roles_of.register
def _parallel_insert_slice(op: tensor.ParallelInsertSlice) -> list[Role] | None:
    loop = op.enclosing(scf.Forall)
    return [Publish(0, 1, _window(op), loop.iter_args)] if loop else None


@roles_of.register
def _insert(op: tensor.Insert) -> Iterator[Role]:
    yield Update(1, op.result, Old.KEPT)


@roles_of.register
def _transfer_write(op: vector.TransferWrite) -> Iterator[Role]:
    yield Update(1, op.result, Old.IGNORED if op.overwrites_all else Old.KEPT)


@roles_of.register
def _scatter(op: vector.Scatter) -> Iterator[Role]:
    yield Update(0, op.result, Old.KEPT)


@roles_of.register
def _only_reads(op: tensor.Extract | vector.Access | func.Return) -> list[Role]:
    return _reads(op)


@roles_of.register
def _touches_no_element(op: tensor.Dim | tensor.Rank | Branch) -> list[Role]:
    return []


@roles_of.register
def _cast(op: tensor.Cast) -> Iterator[Role]:
    yield View(0, op.result)


@roles_of.register
def _reshape(op: Reassociating | tensor.Reshape) -> list[Role]:
    return [*_reads(op)[1:], View(0, op.results[0], Rearranged())]


@roles_of.register
def _allocation(op: tensor.Empty | bufferization.AllocTensor) -> list[Role]:
    return [*_reads(op), New(op.results[0], is_defined=bool(_reads(op)))]


@roles_of.register
def _from_elements(op: tensor.FromElements) -> Iterator[Role]:
    yield New(op.result)


@roles_of.register
def _constant(op: arith.Constant) -> Iterator[Role]:
    yield New(op.result, read_only="a constant", is_allocated=False)


@roles_of.register
def _select(op: arith.Select) -> Iterator[Role]:
    yield Share(op.results, [1, 2])


@roles_of.register
def _to_tensor(op: bufferization.ToTensor) -> list[Role]:
    if not op.restrict:
        return [New(op.result)]
    read_only = None if op.writable else "a buffer that is not marked 'writable'"
    is_dense = getattr(op.buffer.type, "layout", ir.UNIT) is None
    return [New(op.result, read_only=read_only, is_dense=is_dense, is_allocated=False)]


@roles_of.register
def _to_buffer(op: bufferization.ToBuffer) -> list[Role]:
    return [Read(0) if op.read_only else Update(0, None, Old.READ), Escape(0)]


@roles_of.register
def _materialize(op: bufferization.MaterializeInDestination) -> Iterator[Role]:
    yield Read(0)
    yield from (Update(1, result, Old.IGNORED, source=0, is_bound=True) for result in op.results)


@roles_of.register
def _dealloc(op: bufferization.DeallocTensor) -> Iterator[Role]:
    yield Release(0)


@roles_of.register
def _forall(op: scf.Forall) -> Iterator[Role]:
    for index, result, inside in zip(op.destination_span, op.results, op.iter_args, strict=True):
        yield Update(index, result, Old.READ, inside=inside)


@roles_of.register
def _in_parallel(op: scf.InParallel) -> Iterator[Role]:
    yield Branches()


@roles_of.register
def _region_branch(op: RegionBranch) -> Iterator[Role]:
    yield Branches(list(op.flows()), any(map(op.may_repeat, op.regions)))


@roles_of.register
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
