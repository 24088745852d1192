"""The ops of sparse_tensor that have gone, or that now take other operands."""

from collections.abc import Sequence

from lamina import ir
from lamina.dialects import bufferization, memref, sparse_tensor, tensor
from lamina.dialects.sparse_tensor.attributes import SortAlgorithm
from lamina.dialects.sparse_tensor.encoding import SPARSE_TENSOR
from lamina.frontends.legacy.ops import OldOp
from lamina.spec import (
    RANKED_MEMREF,
    RANKED_TENSOR,
    Derived,
    Operand,
    Operands,
    OptionalOperand,
    OptionalProp,
    Prop,
    Result,
    Results,
    Same,
    constant_int,
    kinds,
)

_TENSOR = Same(SPARSE_TENSOR)
_MAX_KEYS = 1024


class Init(OldOp, name="sparse_tensor.init"):
    sizes = Operands(ir.INDEX)
    result = Result(SPARSE_TENSOR)
    syntax = "`[` $sizes `]` attr-dict `:` type($result)"
    new = "'tensor.empty'"

    def upgraded(self, b: ir.Builder) -> ir.Op:
        type, _ = sparse_tensor.sparse_type(self.result)
        self.require(len(self.sizes) == type.rank, f"needs {type.rank} sizes")
        return tensor.Empty([self.sizes[dim] for dim in type.dynamic_dims], type)


class Release(OldOp, name="sparse_tensor.release"):
    tensor = Operand(SPARSE_TENSOR)
    syntax = "$tensor attr-dict `:` type($tensor)"
    new = "'bufferization.dealloc_tensor'"

    def upgraded(self, b: ir.Builder) -> ir.Op:
        return bufferization.DeallocTensor(self.tensor)


class Insert(OldOp, name="sparse_tensor.insert"):
    value = Operand(Derived(ir.element_type, "tensor"))
    tensor = Operand(_TENSOR)
    indices = Operands(ir.INDEX)
    result = Result(_TENSOR)
    syntax = "$value `into` $tensor `[` $indices `]` attr-dict `:` type($tensor)"
    new = "'tensor.insert'"

    def upgraded(self, b: ir.Builder) -> ir.Op:
        return tensor.Insert(self.value, self.tensor, self.indices)


class _LevelArray(OldOp):
    """Returns one level's array. The level was at first an operand, and later an attribute."""

    tensor = Operand(SPARSE_TENSOR)
    dim = OptionalOperand(ir.INDEX)
    dimension = OptionalProp(kinds.INDEX)
    result = Result(RANKED_MEMREF)
    syntax = "$tensor (`,` $dim^)? attr-dict `:` type($tensor) `to` type($result)"

    def _as(
        self, b: ir.Builder, cls: type[sparse_tensor.ToPositions | sparse_tensor.ToCoordinates]
    ) -> ir.Op:
        level = constant_int(self.dim) if self.dim else self.dimension
        self.require(level is not None, "needs a constant level")
        new = cls(self.tensor, level=level)
        return (
            new if new.result_types == self.result_types else memref.Cast(b(new), self.result.type)
        )


class Pointers(_LevelArray, name="sparse_tensor.pointers"):
    new = "'sparse_tensor.positions'"

    def upgraded(self, b: ir.Builder) -> ir.Op:
        return self._as(b, sparse_tensor.ToPositions)


class Indices(_LevelArray, name="sparse_tensor.indices"):
    new = "'sparse_tensor.coordinates'"

    def upgraded(self, b: ir.Builder) -> ir.Op:
        return self._as(b, sparse_tensor.ToCoordinates)


class _Packing(OldOp):
    values = Operand(RANKED_TENSOR)
    levels = Operands(RANKED_TENSOR)
    result = Result(SPARSE_TENSOR)
    syntax = "$values `,` $levels attr-dict `:` type($values) `,` type($levels) `to` type($result)"
    new = "'sparse_tensor.assemble (%levels), %values'"

    def upgraded(self, b: ir.Builder) -> ir.Op:
        return sparse_tensor.Assemble(self.levels, self.values, self.result.type)


class Pack(_Packing, name="sparse_tensor.pack"):
    pass


class Assemble(_Packing, name="sparse_tensor.assemble"):
    old = "'assemble' with the values first"


class _Unpacking(OldOp):
    tensor = Operand(SPARSE_TENSOR)
    out_values = Operand(RANKED_TENSOR)
    out_levels = Operands(RANKED_TENSOR)
    ret_values, ret_levels, val_len, lvl_lens = Result(), Results(), Result(), Results()
    syntax = (
        "$tensor `:` type($tensor) `outs` `(` $out_values `,` $out_levels "
        "`:` type($out_values) `,` type($out_levels) `)` attr-dict `->` "
        "type($ret_values) `,` `(` type($ret_levels) `)` `,` type($val_len) `,` "
        "`(` type($lvl_lens) `)`"
    )
    new = "'sparse_tensor.disassemble' with 'out_lvls' and 'out_vals'"

    def upgraded(self, b: ir.Builder) -> ir.Op:
        levels, lengths = ([v.type for v in values] for values in (self.ret_levels, self.lvl_lens))
        operands = self.tensor, self.out_levels, self.out_values
        results = levels, self.ret_values.type, lengths, self.val_len.type
        return sparse_tensor.Disassemble(*operands, *results)

    def counterparts(self, new: ir.Op) -> Sequence[ir.Value]:
        assert isinstance(new, sparse_tensor.Disassemble)
        return [new.ret_values, *new.ret_levels, new.val_len, *new.lvl_lens]


class Unpack(_Unpacking, name="sparse_tensor.unpack"):
    pass


class Disassemble(_Unpacking, name="sparse_tensor.disassemble"):
    old = "'disassemble' with 'outs'"


class SortCOO(OldOp, name="sparse_tensor.sort_coo"):
    n, xy, ys = Operand(ir.INDEX), Operand(), Operands()
    nx, ny = OptionalProp(kinds.INDEX), OptionalProp(kinds.INDEX)
    algorithm = Prop(SortAlgorithm.kind())
    syntax = sparse_tensor.Sort.syntax
    new = "'sparse_tensor.sort' with a 'perm_map'"

    def upgraded(self, b: ir.Builder) -> ir.Op:
        keys = 1 if self.nx is None else self.nx
        self.require(0 < keys <= _MAX_KEYS, f"needs 1 to {_MAX_KEYS} keys")
        order = ir.AffineMap.identity(keys)
        return sparse_tensor.Sort(self.n, self.xy, self.ys, order, self.ny, self.algorithm)
