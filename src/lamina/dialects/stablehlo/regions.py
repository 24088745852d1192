"""The ops that have a region on single elements: reductions, scatters, sorts and maps."""

from typing import Self

from lamina import ir
from lamina.dialects.stablehlo.attributes import ScatterDims, parse_dims
from lamina.dialects.stablehlo.base import DIMS, Operation
from lamina.dialects.stablehlo.control import RETURN, Return
from lamina.dialects.stablehlo.movement import Indexed
from lamina.spec import Body, OptionalProp, Prop, RecursiveEffects, kinds, registry
from lamina.text import CustomSyntax, Parser, Printer, Ref


class _Reduction(Operation, RecursiveEffects):
    arity = None, None
    body = Body("one", RETURN)

    def verify(self) -> None:
        count = len(self.results)
        self.require(
            count and len(self.operands) == 2 * count, "needs an input and a start for each result"
        )
        self.require_shapes(*self.shapes[:count])
        self.require_shapes(*self.shapes[count:], ())
        self.require_body(self.body, 2 * count, count)


class Reduce(_Reduction, CustomSyntax, name="stablehlo.reduce"):
    dimensions = Prop(DIMS)

    def verify(self) -> None:
        self.require_dims(self.dimensions, self.rank, "dimensions")
        self.require_result(n for dim, n in enumerate(self.shapes[0]) if dim not in self.dimensions)

    @classmethod
    def parse(cls, p: Parser) -> Self:
        def pair() -> tuple[Ref, Ref]:
            p.expect("(")
            source = p.operand()
            p.expect("init", ":")
            start = p.operand()
            p.expect(")")
            return source, start

        sources, starts = zip(*p.separated(pair), strict=True)
        loc, applied = p.loc(), p.keyword() if p.accept("applies") else None
        p.expect("across", "dimensions", "=")
        attrs = {"dimensions": DIMS.encode(parse_dims(p)), **p.attr_dict()}
        p.expect(":")
        type = p.type_of(ir.FunctionType)
        operands = p.resolve_all([*sources, *starts], type.inputs)
        if applied is None:
            p.expect("reducer")
            pairs = [p.delimited("(", p.argument) for _ in sources]
            body = p.region(
                [x for side in (slice(1), slice(1, None)) for pair in pairs for x in pair[side]]
            )
        elif (combine := registry.find_op(applied)) and issubclass(combine, Operation):
            b = ir.Builder.at_end((body := ir.new_body([operands[-1].type] * 2)).entry, loc)
            b.insert(Return([b(combine.create(body.entry.arguments, [operands[-1].type]))]))
        else:
            raise ir.Error(f"a reduction cannot apply '{applied}'", loc)
        return cls.create(operands, type.results, attrs, [body])

    def print(self, p: Printer) -> None:
        count, arguments = len(self.results), self.body.entry.arguments
        pairs = zip(self.operands[:count], self.operands[count:], strict=True)
        p.write(", ".join(f"({p.value(x)} init: {p.value(start)})" for x, start in pairs))
        first, *rest = self.body.entry.ops
        is_short = len(rest) == 1 and first.operands == arguments and not first.attrs
        is_short = is_short and rest[0].operands == first.results and count == 1
        is_short = (
            is_short
            and arguments[0].type is self.operands[-1].type
            and isinstance(first, Operation)
        )
        p.write(
            f" applies {first.name}" * is_short + f" across dimensions = {list(self.dimensions)}"
        )
        p.write(p.attr_dict(self, ["dimensions"]))
        p.write(f" : {p.function_type(self.operand_types, self.result_types)}")
        if not is_short:
            texts = [*map(p.argument, arguments)]
            p.write(" reducer" + "".join(map("({}, {}) ".format, texts[:count], texts[count:])))
            p.region(self.body, arguments=False)


class _Windowed(Operation):
    window_dimensions, window_strides = OptionalProp(DIMS), OptionalProp(DIMS)
    padding = OptionalProp(DIMS)

    def require_window(self, **more: tuple[int, ...] | None) -> None:
        steps = {
            "window_dimensions": self.window_dimensions,
            "strides": self.window_strides,
            **more,
        }
        self.require_lengths(self.rank, **steps)
        self.require_lengths(2 * self.rank, paddings=self.padding)
        self.require(
            all(n > 0 for each in steps.values() for n in each or ()), "needs positive steps"
        )


class ReduceWindow(_Reduction, _Windowed, name="stablehlo.reduce_window"):
    base_dilations, window_dilations = OptionalProp(DIMS), OptionalProp(DIMS)

    def verify(self) -> None:
        self.require_window(base_dilations=self.base_dilations, dilations=self.window_dilations)


class SelectAndScatter(_Windowed, RecursiveEffects, name="stablehlo.select_and_scatter"):
    arity = 3, 1
    select, scatter = Body("one", RETURN), Body("one", RETURN)

    def verify(self) -> None:
        self.require_window()
        self.require(len(self.shapes[1]) == self.rank, "needs a source of its operand's rank")
        self.require_result(self.shapes[0])
        for region in self.regions:
            self.require_body(region, 2, 1)


class Scatter(Indexed, RecursiveEffects, name="stablehlo.scatter"):
    arity = None, None
    scatter_dimension_numbers = Prop(ScatterDims.kind())
    indices_are_sorted = Prop(kinds.BOOL, False, stored=False)
    unique_indices = Prop(kinds.BOOL, False, stored=False)
    body = Body("one", RETURN)

    def verify(self) -> None:
        count, (*numbers, vector_dim) = len(self.results), self.scatter_dimension_numbers
        self.require(
            count and len(self.operands) == 2 * count + 1,
            "needs an input and updates for each result",
        )
        self.require_result(self.shapes[0])
        self.require_shapes(*self.shapes[:count])
        self.require_shapes(*self.shapes[count + 1 :])
        self.require_indexing(numbers, self.shapes[count], len(self.shapes[-1]), vector_dim)
        self.require_body(self.body, 2 * count, count)


class Sort(Operation, RecursiveEffects, name="stablehlo.sort"):
    """Lamina's sort is always stable."""

    arity = None, None
    dimension = Prop(kinds.I64, -1, stored=False)
    is_stable = Prop(kinds.BOOL, False, stored=False)
    body = Body("one", RETURN)

    def verify(self) -> None:
        self.require(len(self.operands) == len(self.results) > 0, "needs a result for each operand")
        self.require(-self.rank <= self.dimension < self.rank, f"has no dimension {self.dimension}")
        self.require_shapes(*self.shapes)
        self.require_body(self.body, 2 * len(self.operands), 1)


class Map(Operation, RecursiveEffects, name="stablehlo.map"):
    arity = None, 1
    dimensions = Prop(DIMS)
    body = Body("one", RETURN)

    def verify(self) -> None:
        self.require(self.operands, "needs an operand")
        self.require_shapes(*self.shapes)
        self.require_body(self.body, len(self.operands), 1)
