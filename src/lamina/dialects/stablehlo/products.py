"""Products, convolutions, transforms and factorizations, normalization and random numbers."""

from collections.abc import Iterable

from lamina import ir
from lamina.dialects.stablehlo.attributes import (
    ConvDims,
    DotAlgorithm,
    DotDims,
    FftType,
    Precision,
    RngAlgorithm,
    RngDistribution,
    Transposition,
    parse_dims,
)
from lamina.dialects.stablehlo.base import DIMS, Operation, Worded, parse_operands, shape_of
from lamina.spec import OptionalProp, Prop, Pure, kinds
from lamina.text import Parser, Printer, Ref

_PRECISIONS = kinds.array_of(Precision.kind())
_POSITIVE = kinds.I64.where("a positive number", lambda n: n > 0)
_WINDOW = {
    "stride": "window_strides",
    "pad": "padding",
    "lhs_dilate": "lhs_dilation",
    "rhs_dilate": "rhs_dilation",
    "reverse": "window_reversal",
}


def _clause(p: Parser, word: str) -> bool:
    p.accept(",")
    if found := p.accept(word):
        p.expect("=")
    return found


class _Product(Worded, Pure):
    arity = 2, 1
    #: Lamina always computes at the highest precision.
    precision_config = OptionalProp(_PRECISIONS)

    @staticmethod
    def parse_precision(p: Parser) -> dict[str, ir.Attribute]:
        if not _clause(p, "precision"):
            return {}
        cases = p.delimited("[", lambda: p.one_of(Precision.cases))
        return {"precision_config": _PRECISIONS.encode(cases)}

    @property
    def precision_text(self) -> str:
        cases = self.precision_config
        return "" if cases is None else f", precision = [{', '.join(cases)}]"


class Dot(_Product, name="stablehlo.dot"):
    @classmethod
    def parse_head(cls, p: Parser) -> tuple[list[Ref], dict[str, ir.Attribute]]:
        return parse_operands(p), cls.parse_precision(p)

    def head(self, p: Printer) -> tuple[str, Iterable[str]]:
        return f" {p.values(self.operands)}{self.precision_text}", ["precision_config"]

    def verify(self) -> None:
        self.require({*map(len, self.shapes)} <= {1, 2}, "needs vectors or matrices")
        self.require_shapes(self.shapes[0][-1:], self.shapes[1][:1])


class DotGeneral(_Product, name="stablehlo.dot_general"):
    dot_dimension_numbers = Prop(DotDims.kind())
    algorithm = OptionalProp(kinds.attribute(DotAlgorithm))

    @classmethod
    def parse_head(cls, p: Parser) -> tuple[list[Ref], dict[str, ir.Attribute]]:
        refs, dims = parse_operands(p), list[tuple[int, ...]]()
        for word in "batching_dims", "contracting_dims":
            if _clause(p, word):
                dims.append(parse_dims(p))
                p.expect("x")
                dims.append(parse_dims(p))
            else:
                dims += (), ()
        attrs = {"dot_dimension_numbers": DotDims.kind().encode(dims), **cls.parse_precision(p)}
        return refs, attrs | (
            {"algorithm": DotAlgorithm.parse_body(p)} if _clause(p, "algorithm") else {}
        )

    def head(self, p: Printer) -> tuple[str, Iterable[str]]:
        dims = [*map(list, self.dot_dimension_numbers)]
        text = ", batching_dims = {} x {}".format(*dims) * bool(dims[0])
        text += ", contracting_dims = {2} x {3}".format(*dims) + self.precision_text
        text += f", algorithm = {self.algorithm.content}" if self.algorithm else ""
        return f" {p.values(self.operands)}{text}", self.schema.props

    def verify(self) -> None:
        dims, paired, free = self.dot_dimension_numbers, [], []
        for shape, batch, summed in zip(self.shapes, dims[:2], dims[2:], strict=True):
            self.require_dims([*batch, *summed], len(shape), "dot_dimension_numbers")
            paired.append([shape[dim] for dim in (*batch, *summed)])
            free += [size for dim, size in enumerate(shape) if dim not in (*batch, *summed)]
        self.require_lengths(len(dims[0]), batching_dims=dims[1])
        self.require_shapes(*paired)
        self.require_result([*paired[0][: len(dims[0])], *free])


class Einsum(Operation, Pure, name="stablehlo.einsum"):
    arity = 2, 1
    einsum_config = Prop(kinds.STRING)


class ConvolutionBase(Operation, Pure):
    dimension_numbers = Prop(kinds.attribute(ConvDims))
    window_strides, padding = OptionalProp(DIMS), OptionalProp(DIMS)
    lhs_dilation, rhs_dilation = OptionalProp(DIMS), OptionalProp(DIMS)
    window_reversal = OptionalProp(DIMS)
    feature_group_count, batch_group_count = Prop(_POSITIVE), Prop(_POSITIVE)
    precision_config = OptionalProp(_PRECISIONS)

    def verify(self) -> None:
        layouts, shapes = (
            self.dimension_numbers.layouts,
            [*self.shapes[:2], shape_of(self.results[0])],
        )
        self.require(len({*map(len, (*layouts, *shapes))}) == 1, "needs tensors of one rank")
        steps = {
            "strides": self.window_strides,
            "lhs_dilation": self.lhs_dilation,
            "rhs_dilation": self.rhs_dilation,
        }
        self.require_lengths(self.rank - 2, **steps, reversals=self.window_reversal)
        self.require_lengths(2 * self.rank - 4, paddings=self.padding)
        self.require(
            all(n > 0 for each in steps.values() for n in each or ()), "needs positive steps"
        )
        x, kernel, _ = (dict(zip(*pair, strict=True)) for pair in zip(layouts, shapes, strict=True))
        features, batches = self.feature_group_count, self.batch_group_count
        self.require_shapes([x["f"]], [ir.multiply_sizes(kernel["i"], features)])
        parts = (x["b"], batches), (kernel["o"], features * batches)
        fits = all(size == ir.DYNAMIC or size % count == 0 for size, count in parts)
        self.require(fits and 1 in (features, batches), "has groups that do not divide its sizes")


class Convolution(ConvolutionBase, Worded, name="stablehlo.convolution"):
    arity = 2, 1

    @classmethod
    def parse_head(cls, p: Parser) -> tuple[list[Ref], dict[str, ir.Attribute]]:
        def flag() -> bool:
            return bool(p.integer()) if p.at_number else p.one_of(("true", "false")) == "true"

        def entry() -> tuple[str, ir.Attribute]:
            name = _WINDOW[p.one_of(_WINDOW)]
            p.expect("=")
            if name == "window_reversal":
                return name, kinds.BOOL_ARRAY.encode(p.delimited("[", flag))
            if name != "padding":
                return name, DIMS.encode(parse_dims(p))
            numbers = [n for pair in p.delimited("[", lambda: parse_dims(p)) for n in pair]
            if len(numbers) % 2:
                raise p.error("expected two amounts of padding for each dimension")
            return name, ir.DenseAttr.of(ir.TensorType((len(numbers) // 2, 2), ir.I64), numbers)

        refs = p.operands("(")
        p.expect("dim_numbers", "=")
        layouts = ConvDims.parse_layouts(p)
        p.expect(",", "window", "=")
        return refs, {"dimension_numbers": layouts, **dict(p.delimited("{", entry))}

    def head(self, p: Printer) -> tuple[str, Iterable[str]]:
        given = {word: getattr(self, name) for word, name in _WINDOW.items()}
        if pads := given["pad"]:
            given["pad"] = [list(pads[n : n + 2]) for n in range(0, len(pads), 2)]
        given["reverse"] = given["reverse"] and [*map(bool, given["reverse"])]
        window = ", ".join(
            f"{word} = {list(x)}".lower() for word, x in given.items() if x is not None
        )
        text = f"dim_numbers = {self.dimension_numbers.layouts_text}, window = {{{window}}}"
        return f"({p.values(self.operands)}) {text}", ["dimension_numbers", *_WINDOW.values()]


class DynamicConv(ConvolutionBase, name="stablehlo.dynamic_conv"):
    arity = 3, 1


class Fft(Worded, Pure, name="stablehlo.fft"):
    fft_type, fft_length = Prop(FftType.kind()), Prop(DIMS)
    words = {"type": "fft_type", "length": "fft_length"}

    def verify(self) -> None:
        fits = 1 <= len(self.fft_length) <= self.rank and min(self.fft_length) >= 0
        self.require(fits, "needs a length for each of some last dimensions")


def _require_square(op: Operation) -> None:
    op.require(op.rank >= 2, "needs matrices")
    op.require_shapes(op.shapes[0][-2:-1], op.shapes[0][-1:])


class Cholesky(Worded, Pure, name="stablehlo.cholesky"):
    lower = Prop(kinds.BOOL, False, stored=False)

    @classmethod
    def parse_head(cls, p: Parser) -> tuple[list[Ref], dict[str, ir.Attribute]]:
        return parse_operands(p), {"lower": p.attribute()} if _clause(p, "lower") else {}

    def head(self, p: Printer) -> tuple[str, Iterable[str]]:
        return f" {p.values(self.operands)}" + ", lower = true" * self.lower, ["lower"]

    def verify(self) -> None:
        _require_square(self)
        self.require_result(self.shapes[0])


class TriangularSolve(Operation, Pure, name="stablehlo.triangular_solve"):
    arity = 2, 1
    left_side, lower, unit_diagonal = Prop(kinds.BOOL), Prop(kinds.BOOL), Prop(kinds.BOOL)
    transpose_a = Prop(Transposition.kind())

    def verify(self) -> None:
        _require_square(self)
        (a, b), side = self.shapes, -2 if self.left_side else -1
        self.require(len(a) == len(b), "needs operands of one rank")
        self.require_shapes(a[:-1], [*b[:-2], b[side]])
        self.require_result(b)


class BatchNorm(Operation, Pure):
    epsilon, feature_index = Prop(kinds.attribute(ir.FloatAttr)), Prop(kinds.I64)

    def verify(self) -> None:
        self.require_dims([self.feature_index], self.rank, "feature_index")
        self.require_shapes([self.shapes[0][self.feature_index]], *self.shapes[1:4])


class BatchNormInference(BatchNorm, name="stablehlo.batch_norm_inference"):
    arity = 5, 1


class BatchNormTraining(BatchNorm, name="stablehlo.batch_norm_training"):
    arity = 3, 3


class BatchNormGrad(BatchNorm, name="stablehlo.batch_norm_grad"):
    arity = 5, 3


class RngBitGenerator(Worded, Pure, name="stablehlo.rng_bit_generator"):
    arity = 1, 2
    rng_algorithm = Prop(RngAlgorithm.kind())
    words = {"algorithm": "rng_algorithm"}


class Rng(Worded, name="stablehlo.rng"):
    """Its state is the program's own, so each call draws new numbers."""

    arity = 3, 1
    rng_distribution = Prop(RngDistribution.kind())
    words = {"distribution": "rng_distribution"}
