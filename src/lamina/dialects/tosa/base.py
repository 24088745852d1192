"""What TOSA's ops share: the types of their operands, their syntax, and checks of shapes."""

from collections.abc import Iterable, Sequence
from typing import Any, ClassVar, Self

from lamina import ir
from lamina.dialects.quant import Quantized, storage_of
from lamina.dialects.tosa.attributes import MxInt8, NanMode, ShapeType
from lamina.spec import FLOAT, OpDef, Prop, constant_of, constraints, kinds
from lamina.spec.constraints import Constraint
from lamina.text import CustomSyntax, Parser, Printer
from lamina.text.dialect_terms import EnumAttr

#: None is the shape of an unranked tensor.
Shape = Sequence[int] | None
UNKNOWN = ir.DYNAMIC

INTEGER = constraints.ANY_INTEGER.where("a signless or unsigned integer", lambda x: x.sign != "s")
NUMBER = Constraint(
    "a number",
    lambda x: (
        (INTEGER | FLOAT).accepts(x)
        or isinstance(x, MxInt8)
        or (isinstance(x, Quantized) and x.storage.width in (4, 8, 16, 32))
    ),
)
TENSOR = constraints.TENSOR.of(NUMBER).where(
    "a tensor of numbers with no size of 0", lambda x: 0 not in getattr(x, "shape", ())
)
NOT_SCALAR = TENSOR.where("a tensor of rank 1 or more", lambda x: getattr(x, "rank", 1) > 0)
BOOLS = TENSOR.of(ir.I1)
ONE_NUMBER = TENSOR.where("a tensor of shape 1", lambda x: getattr(x, "shape", (1,)) == (1,))
ZERO_POINT = ONE_NUMBER.of(INTEGER | FLOAT)
SHAPE = constraints.instance_of("a !tosa.shape", ShapeType)


def of_rank(rank: int) -> Constraint:
    return TENSOR.where(f"a tensor of rank {rank}", lambda x: getattr(x, "rank", rank) == rank)


def integers(count: int, least: int | None = None) -> kinds.Kind[tuple[int, ...]]:
    return kinds.I64_ARRAY.where(
        f"{count} integers" + f" of at least {least}" * (least is not None),
        lambda numbers: len(numbers) == count and (least is None or min(numbers) >= least),
    )


def nan_mode() -> Prop[str]:
    return Prop(NanMode.kind(), "PROPAGATE")


def shape_of(value: ir.Value) -> Shape:
    return value.type.shape if isinstance(value.type, ir.ShapedType) else None


def sizes_of(value: ir.Value, rank: int) -> Sequence[int]:
    """For a value that has this rank, or none."""
    return shape_of(value) or [UNKNOWN] * rank


def element_of(value: ir.Value) -> ir.Type:
    return ir.element_type(value.type)


def stored_element(value: ir.Value) -> ir.Type:
    """A quantized type counts as the signless integer that stores it."""
    element = element_of(value)
    return ir.IntegerType(element.storage.width) if isinstance(element, Quantized) else element


def constant_numbers(value: ir.Value) -> list[Any] | None:
    """Return the elements of a constant shape or a small constant tensor."""
    found = constant_of(value)
    is_small = isinstance(found, ir.DenseAttr) and found.type.element_count <= 2**16
    return found.values() if is_small and isinstance(found, ir.DenseAttr) else None


def is_float(value: ir.Value) -> bool:
    return isinstance(storage_of(element_of(value)), ir.FloatType)


def known(*sizes: int) -> bool:
    return UNKNOWN not in sizes


class Bare(OpDef):
    """Any op of the dialect."""

    def verify(self) -> None:
        for value in self.operands:
            if isinstance(value.type, ShapeType):
                is_computed = value.op is not None and value.op.dialect == "tosa"
                self.require(is_computed, "needs shapes that TOSA's shape ops compute")


class Operation(Bare, CustomSyntax):
    """Its syntax is `op %a, %b {attributes} : (types) -> types`, with enumerations as words."""

    #: Whether the verifier holds the results to the inferred shapes.
    checks_shapes: ClassVar[bool] = True

    def infer_shapes(self) -> Sequence[Shape]:
        """Return what the operands say of each result's shape. Raise if they do not fit."""
        return [None] * len(self.results)

    def verify_regions(self) -> None:
        if self.checks_shapes:
            for result, shape in zip(self.results, self.infer_shapes(), strict=True):
                if shape is not None and (own := shape_of(result)) is not None:
                    text = "x".join(map(ir.size_text, shape)) or "of rank 0"
                    self.require(
                        ir.sizes_agree(shape, own), f"gives the shape {text}, not {result.type}"
                    )

    def common_size(self, what: str, *sizes: int) -> int:
        found = {*sizes} - {UNKNOWN}
        self.require(len(found) < 2, f"has different sizes for {what}: {sorted(found)}")
        return next(iter(found), UNKNOWN)

    def common_shape(self, values: Iterable[ir.Value]) -> Shape:
        shapes = [shape for shape in map(shape_of, values) if shape is not None]
        self.require(len({*map(len, shapes)}) < 2, "needs operands and results of one rank")
        columns = enumerate(zip(*shapes, strict=True))
        sizes = [self.common_size(f"dimension {dim}", *column) for dim, column in columns]
        return sizes if shapes else None

    def require_same_element(self, *values: ir.Value) -> None:
        found = dict.fromkeys(map(str, map(element_of, values)))
        self.require(len(found) < 2, f"needs one element type, not {' and '.join(found)}")

    def require_axis(self, axis: int, *values: ir.Value) -> None:
        for shape in map(shape_of, values):
            is_inside = axis >= 0 and (shape is None or axis < len(shape))
            self.require(is_inside, f"has the axis {axis}, which its tensors lack")

    def require_zero_point(self, value: ir.Value, zero_point: ir.Value) -> None:
        element = stored_element(value)
        self.require(element is stored_element(zero_point), f"needs a zero point of {element}")
        is_free = getattr(element, "width", 0) == 8 or not any(constant_numbers(zero_point) or ())
        self.require(is_free, "can have a zero point other than 0 only for integers of 8 bits")

    @classmethod
    def _words(cls) -> dict[str, type[EnumAttr]]:
        classes = {key: prop.kind.attribute_class for key, prop in cls.schema.props.items()}
        return {key: kind for key, kind in classes.items() if issubclass(kind, EnumAttr)}

    @classmethod
    def parse(cls, p: Parser) -> Self:
        refs, words, attrs = p.operands(), cls._words(), dict[str, ir.Attribute]()

        def entry() -> None:
            offset, key = p.offset, p.name()
            if not key or key in attrs:
                raise p.error("expected the name of another attribute", offset)
            attrs[key] = ir.UNIT
            if p.accept("="):
                is_word = key in words and p.at_keyword
                attrs[key] = words[key](p.one_of(words[key].cases)) if is_word else p.attribute()
                if key in words and p.accept(":"):  # MLIR reads a type here, and drops it.
                    p.type()

        if p.token == "{":
            p.delimited("{", entry)
        p.expect(":")
        type = p.type_of(ir.FunctionType)
        return cls.create(
            p.resolve_all(refs, type.inputs), type.results, cls.schema.defaults | attrs
        )

    def print(self, p: Printer) -> None:
        text, words = p.attr_dict(self), self._words()
        if words and text:
            entries = (
                f"{ir.name_or_string(key)} = {vars(x)['value'] if key in words else p.show(x)}"
                for key, x in sorted(self.attrs.items())
                if x is not self.schema.defaults.get(key)
            )
            text = f" {{{', '.join(entries)}}}"
        types = p.function_type(self.operand_types, self.result_types)
        p.write(f" {p.values(self.operands)}{text} : {types}")
