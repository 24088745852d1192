"""The ops with which a sparse tensor, or one of its arrays, is filled and sorted."""

from collections.abc import Iterable

from lamina import ir
from lamina.dialects.sparse_tensor.attributes import SortAlgorithm
from lamina.dialects.sparse_tensor.encoding import SPARSE_TENSOR, sparse_type
from lamina.spec import (
    ANY_INTEGER,
    READ,
    STRIDED_MEMREF,
    WRITE,
    Derived,
    Effect,
    Flag,
    OpDef,
    Operand,
    Operands,
    OptionalOperand,
    OptionalProp,
    Prop,
    Result,
    Same,
    constant_int,
    kinds,
)

_ARRAY = STRIDED_MEMREF.of_rank(1)
_BUFFER, _TENSOR = Same(_ARRAY), Same(SPARSE_TENSOR)


class Load(OpDef, name="sparse_tensor.load"):
    """The tensor that its storage now holds. With `hasInserts`, ends a run of insertions."""

    tensor = Operand(_TENSOR)
    has_inserts = Flag(key="hasInserts")
    result = Result(_TENSOR)
    syntax = "$tensor (`hasInserts` $has_inserts^)? attr-dict `:` type($tensor)"


class Expand(OpDef, name="sparse_tensor.expand"):
    """A dense, empty workspace for one row of the last level."""

    tensor = Operand(SPARSE_TENSOR)
    values = Result(_ARRAY, hint="values")
    filled = Result(_ARRAY.of(ir.I1), hint="filled")
    added = Result(_ARRAY.of(ir.INDEX), hint="added")
    count = Result(ir.INDEX, hint="count")
    syntax = (
        "$tensor attr-dict `:` type($tensor) `to` type($values) `,` type($filled) `,` type($added)"
    )


class Compress(OpDef, name="sparse_tensor.compress"):
    """Inserts the first `count` entries that `added` names as a row, and empties the workspace."""

    values = Operand(_ARRAY)
    filled = Operand(_ARRAY.of(ir.I1))
    added = Operand(_ARRAY.of(ir.INDEX))
    count = Operand(ir.INDEX)
    tensor = Operand(_TENSOR)
    lvl_coords = Operands(ir.INDEX)
    result = Result(_TENSOR)
    syntax = (
        "$values `,` $filled `,` $added `,` $count `into` $tensor `[` $lvl_coords `]` attr-dict "
        "`:` type($values) `,` type($filled) `,` type($added) `,` type($tensor)"
    )

    def verify(self) -> None:
        needed = sparse_type(self.tensor)[1].lvl_rank - 1
        self.require(len(self.lvl_coords) == needed, f"needs {needed} coordinates")


class PushBack(OpDef, name="sparse_tensor.push_back"):
    """Appends `n` copies of a value, or one. Unless `inbounds`, a full buffer is reallocated."""

    cur_size = Operand(ir.INDEX)
    in_buffer = Operand(_BUFFER)
    value = Operand(Derived(ir.element_type, "in_buffer"))
    n = OptionalOperand(ir.INDEX)
    inbounds = Flag()
    out_buffer = Result(_BUFFER, hint="outBuffer")
    new_size = Result(ir.INDEX, hint="newSize")
    syntax = (
        "(`inbounds` $inbounds^)? $cur_size `,` $in_buffer `,` $value (`,` $n^)? attr-dict "
        "`:` type($cur_size) `,` type($in_buffer) `,` type($value) (`,` type($n)^)?"
    )

    def verify(self) -> None:
        count = constant_int(self.n) if self.n else None
        self.require(count is None or count >= 1, "must append at least one value")


class Sort(OpDef, name="sparse_tensor.sort"):
    """Sorts the first `n` rows of `xy`, and the elements of each of `ys` with them.

    A row is a key for each result of `perm_map`, which orders them, and then `ny` other values.
    """

    n = Operand(ir.INDEX)
    xy = Operand(_ARRAY.of(ANY_INTEGER | ir.INDEX))
    ys = Operands(_ARRAY)
    perm_map = Prop(kinds.AFFINE_MAP)
    ny = OptionalProp(kinds.INDEX)
    algorithm = Prop(SortAlgorithm.kind())
    syntax = (
        "$algorithm $n `,` $xy (`jointly` $ys^)? attr-dict `:` type($xy) (`jointly` type($ys)^)?"
    )

    @property
    def row_length(self) -> int:
        return self.perm_map.dim_count + (self.ny or 0)

    def effects(self) -> Iterable[Effect] | None:
        return [Effect(access, array) for array in self.operands[1:] for access in (READ, WRITE)]

    def verify(self) -> None:
        self.require(self.perm_map.dim_count, "needs at least one key")
        self.require(self.perm_map.is_permutation, "needs 'perm_map' to be a permutation")
        self.require((self.ny or 0) >= 0, "cannot have a negative 'ny'")
        rows = constant_int(self.n) or 0
        for array in self.operands[1:]:
            assert isinstance(array.type, ir.MemRefType)
            size, needed = array.type.shape[0], rows * (self.row_length if array is self.xy else 1)
            self.require(
                size == ir.DYNAMIC or size >= needed, f"needs {needed} elements in {array.type}"
            )
