"""Ops that make a tensor from sizes, scalars or other tensors."""

from collections.abc import Sequence
from typing import Self

from lamina import ir
from lamina.dialects._shaped.extents import (
    StatesSizes,
    compute,
    ranked,
    require_dynamic_sizes,
    says_as_much,
    size,
    stated_size,
)
from lamina.spec import (
    RANKED_TENSOR,
    Body,
    Derived,
    Flag,
    Folded,
    Index,
    KnowsShape,
    Operand,
    Operands,
    Prop,
    Pure,
    RecursiveEffects,
    Result,
    Terminator,
    constant_of,
    kinds,
    mixed,
    same_index,
    unmixed,
)

_STATIC_TENSOR = RANKED_TENSOR.where("a tensor of static shape", lambda type: type.is_static)


class Sized(StatesSizes):
    """Has `dynamic_sizes`, one for each size that the type of its result leaves open."""

    @property
    def type(self) -> ir.ShapedType:
        return ranked(self.results[0])

    @property
    def _given_sizes(self) -> Sequence[ir.Value]:
        return self.operands[self.span("dynamic_sizes").start :]

    @property
    def result_sizes(self) -> Sequence[Index]:
        return mixed(self.type.shape, self._given_sizes)

    def verify(self) -> None:
        require_dynamic_sizes(self, self._given_sizes)


class Empty(Sized, Pure, name="tensor.empty"):
    """A tensor that has a shape, and undefined elements."""

    dynamic_sizes = Operands(ir.INDEX)
    result = Result(RANKED_TENSOR)
    syntax = "`(` $dynamic_sizes `)` attr-dict `:` type($result)"

    @classmethod
    def build(
        cls, sizes: Sequence[Index], element_type: ir.Type, encoding: ir.Attribute | None = None
    ) -> Self:
        shape, dynamic = unmixed(sizes)
        return cls(dynamic, ir.TensorType(shape, element_type, encoding))


def _dense(type: ir.ShapedType, values: Sequence[ir.Value]) -> ir.DenseAttr | None:
    """The constant with these elements, or with one for all, if each is a constant number."""
    numbers = (ir.IntegerAttr, ir.FloatAttr, ir.ArrayAttr)
    known = [number for value in values if isinstance(number := constant_of(value), numbers)]
    is_complete = known and len(known) == len(values) and type.is_static
    return ir.DenseAttr.of(type, known) if is_complete else None


class Splat(Sized, Pure, name="tensor.splat"):
    """A tensor with one value in every element."""

    input = Operand(Derived(ir.element_type, "result"))
    dynamic_sizes = Operands(ir.INDEX)
    result = Result(RANKED_TENSOR, hint="splat")
    syntax = "$input (`[` $dynamic_sizes^ `]`)? attr-dict `:` type($result)"

    @classmethod
    def build(cls, input: ir.Value, sizes: Sequence[Index]) -> Self:
        shape, dynamic = unmixed(sizes)
        return cls(input, dynamic, ir.TensorType(shape, input.type))

    def fold(self) -> Folded:
        return _dense(self.type, [self.input])


class FromElements(Pure, name="tensor.from_elements"):
    """A tensor of the given elements, in row-major order."""

    elements = Operands(Derived(ir.element_type, "result"))
    result = Result(_STATIC_TENSOR, hint="from_elements")
    syntax = "$elements attr-dict `:` type($result)"

    def verify(self) -> None:
        count = ranked(self.result).element_count
        self.require(len(self.elements) == count, f"needs {count} elements")

    def fold(self) -> Folded:
        return _dense(ranked(self.result), self.elements)


class Yield(Terminator, Pure, name="tensor.yield"):
    """Gives one element of a `tensor.generate` or a `tensor.pad`."""

    value = Operand()
    syntax = "$value attr-dict `:` type($value)"
    parents = ("tensor.generate", "tensor.pad")


class _ComputesElements(RecursiveEffects):
    """Has a body that takes the indices of an element of the result and yields that element."""

    @property
    def yielded(self) -> ir.Value:
        return self.regions[0].entry.terminator.operands[0]

    def is_speculatable(self) -> bool:
        return True

    def verify_regions(self) -> None:
        type = ranked(self.results[0])
        takes_indices = self.regions[0].entry.argument_types == (ir.INDEX,) * type.rank
        self.require(takes_indices, f"needs a body that takes {type.rank} indices")
        self.require(self.yielded.type is type.element_type, f"must yield {type.element_type}")


class Generate(Sized, _ComputesElements, name="tensor.generate"):
    """A tensor whose elements the body computes from their indices."""

    dynamic_sizes = Operands(ir.INDEX)
    body = Body(terminator="tensor.yield")
    result = Result(RANKED_TENSOR, hint="generated")
    syntax = "$dynamic_sizes $body attr-dict `:` type($result)"


class Pad(_ComputesElements, KnowsShape, name="tensor.pad"):
    """Surrounds a tensor with elements that the body computes. `nofold` keeps even an empty pad."""

    source = Operand(RANKED_TENSOR)
    dynamic_low = Operands(ir.INDEX)
    dynamic_high = Operands(ir.INDEX)
    static_low = Prop(kinds.I64_ARRAY)
    static_high = Prop(kinds.I64_ARRAY)
    nofold = Flag()
    body = Body(terminator="tensor.yield")
    result = Result(RANKED_TENSOR, hint="padded")
    syntax = (
        "$source (`nofold` $nofold^)? `low` `` mixed($dynamic_low, $static_low) "
        "`high` `` mixed($dynamic_high, $static_high) $body attr-dict "
        "`:` type($source) `to` type($result)"
    )

    @classmethod
    def build(
        cls,
        source: ir.Value,
        low: Sequence[Index],
        high: Sequence[Index],
        padding: ir.Value | ir.Region,
        shape: Sequence[int] | None = None,
        *,
        nofold: bool = False,
    ) -> Self:
        """`padding` is one value for all, or a body. `shape` may say more than can be inferred."""
        (static_low, dynamic_low), (static_high, dynamic_high) = unmixed(low), unmixed(high)
        type = ranked(source)
        if isinstance(padding, ir.Value):
            body = ir.new_body([ir.INDEX] * type.rank)
            ir.Builder.at_end(body.entry).insert(Yield(padding))
        else:
            body = padding
        type = type.with_shape(shape or map(ir.add_sizes, type.shape, static_low, static_high))
        return cls(source, dynamic_low, dynamic_high, static_low, static_high, nofold, body, type)

    @property
    def low(self) -> list[Index]:
        return mixed(self.static_low, self.dynamic_low)

    @property
    def high(self) -> list[Index]:
        return mixed(self.static_high, self.dynamic_high)

    @property
    def padding_value(self) -> ir.Value | None:
        """The padding, if it is the same everywhere. A constant may be defined in the body."""
        is_uniform = not self.defines(self.yielded) or constant_of(self.yielded)
        return self.yielded if is_uniform else None

    def result_size(self, b: ir.Builder, result: int, dim: int) -> Index:
        d0, d1, d2 = ir.affine_dims(3)
        return compute(b, d0 + d1 + d2, size(b, self.source, dim), self.low[dim], self.high[dim])

    def verify(self) -> None:
        source, result = ranked(self.source), ranked(self.result)
        for static, dynamic in (
            (self.static_low, self.dynamic_low),
            (self.static_high, self.dynamic_high),
        ):
            complete = len(static) == source.rank and static.count(ir.DYNAMIC) == len(dynamic)
            self.require(complete, f"needs {source.rank} low and {source.rank} high amounts")
        padded = list(map(ir.add_sizes, source.shape, self.static_low, self.static_high))
        self.require(
            says_as_much(result.shape, padded) and source.element_type is result.element_type,
            f"needs the result type {source.with_shape(padded)}, or one that says more",
        )

    def fold(self) -> Folded:
        adds_nothing = all(same_index(amount, 0) for amount in self.low + self.high)
        keeps_shape = self.source.type is self.result.type and (
            adds_nothing
            or (ranked(self.source).is_static and all(same_index(n, 0) for n in self.low))
        )
        return self.source if keeps_shape and not self.nofold else None


class Concat(Pure, KnowsShape, name="tensor.concat"):
    """Joins tensors along one dimension."""

    dim = Prop(kinds.I64)
    inputs = Operands(RANKED_TENSOR)
    result = Result(RANKED_TENSOR, hint="concat")
    syntax = "`dim` `(` $dim `)` $inputs attr-dict `:` functional-type(operands, results)"

    def infer_result_types(self) -> Sequence[ir.Type]:
        columns = list(zip(*(ranked(input).shape for input in self.inputs), strict=True))
        shape = [max(column) for column in columns]
        shape[self.dim] = ir.add_sizes(*columns[self.dim])
        return [ranked(self.inputs[0]).with_shape(shape)]

    def result_size(self, b: ir.Builder, result: int, dim: int) -> Index:
        if dim != self.dim:
            stated = (input for input in self.inputs if stated_size(input, dim) is not None)
            return size(b, next(stated, self.inputs[0]), dim)
        total = sum(ir.affine_dims(len(self.inputs)), ir.as_expr(0))
        return compute(b, total, *[size(b, input, dim) for input in self.inputs])

    def verify(self) -> None:
        type, inputs = ranked(self.result), list(map(ranked, self.inputs))
        self.require(inputs, "needs at least one input")
        alike = all((t.rank, t.element_type) == (type.rank, type.element_type) for t in inputs)
        self.require(alike, "needs inputs with the rank and the element type of its result")
        self.require(0 <= self.dim < type.rank, f"has no dimension {self.dim} to join along")
        for dim, extent in enumerate(type.shape):
            column = [input.shape[dim] for input in inputs]
            claims = {extent, *([ir.add_sizes(*column)] if dim == self.dim else column)}
            self.require(len(claims - {ir.DYNAMIC}) < 2, f"has sizes that clash in dimension {dim}")

    def fold(self) -> Folded:
        return self.inputs[0] if self.operand_types == self.result_types else None
