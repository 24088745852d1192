"""Describes one result of a structured op on sparse tensors, as input to loop planning."""

from collections.abc import Mapping
from functools import cache, cached_property
from typing import NamedTuple

from lamina import ir
from lamina.analysis.effects import only_reads
from lamina.dialects import bufferization, cf, linalg, tensor
from lamina.dialects.linalg.structured import shape_of
from lamina.dialects.sparse_tensor import COMPRESSED, DENSE, Encoding, encoding_of
from lamina.spec import scalar_constant_of
from lamina.transforms.sparse.body import Accumulation, Body, ops_behind, regroup_sums
from lamina.transforms.sparse.storage import has_duplicates

Subscripts = tuple[ir.AffineExpr, ...]
#: The assumed size of a dynamic dimension of a sparse tensor, and of any other dynamic dimension.
_SPARSE_SIZE, _DENSE_SIZE = 100_000, 32
_MAX_DENSE_LEVEL_LENGTH = 1 << 26


class Loop(NamedTuple):
    """A loop of the kernel, along the linalg op's loop `dim`.

    If `block` exceeds 1, it runs over the blocks, or with `is_inner` over the offsets within a
    block.
    """

    dim: int
    block: int = 1
    is_inner: bool = False

    def __str__(self) -> str:
        split = f" {'mod' if self.is_inner else 'floordiv'} {self.block}"
        return f"d{self.dim}{split * (self.block > 1)}"


class Operand(NamedTuple):
    value: ir.Value
    argument: ir.Value
    #: The subscript of each dimension, in terms of the linalg op's loops.
    subscripts: Subscripts

    @property
    def encoding(self) -> Encoding | None:
        return encoding_of(self.value.type)


def is_blank(value: ir.Value) -> bool:
    """Return whether a tensor is a fresh allocation with no contents. A sparse one is empty."""
    op = value.op
    if isinstance(op, bufferization.AllocTensor):
        return op.copy is None
    return isinstance(op, tensor.Empty)


def uniform_element(value: ir.Value) -> ir.Value | ir.Attribute | None:
    """Return the scalar that every element of a tensor is known to equal, or None."""
    op = value.op
    if isinstance(op, linalg.Fill | tensor.Splat):
        scalar = op.operands[0]
        return scalar if scalar.type is ir.element_type(value.type) else None
    found = scalar_constant_of(value)
    return found if isinstance(found, ir.IntegerAttr | ir.FloatAttr) else None


def is_all_zeros(value: ir.Value) -> bool:
    """Return whether a tensor or a scalar is known to be entirely zero."""
    element = uniform_element(value)
    number = scalar_constant_of(element if isinstance(element, ir.Value) else value)
    parts = number.elements if isinstance(number, ir.ArrayAttr) else [number]
    return all(isinstance(n, ir.IntegerAttr | ir.FloatAttr) and n.value == 0 for n in parts)


def affords_dense_level(operand: Operand, dim: int) -> bool:
    """Return whether it is acceptable to allocate an array as long as dimension `dim`.

    It is not if the dimension is very long, or if the operand's own format avoids such arrays by
    starting with a sparse level.
    """
    assert operand.encoding
    is_short = shape_of(operand.value)[dim] <= _MAX_DENSE_LEVEL_LENGTH
    return operand.encoding.levels[0].is_dense and is_short


class Kernel:
    """The operands, loops and body that compute one result of a structured op.

    The constructor raises `ir.Refusal` if the result can only be computed from dense operands.
    """

    def __init__(self, op: linalg.Structured, result: int) -> None:
        block, first = op.body.entry, len(op.inputs)
        if not all(isinstance(each, cf.Assert) or only_reads(each) for each in block.ops[:-1]):
            raise ir.Refusal("its body has side effects")
        maps = [map.results for map in op.indexing_maps]
        operands = list(map(Operand, op.operands, block.arguments, maps))
        self.op, self.output = op, operands[first + result]
        old, out_map = self.output.argument, op.indexing_maps[first + result]
        regroup_sums(block, old)
        value = block.terminator.operands[result]
        needed = ops_behind(value, block)[1]
        if any(o.argument in needed for o in operands[first:] if o is not self.output):
            raise ir.Refusal("its results depend on each other")
        self.is_elementwise = bool(out_map.is_permutation)
        is_fresh = is_blank(self.output.value) or is_all_zeros(self.output.value)
        keeps_place = not (self.is_elementwise and self.output.encoding and not is_fresh)
        self.accumulation = Accumulation.find(value, old) if keeps_place else None
        if self.is_elementwise and self.accumulation and self.accumulation.identity:
            self.accumulation = None
        #: Whether each iteration may read what the previous one wrote, so that none can be skipped.
        self.is_sequential = not self.accumulation and not self.is_elementwise
        if self.output.encoding and (self.is_sequential or not out_map.is_projected_permutation()):
            raise ir.Refusal("its sparse result is not a sum of terms")
        if self.accumulation:
            value = self.accumulation.term
        self.inputs = [operand for operand in operands[:first] if operand.argument in needed]
        if old in needed and not self.accumulation and self.is_elementwise:
            self.inputs.append(self.output)
        stored = {o.argument: index for index, o in enumerate(self.inputs) if o.encoding}
        self.body = Body(op, value, stored)
        self.stored = list(stored.values())
        self.sizes = op.static_loop_sizes
        self._split_loops()
        #: Subscripts in terms of the kernel's loops, cached because planning asks for them often.
        self.dim_subscripts = cache(self._dim_subscripts)
        self.level_subscripts = cache(self._level_subscripts)

    def _split_loops(self) -> None:
        """Create the kernel's loops, splitting in two each loop along a block-sparse dimension."""
        self._blocks: dict[int, int] = {}
        for operand in self.inputs:
            for dim, block, _ in operand.encoding.axes if operand.encoding else ():
                if block > 1 and isinstance(expr := operand.subscripts[dim], ir.AffineDim):
                    self._blocks.setdefault(expr.position, block)
        self.loops: list[Loop] = []
        #: The index of each loop of the linalg op, in terms of the kernel's loops.
        self.indices: list[ir.AffineExpr] = []
        for dim in range(len(self.op.iterator_types)):
            outer, inner = ir.affine_dims(2, len(self.loops))
            block = self._blocks.get(dim, 1)
            self.loops += [Loop(dim, block), Loop(dim, block, True)][: 1 + (block > 1)]
            self.indices.append(outer * block + inner if block > 1 else outer)

    @property
    def visits_all(self) -> bool:
        return self.is_sequential or self.body.presence.is_everywhere

    @cached_property
    def likely_trips(self) -> list[float]:
        """The estimated trip count of each loop.

        A window that slides over a sparse operand is assumed to be short.
        """
        written = {dim for expr in self.output.subscripts for dim in expr.dims}
        sparse = [e for o in (*self.inputs, self.output) if o.encoding for e in o.subscripts]
        long = {dim for e in sparse for dim in e.dims if len(e.dims) == 1 or dim in written}
        sizes = [
            size if size != ir.DYNAMIC else _SPARSE_SIZE if dim in long else _DENSE_SIZE
            for dim, size in enumerate(self.sizes)
        ]
        return [block if inner else max(1, sizes[dim] / block) for dim, block, inner in self.loops]

    @cached_property
    def allows_any_order(self) -> bool:
        """Whether there is just one sparse operand, and its entries can be visited in any order."""
        if len(self.stored) != 1 or self.output.encoding or self.visits_all:
            return False
        operand, total = self.inputs[self.stored[0]], self.accumulation
        assert operand.encoding
        subscripts = self._level_subscripts(operand, operand.encoding)
        if not all(isinstance(expr, ir.AffineDim) for expr in subscripts):
            return False
        is_linear = (
            total is not None and total.is_sum and self.body.is_multiple_of(operand.argument)
        )
        return is_linear or not has_duplicates(operand.encoding)

    def splits_a_level_of(self, operand: Operand) -> bool:
        """Return whether blocking makes two loops run along one sparse level of the operand."""
        assert operand.encoding
        return any(
            isinstance(expr := operand.subscripts[dim], ir.AffineDim)
            and self._blocks.get(expr.position, block) != block
            for level, (dim, block, _) in zip(
                operand.encoding.levels, operand.encoding.axes, strict=True
            )
            if not level.is_dense
        )

    def _dim_subscripts(self, operand: Operand) -> Subscripts:
        return tuple([expr.substitute(self.indices) for expr in operand.subscripts])

    def _level_subscripts(self, operand: Operand, encoding: Encoding) -> Subscripts:
        whole, found = self.dim_subscripts(operand), list[ir.AffineExpr]()
        for dim, block, is_inner in encoding.axes:
            expr = operand.subscripts[dim]
            if isinstance(expr, ir.AffineDim) and self._blocks.get(expr.position) == block:
                found.append(ir.AffineDim(self.loops.index(Loop(expr.position, block, is_inner))))
            else:
                found.append(whole[dim] % block if is_inner else whole[dim] // block)
        return tuple(found)

    def encoding_for(self, operand: Operand, depths: Mapping[int, int]) -> Encoding:
        """Return an encoding for the operand whose levels follow the loop order in `depths`."""
        assert operand.encoding
        levels: list[tuple[ir.AffineExpr, frozenset[int]]] = []
        for dim, whole in enumerate(self.dim_subscripts(operand)):
            axis, expr = ir.AffineDim(dim), operand.subscripts[dim]
            if isinstance(expr, ir.AffineDim) and (block := self._blocks.get(expr.position)):
                outer, inner = ({loop} for loop in sorted(whole.dims))
                levels += [(axis // block, frozenset(outer)), (axis % block, frozenset(inner))]
            else:
                levels.append((axis, whole.dims))
        levels.sort(key=lambda level: max((depths[loop] for loop in level[1]), default=-1))
        formats = [COMPRESSED] * len(levels)
        if len(levels) > 1 and affords_dense_level(operand, *levels[0][0].dims):
            formats = [DENSE, *formats[1:]]
        axes = ir.AffineMap.of(len(operand.subscripts), [axis for axis, _ in levels])
        return Encoding(tuple(formats), axes)
