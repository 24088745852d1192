"""Replaces every sparse tensor by the arrays of `sparse_tensor.storage.fields`.

The arrays are ordinary tensors, so bufferization and the deallocator need know nothing of them.
"""

from collections.abc import Callable, Sequence
from typing import Any

from lamina import ir
from lamina.analysis.effects import is_dead
from lamina.build.code import Code, Routines
from lamina.dialects import arith, bufferization, builtin, func, linalg, sparse_tensor, tensor
from lamina.dialects.sparse_tensor import encoding_of
from lamina.dialects.sparse_tensor.storage import fields
from lamina.rewrite import replace
from lamina.rewrite.casts import reconcile_casts
from lamina.spec import Terminator, constant
from lamina.transforms.memory.reasons import KERNEL_NOTE, explained
from lamina.transforms.sparse import (
    buffers,
    building,
    exchange,
    insertion,
    iterators,
    operations,
    printing,
    reshaping,
    specifiers,
)
from lamina.transforms.sparse.arrays import Array
from lamina.transforms.sparse.carriers import (
    Expansion,
    expand_carriers,
    expand_signature,
    is_carrier,
)
from lamina.transforms.sparse.files import expand_files
from lamina.transforms.sparse.kernel import is_all_zeros, is_blank
from lamina.transforms.sparse.kernels import Tuning, lower_kernel
from lamina.transforms.sparse.presence import SEMIRING
from lamina.transforms.sparse.sampling import fuse_sampling, fuse_transposes
from lamina.transforms.sparse.storage import Storage

#: Emits an op's replacement, and returns the values for its results. It may raise `ir.Refusal`.
Lowering = Callable[[Code, Any], Sequence[ir.Value]]
_LOWERINGS: dict[type[ir.Op], Lowering] = {
    bufferization.AllocTensor: operations.empty,
    bufferization.DeallocTensor: lambda code, op: [],
    bufferization.MaterializeInDestination: operations.materialize,
    sparse_tensor.Assemble: exchange.assemble,
    sparse_tensor.CoIterate: iterators.coiterate,
    sparse_tensor.Compress: insertion.compress,
    sparse_tensor.Concatenate: reshaping.concatenate,
    sparse_tensor.Convert: operations.convert,
    sparse_tensor.CrdTranslate: operations.translate,
    sparse_tensor.Disassemble: exchange.disassemble,
    sparse_tensor.Expand: insertion.expand,
    sparse_tensor.ExtractVal: iterators.extract_value,
    sparse_tensor.Foreach: operations.foreach,
    sparse_tensor.GetStorageSpecifier: specifiers.read,
    sparse_tensor.HasRuntimeLibrary: lambda code, op: [code.term(False).value],
    sparse_tensor.Iterate: iterators.iterate,
    sparse_tensor.Load: operations.convert,
    sparse_tensor.Lvl: operations.size,
    sparse_tensor.NumberOfEntries: lambda code, op: [
        exchange.number_of_entries(Storage.of(code, op.tensor)).value
    ],
    sparse_tensor.Print: printing.print_tensor,
    sparse_tensor.PushBack: buffers.push_back,
    sparse_tensor.ReinterpretMap: operations.reinterpret_map,
    sparse_tensor.ReorderCOO: operations.convert,
    sparse_tensor.SetStorageSpecifier: specifiers.write,
    sparse_tensor.Sort: buffers.sort,
    sparse_tensor.StorageSpecifierInit: specifiers.initial,
    sparse_tensor.ToCoordinates: exchange.view,
    sparse_tensor.ToCoordinatesBuffer: exchange.view,
    sparse_tensor.ToPositions: exchange.view,
    sparse_tensor.ToSliceOffset: operations.slice_parameter,
    sparse_tensor.ToSliceStride: operations.slice_parameter,
    sparse_tensor.ToValues: exchange.view,
    tensor.Cast: operations.convert,
    tensor.CollapseShape: reshaping.collapse_shape,
    tensor.Concat: reshaping.concatenate,
    tensor.Dim: operations.size,
    tensor.Empty: operations.empty,
    tensor.ExpandShape: reshaping.expand_shape,
    tensor.Extract: operations.extract,
    tensor.ExtractSlice: reshaping.extract_slice,
    tensor.InsertSlice: reshaping.insert_slice,
    tensor.Pad: reshaping.pad,
    tensor.Rank: lambda code, op: [code.term(op.tensor.type.rank).value],
    tensor.Reshape: reshaping.reshape,
    tensor.Splat: operations.empty,
}


def _dense(type: ir.Type) -> ir.Type:
    return type.replace(encoding=None) if encoding_of(type) else type


def _touches_sparse(op: ir.Op) -> bool:
    return any(map(encoding_of, op.operand_types + op.result_types))


def _has_semiring(op: ir.Op) -> bool:
    return isinstance(op, linalg.Structured) and any(
        isinstance(o, SEMIRING) for o in op.body.entry.ops
    )


def _needs_lowering(op: ir.Op) -> bool:
    """Return whether an op is lowered in the main loop. Insertions and carriers come later."""
    if isinstance(
        op, SEMIRING | sparse_tensor.Yield | tensor.Insert | builtin.UnrealizedConversionCast
    ):
        return False
    is_sparse = op.dialect == "sparse_tensor" or _touches_sparse(op) or _has_semiring(op)
    return is_sparse and not is_carrier(op)


class _Sparsifier:
    def __init__(self, tuning: Tuning) -> None:
        self._tuning, self.routines = tuning, Routines()

    def lower(self, op: ir.Op) -> None:
        reason = "it has no sparse form"
        is_kernel = isinstance(op, linalg.Structured) and op.is_on_tensors
        lowering: Lowering | None = self._kernel if is_kernel else _LOWERINGS.get(type(op))
        if lowering:
            with ir.Attempt() as attempt:
                b = ir.Builder(op.block, op, explained(op.loc, "it holds part of a sparse tensor"))
                replace(op, lowering(Code(b, self.routines), op))
                return
            reason = attempt.refusal.message if attempt.refusal else reason
        if isinstance(op, tensor.ParallelInsertSlice):
            raise op.error("cannot write to or from a sparse tensor")
        if op.dialect == "sparse_tensor" or _has_semiring(op) or isinstance(op, Terminator):
            raise op.error(f"cannot be lowered: {reason}")
        self._through_dense(op, reason)

    def _kernel(self, code: Code, op: linalg.Structured) -> Sequence[ir.Value]:
        if [*map(is_all_zeros, op.results)] == [True] and encoding_of(type := op.result_types[0]):
            return [building.empty(code, type, Array(code, op.operands[-1]).shape).as_value()]
        reads_sparse = any(
            encoding_of(value.type)
            and op.body_reads(index)
            and (index < len(op.inputs) or not (is_blank(value) or is_all_zeros(value)))
            for index, value in enumerate(op.operands)
        )
        is_elementwise = "reduction" not in op.iterator_types and not _has_semiring(op)
        if is_elementwise and not reads_sparse and all(map(encoding_of, op.result_types)):
            raise ir.Refusal("it reads only dense tensors")
        return lower_kernel(code, op, self._tuning)

    def _through_dense(self, op: ir.Op, reason: str) -> None:
        """Run the op on dense copies of its operands, and convert its results back to sparse."""
        note = f"{KERNEL_NOTE}it visits every element of dense copies, since {reason}"
        code = Code(ir.Builder(op.block, op, explained(op.loc, note)), self.routines)
        operands = [
            operations.converted(code, v, _dense(v.type)) if encoding_of(v.type) else v
            for v in op.operands
        ]
        if isinstance(op, arith.Constant):
            attribute = op.constant
            assert isinstance(attribute, ir.ElementsAttr)
            type = _dense(attribute.type)
            results: Sequence[ir.Value] = [constant(code.b, attribute.replace(type=type), type)]
        else:
            types, regions = map(_dense, op.result_types), map(ir.take_region, op.regions)
            results = code.b.insert(
                op.create(operands, list(types), op.attrs, list(regions))
            ).results
        pairs = zip(results, op.result_types, strict=True)
        replace(
            op,
            [operations.converted(code, v, type) if encoding_of(type) else v for v, type in pairs],
        )
        _erase_unused(results)


def _erase_unused(values: Sequence[ir.Value]) -> None:
    """Erase the dead producers of tensors, transitively.

    A dense tensor that a kernel no longer reads may be far too large to allocate.
    """
    pending = list(values)
    while pending:
        value = pending.pop()
        if not value.is_erased and value.op and ir.is_tensor(value.type) and is_dead(value.op):
            pending += value.op.operands
            ir.edit.erase(value.op)


def _require_storable(op: ir.Op) -> None:
    types = list(op.result_types)
    types += [a.type for region in op.regions for block in region.blocks for a in block.arguments]
    if isinstance(op, func.Func):
        types += op.signature.inputs + op.signature.results
    for type in types:
        if (encoding := encoding_of(type)) and encoding.lvl_to_dim is None:
            raise op.error("has a sparse tensor whose map has symbols, which cannot be stored")
        element = encoding and ir.element_type(type)
        if element and not isinstance(element, ir.IntegralType | ir.FloatType | ir.ComplexType):
            raise op.error(f"has a sparse tensor of {element}, but only numbers can be stored")


def sparsify(root: ir.Op, tuning: Tuning) -> None:
    for op in root.walk():
        _require_storable(op)
    expand_files(root)
    for structured in root.collect(linalg.Structured):
        if not structured.is_erased and _touches_sparse(structured):
            fuse_sampling(fuse_transposes(structured))
    sparsifier = _Sparsifier(tuning)
    # Users go first, while they can still see how their operands were made.
    pending = [op for op in root.walk() if _needs_lowering(op)]
    while pending:
        for op in reversed(pending):
            if not op.is_erased:
                operands = op.operands
                ir.edit.erase(op) if is_dead(op) else sparsifier.lower(op)
                _erase_unused(operands)
        pending = [op for op in root.walk() if _needs_lowering(op)]
    for function in root.collect(func.Func):
        insertion.lower_insertions(function, sparsifier.routines)
    expansion = Expansion(
        lambda type: (
            [f.type for f in fields(type)] if encoding_of(type) else specifiers.record_types(type)
        )
    )
    for function in root.collect(func.Func):
        expand_signature(function, expansion)
    expand_carriers(root.walk(), expansion)
    reconcile_casts(root.walk())
    for op in root.walk():
        if op.dialect == "sparse_tensor":
            raise op.error("must be directly in the body of a structured op on tensors")
        if _touches_sparse(op):
            raise op.error("cannot pass a sparse tensor on")
