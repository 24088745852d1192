"""The syntax of function-like ops: `@name(%a: i32 {attrs}) -> f32 attributes {...} {...}`."""

from collections.abc import Container, Sequence
from typing import NamedTuple, Self

from lamina import ir
from lamina.spec import FUNCTION, FunctionLike, Prop, kinds
from lamina.spec.symbols import VISIBILITIES
from lamina.text.custom import CustomSyntax
from lamina.text.parser import Argument, Parser
from lamina.text.printer import Printer

_SPELLED = ("sym_name", "function_type", "arg_attrs", "res_attrs")


class Signature(NamedTuple):
    type: ir.FunctionType
    is_variadic: bool
    #: Empty where only types are given.
    arguments: list[Argument]
    arg_attrs: list[ir.DictAttr] | None
    res_attrs: list[ir.DictAttr] | None


def parse_signature(p: Parser, allow_variadic: bool = False) -> Signature:
    arguments: list[Argument] = []
    is_variadic, named = False, set[bool]()

    def parameter() -> tuple[ir.Type, ir.DictAttr] | None:
        nonlocal is_variadic
        if is_variadic:
            raise p.error("'...' must come last")
        if is_variadic := allow_variadic and p.accept("..."):
            return None
        named.add(p.at_operand)
        if len(named) > 1:
            raise p.error("either all of a function's arguments have names, or none")
        ref = p.argument_name() if p.at_operand else None
        p.expect(*":" * bool(ref))
        type, attrs = result()
        written_loc = p.written_loc()
        if ref:
            arguments.append(Argument(ref, type, written_loc))
        return type, attrs

    def result() -> tuple[ir.Type, ir.DictAttr]:
        return p.type(), ir.DictAttr.of(p.attr_dict())

    def dictionaries(items: list[tuple[ir.Type, ir.DictAttr]]) -> list[ir.DictAttr] | None:
        return [attrs for _, attrs in items] if any(attrs.entries for _, attrs in items) else None

    inputs = [item for item in p.delimited("(", parameter) if item]
    results = []
    if p.accept("->"):
        results = p.delimited("(", result) if p.token == "(" else [(p.type(), ir.DictAttr(()))]
    type = ir.FunctionType(tuple(t for t, _ in inputs), tuple(t for t, _ in results))
    return Signature(type, is_variadic, arguments, dictionaries(inputs), dictionaries(results))


def parse_function_tail(
    p: Parser,
    signature: Signature,
    spelled: Sequence[str] = ("sym_name", "function_type", "sym_visibility"),
) -> tuple[dict[str, ir.Attribute], ir.Region]:
    """The attributes and the body, each of which may be absent."""
    offset, attrs = p.offset, p.attr_dict("attributes")
    for key in attrs.keys() & spelled:
        raise p.error(
            f"'{key}' follows from the syntax, so it cannot be given as an attribute", offset
        )
    if p.token != "{":
        return attrs, ir.Region()
    offset, body = p.offset, p.region(signature.arguments)
    if body.is_empty:
        raise p.error("a function's body cannot be empty", offset)
    return attrs, body


def print_function(
    p: Printer,
    op: FunctionLike,
    elided: Container[str] = ("sym_visibility",),
    is_variadic: bool = False,
) -> None:
    """Writes all from the name on."""

    def attrs(dictionaries: Sequence[ir.DictAttr] | None, index: int) -> str:
        return p.dictionary(dictionaries[index].mapping) if dictionaries else ""

    def argument(index: int, type: ir.Type) -> str:
        if op.is_declaration:
            return p.show(type) + attrs(arg_attrs, index)
        # MLIR makes no aliases for the attributes of a named argument.
        given = arg_attrs[index] if arg_attrs and arg_attrs[index].entries else None
        return p.argument(op.arguments[index], f" {p.show.borrowing(given)}" if given else "")

    type, arg_attrs, res_attrs = op.signature, op.arg_attrs, op.res_attrs
    inputs = [argument(index, input) for index, input in enumerate(type.inputs)]
    p.write(f" @{ir.name_or_string(op.sym_name)}({', '.join(inputs + ['...'] * is_variadic)})")
    if res_attrs and any(each.entries for each in res_attrs):
        results = (p.show(result) + attrs(res_attrs, i) for i, result in enumerate(type.results))
        p.write(f" -> ({', '.join(results)})")
    else:
        p.write(p.optional_result_types(type.results))
    p.write(
        p.attr_dict(op, [key for key in op.attrs if key in _SPELLED or key in elided], "attributes")
    )
    if not op.is_declaration:
        p.write(" ")
        p.region(op.body, arguments=False)


class FunctionSyntax(CustomSyntax, FunctionLike):
    """A function of a builtin type, with only its visibility before its name."""

    function_type = Prop(kinds.type_of(FUNCTION))

    @property
    def signature(self) -> ir.FunctionType:
        type: ir.FunctionType = self.function_type
        return type

    @classmethod
    def parse(cls, p: Parser) -> Self:
        visibility, name = p.accept_any(VISIBILITIES), p.symbol_name()
        signature = parse_signature(p)
        attrs, body = parse_function_tail(p, signature)
        return cls(
            sym_name=name,
            sym_visibility=visibility,
            function_type=signature.type,
            arg_attrs=signature.arg_attrs,
            res_attrs=signature.res_attrs,
            body=body,
            attrs=attrs,
        )

    def print(self, p: Printer) -> None:
        p.write(f" {self.sym_visibility}" if self.sym_visibility else "")
        print_function(p, self)
