"""A parser that takes the old spellings as well as today's."""

import builtins
import re
from typing import Any

from lamina import ir
from lamina.frontends.legacy import (
    llvm_syntax,  # noqa: F401 (they add forms)
    names,
    sparse_encodings,
    sparse_ops,  # noqa: F401 (they add forms)
)
from lamina.frontends.legacy.attributes import upgrade_attributes
from lamina.frontends.legacy.findings import Findings
from lamina.frontends.legacy.ops import OLD_OPS, OldOp, is_valid
from lamina.frontends.legacy.syntax import FORMS
from lamina.spec import OpDef, registry
from lamina.spec.schema import SEGMENTS
from lamina.text import Parser
from lamina.text.custom import custom_parser

_STRIDED = re.compile(r"^(?!\s*//).*strided<", re.MULTILINE)


def _position_of(error: ir.Error) -> int:
    return getattr(error.loc, "offset", 0)


class Reader(Parser):
    """Parses old and current syntax. An op that parsing alone cannot upgrade becomes an `OldOp`."""

    remembers = False

    def __init__(self, source: ir.Source, allow_unregistered: bool, findings: Findings) -> None:
        super().__init__(source, allow_unregistered, custom_parser)
        self._findings = findings
        self._blocks: list[ir.Block] = []
        #: What the typed pointers in the current op point to, in the order written.
        self.pointees: list[ir.Type] = []
        self._alias_pointees: dict[str, list[ir.Type]] = {}
        self._has_strided_layouts = _STRIDED.search(source.text) is not None

    @property
    def builder(self) -> ir.Builder:
        """Return a builder that inserts before the op that is being parsed."""
        return ir.Builder.at_end(self._blocks[-1], self.loc(self.op_offset))

    def op(self, block: ir.Block) -> None:
        self._blocks.append(block)
        self.pointees = []
        super().op(block)
        self._blocks.pop()

    def _current_name(self, name: str, default_dialect: str) -> str:
        if names.is_op_today(name, default_dialect):
            return name
        if new := names.new_op_name(name):
            self._findings.rename(name, new, self.loc())
        return new or ("std.splat" if name == "splat" else name)

    def _found(self, cls: builtins.type[OldOp]) -> None:
        self._findings.add(cls.old or f"'{cls.name}'", cls.new, self.loc(self.op_offset))

    def _custom_op(self) -> ir.Op:
        self.token = name = self._current_name(self.token, self._default_dialect)
        full_name = name if "." in name else f"{self._default_dialect}.{name}"
        if full_name not in FORMS and full_name not in OLD_OPS:
            return super()._custom_op()
        start, failure = self.offset, None
        if registry.find_op(full_name):
            try:
                return super()._custom_op()
            except ir.Error as error:
                failure = error
        self.seek(start)
        self.advance()
        self.pointees = []
        try:
            return self._old_custom_op(full_name)
        except ir.Error as error:
            # Report the error of the syntax that parsed further, which is likely the one meant.
            raise (
                failure if failure and _position_of(failure) >= _position_of(error) else error
            ) from None

    def _old_custom_op(self, name: str) -> ir.Op:
        if form := FORMS.get(name):
            op = form.parse(self)
            self._findings.add(form.old, form.new, self.loc(self.op_offset))
            for inner in op.walk() if op.regions else ():
                if inner.loc is ir.UNKNOWN:
                    inner.loc = self.loc(self.op_offset)
            return op
        parse = custom_parser(OLD_OPS[name])
        assert parse is not None
        op = parse(self)
        self._found(OLD_OPS[name])
        return op

    def _generic_class(self) -> builtins.type[ir.Op]:
        if self.at_string and "\\" not in self.token:
            name = self._current_name(self.token[1:-1], "")
            if name in OLD_OPS and not registry.find_op(name):
                self._found(OLD_OPS[name])
                self.advance()
                return OLD_OPS[name]
            self.token = f'"{name}"'
        return super()._generic_class()

    def _generic_op(self) -> ir.Op:
        op = super()._generic_op()
        if isinstance(op, OpDef):
            op.attrs = {**self._implied_attrs(op), **op.attrs}
            if op.name == "llvm.call" and not any(getattr(op.attrs[SEGMENTS], "values", [1])):
                op.attrs = {**op.attrs, SEGMENTS: ir.DenseArrayAttr((len(op.operands), 0), ir.I32)}
        if op.name not in OLD_OPS or isinstance(op, OldOp) or is_valid(op):
            return op
        old = OLD_OPS[op.name].create(op.operands, op.result_types, op.attrs)
        if op.regions or not is_valid(old):
            return op
        self._found(type(old))
        return old

    def _implied_attrs(self, op: OpDef) -> dict[str, ir.Attribute]:
        if op.name == "affine.delinearize_index" and "static_basis" not in op.attrs:
            self._findings.add(
                "a basis of operands only", "'static_basis'", self.loc(self.op_offset)
            )
            return {"static_basis": ir.DenseArrayAttr((ir.DYNAMIC,) * (len(op.operands) - 1))}
        if "elem_type" in op.schema.props and self.pointees:
            return {"elem_type": ir.TypeAttr(self.pointees[0])}
        return {}

    def _with_properties(
        self,
        cls: builtins.type[OpDef],
        properties: ir.Attribute | None,
        attrs: dict[str, ir.Attribute],
    ) -> dict[str, ir.Attribute]:
        loc = self.loc(self.op_offset)
        if isinstance(properties, ir.DictAttr):
            given = upgrade_attributes(cls, {**properties.mapping}, self._findings, loc)
            properties = ir.DictAttr.of(given)
        attrs = upgrade_attributes(cls, attrs, self._findings, loc)
        return super()._with_properties(cls, properties, attrs)

    def one_of(self, choices: Any) -> str:
        word = self.token.strip('"')
        # `maxf` and `minf` ignored NaNs as vector kinds, but propagated them as atomic kinds.
        for new in names.CASES.get(word, ())[:: -1 if "add" in choices else 1]:
            if new in choices and word not in choices:
                self._findings.rename(word, new, self.loc())
                self.advance()
                return new
        return super().one_of(choices)

    def old_spelling(self, old: str, new: str) -> bool:
        if self.token == old:
            self._findings.rename(old, new, self.loc())
        return self.accept(old)

    def type(self) -> ir.Type:
        if self.token == "type" and not self._blocks:
            self._findings.add("'!name = type ...'", "'!name = ...'", self.loc())
            self.advance()
        self.pointees += self._alias_pointees.get(self.token, ())
        if self.token == "!llvm.vec" or (self.token == "vec" and self._term_depth):
            return self.nested(self._llvm_vector)
        return super().type()

    def define_alias(self, name: str, term: ir.Term, offset: int) -> None:
        super().define_alias(name, term, offset)
        is_pointer = getattr(term, "full_name", "") == "llvm.ptr"
        self._alias_pointees[name], self.pointees = self.pointees[-1:] * is_pointer, []

    def _llvm_member(self) -> ir.Type:
        """Parse a type nested in an LLVM type, where the prefix `!llvm.` may be omitted."""
        if cls := registry.find_term(f"!llvm.{self.token}"):
            self.advance()
            member: ir.Type = self.nested(lambda: self.term_body(cls))
            return member
        return self.type()

    def _llvm_vector(self) -> ir.Type:
        def times() -> None:
            if self.token[:1] != "x":
                raise self.expected("'x'")
            self.seek(self.offset + 1)

        self._findings.add("'!llvm.vec'", "'vector'", self.loc())
        self.expect(self.token, "<")
        if is_scalable := self.accept("?"):
            times()
        offset, size = self.offset, self.integer()
        if size < 1:
            raise self.error("a vector's sizes must be positive", offset)
        times()
        element = self._llvm_member()
        self.expect(">")
        return ir.VectorType((size,), element, (is_scalable,))

    def term_body(self, cls: builtins.type[Any]) -> Any:
        name, start = getattr(cls, "full_name", ""), self.offset
        if name == "sparse_tensor.encoding" and sparse_encodings.is_old(self):
            old, new = "an encoding with a list of level types", "'map = (...) -> (...)'"
            self._findings.add(old, new, self.loc(start))
            return sparse_encodings.parse_encoding(self)
        if name in ("llvm.ptr", "llvm.fastmath") and self.accept("<"):
            if name == "llvm.ptr" and not self.at_number:
                return self._typed_pointer(cls, start)
            if name == "llvm.fastmath" and self.accept(">"):
                self._findings.rename("#llvm.fastmath<>", "#llvm.fastmath<none>", self.loc(start))
                return cls(frozenset())
            self.seek(start)
        return super().term_body(cls)

    def _typed_pointer(self, cls: builtins.type[Any], start: int) -> Any:
        self._findings.add("a pointer with an element type", "'!llvm.ptr'", self.loc(start))
        count, at = len(self.pointees), self.offset
        if self.accept("struct") and self.accept("<") and self.at_string and self.advance():
            is_recursive = self.accept(">")
        else:
            is_recursive = False
        if not is_recursive:
            self.seek(at)
            self.pointees[count:] = [self._llvm_member()]
        space = self.integer() if self.accept(",") else 0
        self.expect(">")
        return cls(space)

    def _compound_attribute(self, implied: ir.Type | None) -> ir.Attribute:
        def size() -> int:
            return ir.DYNAMIC if self.accept("?") else self.integer()

        if self.token != "offset":
            return super()._compound_attribute(implied)
        self._findings.add("'offset: ?, strides: [...]'", "'strided<[...], offset: ?>'", self.loc())
        self.expect("offset", ":")
        offset = size()
        self.expect(",", "strides", ":")
        return ir.StridedLayout(tuple(self.delimited("[", size)), offset)

    def _memref_type(self, offset: int) -> ir.Type:
        """Parse a memref type, and in a file with no `strided<...>` convert its layout to that.

        Before the attribute existed, strides were only another way to write an affine map.
        """
        type = super()._memref_type(offset)
        if self._has_strided_layouts or not isinstance(type, ir.MemRefType) or not type.layout:
            return type
        if (layout := type.strided) is None:
            return type
        if layout is not type.layout:
            old, new = "an affine map for strides", "'strided<[...], offset: ?>'"
            self._findings.add(old, new, self.loc(offset), is_sure=False)
        return type.replace(layout=None if layout is ir.StridedLayout((1,)) else layout)
