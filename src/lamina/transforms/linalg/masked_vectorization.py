"""Vectorizing with given sizes, which may be scalable or longer than the loops."""

from collections.abc import Mapping, Sequence

from lamina import ir
from lamina.analysis.effects import has_no_effects
from lamina.dialects import arith, linalg, tensor, vector
from lamina.dialects._shaped.extents import ranked, sizes
from lamina.dialects.vector.base import UNIT_DIM, Dim, dims_of, vector_of
from lamina.rewrite import replace
from lamina.spec import Elementwise, as_value, constant, constant_int
from lamina.transforms.linalg.padding import blank_result, uniform_padding
from lamina.transforms.linalg.relayout import strip_mined
from lamina.transforms.linalg.tiling import split
from lamina.transforms.linalg.tiling_interface import IterationRange
from lamina.transforms.linalg.vectorization import Lanes, Vectorizer

#: A vector is lowered row by row, so a huge one would keep the compiler busy for hours.
_MAX_LANES = 1 << 20


def vectorize_with(op: ir.Op, dims: Sequence[Dim] = (), *, assume_full: bool = False) -> None:
    """Vectorize an op with the vector sizes `dims`, masking the lanes beyond the op's sizes.

    `dims` must be at least the op's sizes, and defaults to them. With `assume_full`, dynamic sizes
    are assumed to equal `dims`, and get no masks.
    """
    if isinstance(op, linalg.Structured):
        _structured(op, _checked(op, dims, op.static_loop_sizes), assume_full)
    elif isinstance(op, linalg.Relayout):
        _relayout(op, dims, assume_full)
    elif isinstance(op, tensor.Pad):
        _pad(op, _checked(op, dims, ranked(op.result).shape))
    elif isinstance(op, tensor.InsertSlice):
        _insertion(op, dims)
    else:
        raise ir.Refusal(f"'{op.name}' cannot be vectorized", op.loc)


def _checked(op: ir.Op, dims: Sequence[Dim], shape: Sequence[int]) -> Sequence[Dim]:
    if not dims and ir.DYNAMIC in shape:
        raise ir.Refusal("an op of dynamic shape needs vector sizes", op.loc)
    dims = dims or list(map(Dim, shape))
    if len(dims) != len(shape):
        raise ir.Refusal(f"'{op.name}' needs {len(shape)} vector sizes", op.loc)
    if any(dim.size < max(size, 1) for dim, size in zip(dims, shape, strict=True)):
        raise ir.Refusal("the vector sizes must be positive, and at least the op's", op.loc)
    if ir.multiply_sizes(*(dim.size for dim in dims)) > _MAX_LANES:
        raise ir.Refusal("the vectors would be too large; tile the op first", op.loc)
    return dims


def _structured(op: linalg.Structured, dims: Sequence[Dim], assume_full: bool) -> None:
    if not all(map(has_no_effects, op.body.entry.ops)):
        raise ir.Refusal("the body is not safe to run on all lanes at once", op.loc)
    extents = op.static_loop_sizes
    lanes = {loop: dim for loop, dim in enumerate(dims) if extents[loop] != 1}
    if assume_full:
        lanes = {loop: dim for loop, dim in lanes.items() if dim != UNIT_DIM}
    # The windows of adjacent outputs overlap, so each position in a window gets its own transfers.
    windows = [
        loop
        for map in op.indexing_maps
        for expr in map.results
        for loop in sorted(expr.dims & lanes.keys())
        if len(expr.dims & lanes.keys()) > 1 and op.iterator_types[loop] == "reduction"
        if extents[loop] > 0
    ]
    if not windows:
        replace(op, _MaskedVectorizer(op, lanes, assume_full).run())
        return
    for part in split(op, windows[0], [IterationRange(at, 1) for at in range(extents[windows[0]])]):
        _structured(part, dims, assume_full)


class _MaskedVectorizer(Vectorizer):
    def __init__(self, op: linalg.Structured, dims: Mapping[int, Dim], assume_full: bool) -> None:
        super().__init__(op, {loop: dim.size for loop, dim in dims.items()})
        self.dims, static = dims, op.static_loop_sizes
        #: The loops that may be shorter than their vector dimension.
        self.short = {
            loop
            for loop, dim in dims.items()
            if dim != Dim(static[loop]) and not (assume_full and static[loop] < 0)
        }
        self.extents = op.loop_sizes(self.b) if self.short else []

    def _type(self, element: ir.Type, loops: Sequence[int]) -> ir.VectorType:
        element = super()._type(element, loops).element_type
        return vector_of((self.dims[loop] for loop in loops), element)

    def _mask(self, loops: Sequence[int]) -> ir.Value | None:
        if not self.short & {*loops}:
            return None
        bounds = [as_value(self.b, self.extents[loop]) for loop in loops]
        return self.b(vector.CreateMask(bounds, self._type(ir.I1, loops)))

    def _access(
        self, operand: int
    ) -> tuple[ir.Value, list[ir.Value], tuple[int, ...], ir.AffineMap, list[bool]]:
        base, indices, loops, permutation, _ = super()._access(operand)
        # The masks keep lanes in bounds, so set `in_bounds` unless a static size contradicts it.
        shape = [ranked(base).shape[dim or 0] for dim in permutation.positions]
        flags = [k not in self.short or n < 0 for k, n in zip(loops, shape, strict=True)]
        return base, indices, loops, permutation, flags

    def _transfer_mask(self, loops: Sequence[int], permutation: ir.AffineMap) -> ir.Value | None:
        along = dict(zip(permutation.positions, loops, strict=True))
        return self._mask([along[dim] for dim in range(permutation.dim_count) if dim in along])

    def _is_padded(self, operand: int, loop: int) -> bool:
        return False

    def _reduce(self, op: vector.Contract | vector.MultiReduction) -> ir.Value:
        mask = self._mask(list(self.lanes)) if self.short & {*self.reduced} else None
        return self.b(vector.Mask.build(mask, op) if mask else op)

    def _add_products(self, total: Lanes, a: Lanes, b: Lanes) -> ir.Value | None:
        scalable = tuple(self.dims[loop].is_scalable for loop in total.loops)
        is_allowed = self.reduced or scalable != (True, False)
        return super()._add_products(total, a, b) if is_allowed else None

    def _compute(self, op: ir.Op) -> None:
        everywhere = tuple(self.lanes)
        if isinstance(op, tensor.Extract) and (
            self.short or any(self._of(i).loops for i in op.indices)
        ):
            self.known[op.results[0]] = Lanes(self._gather(op), everywhere)
        elif isinstance(op, Elementwise) and not op.is_speculatable() and self.short:
            # This is a division, so masked-off lanes must divide by one.
            dividend, divisor = (self._spread(self._of(v), everywhere) for v in op.operands)
            mask, one = self._mask(everywhere), constant(self.b, 1, divisor.type)
            safe = self.b(arith.Select(mask, divisor, one))
            quotient = self.b(type(op).create([dividend, safe], [divisor.type], op.attrs))
            self.known[op.results[0]] = Lanes(quotient, everywhere)
        else:
            super()._compute(op)

    def _gather(self, op: tensor.Extract) -> ir.Value:
        b, loops, table = self.b, tuple(self.lanes), self._of(op.tensor).value
        type = self._type(op.results[0].type, loops)
        offsets = constant(b, 0, self._type(ir.INDEX, loops))
        for index, size in zip(op.indices, sizes(b, table), strict=True):
            scaled = b(arith.MulI(offsets, self._spread(Lanes(as_value(b, size)), loops)))
            offsets = b(arith.AddI(scaled, self._spread(self._of(index), loops)))
        mask = self._mask(loops) or constant(b, 1, self._type(ir.I1, loops))
        if ranked(table).rank > 1:
            table = b(tensor.CollapseShape.build(table, [range(ranked(table).rank)]))
        elif not op.indices:
            return self._spread(Lanes(b(tensor.Extract(table, []))), loops)
        return b(vector.Gather(table, [constant(b, 0)], offsets, mask, constant(b, 0, type), type))


def _read_all(b: ir.Builder, source: ir.Value, dims: Sequence[Dim], padding: ir.Value) -> ir.Value:
    if not isinstance(padding.type, ir.IntegralType | ir.FloatType):
        raise ir.Refusal(f"there are no vectors of {padding.type}", b.loc)
    type, origin = vector_of(dims, padding.type), [constant(b, 0)] * len(dims)
    return b(vector.TransferRead.build(source, origin, type, padding, None, _fits(source, dims)))


def _write_all(b: ir.Builder, value: ir.Value, dest: ir.Value) -> ir.Op:
    dims = dims_of(value.type)
    origin = [constant(b, 0)] * len(dims)
    return vector.TransferWrite.build(value, dest, origin, None, _fits(dest, dims))


def _fits(whole: ir.Value, dims: Sequence[Dim]) -> list[bool]:
    pairs = zip(dims, ranked(whole).shape, strict=True)
    return [not dim.is_scalable and dim.size <= size for dim, size in pairs]


def _pad(op: tensor.Pad, dims: Sequence[Dim]) -> None:
    b = ir.Builder.before(op)
    value = uniform_padding(b, op)
    if value is None or any(constant_int(low) != 0 for low in op.low):
        raise ir.Refusal("only a pad by one value, at the high ends, is vectorized", op.loc)
    replace(op, _write_all(b, _read_all(b, op.source, dims, value), blank_result(b, op)))


def _insertion(op: tensor.InsertSlice, dims: Sequence[Dim]) -> None:
    b, source = ir.Builder.before(op), ranked(op.source)
    dims = _checked(op, dims, source.shape)
    if not op.has_unit_strides or not dims:
        raise ir.Refusal("only an insertion of rows with unit strides is vectorized", op.loc)
    value, mask = _read_all(b, op.source, dims, constant(b, 0, source.element_type)), None
    if not all(fits := _fits(op.source, dims)):
        bounds = [as_value(b, size) for size in op.part_sizes]
        mask = b(vector.CreateMask(bounds, vector_of(dims, ir.I1)))
    map = ir.AffineMap.selecting(len(op.offsets), op.kept_dims)
    offsets = [as_value(b, offset) for offset in op.offsets]
    replace(op, vector.TransferWrite.build(value, op.dest, offsets, map, fits, mask))


def _relayout(op: linalg.Relayout, dims: Sequence[Dim], assume_full: bool) -> None:
    """Vectorize a pack or unpack. `dims` are for the packed tensor, and may omit the tile sizes."""
    b, shape, groups = ir.Builder.before(op), ranked(op.packed).shape, strip_mined(op)
    if len(dims) == len(groups):
        dims = [*dims, *map(Dim, op.static_tiles.values())]
    dims, element = _checked(op, dims, shape), ranked(op.source).element_type
    plain = []
    for dim, (outer, *inner) in enumerate(groups):
        tile = dims[inner[0]] if inner else UNIT_DIM
        size = op.static_tiles.get(dim, 1)
        is_exact = tile == Dim(size) or (assume_full and size < 0)
        if (not is_exact and dims[outer] != UNIT_DIM) or (dims[outer].is_scalable and inner):
            raise ir.Refusal("the vector sizes must match the sizes of the tiles", op.loc)
        plain.append(Dim(dims[outer].size * tile.size, dims[outer].is_scalable or tile.is_scalable))
    order = [dim for group in groups for dim in group]
    if isinstance(op, linalg.Pack):
        value = _read_all(b, op.source, plain, op.padding_value or constant(b, 0, element))
        value = b(vector.ShapeCast(value, vector_of((dims[dim] for dim in order), element)))
        value = b(vector.Transpose(value, [order.index(dim) for dim in range(len(order))]))
    else:
        value = b(vector.Transpose(_read_all(b, op.source, dims, constant(b, 0, element)), order))
        value = b(vector.ShapeCast(value, vector_of(plain, element)))
    replace(op, _write_all(b, value, op.dest))
