"""Products of matrices for SME: outer products that accumulate in the tiles of ZA.

The loops over rows, columns and depth are one function in streaming mode, so the code around a
product keeps the ordinary mode and its vector length. Each step along the depth reads one
contiguous row of each input. An input with another layout, or one that must be converted, is first
copied.
"""

from collections.abc import Sequence
from typing import NamedTuple

from lamina import ir
from lamina.build.loops import Values, loop_nest
from lamina.dialects import affine, arm_sme, func, linalg, memref, vector
from lamina.dialects.vector.base import Dim
from lamina.kernels.cpu.iteration import Chunk, Chunks
from lamina.kernels.cpu.threads import on_threads
from lamina.kernels.geometry import reductions_of, sizes_of
from lamina.kernels.kernel import Kernel
from lamina.kernels.plans import OuterProductPlan
from lamina.spec import Index, Pure, SymbolResolver, SymbolTable, constant
from lamina.transforms.linalg.vectorization import summed_factors
from lamina.transforms.memory import buffers
from lamina.transforms.memory.reasons import KERNEL_NOTE, explained

d0, d1 = ir.affine_dims(2)


def _view_type(element: ir.Type) -> ir.MemRefType:
    layout = ir.StridedLayout((ir.DYNAMIC, 1), ir.DYNAMIC)
    return ir.MemRefType((ir.DYNAMIC, ir.DYNAMIC), element, layout)


def _multiply(b: ir.Builder, arguments: Values, lanes: int) -> None:
    """Emit `c += transpose(left) * right`. A fourth argument replaces the initial value of `c`."""
    left, right, c, *start = arguments
    element = ir.element_type(c.type)
    block = ir.VectorType((lanes, lanes), element, (True, True))
    padding, side = constant(b, 0, element), vector.extent(b, Dim(lanes, True))

    def read(b: ir.Builder, buffer: ir.Value, at: Values, type: ir.VectorType) -> ir.Value:
        return b(vector.TransferRead.build(buffer, at, type, padding))

    def tile(b: ir.Builder, corner: Values, _: Values) -> Values:
        def add(b: ir.Builder, k: Values, total: Values) -> Values:
            pairs = zip((left, right), corner, strict=True)
            x, y = (read(b, side, [*k, at], block.select_dims([0])) for side, at in pairs)
            return [b(vector.OuterProduct(lhs=x, rhs=y, acc=total[0]))]

        first = b(vector.Broadcast(start[0], block)) if start else read(b, c, corner, block)
        (last,) = loop_nest(b, [(0, memref.size(b, left, 0), 1)], add, [first])
        b.insert(vector.TransferWrite.build(last, c, corner))
        return ()

    loop_nest(b, [(0, size, side) for size in memref.sizes(b, c)], tile)


def _function_for(op: ir.Op, element: ir.Type, tiles: int, has_start: bool) -> str:
    name = f"lamina.sme_matmul_{element}" + "_from_start" * has_start
    module, symbols = op.enclosing(SymbolTable), SymbolResolver()
    if module is not None and symbols.lookup(op, name) is None:
        types = [_view_type(element)] * 3 + [element] * has_start
        function = func.Func.build(name, types, [], "private")
        function.loc = op.loc
        symbols.define(module, function).update(no_inline=True)
        for mark in "arm_locally_streaming", "arm_new_za":
            ir.set_attr(function, mark, ir.UNIT)
        b = ir.Builder.at_end(function.body.entry, op.loc)
        _multiply(b, function.arguments, tiles * arm_sme.tile_of(element).shape[0])
        b.insert(func.Return())
    return name


class _Operand(NamedTuple):
    buffer: ir.Value
    #: The loop that walks each dimension.
    loops: Sequence[int]

    def is_dense_along(self, loop: int) -> bool:
        type = memref.type_of(self.buffer)
        layout = None if type.memory_space else type.strided
        return layout is not None and layout.strides[self.loops.index(loop)] == 1

    def view(self, b: ir.Builder, chunks: dict[int, Chunk], outer: int, inner: int) -> ir.Value:
        """Return a 2-D view along two loops, with each other loop fixed at its chunk's start."""
        starts = [chunks[loop].lower for loop in self.loops]
        sizes = [
            affine.apply(b, d1 - d0, *chunks[loop]) if loop in (outer, inner) else 1
            for loop in self.loops
        ]
        dropped = frozenset(n for n, loop in enumerate(self.loops) if loop not in (outer, inner))
        view = b(memref.SubView.build(self.buffer, starts, sizes, dropped=dropped))
        if self.loops.index(outer) > self.loops.index(inner):
            view = b(memref.Transpose.build(view, [1, 0]))
        return buffers.cast(b, view, _view_type(ir.element_type(view.type)))


def _conversions(op: linalg.Structured) -> dict[int, list[ir.Op]]:
    """Map each input to the unary ops that convert its element before the multiplication."""
    found = {}
    for value in summed_factors(op) or ():
        chain = list[ir.Op]()
        while isinstance(value.op, Pure) and len(value.op.operands) == 1:
            chain.insert(0, value.op)
            value = value.op.operands[0]
        if value in op.body.entry.arguments[:2]:
            found[value.index] = chain
    # The rest of the body is the product, the sum and the terminator.
    if len(found) < 2 or len(op.body.entry.ops) != sum(map(len, found.values())) + 3:
        raise ir.Refusal("the body does more than multiply and add", op.loc)
    return found


class _Product:
    def __init__(self, kernel: Kernel, plan: OuterProductPlan) -> None:
        self.op, self.plan = kernel.op, plan
        op, self.depth = self.op, plan.depth_loop
        *self.inputs, self.output = (
            _Operand(value, [loop for loop in map.positions if loop is not None])
            for value, map in zip(op.operands, op.indexing_maps, strict=True)
        )
        if not self.output.is_dense_along(plan.column_loop):
            raise ir.Refusal("the rows of the output have gaps", op.loc)
        self.conversions, self.element = _conversions(op), ir.element_type(op.outputs[0].type)
        is_one_sum = all(sizes_of(op)[n] == 1 for n in reductions_of(op) if n != self.depth)
        fill = kernel.fills[0]
        self.fill = fill if fill and is_one_sum and fill.value.type is self.element else None

    def _laid_out(self, b: ir.Builder, side: int, lanes: int, extents: Sequence[Index]) -> _Operand:
        source, chain = self.inputs[side], self.conversions[side]
        if source.is_dense_along(lanes) and not chain:
            return source
        loops = [*(n for n in source.loops if n not in (self.depth, lanes)), self.depth, lanes]
        shape = tuple(self.op.static_loop_sizes[loop] for loop in loops)
        reason = f"it holds input {side} of a contraction, laid out for outer products"
        type = ir.MemRefType(shape, self.element)
        copy = buffers.allocate(b, type, [extents[loop] for loop in loops], reason, 64)

        def convert(b: ir.Builder, elements: Values) -> Values:
            value = elements[0]
            for op in chain:
                value = b.clone(op, {op.operands[0]: value}).results[0]
            return [value]

        orders = ([loops.index(loop) for loop in own] for own in (source.loops, loops))
        maps = [ir.AffineMap.selecting(len(loops), order) for order in orders]
        iterators = ["parallel"] * len(loops)
        b.insert(linalg.Generic.build([source.buffer], [copy], maps, iterators, convert))
        return _Operand(copy, loops)

    def emit(self) -> None:
        op, b, (row, column, depth, *_) = self.op, ir.Builder.before(self.op), self.plan
        extents, calls = op.loop_sizes(b), list[ir.Op]()
        pairs = zip(self.plan.sides, (row, column), strict=True)
        left, right = (self._laid_out(b, side, lanes, extents) for side, lanes in pairs)
        others = [loop for loop in range(len(extents)) if loop not in (row, column, depth)]
        name = _function_for(op, self.element, self.plan.tiles, self.fill is not None)

        def run(b: ir.Builder, own: Chunks, _: Index) -> None:
            chunks = {n: own.get(n) or Chunk(0, extent) for n, extent in enumerate(extents)}
            for loop in own:  # A thread may be left with a chunk that starts past the end.
                chunks[loop] = Chunk(affine.minimum(b, [d0, d1], *chunks[loop]), chunks[loop].upper)

            def call(b: ir.Builder, at: Values, _: Values) -> Values:
                here = chunks | {n: Chunk(x, x) for n, x in zip(others, at, strict=True)}
                views = [
                    left.view(b, here, depth, row),
                    right.view(b, here, depth, column),
                    self.output.view(b, here, row, column),
                ]
                start = [self.fill.value] if self.fill else []
                calls.append(b.insert(func.Call(callee=name, arguments=views + start)))
                return ()

            loop_nest(b, [(*chunks[loop], 1) for loop in others], call)

        on_threads(b, self.plan.partition, extents, run)
        calls[0].loc = explained(op.loc, KERNEL_NOTE + self.plan.describe())
        for operand in (left, right):
            if operand not in self.inputs:
                b.insert(memref.Dealloc(operand.buffer))
        for old in filter(None, (self.fill, op)):
            ir.edit.erase(old)


def emit_outer_products(kernel: Kernel, plan: OuterProductPlan) -> None:
    _Product(kernel, plan).emit()
