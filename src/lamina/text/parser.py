"""Ops, blocks and regions. An op's custom syntax reads its parts through `Parser`."""

import builtins
import re
from collections.abc import Callable, Sequence
from typing import NamedTuple, TypeVar

from lamina import ir
from lamina.ir.errors import suggestion
from lamina.spec import Flag, Index, OpDef, Terminator, UnregisteredOp, registry
from lamina.spec.schema import SEGMENTS
from lamina.text.attribute_parser import AttributeParser
from lamina.text.limits import MAX_REGION_DEPTH
from lamina.text.missing_dialects import missing_dialect_message
from lamina.text.repeats import RepeatedOps
from lamina.text.scopes import Ref, Scopes

T = TypeVar("T")
_OLD_SEGMENTS = "operand_segment_sizes"
_TYPES_IN_PARENTHESES = re.compile(r"[^()%\n]{1,1000}+(?=\))")
#: Block arguments of plain types, as in `(%a: f32, %b: index)`.
_PLAIN_ARGUMENTS = re.compile(r"\((?:%\w++: \w++(?:, |(?=\))))++\)", re.ASCII)
ParseOp = Callable[["Parser"], ir.Op]


class Argument(NamedTuple):
    """A block argument that an op's own syntax introduces."""

    ref: Ref
    type: ir.Type
    written_loc: int | None = None


class Parser(AttributeParser):
    def __init__(
        self,
        source: ir.Source,
        allow_unregistered: bool,
        custom_parser: Callable[[builtins.type[ir.Op]], ParseOp | None],
    ) -> None:
        super().__init__(source, allow_unregistered)
        self._custom_parser = custom_parser
        self.scopes = Scopes(self)
        self._repeats = RepeatedOps(self, self.scopes, self.op)
        self._op_class: builtins.type[ir.Op] | None = None
        self._default_dialect = "builtin"
        self._known_ops: dict[tuple[str, str], tuple[builtins.type[ir.Op], ParseOp]] = {}
        #: Trailing locations are read last, since they use aliases that are defined at the end.
        self.written_locs: list[tuple[ir.SourceLoc, int]] = []
        #: Where the name of the op that is being read starts.
        self.op_offset = 0

    @property
    def at_operand(self) -> bool:
        return self.token[:1] == "%"

    def operand(self) -> Ref:
        if self.token[:1] != "%" or self.token == "%":
            raise self.expected("a value")
        offset, name = self._match.start(1), self.advance()
        if self.token[:1] == "#" and self.token[1:20].isdigit():
            return Ref(name, int(self.advance()[1:20]), offset)
        return Ref(name, 0, offset)

    def operands(self, opener: str | None = None) -> list[Ref]:
        """Any number with commas between, in brackets if `opener` is given."""
        if opener:
            return self.delimited(opener, self.operand)
        return self.separated(self.operand) if self.at_operand else []

    def resolve(self, ref: Ref, type: ir.Type) -> ir.Value:
        return self.scopes.resolve(ref, type)

    def resolve_all(
        self, refs: Sequence[Ref], types: Sequence[ir.Type] | ir.Type
    ) -> list[ir.Value]:
        """With a type for each, or one for all."""
        if isinstance(types, ir.Type):
            types = [types] * len(refs)
        if len(refs) != len(types):
            offset = refs[0].offset if refs else self.op_offset
            raise self.error(f"{len(refs)} values are given with {len(types)} types", offset)
        return list(map(self.scopes.resolve, refs, types))

    def value(self, type: ir.Type = ir.INDEX) -> ir.Value:
        """An operand whose type is known already."""
        return self.scopes.resolve(self.operand(), type)

    def typed_values(self) -> list[ir.Value]:
        """`%a, %b : i32, f32`, or nothing."""
        refs = self.operands()
        if not refs:
            return []
        self.expect(":")
        return self.resolve_all(refs, self.remembered(_TYPES_IN_PARENTHESES, self.types))

    def mixed_indices(self, opener: str = "[") -> list[Index]:
        """`[%a, 4]`."""
        return self.delimited(opener, lambda: self.value() if self.at_operand else self.integer())

    def successor(self) -> ir.Block:
        if self.token[:1] != "^":
            raise self.expected("a block name")
        return self.scopes.block(self.token, self._offset_and_advance())

    def _offset_and_advance(self) -> int:
        offset = self.offset
        self.advance()
        return offset

    def successor_with_operands(self) -> tuple[ir.Block, list[ir.Value]]:
        """`^bb1(%a : i32)`."""
        block, values = self.successor(), []
        if self.accept("("):
            values = self.typed_values()
            self.expect(")")
        return block, values

    def written_loc(self) -> int | None:
        """Skips a trailing `loc(...)`, and says where its content starts."""
        if not self.accept("loc"):
            return None
        self.expect("(")
        offset = self.offset
        if self.token[:1] == "#" and "." not in self.token:
            self.advance()
        else:
            self.location()
        self.expect(")")
        return offset

    def argument_name(self) -> Ref:
        """The name of a block argument, where it is introduced."""
        ref = self.operand()
        if self.text.startswith("#", ref.offset + len(ref.name)):
            raise self.error("a block argument's name cannot have a result number", ref.offset)
        return ref

    def argument(self) -> Argument:
        """`%name : type`, with any location."""
        ref = self.argument_name()
        self.expect(":")
        return Argument(ref, self.type(), self.written_loc())

    def assignments(self) -> tuple[list[Ref], list[Ref]]:
        """`(%a = %x, %b = %y)`, as the names on the left and the operands on the right."""

        def assignment() -> tuple[Ref, Ref]:
            name = self.argument_name()
            self.expect("=")
            return name, self.operand()

        pairs = self.delimited("(", assignment)
        return [name for name, _ in pairs], [operand for _, operand in pairs]

    def region(
        self, arguments: Sequence[Argument] = (), terminator: str | None = None
    ) -> ir.Region:
        """A region. A `terminator` op is added to the last block if that lacks one."""
        if self.scopes.depth > MAX_REGION_DEPTH:
            raise self.error(f"regions nest past the limit of {MAX_REGION_DEPTH} levels")
        self.expect("{")
        outer = self._default_dialect, self._op_class, self.op_offset
        if self._op_class is not None:
            self._default_dialect = getattr(self._op_class, "default_dialect", "")
        self.scopes.enter_region()
        region = ir.Region()
        if arguments and self.token[:1] == "^":
            raise self.error("this block's arguments are named already, so it cannot have a label")
        if arguments or self.token[:1] not in ("^", "}"):
            self._block_body(ir.Block(), region, arguments)
        while self.token[:1] == "^":
            block = self.scopes.define_block(self.token, self._offset_and_advance())
            labelled = self._label_arguments() if self.token == "(" else []
            self.expect(":")
            self._block_body(block, region, labelled)
        self.expect("}")
        self.scopes.leave_region()
        self._default_dialect, self._op_class, self.op_offset = outer
        if terminator:
            self._ensure_terminator(region, terminator)
        return region

    def _label_arguments(self) -> list[Argument]:
        start = self.offset

        def parse() -> tuple[int, list[Argument]]:
            return start, self.delimited("(", self.argument)

        first_start, arguments = self.remembered(_PLAIN_ARGUMENTS, parse)
        if not (shift := start - first_start):
            return arguments
        return [Argument(Ref(ref.name, 0, ref.offset + shift), type) for ref, type, _ in arguments]

    def _ensure_terminator(self, region: ir.Region, name: str) -> None:
        if region.last is None:
            ir.edit.place_block(ir.Block(), region)
        assert region.last is not None
        if not isinstance(region.last.last, Terminator):
            cls = registry.op_class(name)
            assert issubclass(cls, Terminator)
            ir.Builder.at_end(region.last, self.loc(self.op_offset)).insert(cls.implicit())

    def _block_body(
        self, block: ir.Block, region: ir.Region, arguments: Sequence[Argument]
    ) -> None:
        ir.edit.place_block(block, region)
        block.arguments = tuple([ir.Value(a.type, block, i) for i, a in enumerate(arguments)])
        for (ref, _, written), value in zip(arguments, block.arguments, strict=True):
            block.argument_locs[value] = loc = self.loc(ref.offset)
            if written is not None:
                self.written_locs.append((loc, written))
            self.scopes.define(ref.name, ref.offset, (value,))
        while self.token[:1] not in ("}", "^"):
            if self.remembers:
                self._repeats.read(block, self._default_dialect)
            else:
                self.op(block)

    def op(self, block: ir.Block) -> None:
        """Reads an op, with the names of its results, onto the end of a block."""
        start = self.offset
        groups = self.separated(self._result_group) if self.token[:1] == "%" else ()
        if groups:
            self.expect("=")
        loc = self.loc()
        self.op_offset = loc.offset
        try:
            op = self._generic_op() if self.token[:1] == '"' else self._custom_op()
        except ir.Error as error:
            if error.loc is ir.UNKNOWN:
                error.loc = loc
            raise
        op.loc = loc
        if self.token == "loc" and (written := self.written_loc()):
            self.written_locs.append((loc, written))
        if settled := self.scopes.settled:
            op.operands = tuple([settled.get(operand, operand) for operand in op.operands])
        ir.edit.append_unlogged(op, block)
        named = 0
        for name, offset, count in groups:
            self.scopes.define(name, offset, op.results[named : named + count])
            named += count
        if groups and named != len(op.results):
            raise self.error(f"this op has {len(op.results)} results, but {named} are named", start)

    def _result_group(self) -> tuple[str, int, int]:
        name, number, offset = self.operand()
        count = self.integer() if self.accept(":") else 1
        if count < 1 or number:
            raise self.error("expected a name for one or more results, such as %a or %a:2", offset)
        return name, offset, count

    def _custom_op(self) -> ir.Op:
        key = self._default_dialect, self.token
        if key not in self._known_ops:
            self._known_ops[key] = self._find_custom_op()
        self._op_class, parse = self._known_ops[key]
        self.advance()
        return parse(self)

    def _find_custom_op(self) -> tuple[builtins.type[ir.Op], ParseOp]:
        if not self.at_keyword:
            raise self.expected("an op")
        name = self.token
        cls = registry.find_op(name if "." in name else f"{self._default_dialect}.{name}")
        if cls is None:
            raise self._unknown_op(name, self.offset)
        parse = self._custom_parser(cls)
        if parse is None:
            raise self.error(f"'{name}' has only the generic form")
        return cls, parse

    def _unknown_op(self, name: str, offset: int) -> ir.Error:
        dialect, dot, _ = name.partition(".")
        if dot and not registry.load_dialect(dialect):
            return self.error(missing_dialect_message(dialect, name), offset)
        advice = suggestion(name if dot else f"func.{name}", registry.loaded_ops())
        return self.error(f"there is no op '{name}'{advice}", offset)

    def _generic_class(self) -> builtins.type[ir.Op]:
        offset, name = self.offset, self.string()
        if not name.isprintable():
            raise self.error("an op's name can have only printable characters", offset)
        cls = registry.find_op(name)
        if cls is None:
            if (
                not name
                or not self.allow_unregistered
                or registry.load_dialect(name.partition(".")[0])
            ):
                raise self._unknown_op(name, offset)
            cls = registry.unregistered_op(name)
        return cls

    def _generic_op(self) -> ir.Op:
        cls = self._generic_class()
        # The regions of an op in generic form keep the default dialect, unless it has its own.
        self._op_class = cls if getattr(cls, "default_dialect", "") else None
        refs = self.operands("(")
        successors = self._optional_list("[", "]", self.successor)
        properties = None
        if self.accept("<"):
            properties = self.attribute()
            self.expect(">")
        regions = self._optional_list("(", ")", self.region)
        attrs = self.attr_dict()
        self.expect(":")
        type_offset, type = self.offset, self.type_of(ir.FunctionType)
        if len(refs) != len(type.inputs):
            raise self.error(
                f"{len(refs)} operands are given with {len(type.inputs)} types", type_offset
            )
        if issubclass(cls, OpDef):
            attrs = self._with_properties(cls, properties, attrs)
        elif properties:
            attrs[UnregisteredOp.PROPERTIES] = properties
        return cls.create(
            self.resolve_all(refs, type.inputs), type.results, attrs, regions, successors
        )

    def _optional_list(self, opener: str, closer: str, element: Callable[[], T]) -> list[T]:
        """Brackets that are left out if they would be empty."""
        if not self.accept(opener):
            return []
        elements = self.separated(element)
        self.expect(closer)
        return elements

    def _with_properties(
        self,
        cls: builtins.type[OpDef],
        properties: ir.Attribute | None,
        attrs: dict[str, ir.Attribute],
    ) -> dict[str, ir.Attribute]:
        if not isinstance(properties, ir.DictAttr | None):
            raise self.error("an op's properties must be a dictionary", self.op_offset)
        schema, given = cls.schema, dict(attrs)
        for key, value in properties.entries if properties else ():
            if isinstance(schema.props.get(key), Flag) and value in (ir.TRUE, ir.FALSE):
                given |= {key: ir.UNIT} if value is ir.TRUE else {}
            elif key in schema.inherent or key == _OLD_SEGMENTS:  # MLIR drops the others too.
                given[key] = value
        if schema.has_segments and _OLD_SEGMENTS in given:
            given[SEGMENTS] = given.pop(_OLD_SEGMENTS)
        elif schema.has_segments:
            given.setdefault(SEGMENTS, ir.DenseArrayAttr((0,) * len(schema.operands), ir.I32))
        return schema.defaults | given
