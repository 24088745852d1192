"""The base of declared ops."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, ClassVar, Self, TypeVar

from lamina import ir
from lamina.ir.graph import new_values
from lamina.spec import kinds, registry
from lamina.spec.effects import Effect
from lamina.spec.fields import AttrField, Field, Part, ValuePart
from lamina.spec.patterns import OpPattern, Pattern
from lamina.spec.schema import SEGMENTS, KnownTypes, Schema

#: What an op simplifies to: for each result, a value that exists or a constant. None is no change.
Folded = ir.Value | ir.Attribute | Sequence[ir.Value | ir.Attribute] | None
_HOOKS = ("verify", "verify_regions", "verify_symbols")
HookT = TypeVar("HookT", bound=Callable[..., None])
BLUEPRINT_HOOKS: set[Callable[..., None]] = set()


def once_per_blueprint(hook: HookT) -> HookT:
    """Marks a verifier that reads only types and attributes, so alike ops share its verdict."""
    BLUEPRINT_HOOKS.add(hook)
    return hook


class OpDef(ir.Op):
    """Subclass this with fields, traits and interfaces. A class with `name=` is a concrete op.

    The constructor takes the fields by name or in the order declared, inherited ones first:
    values for operands, types for results, and plain Python values for attributes. Results whose
    types follow, optional fields and variadic ones may be left out. `attrs=` adds any others.

    The verifier runs `verify`, `verify_regions` and `verify_symbols` from every class that the op
    inherits from, bases first, so these do not call `super`.
    """

    schema: ClassVar[Schema]
    hooks: ClassVar[dict[str, list[Callable[..., None]]]]
    _declared: ClassVar[dict[str, Field[Any]]] = {}
    #: The assembly format, which `lamina.text.format` describes.
    syntax: ClassVar[str | None] = None
    #: The dialect whose prefix the ops directly in this op's regions may leave out.
    default_dialect: ClassVar[str] = ""
    #: The ops of which one must directly enclose this op. Empty for any.
    parents: ClassVar[tuple[str, ...]] = ()
    #: The constant ops that are tried, in order, for an attribute that this op folds to.
    constant_ops: ClassVar[tuple[str, ...]] = ("arith.constant", "complex.constant", "ub.poison")
    #: Whether the op can be found by its name.
    is_registered: ClassVar[bool] = True

    def __init_subclass__(cls, name: str | None = None) -> None:
        cls._declared = {k: v for k, v in vars(cls).items() if isinstance(v, Field)}
        if name is None:
            return
        cls.name = name
        lineage = [vars(base) for base in reversed(cls.__mro__)]
        fields = {k: v for body in lineage for k, v in body.get("_declared", {}).items()}
        if taken := fields.keys() & _RESERVED:
            raise ir.MisuseError(f"{name}: every op has a '{taken.pop()}'; rename the field")
        cls.schema = Schema(fields)
        cls.hooks = {hook: [body[hook] for body in lineage if hook in body][1:] for hook in _HOOKS}
        for field in fields.values():
            setattr(cls, field.name, property(cls.schema.accessor(field)))
        if cls.is_registered:
            registry.register_op(cls)

    def __init__(
        self, *ordered: Any, attrs: Mapping[str, ir.Attribute] | None = None, **given: Any
    ) -> None:
        schema = self.schema
        fields = schema.fields
        if len(ordered) > len(fields) or (given and not given.keys() <= fields.keys()):
            raise TypeError(f"{type(self).__name__} takes ({', '.join(fields)})")
        given.update(zip(fields, ordered))  # noqa: B905 (the keyword doubles the time)
        all_attrs = {**schema.defaults, **attrs} if attrs else schema.defaults.copy()
        for key, prop in schema.props.items():
            value = given.get(prop.name)
            if value is not None and (attribute := prop.encode(value)) is not None:
                all_attrs[key] = attribute
        operands = self._gather(schema.operands, given)
        if schema.has_segments:
            sizes = tuple([len(self._given(field, given)) for field in schema.operands])
            all_attrs[SEGMENTS] = ir.DenseArrayAttr(sizes, ir.I32)
        for field in schema.regions:
            if field.arity == "one" and field.name not in given:
                given[field.name] = ir.Region()
        regions = self._gather(schema.regions, given) if schema.regions else ()
        successors = self._gather(schema.successors, given) if schema.successors else ()
        model = schema.result_model
        types: Sequence[ir.Type] | None
        if model is not None and schema.results[0].name not in given:
            types = (given[model].type,)
        else:
            types = self._given_types(given)
        self._assemble(operands, types or (), all_attrs, regions, successors)
        if types is None:
            self._infer_results(given)

    def _infer_results(self, given: dict[str, Any]) -> None:
        known = {f.name: self._given(f, given) for f in self.schema.results if f.name in given}
        for field in self.schema.operands:
            known[field.name] = tuple([value.type for value in self._given(field, given)])
        self.settle_results(known)

    def _given_types(self, given: dict[str, Any]) -> Sequence[ir.Type] | None:
        """The result types, unless some are left to inference."""
        results = self.schema.results
        for field in results:
            if field.name not in given:
                return None
        return self._gather(results, given)

    def _gather(self, fields: Sequence[Part[Any]], given: dict[str, Any]) -> list[Any]:
        """The items of the fields in a row. An iterator in `given` is replaced by its items."""
        items: list[Any] = []
        for field in fields:
            if field.arity == "one" and (item := given.get(field.name)) is not None:
                items.append(item)
            else:
                items += (group := self._given(field, given))
                if field.arity == "many" and field.name in given:
                    given[field.name] = group
        return items

    def _given(self, field: Part[Any], given: Mapping[str, Any]) -> tuple[Any, ...]:
        value = given.get(field.name)
        if value is None:
            if field.arity == "one":
                raise TypeError(f"{type(self).__name__} needs '{field.name}'")
            return ()
        return tuple(value) if field.arity == "many" else (value,)

    def settle_results(self, known: KnownTypes) -> None:
        """Gives a new op its results, inferring the types that `known` lacks."""
        types: list[ir.Type] = []
        for field in self.schema.results:
            inferred = self.schema.infer(field, 1, known, self.attrs)
            if inferred is None:
                types = list(self.infer_result_types())
                break
            types += inferred
        self.results = new_values(types, self)

    def infer_result_types(self) -> Sequence[ir.Type]:
        """All result types, where constraints do not give them. The op has no results yet.

        The parser may call this on an op that is not verified; raise `ir.Error` for a bad one.
        """
        if any(field.arity == "one" for field in self.schema.results):
            raise TypeError(f"{type(self).__name__} needs its result types")
        return ()

    @classmethod
    def of(cls, *operands: Pattern, **props: object) -> OpPattern:
        """The pattern that matches this op with such operands and attribute values."""
        return OpPattern(cls, operands, props)

    def span(self, field: str) -> range:
        """The positions of an operand or result field among all operands or results."""
        part = self.schema.fields[field]
        assert isinstance(part, Part)
        return self.schema.span(self, part)

    def update(self, **changes: Any) -> None:
        """Edits operand and attribute fields in place, given as the constructor takes them."""
        schema, attrs = self.schema, dict(self.attrs)
        for name in [name for name in changes if not isinstance(schema.fields[name], ValuePart)]:
            prop = schema.fields[name]
            assert isinstance(prop, AttrField)
            attrs.pop(prop.key, None)
            if attribute := prop.encode(changes.pop(name)) or schema.defaults.get(prop.key):
                attrs[prop.key] = attribute
        if changes:
            groups = [
                self._given(field, changes) if field.name in changes else schema.items(self, field)
                for field in schema.operands
            ]
            ir.edit.set_operands(self, (value for group in groups for value in group))
            if schema.has_segments:
                attrs[SEGMENTS] = kinds.I32_ARRAY.encode(map(len, groups))
        if attrs != self.attrs:
            ir.edit.set_attrs(self, attrs)

    def rebuilt(self, **changes: Any) -> Self:
        """A new op like this but for some fields. It takes this op's regions if given none."""
        for field in self.schema.fields.values():
            if field.name in changes or not isinstance(field, Part):
                continue
            items = self.schema.items(self, field)
            if field.store == "results":
                items = tuple(result.type for result in items)
            elif field.store == "regions":
                items = tuple(map(ir.take_region, items))
            changes[field.name] = items if field.arity == "many" else items[0] if items else None
        changed = {key for key, prop in self.schema.props.items() if prop.name in changes}
        new = type(self)(attrs={k: v for k, v in self.attrs.items() if k not in changed}, **changes)
        new.loc = self.loc
        ir.journal.note_successor(self, new)
        return new

    @property
    def extra_attrs(self) -> dict[str, ir.Attribute]:
        """The attributes that the op does not declare."""
        return {key: value for key, value in self.attrs.items() if key not in self.schema.inherent}

    def require(self, condition: object, message: str) -> None:
        """For verifiers. The message continues the words "'name' op"."""
        if not condition:
            raise self.error(message)

    def verify(self) -> None:
        """Checks what the fields' constraints cannot. Nested ops are not yet verified."""

    def verify_regions(self) -> None:
        """Checks that need the nested ops to be valid."""

    def verify_symbols(self, lookup: Callable[[str | ir.SymbolRefAttr], ir.Op | None]) -> None:
        """Checks the symbols that the op refers to, once all of their table is valid."""

    def fold(self) -> Folded:
        """What the op simplifies to without any edit or new op. It may not be inserted yet."""
        return None

    def effects(self) -> Iterable[Effect] | None:
        """The op's own memory effects, or None where they are unknown.

        An op whose fields declare accesses has those and no others.
        """
        if not (fields := self.schema.accessed):
            return None
        return [Effect(f.access, value) for f in fields for value in self.schema.items(self, f)]

    def is_speculatable(self) -> bool:
        """Whether the op is safe to run where the program would not have run it."""
        return False

    def implied_attrs(self) -> Mapping[str, ir.Attribute]:
        """Attributes that are not stored because they follow from others. Generic form has them."""
        return {}

    def result_names(self) -> Sequence[str | None]:
        """Names for the results in custom form. None, or too few, leaves them numbered."""
        return self.schema.result_hints

    def argument_names(self, region: ir.Region) -> Sequence[str | None]:
        """As `result_names`, for the arguments of a region's entry block."""
        return ()


_RESERVED = {*dir(OpDef), "name", "schema", "hooks"}
