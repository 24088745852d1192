"""Scans, scatters, sorts and attention on tensors. Each result starts as one of the outputs."""

from collections.abc import Sequence

from lamina import ir
from lamina.spec import (
    Body,
    OpDef,
    Operands,
    Prop,
    Pure,
    RecursiveEffects,
    Results,
    Terminator,
    kinds,
)
from lamina.spec.constraints import RANKED_TENSOR

_OPERANDS = "(`ins` `(` $inputs^ `:` type($inputs) `)`)? `outs` `(` $outputs `:` type($outputs) `)`"
_RESULTS = "(`->` type($result_tensors)^)?"


class Yield(Terminator, Pure, name="tm_tensor.yield"):
    """Gives what the region computes."""

    values = Operands()
    syntax = "attr-dict ($values^ `:` type($values))?"


class Operation(OpDef):
    inputs = Operands(RANKED_TENSOR)
    outputs = Operands(RANKED_TENSOR)
    result_tensors = Results(RANKED_TENSOR)

    @property
    def shapes(self) -> list[tuple[int, ...]]:
        return [type.shape for type in self.operand_types if isinstance(type, ir.ShapedType)]

    @property
    def elements(self) -> list[ir.Type]:
        return [*map(ir.element_type, self.operand_types)]

    def verify(self) -> None:
        fits = self.result_types == tuple(output.type for output in self.outputs)
        self.require(fits, "needs a result of the type of each output")

    def require_counts(self, inputs: Sequence[int], outputs: int) -> None:
        wanted = f"{' or '.join(map(str, inputs))} inputs and {outputs} outputs"
        fits = len(self.inputs) in inputs and len(self.outputs) == outputs
        self.require(fits, f"needs {wanted}")

    def require_shapes(self, *shapes: Sequence[int]) -> None:
        agree = all(ir.sizes_agree(first, second) for first in shapes for second in shapes)
        self.require(agree, "needs operands whose shapes fit each other")


class _WithBody(Operation, RecursiveEffects):
    body = Body("one", Yield.name)

    def require_body(self, arguments: Sequence[ir.Type], result: ir.Type) -> None:
        block = self.body.entry
        fits = (block.argument_types, block.terminator.operand_types) == ((*arguments,), (result,))
        self.require(fits, f"needs a region from ({ir.Show().list(arguments)}) to {result}")


class _AlongDimension(_WithBody):
    dimension = Prop(kinds.I64)

    def verify(self) -> None:
        is_there = bool(self.shapes) and 0 <= self.dimension < len(self.shapes[0])
        self.require(is_there, f"has no dimension {self.dimension}")

    def without_dimension(self, shape: Sequence[int]) -> list[int]:
        return [size for dim, size in enumerate(shape) if dim != self.dimension]


class Scan(_AlongDimension, name="tm_tensor.scan"):
    """The running totals along a dimension, and the last. Unless inclusive, they start as that."""

    inclusive = Prop(kinds.BOOL)
    syntax = (
        "`dimension` `(` $dimension `)` `inclusive` `(` $inclusive `)` attr-dict "
        f"{_OPERANDS} $body {_RESULTS}"
    )

    def verify(self) -> None:
        self.require_counts([1], 2)
        source, totals, last = self.shapes
        self.require_shapes(source, totals)
        self.require_shapes(self.without_dimension(source), last)
        self.require(len({*self.elements}) == 1, "needs operands of one element type")
        self.require_body(self.elements[:2], self.elements[0])


class Sort(_AlongDimension, name="tm_tensor.sort"):
    """Sorts its outputs together. The region says whether two elements of each are in order."""

    syntax = f"attr-dict `dimension` `(` $dimension `)` {_OPERANDS} $body {_RESULTS}"

    def verify(self) -> None:
        self.require(not self.inputs, "takes no inputs")
        self.require_shapes(*self.shapes)
        self.require_body([type for type in self.elements for _ in range(2)], ir.I1)


class Topk(_AlongDimension, name="tm_tensor.topk"):
    """The first elements of the input and the output in the region's order, and their indices."""

    syntax = f"attr-dict `dimension` `(` $dimension `)` {_OPERANDS} $body {_RESULTS}"

    def verify(self) -> None:
        self.require_counts([1, 2], 2)
        self.require_shapes(*self.shapes[:-2])
        self.require_shapes(*self.shapes[-2:])
        self.require(len(self.shapes[0]) == len(self.shapes[-1]), "needs operands of one rank")
        self.require_shapes(*map(self.without_dimension, self.shapes))
        values, *indices, best, places = self.elements
        fits = values is best and all(isinstance(t, ir.IntegerType) for t in (*indices, places))
        self.require(fits, "needs values of one type, and integer indices")
        self.require_body([values] * 2, ir.I1)


class Scatter(_WithBody, name="tm_tensor.scatter"):
    """Combines each slice of the updates with the output, at the offsets in a row of indices."""

    dimension_map = Prop(kinds.I64_ARRAY)
    unique_indices = Prop(kinds.BOOL, True)
    syntax = f"attr-dict `unique_indices` `(` $unique_indices `)` {_OPERANDS} $body {_RESULTS}"

    def verify(self) -> None:
        self.require_counts([2], 1)
        (updates, indices, whole), dims = self.shapes, self.dimension_map
        fits = bool(updates) and len(updates) - 1 <= len(whole) <= len(updates) - 1 + len(dims)
        self.require(fits, "needs updates and indices that together span the output")
        self.require_shapes(indices, [updates[0], len(dims)])
        is_valid = len({*dims}) == len(dims) and all(0 <= dim < len(whole) for dim in dims)
        self.require(is_valid, "needs a dimension_map of distinct dimensions of the output")
        fits = self.elements[0] is self.elements[2] and isinstance(
            self.elements[1], ir.IntegralType
        )
        self.require(fits, "needs updates of the output's type, and integer indices")
        self.require_body([self.elements[0]] * 2, self.elements[0])


class Attention(Operation, Pure, name="tm_tensor.attention"):
    """softmax(Q K^T / sqrt(depth) + mask) V. A mask of i1 hides the keys where it is false."""

    syntax = f"attr-dict {_OPERANDS} {_RESULTS}"

    def verify(self) -> None:
        self.require_counts([3, 4], 1)
        query, key, value, *masks, result = self.shapes
        self.require(len({*map(len, self.shapes)}) == 1 < len(query), "needs matrices of one rank")
        self.require_shapes(key, [*query[:-2], value[-2], query[-1]])
        self.require_shapes(value[:-2], query[:-2])
        self.require_shapes(result, [*query[:-1], value[-1]])
        self.require_shapes(*masks, [*query[:-1], key[-2]])
        types = *self.elements[:3], self.elements[-1]
        self.require(all(isinstance(type, ir.FloatType) for type in types), "needs floats")
