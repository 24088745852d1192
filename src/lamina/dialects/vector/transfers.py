"""Transfers: reads and writes that may permute, broadcast and run over the edge."""

from collections.abc import Mapping, Sequence
from typing import Self

from lamina import ir
from lamina.dialects.vector.base import (
    MASK,
    UNIT_DIM,
    Maskable,
    dims_of,
    shape_of,
    type_of,
    vector_of,
)
from lamina.dialects.vector.memory import CONTAINER, Access, Storing
from lamina.dialects.vector.shapes import row_bits
from lamina.spec import (
    RANKED_TENSOR,
    READ,
    VECTOR,
    WRITE,
    DestinationStyle,
    Operand,
    Operands,
    OptionalOperand,
    OptionalResult,
    Prop,
    Result,
    constant_int,
    kinds,
)
from lamina.text import CustomSyntax, Parser, Printer, Ref

_FLAGS = kinds.array_of(kinds.BOOL)


def _default_map(base: ir.Type, vector: ir.VectorType) -> ir.AffineMap:
    assert isinstance(base, ir.ShapedType)
    if base.rank == 0 and vector.shape == (1,):
        return ir.AffineMap.of(0, [0])
    rank = vector.rank - len(shape_of(base.element_type))
    if not 0 <= rank <= base.rank:
        raise ir.Error(f"a transfer between {base} and {vector} needs a 'permutation_map'")
    return ir.AffineMap.minor_identity(base.rank, rank)


def _layout_fields(
    base: ir.Type, vector: ir.VectorType, map: ir.AffineMap | None, in_bounds: Sequence[bool] | None
) -> tuple[ir.AffineMap, Sequence[bool]]:
    map = map or _default_map(base, vector)
    return map, [False] * len(map.results) if in_bounds is None else in_bounds


def _mask_type(vector: ir.VectorType, map: ir.AffineMap) -> ir.VectorType:
    along = dict(zip(map.positions, dims_of(vector), strict=False))
    spanned = sorted(dim for dim in along if dim is not None)
    return vector_of([along[dim] for dim in spanned] or [UNIT_DIM], ir.I1)


class Transfer(Access, Maskable, CustomSyntax):
    """Vector dimension `i` runs along result `i` of `permutation_map`; a 0 there broadcasts.

    The mask's dimensions are in the order of the base's, without the broadcast ones.
    """

    permutation_map: Prop[ir.AffineMap]
    in_bounds: Prop[tuple[bool, ...]]
    mask: OptionalOperand

    @property
    def mask_type(self) -> ir.VectorType:
        return _mask_type(self.vector_type, self.permutation_map)

    @property
    def is_unconditional(self) -> bool:
        """Whether every lane is moved: none is masked, and none may be out of bounds."""
        return self.mask is None and all(self.in_bounds) and not self.is_masked

    def fits(self, dim: int) -> bool:
        """Whether the types and constant indices show a dimension of the base to be in bounds."""
        start, spanned = constant_int(self.indices[dim]), self.permutation_map.positions
        lanes = dims_of(self.vector_type)[spanned.index(dim)] if dim in spanned else UNIT_DIM
        size = self.base_type.shape[dim]
        return start is not None and not lanes.is_scalable and 0 <= start <= size - lanes.size

    def is_speculatable(self) -> bool:
        is_value = ir.is_tensor(self.base.type) and not self.is_masked
        return is_value and all(map(self.fits, range(self.base_type.rank)))

    def verify(self) -> None:
        base, vector, map = self.base_type, self.vector_type, self.permutation_map
        element = base.element_type
        whole = row_bits(element) and row_bits(vector) % row_bits(element) == 0
        self.require(whole, f"needs rows that hold a whole number of the elements of {base}")
        rank = vector.rank - len(shape_of(element))
        self.require(len(map.results) == rank, f"needs a permutation map with {rank} results")
        self.require(map.dim_count == base.rank, f"needs a permutation map with {base.rank} inputs")
        valid = map.is_projected_permutation(allow_zeros=True)
        self.require(valid, "needs a permutation map of distinct dimensions and zeros")
        self.require(len(self.in_bounds) == rank, f"needs {rank} flags in 'in_bounds'")
        if self.mask:
            self.require(not isinstance(element, ir.VectorType), "cannot mask vector elements")
            self.require(self.mask.type is self.mask_type, f"needs a mask of {self.mask_type}")

    @staticmethod
    def _parsed_fields(
        p: Parser,
        base: Ref,
        types: tuple[ir.Type, ir.VectorType],
        masks: Sequence[Ref],
        attrs: Mapping[str, ir.Attribute],
        types_offset: int,
    ) -> dict[str, object]:
        if not CONTAINER.accepts(types[0]):
            raise p.error(f"a transfer needs {CONTAINER.description}, not {types[0]}", types_offset)
        given = attrs.get("permutation_map")
        if not isinstance(given, ir.AffineMap | None):
            raise ir.Error("'permutation_map' must be an affine map")
        try:
            map, in_bounds = _layout_fields(*types, given, None)
        except ir.Error as error:
            raise p.error(error.message, types_offset) from None
        mask = p.resolve_all(masks, [_mask_type(types[1], map)]) if masks else [None]
        return {
            "base": p.resolve(base, types[0]),
            "permutation_map": map,
            "in_bounds": attrs.get("in_bounds", in_bounds),
            "mask": mask[0],
        }

    def _attrs_text(self, p: Printer) -> str:
        implied = {
            "permutation_map": self.permutation_map.is_minor_identity,
            "in_bounds": not any(self.in_bounds),
        }
        mask = f", {p.value(self.mask)}" if self.mask else ""
        return mask + p.attr_dict(self, [key for key in implied if implied[key]])


class TransferRead(Transfer, name="vector.transfer_read"):
    """Reads a vector. Lanes that are out of bounds or masked off get `padding`."""

    base, indices = Operand(CONTAINER, READ), Operands(ir.INDEX)
    padding, mask = Operand(), OptionalOperand(MASK)
    permutation_map, in_bounds = Prop(kinds.AFFINE_MAP), Prop(_FLAGS)
    result = Result(VECTOR)
    takes_passthru = True

    @classmethod
    def build(
        cls,
        base: ir.Value,
        indices: Sequence[ir.Value],
        vector_type: ir.VectorType,
        padding: ir.Value,
        permutation_map: ir.AffineMap | None = None,
        in_bounds: Sequence[bool] | None = None,
        mask: ir.Value | None = None,
    ) -> Self:
        layout = _layout_fields(base.type, vector_type, permutation_map, in_bounds)
        return cls(base, indices, padding, mask, *layout, vector_type)

    def verify(self) -> None:
        element = self.base_type.element_type
        self.require(self.padding.type is element, f"needs padding of type {element}")

    @classmethod
    def parse(cls, p: Parser) -> Self:
        base, indices = p.operand(), p.delimited("[", p.value)
        p.expect(",")
        padding, *masks = p.separated(p.operand)
        attrs = p.attr_dict()
        p.expect(":")
        offset, base_type = p.offset, p.type()
        p.expect(",")
        type = p.type_of(ir.VectorType)
        fields = cls._parsed_fields(p, base, (base_type, type), masks, attrs, offset)
        fields["padding"] = p.resolve(padding, ir.element_type(base_type))
        return cls(indices=indices, result=type, attrs=attrs, **fields)

    def print(self, p: Printer) -> None:
        p.write(f" {p.value(self.base)}[{p.values(self.indices)}], {p.value(self.padding)}")
        p.write(f"{self._attrs_text(p)} : {p.types([self.base, self.result])}")


class TransferWrite(Transfer, Storing, DestinationStyle, name="vector.transfer_write"):
    """Writes the lanes of a vector that are in bounds and not masked off."""

    value, base, indices = Operand(VECTOR), Operand(CONTAINER, WRITE), Operands(ir.INDEX)
    mask = OptionalOperand(MASK)
    permutation_map, in_bounds = Prop(kinds.AFFINE_MAP), Prop(_FLAGS)
    result = OptionalResult(RANKED_TENSOR)

    @classmethod
    def build(
        cls,
        value: ir.Value,
        base: ir.Value,
        indices: Sequence[ir.Value],
        permutation_map: ir.AffineMap | None = None,
        in_bounds: Sequence[bool] | None = None,
        mask: ir.Value | None = None,
    ) -> Self:
        layout = _layout_fields(base.type, type_of(value), permutation_map, in_bounds)
        return cls(value, base, indices, mask, *layout)

    def infer_result_types(self) -> Sequence[ir.Type]:
        return [self.base.type] if ir.is_tensor(self.base.type) else []

    @property
    def destination_span(self) -> range:
        return range(1, 2)

    @property
    def overwrites_all(self) -> bool:
        """Whether no element of the base is left as it was."""
        spans = dict(zip(self.permutation_map.positions, self.vector_type.shape, strict=False))
        sizes = enumerate(self.base_type.shape)
        covers = all(self.fits(dim) and spans.get(dim, 1) == size for dim, size in sizes)
        return covers and self.mask is None and not self.is_masked

    def verify(self) -> None:
        self.require(None not in self.permutation_map.positions, "cannot broadcast")

    @classmethod
    def parse(cls, p: Parser) -> Self:
        value = p.operand()
        p.expect(",")
        base, indices = p.operand(), p.delimited("[", p.value)
        masks, attrs = [p.operand()] if p.accept(",") else [], p.attr_dict()
        p.expect(":")
        offset, type = p.offset, p.type_of(ir.VectorType)
        p.expect(",")
        fields = cls._parsed_fields(p, base, (p.type(), type), masks, attrs, offset)
        return cls(p.resolve(value, type), indices=indices, attrs=attrs, **fields)

    def print(self, p: Printer) -> None:
        p.write(f" {p.values(self.operands[:2])}[{p.values(self.indices)}]")
        p.write(f"{self._attrs_text(p)} : {p.types(self.operands[:2])}")
