"""What takes the place of each tensor op, once its operands are buffers."""

from collections.abc import Sequence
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
    """One global for each distinct constant of a module."""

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
    """An empty tensor is there for the op that fills it."""
    uses = op.results[0].uses if isinstance(op, tensor.Empty) else []
    return f"it holds the result of {named(uses[-1].op if uses else op)}"


class OpRewriter:
    def __init__(self, plan: Plan, options: Options, constants: Constants) -> None:
        self.plan, self.options, self._constants = plan, options, constants

    def allocate(self, b: ir.Builder, op: ir.Op, sizes: Sequence[Index]) -> ir.Value:
        type = self.options.buffer_type(op.results[0].type)
        if space := op.attrs.get("memory_space"):
            type = type.replace(memory_space=space)
        return buffers.allocate(b, type, sizes, _purpose(op), self.options.alignment)

    def in_layout(self, b: ir.Builder, buffer: ir.Value, type: ir.Type, needer: ir.Op) -> ir.Value:
        """The buffer, or a copy if it may not have the layout."""
        if buffers.always_fits(buffer.type, type):
            return buffers.cast(b, buffer, type)
        reason = f"{named(needer)} needs the layout of {type}"
        return buffers.duplicate(b, buffer, type, reason, self.options.alignment)

    def _row_major(self, b: ir.Builder, op: ir.Op) -> ir.Value:
        source, type = op.operands[0], buffers.row_major(op.operands[0].type)
        if self.plan.is_dense(op.results[0]):
            return buffers.cast(b, source, type)
        return self.in_layout(b, source, type, op)

    def _part(self, b: ir.Builder, op: Subset) -> ir.Value:
        return b(memref.SubView.build(op.whole, *op.box, dropped=op.dropped_dims))

    def replacement(self, b: ir.Builder, op: ir.Op) -> Values:
        """Inserts the new ops, and gives a value for each result."""
        is_redundant = op in self.plan.redundant
        match op:
            case linalg.Structured():
                if not is_redundant:
                    b.insert(op.create(op.operands, (), op.attrs, [ir.take_region(op.body)]))
                return op.outputs
            case vector.Access():
                is_read = not isinstance(op, vector.Storing)
                new = b.insert(op.create(op.operands, op.result_types if is_read else (), op.attrs))
                return new.results if is_read else [op.base]
            case tensor.Insertion():
                if not is_redundant:
                    reason = f"the source of {named(op)} was not computed in place"
                    buffers.copy(b, op.source, self._part(b, op), reason)
                return [op.dest] * len(op.results)
            case tensor.ExtractSlice():
                return [self._part(b, op)]
            case tensor.Extract():
                return [b(memref.Load(op.tensor, op.indices))]
            case tensor.Insert():
                b.insert(memref.Store(op.scalar, op.dest, op.indices))
                return [op.dest]
            case tensor.Dim():
                return [b(memref.Dim(*op.operands))]
            case tensor.Rank():
                return [b(memref.Rank(*op.operands))]
            case tensor.Empty():
                return [self.allocate(b, op, op.result_sizes)]
            case tensor.FromElements():
                shape = ranked(op.result).shape
                buffer, indices = self.allocate(b, op, shape), dict[int, ir.Value]()
                for at, element in zip(positions(shape), op.elements, strict=True):
                    indices.update({i: constant(b, i) for i in at if i not in indices})
                    b.insert(memref.Store(element, buffer, [indices[i] for i in at]))
                return [buffer]
            case arith.Constant():
                type = self.options.buffer_type(op.result.type)
                assert isinstance(type, ir.MemRefType)
                name = self._constants.name_of(op, type, self.options.alignment)
                return [b(memref.GetGlobal(name, type))]
            case arith.Select():
                type = buffers.common_type(op.operand_types[1:])
                sides = (buffers.cast(b, side, type) for side in op.operands[1:])
                return [b(arith.Select(op.condition, *sides))]
        return self._reshaped(b, op) or self._explicit(b, op)

    def _reshaped(self, b: ir.Builder, op: ir.Op) -> Values:
        match op:
            case tensor.Cast():
                source, type = op.source.type, self.options.buffer_type(op.result.type)
                type = type.replace(memory_space=getattr(source, "memory_space", None))
                if isinstance(source, ir.MemRefType) and isinstance(type, ir.MemRefType):
                    type = source.with_shape(type.shape)
                elif not self.plan.is_dense(op.result):
                    type = buffers.with_any_layout(type)
                return [buffers.cast(b, op.source, type)]
            case tensor.ExpandShape():
                sizes, shape = op.result_sizes, ranked(op.result).shape
                stated = [
                    as_value(b, size) if extent == ir.DYNAMIC else extent
                    for size, extent in zip(sizes, shape, strict=True)
                ]
                return [b(memref.ExpandShape.build(op.source, op.groups, stated))]
            case tensor.CollapseShape():
                is_ready = _can_collapse(memref.type_of(op.source), op.groups)
                whole = op.source if is_ready else self._row_major(b, op)
                return [b(memref.CollapseShape.build(whole, op.groups))]
            case tensor.Reshape():
                dense, type = self._row_major(b, op), self.options.buffer_type(op.result.type)
                type = type.replace(memory_space=getattr(dense.type, "memory_space", None))
                return [b(memref.Reshape(dense, op.shape, type))]
        return ()

    def _explicit(self, b: ir.Builder, op: ir.Op) -> Values:
        """The ops of the bufferization dialect."""
        asked = f"{named(op)} asks for it"
        match op:
            case bufferization.AllocTensor(copy=None):
                return [self.allocate(b, op, mixed(ranked(op.result).shape, op.dynamic_sizes))]
            case bufferization.ToTensor(restrict=True):
                return [op.buffer]
            case bufferization.AllocTensor() | bufferization.ToTensor():
                source = op.operands[0]
                type = buffers.row_major(source.type)
                if space := op.attrs.get("memory_space"):
                    type = type.replace(memory_space=space)
                if isinstance(op, bufferization.ToTensor):
                    asked = f"{named(op)} is not marked 'restrict', so the buffer may change"
                return [buffers.duplicate(b, source, type, asked, self.options.alignment)]
            case bufferization.ToBuffer():
                return [self.in_layout(b, op.tensor, op.buffer.type, op)]
            case bufferization.MaterializeInDestination():
                if op not in self.plan.redundant and op.source is not op.dest:
                    buffers.copy(b, op.source, op.dest, asked)
                return [op.dest] * len(op.results)
            case bufferization.DeallocTensor():
                if op in self.plan.final_releases:
                    b.insert(memref.Dealloc(op.tensor))
                return []
        raise op.error("has no form on buffers")
