"""Compiles an op's `syntax` string, on first use, into its parser and printer.

The language is that of MLIR's declarative assembly format, spacing included:

    `token`  ``  ` `  `\\n`      a keyword or punctuation; no space; a space; a line break
    $field                      operands, an attribute, regions or successors
    type($field)                the types of operands or results
    qualified($attr)            an attribute in full, with nothing implied
    attr-dict, attr-dict-with-keyword
    functional-type($a, $b)     either side may be `operands` or `results`, for all of them
    mixed($dynamic, $static)    `[%a, 4]`; mixed-parens gives `(%a, 4)`
    (... $anchor^ ...)?         present when the anchor is; also (...):(otherwise)?
    oilist(`a` $x | `b` $y)     optional clauses in any order
    custom<name>($a, type($b))  `parse_name(cls, p)` gives each argument's value (a tuple for
                                several; `Ref`s or values for operands); `print_name(self, p)`
"""

import re
from typing import Any

from lamina import ir
from lamina.spec import OpDef, kinds
from lamina.spec.fields import AttrField, Field, Part, ValuePart
from lamina.spec.schema import SEGMENTS
from lamina.text import format_elements as elements
from lamina.text.format_elements import Element, Parsed
from lamina.text.parser import Parser
from lamina.text.printer import Printer
from lamina.text.scopes import Ref

_TOKEN = re.compile(r"`[^`]*`|\$?[\w-]+|\S")


class Format:
    def __init__(self, cls: type[OpDef], syntax: str) -> None:
        self._cls = cls
        self._elements = _Compiler(cls, syntax).compile()

    def print(self, op: OpDef, p: Printer) -> None:
        for element in self._elements:
            element.print(op, p)

    def parse(self, p: Parser) -> ir.Op:
        schema, parsed = self._cls.schema, Parsed()
        for element in self._elements:
            element.parse(p, parsed)
        parts, known = parsed.parts, parsed.types
        attrs = schema.defaults | parsed.attrs if parsed.attrs else schema.defaults
        operands: list[ir.Value] = []
        for field in schema.operands:
            mentions = parts.get(field.name, ())
            if mentions and not isinstance(mentions[0], Ref):
                values = list(mentions)
            else:
                types = schema.infer(field, len(mentions), known, attrs)
                if types is None:
                    raise p.error(f"the type of '{field.name}' is missing", p.op_offset)
                values = p.resolve_all(mentions, types)
            known[field.name] = tuple([value.type for value in values])
            operands += values
        if schema.has_segments:
            sizes = [len(known[field.name]) for field in schema.operands]
            attrs = attrs | {SEGMENTS: kinds.I32_ARRAY.encode(sizes)}
        regions = [
            region
            for field in schema.regions
            for region in parts.get(field.name) or [ir.Region()] * (field.arity == "one")
        ]
        successors = [block for field in schema.successors for block in parts.get(field.name, ())]
        op = self._cls.create(operands, (), attrs, regions, successors)
        op.settle_results(known)
        return op


class _Compiler:
    def __init__(self, cls: type[OpDef], syntax: str) -> None:
        self._cls = cls
        self._tokens = ["", *reversed(_TOKEN.findall(syntax))]
        self._spelled_attrs: set[str] = set()
        self._anchors: list[Element] = []
        # Whether a space is due, and whether punctuation came last, decide each element's gap.
        self._space_due, self._after_punctuation = True, False

    def compile(self) -> list[Element]:
        try:
            return self._sequence("")
        except (LookupError, AssertionError, StopIteration) as error:
            message = f"the syntax of {self._cls.name} has an unknown name or is cut short"
            raise ir.MisuseError(f"{message}: {error!r}") from None

    def _accept(self, token: str) -> bool:
        return self._tokens[-1] == token and self._tokens.pop() == token

    def _expect(self, token: str) -> None:
        if not self._accept(token):
            raise ir.MisuseError(
                f"the syntax of {self._cls.name} lacks '{token}' at '{self._tokens[-1]}'"
            )

    def _sequence(self, *stops: str) -> list[Element]:
        sequence = []
        while self._tokens[-1] not in stops:
            sequence.append(self._element())
            if self._accept("^"):
                self._anchors.append(sequence[-1])
        return sequence

    def _element(self) -> Element:
        token = self._tokens[-1]
        if token[:1] == "`":
            return self._literal(self._tokens.pop()[1:-1])
        if self._accept("("):
            return self._group()
        if self._accept("oilist"):
            return self._any_order()
        if token.startswith("attr-dict"):
            dictionary = elements.AttrDict(
                self._cls, "attributes" if self._tokens.pop() != "attr-dict" else None
            )
            dictionary.elided = self._spelled_attrs
            self._after_punctuation = False
            return dictionary
        element = (
            self._variable()
            if token[:1] == "$" or token in ("type", "qualified")
            else self._directive()
        )
        if not (isinstance(element, elements.AttrVariable) and element.kind is kinds.UNIT):
            element.gap = " " if self._space_due or not self._after_punctuation else ""
            self._space_due, self._after_punctuation = True, False
        return element

    def _literal(self, token: str) -> Element:
        if token in ("", " ", "\\n"):
            if token != "\\n":
                self._space_due, self._after_punctuation = False, token == ""
            return elements.Whitespace(token)
        literal = elements.Literal(token)
        hugging = ">)}]," if self._after_punctuation else "<>(){}[],"
        literal.gap = " " if self._space_due and (len(token) > 1 or token not in hugging) else ""
        self._space_due = token not in ("<", "(", "{", "[")
        self._after_punctuation = not token[0].isidentifier()
        return literal

    def _field(self) -> Field[Any]:
        field = self._cls.schema.fields[self._tokens.pop().removeprefix("$")]
        if isinstance(field, AttrField):
            self._spelled_attrs.add(field.key)
        return field

    def _variable(self) -> elements.Variable:
        if self._tokens[-1][0] == "$":
            field = self._field()
            if isinstance(field, AttrField):
                return elements.AttrVariable(field)
            assert isinstance(field, Part)
            return elements.PartVariable(field)
        self._tokens.pop()
        self._expect("(")
        field = self._field()
        self._expect(")")
        if isinstance(field, AttrField):
            return elements.AttrVariable(field, qualified=True)
        assert isinstance(field, ValuePart)
        return elements.TypeVariable(field)

    def _value_fields(self) -> list[ValuePart[Any]]:
        schema = self._cls.schema
        if self._accept("operands"):
            return schema.operands
        if self._accept("results"):
            return schema.results
        field = self._field()
        assert isinstance(field, ValuePart)
        return [field]

    def _directive(self) -> Element:
        directive = self._tokens.pop()
        element: Element
        if directive == "custom":
            self._expect("<")
            name = self._tokens.pop()
            self._expect(">")
            self._expect("(")
            variables = [self._variable()]
            while self._accept(","):
                variables.append(self._variable())
            element = elements.Custom(self._cls, name, variables)
        elif directive == "functional-type":
            self._expect("(")
            inputs = self._value_fields()
            self._expect(",")
            element = elements.FunctionalType(inputs, self._value_fields())
        else:
            brackets = {"mixed": "[]", "mixed-parens": "()"}[directive]
            self._expect("(")
            dynamic = self._field()
            self._expect(",")
            static = self._field()
            assert isinstance(static, AttrField)
            element = elements.MixedList(brackets, dynamic, static)
        self._expect(")")
        return element

    def _group(self) -> Element:
        then, otherwise = self._sequence(")"), []
        anchor = self._anchors.pop()
        self._expect(")")
        if self._accept(":"):
            self._expect("(")
            otherwise = self._sequence(")")
            self._expect(")")
        self._expect("?")
        return elements.Group(then, anchor, otherwise)

    def _any_order(self) -> Element:
        self._expect("(")
        clauses = []
        while True:
            self._space_due, self._after_punctuation = True, False
            clause = self._sequence("|", ")")
            anchor = next(
                e for e in clause if not isinstance(e, elements.Literal | elements.Whitespace)
            )
            clauses.append(elements.Group(clause, anchor, []))
            if self._tokens.pop() == ")":
                return elements.AnyOrder(clauses)
