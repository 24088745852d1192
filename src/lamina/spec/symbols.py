"""Symbols, the tables that hold them, and functions and calls."""

from collections.abc import Iterator, Sequence

from lamina import ir
from lamina.spec import kinds
from lamina.spec.fields import Body, OptionalProp, Prop
from lamina.spec.op import OpDef
from lamina.spec.registry import UnregisteredOp
from lamina.spec.traits import AffineScope, AllocationScope, Isolated

VISIBILITIES = ("public", "private", "nested")


def symbol_name(op: ir.Op) -> str | None:
    name = op.attrs.get("sym_name")
    return name.value if isinstance(name, ir.StringAttr) else None


class Symbol(OpDef):
    """Defines the name in its `sym_name` attribute, if it has one."""

    sym_visibility = OptionalProp(kinds.STRING)

    @property
    def is_public(self) -> bool:
        return self.sym_visibility in (None, "public")

    @property
    def is_declaration(self) -> bool:
        """Whether the definition lies outside the IR."""
        return False

    #: False where a linkage, not the visibility, says what a declaration means.
    is_declaration_private = True

    def verify(self) -> None:
        if symbol_name(self) is None:
            return
        known = self.sym_visibility in (None, *VISIBILITIES)
        self.require(known, f"needs a visibility of {', '.join(VISIBILITIES)}")
        self.require(
            not (self.is_declaration and self.is_declaration_private and self.is_public),
            "is a declaration, so it cannot be public",
        )
        in_table = isinstance(self.parent_op, SymbolTable | UnregisteredOp | None)
        self.require(in_table, "defines a symbol, so its parent must be a symbol table")


class SymbolTable(OpDef):
    """The ops of its one block define distinct symbols."""

    def symbols(self) -> dict[str, ir.Op]:
        """Built on each call: keep it for many look-ups."""
        named = ((symbol_name(op), op) for op in self.regions[0].entry.ops)
        return {name: op for name, op in named if name is not None}

    def verify_regions(self) -> None:
        seen: dict[str, ir.Op] = {}
        for op in self.regions[0].entry.ops:
            name = symbol_name(op)
            if name is not None and seen.setdefault(name, op) is not op:
                error = ir.Error(f"the symbol '{name}' is defined twice", op.loc)
                raise error.note("the first definition is here", seen[name].loc)


class SymbolResolver:
    """Looks up symbols, reading each table once. Tell it of symbols added since, with `define`."""

    def __init__(self) -> None:
        self._tables: dict[SymbolTable, dict[str, ir.Op]] = {}

    def table(self, holder: SymbolTable) -> dict[str, ir.Op]:
        if holder not in self._tables:
            self._tables[holder] = holder.symbols()
        return self._tables[holder]

    def lookup(self, user: ir.Op, reference: str | ir.SymbolRefAttr) -> ir.Op | None:
        """What a reference means in the nearest table that encloses `user`."""
        path = (reference,) if isinstance(reference, str) else (reference.root, *reference.nested)
        found: ir.Op | None = user.enclosing(SymbolTable)
        for name in path:
            found = self.table(found).get(name) if isinstance(found, SymbolTable) else None
        return found

    def fresh_name(self, holder: SymbolTable, stem: str) -> str:
        table = self.table(holder)
        name, suffix = stem, 0
        while name in table:
            name, suffix = f"{stem}_{suffix}", suffix + 1
        return name

    def define(self, holder: SymbolTable, op: ir.OpT) -> ir.OpT:
        """Inserts a new symbol at the start of a table."""
        name = symbol_name(op)
        if name is None or self.table(holder).setdefault(name, op) is not op:
            raise ir.MisuseError(f"'{name}' cannot be a new symbol of this table")
        ir.journal.on_roll_back(lambda: self._tables.clear())
        return ir.Builder.at_start(holder.regions[0].entry).insert(op)


def symbol_references(op: ir.Op) -> Iterator[ir.SymbolRefAttr]:
    """The references in one op's attributes, at any depth."""
    for attribute in op.attrs.values():
        yield from (term for term in attribute.walk() if isinstance(term, ir.SymbolRefAttr))


class FunctionLike(Symbol, Isolated, AllocationScope, AffineScope):
    """A named body with a signature. Without blocks it declares an external function."""

    sym_name = Prop(kinds.SYMBOL_NAME)
    arg_attrs = OptionalProp(kinds.DICTIONARIES)
    res_attrs = OptionalProp(kinds.DICTIONARIES)
    body = Body("any")

    @property
    def signature(self) -> ir.FunctionType:
        raise NotImplementedError

    @property
    def is_declaration(self) -> bool:
        return self.body.is_empty

    @property
    def arguments(self) -> tuple[ir.Value, ...]:
        return self.body.entry.arguments

    @property
    def described_inputs(self) -> Sequence[ir.Type]:
        """Those that `arg_attrs` has a dictionary for."""
        return self.signature.inputs

    def argument_attr(self, index: int, name: str) -> ir.Attribute | None:
        return self.arg_attrs[index].mapping.get(name) if self.arg_attrs else None

    def verify(self) -> None:
        signature = self.signature
        for role, dictionaries, types in (
            ("argument", self.arg_attrs, self.described_inputs),
            ("result", self.res_attrs, signature.results),
        ):
            if dictionaries is not None:
                self.require(
                    len(dictionaries) == len(types), f"needs one dictionary for each {role}"
                )
                prefixed = all("." in key for each in dictionaries for key in each.mapping)
                self.require(
                    prefixed, f"allows only attributes with a dialect's prefix on a {role}"
                )
        if not self.is_declaration and self.body.entry.argument_types != signature.inputs:
            raise self.error(f"has entry block arguments that do not match its type {signature}")


class CallLike(OpDef):
    """Passes `call_arguments` to a function, and has its results."""

    @property
    def target(self) -> ir.SymbolRefAttr | ir.Value:
        raise NotImplementedError

    @property
    def call_arguments(self) -> tuple[ir.Value, ...]:
        return self.operands
