"""What StableHLO's ops share: their operands, their checks, and the usual custom syntax.

That syntax is `op %a, %b, word = value, ... attr-dict : types`.
"""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, ClassVar, Self

from lamina import ir
from lamina.dialects.stablehlo.attributes import Token, parse_dims
from lamina.spec import OpDef, Operands, Results, constraints, kinds
from lamina.text import CustomSyntax, Parser, Printer, Ref
from lamina.text.dialect_terms import EnumAttr

VALUE = constraints.RANKED_TENSOR | constraints.instance_of(
    "a tuple or a token", ir.TupleType, Token
)
#: Older releases wrote lists of dimensions as tensors.
DIMS: kinds.Kind[tuple[int, ...]] = kinds.Kind(
    "a list of integers",
    ir.Attribute,
    lambda a: (
        isinstance(a, ir.DenseArrayAttr | ir.DenseAttr)
        and all(isinstance(n, int) for n in _numbers(a))
    ),
    lambda attribute: _numbers(attribute),
    kinds.I64_ARRAY.encode,
)
_MAX_LISTED = 4096


def _numbers(attribute: ir.DenseArrayAttr | ir.DenseAttr) -> tuple[Any, ...]:
    if isinstance(attribute, ir.DenseArrayAttr):
        return tuple(kinds.I64_ARRAY.decode(attribute))
    return tuple(attribute.values()) if attribute.type.element_count <= _MAX_LISTED else (None,)


def shape_of(value: ir.Value) -> tuple[int, ...]:
    return value.type.shape if isinstance(value.type, ir.ShapedType) else ()


class Operation(OpDef):
    inputs, outputs = Operands(VALUE), Results(VALUE)
    #: The numbers of operands and of results. None allows any number.
    arity: ClassVar[tuple[int | None, int | None]] = 1, 1
    takes_only_tensors: ClassVar[bool] = True

    @property
    def shapes(self) -> list[tuple[int, ...]]:
        return [*map(shape_of, self.operands)]

    @property
    def rank(self) -> int:
        """Of the first operand."""
        return len(self.shapes[0])

    def verify(self) -> None:
        for count, values, noun in zip(
            self.arity, (self.operands, self.results), ("operands", "results"), strict=True
        ):
            self.require(count in (None, len(values)), f"needs {count} {noun}")
            are_tensors = all(ir.is_tensor(value.type) for value in values)
            self.require(are_tensors or not self.takes_only_tensors, f"needs tensors as its {noun}")

    def require_dims(self, dims: Sequence[int], rank: int, what: str) -> None:
        is_valid = len({*dims}) == len(dims) and all(0 <= dim < rank for dim in dims)
        self.require(is_valid, f"needs distinct dimensions below {rank} in {what}")

    def require_lengths(self, length: int, **lists: Sequence[int] | None) -> None:
        for name, numbers in lists.items():
            self.require(numbers is None or len(numbers) == length, f"needs {length} {name}")

    def require_shapes(self, *shapes: Sequence[int]) -> None:
        agree = all(ir.sizes_agree(first, second) for first in shapes for second in shapes)
        self.require(agree, "needs operands and results whose shapes fit each other")

    def require_result(self, shape: Iterable[int]) -> None:
        self.require_shapes([*shape], *map(shape_of, self.results))

    def require_body(self, region: ir.Region, arguments: int, results: int) -> None:
        """For a region that computes on single elements."""
        values = [*region.entry.arguments, *region.entry.terminator.operands]
        fits = len(region.entry.arguments) == arguments and len(values) == arguments + results
        fits &= all(isinstance(v.type, ir.TensorType) and not v.type.rank for v in values)
        self.require(fits, f"needs a region from {arguments} tensors of rank 0 to {results}")


def parse_operands(p: Parser) -> list[Ref]:
    """With the comma after the last, if there is one."""
    refs = []
    while p.at_operand:
        refs.append(p.operand())
        if not p.accept(","):
            break
    return refs


class Worded(Operation, CustomSyntax):
    #: The field that each word introduces.
    words: ClassVar[Mapping[str, str]] = {}

    @classmethod
    def parse_head(cls, p: Parser) -> tuple[list[Ref], dict[str, ir.Attribute]]:
        """The operands and the attributes that come before the dictionary."""
        refs, attrs = parse_operands(p), {}
        while p.token in cls.words:
            name = cls.words[p.advance()]
            p.expect("=")
            kind = cls.schema.props[name].kind
            if issubclass(kind.attribute_class, EnumAttr):
                attrs[name] = kind.encode(p.one_of(kind.attribute_class.cases))
            else:
                attrs[name] = kind.encode(parse_dims(p) if kind is DIMS else p.integer())
            p.accept(",")
        return refs, attrs

    def head(self, p: Printer) -> tuple[str, Iterable[str]]:
        """The text before the dictionary, and the attributes that it spells."""
        values = ((word, getattr(self, name)) for word, name in self.words.items())
        clauses = [f"{word} = {list(x) if isinstance(x, tuple) else x}" for word, x in values]
        return " " + ", ".join([*map(p.value, self.operands), *clauses]), self.words.values()

    @classmethod
    def spread(cls, types: list[ir.Type], count: int) -> tuple[list[ir.Type], list[ir.Type]]:
        """The types of the operands and of the results, from the short form."""
        return (types * count, types) if len(types) == 1 else (types, types)

    @classmethod
    def parse(cls, p: Parser) -> Self:
        refs, attrs = cls.parse_head(p)
        attrs |= p.attr_dict()
        inputs: Sequence[ir.Type]
        results: Sequence[ir.Type]
        p.expect(":")
        if p.token == "(":
            function = p.type_of(ir.FunctionType)
            inputs, results = function.inputs, function.results
        else:
            types = p.types()
            inputs, results = (
                (types, p.result_types()) if p.accept("->") else cls.spread(types, len(refs))
            )
        return cls.create(p.resolve_all(refs, inputs), results, attrs)

    def types_text(self, p: Printer) -> str:
        is_uniform = len(self.results) == 1 and len({*self.operand_types, *self.result_types}) == 1
        if is_uniform and (getattr(self, "is_elementwise", False) or not self.operands):
            return p.types(self.results)
        return p.function_type(self.operand_types, self.result_types)

    def print(self, p: Printer) -> None:
        text, spelled = self.head(p)
        p.write(f"{text.rstrip()}{p.attr_dict(self, {*spelled})} : {self.types_text(p)}")
