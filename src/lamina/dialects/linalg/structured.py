"""Structured ops: a nest of loops that applies a scalar body to elements of the operands."""

from collections.abc import Callable, Iterable, Sequence
from typing import Self

from lamina import ir, spec
from lamina.dialects._shaped.extents import size as size_of
from lamina.spec import (
    RANKED_TENSOR,
    READ,
    SHAPED,
    WRITE,
    Body,
    DestinationStyle,
    Effect,
    Folded,
    KnowsShape,
    Operands,
    Prop,
    Pure,
    RecursiveEffects,
    Result,
    Results,
    Terminator,
    kinds,
)
from lamina.spec.op import once_per_blueprint

#: Inserts a body's ops, given one element of each operand, and gives what the body yields.
BodyFn = Callable[[ir.Builder, Sequence[ir.Value]], Sequence[ir.Value]]


def shape_of(value: ir.Value) -> tuple[int, ...]:
    """To a structured op, anything but a ranked tensor or memref is a scalar."""
    return value.type.shape if isinstance(value.type, (ir.TensorType, ir.MemRefType)) else ()


def element_of(value: ir.Value) -> ir.Type:
    """The type in which the body sees an operand."""
    type = value.type
    return type.element_type if isinstance(type, (ir.TensorType, ir.MemRefType)) else type


def tensor_types(outputs: Iterable[ir.Value]) -> list[ir.Type]:
    """The result types of an op with these outputs."""
    return [output.type for output in outputs if ir.is_tensor(output.type)]


def build_body(operands: Iterable[ir.Value], body_fn: BodyFn) -> ir.Region:
    body = ir.new_body([element_of(operand) for operand in operands])
    b = ir.Builder(body.entry)
    b.insert(Yield(body_fn(b, body.entry.arguments)))
    return body


class _FitsMaps(DestinationStyle):
    @once_per_blueprint
    def verify_regions(self) -> None:
        assert isinstance(self, Structured)
        self.verify_maps_and_shapes()


class Structured(_FitsMaps, KnowsShape, RecursiveEffects):
    """The operands are `inputs` and then `outputs`. Each has an indexing map and a body argument.

    At each point of the loops, the body gets the elements that the maps select and yields the new
    elements of the outputs. The operands' shapes give the loops their sizes.
    """

    body = Body()

    @property
    def inputs(self) -> tuple[ir.Value, ...]:
        return self.operands[:-1]

    @property
    def outputs(self) -> tuple[ir.Value, ...]:
        return self.operands[-1:]

    @property
    def indexing_maps(self) -> tuple[ir.AffineMap, ...]:
        raise NotImplementedError

    @property
    def iterator_types(self) -> tuple[str, ...]:
        """For each loop, "parallel" or "reduction"."""
        return ("parallel",) * len(shape_of(self.operands[-1]))

    @property
    def destination_span(self) -> range:
        return range(len(self.inputs), len(self.operands))

    @property
    def is_on_tensors(self) -> bool:
        return not any(ir.is_memref(operand.type) for operand in self.operands)

    @property
    def is_on_buffers(self) -> bool:
        return not any(ir.is_tensor(operand.type) for operand in self.operands)

    def body_reads(self, operand: int) -> bool:
        """Whether the elements of an operand matter to the body. If not, only its shape does."""
        return self.body.entry.arguments[operand].is_used

    def overwrites(self, operand: int) -> bool:
        """Whether every element of an output is written, and none is read."""
        map = self.indexing_maps[operand]
        if self.body_reads(operand) or not map.is_projected_permutation():
            return False
        return all(size > 0 or loop in map.dims for loop, size in enumerate(self.static_loop_sizes))

    def loop_dims(self) -> list[list[tuple[ir.Value, int]]]:
        """For each loop, the (operand, dimension) pairs that it runs along from end to end."""
        found: list[list[tuple[ir.Value, int]]] = [[] for _ in self.iterator_types]
        for operand, map in zip(self.operands, self.indexing_maps, strict=True):
            for dim, loop in enumerate(map.positions):
                if loop is not None:
                    found[loop].append((operand, dim))
        return found

    @property
    def static_loop_sizes(self) -> tuple[int, ...]:
        """DYNAMIC for a loop whose size no operand's type gives."""
        return tuple(map(_static_size, self.loop_dims()))

    def loop_sizes(self, b: ir.Builder) -> list[spec.Index]:
        return [
            size_of(b, *dims[0]) if (size := _static_size(dims)) == ir.DYNAMIC else size
            for dims in self.loop_dims()
        ]

    def with_operands(self, operands: Sequence[ir.Value]) -> Self:
        """A new op that does the same to other operands. It has a copy of the body."""
        types = tensor_types(operands[len(self.inputs) :])
        op = self.create(operands, types, self.attrs, [ir.clone_region(self.body)])
        op.loc = self.loc
        return op

    def result_size(self, b: ir.Builder, result: int, dim: int) -> spec.Index:
        return size_of(b, self.operands[self.tied_operand(self.results[result])], dim)

    def effects(self) -> Iterable[Effect]:
        found = []
        for index, operand in enumerate(self.operands):
            if ir.is_memref(operand.type):
                found += [Effect(READ, operand)] * self.body_reads(index)
                found += [Effect(WRITE, operand)] * (index >= len(self.inputs))
        return found

    def is_speculatable(self) -> bool:
        return self.is_on_tensors

    @once_per_blueprint
    def verify(self) -> None:
        ranked = not any(isinstance(type, ir.UnrankedType) for type in self.operand_types)
        self.require(ranked, "cannot have unranked operands")

    def verify_maps_and_shapes(self) -> None:
        self.require(self.is_on_tensors or self.is_on_buffers, "cannot mix tensors and memrefs")
        self._verify_maps()
        self._verify_shapes()

    def verify_regions(self) -> None:
        self.verify_arguments()
        self.require(isinstance(self.body.entry.last, Yield), "needs to end with linalg.yield")

    def verify_arguments(self) -> None:
        elements = tuple(map(element_of, self.operands))
        if self.body.entry.argument_types != elements:
            raise self.error(f"needs a body with the arguments ({ir.Show().list(elements)})")

    def _verify_maps(self) -> None:
        maps, loops = self.indexing_maps, len(self.iterator_types)
        self.require(len(maps) == len(self.operands), "needs one indexing map for each operand")
        for index, (operand, map) in enumerate(zip(self.operands, maps, strict=True)):
            rank = len(shape_of(operand))
            if (map.dim_count, map.symbol_count, len(map.results)) != (loops, 0, rank):
                raise self.error(
                    f"indexes operand {index} by {map.bare_text()}, but needs a map with no symbols"
                    f" from its {loops} loops to the operand's {rank} dimensions"
                )
        for loop, dims in enumerate(self.loop_dims()):
            self.require(dims, f"has no operand whose shape gives the size of the loop d{loop}")

    def _verify_shapes(self) -> None:
        sizes = [shape_of(operand)[dim] for (operand, dim), *_ in self.loop_dims()]
        if ir.DYNAMIC in sizes:
            return
        corners = [0] * len(sizes), [size - 1 for size in sizes]
        for index, (operand, map) in enumerate(zip(self.operands, self.indexing_maps, strict=True)):
            for dim, (size, expr) in enumerate(zip(shape_of(operand), map.results, strict=True)):
                if size <= 0:
                    continue
                try:
                    low, high = sorted(expr.evaluate(corner) for corner in corners)
                except ZeroDivisionError:
                    raise self.error(f"divides by zero in the subscript {expr}") from None
                if low < 0 or high >= size or (isinstance(expr, ir.AffineDim) and high < size - 1):
                    raise self.error(
                        f"runs from {low} to {high} along dimension {dim} of operand {index},"
                        f" which has the size {size}"
                    )


def _static_size(dims: Iterable[tuple[ir.Value, int]]) -> int:
    sizes = (shape_of(operand)[dim] for operand, dim in dims)
    return next((size for size in sizes if size != ir.DYNAMIC), ir.DYNAMIC)


class Segmented(Structured):
    """A structured op that stores how many of its operands are inputs."""

    inputs = Operands()
    outputs = Operands(SHAPED)
    result_tensors = Results(RANKED_TENSOR)


def _enclosing(op: ir.Op) -> Structured:
    if not isinstance(parent := op.parent_op, Structured):
        raise op.error("must be directly inside a structured linalg op")
    return parent


class Yield(Terminator, Pure, name="linalg.yield"):
    """Ends the body of a structured op with one element for each output."""

    values = Operands()
    syntax = "($values^)? attr-dict (`:` type($values)^)?"

    def verify(self) -> None:
        expected, show = tuple(map(element_of, _enclosing(self).outputs)), ir.Show().list
        if self.operand_types != expected:
            raise self.error(
                f"gives ({show(self.operand_types)}), but the outputs hold ({show(expected)})"
            )


class Index(Pure, name="linalg.index"):
    """The current position along one loop of the enclosing structured op."""

    dim = Prop(kinds.I64.where("an i64 that is not negative", lambda dim: dim >= 0))
    result = Result(ir.INDEX)
    syntax = "$dim attr-dict `:` type($result)"

    def verify(self) -> None:
        loops = len(_enclosing(self).iterator_types)
        self.require(self.dim < loops, f"asks for loop {self.dim}, but there are only {loops}")

    def fold(self) -> Folded:
        parent = self.parent_op
        is_unit = isinstance(parent, Structured) and parent.static_loop_sizes[self.dim] == 1
        return ir.IntegerAttr(0, ir.INDEX) if is_unit else None
