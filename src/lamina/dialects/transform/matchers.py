"""`match.structured`, and the predicates in it."""

from collections.abc import Sequence

from lamina import ir
from lamina.dialects.transform.base import SIGNATURE, Positions, Targeted, TransformOp
from lamina.dialects.transform.control import FAILURES
from lamina.dialects.transform.types import ANYTHING, OPS, PARAMS, VALUES
from lamina.spec import (
    Body,
    Flag,
    Operand,
    Operands,
    OptionalProp,
    OptionalResult,
    Prop,
    Result,
    Results,
    Terminator,
    kinds,
)
from lamina.text import Parser, Printer

_PREFIX = "transform.match.structured"


class Yield(Terminator, TransformOp, name=f"{_PREFIX}.yield"):
    values = Operands(ANYTHING)
    syntax = "$values attr-dict (`:` type($values)^)?"


class _MayGiveNothing(Targeted):
    """Its type is that of its target alone if it has no results."""

    @classmethod
    def _parse_types(cls, p: Parser) -> tuple[ir.Type, Sequence[ir.Type]]:
        offset, type = p.offset, p.type()
        if not isinstance(type, ir.FunctionType):
            return type, ()
        if len(type.inputs) != 1:
            raise p.error("expected the type of one handle", offset)
        return type.inputs[0], type.results

    def print_types(self, p: Printer) -> None:
        types = self.operand_types, self.result_types
        p.write(p.function_type(*types) if self.results else p.types(self.operands))


class MatchStructured(_MayGiveNothing, name=_PREFIX):
    """Succeeds if the target is a structured op that meets every predicate in the body."""

    failure_propagation_mode = OptionalProp(FAILURES)
    outputs = Results(ANYTHING)
    body = Body(terminator=Yield.name, implicit=True)
    syntax = """(`failures` `(` $failure_propagation_mode^ `)`)? $target `:`
        custom<types>(type($target), type($outputs)) attr-dict-with-keyword $body"""
    parse_types = _MayGiveNothing._parse_types

    def verify_regions(self) -> None:
        block = self.body.entry
        self.require(len(block.arguments) == 1, "needs a body that takes one handle")
        self.require(block.terminator.operand_types == self.result_types, "must yield its results")
        for step in block.ops:
            if not isinstance(step, TransformOp):
                raise step.error("cannot be a step of a transform script")


class Predicate(Targeted):
    parents = (_PREFIX,)

    def verify(self) -> None:
        self.require(self.target.op is None, "applies only to the op that is being matched")


class MatchBody(Predicate, name=f"{_PREFIX}.body"):
    reduction_position, passthrough, elementwise = OptionalProp(kinds.I64), Flag(), Flag()
    contraction = OptionalProp(kinds.array_of(kinds.STRING))
    syntax = "$target attr-dict `:` type($target)"

    def verify(self) -> None:
        self.require(len(self.attrs.keys() & self.schema.props) == 1, "needs exactly one condition")
        self.require(len(self.contraction or "..") == 2, "needs a product's name and a sum's")


class ContractionDims(Predicate, name=f"{_PREFIX}.classify_contraction_dims"):
    batch, m, n, k = (Result(PARAMS) for _ in range(4))


class ConvolutionDims(Predicate, name=f"{_PREFIX}.classify_convolution_dims"):
    batch, output_image, output_channel, filter_loop = (Result(PARAMS) for _ in range(4))
    input_channel, depth, strides, dilations = (Result(PARAMS) for _ in range(4))


class _Selecting(Predicate, Positions, _MayGiveNothing):
    is_inverted, is_all, found = Flag(), Flag(), OptionalResult(ANYTHING)

    @classmethod
    def parse_types(cls, p: Parser) -> tuple[ir.Type, ir.Type | None]:
        offset, (type, results) = p.offset, cls._parse_types(p)
        if len(results) > 1:
            raise p.error("expected at most one result", offset)
        return type, next(iter(results), None)


_SELECTION = (
    "$target `[` custom<positions>($raw_position_list, $is_inverted, $is_all) `]` attr-dict"
    " `:` custom<types>(type($target), type($found))"
)


class MatchDim(_Selecting, name=f"{_PREFIX}.dim"):
    raw_position_list = Prop(kinds.I64_ARRAY, key="raw_dim_list")
    parallel, reduction = Flag(), Flag()
    syntax = _SELECTION


class MatchOperands(_Selecting):
    raw_position_list = Prop(kinds.I64_ARRAY)
    permutation, projected_permutation = Flag(), Flag()
    syntax = _SELECTION


class MatchInput(MatchOperands, name=f"{_PREFIX}.input"):
    pass


class MatchInit(MatchOperands, name=f"{_PREFIX}.init"):
    pass


class Count(Predicate):
    count = Result(PARAMS)


class Rank(Count, name=f"{_PREFIX}.rank"):
    pass


class NumInputs(Count, name=f"{_PREFIX}.num_inputs"):
    pass


class NumInits(Count, name=f"{_PREFIX}.num_inits"):
    pass


class MatchResult(Predicate, name=f"{_PREFIX}.result"):
    """Gives the result as a value, or with `any` or `single` one of its users."""

    position, any, single, found = Prop(kinds.I64), Flag(), Flag(), Result(OPS | VALUES)
    syntax = f"$target `[` $position `]` (`any` $any^)? (`single` $single^)? {SIGNATURE}"

    def verify(self) -> None:
        wants_op = OPS.accepts(self.found.type)
        self.require(self.any + self.single == wants_op, "gives an op exactly with any or single")


class ElementalBitwidth(TransformOp, name=f"{_PREFIX}.elemental_bitwidth"):
    value, bits = Operand(VALUES), Result(PARAMS)
    syntax = f"$value {SIGNATURE}"
