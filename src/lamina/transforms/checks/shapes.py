"""`check-shapes`: assertions that dynamic sizes are valid and agree with each other."""

from collections.abc import Callable, Sequence
from itertools import pairwise
from math import prod

from lamina import ir
from lamina.build.loops import Values, loop_nest
from lamina.dialects import arith, bufferization, linalg, memref, tensor
from lamina.dialects._shaped.extents import rank, ranked
from lamina.dialects._shaped.reassociation import Expanding
from lamina.dialects._shaped.slices import Subset
from lamina.dialects.linalg.relayout import Relayout
from lamina.dialects.linalg.structured import shape_of
from lamina.ir.affine_linear import linear_form
from lamina.ranges.bounds import Expr
from lamina.rewrite import define_pass
from lamina.spec import Elementwise, constant, folded
from lamina.transforms.checks.checker import Checker
from lamina.transforms.checks.rules import Rules

_RULES = Rules("sizes")
rule = _RULES.add
ZERO, ONE = ir.as_expr(0), ir.as_expr(1)
#: Small enough that the sum of three such numbers still fits in an index.
_MAX_PADDING = ir.as_expr(2**61)


def _is_static(op: ir.Op) -> bool:
    """Whether all the op's shapes are static, in which case the verifier has compared them."""
    return not any(
        isinstance(type, ir.UnrankedType)
        or (isinstance(type, ir.ShapedType) and not type.is_static)
        for type in (*op.operand_types, *op.result_types)
    )


def _dim(b: ir.Builder, value: ir.Value, dim: ir.Value) -> ir.Value:
    return b((tensor.Dim if ir.is_tensor(value.type) else memref.Dim)(value, dim))


def same_shapes(c: Checker, left: ir.Value, right: ir.Value, what: str) -> None:
    if isinstance(left.type, ir.ShapedType) and isinstance(right.type, ir.ShapedType):
        _same_sizes(c, c.bounds.sizes(left), c.bounds.sizes(right), what)
    elif isinstance(right.type, ir.ShapedType):
        _same_sizes(c, _sizes_at_rank(c, left, right.type.rank), c.bounds.sizes(right), what)
    elif isinstance(left.type, ir.ShapedType):
        same_shapes(c, right, left, what)
    else:
        counts = _element_count(c, left), _element_count(c, right)
        ranks = c.bounds.exprs([rank(c.b, left), rank(c.b, right)])
        c.equal(ranks[0], ranks[1], "rank mismatch")
        c.equal(*counts, f"size mismatch in the number of elements of {what}")


def _same_sizes(c: Checker, left: Sequence[Expr], right: Sequence[Expr], what: str) -> None:
    for dim, (one, other) in enumerate(zip(left, right, strict=True)):
        c.equal(one, other, f"size mismatch in dimension {dim} of {what}")


def _sizes_at_rank(c: Checker, value: ir.Value, wanted: int) -> list[Expr]:
    if isinstance(value.type, ir.ShapedType):
        return c.bounds.sizes(value)
    c.equal(c.bounds.expr(rank(c.b, value)), ir.as_expr(wanted), "rank mismatch")
    return c.bounds.exprs([_dim(c.b, value, constant(c.b, dim)) for dim in range(wanted)])


def _product(
    b: ir.Builder, count: ir.Value, factor: Callable[[ir.Builder, ir.Value], ir.Value]
) -> ir.Value:
    def trip(b: ir.Builder, at: Values, total: Values) -> Values:
        return [b(arith.MulI(total[0], factor(b, at[0])))]

    return loop_nest(b, [(0, count, 1)], trip, [constant(b, 1)])[0]


def _element_count(c: Checker, value: ir.Value) -> Expr:
    if isinstance(value.type, ir.ShapedType):
        return prod(c.bounds.sizes(value), start=ONE)
    return c.bounds.expr(_product(c.b, rank(c.b, value), lambda b, dim: _dim(b, value, dim)))


def _not_negative(c: Checker, sizes: Sequence[Expr]) -> None:
    for size in sizes:
        c.at_most(ZERO, size, "negative size")


@rule(tensor.Empty, tensor.Splat, tensor.Generate, bufferization.AllocTensor, memref.View)
def _creation(op: tensor.Empty, c: Checker) -> None:
    _not_negative(c, c.bounds.exprs(op.dynamic_sizes))


@rule(memref.Realloc)
def _resizing(op: memref.Realloc, c: Checker) -> None:
    _not_negative(c, c.bounds.exprs(op.result_sizes))


@rule(Subset, memref.ReinterpretCast)
def _slice(op: Subset, c: Checker) -> None:
    _not_negative(c, c.bounds.exprs(op.dynamic_sizes))
    if isinstance(op, tensor.Insertion):
        _same_sizes(c, c.bounds.sizes(op.source), c.bounds.exprs(op.part_sizes), "the slice")


@rule(Elementwise)
def _elementwise(op: ir.Op, c: Checker) -> None:
    if len(tensors := [v for v in op.operands if ir.is_tensor(v.type)]) > 1 and not _is_static(op):
        for other in tensors[1:]:
            same_shapes(c, tensors[0], other, "the operands")


@rule(bufferization.MaterializeInDestination, linalg.Softmax)
def _same_shape(op: ir.Op, c: Checker) -> None:
    same_shapes(c, op.operands[0], op.operands[1], "the source and the destination")


def _corner(expr: Expr, lasts: Sequence[Expr], is_high: bool) -> Expr:
    """Return a subscript's value at the corner of the loops where it is highest, or lowest."""
    point = [ZERO] * len(lasts)
    for term, factor in linear_form(expr).items():
        for dim in term.dims if (factor > 0) == is_high else ():
            point[dim] = lasts[dim]
    return expr.substitute(point)


@rule(linalg.Structured)
def _structured(op: linalg.Structured, c: Checker) -> None:
    if _is_static(op) and not any(None in map.positions for map in op.indexing_maps):
        return
    sizes = c.bounds.loop_sizes(op)
    lasts, idle = [size - 1 for size in sizes], [(size, ZERO) for size in sizes]
    for number, (operand, map) in enumerate(zip(op.operands, op.indexing_maps, strict=True)):
        for dim in range(len(shape_of(operand))):
            expr, size = map.results[dim], c.bounds.size(operand, dim)
            place = f"dimension {dim} of operand {number}"
            if isinstance(expr, ir.AffineDim):
                fault = f"size mismatch between {place} and the loop d{expr.position}"
                c.equal(size, sizes[expr.position], fault)
                continue
            fault = f"out-of-bounds access in {place}"
            for is_high in (False, True):
                c.within(_corner(expr, lasts, is_high), size, fault, idle)
            match expr:
                case ir.AffineBinary(operator="mod", lhs=ir.AffineDim(position=loop)):
                    c.within(expr.rhs - 1, size, fault, [*idle, (sizes[loop] + 1, expr.rhs)])


@rule(Relayout)
def _relayout(op: Relayout, c: Checker) -> None:
    plain, packed = c.bounds.sizes(op.plain), c.bounds.sizes(op.packed)
    tiles = dict(zip(op.inner_dims_pos, c.bounds.exprs(op.inner_tiles), strict=True))
    _same_sizes(c, packed[len(plain) :], [*tiles.values()], "the tile")
    is_exact = isinstance(op, linalg.Pack) and op.padding_value is None
    for count, dim in zip(packed, op.outer_order, strict=False):
        fault = f"size mismatch between dimension {dim} and its tiles"
        c.at_most(ONE, tile := tiles.get(dim, ONE), "a tile's size must be positive")
        (c.equal if is_exact or dim not in tiles else c.at_most)(plain[dim], count * tile, fault)


@rule(tensor.Cast, memref.Cast)
def _cast(op: tensor.Cast | memref.Cast, c: Checker) -> None:
    source, type = op.source, op.result.type
    if not isinstance(type, ir.ShapedType):
        return
    sizes = _sizes_at_rank(c, source, type.rank)
    claimed = [
        size if n == ir.DYNAMIC else ir.as_expr(n)
        for size, n in zip(sizes, type.shape, strict=True)
    ]
    _same_sizes(c, sizes, claimed, "the cast")
    if not isinstance(type, ir.MemRefType) or not (layout := type.strided):
        return
    if isinstance(source.type, ir.MemRefType):
        if not source.type.strided or (source.type.layout is None and type.layout is None):
            return
    else:
        unknown = (ir.DYNAMIC,) * type.rank
        vague = type.replace(shape=unknown, layout=ir.StridedLayout(unknown, ir.DYNAMIC))
        source = c.b(memref.Cast(source, vague))
    offset, strides = layout_of(c, source)
    empty = [(size, ZERO) for size in sizes]
    if layout.offset != ir.DYNAMIC:
        c.equal(offset, ir.as_expr(layout.offset), "offset mismatch in the cast", empty)
    for dim, stride in enumerate(layout.strides):
        if stride != ir.DYNAMIC or type.layout is None:
            wanted = prod(sizes[dim + 1 :], start=ONE) if type.layout is None else stride
            fault = f"stride mismatch in dimension {dim} of the cast"
            c.equal(strides[dim], ir.as_expr(wanted), fault, [*empty, (sizes[dim], ONE)])


def layout_of(c: Checker, value: ir.Value) -> tuple[Expr, list[Expr]]:
    """Return the offset and the strides of a buffer. A tensor is taken to be row-major."""
    type, sizes = ranked(value), c.bounds.sizes(value)
    if not isinstance(type, ir.MemRefType) or type.layout is None or not type.strided:
        return ZERO, [prod(sizes[dim + 1 :], start=ONE) for dim in range(type.rank)]
    actual = c.b.insert(memref.ExtractStridedMetadata(value))
    pairs = zip(
        (type.strided.offset, *type.strided.strides), (actual.offset, *actual.strides), strict=True
    )
    offset, *strides = c.bounds.exprs([given if n == ir.DYNAMIC else n for n, given in pairs])
    return offset, strides


@rule(Expanding)
def _expansion(op: Expanding, c: Checker) -> None:
    if _is_static(op):
        return
    pairs = zip(ranked(op.expanded).shape, op.result_sizes, strict=True)
    _not_negative(c, sizes := c.bounds.exprs([n if n != ir.DYNAMIC else v for n, v in pairs]))
    products = [prod((sizes[dim] for dim in group), start=ONE) for group in op.groups]
    _same_sizes(c, c.bounds.sizes(op.operands[0]), products, "the source of the reshape")


@rule(memref.CollapseShape)
def _collapse(op: memref.CollapseShape, c: Checker) -> None:
    if op.source_type.layout is None:
        return
    sizes, (_, strides) = c.bounds.sizes(op.source), layout_of(c, op.source)
    for outer, inner in (pair for group in op.groups for pair in pairwise(group)):
        fault = f"stride mismatch: dimensions {outer} and {inner} are not contiguous"
        unless = [(sizes[outer], ONE), (sizes[inner], ONE)]
        c.equal(strides[outer], strides[inner] * sizes[inner], fault, unless)


@rule(tensor.Reshape, memref.Reshape)
def _reshape(op: tensor.Reshape | memref.Reshape, c: Checker) -> None:
    def size_at(b: ir.Builder, dim: ir.Value) -> ir.Value:
        read = tensor.Extract if ir.is_tensor(op.shape.type) else memref.Load
        return arith.convert(b, folded(b, read(op.shape, [dim])), ir.INDEX)

    if isinstance(type := op.result.type, ir.ShapedType):
        sizes = c.bounds.exprs(
            [
                size_at(c.b, constant(c.b, d)) if n == ir.DYNAMIC else n
                for d, n in enumerate(type.shape)
            ]
        )
        _not_negative(c, sizes)
    else:
        sizes = [c.bounds.expr(_product(c.b, _dim(c.b, op.shape, constant(c.b, 0)), size_at))]
    fault = "size mismatch in the number of elements of the reshape"
    c.equal(_element_count(c, op.source), prod(sizes, start=ONE), fault)


@rule(tensor.Pad, tensor.Concat)
def _growth(op: tensor.Pad | tensor.Concat, c: Checker) -> None:
    if isinstance(op, tensor.Pad):
        for amount in c.bounds.exprs([*op.low, *op.high]):
            c.at_most(ZERO, amount, "negative padding")
            if not isinstance(amount, ir.AffineConstant):
                c.at_most(amount, _MAX_PADDING, "the size overflows with this padding")
        parts = zip(
            c.bounds.exprs(op.low), c.bounds.sizes(op.source), c.bounds.exprs(op.high), strict=True
        )
        sizes = [low + size + high for low, size, high in parts]
    else:
        sizes, *others = map(c.bounds.sizes, op.inputs)
        for other in others:
            sizes[op.dim] = other[op.dim] = sizes[op.dim] + other[op.dim]
            _same_sizes(c, sizes, other, "the inputs")
    for dim, claimed in enumerate(ranked(op.result).shape):
        if claimed != ir.DYNAMIC:
            c.equal(
                sizes[dim], ir.as_expr(claimed), f"size mismatch in dimension {dim} of the result"
            )


@rule(tensor.Gather, tensor.Scatter)
def _pieces(op: tensor.Gather | tensor.Scatter, c: Checker) -> None:
    if isinstance(op, tensor.Gather):
        whole, pieces, dims = op.source, op.result, op.gather_dims
    else:
        whole, pieces, dims = op.dest, op.source, op.scatter_dims
    *counts, width = c.bounds.sizes(op.indices)
    c.equal(width, ir.as_expr(len(dims)), "size mismatch in the last dimension of the indices")
    if isinstance(op, tensor.Scatter):
        piece = [ONE if dim in dims else size for dim, size in enumerate(c.bounds.sizes(whole))]
        if len(counts) + len(piece) != ranked(pieces).rank:
            piece = [size for dim, size in enumerate(piece) if dim not in dims]
        _same_sizes(c, c.bounds.sizes(pieces), [*counts, *piece], "the source")


@define_pass("check-shapes")
def check_shapes(root: ir.Op) -> None:
    """Insert assertions that dynamic sizes are valid and agree, where that is not proved."""
    _RULES.apply(root)
