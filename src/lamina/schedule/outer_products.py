"""The schedule of matrix products for SME: outer products that accumulate in the tiles of ZA.

The loops over rows, columns and depth are one function in streaming mode, so the code around a
product keeps the ordinary mode and its vector length. The function reads both inputs a row of the
depth at a time. An input that does not lie so, or that must be converted, is first copied.
"""

from collections.abc import Sequence
from typing import NamedTuple

from lamina import ir
from lamina.build.loops import Values, loop_nest
from lamina.dialects import affine, arm_sme, func, linalg, memref
from lamina.rewrite import define_pass
from lamina.schedule.geometry import is_contraction, reductions_of, row_loop, sizes_of
from lamina.schedule.kernels import Kernel, find_kernels
from lamina.schedule.sharing import Share, share_out
from lamina.spec import Index, Pure, SymbolResolver, SymbolTable
from lamina.text import parse_module
from lamina.transforms.linalg.iteration import Span
from lamina.transforms.linalg.register_tiling import Spans
from lamina.transforms.linalg.vectorization import summed_factors
from lamina.transforms.memory import buffers
from lamina.transforms.memory.reasons import KERNEL_NOTE, explained

d0, d1 = ir.affine_dims(2)
#: Threads get rows or columns in multiples of this: the side of a block at 512 bits.
_SHARED_SIDE = 32
#: With 2 x 2 tiles, each vector that is loaded feeds two products.
_BLOCK_TILES = 2
_FUNCTION = """
func.func private @{name}(%a: {view}, %b: {view}, %c: {view}{start_argument})
    attributes {{arm_locally_streaming, arm_new_za, no_inline}} {{
  %zero = arith.constant 0 : index
  %one = arith.constant 1 : index
  %lanes = arith.constant {lanes} : index
  %pad = arith.constant 0.0 : {element}
  %vscale = vector.vscale
  %side = arith.muli %vscale, %lanes : index
  %rows = memref.dim %c, %zero : {view}
  %columns = memref.dim %c, %one : {view}
  %depth = memref.dim %a, %zero : {view}
  scf.for %i = %zero to %rows step %side {{
    scf.for %j = %zero to %columns step %side {{
      %first = {first}
      %last = scf.for %k = %zero to %depth step %one iter_args(%sum = %first) -> {block} {{
        %x = vector.transfer_read %a[%k, %i], %pad : {view}, {line}
        %y = vector.transfer_read %b[%k, %j], %pad : {view}, {line}
        %next = vector.outerproduct %x, %y, %sum : {line}, {line}
        scf.yield %next : {block}
      }}
      vector.transfer_write %last, %c[%i, %j] : {block}, {view}
    }}
  }}
  return
}}
"""


def _view_type(element: ir.Type) -> ir.MemRefType:
    layout = ir.StridedLayout((ir.DYNAMIC, 1), ir.DYNAMIC)
    return ir.MemRefType((ir.DYNAMIC, ir.DYNAMIC), element, layout)


def _function_for(op: ir.Op, element: ir.Type, has_start: bool) -> str:
    """Adds `c += transpose(a) * b`, or the same from a first value for `c`, to the module."""
    name = f"lamina.sme_matmul_{element}" + "_from_start" * has_start
    if SymbolResolver().lookup(op, name) is None:
        lanes = _BLOCK_TILES * arm_sme.tile_of(element).shape[0]
        view, block = _view_type(element), ir.VectorType((lanes, lanes), element, (True, True))
        first = f"vector.transfer_read %c[%i, %j], %pad : {view}, {block}"
        text = _FUNCTION.format(
            name=name,
            element=element,
            lanes=lanes,
            view=view,
            block=block,
            line=block.select_dims([0]),
            start_argument=f", %start: {element}" * has_start,
            first=f"vector.broadcast %start : {element} to {block}" if has_start else first,
        )
        module, function = op.enclosing(SymbolTable), next(parse_module(text).collect(func.Func))
        assert module is not None
        for inner in ir.Builder.at_end(module.regions[0].entry).clone(function).walk():
            inner.loc = op.loc
    return name


class _Operand(NamedTuple):
    buffer: ir.Value
    #: The loop that walks each dimension.
    loops: Sequence[int]

    def is_dense_along(self, loop: int) -> bool:
        type = memref.type_of(self.buffer)
        layout = None if type.memory_space else type.strided
        return layout is not None and layout.strides[self.loops.index(loop)] == 1

    def view(self, b: ir.Builder, spans: dict[int, Span], outer: int, inner: int) -> ir.Value:
        """The matrix along two loops, at the start of the others' spans."""
        starts = [spans[loop].lower for loop in self.loops]
        sizes = [
            affine.apply(b, d1 - d0, *spans[loop]) if loop in (outer, inner) else 1
            for loop in self.loops
        ]
        dropped = frozenset(n for n, loop in enumerate(self.loops) if loop not in (outer, inner))
        view = b(memref.SubView.build(self.buffer, starts, sizes, dropped=dropped))
        if self.loops.index(outer) > self.loops.index(inner):
            view = b(memref.Transpose.build(view, [1, 0]))
        return buffers.cast(b, view, _view_type(ir.element_type(view.type)))


def _conversions(op: linalg.Structured) -> dict[int, list[ir.Op]]:
    """For each input, the ops that make a factor of its element."""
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
    def __init__(self, kernel: Kernel) -> None:
        self.op = op = kernel.op
        maps, sizes, self.reductions = op.indexing_maps, sizes_of(op), reductions_of(op)
        if not all(map.is_projected_permutation() and map.results for map in maps):
            raise ir.Refusal("an operand is not indexed by plain loops", op.loc)
        *self.inputs, self.output = (
            _Operand(value, [loop for loop in map.positions if loop is not None])
            for value, map in zip(op.operands, maps, strict=True)
        )
        self.conversions, column = _conversions(op), row_loop(op, 2)
        #: The inputs that vary along the rows and along the columns.
        self.sides = (1, 0) if column in self.inputs[0].loops else (0, 1)
        left, right = ({*self.inputs[side].loops} for side in self.sides)
        rows = [loop for loop in self.output.loops if loop in left - right and sizes[loop] > 1]
        depths = [loop for loop in self.reductions if loop in left & right]
        if column is None or column not in right - left or not (rows and depths):
            raise ir.Refusal("it is not a product of two matrices", op.loc)
        if not self.output.is_dense_along(column):
            raise ir.Refusal("the rows of the output have gaps", op.loc)
        self.column, self.element = column, ir.element_type(self.output.buffer.type)
        self.row, self.depth = (max(loops, key=sizes.__getitem__) for loops in (rows, depths))
        is_one_sum = all(sizes[loop] == 1 for loop in self.reductions if loop != self.depth)
        self.fill = kernel.fills[0] if is_one_sum else None
        if self.fill and self.fill.value.type is not self.element:
            self.fill = None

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

    def emit(self, threads: int) -> None:
        op, b = self.op, ir.Builder.before(self.op)
        extents, own = op.loop_sizes(b), (self.row, self.column, self.depth)
        left, right = (
            self._laid_out(b, side, lanes, extents)
            for side, lanes in zip(self.sides, own, strict=False)
        )
        others = [loop for loop in range(len(extents)) if loop not in own]
        name, calls = _function_for(op, self.element, self.fill is not None), list[ir.Op]()

        def run(b: ir.Builder, shared: Spans, _: Index) -> None:
            spans = {n: shared.get(n) or Span(0, extent) for n, extent in enumerate(extents)}
            for loop in shared:  # A thread may be left with a stretch that starts past the end.
                spans[loop] = Span(affine.minimum(b, [d0, d1], *spans[loop]), spans[loop].upper)

            def call(b: ir.Builder, at: Values, _: Values) -> Values:
                here = spans | {n: Span(index, index) for n, index in zip(others, at, strict=True)}
                views = [
                    left.view(b, here, self.depth, self.row),
                    right.view(b, here, self.depth, self.column),
                    self.output.view(b, here, self.row, self.column),
                ]
                start = [self.fill.value] if self.fill else []
                calls.append(b.insert(func.Call(callee=name, arguments=views + start)))
                return ()

            loop_nest(b, [(*spans[loop], 1) for loop in others], call)

        shares = [Share(loop, 1) for loop in others if loop not in self.reductions]
        shares += (Share(loop, _SHARED_SIDE) for loop in (self.row, self.column))
        used = share_out(b, op, extents, shares, threads, run)
        note = f"outer products in {_BLOCK_TILES} x {_BLOCK_TILES} SME tiles{used}"
        calls[0].loc = explained(op.loc, KERNEL_NOTE + note)
        for operand in (left, right):
            if operand not in self.inputs:
                b.insert(memref.Dealloc(operand.buffer))
        for old in filter(None, (self.fill, op)):
            ir.edit.erase(old)


@define_pass("auto-outer-products", on=func.Func)
def use_outer_products(
    function: func.Func, *, features: tuple[str, ...] = ("sme",), threads: int = 1
) -> None:
    """Rewrite products of matrices on buffers as outer products in SME's tiles.

    The result must be of f32, or with the feature `sme-f64f64` of f64.
    """
    elements = [ir.F32, *[ir.F64] * ("sme-f64f64" in features)]
    for kernel in [kernel for chain in find_kernels(function) for kernel in chain]:
        if is_contraction(kernel.op) and ir.element_type(kernel.op.outputs[0].type) in elements:
            with ir.Attempt():
                _Product(kernel).emit(max(1, threads))
