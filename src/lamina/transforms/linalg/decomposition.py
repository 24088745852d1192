"""Rewrites ops that are not structured as ones that are."""

from itertools import chain

from lamina import ir
from lamina.build.loops import Values, choose, loop_nest
from lamina.dialects import affine, arith, linalg, math, memref, tensor
from lamina.dialects._shaped.extents import ranked, sizes
from lamina.dialects.affine.expansion import expand
from lamina.rewrite import Outcome, Rewriter, RuleSet, convert, define_pass
from lamina.spec import Elementwise, Index, as_value, constant

AGGREGATES = RuleSet()
ELEMENTWISE = RuleSet()
d0, d1, d2 = ir.affine_dims(3)


def is_elementwise_on_tensors(op: ir.Op) -> bool:
    types = op.result_types
    if not isinstance(op, Elementwise) or not all(isinstance(t, ir.TensorType) for t in types):
        return False
    # A select with a scalar condition only picks one of two buffers.
    return bool(types) and not (isinstance(op, arith.Select) and op.condition.type is ir.I1)


@ELEMENTWISE.add(Elementwise)
def _elementwise(op: ir.Op, rw: Rewriter) -> Outcome:
    model = next(value for value in op.operands if isinstance(value.type, ir.TensorType))
    rank, extents = ranked(model).rank, sizes(rw, model)
    outputs = []
    for result in op.results:
        dynamic = [as_value(rw, extents[dim]) for dim in ranked(result).dynamic_dims]
        outputs.append(rw(tensor.Empty(dynamic, result.type)))
    whole, scalar = ir.AffineMap.identity(rank), ir.AffineMap.of(rank, ())
    maps = [whole if ir.is_tensor(value.type) else scalar for value in (*op.operands, *outputs)]
    types = [ir.element_type(type) for type in op.result_types]

    def body(b: ir.Builder, elements: Values) -> Values:
        return b.insert(type(op).create(elements[: len(op.operands)], types, op.attrs)).results

    return linalg.Generic.build(op.operands, outputs, maps, ["parallel"] * rank, body)


@define_pass("convert-elementwise-to-linalg")
def convert_elementwise(root: ir.Op) -> None:
    """Rewrite arithmetic on whole tensors as linalg.generic."""
    convert(root, ELEMENTWISE, is_illegal=is_elementwise_on_tensors)


def generate(dest: ir.Value, element: linalg.BodyFn) -> linalg.Generic:
    """Build a generic op that fills `dest` with a function of the indices."""
    rank = ranked(dest).rank
    return linalg.Generic.build(
        [],
        [dest],
        [ir.AffineMap.identity(rank)],
        ["parallel"] * rank,
        lambda b, _: element(b, [b(linalg.Index(dim)) for dim in range(rank)]),
    )


@AGGREGATES.add(linalg.Pack)
def _pack(op: linalg.Pack, rw: Rewriter) -> Outcome:
    extents, padding = sizes(rw, op.source), None if op.has_whole_tiles else op.padding_value

    def element(b: ir.Builder, at: Values) -> Values:
        source = [at[op.outer_order.index(dim)] for dim in range(len(extents))]
        inside = constant(b, 1, ir.I1)
        for dim, tile, inner in zip(
            op.inner_dims_pos, op.inner_tiles, at[len(extents) :], strict=True
        ):
            source[dim] = as_value(b, affine.apply(b, d0 * d1 + d2, source[dim], tile, inner))
            fits = b(arith.CmpI("slt", source[dim], as_value(b, extents[dim])))
            inside = b(arith.AndI(inside, fits))

        def read(b: ir.Builder) -> Values:
            return [b(tensor.Extract(op.source, source))]

        return read(b) if padding is None else choose(b, inside, read, lambda _: [padding])

    return generate(op.dest, element)


@AGGREGATES.add(linalg.Unpack)
def _unpack(op: linalg.Unpack, rw: Rewriter) -> Outcome:
    def element(b: ir.Builder, at: Values) -> Values:
        outer: list[Index] = list(at)
        inner = []
        for dim, tile in zip(op.inner_dims_pos, op.inner_tiles, strict=True):
            outer[dim] = affine.apply(b, d0 // d1, at[dim], tile)
            inner.append(affine.apply(b, d0 % d1, at[dim], tile))
        indices = [*(outer[dim] for dim in op.outer_order), *inner]
        return [b(tensor.Extract(op.source, [as_value(b, index) for index in indices]))]

    return generate(op.dest, element)


@AGGREGATES.add(linalg.Softmax)
def _softmax(op: linalg.Softmax, rw: Rewriter) -> Outcome:
    rank, element = ranked(op.input).rank, ir.element_type(op.input.type)
    if not isinstance(element, ir.FloatType):
        raise ir.Refusal(f"the softmax of {element} is not defined")
    kept = [dim for dim in range(rank) if dim != op.dimension]
    row_sizes = [size for dim, size in enumerate(sizes(rw, op.input)) if dim in kept]
    whole, row = ir.AffineMap.identity(rank), ir.AffineMap.selecting(rank, kept)

    def written(new: linalg.Structured) -> ir.Value:
        return (*rw.insert(new).results, new.outputs[0])[0]

    def reduce(source: ir.Value, start: float, combine: type[arith.Binary]) -> ir.Value:
        maker = tensor.Empty if op.results else memref.Alloc
        blank = rw(maker.build(row_sizes, element))
        total = written(linalg.Fill.build(constant(rw, start, element), blank))
        return written(
            linalg.Reduce.build([source], [total], [op.dimension], lambda b, x: [b(combine(*x))])
        )

    def adjust(source: ir.Value, rows: ir.Value, dest: ir.Value, body: linalg.BodyFn) -> ir.Value:
        maps, loops = [whole, row, whole], ["parallel"] * rank
        return written(linalg.Generic.build([source, rows], [dest], maps, loops, body))

    largest = reduce(op.input, float("-inf"), arith.MaxNumF)
    powers = adjust(op.input, largest, op.output, lambda b, x: [b(math.Exp(b(arith.SubF(*x[:2]))))])
    total = reduce(powers, 0, arith.AddF)
    result = adjust(powers, total, powers, lambda b, x: [b(arith.DivF(*x[:2]))])
    if op.results:
        return result
    for scratch in (largest, total):
        rw.insert(memref.Dealloc(scratch))
    return []


@AGGREGATES.add(linalg.Winograd)
def _winograd(op: linalg.Winograd, rw: Rewriter) -> Outcome:
    (source, output), (sides, places) = op.operands, op.terms()
    if not isinstance(type := ir.element_type(source.type), ir.FloatType):
        raise ir.Refusal(f"the transform of {type} is not defined")
    shapes = [ir.TensorType((len(side), len(side[0])), type) for side in sides]
    left, right = (
        constant(rw, ir.DenseAttr.of(shape, [*chain(*side)]), shape)
        for side, shape in zip(sides, shapes, strict=True)
    )

    def element(b: ir.Builder, at: Values) -> Values:
        def add_term(b: ir.Builder, step: Values, total: Values) -> Values:
            row, column, *place = (expand(b, index, [*at, *step]) for index in places.results)
            weights = (
                b(tensor.Extract(left, [row, step[0]])),
                b(tensor.Extract(right, [column, step[1]])),
            )
            term = b(arith.MulF(b(arith.MulF(*weights)), b(tensor.Extract(source, place))))
            return [b(arith.AddF(total[0], term))]

        start = b.block.arguments[0] if op.accumulates else constant(b, 0, type)
        return loop_nest(b, [(0, len(side[0]), 1) for side in sides], add_term, [start])

    return generate(output, element)


@define_pass("linalg-decompose")
def decompose(root: ir.Op) -> None:
    """Rewrite pack, unpack, softmax and the Winograd transforms as structured ops."""
    convert(root, AGGREGATES)
