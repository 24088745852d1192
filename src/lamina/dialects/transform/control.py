"""Sequences, calls and loops of a script."""

from collections.abc import Callable, Sequence

from lamina import ir
from lamina.dialects.transform.base import SIGNATURE, TransformOp
from lamina.dialects.transform.types import ANYTHING, OPS
from lamina.spec import (
    Bodies,
    Body,
    Flag,
    FunctionLike,
    OpDef,
    Operand,
    Operands,
    OptionalOperand,
    Prop,
    Result,
    Results,
    Terminator,
    kinds,
)
from lamina.text import Parser, Printer
from lamina.text.functions import FunctionSyntax

YIELD = "transform.yield"
#: The attribute that a module needs in order to hold named sequences.
WITH_NAMED_SEQUENCE = "transform.with_named_sequence"
FAILURES = kinds.Keywords(type=ir.I32, propagate=1, suppress=2)
Lookup = Callable[[ir.SymbolRefAttr], ir.Op | None]


def is_consumed(handle: ir.Value) -> bool:
    return any(isinstance(user, TransformOp) and handle in user.consumed for user in handle.users)


class Yield(Terminator, TransformOp, name=YIELD):
    values = Operands(ANYTHING)
    syntax = "$values attr-dict (`:` type($values)^)?"


class _HasSteps(OpDef):
    def verify_regions(self) -> None:
        signature = self.signature if isinstance(self, FunctionLike) else None
        types = signature.results if signature else self.result_types
        for block in (block for region in self.regions for block in region.blocks):
            self.require(
                all(map(ANYTHING.accepts, block.argument_types)),
                "needs arguments that are handles or parameters",
            )
            self.require(isinstance(block.last, Yield), f"must end in '{YIELD}'")
            for step in block.ops:
                if not isinstance(step, TransformOp):
                    raise step.error("cannot be a step of a transform script")
                if isinstance(step, Yield) and step.operand_types != types:
                    raise step.error(f"must give the result types of its '{self.name}'")


class NamedSequence(FunctionSyntax, _HasSteps, name="transform.named_sequence"):
    """Steps that can be included by name. Without a body, a library has them."""

    def verify(self) -> None:
        self.require(
            self.parent_op and WITH_NAMED_SEQUENCE in self.parent_op.attrs,
            f"needs the attribute '{WITH_NAMED_SEQUENCE}' on its module",
        )
        self.require(len(self.body.blocks) < 2, "cannot have several blocks")

    def verify_regions(self) -> None:
        for index, argument in enumerate(() if self.is_declaration else self.arguments):
            if self.argument_attr(index, "transform.readonly") and is_consumed(argument):
                raise self.error(f"consumes argument {index}, which is marked as read-only")

    is_declaration_private = False


def _sequence(user: ir.Op, name: ir.SymbolRefAttr, lookup: Lookup) -> NamedSequence:
    found = lookup(name)
    if not isinstance(found, NamedSequence):
        raise user.error(f"refers to {name}, which is not a named sequence")
    return found


def _require_arity(user: OpDef, sequence: NamedSequence, inputs: int, results: int) -> None:
    signature = sequence.signature
    user.require(
        (len(signature.inputs), len(signature.results)) == (inputs, results),
        f"needs @{sequence.sym_name} to take {inputs} values and give {results}",
    )


class Include(TransformOp, name="transform.include"):
    target = Prop(kinds.SYMBOL_REF)
    failure_propagation_mode = Prop(FAILURES)
    arguments = Operands(ANYTHING)
    outputs = Results(ANYTHING)
    syntax = f"$target `failures` `(` $failure_propagation_mode `)` `(` $arguments `)` {SIGNATURE}"

    def verify_symbols(self, lookup: Lookup) -> None:
        callee = _sequence(self, self.target, lookup)
        _require_arity(self, callee, len(self.operands), len(self.results))
        self.require(self.operand_types == callee.signature.inputs, "has operands of other types")


class SequenceOp(TransformOp, _HasSteps, name="transform.sequence"):
    """Steps in line. Without a root, the first argument is the whole payload."""

    root = OptionalOperand(OPS)
    extra_bindings = Operands(ANYTHING)
    failure_propagation_mode = Prop(FAILURES)
    outputs = Results(OPS)
    body = Body(terminator=YIELD, implicit=True)
    syntax = (
        "($root^ (`,` $extra_bindings^)? `:` custom<types>(type($root), type($extra_bindings)))?"
        " (`->` type($outputs)^)? `failures` `(` $failure_propagation_mode `)`"
        " attr-dict-with-keyword $body"
    )

    @classmethod
    def parse_types(cls, p: Parser) -> tuple[ir.Type, list[ir.Type]]:
        types = p.delimited("(", p.type) if p.token == "(" else p.types()
        if not types:
            raise p.expected("a type")
        return types[0], types[1:]

    def print_types(self, p: Printer) -> None:
        p.write(f"({p.types(self.operands)})" if self.extra_bindings else p.types(self.operands))

    @property
    def consumed(self) -> Sequence[ir.Value]:
        pairs = zip(self.operands, self.body.entry.arguments, strict=False)
        return [operand for operand, argument in pairs if is_consumed(argument)]

    def verify(self) -> None:
        types = self.body.entry.argument_types
        self.require(types and self.operand_types in ((), types), "needs an argument per operand")


class Alternatives(TransformOp, _HasSteps, name="transform.alternatives"):
    """Runs the first region that does not fail. What the others did is undone."""

    scope = OptionalOperand(OPS)
    outputs = Results(OPS)
    alternatives = Bodies(terminator=YIELD, implicit=True)
    syntax = (
        "($scope^ `:` type($scope))? (`->` type($outputs)^)? attr-dict-with-keyword $alternatives"
    )
    consumes = ("scope",)

    def verify(self) -> None:
        counts = {len(region.entry.arguments) for region in self.regions}
        self.require(counts == {1}, "needs regions with one argument each")


class Foreach(TransformOp, _HasSteps, name="transform.foreach"):
    targets = Operands(ANYTHING)
    with_zip_shortest = Flag()
    outputs = Results(ANYTHING)
    body = Body(terminator=YIELD, implicit=True)
    syntax = (
        "$targets (`with_zip_shortest` $with_zip_shortest^)? `:` type($targets)"
        " (`->` type($outputs)^)? $body attr-dict"
    )

    @property
    def consumed(self) -> Sequence[ir.Value]:
        pairs = zip(self.targets, self.body.entry.arguments, strict=False)
        return [target for target, argument in pairs if is_consumed(argument)]

    def verify(self) -> None:
        matches = self.targets and self.body.entry.argument_types == self.operand_types
        self.require(matches, "needs an argument of each target's type")


class CollectMatching(TransformOp, name="transform.collect_matching"):
    root = Operand(OPS)
    matcher = Prop(kinds.SYMBOL_REF)
    outputs = Results(ANYTHING)
    syntax = f"$matcher `in` $root {SIGNATURE}"

    def verify_symbols(self, lookup: Lookup) -> None:
        _require_arity(self, _sequence(self, self.matcher, lookup), 1, len(self.results))


class ForeachMatch(TransformOp, name="transform.foreach_match"):
    """For each nested op, runs the action of the first matcher that accepts it."""

    root = Operand(OPS)
    forwarded_inputs = Operands(ANYTHING)
    restrict_root = Flag()
    flatten_results = Flag()
    matchers = Prop(kinds.array_of(kinds.SYMBOL_REF))
    actions = Prop(kinds.array_of(kinds.SYMBOL_REF))
    updated = Result(OPS, hint="updated_root")
    forwarded_outputs = Results(ANYTHING)
    syntax = (
        "oilist(`restrict_root` $restrict_root | `flatten_results` $flatten_results) `in` $root"
        f" (`,` $forwarded_inputs^)? custom<pairs>($matchers, $actions) {SIGNATURE}"
    )
    consumes = ("root",)

    @classmethod
    def parse_pairs(cls, p: Parser) -> tuple[tuple[ir.SymbolRefAttr, ...], ...]:
        def pair() -> tuple[ir.SymbolRefAttr, ir.SymbolRefAttr]:
            matcher = p.attribute_of(ir.SymbolRefAttr)
            p.expect("->")
            return matcher, p.attribute_of(ir.SymbolRefAttr)

        return tuple(zip(*p.separated(pair), strict=True))

    def print_pairs(self, p: Printer) -> None:
        p.write(", ".join(f"{m} -> {a}" for m, a in zip(self.matchers, self.actions, strict=True)))

    def verify(self) -> None:
        self.require(len(self.matchers) == len(self.actions), "needs an action for each matcher")

    def verify_symbols(self, lookup: Lookup) -> None:
        for names in zip(self.matchers, self.actions, strict=True):
            matcher, action = (_sequence(self, name, lookup) for name in names)
            passed = len(matcher.signature.results)
            _require_arity(self, matcher, len(self.operands), passed)
            _require_arity(self, action, passed, len(self.forwarded_outputs))
