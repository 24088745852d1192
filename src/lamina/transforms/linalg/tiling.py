"""Tiling and splitting a structured op along one of its loops, on tensors or on buffers."""

from collections.abc import Sequence
from typing import NamedTuple

from lamina import ir
from lamina.dialects import affine, func, linalg, memref, scf, tensor
from lamina.ir.affine_linear import ONE, linear_form
from lamina.rewrite import define_pass, replace
from lamina.spec import Index, as_value, static_if_known

d0, d1 = ir.affine_dims(2)


class Tiled(NamedTuple):
    loop: scf.For
    #: The op that computes one tile.
    inner: linalg.Structured


def tile(op: linalg.Structured, loop: int, size: int) -> Tiled:
    """Replaces the op by an `scf.for` over steps of `size`. The last tile may be smaller."""
    b = ir.Builder.before(op)
    extent = op.loop_sizes(b)[loop]
    carried = [output for output in op.outputs if ir.is_tensor(output.type)]
    bounds = as_value(b, 0), as_value(b, extent), as_value(b, size)
    outer = b.insert(scf.For.build(*bounds, carried))
    inside = ir.Builder.at_end(outer.body.entry)
    length: Index = size
    if _known_divisor(extent) % size:
        length = affine.minimum(inside, [ir.as_expr(size), d0 - d1], extent, outer.induction_var)
    part = _Part(op, loop, outer.induction_var, length, alignment=size)
    inner, results = part.compute(inside, outer.iter_args or op.outputs)
    inside.insert(scf.Yield(results))
    replace(op, outer.results)
    return Tiled(outer, inner)


def peel(op: linalg.Structured, loop: int, multiple: int) -> list[linalg.Structured | None]:
    """Splits the op in two: a part whose extent is a multiple, and the rest. Empty ones are None."""
    b = ir.Builder.before(op)
    extent = op.loop_sizes(b)[loop]
    if _known_divisor(extent) % multiple == 0:
        return [op, None]
    if isinstance(extent, int) and extent < multiple:
        return [None, op]
    point = affine.apply(b, d0 // multiple * multiple, extent)
    rest = affine.apply(b, d0 % multiple, extent)
    first, partial = _Part(op, loop, 0, point, multiple).compute(b, op.outputs)
    second, results = _Part(op, loop, point, rest, multiple).compute(b, partial or op.outputs)
    replace(op, results)
    return [first, second]


def _known_divisor(extent: Index) -> int:
    extent = static_if_known(extent)
    if isinstance(extent, int):
        return extent
    return extent.op.map.results[0].known_divisor if isinstance(extent.op, affine.Apply) else 1


class _Part(NamedTuple):
    """The iterations of `op` in which `loop` runs from `start`, a multiple of `alignment`."""

    op: linalg.Structured
    loop: int
    start: Index
    length: Index
    alignment: int

    def compute(
        self, b: ir.Builder, outputs: Sequence[ir.Value]
    ) -> tuple[linalg.Structured, list[ir.Value]]:
        """Inserts the op for this part. Gives it, and the whole tensors with the part updated."""
        op = self.op
        extents = op.loop_sizes(ir.Builder.before(op))
        extents[self.loop] = self.length
        wholes = [*op.inputs, *outputs]
        boxes = [self._box(b, w, m, extents) for w, m in zip(wholes, op.indexing_maps, strict=True)]
        parts = [_slice(b, w, *box) if box else w for w, box in zip(wholes, boxes, strict=True)]
        first_output = len(op.inputs)
        types = [part.type for part in parts[first_output:] if ir.is_tensor(part.type)]
        inner = b.insert(type(op).create(parts, types, op.attrs, [ir.clone_region(op.body)]))
        self._shift_indices(inner)
        updated = zip(inner.results, outputs, boxes[first_output:], strict=False)
        return inner, [
            b(tensor.InsertSlice.build(part, whole, *box)) if box else part
            for part, whole, box in updated
        ]

    def _box(
        self, b: ir.Builder, operand: ir.Value, map: ir.AffineMap, extents: Sequence[Index]
    ) -> tuple[list[Index], list[Index]] | None:
        """The offsets and sizes of what this part touches of an operand, or None for all of it."""
        if self.loop not in map.dims:
            return None
        offsets: list[Index] = []
        sizes = (tensor.sizes if ir.is_tensor(operand.type) else memref.sizes)(b, operand)
        for dim, expr in enumerate(map.results):
            offset: Index = 0
            if self.loop in expr.dims and (span := self._span(b, expr, extents)):
                offset, sizes[dim] = span
            offsets.append(offset)
        return offsets, sizes

    def _span(
        self, b: ir.Builder, expr: ir.AffineExpr, extents: Sequence[Index]
    ) -> tuple[Index, Index] | None:
        """The op for the part keeps the subscript, so that must shift by a constant offset."""
        dim = ir.AffineDim(self.loop)
        if isinstance(expr, ir.AffineBinary) and expr.lhs is dim and expr.operator in _BLOCKING:
            block = expr.rhs.value if isinstance(expr.rhs, ir.AffineConstant) else 0
            if block > 0 and self.alignment % block == 0:
                if expr.operator == "mod":
                    return None
                count = affine.apply(b, d0.ceildiv(block), self.length)
                return affine.apply(b, d0 // block, self.start), count
        terms = linear_form(expr)
        if not all(c > 0 and (t is ONE or isinstance(t, ir.AffineDim)) for t, c in terms.items()):
            raise ir.Refusal(f"cannot tile along the subscript {expr}", self.op.loc)
        last = expr.substitute([each - 1 for each in ir.affine_dims(len(extents))])
        return affine.apply(b, d0 * terms[dim], self.start), affine.apply(b, last + 1, *extents)

    def _shift_indices(self, inner: linalg.Structured) -> None:
        for index in inner.collect(linalg.Index):
            if index.dim == self.loop and index.enclosing(linalg.Structured) is inner:
                b, uses = ir.Builder.after(index), set(index.results[0].uses)
                shifted = as_value(b, affine.apply(b, d0 + d1, index.results[0], self.start))
                ir.replace_uses(index.results[0], shifted, uses.__contains__)


_BLOCKING = ("floordiv", "mod")


def _slice(b: ir.Builder, whole: ir.Value, offsets: list[Index], sizes: list[Index]) -> ir.Value:
    slicer = tensor.ExtractSlice if ir.is_tensor(whole.type) else memref.SubView
    return b(slicer.build(whole, offsets, sizes))


@define_pass("linalg-tile", on=func.Func)
def tile_all(function: func.Func, *, tile_sizes: tuple[int, ...] = ()) -> None:
    """Tile each structured op with scf.for loops. A size of 0 leaves its loop whole."""
    if any(size < 0 for size in tile_sizes):
        raise ir.Error("tile sizes cannot be negative")
    for op in function.collect(linalg.Structured):
        for loop, size in enumerate(tile_sizes[: len(op.iterator_types)]):
            if size:
                op = tile(op, loop, size).inner
