"""An op class's fields taken together: where each lies, and which types follow from which."""

from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from operator import attrgetter
from typing import Any

from lamina import ir
from lamina.spec import kinds
from lamina.spec.constraints import Derived, Exactly, Same
from lamina.spec.fields import AttrField, Field, Part, RegionPart, Store, ValuePart

SEGMENTS = "operandSegmentSizes"
#: The types of value fields by name, always as tuples.
KnownTypes = dict[str, tuple[ir.Type, ...]]


class Schema:
    def __init__(self, fields: Mapping[str, Field[Any]]) -> None:
        self.fields = fields
        self.props = {f.key: f for f in fields.values() if isinstance(f, AttrField)}
        self.values = [f for f in fields.values() if isinstance(f, ValuePart)]
        self.operands = [f for f in self.values if f.store == "operands"]
        self.results = [f for f in self.values if f.store == "results"]
        self.accessed = [f for f in self.values if f.access]
        self.result_hints = tuple([field.hint for field in self.results])
        self.regions = [f for f in fields.values() if isinstance(f, RegionPart)]
        self.successors = [
            f for f in fields.values() if isinstance(f, Part) and f.store == "successors"
        ]
        #: With several operand fields of varying length, an attribute says how long each is.
        self.has_segments = sum(f.arity != "one" for f in self.operands) > 1
        #: The attributes that generic form prints as properties.
        self.inherent = frozenset([*self.props, *[SEGMENTS] * self.has_segments])
        self.defaults = {
            k: f.default for k, f in self.props.items() if f.default and f.stores_default
        }

    def parts(self, store: Store) -> Sequence[Part[Any]]:
        parts: Sequence[Part[Any]] = getattr(self, store)
        return parts

    def span(self, op: ir.Op, part: Part[Any]) -> range:
        """The positions that a field takes in its tuple."""
        parts = self.parts(part.store)
        index = parts.index(part)
        if self.has_segments and part.store == "operands":
            sizes = kinds.I32_ARRAY.decode(op.attrs[SEGMENTS])
        else:
            # Several variadic results have one length.
            varying = sum(other.arity != "one" for other in parts)
            spare = (len(getattr(op, part.store)) - len(parts)) // max(varying, 1) + 1
            sizes = tuple(1 if other.arity == "one" else spare for other in parts)
        start = sum(sizes[:index])
        return range(start, start + sizes[index])

    def items(self, op: ir.Op, part: Part[Any]) -> tuple[Any, ...]:
        """A field's contents as a tuple, whatever its arity."""
        value = getattr(op, part.name)
        return value if part.arity == "many" else () if value is None else (value,)

    def accessor(self, field: Field[Any]) -> Callable[[Any], Any]:
        if isinstance(field, AttrField):
            return _attribute_accessor(field)
        assert isinstance(field, Part)
        parts, stored = self.parts(field.store), attrgetter(field.store)
        is_operand = field.store == "operands"
        index = parts.index(field)
        leads = all(other.arity == "one" for other in parts[:index])
        if field.arity == "one" and (leads or all(p.arity == "one" for p in parts[index:])):
            position = index if leads else index - len(parts)
            if is_operand:
                return lambda op: op.operands[position]
            return lambda op: stored(op)[position]
        if field.arity == "many" and leads and field is parts[-1]:
            return lambda op: stored(op)[index:]

        #: By the sizes of the segments, or by the length of the whole tuple.
        slices: dict[object, slice] = {}
        is_segment = is_operand and self.has_segments

        def read(op: ir.Op) -> Any:
            whole = stored(op)
            layout = op.attrs[SEGMENTS] if is_segment else len(whole)
            if layout not in slices:
                span = self.span(op, field)
                slices[layout] = slice(span.start, span.stop)
            items = whole[slices[layout]]
            return items if field.arity == "many" else items[0] if items else None

        return read

    @cached_property
    def derived(self) -> list[tuple[ValuePart[Any], Derived]]:
        return [(f, f.constraint) for f in self.values if isinstance(f.constraint, Derived)]

    @cached_property
    def result_model(self) -> str | None:
        """For an op with one result, the operand that always has that result's type."""
        if len(self.results) != 1 or self.results[0].arity != "one":
            return None
        for first, *others in self.same_type_groups:
            if self.results[0] in others and first.arity == "one":
                return first.name
        return None

    @cached_property
    def same_type_groups(self) -> list[list[ValuePart[Any]]]:
        groups: dict[Same, list[ValuePart[Any]]] = {}
        for field in self.values:
            if isinstance(field.constraint, Same):
                groups.setdefault(field.constraint, []).append(field)
        return list(groups.values())

    def infer(
        self,
        field: ValuePart[Any],
        count: int,
        known: KnownTypes,
        attrs: Mapping[str, ir.Attribute],
    ) -> tuple[ir.Type, ...] | None:
        """The types of a field that has `count` values, if they follow from the known ones."""
        constraint = field.constraint
        if field.name in known:
            return known[field.name]
        if isinstance(constraint, Exactly):
            return (constraint.type,) * count
        if count == 0:
            return ()
        if isinstance(constraint, Same):
            for other in self.values:
                if other.constraint is constraint and known.get(other.name):
                    return known[other.name][:1] * count
        if isinstance(constraint, Derived):
            return self.derive(constraint, count, known, attrs)
        return None

    def derive(
        self, constraint: Derived, count: int, known: KnownTypes, attrs: Mapping[str, ir.Attribute]
    ) -> tuple[ir.Type, ...] | None:
        arguments: list[Any] = []
        for name in constraint.sources:
            source = self.fields[name]
            if isinstance(source, AttrField):
                check_attribute(source, attribute := attrs.get(source.key))
                arguments.append(source.kind.decode(attribute) if attribute else source.absent)
                continue
            assert isinstance(source, ValuePart)
            types = self.infer(source, 1, known, attrs)
            if types is None:
                return None
            check_types(source, types)
            arguments.append(types if source.arity == "many" else types[0] if types else None)
        derived = constraint.derive(*arguments)
        return (derived,) * count if isinstance(derived, ir.Type) else tuple(derived or ())


def check_types(field: ValuePart[Any], types: Sequence[ir.Type]) -> None:
    for type in types:
        if not field.constraint.accepts(type):
            role = f"{field.store[:-1]} '{field.name}'"
            raise ir.Error(f"{role} must be {field.constraint.description}, not {type}")


def check_attribute(field: AttrField[Any], attribute: ir.Attribute | None) -> None:
    if attribute is None:
        if field.is_required:
            raise ir.Error(f"needs the attribute '{field.key}'")
    elif not field.kind.accepts(attribute):
        raise ir.Error(f"attribute '{field.key}' must be {field.kind.description}")


def _attribute_accessor(field: AttrField[Any]) -> Callable[[ir.Op], Any]:
    key, decode, absent = field.key, field.kind.decode, field.absent

    def read(op: ir.Op) -> Any:
        attribute = op.attrs.get(key)
        return absent if attribute is None else decode(attribute)

    return read
