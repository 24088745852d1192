"""Rewrites views as a base buffer with an explicitly computed offset, sizes and strides."""

from collections.abc import Sequence
from typing import NamedTuple

from lamina import ir
from lamina.dialects import affine, arith, memref
from lamina.dialects._shaped.extents import product
from lamina.rewrite import Outcome, Rewriter, RuleSet, apply_greedily, define_pass, replace
from lamina.spec import Index, as_value, constant, folded

RULES = RuleSet()
d0, d1, d2 = ir.affine_dims(3)


class Metadata(NamedTuple):
    base: ir.Value
    offset: Index
    sizes: Sequence[Index]
    strides: Sequence[Index]

    def sharpened(self, type: ir.MemRefType) -> "Metadata":
        """Return this metadata with a constant for each entry that is static in `type`."""
        layout = memref.layout_of(type)

        def known(static: Sequence[int], computed: Sequence[Index]) -> list[Index]:
            return [c if s == ir.DYNAMIC else s for s, c in zip(static, computed, strict=True)]

        offset = known([layout.offset], [self.offset])[0]
        sizes, strides = known(type.shape, self.sizes), known(layout.strides, self.strides)
        return Metadata(self.base, offset, sizes, strides)


def metadata_of(b: ir.Builder, buffer: ir.Value) -> Metadata:
    type = memref.type_of(buffer)
    memref.layout_of(type)  # Raises a refusal if the layout is not strided.
    op = b.insert(memref.ExtractStridedMetadata(buffer))
    return Metadata(op.base_buffer, op.offset, op.sizes, op.strides).sharpened(type)


def _dense_strides(b: ir.Builder, sizes: Sequence[Index], innermost: Index = 1) -> list[Index]:
    return [product(b, [innermost, *sizes[dim + 1 :]]) for dim in range(len(sizes))]


def _view(b: ir.Builder, type: ir.MemRefType, metadata: Metadata) -> ir.Op:
    layout, (base, offset, sizes, strides) = memref.layout_of(type), metadata.sharpened(type)

    def spelled(static: Sequence[int], indices: Sequence[Index]) -> list[Index]:
        pairs = zip(static, indices, strict=True)
        return [as_value(b, index) if number == ir.DYNAMIC else index for number, index in pairs]

    offset, sizes = spelled([layout.offset], [offset])[0], spelled(type.shape, sizes)
    return memref.ReinterpretCast.build(base, offset, sizes, spelled(layout.strides, strides), type)


@RULES.add(memref.SubView)
def _subview(op: memref.SubView, rw: Rewriter) -> Outcome:
    base, offset, _, strides = metadata_of(rw, op.source)
    for start, stride in zip(op.offsets, strides, strict=True):
        offset = affine.apply(rw, d0 + d1 * d2, offset, start, stride)
    strides = [product(rw, [strides[dim], op.strides[dim]]) for dim in op.kept_dims]
    return _view(rw, op.type, Metadata(base, offset, op.part_sizes, strides))


@RULES.add(memref.ExpandShape)
def _expand(op: memref.ExpandShape, rw: Rewriter) -> Outcome:
    source, sizes = metadata_of(rw, op.source), op.result_sizes
    strides = [
        each
        for stride, group in zip(source.strides, op.groups, strict=True)
        for each in _dense_strides(rw, [sizes[dim] for dim in group], stride)
    ]
    return _view(rw, op.type, source._replace(sizes=sizes, strides=strides or [1] * len(sizes)))


def _group_stride(b: ir.Builder, source: Metadata, group: Sequence[int]) -> Index:
    """Return the stride of a collapsed group: that of its innermost dimension of size other than 1.

    The stride of a unit dimension is meaningless.
    """
    stride = source.strides[group[0]]
    for dim in group[1:]:
        if isinstance(size := source.sizes[dim], ir.Value):
            is_unit = folded(b, arith.CmpI("eq", size, constant(b, 1)))
            choices = as_value(b, stride), as_value(b, source.strides[dim])
            stride = folded(b, arith.Select(is_unit, *choices))
        elif size != 1:
            stride = source.strides[dim]
    return stride


@RULES.add(memref.CollapseShape)
def _collapse(op: memref.CollapseShape, rw: Rewriter) -> Outcome:
    source = metadata_of(rw, op.source)
    sizes = [product(rw, [source.sizes[dim] for dim in group]) for group in op.groups]
    strides = [_group_stride(rw, source, group) for group in op.groups]
    return _view(rw, op.type, source._replace(sizes=sizes, strides=strides))


def _has_strides(buffer: ir.Value) -> bool:
    return isinstance(buffer.type, ir.MemRefType) and buffer.type.strided is not None


@RULES.add(memref.ExtractStridedMetadata)
def _read_from_producer(op: memref.ExtractStridedMetadata, rw: Rewriter) -> Outcome:
    type, producer = memref.type_of(op.source), op.source.owner
    if isinstance(producer, memref.AllocLike | memref.GetGlobal) and type.layout is None:
        sizes, base = memref.sizes(rw, op.source), op.source
        if type.rank:
            base = rw(memref.ReinterpretCast.build(base, 0, (), (), op.base_buffer.type))
        found = Metadata(base, 0, sizes, _dense_strides(rw, sizes))
    elif isinstance(producer, memref.ExtractStridedMetadata):
        found = Metadata(op.source, 0, (), ())
    elif isinstance(producer, memref.ReinterpretCast) and _has_strides(producer.source):
        base = metadata_of(rw, producer.source).base
        found = Metadata(base, producer.offset, producer.sizes, producer.strides)
    elif isinstance(producer, memref.Cast) and _has_strides(producer.source):
        found = metadata_of(rw, producer.source)
    else:
        return None
    base, offset, known_sizes, strides = found.sharpened(type)
    return [base, *(as_value(rw, index) for index in (offset, *known_sizes, *strides))]


@define_pass("expand-strided-metadata")
def expand_strided_metadata(root: ir.Op) -> None:
    """Rewrite subviews, expansions and collapses as memref.reinterpret_cast of a base buffer."""
    apply_greedily(root, RULES)


@define_pass("memref-expand")
def expand_reshapes(root: ir.Op) -> None:
    """Rewrite each memref.reshape to a known rank as a memref.reinterpret_cast."""
    for op in root.collect(memref.Reshape):
        if isinstance(type := op.result.type, ir.MemRefType):
            b, sizes = ir.Builder.before(op), list[Index](type.shape)
            for dim in type.dynamic_dims:
                size = b(memref.Load(op.shape, [constant(b, dim)]))
                sizes[dim] = arith.convert(b, size, ir.INDEX)
            strides: list[Index] = [1] * type.rank
            for dim in reversed(range(type.rank - 1)):
                inner = (as_value(b, index[dim + 1]) for index in (strides, sizes))
                strides[dim] = folded(b, arith.MulI(*inner))
            replace(op, _view(b, type, Metadata(op.source, 0, sizes, strides)))
