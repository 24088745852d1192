"""Ops that make, convert and consume whole sparse tensors."""

from collections.abc import Sequence

from lamina import ir
from lamina.dialects.sparse_tensor.attributes import SortAlgorithm
from lamina.dialects.sparse_tensor.encoding import SPARSE_TENSOR, encoding_of, sparse_type
from lamina.dialects.sparse_tensor.levels import Format
from lamina.dialects.sparse_tensor.storage import FieldKind, shared_fields
from lamina.spec import (
    INTEGER_OR_INDEX,
    RANKED_TENSOR,
    Folded,
    NoEffects,
    OpDef,
    Operand,
    Operands,
    Prop,
    Pure,
    Result,
    Results,
    kinds,
)

_LEVEL_ARRAY = RANKED_TENSOR.of(INTEGER_OR_INDEX)
_LENGTH = INTEGER_OR_INDEX | _LEVEL_ARRAY.of_rank(0)


def _shape(value: ir.Value) -> tuple[int, ...]:
    assert isinstance(value.type, ir.ShapedType)
    return value.type.shape


class New(Pure, name="sparse_tensor.new"):
    """Reads a Matrix Market or FROSTT file. The source points to its name."""

    source = Operand()
    result = Result(SPARSE_TENSOR)
    syntax = "$source attr-dict `:` type($source) `to` type($result)"

    def is_speculatable(self) -> bool:
        return False  # The file may not be there.


class Out(OpDef, name="sparse_tensor.out"):
    """Writes a file in extended FROSTT format. The destination points to its name."""

    tensor = Operand(SPARSE_TENSOR)
    dest = Operand()
    syntax = "$tensor `,` $dest attr-dict `:` type($tensor) `,` type($dest)"


class Print(OpDef, name="sparse_tensor.print"):
    """Prints the sizes and the stored arrays."""

    tensor = Operand(SPARSE_TENSOR)
    syntax = "$tensor attr-dict `:` type($tensor)"


class HasRuntimeLibrary(OpDef, name="sparse_tensor.has_runtime_library"):
    """Whether the program was sparsified with `enable-runtime-library`."""

    result = Result(ir.I1)
    syntax = "attr-dict"


def _check_arrays(op: OpDef, tensor: ir.Value, arrays: Sequence[ir.Value]) -> None:
    type, encoding = sparse_type(tensor)
    expected = shared_fields(type)
    op.require(len(arrays) == len(expected), f"needs {len(expected) - 1} arrays for the levels")
    for field, array in zip(expected, arrays, strict=True):
        element = ir.element_type(field.type)
        op.require(
            ir.element_type(array.type) is element, f"needs {field.kind.value} of type {element}"
        )
        if field.kind is FieldKind.COORDINATES and field.index == encoding.coo_start:
            width = encoding.lvl_rank - field.index
            op.require(
                len(_shape(array)) >= 2 and _shape(array)[-1] == width,
                f"needs the coordinates of the last {width} levels as rows of one array",
            )


class Assemble(Pure, name="sparse_tensor.assemble"):
    """The tensor that is stored in the given arrays."""

    levels = Operands(_LEVEL_ARRAY)
    values = Operand(RANKED_TENSOR)
    result = Result(SPARSE_TENSOR)
    syntax = (
        "` ` `(` $levels `)` `,` $values attr-dict `:` "
        "`(` type($levels) `)` `,` type($values) `to` type($result)"
    )

    def verify(self) -> None:
        self.require(ir.DYNAMIC not in _shape(self.result), "needs a result of static shape")
        _check_arrays(self, self.result, self.operands)


class Disassemble(Pure, name="sparse_tensor.disassemble"):
    """Copies the stored arrays into the given ones, and says how much of each is used."""

    tensor = Operand(SPARSE_TENSOR)
    out_levels = Operands(_LEVEL_ARRAY)
    out_values = Operand(RANKED_TENSOR)
    ret_levels = Results(_LEVEL_ARRAY)
    ret_values = Result(RANKED_TENSOR)
    lvl_lens = Results(_LENGTH)
    val_len = Result(_LENGTH)
    syntax = (
        "$tensor attr-dict `:` type($tensor) "
        "`out_lvls` `(` $out_levels `:` type($out_levels) `)` "
        "`out_vals` `(` $out_values `:` type($out_values) `)` `->` "
        "`(` type($ret_levels) `)` `,` type($ret_values) `,` "
        "`(` type($lvl_lens) `)` `,` type($val_len)"
    )

    def result_names(self) -> Sequence[str | None]:
        fields = self.schema.results
        starts = {span.start: field.name for field in fields if (span := self.span(field.name))}
        return [starts.get(index) for index in range(len(self.results))]

    def verify(self) -> None:
        self.require(len(self.results) % 2 == 0, "needs a length for each array")
        returned = self.results[: len(self.results) // 2]
        self.require(
            self.operand_types[1:] == tuple([array.type for array in returned]),
            "must return arrays of the types that it is given",
        )
        _check_arrays(self, self.tensor, returned)


class Convert(Pure, name="sparse_tensor.convert"):
    """The same elements under another encoding, or none."""

    source = Operand(RANKED_TENSOR)
    dest = Result(RANKED_TENSOR)
    syntax = "$source attr-dict `:` type($source) `to` type($dest)"

    def verify(self) -> None:
        source, dest = _shape(self.source), _shape(self.dest)
        self.require(len(source) == len(dest), "cannot change the rank")
        encoding = encoding_of(self.dest.type)
        self.require(not (encoding and encoding.slices), "cannot convert to a slice")
        for dim, (before, after) in enumerate(zip(source, dest, strict=True)):
            self.require(
                after in (before, ir.DYNAMIC), f"cannot change the size of dimension {dim}"
            )

    def fold(self) -> Folded:
        return self.source if self.source.type is self.dest.type else None


class ReinterpretMap(NoEffects, name="sparse_tensor.reinterpret_map"):
    """The same levels under another map of dimensions."""

    source = Operand(SPARSE_TENSOR)
    dest = Result(SPARSE_TENSOR)
    syntax = "$source attr-dict `:` type($source) `to` type($dest)"

    def verify(self) -> None:
        (source, before), (dest, after) = sparse_type(self.source), sparse_type(self.dest)
        self.require(before.levels == after.levels, "cannot change the formats of the levels")
        self.require(
            (before.pos_width, before.crd_width) == (after.pos_width, after.crd_width),
            "cannot change the widths of positions or coordinates",
        )
        self.require(source.element_type is dest.element_type, "cannot change the element type")
        self.require(
            before.level_shape(source.shape) == after.level_shape(dest.shape),
            "cannot change the sizes of the levels",
        )

    def fold(self) -> Folded:
        inner = self.source.op
        if isinstance(inner, ReinterpretMap) and inner.source.type is self.dest.type:
            return inner.source
        return self.source if self.source.type is self.dest.type else None


class Concatenate(Pure, name="sparse_tensor.concatenate"):
    """Joins tensors, sparse or dense, along a dimension."""

    inputs = Operands(RANKED_TENSOR)
    dimension = Prop(kinds.INDEX)
    result = Result(RANKED_TENSOR)
    syntax = "$inputs attr-dict `:` type($inputs) `to` type($result)"

    def verify(self) -> None:
        shape, shapes = _shape(self.result), list(map(_shape, self.inputs))
        self.require(len(shapes) >= 2, "needs at least two tensors")
        self.require(0 <= self.dimension < len(shape), f"has no dimension {self.dimension}")
        for part in shapes:
            self.require(ir.DYNAMIC not in part, "needs inputs of static shape")
            self.require(len(part) == len(shape), "needs inputs of the result's rank")
        for dim, (size, *sizes) in enumerate(zip(shape, *shapes, strict=True)):
            if dim == self.dimension:
                fits = size in (sum(sizes), ir.DYNAMIC)
                self.require(fits, f"needs a result of size {sum(sizes)} in dimension {dim}")
            else:
                fits = len({size, *sizes} - {ir.DYNAMIC}) == 1
                self.require(fits, f"needs all tensors to have one size in dimension {dim}")


class ReorderCOO(Pure, name="sparse_tensor.reorder_coo"):
    """Sorts the entries of a COO tensor."""

    input_coo = Operand(SPARSE_TENSOR)
    algorithm = Prop(SortAlgorithm.kind())
    result_coo = Result(SPARSE_TENSOR)
    syntax = "$algorithm $input_coo attr-dict `:` type($input_coo) `to` type($result_coo)"

    def verify(self) -> None:
        (source, before), (dest, after) = map(sparse_type, (self.input_coo, self.result_coo))
        for first, *rest in (before.levels, after.levels):
            self.require(
                first.has_positions
                and all(level.format is Format.SINGLETON for level in rest)
                and [first, *rest][-1].unique,
                "needs COO tensors without duplicates",
            )
        self.require(before.dim_to_lvl is after.dim_to_lvl, "cannot change the map of dimensions")
        self.require(
            (before.pos_width, before.crd_width, source.element_type)
            == (after.pos_width, after.crd_width, dest.element_type),
            "cannot change the widths or the element type",
        )

    def fold(self) -> Folded:
        return self.input_coo if self.input_coo.type is self.result_coo.type else None
