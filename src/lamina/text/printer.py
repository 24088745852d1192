"""Ops, blocks and regions as text. An op's custom syntax writes its parts through `Printer`."""

import builtins
from collections.abc import Callable, Container, Iterable, Mapping, Sequence
from typing import Any, NamedTuple

from lamina import ir
from lamina.ir.attributes import entries_text
from lamina.ir.location import location_attr
from lamina.ir.types import result_types_text
from lamina.spec import Index, OpDef, UnregisteredOp, kinds
from lamina.spec.schema import SEGMENTS
from lamina.text.aliases import FileShow
from lamina.text.dialect_terms import DialectAttr
from lamina.text.naming import Names

#: The two surrogates, which no decoded file has, stand for the braces of a field.
_TO_TEMPLATE = {ord("{"): "{{", ord("}"): "}}", 0xD800: "{", 0xD801: "}"}
PrintOp = Callable[[Any, "Printer"], None]
_MAX_TEMPLATE_PARTS = 24


class Style(NamedTuple):
    generic: bool = False
    #: Gives each op and block argument its `loc(...)`.
    locations: bool = False
    #: Spells each type and attribute out, with no aliases.
    inline: bool = False
    skip_regions: bool = False
    #: Leaves out the contents of constants with more elements than this.
    most_elements: int | None = None
    #: The data of a resource is left out if its string has more characters.
    longest_resource: int | None = None


class Printer:
    """`write` and `region` add to the output. The other methods give text to be written."""

    def __init__(
        self,
        root: ir.Op,
        style: Style,
        custom_printer: Callable[[builtins.type[ir.Op]], PrintOp | None],
    ) -> None:
        self._style = style
        self._custom_printer = custom_printer
        self._names = Names(root, style.generic)
        self.pieces: list[str] = []
        self.write = self.pieces.append
        #: Spells a type or an attribute.
        self.show = FileShow(style.inline, style.most_elements)
        self.indent = ""
        self._default_dialect = "builtin"
        #: The text of ops that repeat, with a field for each value.
        self._templates: dict[object, str | None] = {}

    def value(self, value: ir.Value) -> str:
        return self._names.values[value]

    def values(self, values: Iterable[ir.Value]) -> str:
        return ", ".join(map(self._names.values.__getitem__, values))

    def types(self, items: Iterable[ir.Value | ir.Type]) -> str:
        """Types, or the types of values, with commas between."""
        return self.show.list([item.type if isinstance(item, ir.Value) else item for item in items])

    def typed_values(self, values: Sequence[ir.Value]) -> str:
        """`%a, %b : i32, f32`, or nothing."""
        return f"{self.values(values)} : {self.types(values)}" if values else ""

    def result_types(self, types: Sequence[ir.Type]) -> str:
        """What follows an arrow."""
        return result_types_text(types, self.show)

    def optional_result_types(self, types: Sequence[ir.Type]) -> str:
        return f" -> {self.result_types(types)}" if types else ""

    def function_type(self, inputs: Sequence[ir.Type], results: Sequence[ir.Type]) -> str:
        return f"({self.show.list(inputs)}) -> {self.result_types(results)}"

    def argument(self, value: ir.Value, attrs: str = "") -> str:
        return f"{self.value(value)}: {self.show(value.type)}{attrs}{self._location_of(value)}"

    def _location_of(self, argument: ir.Value) -> str:
        if not self._style.locations:
            return ""
        self.show(loc := location_attr(argument.loc))
        return f" {loc.text(self.show)}"

    def assignments(self, arguments: Iterable[ir.Value], values: Iterable[ir.Value]) -> str:
        pairs = zip(arguments, values, strict=True)
        return f"({', '.join(f'{self.value(a)} = {self.value(v)}' for a, v in pairs)})"

    def mixed_indices(self, indices: Iterable[Index], brackets: str = "[]") -> str:
        items = (str(index) if isinstance(index, int) else self.value(index) for index in indices)
        return f"{brackets[0]}{', '.join(items)}{brackets[1]}"

    def successor(self, block: ir.Block, operands: Sequence[ir.Value] = ()) -> str:
        label = f"^bb{self._names.blocks.get(block, '_unknown')}"
        return f"{label}({self.typed_values(operands)})" if operands else label

    def attribute_of_kind(self, attribute: ir.Attribute, kind: kinds.Kind[Any]) -> str:
        """An attribute as an assembly format writes it: without what the kind implies."""
        if isinstance(kind, kinds.Keywords):
            return ir.name_or_string(kind.decode(attribute))
        if kind is kinds.SYMBOL_NAME:
            return f"@{ir.name_or_string(kind.decode(attribute))}"
        if isinstance(attribute, DialectAttr) and issubclass(kind.attribute_class, DialectAttr):
            return self.show(attribute) if attribute.alias() else attribute.body(self.show)
        if kind.implied_type and isinstance(attribute, ir.DenseArrayAttr):
            return f"[{attribute.elements_text()}]"
        if kind.implied_type and isinstance(attribute, ir.TypedAttr):
            return attribute.literal(self.show)
        return self.show(attribute)

    def dictionary(self, attrs: Mapping[str, ir.Attribute], keyword: str | None = None) -> str:
        """With a space before it, or nothing if it is empty."""
        if not attrs:
            return ""
        return (
            f"{f' {keyword}' if keyword else ''} {entries_text(sorted(attrs.items()), self.show)}"
        )

    def attr_dict(self, op: OpDef, elided: Container[str] = (), keyword: str | None = None) -> str:
        """`dictionary` of the op's attributes, less `elided`, defaults and the segment sizes."""
        props = op.schema.props
        shown = {
            key: attribute
            for key, attribute in op.attrs.items()
            if key not in elided
            and key != SEGMENTS
            and not (key in props and props[key].default is attribute)
        }
        return self.dictionary(shown, keyword)

    @property
    def newline(self) -> str:
        """A line break and the current op's indentation."""
        return f"\n{self.indent}"

    def region(
        self,
        region: ir.Region,
        *,
        arguments: bool = True,
        terminator: bool = True,
        label_if_empty: bool = False,
    ) -> None:
        """Writes a region. The flags say what to show of its entry block."""
        if self._style.skip_regions:
            self.write("{...}")
            return
        outer = self.indent, self._default_dialect
        self._default_dialect = getattr(region.parent, "default_dialect", "")
        self.write("{\n")
        for block in region.blocks:
            ops = block.ops
            if (
                not block.is_entry
                or (arguments and block.arguments)
                or (label_if_empty and not ops)
            ):
                self.write(f"{outer[0]}{self._block_label(block)}\n")
            self.indent = outer[0] + "  "
            for op in ops if terminator or not block.is_entry else ops[:-1]:
                self.op(op)
        self.indent, self._default_dialect = outer
        self.write(f"{self.indent}}}")

    def _block_label(self, block: ir.Block) -> str:
        arguments = f"({', '.join(map(self.argument, block.arguments))})" if block.arguments else ""
        label = f"{self.successor(block)}{arguments}:"
        sources = sorted(block.predecessors, key=lambda source: self._names.blocks.get(source, 0))
        if not sources:
            return label if block.is_entry else f"{label}  // no predecessors"
        heading = "pred" if len(sources) == 1 else f"{len(sources)} preds"
        return f"{label}  // {heading}: {', '.join(map(self.successor, sources))}"

    def op(self, op: ir.Op) -> None:
        """Writes an op on a line of its own."""
        body = _short_body(op) if op.regions else ()
        if body is None or op.successors or len(op.results) > 1 or self._style.locations:
            self._spell_op(op)
            return
        key: tuple[object, ...] = op.blueprint(), self.indent, self._default_dialect
        values, names = op.results + op.operands, self._names.values
        if body:
            values += (arguments := body[0].block.arguments)
            for inner in body:
                values += inner.results + inner.operands
            sharing = tuple(map(values.index, values))
            key += sharing, *[x.type for x in arguments], *[inner.blueprint() for inner in body]
        template = self._templates.get(key)
        if template is None and key in self._templates and (body or len({*values}) == len(values)):
            template = self._templates[key] = self._template_of(op, values)
        if template is None:
            self._templates[key] = None  # Many ops are the only one of their kind.
            self._spell_op(op)
        else:
            self.write(template.format(*map(names.__getitem__, values)))

    def _template_of(self, op: ir.Op, values: Sequence[ir.Value]) -> str:
        names, start = self._names.values, len(self.pieces)
        real = {value: names[value] for value in values}
        names.update({value: f"\ud800{index}\ud801" for index, value in enumerate(values)})
        self._spell_op(op)
        names.update(real)
        text = "".join(self.pieces[start:])
        del self.pieces[start:]
        return text.translate(_TO_TEMPLATE)

    def _spell_op(self, op: ir.Op) -> None:
        head = self.indent
        if op.results:
            head += f"{self._names.result_groups.get(op) or self.value(op.results[0])} = "
        self.write(head)
        tail = f" {self.show.trailing(location_attr(op.loc))}\n" if self._style.locations else "\n"
        self.bare_op(op)
        self.write(tail)

    def text_of(self, op: ir.Op) -> str:
        """One op of the root, with the names that it has there."""
        self.pieces.clear()
        self.op(op)
        return "".join(self.pieces).rstrip("\n")

    def bare_op(self, op: ir.Op) -> None:
        """Writes an op without the names of its results."""
        custom = None if self._style.generic else self._custom_printer(type(op))
        if custom is None:
            self._generic_op(op)
        else:
            dialect, _, short = op.name.partition(".")
            self.write(short if dialect == self._default_dialect and "." not in short else op.name)
            custom(op, self)

    def _generic_op(self, op: ir.Op) -> None:
        self.write(f"{ir.quote(op.name)}({self.values(op.operands)})")
        if op.successors:
            self.write(f"[{', '.join(map(self.successor, op.successors))}]")
        # Aliases are numbered from the regions first, then the types, then the attributes.
        properties_slot = len(self.pieces)
        self.write("")
        for index, region in enumerate(op.regions):
            self.write(", " if index else " (")
            self.region(region, label_if_empty=True)
        signature = self.function_type(op.operand_types, op.result_types)
        implied = op.implied_attrs() if isinstance(op, OpDef) else {}
        attrs = dict(sorted({**op.attrs, **implied}.items()))
        self.show.list(attrs.values())
        if isinstance(op, OpDef):
            inherent = [(key, attrs.pop(key)) for key in list(attrs) if key in op.schema.inherent]
            properties = entries_text(inherent, self.show) if inherent else None
        else:
            opaque = attrs.pop(UnregisteredOp.PROPERTIES, None)
            properties = self.show(opaque) if opaque else None
        if properties:
            self.pieces[properties_slot] = f" <{properties}>"
        self.write(f"{')' if op.regions else ''}{self.dictionary(attrs)} : {signature}")


def _short_body(op: ir.Op) -> Sequence[ir.Op] | None:
    """Return the ops of an op's only block, if they are few and plain."""
    block = op.regions[0].first
    if len(op.regions) > 1 or block is None or block.next or block.first is None:
        return None
    ops = block.ops
    if len(ops) + len(op.operands) + len(block.arguments) > _MAX_TEMPLATE_PARTS:
        return None
    for inner in ops:
        if inner.regions or inner.successors or len(inner.results) > 1 or len(inner.operands) > 8:
            return None
    return ops
