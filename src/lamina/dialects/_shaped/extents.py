"""The sizes of tensors and memrefs: asking for them, and the ops that answer."""

from collections.abc import Iterable, Sequence
from typing import Any

from lamina import ir
from lamina.spec import (
    Folded,
    Index,
    KnowsShape,
    NoEffects,
    OpDef,
    Pure,
    constant,
    constant_int,
    folded,
    registry,
    same_index,
    static_if_known,
)


def ranked(value: ir.Value) -> ir.ShapedType:
    """The type of a value that is known to have a rank."""
    assert isinstance(value.type, ir.ShapedType)
    return value.type


def compute(b: ir.Builder, expr: ir.AffineExpr, *operands: Index) -> Index:
    """`affine.apply`, without loading that dialect along with the ops."""
    from lamina.dialects import affine

    return affine.apply(b, expr, *operands)


def product(b: ir.Builder, factors: Iterable[Index]) -> Index:
    d0, d1 = ir.affine_dims(2)
    result: Index = 1
    for factor in factors:
        result = compute(b, d0 * d1, result, factor)
    return result


class StatesSizes(KnowsShape):
    """Has each size of its one result as an operand or as a number."""

    @property
    def result_sizes(self) -> Sequence[Index]:
        raise NotImplementedError

    def result_size(self, b: ir.Builder, result: int, dim: int) -> Index:
        return self.result_sizes[dim]


class KeepsShape(KnowsShape):
    """Its result has the sizes of its first operand."""

    def result_size(self, b: ir.Builder, result: int, dim: int) -> Index:
        return size(b, self.operands[0], dim)


def stated_size(value: ir.Value, dim: int) -> Index | None:
    """A size that takes no new op to get."""
    if isinstance(value.type, ir.ShapedType) and value.type.shape[dim] != ir.DYNAMIC:
        return value.type.shape[dim]
    return value.op.result_sizes[dim] if isinstance(value.op, StatesSizes) else None


def size(b: ir.Builder, value: ir.Value, dim: int) -> Index:
    """One size of a tensor or memref. Inserts a `dim` op only if the size is not at hand."""
    stated = stated_size(value, dim)
    if stated is not None:
        return stated
    dim_op: Any = registry.op_class("tensor.dim" if ir.is_tensor(value.type) else "memref.dim")
    return b(dim_op(value, constant(b, dim)))


def rank(b: ir.Builder, value: ir.Value) -> ir.Value:
    """Of a tensor or memref that may be unranked."""
    rank_op: Any = registry.op_class("tensor.rank" if ir.is_tensor(value.type) else "memref.rank")
    return folded(b, rank_op(value))


def sizes(b: ir.Builder, value: ir.Value) -> list[Index]:
    return [size(b, value, dim) for dim in range(ranked(value).rank)]


def is_size(index: Index, value: ir.Value, dim: int) -> bool:
    """Whether an index is known to equal one size of a value."""
    stated = stated_size(value, dim)
    if stated is not None and same_index(index, stated):
        return True
    query = None if isinstance(index, int) else index.op
    return isinstance(query, DimQuery) and query.operands[0] is value and query.dim == dim


def with_constant_sizes(indices: Iterable[Index]) -> list[Index]:
    """Makes numbers of the constants, but for the negative ones, which no type could hold."""
    pairs = ((index, static_if_known(index)) for index in indices)
    return [index if isinstance(known, int) and known < 0 else known for index, known in pairs]


def constant_position(container: ir.Value, indices: Iterable[Index]) -> int | None:
    """In row-major order. None unless the indices are constants within a static shape."""
    position = 0
    for extent, index in zip(ranked(container).shape, map(constant_int, indices), strict=True):
        if index is None or not 0 <= index < extent:
            return None
        position = position * extent + index
    return position


def require_dynamic_sizes(op: OpDef, given: Sequence[ir.Value]) -> None:
    needed = len(ranked(op.results[0]).dynamic_dims)
    op.require(len(given) == needed, f"has {len(given)} dynamic sizes, but its type needs {needed}")


def require_indices(op: OpDef, container: ir.Value, indices: Sequence[ir.Value]) -> None:
    rank = ranked(container).rank
    op.require(len(indices) == rank, f"has {len(indices)} indices for a rank of {rank}")


def require_same_elements(op: OpDef, left: ir.Value, right: ir.Value) -> None:
    same = ir.element_type(left.type) is ir.element_type(right.type)
    op.require(same, f"needs {left.type} and {right.type} to have one element type")


def require_rank_from_shape(op: OpDef, shape: ir.Value) -> None:
    """For a reshape, whose result takes its sizes from the elements of `shape`."""
    if isinstance(result := op.results[0].type, ir.ShapedType):
        fits = ranked(shape).shape == (result.rank,)
        op.require(fits, f"needs a shape of exactly {result.rank} elements")


def shapes_agree(left: ir.Type, right: ir.Type) -> bool:
    """Whether two containers, ranked or not, could have one shape at run time."""
    if isinstance(left, ir.ShapedType) and isinstance(right, ir.ShapedType):
        return ir.sizes_agree(left.shape, right.shape)
    return True


def says_as_much(precise: Sequence[int], vague: Sequence[int]) -> bool:
    """Whether every static number of `vague` is also in `precise`."""
    return len(precise) == len(vague) and all(
        second in (first, ir.DYNAMIC) for first, second in zip(precise, vague, strict=True)
    )


class DimQuery(NoEffects):
    """Gives the size of its first operand in the dimension that its second names."""

    syntax = "attr-dict $source `,` $index `:` type($source)"

    @property
    def dim(self) -> int | None:
        """The dimension, if it is a constant that may be in range."""
        dim, type = constant_int(self.operands[1]), self.operands[0].type
        if dim is None or dim < 0 or (isinstance(type, ir.ShapedType) and dim >= type.rank):
            return None
        return dim

    def verify(self) -> None:
        type = self.operands[0].type
        self.require(not isinstance(type, ir.ShapedType) or type.rank, "needs a rank above 0")

    def is_speculatable(self) -> bool:
        return self.dim is not None and isinstance(self.operands[0].type, ir.ShapedType)

    def fold(self) -> Folded:
        stated = None if self.dim is None else stated_size(self.operands[0], self.dim)
        return ir.IntegerAttr(stated, ir.INDEX) if isinstance(stated, int) else stated


class RankQuery(Pure):
    """Gives the rank of its operand."""

    def fold(self) -> Folded:
        type = self.operands[0].type
        return ir.IntegerAttr(type.rank, ir.INDEX) if isinstance(type, ir.ShapedType) else None
