"""The linalg dialect."""

from collections.abc import Sequence
from functools import reduce
from typing import Any

from lamina import ir
from lamina.dialects import arith, linalg, math
from lamina.interpreter.heap import element_of, elements_of, set_element, tensors_among, writable
from lamina.interpreter.machine import Machine, semantics
from lamina.interpreter.ops.scalars import function_of
from lamina.interpreter.values import Array, positions, tabulate


def _loop_sizes(op: linalg.Structured, m: Machine) -> list[int]:
    result = []
    for loop, dims in enumerate(op.loop_dims()):
        sizes = sorted({m[operand].shape[dim] for operand, dim in dims})
        if len(sizes) != 1:
            raise op.error(f"has operands that give loop {loop} the sizes {sizes}")
        result += sizes
    return result


@semantics(linalg.Structured)
def structured(op: linalg.Structured, m: Machine) -> list[Array]:
    maps, body, sizes = op.indexing_maps, op.body, _loop_sizes(op, m)
    outputs = [writable(output) for output in m.all(op.outputs)]
    operands = m.all_carried(op.inputs) + outputs
    reads = [
        (index, m[value] if index < len(op.inputs) else operands[index], maps[index])
        for index, value in enumerate(op.operands)
        if op.body_reads(index) and (ir.is_tensor(value.type) or ir.is_memref(value.type))
    ]
    writes = list(zip(outputs, maps[len(op.inputs) :], strict=True))
    m.iterations.append(())
    for point in positions(sizes):
        m.iterations[-1] = point
        for index, container, map in reads:
            operands[index] = element_of(container, map.evaluate(point), op.loc)
        for (container, map), element in zip(writes, m.run(body, operands), strict=True):
            set_element(container, map.evaluate(point), element)
    m.iterations.pop()
    return tensors_among(*outputs)


@semantics(linalg.Index)
def loop_index(op: linalg.Index, m: Machine) -> int:
    return m.iterations[-1][op.dim]


@semantics(linalg.Softmax)
def softmax(op: linalg.Softmax, m: Machine) -> list[Array]:
    source, output, dim = elements_of(m[op.input], op.loc), writable(m[op.output]), op.dimension
    if source.shape != output.shape:
        raise op.error(f"has operands of the shapes {list(source.shape)} and {list(output.shape)}")
    type = ir.element_type(op.input.type)
    if not isinstance(type, ir.FloatType):
        raise op.error("needs floats")
    maximum, subtract, add, divide = (
        function_of(cls, type) for cls in (arith.MaxNumF, arith.SubF, arith.AddF, arith.DivF)
    )
    exp = function_of(math.Exp, type, 1)
    for rest in positions((*source.shape[:dim], *source.shape[dim + 1 :]) if source.size else [0]):
        line = [(*rest[:dim], index, *rest[dim:]) for index in range(source.shape[dim])]
        greatest = reduce(maximum, (source[at] for at in line))
        powers = [exp(subtract(source[at], greatest)) for at in line]
        total = reduce(add, powers)
        for at, power in zip(line, powers, strict=True):
            set_element(output, at, divide(power, total))
    return tensors_among(output)


@semantics(linalg.Winograd)
def winograd(op: linalg.Winograd, m: Machine) -> Array:
    (source, output), ((left, right), places) = m.all(op.operands), op.terms()
    if not isinstance(type := ir.element_type(op.results[0].type), ir.FloatType):
        raise op.error("needs floats")
    add, multiply = (function_of(cls, type) for cls in (arith.AddF, arith.MulF))

    def element_at(at: Sequence[int]) -> Any:
        total = element_of(output, at, op.loc) if op.accumulates else 0.0
        for i, j in positions((len(left[0]), len(right[0]))):
            a, b, *place = places.evaluate([*at, i, j])
            weight = multiply(*map(type.format.round, (left[a][i], right[b][j])))
            total = add(total, multiply(weight, element_of(source, place, op.loc)))
        return total

    return tabulate(output.shape, element_at)


def _tiles(op: linalg.Relayout, m: Machine) -> dict[int, int]:
    """Map each tiled dimension to its tile size, and check that the shapes fit the tiles."""
    tiles = dict(zip(op.inner_dims_pos, m.all(op.inner_tiles), strict=True))
    plain, packed = m[op.plain].shape, m[op.packed].shape
    if min(tiles.values(), default=1) < 1:
        raise op.error(f"needs positive tile sizes, but has {list(tiles.values())}")
    needed = [*(-(-plain[dim] // tiles.get(dim, 1)) for dim in op.outer_order), *tiles.values()]
    if list(packed) != needed:
        raise op.error(f"needs the packed shape {needed}, but has {list(packed)}")
    return tiles


@semantics(linalg.Pack)
def pack(op: linalg.Pack, m: Machine) -> Array:
    source, tiles, order = m[op.source], _tiles(op, m), op.outer_order

    def element_at(at: Sequence[int]) -> Any:
        plain = [at[order.index(dim)] * tiles.get(dim, 1) for dim in range(source.ndim)]
        for dim, within in zip(tiles, at[source.ndim :], strict=True):
            plain[dim] += within
        if all(index < size for index, size in zip(plain, source.shape, strict=True)):
            return source[tuple(plain)]
        if op.padding_value is None:
            raise op.error("needs a padding value, since its tiles do not divide the source")
        return m.carried(op.padding_value)

    return tabulate(m[op.dest].shape, element_at)


@semantics(linalg.Unpack)
def unpack(op: linalg.Unpack, m: Machine) -> Array:
    source, tiles, order = m[op.source], _tiles(op, m), op.outer_order

    def element_at(at: Sequence[int]) -> Any:
        outer = (at[dim] // tiles.get(dim, 1) for dim in order)
        return source[(*outer, *(at[dim] % size for dim, size in tiles.items()))]

    return tabulate(m[op.dest].shape, element_at)
