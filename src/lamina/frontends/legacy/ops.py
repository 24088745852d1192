"""Ops that MLIR no longer has, or that now take other operands. Each can build its successor."""

from collections.abc import Sequence
from typing import ClassVar

from lamina import ir
from lamina.analysis.verifier import verify
from lamina.build.neutral import neutral
from lamina.dialects import arith, bufferization, memref, tensor, vector
from lamina.dialects._shaped import extents
from lamina.dialects._shaped.reassociation import GROUPS
from lamina.dialects.vector.attributes import CombiningKind, combining_op
from lamina.spec import (
    INTEGER_OR_INDEX,
    MEMREF,
    RANKED_MEMREF,
    RANKED_TENSOR,
    VECTOR,
    Derived,
    Index,
    OpDef,
    Operand,
    Operands,
    OptionalOperand,
    Prop,
    Result,
    Same,
    as_value,
    kinds,
)

OLD_OPS: dict[str, type["OldOp"]] = {}
_FLAT, _UPDATED = VECTOR.of_rank(1), Same(VECTOR.of_rank(0, 1))


class OldOp(OpDef):
    """An op of old MLIR. The parser creates it, and it is replaced once the whole file is read."""

    is_registered = False
    #: How warnings describe the old spelling (by default, the op's name) and the new one.
    old: ClassVar[str] = ""
    new: ClassVar[str]

    def __init_subclass__(cls, name: str | None = None) -> None:
        super().__init_subclass__(name)
        if name:
            OLD_OPS[name] = cls

    def upgraded(self, b: ir.Builder) -> ir.Op:
        """Return the op that replaces this one, not yet inserted. Use `b` for any helper ops."""
        raise NotImplementedError

    def counterparts(self, new: ir.Op) -> Sequence[ir.Value]:
        """Return the results of the replacement op, in the order of this op's results."""
        return new.results


def is_valid(op: ir.Op) -> bool:
    try:
        verify(op)
    except ir.Error:
        return False
    return True


class InitTensor(OldOp, name="linalg.init_tensor"):
    dynamic_sizes, static_sizes = Operands(ir.INDEX), Prop(kinds.I64_ARRAY)
    result = Result(RANKED_TENSOR)
    syntax = "mixed($dynamic_sizes, $static_sizes) attr-dict `:` type($result)"
    new = "'tensor.empty'"

    def verify(self) -> None:
        agrees = self.static_sizes == extents.ranked(self.result).shape
        self.require(agrees, f"needs the sizes of {self.result.type}")

    def upgraded(self, b: ir.Builder) -> ir.Op:
        return tensor.Empty(self.dynamic_sizes, self.result.type)


class _Splat(OldOp):
    input = Operand(Derived(ir.element_type, "result"))
    result = Result(VECTOR | RANKED_TENSOR)
    syntax = "$input attr-dict `:` type($result)"

    def upgraded(self, b: ir.Builder) -> ir.Op:
        cls = tensor.Splat if ir.is_tensor(self.result.type) else vector.Broadcast
        return cls(self.input, result=self.result.type)


class VectorSplat(_Splat, name="vector.splat"):
    new = "'vector.broadcast'"


class StandardSplat(_Splat, name="std.splat"):
    old, new = "'splat'", "'vector.broadcast' and 'tensor.splat'"


def _lane(b: ir.Builder, position: ir.Value | None) -> tuple[list[ir.Value], tuple[int, ...]]:
    """Return the dynamic and the static position of a lane. Both are empty for rank 0."""
    if position is None:
        return [], ()
    return [arith.convert(b, position, ir.INDEX, unsigned=True)], (ir.DYNAMIC,)


class ExtractElement(OldOp, name="vector.extractelement"):
    source, position = Operand(VECTOR.of_rank(0, 1)), OptionalOperand(INTEGER_OR_INDEX)
    result = Result(Derived(ir.element_type, "source"))
    syntax = "$source `[` ($position^ `:` type($position))? `]` attr-dict `:` type($source)"
    new = "'vector.extract'"

    def upgraded(self, b: ir.Builder) -> ir.Op:
        return vector.Extract(self.source, *_lane(b, self.position), self.result.type)


class InsertElement(OldOp, name="vector.insertelement"):
    value, dest = Operand(Derived(ir.element_type, "dest")), Operand(_UPDATED)
    position, result = OptionalOperand(INTEGER_OR_INDEX), Result(_UPDATED)
    syntax = "$value `,` $dest `[` ($position^ `:` type($position))? `]` attr-dict `:` type($dest)"
    new = "'vector.insert'"

    def upgraded(self, b: ir.Builder) -> ir.Op:
        return vector.Insert(self.value, self.dest, *_lane(b, self.position))


class MultiReduction(OldOp, name="vector.multi_reduction"):
    kind, source = Prop(CombiningKind.kind()), Operand(VECTOR)
    reduction_dims, result = Prop(kinds.I64_ARRAY), Result()
    syntax = "$kind `,` $source attr-dict $reduction_dims `:` type($source) `to` type($result)"
    old, new = "'vector.multi_reduction' with one operand", "an accumulator after it"

    def upgraded(self, b: ir.Builder) -> ir.Op:
        combiner = combining_op(self.kind, self.result.type)
        if combiner is None:
            raise self.error(f"cannot combine {self.result.type} by '{self.kind}'")
        start = neutral(b, combiner, self.result.type)
        return vector.MultiReduction(self.kind, self.source, start, self.reduction_dims)


def _transposed(b: ir.Builder, op: OpDef, flat: ir.Value, rows: int, columns: int) -> ir.Value:
    """Reshape a flat matrix to 2-D. This gives its transpose, since LLVM's are column-major."""
    type = extents.ranked(flat)
    fits = rows > 0 and type.element_count == rows * columns
    op.require(fits, f"cannot hold {rows} rows and {columns} columns in {type}")
    return b(vector.ShapeCast(flat, ir.VectorType((columns, rows), type.element_type)))


class FlatTranspose(OldOp, name="vector.flat_transpose"):
    matrix, result = Operand(_FLAT), Result(_FLAT)
    rows, columns = Prop(kinds.I32), Prop(kinds.I32)
    syntax = "$matrix attr-dict `:` type($matrix) `->` type($result)"
    new = "'vector.transpose'"

    def upgraded(self, b: ir.Builder) -> ir.Op:
        matrix = _transposed(b, self, self.matrix, self.rows, self.columns)
        type = extents.ranked(matrix).with_shape((self.rows, self.columns))
        turned = b(vector.Transpose(matrix, (1, 0), type))
        return vector.ShapeCast(turned, self.result.type)


class MatrixMultiply(OldOp, name="vector.matrix_multiply"):
    lhs, rhs, result = Operand(_FLAT), Operand(_FLAT), Result(_FLAT)
    lhs_rows, lhs_columns, rhs_columns = Prop(kinds.I32), Prop(kinds.I32), Prop(kinds.I32)
    syntax = "$lhs `,` $rhs attr-dict `:` functional-type(operands, results)"
    new = "'vector.contract'"

    def upgraded(self, b: ir.Builder) -> ir.Op:
        lhs = _transposed(b, self, self.lhs, self.lhs_rows, self.lhs_columns)
        rhs = _transposed(b, self, self.rhs, self.lhs_columns, self.rhs_columns)
        type = extents.ranked(lhs).with_shape((self.rhs_columns, self.lhs_rows))
        m, n, k = ir.affine_dims(3)
        maps = [ir.AffineMap.of(3, dims) for dims in ((k, m), (n, k), (n, m))]
        zero = neutral(b, combining_op("add", type) or arith.AddI, type)
        loops = "parallel", "parallel", "reduction"
        product = b(vector.Contract.build(lhs, rhs, zero, maps, loops))
        return vector.ShapeCast(product, self.result.type)


class _ExpandShape(OldOp):
    source, result = Operand(RANKED_TENSOR | RANKED_MEMREF), Result(RANKED_TENSOR | RANKED_MEMREF)
    reassociation = Prop(GROUPS)
    syntax = "$source $reassociation attr-dict `:` type($source) `into` type($result)"
    old, new = "'expand_shape' with no sizes", "'output_shape [...]'"
    successor: ClassVar[type[OpDef]]

    def verify(self) -> None:
        groups, rank = self.reassociation, extents.ranked(self.source).rank
        dims = [dim for group in groups for dim in group]
        covers = dims == list(range(extents.ranked(self.result).rank)) or not rank
        self.require(len(groups) == rank and covers, "needs a group for each of its source's sizes")

    def _size(self, b: ir.Builder, source_dim: int, group: Sequence[int]) -> Index:
        """Compute the size of the one dynamic dimension in a reassociation group."""
        shape = extents.ranked(self.result).shape
        known = [shape[dim] for dim in group if shape[dim] != ir.DYNAMIC]
        is_determined = len(known) == len(group) - 1 and all(known)
        self.require(is_determined, "needs 'output_shape', since its sizes do not follow")
        (whole,) = ir.affine_dims(1)
        size = extents.size(b, self.source, source_dim)
        return extents.compute(b, whole // ir.multiply_sizes(*known), size)

    def upgraded(self, b: ir.Builder) -> ir.Op:
        shape = extents.ranked(self.result).shape
        dynamic = [
            as_value(b, self._size(b, source_dim, group))
            for source_dim, group in enumerate(self.reassociation)
            if any(shape[dim] == ir.DYNAMIC for dim in group)
        ]
        return self.successor(self.source, self.reassociation, dynamic, shape, self.result.type)


class TensorExpandShape(_ExpandShape, name="tensor.expand_shape"):
    successor = tensor.ExpandShape


class MemRefExpandShape(_ExpandShape, name="memref.expand_shape"):
    successor = memref.ExpandShape


def tensor_of(buffer: ir.Type) -> ir.Type:
    if isinstance(buffer, ir.MemRefType):
        return ir.TensorType(buffer.shape, buffer.element_type)
    if isinstance(buffer, ir.UnrankedMemRefType):
        return ir.UnrankedTensorType(buffer.element_type)
    raise ir.Error(f"expected a memref, found {buffer}")


class TensorStore(OldOp, name="memref.tensor_store"):
    source, dest = Operand(Derived(tensor_of, "dest")), Operand(MEMREF)
    syntax = "$source `,` $dest attr-dict `:` type($dest)"
    new = "'bufferization.materialize_in_destination'"

    def upgraded(self, b: ir.Builder) -> ir.Op:
        return bufferization.MaterializeInDestination(self.source, self.dest, writable=True)
