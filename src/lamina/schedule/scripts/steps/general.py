"""Passes, loops and bufferization."""

from lamina import ir
from lamina.analysis.effects import is_dead
from lamina.dialects import bufferization, scf, tensor
from lamina.dialects._rewriting import inline_body
from lamina.dialects._structured import CountedLoop
from lamina.dialects.transform import general as ops
from lamina.rewrite import Rewriter, Step, replace, run_pipeline
from lamina.schedule.scripts.runner import Payloads, Script, each_target, step
from lamina.spec import FunctionLike, LoopLike, SymbolTable
from lamina.transforms.affine.normal_forms import coalesce
from lamina.transforms.cleanup.cse import cse
from lamina.transforms.loops import restructuring, unrolling
from lamina.transforms.loops.invariant_code import hoist_out_of
from lamina.transforms.loops.subset_hoisting import hoist_transfers

_LAYOUTS = {
    "InferLayoutMap": "infer-layout-map",
    "IdentityLayoutMap": "identity-layout-map",
    "FullyDynamicLayoutMap": "fully-dynamic-layout-map",
}


def run_pass(target: ir.Op, name: str, options: str = "") -> None:
    run_pipeline(target, [Step.named(name, options)], verify_each=False)


@each_target(ops.ApplyCSE)
def _cse(op: ops.ApplyCSE, target: ir.Op) -> None:
    cse(target)


@each_target(ops.ApplyDCE)
def _dce(op: ops.ApplyDCE, target: ir.Op) -> None:
    for inner in reversed(target.walk()[1:]):
        if not inner.is_erased and is_dead(inner):
            ir.edit.erase(inner)


@each_target(ops.ApplyLICM, LoopLike)
def _licm(op: ops.ApplyLICM, loop: LoopLike) -> None:
    hoist_out_of(loop)


@step(ops.ApplyRegisteredPass)
def _registered_pass(op: ops.ApplyRegisteredPass, script: Script) -> Payloads:
    def text(value: ir.Attribute) -> str:
        if isinstance(value, ops.ParamOperand):
            return ",".join(map(text, script.handles[op.dynamic_options[value.index]]))
        if isinstance(value, ir.ArrayAttr):
            return ",".join(map(text, value.elements))
        if isinstance(value, ir.StringAttr):
            return value.value
        return str(value).partition(" : ")[0]

    options = " ".join(f'{key}="{text(value)}"' for key, value in op.options.entries)
    for target in (targets := script.handles[op.target]):
        run_pass(target, op.pass_name, options)
    return [targets]


@each_target(ops.HoistSubsets, LoopLike)
def _hoist_subsets(op: ops.HoistSubsets, loop: LoopLike) -> None:
    hoist_transfers(loop)


@each_target(ops.Unroll, CountedLoop)
def _unroll(op: ops.Unroll, loop: CountedLoop) -> None:
    unrolling.unroll(loop, op.factor)


@each_target(ops.Peel, scf.For)
def _peel(op: ops.Peel, loop: scf.For) -> tuple[ir.Op, ir.Op | None]:
    is_whole = not op.peel_front and unrolling.is_divisible(loop)
    if is_whole and not op.fail_if_already_divisible:
        return loop, None
    return loop, (unrolling.peel_first if op.peel_front else unrolling.peel_last)(loop)


@each_target(ops.Coalesce, CountedLoop)
def _coalesce(op: ops.Coalesce, loop: CountedLoop) -> list[ir.Op]:
    return [coalesce(loop)]


@each_target(ops.PromoteIfOneIteration, CountedLoop | scf.Forall)
def _promote(op: ops.PromoteIfOneIteration, loop: CountedLoop | scf.Forall) -> None:
    if loop.trip_count == 1:
        for each in restructuring.forall_to_for(loop) if isinstance(loop, scf.Forall) else [loop]:
            assert isinstance(each, CountedLoop)
            unrolling.inline_if_once(each)


@each_target(ops.ForallToFor, scf.Forall)
def _forall_to_for(op: ops.ForallToFor, loop: scf.Forall) -> list[ir.Op]:
    if len(loop.bounds) != len(op.loops):
        raise ir.Refusal(f"needs {len(loop.bounds)} results, one for each loop")
    return restructuring.forall_to_for(loop)


@each_target(ops.ForallToParallel, scf.Forall)
def _forall_to_parallel(op: ops.ForallToParallel, loop: scf.Forall) -> list[ir.Op]:
    return [restructuring.forall_to_parallel(loop)]


@each_target(ops.Outline)
def _outline(op: ops.Outline, target: ir.Op) -> tuple[ir.Op, ir.Op]:
    return restructuring.outline(target, op.func_name)


@each_target(ops.TakeAssumedBranch, scf.If)
def _take_branch(op: ops.TakeAssumedBranch, branch: scf.If) -> None:
    block = branch.else_block if op.take_else_branch else branch.then_block
    replace(branch, inline_body(Rewriter.before(branch), block) if block else [])


@each_target(ops.OneShotBufferize, SymbolTable | FunctionLike)
def _bufferize(op: ops.OneShotBufferize, target: ir.Op) -> list[ir.Op]:
    if op.memcpy_op != "memref.copy":
        raise ir.Error("can copy only with memref.copy")
    layout = _LAYOUTS[op.function_boundary_type_conversion or "InferLayoutMap"]
    options = (
        f"bufferize-function-boundaries={op.bufferize_function_boundaries}"
        f" allow-unknown-ops={op.allow_unknown_ops} function-boundary-type-conversion={layout}"
    )
    run_pass(target, "one-shot-bufferize", options)
    return [target]


@each_target(ops.BufferLoopHoisting)
def _hoist_buffers(op: ops.BufferLoopHoisting, target: ir.Op) -> None:
    run_pass(target, "buffer-loop-hoisting")


@each_target(ops.EliminateEmptyTensors)
def _eliminate_empty_tensors(op: ir.Op, target: ir.Op) -> None:
    run_pass(target, "eliminate-empty-tensors")


@each_target(ops.EmptyToAllocTensor, tensor.Empty)
def _allocate(op: ops.EmptyToAllocTensor, empty: tensor.Empty) -> list[ir.Op]:
    replace(empty, new := bufferization.AllocTensor(empty.dynamic_sizes, result=empty.result.type))
    return [new]
