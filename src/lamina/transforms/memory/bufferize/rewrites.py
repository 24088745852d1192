"""The buffer ops that replace each tensor op, once its operands are buffers."""

from collections.abc import Sequence
from functools import singledispatch
from itertools import pairwise

from lamina import ir
from lamina.build.loops import Values
from lamina.dialects import arith, bufferization, linalg, memref, tensor, vector
from lamina.dialects._shaped.extents import ranked
from lamina.dialects._shaped.reassociation import Groups
from lamina.dialects._shaped.slices import Subset
from lamina.dialects.vector.base import positions
from lamina.spec import Index, SymbolResolver, SymbolTable, as_value, constant, mixed
from lamina.transforms.memory import buffers
from lamina.transforms.memory.bufferize.options import Options
from lamina.transforms.memory.bufferize.plan import Plan
from lamina.transforms.memory.bufferize.writes import named


class Constants:
    """Creates one `memref.global` for each distinct tensor constant of a module."""

    def __init__(self) -> None:
        self._symbols = SymbolResolver()
        self._names: dict[tuple[ir.Op, ir.Attribute], str] = {}
        self._counts: dict[str, int] = {}

    def name_of(self, op: arith.Constant, type: ir.MemRefType, alignment: int | None) -> str:
        module = op.enclosing(SymbolTable)
        if module is None:
            raise op.error("needs a module to hold its elements")
        if (module, op.value) not in self._names:
            stem = (
                "__constant_" + "".join(f"{size}x" for size in type.shape) + str(type.element_type)
            )
            count = self._counts[stem] = self._counts.get(stem, -2) + 1
            name = self._symbols.fresh_name(module, stem if count < 0 else f"{stem}_{count}")
            definition = memref.Global(
                sym_name=name,
                sym_visibility="private",
                type=type,
                initial_value=op.value,
                constant=True,
                alignment=alignment,
            )
            definition.loc = op.loc
            self._symbols.define(module, definition)
            self._names[module, op.value] = name
        return self._names[module, op.value]


def _can_collapse(type: ir.MemRefType, groups: Groups) -> bool:
    if type.is_contiguous or type.strided is None:
        return type.is_contiguous
    shape, strides = type.shape, type.strided.strides
    return all(
        strides[outer] == ir.multiply_sizes(strides[inner], shape[inner]) != ir.DYNAMIC
        for group in groups
        for outer, inner in pairwise(dim for dim in group if shape[dim] != 1)
    )


def _purpose(op: ir.Op) -> str:
    """Return the reason for an op's allocation. A `tensor.empty` is attributed to its user."""
    uses = op.results[0].uses if isinstance(op, tensor.Empty) else []
    return f"it holds the result of {named(uses[-1].op if uses else op)}"


class OpRewriter:
    """The plan, options and helpers that the `on_buffers` rewrites share."""

    def __init__(self, plan: Plan, options: Options, constants: Constants) -> None:
        self.plan, self.options, self.constants = plan, options, constants

    def allocate(self, b: ir.Builder, op: ir.Op, sizes: Sequence[Index]) -> ir.Value:
        type = self.options.buffer_type(op.results[0].type)
        if space := op.attrs.get("memory_space"):
            type = type.replace(memory_space=space)
        return buffers.allocate(b, type, sizes, _purpose(op), self.options.alignment)

    def in_layout(self, b: ir.Builder, buffer: ir.Value, type: ir.Type, needer: ir.Op) -> ir.Value:
        """Cast a buffer to `type`, or copy it if it is not certain to have that type's layout."""
        if buffers.always_fits(buffer.type, type):
            return buffers.cast(b, buffer, type)
        reason = f"{named(needer)} needs the layout of {type}"
        return buffers.duplicate(b, buffer, type, reason, self.options.alignment)

    def row_major(self, b: ir.Builder, op: ir.Op) -> ir.Value:
        source, type = op.operands[0], buffers.row_major(op.operands[0].type)
        if self.plan.is_dense(op.results[0]):
            return buffers.cast(b, source, type)
        return self.in_layout(b, source, type, op)

    def part(self, b: ir.Builder, op: Subset) -> ir.Value:
        return b(memref.SubView.build(op.whole, *op.box, dropped=op.dropped_dims))

    def replacement(self, b: ir.Builder, op: ir.Op) -> Values:
        """Insert the new ops, and return a value for each result."""
        return on_buffers(op, b, self)


@singledispatch
def on_buffers(op: ir.Op, b: ir.Builder, rw: OpRewriter) -> Values:
    """Emit the op's form on buffers, and return its results. Each op class registers its own."""
    raise op.error("has no form on buffers")


def _asked_by(op: ir.Op) -> str:
    return f"{named(op)} asks for it"


@on_buffers.register
def _structured(op: linalg.Structured, b: ir.Builder, rw: OpRewriter) -> Values:
    if op not in rw.plan.redundant:
        b.insert(op.create(op.operands, (), op.attrs, [ir.take_region(op.body)]))
    return op.outputs


@on_buffers.register
def _access(op: vector.Access, b: ir.Builder, rw: OpRewriter) -> Values:
    is_read = not isinstance(op, vector.Storing)
    new = b.insert(op.create(op.operands, op.result_types if is_read else (), op.attrs))
    return new.results if is_read else [op.base]


@on_buffers.register
def _insertion(op: tensor.Insertion, b: ir.Builder, rw: OpRewriter) -> Values:
    if op not in rw.plan.redundant:
        reason = f"the source of {named(op)} was not computed in place"
        buffers.copy(b, op.source, rw.part(b, op), reason)
    return [op.dest] * len(op.results)


@on_buffers.register
def _extract_slice(op: tensor.ExtractSlice, b: ir.Builder, rw: OpRewriter) -> Values:
    return [rw.part(b, op)]


@on_buffers.register
def _extract(op: tensor.Extract, b: ir.Builder, rw: OpRewriter) -> Values:
    return [b(memref.Load(op.tensor, op.indices))]


@on_buffers.register
def _insert(op: tensor.Insert, b: ir.Builder, rw: OpRewriter) -> Values:
    b.insert(memref.Store(op.scalar, op.dest, op.indices))
    return [op.dest]


@on_buffers.register
def _dim(op: tensor.Dim, b: ir.Builder, rw: OpRewriter) -> Values:
    return [b(memref.Dim(*op.operands))]


@on_buffers.register
def _rank(op: tensor.Rank, b: ir.Builder, rw: OpRewriter) -> Values:
    return [b(memref.Rank(*op.operands))]


@on_buffers.register
def _empty(op: tensor.Empty, b: ir.Builder, rw: OpRewriter) -> Values:
    return [rw.allocate(b, op, op.result_sizes)]


@on_buffers.register
def _from_elements(op: tensor.FromElements, b: ir.Builder, rw: OpRewriter) -> Values:
    shape = ranked(op.result).shape
    buffer, indices = rw.allocate(b, op, shape), dict[int, ir.Value]()
    for at, element in zip(positions(shape), op.elements, strict=True):
        indices.update({i: constant(b, i) for i in at if i not in indices})
        b.insert(memref.Store(element, buffer, [indices[i] for i in at]))
    return [buffer]


@on_buffers.register
def _constant(op: arith.Constant, b: ir.Builder, rw: OpRewriter) -> Values:
    type = rw.options.buffer_type(op.result.type)
    assert isinstance(type, ir.MemRefType)
    name = rw.constants.name_of(op, type, rw.options.alignment)
    return [b(memref.GetGlobal(name, type))]


@on_buffers.register
def _select(op: arith.Select, b: ir.Builder, rw: OpRewriter) -> Values:
    type = buffers.common_type(op.operand_types[1:])
    sides = (buffers.cast(b, side, type) for side in op.operands[1:])
    return [b(arith.Select(op.condition, *sides))]


@on_buffers.register
def _cast(op: tensor.Cast, b: ir.Builder, rw: OpRewriter) -> Values:
    source, type = op.source.type, rw.options.buffer_type(op.result.type)
    type = type.replace(memory_space=getattr(source, "memory_space", None))
    if isinstance(source, ir.MemRefType) and isinstance(type, ir.MemRefType):
        type = source.with_shape(type.shape)
    elif not rw.plan.is_dense(op.result):
        type = buffers.with_any_layout(type)
    return [buffers.cast(b, op.source, type)]


@on_buffers.register
def _expand_shape(op: tensor.ExpandShape, b: ir.Builder, rw: OpRewriter) -> Values:
    sizes, shape = op.result_sizes, ranked(op.result).shape
    stated = [
        as_value(b, size) if extent == ir.DYNAMIC else extent
        for size, extent in zip(sizes, shape, strict=True)
    ]
    return [b(memref.ExpandShape.build(op.source, op.groups, stated))]


@on_buffers.register
def _collapse_shape(op: tensor.CollapseShape, b: ir.Builder, rw: OpRewriter) -> Values:
    is_ready = _can_collapse(memref.type_of(op.source), op.groups)
    whole = op.source if is_ready else rw.row_major(b, op)
    return [b(memref.CollapseShape.build(whole, op.groups))]


@on_buffers.register
def _reshape(op: tensor.Reshape, b: ir.Builder, rw: OpRewriter) -> Values:
    dense, type = rw.row_major(b, op), rw.options.buffer_type(op.result.type)
    type = type.replace(memory_space=getattr(dense.type, "memory_space", None))
    return [b(memref.Reshape(dense, op.shape, type))]


@on_buffers.register
def _to_buffer(op: bufferization.ToBuffer, b: ir.Builder, rw: OpRewriter) -> Values:
    return [rw.in_layout(b, op.tensor, op.buffer.type, op)]


@on_buffers.register
def _materialize_in_destination(
    op: bufferization.MaterializeInDestination, b: ir.Builder, rw: OpRewriter
) -> Values:
    if op not in rw.plan.redundant and op.source is not op.dest:
        buffers.copy(b, op.source, op.dest, _asked_by(op))
    return [op.dest] * len(op.results)


@on_buffers.register
def _dealloc_tensor(op: bufferization.DeallocTensor, b: ir.Builder, rw: OpRewriter) -> Values:
    if op in rw.plan.final_releases:
        b.insert(memref.Dealloc(op.tensor))
    return []


def _duplicate(op: ir.Op, b: ir.Builder, rw: OpRewriter, reason: str) -> Values:
    type = buffers.row_major(op.operands[0].type)
    if space := op.attrs.get("memory_space"):
        type = type.replace(memory_space=space)
    return [buffers.duplicate(b, op.operands[0], type, reason, rw.options.alignment)]


@on_buffers.register
def _alloc_tensor(op: bufferization.AllocTensor, b: ir.Builder, rw: OpRewriter) -> Values:
    if op.copy is None:
        return [rw.allocate(b, op, mixed(ranked(op.result).shape, op.dynamic_sizes))]
    return _duplicate(op, b, rw, _asked_by(op))


@on_buffers.register
def _to_tensor(op: bufferization.ToTensor, b: ir.Builder, rw: OpRewriter) -> Values:
    reason = f"{named(op)} is not marked 'restrict', so the buffer may change"
    return [op.buffer] if op.restrict else _duplicate(op, b, rw, reason)
