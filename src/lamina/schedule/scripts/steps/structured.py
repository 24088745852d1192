"""Tiling, fusing, padding, packing and vectorizing linalg's ops."""

from collections.abc import Sequence
from typing import Any

from lamina import ir
from lamina.dialects import bufferization, linalg, scf, tensor
from lamina.dialects.linalg.specialization import specialize
from lamina.dialects.transform import structured as ops
from lamina.dialects.transform.base import Size
from lamina.dialects.vector.base import Dim
from lamina.kernels.geometry import is_contraction
from lamina.lowering.loops.linalg_to_loops import convert_linalg_to_loops
from lamina.rewrite import CANONICAL, Rewriter, RuleSet, apply_greedily, replace
from lamina.schedule.auto.requests import request_tile
from lamina.schedule.scripts.runner import Payloads, Script, each_target, step
from lamina.spec import Index, Isolated, constant_int
from lamina.transforms.linalg import (
    decomposition,
    generalization,
    loop_fusion,
    padding,
    relayout,
    tensor_rules,
    tiling,
)
from lamina.transforms.linalg.masked_vectorization import vectorize_with
from lamina.transforms.linalg.pad_hoisting import hoist_pad
from lamina.transforms.linalg.promotion import promote
from lamina.transforms.linalg.reduction_tiling import split_reduction, tile_reduction
from lamina.transforms.linalg.tiling_interface import Tileable, is_parallel
from lamina.transforms.loops.transfer_hoisting import hoist_broadcasts, hoist_buffer_transfers
from lamina.transforms.vector import contractions, transfer_forms

#: When a whole function is vectorized, an op with more iterations than this is skipped.
_MAX_LANES_UNASKED = 1 << 16
_MAX_TILE_VECTORS = 128


def _by_loop(amounts: Sequence[Index], order: Sequence[Index] = ()) -> dict[int, Index]:
    """Map each loop to its amount, omitting zeros. The loops in `order` come first."""
    first = [loop for loop in order if isinstance(loop, int) and loop >= 0]
    if len(set(first)) < len(order):
        raise ir.Refusal("needs an interchange that names each loop at most once")
    loops = [*first, *(loop for loop in range(len(amounts)) if loop not in first)]
    return {k: amounts[k] for k in loops if k < len(amounts) and constant_int(amounts[k]) != 0}


def _with_loops(nest: tiling.Nest, count: int) -> list[ir.Op]:
    if len(nest.loops) != count:
        raise ir.Refusal(f"has {count} results for loops, but makes {len(nest.loops)}")
    return [nest.inner, *nest.loops]


@step(ops.TileUsingFor)
def _tile_using_for(op: ops.TileUsingFor, script: Script) -> Payloads:
    def tile(target: Tileable, position: int) -> list[ir.Op]:
        steps = _by_loop(script.handles.amounts(op.sizes, target, position), op.interchange)
        return _with_loops(tiling.tile_with_for(target, steps), len(op.loops))

    return script.map(op, Tileable, tile)


@step(ops.TileUsingForall)
def _tile_using_forall(op: ops.TileUsingForall, script: Script) -> Payloads:
    def tile(target: Tileable, position: int) -> list[ir.Op]:
        amounts = script.handles.amounts(op.sizes, target, position)
        if packed := op.packed_num_threads or op.packed_tile_sizes:
            amounts = script.handles.all_amounts(packed)
        as_counts = bool(op.static_num_threads or op.packed_num_threads)
        nest = tiling.tile_with_forall(target, _by_loop(amounts), as_counts=as_counts)
        made = _with_loops(nest, 1)
        nest.loops[0].update(mapping=op.mapping)
        return made

    return script.map(op, Tileable, tile)


@step(ops.Fuse)
def _fuse(op: ops.Fuse, script: Script) -> Payloads:
    def fuse(target: Tileable, position: int) -> list[ir.Op]:
        sizes, order = (
            script.handles.amounts(n, target, position) for n in (op.sizes, op.loop_order)
        )
        steps = _by_loop(sizes, order)
        if op.use_forall:
            nest = tiling.tile_with_forall(target, steps, as_counts=False)
        else:
            nest = tiling.tile_with_for(target, steps)
        if nest.loops:
            is_parted = all(is_parallel(nest.inner, loop) for loop in steps)
            loop_fusion.fuse_producers(nest, into_outputs=is_parted)
            if op.apply_cleanup:
                apply_greedily(nest.loops[0], tensor_rules.NESTED_SLICES)
        return _with_loops(nest, len(op.loops))

    return script.map(op, Tileable, fuse)


@step(ops.FuseIntoContainingOp)
def _fuse_into(op: ops.FuseIntoContainingOp, script: Script) -> Payloads:
    waiting, fused = script.handles[op.producer_op], list[ir.Op]()
    container = script.handles.single(op.containing_op)

    def is_used_inside(producer: ir.Op) -> bool:
        return any(container.contains(user) for v in producer.results for user in v.users)

    while waiting:
        # Fusing one producer may bring the uses of another inside.
        producer = next(filter(is_used_inside, waiting), waiting[0])
        waiting.remove(producer)
        fused += loop_fusion.fuse_into(producer, container)
    return [fused, [container]]


@each_target(ops.TileReductionUsingFor, linalg.Structured)
def _tile_reduction(op: ops.TileReductionUsingFor, target: linalg.Structured) -> Sequence[Any]:
    steps = {loop: size for loop, size in enumerate(op.tile_sizes) if size}
    if min(steps.values(), default=1) < 0 or set(op.reduction_dims or steps) != steps.keys():
        raise ir.Refusal("needs a positive size for exactly its reduction_dims")
    if len(op.fill_op) != 1:
        raise ir.Refusal("needs one result for the fill")
    return tile_reduction(target, steps)


@each_target(ops.Scalarize, linalg.Structured)
def _scalarize(op: ops.Scalarize, target: linalg.Structured) -> list[ir.Op]:
    steps = {loop: 1 for loop, size in enumerate(target.static_loop_sizes) if size == ir.DYNAMIC}
    return [tiling.tile_with_for(target, steps).inner]


@step(ops.Pad)
def _pad(op: ops.Pad, script: Script) -> Payloads:
    if op.copy_back_op not in ("none", "linalg.copy", bufferization.MaterializeInDestination.name):
        raise ir.Error(f"cannot copy back with '{op.copy_back_op}'")

    if op.use_prescribed_tensor_shapes:
        raise ir.Error("cannot use prescribed tensor shapes")

    def pad(target: linalg.Structured, position: int) -> list[Any]:
        loops, count = op.padding_dimensions, len(target.operands)
        multiples = script.handles.amounts(op.sizes, target, position) or [1] * len(loops)
        if len(multiples) != len(loops) or 0 in multiples:
            raise ir.Refusal("needs a positive multiple for each of its padding_dimensions")
        values = [*op.padding_values, *[None] * count]
        nofold = [*map(bool, op.nofold_flags), *[False] * count]
        made = padding.pad(target, dict(zip(loops, multiples, strict=True)), values, nofold)
        b, copies = ir.Builder.before(target), list[ir.Op]()
        for part, dest in zip(made.results, target.outputs, strict=True):
            if op.copy_back_op == "linalg.copy":
                copies.append(b.insert(linalg.Copy.build(part, dest)))
            elif op.copy_back_op != "none":
                copy = bufferization.MaterializeInDestination(part, dest, result=dest.type)
                copies.append(b.insert(copy))
        replace(target, [copy.results[0] for copy in copies] or made.results)
        return [made.op, made.pads, copies]

    return script.map(op, linalg.Structured, pad)


@step(ops.Pack)
def _pack(op: ops.Pack, script: Script) -> Payloads:
    def pack(target: linalg.Structured, position: int) -> list[ir.Op]:
        if len(op.sizes) != (count := len(target.iterator_types)):
            raise ir.Refusal(f"needs {count} packed sizes, one for each loop")
        return [relayout.pack(target, _by_loop(script.handles.amounts(op.sizes, target, position)))]

    return script.map(op, linalg.Structured, pack)


@step(ops.PackTranspose)
def _transpose_packed(op: ops.PackTranspose, script: Script) -> Payloads:
    def transpose(target: linalg.Relayout, _: int) -> Sequence[ir.Op | None]:
        compute: linalg.Structured = script.handles.single(op.target_linalg_op)
        pack: ir.Op | None = target
        if isinstance(compute, linalg.Structured) and target.source in compute.results:
            pack = compute.destinations[target.source.index].op
        if not isinstance(compute, linalg.Structured) or not isinstance(pack, linalg.Pack):
            raise ir.Refusal("needs a structured op, and the pack or unpack of an operand")
        return relayout.transpose_packed(pack, compute, op.outer_perm, op.inner_perm)

    return script.map(op, linalg.Relayout, transpose)


@each_target(ops.LowerPack, linalg.Pack)
def _lower_pack(op: ops.LowerPack, target: linalg.Pack) -> Sequence[ir.Op]:
    return relayout.lower_pack(target)


@each_target(ops.LowerUnPack, linalg.Unpack)
def _lower_unpack(op: ops.LowerUnPack, target: linalg.Unpack) -> Sequence[ir.Op]:
    return relayout.lower_unpack(target)


@step(ops.Vectorize)
def _vectorize(op: ops.Vectorize, script: Script) -> Payloads:
    def vectorize(target: ir.Op, position: int) -> None:
        fixed = [size._replace(is_scalable=False) for size in op.sizes]
        amounts = list(map(constant_int, script.handles.amounts(fixed, target, position)))
        if None in amounts:
            raise ir.Refusal("needs vector sizes that are constants")
        dims = [Dim(n or 0, size.is_scalable) for n, size in zip(amounts, op.sizes, strict=True)]
        with ir.Transaction() as transaction:
            vectorize_with(target, dims, assume_full=op.assume_dynamic_dims_match_vec_sizes)
            made = transaction.changes().inserted
        if op.create_named_contraction:
            contractions.form_contractions(made)

    return script.map(op, ir.Op, vectorize)


@each_target(ops.VectorizeChildren, Isolated)
def _vectorize_children(op: ops.VectorizeChildren, target: ir.Op) -> list[ir.Op]:
    if op.flatten_1d_depthwise_conv:
        raise ir.Error("cannot flatten depthwise convolutions")
    for child in target.collect(linalg.Structured):
        if (
            not child.is_erased
            and ir.multiply_sizes(*child.static_loop_sizes) <= _MAX_LANES_UNASKED
        ):
            with ir.Attempt():
                vectorize_with(child)
    forms_contractions = not op.disable_multi_reduction_to_contract_patterns
    optional = {
        contractions.REDUCTIONS_TO_CONTRACTIONS: forms_contractions,
        transfer_forms.PERMUTATIONS: not op.disable_transfer_permutation_map_lowering_patterns,
        contractions.FOLD_EXTENSIONS: op.fold_type_extensions_into_contract,
        RuleSet(transfer_forms.PADDED_READS, tensor_rules.VECTOR_PADS): op.vectorize_padding,
    }
    chosen = (rules for rules, is_wanted in optional.items() if is_wanted)
    apply_greedily(target, RuleSet(CANONICAL, transfer_forms.SLICES, *chosen))
    return [target]


@each_target(ops.Generalize, linalg.Structured)
def _generalize(op: ops.Generalize, target: linalg.Structured) -> list[ir.Op]:
    replace(target, new := generalization.as_generic(target))
    return [new]


@each_target(ops.Specialize, linalg.Structured)
def _specialize(op: ops.Specialize, target: linalg.Structured) -> list[ir.Op]:
    return [specialize(target) if isinstance(target, linalg.Generic) else target]


@each_target(ops.HoistPad, tensor.Pad)
def _hoist_pad(op: ops.HoistPad, target: tensor.Pad) -> list[ir.Op]:
    return [hoist_pad(target, op.num_loops, op.transpose)]


@each_target(ops.Promote, linalg.Structured)
def _promote(op: ops.Promote, target: linalg.Structured) -> list[ir.Op]:
    chosen = op.operands_to_promote or range(len(target.operands))
    given = dict(enumerate(op.use_full_tile_buffers))
    uses_whole = {number: given.get(number, op.use_full_tiles_by_default) for number in chosen}
    placement = {"memory_space": op.memory_space, "alignment": op.alignment}
    return [promote(target, uses_whole, op.use_original_subview_size, op.use_alloca, **placement)]


@step(ops.Split)
def _split(op: ops.Split, script: Script) -> Payloads:
    def split(target: linalg.Structured, position: int) -> list[list[linalg.Structured]]:
        if not 0 <= op.dimension < len(target.iterator_types):
            raise ir.Refusal(f"'{target.name}' has no loop {op.dimension}", target.loc)
        sizes: list[Index] = [op.static_chunk_sizes]
        if handle := op.dynamic_chunk_sizes:
            sizes = script.handles.all_amounts(handle)
            sizes = (
                sizes if op.multiway else script.handles.amounts([Size(handle)], target, position)
            )
        return [tiling.split_after(target, op.dimension, sizes)]

    return script.map(op, linalg.Structured, split)


@each_target(ops.SplitReduction, linalg.Structured)
def _split_reduction(op: ops.SplitReduction, target: linalg.Structured) -> Sequence[ir.Op]:
    if op.use_scaling_algorithm:
        raise ir.Error("cannot use the scaling algorithm")
    choices = op.insert_split_dimension, op.inner_parallel, op.use_alloc
    return split_reduction(target, op.split_factor, *choices)


@each_target(ops.Interchange, linalg.Structured)
def _interchange(op: ops.Interchange, target: linalg.Structured) -> list[ir.Op]:
    order = op.iterator_interchange
    return [generalization.interchange(target, order) if order else target]


@each_target(ops.DecomposeInterface, linalg.Softmax)
def _decompose_softmax(op: ops.DecomposeInterface, target: ir.Op) -> Payloads:
    with ir.Transaction() as transaction:
        decomposition.AGGREGATES.for_class(type(target))[0].apply(target, Rewriter.before(target))
        return [
            [new for new in transaction.changes().inserted if isinstance(new, linalg.Structured)]
        ]


@each_target(ops.ConvertToLoops, linalg.Structured)
def _to_loops(op: ops.ConvertToLoops, target: linalg.Structured) -> Payloads:
    if not target.is_on_buffers:
        raise ir.Refusal("only an op on buffers can become loops", target.loc)
    holder = ir.Builder.before(target).insert(scf.ExecuteRegion([], ir.new_body()))
    ir.edit.move(target, holder.body.entry)
    convert_linalg_to_loops(holder)
    loops = list(holder.collect(scf.For))
    ir.inline_block(holder.body.entry, holder.block, holder)
    ir.edit.erase(holder)
    return [loops]


@each_target(ops.RewriteInDestinationPassingStyle, tensor.Pad)
def _pass_destination(op: ir.Op, target: tensor.Pad) -> list[ir.Op]:
    return [padding.decompose_pad(target)]


@step(ops.HoistTransfers)
def _hoist_transfers(op: ops.HoistTransfers, script: Script) -> Payloads:
    targets = script.handles[op.target]
    hoist_buffer_transfers(targets, guards=not op.verify_non_zero_trip)
    return [targets]


@each_target(ops.HoistBroadcasts)
def _hoist_broadcasts(op: ops.HoistBroadcasts, target: ir.Op) -> list[ir.Op]:
    hoist_broadcasts(target)
    return [target]


@each_target(ops.RegisterTile, linalg.Structured)
def _register_tile(op: ops.RegisterTile, target: linalg.Structured) -> None:
    if not is_contraction(target):
        raise ir.Refusal("only a contraction or a convolution has a register tile", target.loc)
    if min(op.rows, op.vectors) < 1 or op.rows * op.vectors > _MAX_TILE_VECTORS:
        raise ir.Refusal(f"needs a tile of 1 to {_MAX_TILE_VECTORS} vectors in all")
    request_tile(target, op.rows, op.vectors)
